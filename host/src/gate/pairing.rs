//! Which stored kernel each of today's is judged against, and which are left with no partner.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::baseline::{Baseline, Configuration, StoredKernel, buffers_of};
use super::signature::{Misfit, Signatures};
use crate::base::params::{Labels, Params};
use crate::plan::{Candidate, Comparison, build};
use crate::results::{self, FindingCode, Results, Unpaired, UnpairedCode};

/// Follows a stored kernel's name in the results.
const SUFFIX: &str = " (baseline)";

/// Why a baseline can't judge this run.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Unusable {
    #[error("no stored kernel has the name and the parameters of one of today's; save a new baseline")]
    NothingPaired,
    #[error(
        "its kernels need the buffer `{buffer}`, which today's run ({setting}) lacks; go back to those sizes, or save \
         a new baseline"
    )]
    BufferGone { buffer: String, setting: String },
    #[error("the stored `{kernel}` can't be launched: {misfit}; save a new baseline")]
    Misfit { kernel: String, misfit: Misfit },
    #[error(
        "the stored `{0}` is a host function: native code, which would run with your rights. If you trust this file \
         as you would a program, add --allow-native-code"
    )]
    NativeCode(String),
    #[error("`{0}` is what one of its kernels is called in the results; rename today's kernel of that name")]
    NameTaken(String),
}

/// What the user has accepted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allowed {
    pub unpaired: bool,
    pub native_code: bool,
}

/// The run that a baseline is set against.
pub(super) struct Today<'a> {
    pub plans: &'a mut [Comparison],
    /// The configurations that other shards run.
    pub elsewhere: &'a HashSet<Key>,
    /// Those shards judge by this same baseline.
    pub share_the_baseline: bool,
    pub allowed: Allowed,
}

#[derive(Debug, Default)]
pub(super) struct Pairing {
    /// What the stored kernels that run are called in the results.
    pub stored_names: HashSet<String>,
    /// Those that are known to have no partner before anything runs.
    missing: Vec<Unpaired>,
    are_unpaired_allowed: bool,
}

impl Pairing {
    /// Puts the stored kernels ahead of today's in each comparison, and pairs each with its namesake.
    pub fn interleave(
        baseline: &Baseline,
        today: Today,
        signatures: &mut Signatures,
    ) -> Result<Self, Unusable> {
        let Today { plans, elsewhere, share_the_baseline, allowed } = today;
        let mut pairing = Self { are_unpaired_allowed: allowed.unpaired, ..Self::default() };
        let all = &baseline.configurations;
        let by_key: HashMap<_, _> = all
            .iter()
            .enumerate()
            .rev()
            .map(|(at, stored)| (key(&stored.params, &stored.labels), at))
            .collect();
        // With no sweep, a changed parameter such as the block size is part of what is being judged.
        let is_lone = all.len() == 1 && plans.len() == 1 && elsewhere.is_empty();
        let mut met = HashSet::new();
        for plan in plans.iter_mut() {
            let at = if is_lone { Some(0) } else { by_key.get(&key(&plan.params, &plan.labels)).copied() };
            met.extend(at);
            let old = at.map(|at| pairing.namesakes(&all[at], plan)).transpose()?.unwrap_or_default();
            for StoredKernel { name, work } in &old {
                if work.has_host_code() && !allowed.native_code {
                    return Err(Unusable::NativeCode(name.clone()));
                }
                let checked = signatures.check(work, &plan.buffers);
                checked.map_err(|misfit| Unusable::Misfit { kernel: name.clone(), misfit })?;
            }
            pairing.revive(&old, plan);
        }
        let mut is_judged_elsewhere = false;
        for stored in all.iter().enumerate().filter(|(at, _)| !met.contains(at)).map(|(_, stored)| stored) {
            if share_the_baseline && elsewhere.contains(&key(&stored.params, &stored.labels)) {
                is_judged_elsewhere = true;
            } else {
                stored
                    .kernels
                    .iter()
                    .for_each(|old| pairing.lose(old, stored, UnpairedCode::NoConfiguration));
            }
        }
        if pairing.stored_names.is_empty() && !plans.is_empty() && !is_judged_elsewhere {
            return Err(Unusable::NothingPaired);
        }
        let todays = plans.iter().flat_map(|plan| plan.kernels.iter().skip(stored_count(plan)));
        match todays.map(|new| &new.name).find(|&name| pairing.stored_names.contains(name)) {
            Some(name) => Err(Unusable::NameTaken(name.clone())),
            None => Ok(pairing),
        }
    }

    /// Every stored kernel that these results don't judge one of today's against. A kernel that failed or is wrong
    /// fails the run by itself.
    pub fn unpaired(&self, results: &Results) -> Vec<Unpaired> {
        let mut unpaired = self.missing.clone();
        for comparison in &results.comparisons {
            for pair in &comparison.pairs {
                unpaired.extend(why_unjudged(comparison, pair).map(|code| Unpaired {
                    kernel: pair.candidate.clone(),
                    params: comparison.params.clone(),
                    labels: comparison.labels.clone(),
                    code,
                    allowed: self.are_unpaired_allowed,
                }));
            }
        }
        unpaired
    }

    /// The stored kernels that today's run has too, provided that it has their buffers.
    fn namesakes<'a>(
        &mut self,
        stored: &'a Configuration,
        plan: &Comparison,
    ) -> Result<Vec<&'a StoredKernel>, Unusable> {
        let buffers: HashSet<_> = buffers_of(plan).collect();
        // A configuration that can no longer be set up may have no buffers, and then nothing of it runs.
        let can_run = plan.kernels.iter().any(Candidate::runs);
        if let Some(gone) = stored.buffers.iter().find(|&buffer| can_run && !buffers.contains(buffer)) {
            return Err(Unusable::BufferGone { buffer: gone.clone(), setting: plan.setting() });
        }
        let mut free: HashMap<_, _> = plan.kernels.iter().map(|new| (&new.name, new.runs())).collect();
        let mut paired = Vec::new();
        for old in &stored.kernels {
            match free.remove(&old.name) {
                Some(true) => paired.push(old),
                Some(false) => self.lose(old, stored, UnpairedCode::Refused),
                None => self.lose(old, stored, UnpairedCode::NoKernel),
            }
        }
        Ok(paired)
    }

    fn revive(&mut self, old: &[&StoredKernel], plan: &mut Comparison) {
        let mut revived: Vec<Candidate> =
            old.iter().map(|old| build::kernel(&format!("{}{SUFFIX}", old.name), old.work.clone())).collect();
        for new in &mut plan.kernels {
            new.against = old.iter().position(|old| old.name == new.name);
            // A kernel that is meant to give other output gave it then too.
            if let Some(namesake) = new.against {
                revived[namesake].reference = new.reference.clone();
            }
        }
        self.stored_names.extend(revived.iter().map(|kernel| kernel.name.clone()));
        plan.kernels.splice(0..0, revived);
    }

    fn lose(&mut self, old: &StoredKernel, configuration: &Configuration, code: UnpairedCode) {
        self.missing.push(Unpaired {
            kernel: old.name.clone(),
            params: configuration.params.clone(),
            labels: configuration.labels.clone(),
            code,
            allowed: self.are_unpaired_allowed,
        });
    }
}

/// How many of a paired comparison's kernels, from the first, are stored ones.
pub(super) fn stored_count(plan: &Comparison) -> usize {
    plan.kernels.iter().filter_map(|new| new.against).max().map_or(0, |last| last + 1)
}

/// What holds for both sides is no change.
fn why_unjudged(comparison: &results::Comparison, pair: &results::Pair) -> Option<UnpairedCode> {
    let sides = [&pair.baseline, &pair.candidate];
    let refused = sides.map(|name| comparison.kernel(name).is_some_and(|kernel| kernel.refused));
    let dead = sides.map(|name| comparison.finding(name, FindingCode::DeadCode).is_some());
    match (refused, dead) {
        ([false, true], _) => Some(UnpairedCode::Refused),
        ([true, false], _) => Some(UnpairedCode::StoredRefused),
        (_, [false, true]) => Some(UnpairedCode::DeadCode),
        _ => None,
    }
}

/// Stands for a configuration. It is a hash, since the whole of a split sweep may be too large to hold.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key(u64);

/// The same whatever the order of the params and choices. Adding zero makes one value of 0 and -0.
pub(super) fn key(params: &Params, labels: &Labels) -> Key {
    let params: BTreeMap<_, _> = params.iter().map(|(name, value)| (name, (value + 0.0).to_bits())).collect();
    let mut hasher = DefaultHasher::new();
    (params, BTreeMap::from_iter(labels)).hash(&mut hasher);
    Key(hasher.finish())
}
