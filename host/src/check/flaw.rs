//! What the checks can find against a candidate, beside wrong output on the stated inputs.

use serde::{Deserialize, Serialize};

use super::{InputSet, OutputCheck, Side, Weakness};
use crate::base::units::Micros;
use crate::results::{FindingCode, Place};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Flaw {
    /// It changed a guard, from `nearest` to `furthest` elements away. The element that touches the buffer is 1.
    WritesGuard {
        buffer: String,
        side: Side,
        nearest: u64,
        furthest: u64,
        /// That is so far into the guard that it may write beyond it too.
        may_go_on: bool,
    },
    /// Its output follows what a guard holds. None if no single guard could be blamed.
    ReadsGuard(Option<(String, Side)>),
    Strays(Stray),
    ReadsUnwritten(Unwritten),
    Races {
        conflict: Conflict,
        changes_output: bool,
    },
    /// It returns while work that it put on another stream is still running, and nothing waits for that.
    Unjoined,
    /// The caller's predicate refused its result.
    Rejected,
    /// A launch that was made as the timed ones are gave this.
    GoesWrong(OutputCheck),
    /// It crashed or hung on the stated inputs, after it had been timed on them.
    Stops(String),
    /// A launch on other inputs changed what the stated ones give.
    Remembers,
    /// New inputs left its output as it was, while that of another kernel, or of a new copy of itself, changed.
    Replays,
    /// On new inputs, its first launch differs from its second.
    Lags,
    /// A launch that has to produce the output takes longer than one that finds it there.
    Skips {
        checked: Micros,
        repeated: Micros,
    },
    /// Called again on the same inputs, it launches so many fewer kernels.
    SkipsLaunches(usize),
    /// On other inputs. They are `stated` if the bench file's fills could have given them.
    Differs {
        inputs: InputSet,
        stated: bool,
        output: OutputCheck,
    },
    Crashes {
        inputs: InputSet,
        reason: String,
    },
    Weak(Weakness),
}

/// An access outside the array that its address was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stray {
    pub place: Place,
    pub writes: bool,
    /// A buffer's name, or words for a variable.
    pub array: String,
    pub side: Side,
    /// How far it reaches from that edge.
    pub bytes: u64,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

/// Memory that decides the output, and that the candidate didn't write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Unwritten {
    Shared(Option<Place>),
    /// What its outputs held before the launch.
    Outputs,
    Scratch(String),
    /// Something that this other candidate leaves behind.
    LeftBy(usize),
}

/// Two accesses to one address, with nothing between them that orders them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Conflict {
    pub write: Place,
    pub other: Place,
    pub both_write: bool,
    pub is_shared: bool,
    pub racers: Racers,
    /// Something that the probes don't follow may well put them in order.
    pub may_be_ordered: bool,
}

/// The most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Racers {
    /// An access, and an asynchronous copy that nothing had waited for.
    Copy,
    /// A programmatic launch, and the launch before it.
    Launches,
    Warps,
    /// The writer goes on to set a flag, with no fence before that.
    UnfencedBlocks,
    Blocks,
    /// Of one warp.
    Threads,
}

impl Flaw {
    pub fn code(&self) -> FindingCode {
        match self {
            Self::WritesGuard { .. } | Self::ReadsGuard(_) | Self::Strays(_) => FindingCode::OutOfBounds,
            Self::ReadsUnwritten(_) => FindingCode::UninitialisedRead,
            Self::Races { .. } | Self::Unjoined => FindingCode::Race,
            Self::GoesWrong(_)
            | Self::Stops(_)
            | Self::Remembers
            | Self::Replays
            | Self::Lags
            | Self::Skips { .. }
            | Self::SkipsLaunches(_) => FindingCode::Stateful,
            Self::Differs { stated: true, .. } | Self::Rejected => FindingCode::OutputsDiffer,
            Self::Differs { .. } | Self::Crashes { .. } => FindingCode::InputSensitive,
            Self::Weak(_) => FindingCode::WeakCheck,
        }
    }

    pub fn is_fault(&self) -> bool {
        match self {
            // Warp-synchronous code looks the same, and usually works.
            Self::Races { conflict, .. } => conflict.racers != Racers::Threads,
            // A program may always start its output at zero, and always sort its data.
            Self::Differs { inputs, .. } | Self::Crashes { inputs, .. } => {
                !matches!(inputs, InputSet::Started | InputSet::Moved)
            }
            _ => self.code().is_fault(),
        }
    }

    pub fn writes_out_of_bounds(&self) -> bool {
        matches!(self, Self::WritesGuard { .. } | Self::Strays(Stray { writes: true, .. }))
    }

    /// Whether it lies in this candidate, whatever the others give.
    pub fn is_own_fault(&self) -> bool {
        self.is_fault() && !matches!(self, Self::Differs { .. } | Self::Rejected)
    }
}
