//! Kinds of instruction, in PTX and SASS alike.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A kind of instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Class {
    Fp16,
    Fp32,
    Fp64,
    /// Integer arithmetic and logic.
    Integer,
    /// Reciprocals, roots and transcendentals.
    Special,
    Tensor,
    Convert,
    Move,
    GlobalLoad,
    GlobalStore,
    SharedLoad,
    SharedStore,
    /// A load or a store whose memory space is decided at run time.
    Generic,
    Local,
    /// Parameters and constant memory.
    Constant,
    Texture,
    Atomic,
    AsyncCopy,
    Barrier,
    Fence,
    /// Shuffles and votes.
    Warp,
    Control,
    /// Anything else, including instructions newer than this program.
    Other,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
