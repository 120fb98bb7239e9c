//! The ways in which a pair is timed, and the one verdict that follows from them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::open_enum::open_enum;
use crate::base::units::Micros;

open_enum! {
    /// What the measurements say about a pair.
    pub enum Verdict {
        /// It is faster under some condition, and slower under none.
        Faster = "faster",
        /// It is slower under some condition, and faster under none.
        Slower = "slower",
        /// It is faster under one condition, and slower under another.
        Depends = "depends",
        /// The whole interval lies within the margin.
        Same = "same",
        Unclear = "unclear",
        /// One side has a finding whose level is a fault.
        Invalid = "invalid",
    }
}

open_enum! {
    /// A way to time a kernel.
    pub enum ConditionName {
        /// The GPU's work, in a burst of graph replays
        Graph = "graph",
        /// Ordinary calls, back to back, with the host's time
        Eager = "eager",
        /// Each kernel alone, once its clock has settled
        Sustained = "sustained",
    }
}

open_enum! {
    /// What L2 holds when a timed launch starts.
    #[derive(Default)]
    pub enum Cache {
        /// Nothing of the kernel's data: L2 is evicted by reading before every launch
        Cold = "cold",
        /// Whatever the launch before left there
        Warm = "warm",
        /// What earlier launches on other copies of the buffers left there, so that each pays for a launch's writes
        #[default]
        Rotate = "rotate",
    }
}

/// A pair, as one way of timing judges it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Condition {
    /// What was timed.
    pub name: ConditionName,
    /// Under this condition alone, so never `depends`.
    pub verdict: Verdict,
    /// Candidate over baseline. None if the baseline can't be told from the floor.
    pub ratio: Option<f64>,
    /// Holds the true ratio with at least 95% confidence.
    pub interval: Option<[f64; 2]>,
    /// One call of the baseline, under this condition.
    pub baseline_us: Option<Micros>,
    /// One call of the candidate.
    pub candidate_us: Option<Micros>,
}

impl Cache {
    /// What a file that names no state was timed in, whatever today's default is.
    pub(super) fn unstated() -> Self {
        Self::Cold
    }

    /// The state that a control run sets against this one.
    pub(crate) fn other(self) -> Self {
        if self == Self::Warm { Self::Cold } else { Self::Warm }
    }
}

impl Verdict {
    pub(crate) fn has_direction(self) -> bool {
        matches!(self, Self::Faster | Self::Slower)
    }
}

impl Condition {
    /// Whether the candidate surely takes more than `threshold` times as long. Against a baseline at the floor
    /// there is no interval, and whatever is slower is slower without bound.
    pub(crate) fn is_past(&self, threshold: f64) -> bool {
        match self.interval {
            Some([low, _]) => low > threshold,
            None => self.verdict == Verdict::Slower,
        }
    }
}
