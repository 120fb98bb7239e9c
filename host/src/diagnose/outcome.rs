//! What running a comparison gave, before anything is concluded from it.

use serde::{Deserialize, Serialize};

use crate::check::{Against, BufferChecks, OutputCheck};
use crate::measure::Timing;
use crate::plan::LaunchShape;
use crate::results::{Check, Counters, FirstLaunch};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// One for each of the comparison's kernels.
    pub kernels: Vec<KernelOutcome>,
    pub timing: Option<Timing>,
    pub buffers: BufferChecks,
    /// What went wrong along the way without costing a kernel.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KernelOutcome {
    pub failure: Option<Failure>,
    /// One for each output that was looked at.
    pub outputs: Vec<OutputCheck>,
    /// Buffers that it wrote though they aren't outputs.
    pub changed_inputs: Vec<String>,
    pub first_launch: Option<FirstLaunch>,
    /// The kernels that it launches, in order.
    pub launches: Vec<LaunchShape>,
    pub counters: Option<Counters>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub reason: String,
    /// The configuration breaks a limit, so nothing was launched.
    pub refused: bool,
}

impl KernelOutcome {
    pub fn failed(reason: impl Into<String>, refused: bool) -> Self {
        Self { failure: Some(Failure { reason: reason.into(), refused }), ..Self::default() }
    }

    /// The launch with the most threads, which stands for a sequence.
    pub fn main_launch(&self) -> Option<&LaunchShape> {
        self.launches
            .iter()
            .rev()
            .max_by_key(|launch| launch.grid.count().saturating_mul(launch.block.count()))
    }

    pub fn is_sound(&self) -> bool {
        self.failure.is_none() && self.outputs.iter().all(|output| output.wrong == 0)
    }

    /// A kernel whose output is the reference for others passes if it wrote it all, with no NaN.
    pub fn check(&self, has_rivals: bool) -> Check {
        let compared = |output: &OutputCheck| has_rivals || output.against != Against::Itself;
        match () {
            () if self.failure.is_some() => Check::Failed,
            () if !self.is_sound() => Check::Mismatch,
            () if self.outputs.iter().any(compared) => Check::Ok,
            () => Check::Unchecked,
        }
    }
}
