//! What each kind of cost takes from a kernel: beyond what it takes from a rival, or, with none, in all.

mod arithmetic;
mod global;
mod launch;
mod limits;
mod on_chip;
mod utilization;
mod waiting;

pub(super) use utilization::Utilization;

use super::evidence::Variant;
use crate::base::units::Micros;
use crate::results::{CauseCode, Evidence, Place, Resource};

/// A cause, before it is worded and given its share.
#[derive(Debug)]
pub(super) struct Cost {
    pub code: CauseCode,
    /// A few words, such as "uncoalesced access".
    pub what: &'static str,
    pub place: Option<Place>,
    pub size: Size,
    /// Sentences on the counts behind it.
    pub seen: String,
    /// A sentence, which is given only if the cost matters.
    pub cure: Option<String>,
    /// The counts differ enough from the rival's to be worth naming even with no share.
    pub is_lead: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Size {
    pub time: Micros,
    pub evidence: Evidence,
    /// The time of the kernel without the cost, where a what-if stands for a fix.
    pub predicted: Option<Micros>,
    /// A sentence on how the size was measured.
    pub how: String,
}

/// A kernel, and the faster one that it is explained against, if any.
#[derive(Clone, Copy)]
pub(super) struct Pairing<'a> {
    pub own: &'a Utilization<'a>,
    pub rival: Option<&'a Utilization<'a>>,
}

/// In the order in which equal shares are listed: a specific fix ahead of a general saving.
pub(super) fn all(pairing: Pairing) -> Vec<Cost> {
    let costs = [
        global::uncoalesced(pairing),
        on_chip::bank_conflict(pairing),
        global::atomic_contention(pairing),
        on_chip::local_memory(pairing),
        launch::imbalance(pairing),
        waiting::barrier(pairing),
        launch::many_blocks(pairing),
        global::memory_traffic(pairing),
        on_chip::shared_traffic(pairing),
        waiting::latency(pairing),
        launch::occupancy(pairing),
        arithmetic::texture_fetches(pairing),
    ];
    costs.into_iter().flatten().chain(arithmetic::costs(pairing)).collect()
}

impl Pairing<'_> {
    /// What a fix gains, beyond what it gains for the rival. `fixed` starts the sentence that says so.
    fn fix(&self, change: Variant, fixed: &str) -> Option<Size> {
        let predicted = self.own.evidence.with(change)?;
        let time = self.own.gain(change)? - self.rival.and_then(|rival| rival.gain(change)).unwrap_or(0.0);
        let how = format!("{fixed}, {} takes {predicted}.", self.own.name());
        Some(Size {
            time: Micros(time.max(0.0)),
            evidence: Evidence::WhatIf,
            predicted: Some(predicted),
            how,
        })
    }

    /// What a what-if that leaves out all of some work says of the `spare` part of that work. `other_fix` is a what-if
    /// whose gain lies within this one's, and belongs to another cause.
    fn omission(
        &self,
        change: Variant,
        other_fix: Option<Variant>,
        spare: f64,
        without: &str,
    ) -> Option<Size> {
        let gain = |kernel: &Utilization| {
            Some(kernel.gain(change)? - other_fix.and_then(|fix| kernel.gain(fix)).unwrap_or(0.0))
        };
        let own = gain(self.own)?;
        let time = (own * spare).min(own - self.rival.and_then(gain).unwrap_or(0.0));
        let how = format!("{without}, {} takes {}.", self.own.name(), self.own.evidence.with(change)?);
        Some(Size { time: Micros(time.max(0.0)), evidence: Evidence::WhatIf, predicted: None, how })
    }

    /// What it costs that a resource needs `needed`, where `enough` would do. Resources work side by side, so one
    /// that doesn't set the pace costs only what it needs beyond the rival's whole time. `related` are the resources
    /// that the same fix would relieve.
    fn limit(&self, resource: Resource, related: &[Resource], needed: f64, enough: f64) -> Option<Size> {
        let needed = needed.min(self.own.net());
        let beyond = |floor: f64| (needed - floor.max(enough)).max(0.0);
        let binding = self.own.binding(needed);
        let time = match self.rival {
            Some(rival) => (binding * beyond(0.0)).max(beyond(rival.net())),
            None => binding * beyond(self.own.floor_without(&[related, &[resource]].concat())),
        };
        let how =
            format!("That keeps {resource} busy for {} of its {}.", Micros(needed), Micros(self.own.net()));
        (needed > 0.0).then_some(Size { time: Micros(time), evidence: Evidence::Limit, predicted: None, how })
    }

    /// Such as "down_columns has 4", with the rival's name and figure, to end a sentence with.
    fn against(&self, figure: impl Fn(&Utilization) -> Option<String>) -> String {
        self.rival
            .and_then(|rival| Some(format!(", against {} in {}", figure(rival)?, rival.name())))
            .unwrap_or_default()
    }
}

impl Size {
    /// For a difference in counts that nothing could put a time to.
    fn unknown() -> Self {
        Self { time: Micros(0.0), evidence: Evidence::Count, predicted: None, how: String::new() }
    }

    fn scaled(self, part: f64) -> Self {
        Self { time: self.time * part.clamp(0.0, 1.0), ..self }
    }

    fn at_most(self, most_us: f64) -> Self {
        Self { time: Micros(self.time.0.min(most_us).max(0.0)), ..self }
    }

    /// Each way of measuring can miss a cost, and neither invents one.
    fn larger(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        [b, a].into_iter().flatten().max_by(|a, b| a.time.0.total_cmp(&b.time.0))
    }
}

/// Such as "32", "4.5" or "77.4 million".
pub(super) fn amount(value: f64) -> String {
    let large = [(1e9, " billion"), (1e6, " million")].into_iter().find(|(size, _)| value >= *size);
    let (scaled, word) = large.map_or((value, ""), |(size, word)| (value / size, word));
    let digits = format!("{scaled:.*}", usize::from(scaled < 100.0));
    format!("{}{word}", digits.trim_end_matches(".0"))
}
