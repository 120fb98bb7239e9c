//! Turns costs into causes: their shares, their order and their messages.

use super::costs::{self, Contest, Cost};
use super::evidence::Evidence;
use super::rates::Rates;
use super::side::Side;
use crate::results::{Cause, Limit, Place};

/// A cause with less than this share is harmless.
pub(crate) const HARMLESS: f64 = 0.05;
/// A share is at most 1. Among those that reach this, a specific fix leads a general saving.
const ALL_OF_IT: f64 = 0.9;
const LONGEST_QUOTE: usize = 80;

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
            self.side(kernel).limits()
        } else {
            Vec::new()
        }
    }

    /// What a kernel would gain without each of its costs.
    pub fn causes(self, kernel: &Evidence) -> Vec<Cause> {
        let costs = if kernel.is_measurable() {
            costs::all(Contest { own: &self.side(kernel), rival: None })
        } else {
            Vec::new()
        };
        ranked(costs, &kernel.name, kernel.net.0, "its time")
    }

    /// Why one kernel is slower than another.
    pub fn causes_of_gap(self, slower: &Evidence, faster: &Evidence) -> Vec<Cause> {
        let contest = Contest { own: &self.side(slower), rival: Some(&self.side(faster)) };
        let costs = if slower.is_measurable() { costs::all(contest) } else { Vec::new() };
        ranked(costs, &slower.name, (slower.net - faster.net).0, "the gap")
    }

    fn side<'a>(self, kernel: &'a Evidence) -> Side<'a>
    where
        Self: 'a,
    {
        Side::new(kernel, self.rates, self.sms)
    }
}

/// Shares may overlap, so this is the least that is unexplained.
pub(crate) fn unexplained(causes: &[Cause]) -> f64 {
    (1.0 - causes.iter().filter_map(|cause| cause.share).sum::<f64>()).max(0.0)
}

fn ranked(costs: Vec<Cost>, kernel: &str, whole_us: f64, whole: &str) -> Vec<Cause> {
    let mut shared: Vec<_> =
        costs.into_iter().map(|cost| ((cost.size.time.0 / whole_us).clamp(0.0, 1.0), cost)).collect();
    // That a fix was tried and gained nothing is worth keeping. That a limit is far off isn't.
    shared.retain(|(share, cost)| *share >= HARMLESS || cost.size.predicted.is_some());
    let mut ceiling = 1.0;
    for (share, _) in shared.iter_mut().filter(|(share, _)| *share >= ALL_OF_IT) {
        *share = share.min(ceiling);
        ceiling = *share;
    }
    shared.sort_by(|a, b| b.0.total_cmp(&a.0));
    let cause = |(share, cost): (f64, Cost)| Cause {
        code: cost.code,
        kernel: kernel.to_owned(),
        share: Some(share),
        evidence: cost.size.evidence,
        predicted_us: cost.size.predicted,
        message: message(&cost, share, whole),
        place: cost.place,
    };
    shared.into_iter().map(cause).collect()
}

fn message(cost: &Cost, share: f64, whole: &str) -> String {
    let at = cost.place.as_ref().map(at).unwrap_or_default();
    let cure =
        cost.cure.as_deref().filter(|_| share >= HARMLESS).map(|cure| format!(" {cure}")).unwrap_or_default();
    format!("{:.0}% of {whole}: {}{at}. {} {}{cure}", 100.0 * share, cost.what, cost.seen, cost.size.how)
}

fn at(place: &Place) -> String {
    let quote = |text: &str| {
        let text = text.trim_end_matches([';', '{', ' ']);
        let start: String = text.chars().take(LONGEST_QUOTE).collect();
        format!(", `{start}{}`", if start.len() < text.len() { "…" } else { "" })
    };
    format!(" at {place}{}", place.text.as_deref().map(quote).unwrap_or_default())
}
