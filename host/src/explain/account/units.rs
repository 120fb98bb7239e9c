//! How long each unit of the GPU is busy with a kernel: its counts, over that unit's rate.

use std::ops::RangeInclusive;

use indexmap::IndexMap;

use super::by_line::ByLine;
use crate::explain::evidence::{Evidence, Variant};
use crate::explain::profile::{LINE_BYTES, LineWork, Operation, Pipe, Profile, SECTOR_BYTES, Site, Space};
use crate::explain::rates::Rates;
use crate::results::Resource;

/// Misses that cost less than this share of a kernel's time can't be all of its loads.
const COSTLY_MISSES: f64 = 0.3;
/// DRAM's time for every load, over the kernel's, where that accounts for it. The rate is known to about a tenth.
const ALL_FROM_DRAM: RangeInclusive<f64> = 0.8..=1.1;

/// Microseconds. Each is the least that the unit could take, with the work spread over the whole chip.
pub(super) type Units = IndexMap<Resource, ByLine>;

pub(super) fn busy(kernel: &Evidence, rates: &Rates) -> Units {
    let mut all = Units::new();
    if let Some(time) = kernel.with(Variant::EmptyGrid) {
        all.insert(Resource::BlockLaunches, ByLine::from_iter([(None, time.0)]));
    }
    if let Some(profile) = kernel.counts() {
        all.extend(beyond_the_sm(kernel, profile, rates));
        all.extend(in_the_sm(profile, rates));
    }
    all.retain(|_, busy| busy.total() > 0.0);
    all
}

fn beyond_the_sm(kernel: &Evidence, profile: &Profile, rates: &Rates) -> [(Resource, ByLine); 3] {
    let read = if rereads_dram(kernel, rates) {
        profile.well_formed_loads()
    } else {
        profile.distinct(|buffer| buffer.read_sectors)
    };
    let written = profile.distinct(|buffer| buffer.written_sectors);
    let dram = if kernel.is_warm { 0.0 } else { (read + written) * SECTOR_BYTES / rates.dram_bytes };
    // L1 may serve any load again, and passes on every store.
    let stores = || {
        profile.sites.iter().filter(|site| site.operation == Operation::Store && site.space != Space::Shared)
    };
    let stored: f64 = stores().map(|site| site.units).sum();
    let l2_by_bytes =
        ByLine::of_sites(profile.beyond_the_sm().chain(profile.sites_in(Space::Local)), |site| site.units)
            .scaled_to((read.max(profile.bulk_loads()) + stored) * SECTOR_BYTES / rates.l2_bytes);
    let l2_by_stores = ByLine::of_sites(stores(), |site| site.cache_lines / rates.l2_stored_lines);
    let atomics = profile.atomics().filter(|site| site.space == Space::Global);
    [
        (Resource::Dram, ByLine::of_sites(profile.beyond_the_sm(), |site| site.units).scaled_to(dram)),
        (Resource::L2, l2_by_bytes.or_larger(l2_by_stores)),
        (Resource::Atomics, ByLine::of_sites(atomics, |site| queueing(profile, site, rates))),
    ]
}

fn in_the_sm(profile: &Profile, rates: &Rates) -> Vec<(Resource, ByLine)> {
    let of_sites = [Resource::L1, Resource::Texture, Resource::Constant, Resource::Barriers]
        .map(|unit| (unit, ByLine::of_sites(profile.sites.iter(), |site| of_site(unit, site, rates))));
    let on = |pipe: Pipe| ByLine::of_lines(profile, |line| line.on(pipe) / rates.of(pipe));
    let mut all = Vec::from(of_sites);
    all.extend([
        (Resource::SharedMemory, in_shared_memory(profile, rates)),
        (Resource::Issue, ByLine::of_lines(profile, |line| of_line(Resource::Issue, line, rates))),
        (Resource::Tensor, ByLine::of_lines(profile, |line| of_line(Resource::Tensor, line, rates))),
        (Resource::Fp32, on(Pipe::Fp32)),
        (Resource::Fp16, on(Pipe::Fp16)),
        (Resource::Fp64, on(Pipe::Fp64).or_larger(on(Pipe::Fp64Conversion))),
        (Resource::Integer, on(Pipe::Alu).or_larger(on(Pipe::IntegerMultiply))),
        (Resource::Special, on(Pipe::Special)),
    ]);
    all
}

/// Copies land while `wgmma` reads: a GEMM was seen to take 87% of the time that the two would take in turn.
fn in_shared_memory(profile: &Profile, rates: &Rates) -> ByLine {
    let is_landing = |site: &&Site| {
        site.operation != Operation::Load && profile.global_loads().any(|from| from.at == site.at)
    };
    let time = |site: &Site| of_site(Resource::SharedMemory, site, rates);
    let (landing, plain): (Vec<_>, Vec<_>) = profile.sites_in(Space::Shared).partition(is_landing);
    let by_tensor_cores = ByLine::of_lines(profile, |line| of_line(Resource::SharedMemory, line, rates));
    let asynchronous = ByLine::of_sites(landing.into_iter(), time).or_larger(by_tensor_cores);
    let plain = ByLine::of_sites(plain.into_iter(), time);
    plain.iter().chain(asynchronous.iter()).map(|(place, time)| (place.clone(), time)).collect()
}

/// What an access takes of a unit in the SM.
pub(in crate::explain) fn of_site(unit: Resource, site: &Site, rates: &Rates) -> f64 {
    let is_plain = matches!(site.operation, Operation::Load | Operation::Store);
    match (unit, site.space) {
        (Resource::L1, Space::Global | Space::Local) if is_plain => site.l1_wavefronts / rates.l1_wavefronts,
        (Resource::Texture, Space::Texture) => site.lanes / rates.texture_fetches,
        (Resource::Constant, Space::Constant) => site.units / rates.constant_words(),
        (Resource::Barriers, Space::None) => site.requests / rates.barriers,
        (Resource::SharedMemory, Space::Shared) => site.units / rates.shared_wavefronts,
        _ => 0.0,
    }
}

/// What a line's instructions take of a unit, beside their accesses.
pub(in crate::explain) fn of_line(unit: Resource, line: &LineWork, rates: &Rates) -> f64 {
    let on = |pipe: Pipe| line.on(pipe) / rates.of(pipe);
    match unit {
        Resource::Issue => line.total() / rates.issue,
        Resource::Tensor => {
            let share = if line.has_wgmma() { 1.0 } else { rates.mma_sync_share };
            rates.tensor_flops.map_or(0.0, |rate| line.tensor_work / rate / share)
        }
        Resource::SharedMemory => line.tensor_shared_bytes / LINE_BYTES / rates.shared_wavefronts,
        Resource::Fp32 => on(Pipe::Fp32),
        Resource::Fp16 => on(Pipe::Fp16),
        Resource::Fp64 => on(Pipe::Fp64).max(on(Pipe::Fp64Conversion)),
        Resource::Integer => on(Pipe::Alu).max(on(Pipe::IntegerMultiply)),
        Resource::Special => on(Pipe::Special),
        _ => 0.0,
    }
}

/// Counts don't say whether a cache served a repeated load. None did if the data overflows L2, its misses were seen to
/// cost much, and DRAM would take the kernel's time to serve them all.
pub(in crate::explain) fn rereads_dram(kernel: &Evidence, rates: &Rates) -> bool {
    let Some(profile) = kernel.counts() else { return false };
    let distinct = profile.distinct(|buffer| buffer.read_sectors);
    let all = profile.well_formed_loads() + profile.distinct(|buffer| buffer.written_sectors);
    distinct * SECTOR_BYTES > rates.l2_size.0 as f64
        && profile.repeats_loads()
        && kernel.gain(Variant::FromL2) > Some(kernel.net * COSTLY_MISSES)
        && ALL_FROM_DRAM.contains(&(all * SECTOR_BYTES / rates.dram_bytes / kernel.net.0))
}

/// A line of L2 serves one sector of a request at a time, and one of the lanes that share an address.
pub(in crate::explain) fn queueing(profile: &Profile, site: &Site, rates: &Rates) -> f64 {
    let bytes =
        profile.addresses_of(site).map_or(f64::INFINITY, |addresses| addresses * f64::from(site.bytes));
    let serialised = (site.units + site.collisions) / (rates.atomics_together * (bytes / LINE_BYTES).ceil());
    serialised.max(site.lanes / rates.atomics_apart)
}
