//! What a session can ask of its GPU.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::error::Error;
use crate::base::module::{Module, ModuleId};
use crate::base::muted::Muted;
use crate::check::Trial;
use crate::gpu::Step;
use crate::measure::{Settings, Wait};
use crate::plan::{Buffer, Comparison, MaskTally};
use crate::results::Cache;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Add(Module),
    Assemble(ModuleId),
    HostClock {
        comparison: Comparison,
        launches: usize,
        wait: Wait,
    },
    /// This library's function is to be called outside graphs.
    NeverRecord(ModuleId),
    Peaks,
    TensorPeaks,
    Probe {
        pair: Comparison,
        scratch: Vec<Buffer>,
        tallies: Vec<MaskTally>,
        cache: Cache,
    },
    /// A kernel, and a newly loaded copy of it.
    Reloaded(Comparison),
    /// Launches that were recorded from a program, against the program's own result. The buffers that are `tried` are
    /// then overwritten in turn, to see how much of each the launches write.
    Replay {
        comparison: Comparison,
        tried: Vec<usize>,
    },
    /// The quick checks, and then the goal.
    Run {
        comparison: Comparison,
        goal: Goal,
    },
    /// Runs one check, on the candidates that aren't left out.
    Try {
        comparison: Comparison,
        trial: Trial,
    },
    /// A launch of a kernel with probes for each of its windows of blocks, as far as the budget goes.
    Sanitize {
        comparison: Comparison,
        scratch: Vec<Buffer>,
        windows: u32,
        budget: Duration,
    },
    /// A kernel with probes at rest, and then disturbed in each way.
    Disturb {
        comparison: Comparison,
        scratch: Vec<Buffer>,
    },
}

impl Request {
    pub fn comparison(&self) -> Option<&Comparison> {
        match self {
            Self::HostClock { comparison, .. }
            | Self::Probe { pair: comparison, .. }
            | Self::Reloaded(comparison)
            | Self::Replay { comparison, .. }
            | Self::Run { comparison, .. }
            | Self::Try { comparison, .. }
            | Self::Sanitize { comparison, .. }
            | Self::Disturb { comparison, .. } => Some(comparison),
            _ => None,
        }
    }

    pub fn trial(&self) -> Option<Trial> {
        if let Self::Try { trial, .. } = self { Some(*trial) } else { None }
    }

    /// To hold while it is answered, since a right kernel may well assert on wider inputs.
    pub fn mute_assertions(&self) -> Option<Muted> {
        self.trial().filter(|trial| trial.is_wider()).and_then(|_| Muted::stderr())
    }

    /// The code that it needs.
    pub fn modules(&self) -> Vec<ModuleId> {
        match self {
            Self::Assemble(module) => vec![*module],
            _ => self.comparison().map(Comparison::modules).unwrap_or_default(),
        }
    }
}

/// What follows the checks.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Goal {
    pub purpose: Purpose,
    pub settings: Settings,
    /// Slower, but names the kernel behind any failure.
    pub one_at_a_time: bool,
    /// Whether seconds may be spent on a sustained run.
    pub may_sustain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    Time,
    /// Nothing follows.
    Check,
    /// A few rounds with no control runs, of kernels whose outputs mean nothing.
    Screen,
    /// One launch of each candidate, for a profiler that is attached.
    Profile,
}

impl Goal {
    pub fn new(purpose: Purpose, settings: Settings) -> Self {
        Self { purpose, settings, one_at_a_time: false, may_sustain: false }
    }
}

/// Why a request got no answer.
#[derive(Debug)]
pub(crate) struct RequestFailure {
    pub error: Error,
    /// What the GPU was doing then. None if the request never reached it, so that no candidate is to blame.
    pub step: Option<Step>,
    pub timed_out: bool,
}

impl RequestFailure {
    pub fn during(step: Step, error: Error) -> Self {
        Self { error, step: Some(step), timed_out: false }
    }

    pub fn unsent(error: Error) -> Self {
        Self { error, step: None, timed_out: false }
    }
}

impl From<RequestFailure> for Error {
    fn from(failure: RequestFailure) -> Self {
        failure.error
    }
}
