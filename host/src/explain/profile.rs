//! What one launch of a kernel really does, as counted on its own data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::results::Place;

/// Every figure is for the whole launch, scaled up if only some blocks were counted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// The memory instructions and barriers that ran, in the order of the PTX.
    pub sites: Vec<Site>,
    /// The machine instructions that ran, by source line. Empty with no SASS.
    pub lines: Vec<LineWork>,
    /// For each buffer that was touched, by name. These are never sampled.
    pub touched: BTreeMap<String, Touched>,
    /// The machine instructions of the block that ran the most, over the mean block's.
    pub busiest_block: f64,
    /// The share of the blocks that was counted.
    pub share_counted: f64,
    /// What ran and couldn't be counted, such as "wgmma's reads of shared memory at gemm.cu:40".
    pub uncounted: Vec<String>,
}

/// One instruction that reaches memory or waits at a barrier. A generic access has a site for each space
/// that it was seen to reach, and an asynchronous copy one for each of its ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Site {
    /// The first byte of the PTX instruction. None for what only the machine code has, such as a spill.
    pub at: Option<usize>,
    pub place: Option<Place>,
    pub space: Space,
    pub operation: Operation,
    /// What one lane moves. Where ptxas joins neighbouring accesses into one wide one, the first site has the
    /// whole width and all the counts, and the others are listed in `joined` and have no site.
    pub bytes: u32,
    pub joined: Vec<usize>,
    /// How often a warp ran it with at least one lane taking part.
    pub requests: f64,
    pub lanes: f64,
    /// Sectors in global and local memory and textures, and wavefronts in shared memory.
    pub units: f64,
    /// The units that would have held the same distinct bytes, request by request.
    pub fewest_units: f64,
    /// The 128-byte lines that the requests touched, in global and local memory.
    pub cache_lines: f64,
    /// For an atomic: the lanes whose address an earlier lane of the same request also had.
    pub collisions: f64,
    /// For a global access: the buffers that it reached, the most used first.
    pub buffers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Space {
    Global,
    Local,
    Shared,
    Texture,
    /// A barrier's.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Operation {
    Load,
    Store,
    Atomic,
    /// A bulk copy, of which only the bytes are known: `units` holds them as sectors.
    BulkLoad,
    BulkStore,
    Barrier,
}

/// Distinct bytes. An atomic both reads and writes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Touched {
    pub read_bytes: f64,
    pub written_bytes: f64,
    /// The distinct 32-byte sectors that hold them.
    pub read_sectors: f64,
    pub written_sectors: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LineWork {
    pub place: Option<Place>,
    /// Each counts once for a warp.
    pub instructions: BTreeMap<Pipe, f64>,
    /// The same instructions, each counted once for every active lane, whatever its guard says.
    pub lane_instructions: f64,
    /// How often a warp had to wait for global loads that this line made. Loads that are in flight together
    /// make one wait.
    pub load_waits: f64,
}

/// The part of an SM that runs a machine instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Pipe {
    /// FFMA, FADD and FMUL.
    Fp32,
    /// IMAD in all its forms.
    IntegerMultiply,
    /// Other integer arithmetic, logic, comparisons, selections and moves.
    Alu,
    Fp16,
    Fp64,
    /// MUFU, conversions and bit counts, which share the slowest unit.
    Special,
    Tensor,
    /// Loads, stores, atomics and shuffles.
    LoadStore,
    /// Branches, barriers, the uniform datapath and the rest.
    Other,
}
