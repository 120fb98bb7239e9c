//! Drops the steps that neither an address nor a branch depends on, which are most of them.

use super::program::{Lowered, Routine, Source, Step, TEMPORARIES};

impl Step {
    fn written(&self) -> Option<usize> {
        match self {
            Self::Compute { to, .. }
            | Self::Logic { to, .. }
            | Self::Opaque { to, .. }
            | Self::Equality { to, .. } => Some(*to),
            Self::Access(_) | Self::Barrier => None,
        }
    }

    fn read(&self) -> impl Iterator<Item = usize> {
        let sources: &[_] = match self {
            Self::Compute { from, .. } => from,
            Self::Logic { from, .. } => from,
            Self::Opaque { from, .. } => from,
            Self::Equality { from, .. } => from,
            Self::Access(access) => std::slice::from_ref(&access.address),
            Self::Barrier => &[],
        };
        sources.iter().filter_map(|source| if let Source::Slot(slot) = source { Some(*slot) } else { None })
    }
}

pub(super) fn prune(routines: &mut [Routine], slots: usize) {
    let all: Vec<&Lowered> = routines.iter().flat_map(|routine| &routine.lowered).collect();
    let steps = |at: usize| all[at].steps.iter().chain(&all[at].after_call);
    let mut writers = vec![Vec::new(); slots];
    for at in 0..all.len() {
        steps(at)
            .filter_map(Step::written)
            .filter(|&slot| slot >= TEMPORARIES)
            .for_each(|slot| writers[slot].push(at));
    }
    let is_root = |&at: &usize| all[at].steers || steps(at).any(|step| step.written().is_none());
    let mut pending: Vec<_> = (0..all.len()).filter(is_root).collect();
    let mut needed = vec![false; all.len()];
    while let Some(at) = pending.pop() {
        if !std::mem::replace(&mut needed[at], true) {
            for slot in steps(at).flat_map(Step::read).chain(all[at].guard.map(|(slot, _)| slot)) {
                pending.append(&mut writers[slot]);
            }
        }
    }
    let all = routines.iter_mut().flat_map(|routine| &mut routine.lowered);
    all.zip(needed).filter(|(_, needed)| !needed).for_each(|(lowered, _)| lowered.steps.clear());
}
