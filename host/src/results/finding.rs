//! Findings: what was seen about a kernel, with its evidence and its cure.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One observation about a kernel or a comparison.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    pub code: FindingCode,
    /// The kernel that it is about, or none for the comparison as a whole.
    pub kernel: Option<String>,
    pub message: String,
}

impl Finding {
    pub(crate) fn new(code: FindingCode, kernel: &str, message: impl Into<String>) -> Self {
        Self { code, kernel: Some(kernel.to_owned()), message: message.into() }
    }

    pub(crate) fn general(code: FindingCode, message: impl Into<String>) -> Self {
        Self { code, kernel: None, message: message.into() }
    }
}

/// The kind of a [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingCode {
    /// The kernel couldn't launch, crashed or hung.
    Failed,
    /// Elements differ from the reference, or were never written.
    OutputsDiffer,
    /// Nothing that the kernel computes can be observed.
    DeadCode,
    /// The time doesn't grow with `work`.
    WorkNotScaling,
    /// Something else is using the GPU.
    Noisy,
    /// The SM clock moved.
    Throttled,
    /// The stated throughput is more than the hardware can do.
    AbovePeak,
    /// An input holds nothing but zeros.
    ZeroInput,
    /// The code was built without optimisation.
    DebugBuild,
    /// The launch is most of the time.
    LaunchBound,
    /// The time depends on what ran before.
    OrderEffect,
    /// The data fits L2, and the warm and cold times differ.
    CacheSensitive,
    /// Shared memory is declared, and the machine code never touches it.
    SharedRemoved,
    /// Threads of a warp queue for one bank of shared memory.
    BankConflict,
    /// Registers overflow into local memory.
    Spills,
    /// Single-precision data goes through double-precision arithmetic.
    Fp64Promotion,
    /// Few warps are resident.
    Occupancy,
    /// The last wave of blocks leaves much of the chip idle.
    PartialWave,
    /// What the first launch cost beyond later ones.
    ColdStart,
}

impl fmt::Display for FindingCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
