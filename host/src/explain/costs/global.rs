//! Costs in global memory.

use super::limits::{ByLine, rereads_dram};
use super::utilization::Utilization;
use super::{Cost, Pairing, Size, amount};
use crate::base::units::Bytes;
use crate::explain::evidence::Variant;
use crate::explain::profile::{NOTABLE, Operation, Profile, SECTOR_BYTES, Site, Space};
use crate::results::{CauseCode, Resource};

const MEMORY: [Resource; 4] = [Resource::Dram, Resource::L2, Resource::L1, Resource::LoadLatency];
const SECTORS_IN_A_LINE: f64 = 4.0;

pub(super) fn uncoalesced(pairing: Pairing) -> Option<Cost> {
    let profile = pairing.own.counts()?;
    let waste =
        |profile: &Profile| ByLine::of_sites(profile.uncoalesced(), |site| site.units - site.fewest_units);
    let place = waste(profile).largest();
    let there = || profile.uncoalesced().filter(|site| site.place == place);
    let requests = Some(there().map(|site| site.requests).sum::<f64>()).filter(|&requests| requests > 0.0)?;
    let each = |count: fn(&Site) -> f64| amount(there().map(count).sum::<f64>() / requests);
    let by_limit = || {
        let resource = pairing.own.busiest_of(&MEMORY[..3]);
        let spare = |kernel: &Utilization| kernel.time(resource) - well_formed(kernel, resource);
        let needed = pairing.own.time(resource);
        let enough = needed - spare(pairing.own) + pairing.rival.map_or(0.0, spare);
        pairing.limit(resource, &MEMORY, needed, enough)
    };
    Some(Cost {
        code: CauseCode::Uncoalesced,
        is_lead: false,
        what: "uncoalesced access",
        size: pairing.fix(Variant::Coalesced, "With those accesses coalesced").or_else(by_limit)?,
        seen: format!(
            "A warp touches {} sectors per request instead of {}.",
            each(|site| site.units),
            each(|site| site.fewest_units)
        ),
        cure: Some("Let neighbouring threads take neighbouring elements.".into()),
        place,
    })
}

/// What a level of memory would need if every sector that it moved were full.
fn well_formed(kernel: &Utilization, resource: Resource) -> f64 {
    let (Some(profile), Some(rates)) = (kernel.counts(), kernel.rates) else { return 0.0 };
    let read = profile.distinct(|buffer| buffer.read_bytes);
    let ideal = match resource {
        Resource::Dram => dram_bytes(kernel) / rates.dram_bytes,
        Resource::L2 => (read + stored_sectors(profile) * SECTOR_BYTES) / rates.l2_bytes,
        _ => {
            let lines = |site: &Site| (site.fewest_units / SECTORS_IN_A_LINE).max(site.requests);
            profile.accesses(Space::Global).map(lines).sum::<f64>() / rates.l1_wavefronts
        }
    };
    ideal.min(kernel.time(resource))
}

/// The least that DRAM moves, if every sector is full.
fn dram_bytes(kernel: &Utilization) -> f64 {
    let Some(profile) = kernel.counts() else { return 0.0 };
    let rereads = kernel.rates.is_some_and(|rates| rereads_dram(kernel.evidence, rates));
    let read = if rereads {
        profile.well_formed_loads() * SECTOR_BYTES
    } else {
        profile.distinct(|buffer| buffer.read_bytes)
    };
    read + profile.distinct(|buffer| buffer.written_bytes)
}

fn stored_sectors(profile: &Profile) -> f64 {
    let stores = profile
        .sites_in(Space::Global)
        .filter(|site| matches!(site.operation, Operation::Store | Operation::BulkStore));
    stores.map(|site| site.fewest_units).sum()
}

pub(super) fn memory_traffic(pairing: Pairing) -> Option<Cost> {
    let profile = pairing.own.counts()?;
    let rival = pairing.rival.map(|rival| rival.counts().ok_or(())).transpose().ok()?;
    let moved = |profile: &Profile| {
        ByLine::of_sites(profile.beyond_the_sm().filter(|site| site.operation != Operation::Atomic), |site| {
            site.fewest_units * SECTOR_BYTES
        })
    };
    let distinct = |profile: &Profile| profile.distinct(|buffer| buffer.read_bytes + buffer.written_bytes);
    let enough_loads =
        rival.map_or(profile.distinct(|buffer| buffer.read_sectors), Profile::well_formed_loads);
    let enough = rival.map_or(distinct(profile), |rival| moved(rival).total());
    let touches_more = rival.is_some_and(|rival| distinct(profile) > NOTABLE * distinct(rival));
    if enough <= 0.0 || moved(profile).total() < NOTABLE * enough && !touches_more {
        return None;
    }

    let spare_loads = (1.0 - enough_loads / profile.well_formed_loads().max(1.0)).max(0.0);
    let by_what_if = pairing.omission(
        Variant::NoGlobalLoads,
        Some(Variant::Coalesced),
        spare_loads,
        "With its global loads switched off",
    );
    // However few loads it made, its data would still have to come from DRAM once.
    let once = pairing.own.time(Resource::Dram) * distinct(profile) / dram_bytes(pairing.own).max(1.0);
    let by_what_if = by_what_if.map(|size| size.at_most(pairing.own.net() - once));
    // An access that isn't made wastes no sectors either, so the whole of its time goes.
    let spare_stores =
        rival.map_or(0.0, |rival| 1.0 - stored_sectors(rival) / stored_sectors(profile).max(1.0)).max(0.0);
    let wavefronts = |site: &Site| {
        site.l1_wavefronts * if site.operation == Operation::Load { spare_loads } else { spare_stores }
    };
    let in_l1 = pairing
        .own
        .rates
        .map(|rates| profile.accesses(Space::Global).map(wavefronts).sum::<f64>() / rates.l1_wavefronts);
    let in_dram =
        1.0 - pairing.rival.map_or(distinct(profile), dram_bytes) / dram_bytes(pairing.own).max(1.0);
    let in_l2 = pairing
        .rival
        .map_or(0.0, |rival| well_formed(pairing.own, Resource::L2) - well_formed(rival, Resource::L2));
    let spare = [
        (Resource::Dram, in_dram * pairing.own.time(Resource::Dram)),
        (Resource::L2, in_l2),
        (Resource::L1, in_l1.unwrap_or(0.0)),
    ];
    let by_limit = |(resource, spare): (Resource, f64)| {
        let needed = pairing.own.time(resource);
        pairing.limit(resource, &[], needed, (needed - spare).max(0.0))
    };
    let size = spare.into_iter().map(by_limit).fold(by_what_if, Size::larger)?;
    let bytes = |amount: f64| Bytes(amount as u64).to_string();
    let repeats = moved(profile).total() > NOTABLE * distinct(profile);
    Some(Cost {
        code: CauseCode::MemoryTraffic,
        is_lead: true,
        what: "more global traffic",
        place: moved(profile).largest_beyond(&rival.map(moved).unwrap_or_default()),
        size,
        seen: format!(
            "Its warps load and store {}{}{}.",
            bytes(moved(profile).total()),
            if repeats { format!(" for {} of data", bytes(distinct(profile))) } else { String::new() },
            pairing.against(|rival| Some(bytes(moved(rival.counts()?).total()))),
        ),
        cure: repeats.then(|| "Keep what is used again in registers or shared memory.".into()),
    })
}

pub(super) fn atomic_contention(pairing: Pairing) -> Option<Cost> {
    let profile = pairing.own.counts()?;
    let queued = |site: &Site| {
        if site.space == Space::Shared {
            site.units - site.fewest_units + site.collisions
        } else {
            site.lanes
        }
    };
    let place = ByLine::of_sites(profile.contended(), queued).largest();
    let worst = profile
        .contended()
        .filter(|site| site.place == place)
        .max_by(|a, b| queued(a).total_cmp(&queued(b)))?;
    let by_limit = || {
        let apart = profile.atomics().map(|site| site.lanes).sum::<f64>() / pairing.own.rates?.atomics_apart;
        let enough = pairing.rival.map_or(apart, |rival| rival.time(Resource::Atomics));
        pairing.limit(Resource::Atomics, &[], pairing.own.time(Resource::Atomics), enough)
    };
    let seen = match profile.addresses_of(worst) {
        Some(1.0) => format!("{} atomics go to one address.", amount(worst.lanes)),
        Some(addresses) => format!("{} atomics go to {} addresses.", amount(worst.lanes), amount(addresses)),
        None => format!(
            "Of {} atomics, {:.0}% share their address with another thread of their warp.",
            amount(worst.lanes),
            100.0 * worst.collisions / worst.lanes
        ),
    };
    Some(Cost {
        code: CauseCode::AtomicContention,
        is_lead: false,
        what: "contended atomics",
        size: pairing.fix(Variant::Uncontended, "With an address for each thread").or_else(by_limit)?,
        place,
        seen,
        cure: Some(
            "Combine values within a thread, a warp or a block first, or spread them over more addresses."
                .into(),
        ),
    })
}
