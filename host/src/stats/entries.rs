//! The kernels of a sweep, with each launch once, however many configurations repeat it.

use indexmap::IndexMap;

use crate::results::{Comparison, Kernel, swept};

/// One kernel, in one configuration or in several that launch it alike.
pub(crate) struct Entry<'a> {
    /// Of several, the one with the median time: the least would be the luckiest.
    pub comparison: &'a Comparison,
    pub kernel: &'a Kernel,
    /// The swept params and choices that make no difference to it.
    pub ignores: Vec<&'a str>,
    /// It has passed every check, in one of its configurations.
    pub is_checked: bool,
    /// It has had only the quick checks, and passed them.
    is_pending: bool,
}

impl<'a> Entry<'a> {
    /// Those of `names` that make a difference to it.
    pub fn follows<'n>(&self, names: &[&'n str]) -> Vec<&'n str> {
        names.iter().copied().filter(|name| !self.ignores.contains(name)).collect()
    }
}

/// In the sweep's order. Repeats stay apart where `detail` differs between them.
pub(crate) fn entries<'a, D: std::hash::Hash + Eq>(
    group: &[&'a Comparison],
    detail: impl Fn(&'a Comparison, &'a Kernel) -> D,
) -> Vec<Entry<'a>> {
    let mut repeats = IndexMap::<_, Vec<_>>::new();
    for (index, &comparison) in group.iter().enumerate() {
        let problem = comparison.problem_setting();
        for (place, kernel) in comparison.kernels.iter().enumerate() {
            let launch = comparison.launch_of(kernel).ok_or((index, place));
            let key = (problem.clone(), launch, detail(comparison, kernel));
            repeats.entry(key).or_default().push((comparison, kernel));
        }
    }
    let entry = |mut repeats: Vec<(&'a Comparison, &'a Kernel)>| {
        let ignores = swept(repeats.iter().map(|repeat| repeat.0));
        let time = |kernel: &Kernel| kernel.net_us.unwrap_or_default().0;
        repeats.sort_by(|a, b| time(a.1).total_cmp(&time(b.1)));
        let (comparison, kernel) = repeats[repeats.len() / 2];
        let is_checked = repeats.iter().any(|(each, kernel)| each.vouches_for(kernel));
        let is_pending = repeats.iter().all(|(each, kernel)| each.may_vouch_for(kernel));
        Entry { comparison, kernel, ignores, is_checked, is_pending }
    };
    repeats.into_values().map(entry).collect()
}

/// Those that are ranked, the fastest first. Where any has passed every check, the first is such a one.
pub(crate) fn contenders<'a>(group: &[&'a Comparison]) -> Vec<Entry<'a>> {
    let mut field = hopefuls(group);
    field.drain(..field.iter().position(|entry| entry.is_checked).unwrap_or(0));
    field
}

/// Those that are or could become the best, the fastest first. If none could, all that are sound.
pub(super) fn hopefuls<'a>(group: &[&'a Comparison]) -> Vec<Entry<'a>> {
    let mut field = entries(group, Comparison::competes);
    field.retain(|entry| entry.comparison.competes(entry.kernel));
    let is_hopeful = |entry: &Entry| entry.is_checked || entry.is_pending;
    if field.iter().any(is_hopeful) {
        field.retain(is_hopeful);
    }
    let time = |entry: &Entry| entry.kernel.net_us.unwrap_or_default().0;
    field.sort_by(|a, b| time(a).total_cmp(&time(b)));
    field
}
