//! Causes: why a kernel takes its time, or why one of a pair is slower.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ranking::Contender;
use crate::base::open_enum::open_enum;
use crate::base::units::Micros;

/// A line of source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Place {
    /// The file's name, without its folder.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// The statement on that line, if the file could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One reason for a kernel's time, or for the gap between two kernels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Cause {
    /// What kind of cost it is.
    pub code: CauseCode,
    /// The cost in a few words, such as "a bank conflict".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The kernel that bears it: of a pair, the slower.
    pub kernel: String,
    /// For a pair, the part of the gap in net time. For a kernel, the part of its own net time. Shares add up
    /// to at most 1. In older results they may overlap, or be missing.
    pub share: Option<f64>,
    /// How the share was come by.
    pub evidence: Evidence,
    /// The line that bears the most of it. A cause in the launch has none.
    pub place: Option<Place>,
    /// Which of the kernel's `launches` bears it, counted from 0, if it makes several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<usize>,
    /// That launch's kernel, where the cause lies within its code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch_name: Option<String>,
    /// The kernel's net time without this cost, where a what-if stands for a fix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted_us: Option<Micros>,
    /// Sentences on the counts behind it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<String>,
    /// A sentence on how its share was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<String>,
    /// What to do about it, if it costs enough to matter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
    /// All of the above, for people.
    pub message: String,
}

impl Cause {
    /// One with no share. Set its other fields, and then give it its message with [`Self::worded`].
    pub(crate) fn new(code: CauseCode, kernel: &str, name: &str) -> Self {
        Self {
            code,
            name: Some(name.to_owned()),
            kernel: kernel.to_owned(),
            share: None,
            evidence: Evidence::Account,
            place: None,
            launch: None,
            launch_name: None,
            predicted_us: None,
            observed: None,
            measured: None,
            cure: None,
            message: String::new(),
        }
    }
}

open_enum! {
    /// The kind of a [`Cause`].
    pub enum CauseCode {
        /// It fetches sectors that it uses little of.
        Uncoalesced = "uncoalesced",
        /// It moves more global bytes, in well-formed accesses.
        MemoryTraffic = "memory-traffic",
        /// It queues for banks of shared memory.
        BankConflict = "bank-conflict",
        /// It makes more shared accesses, without conflicts.
        SharedTraffic = "shared-traffic",
        /// It spills, or keeps an array in local memory.
        LocalMemory = "local-memory",
        /// It queues for the same addresses.
        AtomicContention = "atomic-contention",
        /// It runs with lanes idle.
        Divergence = "divergence",
        /// It executes more instructions, or slower ones.
        Instructions = "instructions",
        /// It computes in double precision.
        Fp64 = "fp64",
        /// It has too few loads in flight.
        Latency = "latency",
        /// It has too few resident warps or blocks to hide its waits.
        Occupancy = "occupancy",
        /// It waits at barriers.
        Barrier = "barrier",
        /// It leaves SMs idle: too few blocks, uneven blocks or a tail.
        Imbalance = "imbalance",
        /// It pays for more launches or blocks.
        Launches = "launches",
        /// It does one thing after another where its rival does both at once.
        Overlap = "overlap",
        /// It gives the tensor cores more to do.
        TensorWork = "tensor-work",
        /// It does on other units what its rival does on tensor cores.
        TensorUnused = "tensor-unused",
        /// It moves the same bytes in more and narrower, or misaligned, accesses.
        NarrowAccess = "narrow-access",
        /// It asks for the same bytes, and gets more of them from DRAM.
        L2Misses = "l2-misses",
        /// It waits for its own code.
        InstructionCache = "instruction-cache",
        /// It runs at a lower clock, since it draws more power.
        Clock = "clock",
    }
}

open_enum! {
    /// What a [`Cause`] rests on.
    pub enum Evidence {
        /// The kernel was rewritten without the cost, and timed.
        WhatIf = "what-if",
        /// It is a difference between the two kernels' accounts, or an entry in a lone kernel's.
        Account = "account",
        /// In older results: a count, over the rate that this GPU was measured to sustain, accounts for the time.
        Limit = "limit",
        /// In older results: the counts differ, and no share could be measured.
        Count = "count",
    }
}

/// How busy a kernel keeps one part of the GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Limit {
    /// The part.
    pub resource: Resource,
    /// The kernel's count over that part's peak rate, as a part of its net time.
    pub share: f64,
    /// The line that asks the most of it.
    pub place: Option<Place>,
}

open_enum! {
    /// A part of the GPU that can bound a kernel.
    pub enum Resource {
        Dram = "dram" => "DRAM bandwidth",
        L2 = "l2" => "L2 bandwidth",
        /// The path that global, local and texture accesses take through an SM.
        L1 = "l1" => "L1 throughput",
        Texture = "texture" => "the texture units",
        Constant = "constant" => "the constant cache",
        SharedMemory = "shared-memory" => "shared memory",
        Issue = "issue" => "instruction issue",
        Fp32 = "fp32" => "the FP32 pipe",
        Fp16 = "fp16" => "the FP16 pipe",
        Fp64 = "fp64" => "the FP64 pipe",
        Tensor = "tensor" => "the tensor pipe",
        Integer = "integer" => "the integer pipes",
        Special = "special" => "the special-function pipe",
        Atomics = "atomics",
        Barriers = "barriers",
        /// In older results: warps that wait for DRAM, one batch of loads after another.
        LoadLatency = "load-latency" => "load latency",
        BlockLaunches = "block-launches" => "block scheduling",
    }
}

/// Why the best of a sweep beats its first configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Win {
    /// The best kernel, which is one of this comparison's.
    pub kernel: String,
    /// The first kernel of the first configuration that solves the same problem.
    pub baseline: Contender,
    /// The baseline's costs, the largest share of the gap first.
    pub causes: Vec<Cause>,
    /// The part of the gap that no cause accounts for.
    pub unexplained: Option<f64>,
}
