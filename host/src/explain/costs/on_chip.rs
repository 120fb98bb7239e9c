//! Costs in shared and local memory.

use super::limits::ByLine;
use super::utilization::Utilization;
use super::{Cost, Pairing, Size, amount};
use crate::base::units::Bytes;
use crate::explain::evidence::Variant;
use crate::explain::profile::{NOTABLE, Profile, SECTOR_BYTES, Site, Space};
use crate::results::{CauseCode, Resource};

/// Shared memory that is busy for this part of a kernel's time leaves no doubt about what sets its pace.
const SATURATED: f64 = 0.9;
/// A what-if that gains this part of the gap less than the counts call for gives way to them.
const FAR_SHORT: f64 = 0.25;

fn extra_wavefronts(profile: &Profile) -> ByLine {
    ByLine::of_sites(profile.conflicting(), |site| site.units - site.fewest_units)
}

fn fewest_wavefronts(profile: &Profile) -> ByLine {
    ByLine::of_sites(profile.sites_in(Space::Shared), |site| site.fewest_units)
}

fn time_for(kernel: &Utilization, wavefronts: fn(&Profile) -> ByLine) -> f64 {
    kernel
        .counts()
        .zip(kernel.rates)
        .map_or(0.0, |(profile, rates)| wavefronts(profile).total() / rates.shared_wavefronts)
}

pub(super) fn bank_conflict(pairing: Pairing) -> Option<Cost> {
    let profile = pairing.own.counts()?;
    let place = extra_wavefronts(profile).largest();
    let there = |count: fn(&Site) -> f64| {
        profile.conflicting().filter(|site| site.place == place).map(count).sum::<f64>()
    };
    let ways =
        Some(there(|site| site.units) / there(|site| site.fewest_units)).filter(|ways| ways.is_finite())?;
    let needed = pairing.own.time(Resource::SharedMemory);
    let in_conflicts = time_for(pairing.own, extra_wavefronts);
    let by_limit = || {
        let spare = in_conflicts - pairing.rival.map_or(0.0, |rival| time_for(rival, extra_wavefronts));
        pairing.limit(Resource::SharedMemory, &[], needed, needed - spare)
    };
    // The what-if's own instructions can be what holds it back, once the conflicts are gone.
    let is_understated = |fixed: &Size| {
        let Some(rival) = pairing.rival else { return false };
        let at_least = (needed - rival.net()).min(in_conflicts);
        needed >= SATURATED * pairing.own.net()
            && at_least - fixed.time.0 > FAR_SHORT * (pairing.own.net() - rival.net())
    };
    let fixed =
        pairing.fix(Variant::ConflictFree, "With no conflicts").filter(|fixed| !is_understated(fixed));
    Some(Cost {
        code: CauseCode::BankConflict,
        is_lead: false,
        what: "a bank conflict",
        size: fixed.or_else(by_limit)?,
        place,
        seen: format!(
            "A {0}-way conflict on average: {0} wavefronts per request instead of 1.",
            amount(ways)
        ),
        cure: Some("Lay the data out so that the threads of a warp use different banks.".into()),
    })
}

pub(super) fn shared_traffic(pairing: Pairing) -> Option<Cost> {
    let own = fewest_wavefronts(pairing.own.counts()?);
    let rival = match pairing.rival {
        Some(rival) => fewest_wavefronts(rival.counts()?),
        None => ByLine::default(),
    };
    let needed = time_for(pairing.own, fewest_wavefronts);
    // Any kernel that uses shared memory would be quicker without. Alone, that is news only if it sets the pace.
    if own.total() <= NOTABLE * rival.total() || pairing.rival.is_none() && !pairing.own.is_bound_by(needed) {
        return None;
    }
    let spare = 1.0 - rival.total() / own.total();
    let by_what_if = pairing.omission(
        Variant::NoSharedAccesses,
        Some(Variant::ConflictFree),
        spare,
        "With its shared accesses switched off",
    );
    let by_limit = pairing.limit(Resource::SharedMemory, &[], needed, needed * (1.0 - spare));
    Some(Cost {
        code: CauseCode::SharedTraffic,
        is_lead: true,
        what: "shared-memory traffic",
        place: own.largest_beyond(&rival),
        size: Size::larger(by_what_if, by_limit)?,
        seen: format!(
            "Its accesses take {} wavefronts, conflicts aside{}.",
            amount(own.total()),
            pairing.against(|_| Some(amount(rival.total())))
        ),
        cure: None,
    })
}

pub(super) fn local_memory(pairing: Pairing) -> Option<Cost> {
    let profile = pairing.own.counts()?;
    let sectors = ByLine::of_sites(profile.sites_in(Space::Local), |site| site.units);
    let spilled: f64 =
        profile.sites_in(Space::Local).filter(|site| site.at.is_none()).map(|site| site.units).sum();
    let is_spill = 2.0 * spilled > sectors.total();
    let in_l1 = |kernel: &Utilization| {
        let lines = kernel
            .counts()
            .map_or(0.0, |profile| profile.sites_in(Space::Local).map(|site| site.l1_wavefronts).sum());
        kernel.rates.map_or(0.0, |rates| lines / rates.l1_wavefronts)
    };
    let by_limit = || pairing.limit(Resource::L1, &[], in_l1(pairing.own), pairing.rival.map_or(0.0, in_l1));
    let uncapped = pairing.fix(Variant::Uncapped, "With no bound on its registers");
    let (what, by_what_if, cure) = match uncapped {
        Some(_) if is_spill => {
            ("spilled registers", uncapped, Some("Relax the launch bounds or the limit on registers."))
        }
        _ if is_spill => ("spilled registers", None, Some("Keep fewer values live at once.")),
        _ => (
            "an array in local memory",
            pairing.fix(Variant::NoLocalArrays, "Without those accesses"),
            Some("An array stays in registers only if the compiler knows every index."),
        ),
    };
    (sectors.total() > 0.0).then_some(Cost {
        code: CauseCode::LocalMemory,
        is_lead: false,
        what,
        place: sectors.largest(),
        size: by_what_if.or_else(by_limit)?,
        seen: format!(
            "It moves {} to and from local memory.",
            Bytes((sectors.total() * SECTOR_BYTES) as u64)
        ),
        cure: cure.map(str::to_owned),
    })
}
