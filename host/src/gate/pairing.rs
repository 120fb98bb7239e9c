//! Which stored kernel each of today's is judged against.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::baseline::{Baseline, Configuration, SUFFIX, StoredKernel, buffers_of};
use crate::base::params::{Labels, Params};
use crate::plan::{Buffer, Candidate, Comparison, Work, build};

/// Puts the stored kernels ahead of today's in each comparison, and pairs each with its namesake.
/// `check` sees every stored launch that is to run, with the buffers that it will run on.
pub(super) fn interleave(
    baseline: &Baseline,
    plans: &mut [Comparison],
    mut check: impl FnMut(&Work, &[Buffer]) -> Result<(), String>,
) -> Result<(), String> {
    let by_params: HashMap<_, _> = baseline
        .configurations
        .iter()
        .rev()
        .map(|stored| (key(&stored.params, &stored.labels), stored))
        .collect();
    // With no sweep, a changed parameter such as the block size is part of what is being judged.
    let only =
        baseline.configurations.first().filter(|_| plans.len() == 1 && baseline.configurations.len() == 1);
    let mut paired = plans.is_empty();
    for plan in plans {
        let stored = only.or_else(|| by_params.get(&key(&plan.params, &plan.labels)).copied());
        let old = stored.map(|stored| namesakes(stored, plan)).transpose()?.unwrap_or_default();
        for StoredKernel { name, work } in &old {
            check(work, &plan.buffers).map_err(|problem| {
                format!("the stored `{name}` can't be launched: {problem}; save a new baseline")
            })?;
        }
        paired |= !old.is_empty();
        let mut revived: Vec<Candidate> =
            old.iter().map(|old| build::kernel(&format!("{}{SUFFIX}", old.name), old.work.clone())).collect();
        for new in &mut plan.kernels {
            new.against = old.iter().position(|old| old.name == new.name);
            // A kernel that is meant to give other output gave it then too.
            if let Some(namesake) = new.against {
                revived[namesake].reference = new.reference.clone();
            }
        }
        plan.kernels.splice(0..0, revived);
    }
    if !paired {
        return Err(
            "no stored kernel has the name and the parameters of one of today's; save a new baseline".into(),
        );
    }
    Ok(())
}

#[derive(PartialEq, Eq, Hash)]
struct Key<'a> {
    params: BTreeMap<&'a String, u64>,
    labels: BTreeMap<&'a String, &'a String>,
}

/// The same whatever the order of the params and choices. Adding zero makes one value of 0 and -0.
fn key<'a>(params: &'a Params, labels: &'a Labels) -> Key<'a> {
    Key {
        params: params.iter().map(|(name, value)| (name, (value + 0.0).to_bits())).collect(),
        labels: labels.iter().collect(),
    }
}

/// The stored kernels that today's run has too, provided that it has their buffers.
fn namesakes<'a>(stored: &'a Configuration, plan: &Comparison) -> Result<Vec<&'a StoredKernel>, String> {
    let buffers: HashSet<_> = buffers_of(plan).collect();
    if let Some(gone) = stored.buffers.iter().find(|&buffer| !buffers.contains(buffer)) {
        return Err(format!(
            "its kernels need the buffer `{gone}`, which today's run ({}) lacks; go back to those sizes, or save a \
             new baseline",
            plan.setting()
        ));
    }
    let mut unpaired: HashSet<_> = plan.kernels.iter().map(|new| &new.name).collect();
    Ok(stored.kernels.iter().filter(|old| unpaired.remove(&old.name)).collect())
}
