//! All of a kernel's time, accounted for: its clock, how long each unit is busy, and where its warps wait.

mod by_line;
mod drain;
mod model;
mod stalls;
mod summary;
pub(super) mod units;

pub(super) use by_line::ByLine;
pub(super) use stalls::Stall;
use stalls::Stalls;
use units::Units;

use super::evidence::{Evidence, Variant};
use super::profile::Profile;
use super::rates::Rates;
use crate::results::{Resource, WaitKind};

/// What all SMs share. More SMs at work can't take a kernel below these.
const CHIP_WIDE: [Resource; 4] = [Resource::Dram, Resource::L2, Resource::Atomics, Resource::BlockLaunches];

/// Every time is in microseconds.
pub(super) struct Account<'a> {
    pub evidence: &'a Evidence,
    /// At the account's clock.
    pub rates: Option<Rates>,
    pub sms: u32,
    pub net: f64,
    units: Units,
    stalls: Stalls,
}

impl<'a> Account<'a> {
    pub fn new(evidence: &'a Evidence, rates: Option<&Rates>, sms: u32) -> Self {
        let rates = rates.map(|rates| rates.at(evidence.clock_mhz));
        let units = rates.as_ref().map(|rates| units::busy(evidence, rates)).unwrap_or_default();
        let mut stalls = Stalls::of(evidence, rates.as_ref());
        if let [role] = &mut stalls.roles[..] {
            drain::add(&mut role.stalls, evidence, sms);
        }
        Self { evidence, rates, sms, net: evidence.net.0, units, stalls }
    }

    /// As it would be with a clock so many times as slow.
    pub fn slowed(mut self, factor: f64) -> Self {
        self.net *= factor;
        self.rates = self.rates.map(|rates| rates.at(rates.mhz.map(|mhz| mhz / factor)));
        self.units = self.rates.as_ref().map(|rates| units::busy(self.evidence, rates)).unwrap_or_default();
        self
    }

    pub fn name(&self) -> &'a str {
        &self.evidence.name
    }

    pub fn counts(&self) -> Option<&'a Profile> {
        self.evidence.counts()
    }

    pub fn gain(&self, change: Variant) -> Option<f64> {
        self.evidence.gain(change).map(|gain| gain.0)
    }

    pub fn busy(&self, unit: Resource) -> f64 {
        self.units.get(&unit).map_or(0.0, ByLine::total)
    }

    pub fn units(&self) -> impl Iterator<Item = (Resource, f64)> {
        self.units.iter().map(|(&unit, busy)| (unit, busy.total()))
    }

    /// Of these, the one that is busy for the longest. The first wins a tie.
    pub fn busiest_of(&self, units: &[Resource]) -> Resource {
        *units.iter().rev().max_by(|&&a, &&b| self.busy(a).total_cmp(&self.busy(b))).unwrap_or(&units[0])
    }

    /// The part of the launch for which the mean SM has work.
    pub fn sm_busy(&self) -> Option<f64> {
        let by_shape =
            Some(self.evidence.grid.count() as f64 / f64::from(self.sms)).filter(|&share| share < 1.0);
        self.evidence.timeline().map(|timeline| timeline.busy(self.sms)).or(by_shape)
    }

    /// What it would gain if every SM had work until the end.
    pub fn idle(&self) -> Option<f64> {
        let floor = self.busy(self.busiest_of(&CHIP_WIDE));
        Some((self.net - (self.net * self.sm_busy()?).max(floor)).max(0.0))
    }

    /// Those of the warps that set its pace.
    pub fn stalls(&self) -> &[Stall] {
        self.stalls.main()
    }

    /// Their time on these, by line.
    pub fn stalled(&self, kinds: &[WaitKind]) -> ByLine {
        let chosen = self.stalls().iter().filter(|stall| kinds.contains(&stall.kind));
        chosen.map(|stall| (stall.place.clone(), stall.share * self.net)).collect()
    }

    /// Whether its waits were measured, rather than only modelled.
    pub fn has_timed_waits(&self) -> bool {
        self.stalls.are_timed
    }
}
