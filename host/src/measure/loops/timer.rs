//! What timing a loop needs of a GPU, and what it gives.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::units::Micros;
use crate::stats::{Net, Series};

/// Runs one kernel many times on its own buffers, with nothing evicted in between.
pub(crate) trait LoopTimer {
    /// The host's time for so many ordinary calls, and for the wait after the last.
    fn time_calls(&mut self, kernel: usize, calls: usize) -> Result<Micros>;
    /// At least so many runs, with as little of the host in them as there can be.
    fn time_replays(&mut self, kernel: usize, runs: usize) -> Result<Replays>;
    /// The host's clock, from any fixed moment.
    fn now(&self) -> Duration;
    fn interrupted(&self) -> bool;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Replays {
    /// The time of one.
    pub each: Micros,
    /// The SM clock over all of them.
    pub mhz: Option<f64>,
}

/// Samples of one call's time, for each kernel that ran in a loop. They pair up by their places.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LoopTimes(pub IndexMap<usize, Vec<Micros>>);

impl LoopTimes {
    /// A loop pays for its launches, so no floor is taken off.
    pub fn of(&self, kernel: usize) -> Option<Net> {
        let samples = self.0.get(&kernel).filter(|samples| !samples.is_empty())?;
        Some(Series::new(samples, Micros(0.0)).whole())
    }
}
