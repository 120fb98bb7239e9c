//! How each kernel's code differs from its stored namesake's.

use super::pairing::stored_count;
use crate::base::text::first_lines;
use crate::code;
use crate::plan::{Candidate, Comparison};
use crate::results::{self, Verdict};
use crate::session::CodeStore;

const MOST_DIFF_LINES: usize = 60;

/// One of today's kernels.
pub(super) struct Change {
    pub kernel: String,
    /// Between the two listings. None if the baseline lacks the kernel.
    pub diff: Option<String>,
}

pub(super) fn of(plan: &Comparison, store: &CodeStore) -> Vec<Change> {
    let listings = |kernel: &Candidate| {
        let facts = kernel.work.main_launch(&[]).and_then(|launch| store.facts(&launch));
        facts.map(|facts| facts.listings()).unwrap_or_default()
    };
    let diff = |old: &Candidate, new: &Candidate| {
        let (old_ptx, old_sass) = listings(old);
        let (new_ptx, new_sass) = listings(new);
        let diff =
            old_sass.zip(new_sass).or(old_ptx.zip(new_ptx)).map(|(old, new)| code::listing_diff(&old, &new));
        first_lines(diff.unwrap_or_default(), MOST_DIFF_LINES, "`warpwatch inspect --diff`")
    };
    let change = |new: &Candidate| Change {
        kernel: new.name.clone(),
        diff: new.against.map(|old| diff(&plan.kernels[old], new)),
    };
    plan.kernels.iter().skip(stored_count(plan)).filter(|kernel| kernel.runs()).map(change).collect()
}

pub(super) fn annotate(comparison: &mut results::Comparison, changes: Vec<Change>) {
    for Change { kernel, diff } in changes {
        match comparison.pairs.iter_mut().find(|pair| pair.candidate == kernel) {
            Some(pair) => {
                pair.code_diff = diff.filter(|diff| !diff.is_empty() && pair.verdict != Verdict::Same)
            }
            None => comparison
                .notes
                .push(format!("The baseline has no {kernel} in this configuration, so it isn't gated.")),
        }
    }
}
