//! The time that each part of the GPU needs for a kernel: its counts, over that part's measured rate.

use std::ops::RangeInclusive;

use indexmap::IndexMap;

use crate::explain::evidence::{Evidence, Variant};
use crate::explain::profile::{LineWork, Operation, Pipe, Profile, SECTOR_BYTES, Site, Space};
use crate::explain::rates::Rates;
use crate::results::{Place, Resource};

/// Loads that take less than this share of a kernel's time can't all be waiting for DRAM.
const COSTLY_LOADS: f64 = 0.3;
/// DRAM's time for every load, over the kernel's, where that accounts for it. The rate is known to about a tenth.
const ALL_FROM_DRAM: RangeInclusive<f64> = 0.8..=1.1;

/// An amount, split by source line.
#[derive(Clone, Debug, Default)]
pub(super) struct ByLine(IndexMap<Option<Place>, f64>);

impl ByLine {
    pub fn of_sites<'a>(sites: impl Iterator<Item = &'a Site>, amount: impl Fn(&Site) -> f64) -> Self {
        sites.map(|site| (site.place.clone(), amount(site))).collect()
    }

    pub fn of_lines(profile: &Profile, amount: impl Fn(&LineWork) -> f64) -> Self {
        profile.lines.iter().map(|line| (line.place.clone(), amount(line))).collect()
    }

    pub fn total(&self) -> f64 {
        self.0.values().sum()
    }

    pub fn at(&self, place: &Option<Place>) -> f64 {
        self.0.get(place).copied().unwrap_or(0.0)
    }

    /// The first of the lines with the most.
    pub fn largest(&self) -> Option<Place> {
        self.largest_beyond(&Self::default())
    }

    /// The line with the most that the rival lacks. Lines that read the same are one, wherever they stand.
    pub fn largest_beyond(&self, rival: &Self) -> Option<Place> {
        let is_same = |a: &Place, b: &Place| a == b || a.text.is_some() && a.text == b.text;
        let amount = |all: &Self, place: &Place| -> f64 {
            all.0
                .iter()
                .filter(|(other, _)| other.as_ref().is_some_and(|other| is_same(place, other)))
                .map(|(_, amount)| amount)
                .sum()
        };
        let excesses =
            self.0.keys().flatten().map(|place| (place, amount(self, place) - amount(rival, place)));
        let most = excesses.rev().filter(|(_, excess)| *excess > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
        most.map(|(place, _)| place.clone())
    }

    fn or_larger(self, other: Self) -> Self {
        if self.total() >= other.total() { self } else { other }
    }

    fn scaled_to(mut self, total: f64) -> Self {
        let own = self.total();
        self.0.values_mut().for_each(|amount| *amount *= total / own.max(f64::MIN_POSITIVE));
        self
    }
}

impl FromIterator<(Option<Place>, f64)> for ByLine {
    fn from_iter<T: IntoIterator<Item = (Option<Place>, f64)>>(amounts: T) -> Self {
        let mut sums = Self::default();
        amounts.into_iter().for_each(|(place, amount)| *sums.0.entry(place).or_default() += amount);
        sums
    }
}

/// Microseconds. Each is the least that the resource could take, with the work spread over the whole chip.
pub(super) type Demands = IndexMap<Resource, ByLine>;

pub(super) fn demands(kernel: &Evidence, rates: &Rates) -> Demands {
    let mut all = Demands::new();
    all.extend(
        kernel
            .with(Variant::EmptyGrid)
            .map(|time| (Resource::BlockLaunches, ByLine::from_iter([(None, time.0)]))),
    );
    let Some(profile) = kernel.counts() else { return all };

    let by_sectors = || ByLine::of_sites(profile.beyond_the_sm(), |site| site.units);
    let bulk: f64 = profile.beyond_the_sm().filter(|site| site.is_bulk()).map(|site| site.units).sum();
    let read = if rereads_dram(kernel, rates) {
        profile.well_formed_loads()
    } else {
        profile.distinct(|buffer| buffer.read_sectors)
    };
    let written = profile.distinct(|buffer| buffer.written_sectors);
    // L1 may serve any load again, and passes on every store.
    let stores = || {
        profile.sites.iter().filter(|site| site.operation == Operation::Store && site.space != Space::Shared)
    };
    let stored: f64 = stores().map(|site| site.units).sum();
    let l2_by_bytes =
        ByLine::of_sites(profile.beyond_the_sm().chain(profile.sites_in(Space::Local)), |site| site.units)
            .scaled_to((read + stored + bulk) * SECTOR_BYTES / rates.l2_bytes);
    let l2_by_stores = ByLine::of_sites(stores(), |site| site.cache_lines / rates.l2_stored_lines);
    let through_l1 = profile.accesses(Space::Global).chain(profile.accesses(Space::Local));
    let on = |pipe: Pipe| move |line: &LineWork| line.on(pipe) / rates.of(pipe);
    let larger =
        |[a, b]: [Pipe; 2]| ByLine::of_lines(profile, on(a)).or_larger(ByLine::of_lines(profile, on(b)));
    if !kernel.is_warm {
        all.insert(
            Resource::Dram,
            by_sectors().scaled_to((read + written) * SECTOR_BYTES / rates.dram_bytes),
        );
    }
    all.extend([
        (Resource::L2, l2_by_bytes.or_larger(l2_by_stores)),
        (Resource::L1, ByLine::of_sites(through_l1, |site| site.l1_wavefronts / rates.l1_wavefronts)),
        (
            Resource::Texture,
            ByLine::of_sites(profile.sites_in(Space::Texture), |site| site.lanes / rates.texture_fetches),
        ),
        (
            Resource::SharedMemory,
            ByLine::of_sites(profile.sites_in(Space::Shared), |site| site.units / rates.shared_wavefronts),
        ),
        (Resource::Issue, ByLine::of_lines(profile, |line| line.total() / rates.issue)),
        (Resource::Fp32, ByLine::of_lines(profile, on(Pipe::Fp32))),
        (Resource::Fp64, larger([Pipe::Fp64, Pipe::Fp64Conversion])),
        (Resource::Integer, larger([Pipe::Alu, Pipe::IntegerMultiply])),
        (Resource::Special, ByLine::of_lines(profile, on(Pipe::Special))),
        (
            Resource::Atomics,
            ByLine::of_sites(profile.atomics().filter(|site| site.space == Space::Global), |site| {
                queueing(profile, site, rates)
            }),
        ),
        (Resource::LoadLatency, waiting(kernel, profile, rates)),
    ]);
    all.retain(|_, demand| demand.total() > 0.0);
    all
}

/// Counts don't say whether a cache served a repeated load. None did if the data overflows L2, the loads were seen to
/// cost much, and DRAM would take the kernel's time to serve them all.
pub(super) fn rereads_dram(kernel: &Evidence, rates: &Rates) -> bool {
    let Some(profile) = kernel.counts() else { return false };
    let distinct = profile.distinct(|buffer| buffer.read_sectors);
    let all = profile.well_formed_loads() + profile.distinct(|buffer| buffer.written_sectors);
    distinct * SECTOR_BYTES > rates.l2_size.0 as f64
        && profile.repeats_loads()
        && kernel.gain(Variant::NoGlobalLoads) > Some(kernel.net * COSTLY_LOADS)
        && ALL_FROM_DRAM.contains(&(all * SECTOR_BYTES / rates.dram_bytes / kernel.net.0))
}

/// A line of L2 serves one sector of a request at a time, and one of the lanes that share an address.
fn queueing(profile: &Profile, site: &Site, rates: &Rates) -> f64 {
    const LINE_BYTES: f64 = 128.0;
    let bytes =
        profile.addresses_of(site).map_or(f64::INFINITY, |addresses| addresses * f64::from(site.bytes));
    let serialised = (site.units + site.collisions) / (rates.atomics_together * (bytes / LINE_BYTES).ceil());
    serialised.max(site.lanes / rates.atomics_apart)
}

/// A warp's waits come one after another, and warps wait side by side. Only what must come from DRAM counts.
fn waiting(kernel: &Evidence, profile: &Profile, rates: &Rates) -> ByLine {
    let loaded: f64 = profile.global_loads().map(|site| site.units).sum();
    let from_dram = if kernel.is_warm {
        0.0
    } else {
        (profile.distinct(|buffer| buffer.read_sectors) / loaded.max(1.0)).min(1.0)
    };
    let warps = kernel.warps_on_the_chip(rates.sms).unwrap_or(f64::INFINITY);
    ByLine::of_lines(profile, |line| line.load_waits * from_dram * rates.load_latency.0 / warps)
}
