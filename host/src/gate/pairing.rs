//! Which stored kernel each of today's is judged against.

use std::collections::{HashMap, HashSet};

use super::baseline::{Baseline, Configuration, SUFFIX, StoredKernel, buffers_of};
use crate::base::params::{Params, describe};
use crate::plan::{Buffer, Comparison, Launch, build};

/// Puts the stored kernels ahead of today's in each comparison, and pairs each with its namesake.
/// `check` sees every stored launch that is to run, with the buffers that it will run on.
pub(super) fn interleave(
    baseline: &Baseline,
    plans: &mut [Comparison],
    mut check: impl FnMut(&Launch, &[Buffer]) -> Result<(), String>,
) -> Result<(), String> {
    let by_params: HashMap<_, _> =
        baseline.configurations.iter().rev().map(|stored| (key(&stored.params), stored)).collect();
    // With no sweep, a changed parameter such as the block size is part of what is being judged.
    let only =
        baseline.configurations.first().filter(|_| plans.len() == 1 && baseline.configurations.len() == 1);
    let mut paired = plans.is_empty();
    for plan in plans {
        let stored = only.or_else(|| by_params.get(&key(&plan.params)).copied());
        let old = stored.map(|stored| namesakes(stored, plan)).transpose()?.unwrap_or_default();
        for StoredKernel { name, launch } in &old {
            check(launch, &plan.buffers).map_err(|problem| {
                format!("the stored `{name}` can't be launched: {problem}; save a new baseline")
            })?;
        }
        paired |= !old.is_empty();
        for new in &mut plan.kernels {
            new.against = old.iter().position(|old| old.name == new.name);
        }
        let revived =
            old.iter().map(|old| build::kernel(&format!("{}{SUFFIX}", old.name), old.launch.clone()));
        plan.kernels.splice(0..0, revived);
    }
    if !paired {
        return Err(
            "no stored kernel has the name and the parameters of one of today's; save a new baseline".into(),
        );
    }
    Ok(())
}

/// The same whatever the order of the params. Adding zero makes one value of 0 and -0.
fn key(params: &Params) -> Vec<(&str, u64)> {
    let mut key: Vec<_> =
        params.iter().map(|(name, value)| (name.as_str(), (value + 0.0).to_bits())).collect();
    key.sort_unstable();
    key
}

/// The stored kernels that today's run has too, provided that it has their buffers.
fn namesakes<'a>(stored: &'a Configuration, plan: &Comparison) -> Result<Vec<&'a StoredKernel>, String> {
    let buffers: HashSet<_> = buffers_of(plan).collect();
    if let Some(gone) = stored.buffers.iter().find(|&buffer| !buffers.contains(buffer)) {
        return Err(format!(
            "its kernels need the buffer `{gone}`, which today's run ({}) lacks; go back to those sizes, or save a \
             new baseline",
            describe(&plan.params)
        ));
    }
    let mut unpaired: HashSet<_> = plan.kernels.iter().map(|new| &new.name).collect();
    Ok(stored.kernels.iter().filter(|old| unpaired.remove(&old.name)).collect())
}
