//! Turns costs into causes: their shares and their order.

use crate::base::units::Micros;
use crate::explain::costs::Utilization;
use crate::explain::costs::{self, Cost, Pairing};
use crate::explain::evidence::Evidence;
use crate::explain::rates::Rates;
use crate::results::{Cause, Limit, Whole};

/// A cause with less than this share is harmless.
pub(crate) const HARMLESS: f64 = 0.05;
/// A share is at most 1. Among those that reach this, a specific fix leads a general saving.
const ALL_OF_IT: f64 = 0.9;
/// With more than this unexplained, differences in counts are named though they have no share.
const MOSTLY: f64 = 0.5;

/// What the measurements say of the GPU.
#[derive(Clone, Copy)]
pub(crate) struct Chip<'a> {
    pub sms: u32,
    pub rates: Option<&'a Rates>,
}

impl Chip<'_> {
    /// How close a kernel comes to each limit, the closest first.
    pub fn limits(self, kernel: &Evidence) -> Vec<Limit> {
        if kernel.counts().is_some() && kernel.is_measurable() {
            self.utilization(kernel).limits()
        } else {
            Vec::new()
        }
    }

    /// What a kernel would gain without each of its costs.
    pub fn causes(self, kernel: &Evidence) -> Vec<Cause> {
        self.causes_within(kernel, kernel.net)
    }

    /// The same, as shares of the `whole` time of a candidate that it is part of.
    pub(in crate::explain) fn causes_within(self, kernel: &Evidence, whole: Micros) -> Vec<Cause> {
        let costs = if kernel.is_measurable() {
            costs::all(Pairing { own: &self.utilization(kernel), rival: None })
        } else {
            Vec::new()
        };
        ranked(costs, &kernel.name, kernel.net, whole, Whole::OwnTime)
    }

    /// Why one kernel is slower than another, as shares of the `gap` between the candidates that they are part of.
    pub(in crate::explain) fn causes_within_gap(
        self,
        slower: &Evidence,
        faster: &Evidence,
        gap: Micros,
    ) -> Vec<Cause> {
        // Against a library's kernel, which can't be counted, what is left to say is what this one would gain.
        let rival =
            (faster.counts().is_some() || slower.counts().is_none()).then(|| self.utilization(faster));
        let pairing = Pairing { own: &self.utilization(slower), rival: rival.as_ref() };
        let costs = if slower.is_measurable() { costs::all(pairing) } else { Vec::new() };
        let leads: Vec<_> = costs
            .iter()
            .filter(|cost| cost.is_lead && rival.is_some())
            .map(|cost| lead(cost, &slower.name).worded(Whole::Gap))
            .collect();
        let mut causes = ranked(costs, &slower.name, slower.net - faster.net, gap, Whole::Gap);
        // A harmless cost is worth a word only where it could be mistaken for the cause.
        let rivals = self.causes(faster);
        causes.retain(|cause| {
            cause.share >= Some(HARMLESS) || rivals.iter().all(|rival| rival.code != cause.code)
        });
        if unexplained(&causes) > MOSTLY {
            let new: Vec<_> =
                leads.into_iter().filter(|lead| causes.iter().all(|cause| cause.code != lead.code)).collect();
            causes.extend(new);
        }
        causes
    }

    fn utilization<'a>(self, kernel: &'a Evidence) -> Utilization<'a>
    where
        Self: 'a,
    {
        Utilization::new(kernel, self.rates, self.sms)
    }
}

/// Shares may overlap, so this is the least that is unexplained.
pub(crate) fn unexplained(causes: &[Cause]) -> f64 {
    (1.0 - causes.iter().filter_map(|cause| cause.share).sum::<f64>()).max(0.0)
}

/// No cost counts for more than `most`. The shares are of `whole_us`.
fn ranked(costs: Vec<Cost>, kernel: &str, most: Micros, whole_us: Micros, whole: Whole) -> Vec<Cause> {
    let share = |cost: &Cost| (cost.size.time.0.min(most.0) / whole_us.0).clamp(0.0, 1.0);
    // That a fix was tried and gained nothing is worth keeping. That a limit is far off isn't.
    let is_kept = |cost: &Cost| share(cost) >= HARMLESS || cost.size.predicted.is_some();
    let mut kept: Vec<_> = costs.into_iter().filter(is_kept).map(|cost| (share(&cost), cost)).collect();
    let mut ceiling = 1.0;
    for (share, _) in kept.iter_mut().filter(|(share, _)| *share >= ALL_OF_IT) {
        *share = share.min(ceiling);
        ceiling = *share;
    }
    kept.sort_by(|a, b| b.0.total_cmp(&a.0));
    let measured = |(share, cost): (f64, Cost)| {
        let cause = Cause {
            share: Some(share),
            evidence: cost.size.evidence,
            predicted_us: cost.size.predicted,
            measured: Some(cost.size.how.clone()).filter(|how| !how.is_empty()),
            cure: cost.cure.clone().filter(|_| share >= HARMLESS),
            ..lead(&cost, kernel)
        };
        cause.worded(whole)
    };
    kept.into_iter().map(measured).collect()
}

/// A cause with no share.
fn lead(cost: &Cost, kernel: &str) -> Cause {
    Cause {
        place: cost.place.clone(),
        observed: Some(cost.seen.clone()),
        ..Cause::new(cost.code, kernel, cost.what)
    }
}
