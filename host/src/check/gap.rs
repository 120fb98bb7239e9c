//! What a check left out, and why.

use serde::{Deserialize, Serialize};

use super::flaw::Flaw;
use crate::base::advice::option;
use crate::base::error::Error;
use crate::plan::Uncompared;
use crate::results::CheckResult;

/// Each reads as a clause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Gap {
    #[error("its kernels have no PTX")]
    NoPtx,
    #[error("it has no graph that could run on copies of its arrays with guards")]
    NoGuards,
    #[error("no input holds noise or a constant, outside a stated domain")]
    NothingToVary,
    #[error("its integers may be indices")]
    Indices,
    #[error("it has no rival that passed")]
    NoRival,
    #[error("its output varies by itself")]
    Varies,
    #[error("it has no output that passed")]
    NoOutput,
    #[error("it is meant to give other output")]
    OtherOutput,
    #[error("it is the baseline's own launch")]
    Unchanged,

    /// Of a launch's blocks.
    #[error("the time ran out with {followed} of {blocks} blocks followed; {} raises it", option("max-time"))]
    SomeBlocks { followed: u64, blocks: u64 },
    #[error("{0} was cut out of a pool, so an overrun within the pool may not show")]
    GuessedEnd(String),
    #[error("a program's memory isn't varied, so it ran on the same inputs each time")]
    SameInputs,

    #[error("there is no expected data, and no other kernel to compare it with")]
    NoReference,
    #[error(transparent)]
    Uncompared(Uncompared),
    #[error("agreeing on its outputs proves little")]
    Weak,
    #[error("it leaves other values than the baseline in {0}, which is marked neither an output nor scratch")]
    OtherUpdate(String),
    #[error("it agrees with other kernels and not with the baseline; expected data would tell who is right")]
    OutvotesBaseline,
    #[error(
        "it agrees with other configurations and not with the first; expected data would tell which is right"
    )]
    OutvotesFirstConfiguration,
    #[error(
        "it has no one graph in which probes could take a kernel's place, and its launches can't be listed; launch the same on the given stream each time, and don't wait for the GPU"
    )]
    NoGraph,
    #[error(
        "its launches can't be listed; compare it without a CUDA graph of its own, and with CUPTI installed and free"
    )]
    Unlisted,
    #[error(
        "its copy with probes never ran in its place; make the same launches on the same arrays in every call"
    )]
    ProbesNotLaunched,
    #[error("its copy with probes failed: {0}")]
    ProbesFailed(Error),
    #[error("its copy with probes didn't finish, and was stopped")]
    ProbesStopped,
    #[error(
        "its copy with probes wrote out of bounds where it doesn't itself; look for threads of a warp that share memory with no `__syncwarp()`"
    )]
    OnlyProbesStrayed,
    #[error(
        "it ran past its time limit in one trial, and not when that was repeated; run it again on an idle GPU"
    )]
    TimedOutOnce,
    #[error("only its first {0} kernels get probes")]
    TooManyLaunches(usize),
    #[error(
        "its launches are too long for the time allowed; raise {}, or check a smaller size",
        option("max-time")
    )]
    OutOfTime,
    /// Says who does what.
    #[error(
        "{0}, so wider inputs could cost this process its GPU; run the file with `warpwatch compare FILE.py`, or \
         state the inputs' domain"
    )]
    Unsafe(String),
    #[error(
        "{0}, so wider inputs could cost this process its GPU; hand over its `ptx`, vouch for it with `any_floats`, or \
         state each input's `domain`"
    )]
    UnsafeClosure(String),
    #[error("{0}")]
    CutShort(Error),
    #[error("the GPU has no room for copies of its arrays with guards; check a smaller size")]
    NoRoom,
    #[error(
        "its output changed while it was timed beside a kernel that writes out of bounds; mend that one first"
    )]
    RivalWritesOutside,
    #[error("it had failed by then")]
    Failed,
    #[error("this configuration had only the quick checks")]
    QuickOnly,
}

/// What a trial found against each candidate, or why it wasn't made.
pub(crate) type Tried = Result<Vec<(usize, Flaw)>, Gap>;

impl Gap {
    pub fn result(&self) -> CheckResult {
        use Gap::*;
        match self {
            NoPtx | NoGuards | NothingToVary | Indices | NoRival | Varies | NoOutput | Unchanged => {
                CheckResult::NotApplicable
            }
            SomeBlocks { .. } | GuessedEnd(_) | SameInputs => CheckResult::Passed,
            _ => CheckResult::NotRun,
        }
    }
}
