//! Where what explaining found goes in the results.

use indexmap::IndexSet;

use super::questions::{Located, Question, contender};
use crate::diagnose::explained;
use crate::explain::{self, CandidateProfile, Chip, PairToExplain};
use crate::results::{Comparison, Device, Kernel, Pair, Win};

/// `evidence` has an entry for each of the question's kernels.
pub(super) fn answer(
    question: &Question,
    evidence: &[CandidateProfile],
    chip: Chip,
    device: &Device,
    stated_bytes: Option<f64>,
    measured: &mut [&mut Comparison],
) {
    for (at, evidence) in question.kernels.iter().zip(evidence) {
        explained::add_own(measured[at.comparison], at.kernel, evidence, chip, device);
    }
    for &PairToExplain { slower, faster } in &question.pairs {
        let sides = [slower, faster].map(|side| (question.kernels[side], &evidence[side]));
        if question.kernels[slower].comparison == question.home {
            answer_pair(sides, chip, measured[question.home]);
        } else if !sides
            .iter()
            .any(|(at, evidence)| explained::is_disturbed(measured[at.comparison], evidence))
        {
            measured[question.home].win =
                Some(win(sides, chip, &Vec::from_iter(measured.iter().map(|each| &**each))));
        }
    }
    question
        .kernels
        .iter()
        .map(|at| at.comparison)
        .collect::<IndexSet<_>>()
        .into_iter()
        .for_each(|at| explained::weigh_findings(measured[at]));
    if let Some(stated) = stated_bytes {
        let at_home = question.kernels.iter().zip(evidence).filter(|(at, _)| at.comparison == question.home);
        // A sequence's launches may each move the same bytes.
        let single: Option<Vec<_>> =
            at_home.map(|(at, evidence)| Some((at.kernel, evidence.only()?))).collect();
        explained::check_bytes(measured[question.home], stated, &single.unwrap_or_default());
    }
}

/// Each side is a kernel with its evidence, the slower first.
fn answer_pair(sides: [(Located, &CandidateProfile); 2], chip: Chip, comparison: &mut Comparison) {
    let causes =
        explained::gap_causes(sides.map(|(at, evidence)| (&comparison.kernels[at.kernel], evidence)), chip);
    let names = sides.map(|(_, evidence)| &evidence.name);
    let is_theirs = |pair: &&mut Pair| names.contains(&&pair.baseline) && names.contains(&&pair.candidate);
    if let Some(pair) = comparison.pairs.iter_mut().find(is_theirs) {
        explained::add_to_pair(
            pair,
            causes,
            sides.iter().all(|(_, evidence)| evidence.is_counted())
                && sides[0].1.main().is_some_and(explain::Evidence::is_measurable),
        );
    }
}

/// The two may be one kernel, so the messages tell them apart by their parameters.
fn win(sides: [(Located, &CandidateProfile); 2], chip: Chip, measured: &[&Comparison]) -> Win {
    let both = sides.map(|(at, _)| at);
    let labelled = sides.map(|(at, evidence)| {
        let name = contender(at, both, measured).title();
        (
            Kernel { name: name.clone(), ..measured[at.comparison].kernels[at.kernel].clone() },
            CandidateProfile { name, ..evidence.clone() },
        )
    });
    let [(first, baseline), (_, best)] = sides;
    let mut causes =
        explained::gap_causes(labelled.each_ref().map(|(kernel, evidence)| (kernel, evidence)), chip);
    causes.iter_mut().for_each(|cause| cause.kernel.clone_from(&baseline.name));
    Win {
        kernel: best.name.clone(),
        baseline: contender(first, both, measured),
        unexplained: Some(explain::unexplained(&causes)),
        causes,
    }
}
