//! One kernel of a comparison, with what its counts ask of the GPU.

use super::limits::{self, ByLine, Demands};
use crate::explain::evidence::{Evidence, Variant};
use crate::explain::profile::Profile;
use crate::explain::rates::Rates;
use crate::results::{Limit, Resource};

/// A resource that is busy for this part of a kernel's time starts to set its pace, and at the second part it does.
const BINDS: [f64; 2] = [0.5, 0.7];
/// The same, as parts of the busiest resource's time.
const NEARLY: [f64; 2] = [0.6, 0.85];
/// Results list no limit that is further off than this.
const WORTH_LISTING: f64 = 0.05;

pub(in crate::explain) struct Utilization<'a> {
    pub evidence: &'a Evidence,
    pub rates: Option<&'a Rates>,
    pub sms: u32,
    demands: Demands,
}

impl<'a> Utilization<'a> {
    pub fn new(evidence: &'a Evidence, rates: Option<&'a Rates>, sms: u32) -> Self {
        Self {
            evidence,
            rates,
            sms,
            demands: rates.map(|rates| limits::demands(evidence, rates)).unwrap_or_default(),
        }
    }

    pub fn name(&self) -> &'a str {
        &self.evidence.name
    }

    /// In microseconds, as are all the times here.
    pub fn net(&self) -> f64 {
        self.evidence.net.0
    }

    pub fn counts(&self) -> Option<&'a Profile> {
        self.evidence.counts()
    }

    pub fn gain(&self, change: Variant) -> Option<f64> {
        self.evidence.gain(change).map(|gain| gain.0)
    }

    pub fn time(&self, resource: Resource) -> f64 {
        self.demands.get(&resource).map_or(0.0, ByLine::total).min(self.net())
    }

    /// Of these, the one that needs the longest. The first wins a tie.
    pub fn busiest_of(&self, resources: &[Resource]) -> Resource {
        *resources
            .iter()
            .rev()
            .max_by(|&&a, &&b| self.time(a).total_cmp(&self.time(b)))
            .unwrap_or(&resources[0])
    }

    /// The longest that any resource but these needs. No fix to these can take the kernel below it.
    pub fn floor_without(&self, resources: &[Resource]) -> f64 {
        self.demands
            .keys()
            .filter(|each| !resources.contains(each))
            .map(|&each| self.time(each))
            .fold(0.0, f64::max)
    }

    /// How far something that needs so long sets the kernel's pace, from 0 to 1.
    pub fn binding(&self, time: f64) -> f64 {
        let between = |part: f64, [low, high]: [f64; 2]| ((part - low) / (high - low)).clamp(0.0, 1.0);
        between(time / self.net(), BINDS).min(between(time / self.floor_without(&[]).max(time), NEARLY))
    }

    pub fn is_bound_by(&self, time: f64) -> bool {
        self.binding(time) >= 0.5
    }

    /// The closest first.
    pub fn limits(&self) -> Vec<Limit> {
        let limit = |(&resource, demand): (&Resource, &ByLine)| Limit {
            resource,
            share: self.time(resource) / self.net(),
            place: demand.largest(),
        };
        let mut limits: Vec<_> =
            self.demands.iter().map(limit).filter(|limit| limit.share >= WORTH_LISTING).collect();
        limits.sort_by(|a, b| b.share.total_cmp(&a.share));
        limits
    }
}
