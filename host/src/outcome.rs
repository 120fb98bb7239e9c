//! What running a comparison gave, before anything is concluded from it.

use gpu_kernels::support::Tally;
use serde::{Deserialize, Serialize};

use crate::measure::Timing;
use crate::plan::Buffer;
use crate::results::{Check, Counters, FirstLaunch};
use crate::units::Micros;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// One for each of the comparison's kernels.
    pub kernels: Vec<KernelOutcome>,
    pub timing: Option<Timing>,
    /// Inputs that hold nothing but zeros.
    pub zero_inputs: Vec<String>,
    /// Buffers that a kernel changed though they aren't outputs. They were restored before every launch.
    pub rewritten: Vec<String>,
    /// The outputs differ from those of an earlier configuration of the same problem.
    pub differs_from_earlier: bool,
    /// What went wrong along the way without costing a kernel.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KernelOutcome {
    pub failure: Option<Failure>,
    /// One for each output that was looked at.
    pub outputs: Vec<OutputCheck>,
    pub first_launch: Option<FirstLaunch>,
    pub residency: Option<Residency>,
    pub counters: Option<Counters>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub reason: String,
    /// The configuration breaks a limit, so nothing was launched.
    pub refused: bool,
}

/// What the driver says of a loaded kernel and its launch shape.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Residency {
    pub registers: u32,
    pub static_shared: u32,
    pub blocks_per_sm: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutputCheck {
    pub buffer: String,
    pub len: u64,
    pub against: Against,
    /// Elements that fail, of which some were never written and some are NaN.
    pub wrong: u64,
    pub unwritten: u64,
    pub nan: u64,
    pub first_wrong: u64,
    /// The largest absolute error among written elements. JSON has no infinity, so it is capped.
    pub largest_error: f64,
}

/// What an output was compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Against {
    Expected,
    Kernel(usize),
    /// It was the first, so only NaN and unwritten elements could fail.
    Itself,
}

impl OutputCheck {
    pub fn new(buffer: &Buffer, against: Against, tally: Tally) -> Self {
        let Tally { wrong, unwritten, nan, first_inverted, largest_error } = tally;
        let (first_wrong, largest_error) = (!first_inverted, f64::from_bits(largest_error).min(f64::MAX));
        Self {
            buffer: buffer.name.clone(),
            len: buffer.len,
            against,
            wrong,
            unwritten,
            nan,
            first_wrong,
            largest_error,
        }
    }
}

impl KernelOutcome {
    pub fn failed(reason: impl Into<String>, refused: bool) -> Self {
        Self { failure: Some(Failure { reason: reason.into(), refused }), ..Self::default() }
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

/// How a careless benchmark waits for its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Wait {
    Never,
    AfterEach,
    AfterLast,
}

/// One kernel's launches by the host's clock, in a process that had launched nothing before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CarelessRun {
    pub module_load: Micros,
    pub function_load: Micros,
    pub launches: Vec<Micros>,
}

impl CarelessRun {
    /// The first call, as the CUDA runtime makes it: it loads whatever isn't loaded yet.
    pub fn first_call(&self) -> Micros {
        self.module_load + self.function_load + self.launches[0]
    }

    /// The mean of all calls, the first among them.
    pub fn mean(&self) -> Micros {
        let total = self.launches[1..].iter().fold(self.first_call(), |sum, &launch| sum + launch);
        total * (self.launches.len() as f64).recip()
    }

    /// The median of the launches.
    pub fn typical(&self) -> Micros {
        let mut sorted = self.launches.clone();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        sorted[sorted.len() / 2]
    }
}
