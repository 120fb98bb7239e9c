//! Checks that a what-if took out its own cost and no other.
//!
//! One that changes the data on which addresses or branches depend may skip work, or lose a bank conflict, and
//! gain for that reason. So it is counted with its switch on and off.

use super::count::share_to_count;
use crate::explain::ProfiledLaunch;
use crate::explain::evidence::Variant;
use crate::explain::lab::Lab;
use crate::explain::profile::Space;
use crate::instrument::counters::{self, Assembly, Counted, CountedSite, Layout, Sample};
use crate::instrument::way_out::{self, Pace};
use crate::instrument::what_if::WhatIf;
use crate::instrument::{Rewritten, Subject};
use crate::plan::Launch;
use crate::ptx;
use crate::results::Cache;

/// Other data of the same kind moves a count by less than this.
const TOLERANCE: f64 = 0.15;

pub(super) struct Recount {
    pub probed: Rewritten,
    layout: Layout,
}

impl Recount {
    pub fn new(kernel: &ProfiledLaunch, what_if: &WhatIf) -> Option<Self> {
        let text = what_if.to_recount.as_ref()?;
        let ptx = ptx::parse(text).ok()?;
        let subject = Subject { text, ptx: &ptx, ..kernel.subject? };
        let share = share_to_count(kernel.net, subject.launch.grid.count());
        let (probed, layout) = counters::probed(
            subject,
            &Assembly::default(),
            Sample { share, runs_alone: false, first_blocks: None },
        );
        Some(Self { probed, layout })
    }

    /// `launches` are the placebo's and the variant's.
    pub fn stands(
        &self,
        lab: &mut dyn Lab,
        kernel: &ProfiledLaunch,
        change: Variant,
        launches: [&Launch; 2],
    ) -> bool {
        let counted = launches.map(|launch| {
            let words = lab.probe(kernel, launch, &self.probed, Pace::Probed, Cache::Warm).ok()?.words;
            self.layout.read(&words).filter(|_| !way_out::was_taken(&words))
        });
        matches!(&counted, [Some(placebo), Some(variant)] if does_the_same(change, placebo, variant))
    }
}

fn does_the_same(change: Variant, placebo: &Counted, variant: &Counted) -> bool {
    let meant_to_change = |space: Space| match change {
        Variant::Coalesced | Variant::FromL2 => space == Space::Global,
        Variant::ConflictFree => space == Space::Shared,
        _ => false,
    };
    let agree = |total: &dyn Fn(&Counted) -> f64| {
        let [before, after] = [placebo, variant].map(total);
        (before - after).abs() <= TOLERANCE * before.max(after)
    };
    let of_sites = |counted: &Counted, space: Space, count: fn(&CountedSite) -> f64| -> f64 {
        counted.sites.iter().filter(|site| site.space == space).map(count).sum()
    };
    let mut others = [Space::Global, Space::Shared, Space::Local, Space::Texture]
        .into_iter()
        .filter(|&space| !meant_to_change(space));
    // A division's two forms lie on the two sides of a branch.
    let is_common = |at: &usize| {
        let ran = |counted: &Counted| counted.runs.get(at).is_some_and(|runs| runs.warps > 0.0);
        change != Variant::ApproximateDivisions || ran(placebo) && ran(variant)
    };
    agree(&|counted| counted.runs.iter().filter(|(at, _)| is_common(at)).map(|(_, runs)| runs.warps).sum())
        && others.all(|space| {
            agree(&|counted| of_sites(counted, space, |site| site.units))
                && agree(&|counted| of_sites(counted, space, |site| site.collisions))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::executed::Runs;
    use crate::explain::profile::Operation;

    fn counted(sectors: f64, wavefronts: f64, runs: f64) -> Counted {
        let site = |space, units| CountedSite {
            at: 0,
            space,
            operation: Operation::Load,
            bytes: 4,
            requests: 1.0,
            lanes: 32.0,
            units,
            fewest_units: 1.0,
            cache_lines: 1.0,
            l1_wavefronts: 1.0,
            collisions: 0.0,
            misses: Default::default(),
            buffers: Vec::new(),
            conflict: None,
        };
        Counted {
            sites: vec![site(Space::Global, sectors), site(Space::Shared, wavefronts)],
            runs: [(0, Runs { warps: runs, lanes: 32.0 * runs })].into(),
            ..Counted::default()
        }
    }

    #[test]
    fn coalescing_may_not_also_end_a_conflict_or_shorten_a_loop() {
        let variants = [counted(4.0, 32.0, 100.0), counted(4.0, 1.0, 100.0), counted(4.0, 32.0, 50.0)];
        let stands = |variant| does_the_same(Variant::Coalesced, &counted(32.0, 32.0, 100.0), &variant);
        assert_eq!(variants.map(stands), [true, false, false]);
    }

    #[test]
    fn approximate_divisions_may_be_other_instructions_but_not_shorten_a_loop() {
        let stands = |runs| {
            let mut variant = counted(4.0, 1.0, runs);
            variant.runs.insert(1, Runs { warps: 500.0, lanes: 500.0 });
            does_the_same(Variant::ApproximateDivisions, &counted(4.0, 1.0, 100.0), &variant)
        };
        assert_eq!([100.0, 50.0].map(stands), [true, false]);
    }
}
