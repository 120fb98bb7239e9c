//! What one launch of a kernel was counted to do.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::units::Bytes;
use crate::results::cause::Place;

/// The counts of a whole launch, scaled up if only some blocks were counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// The sum of the lines.
    #[serde(flatten)]
    pub total: Tally,
    /// The distinct bytes of its buffers that it read.
    pub bytes_read: Bytes,
    /// The distinct bytes of its buffers that it wrote.
    pub bytes_written: Bytes,
    /// The work of the block that did the most, over the mean block's.
    pub busiest_block: f64,
    /// The part of the launch for which the mean SM had a block, where that could be seen.
    pub sm_busy: Option<f64>,
    /// The part of the blocks that was counted.
    pub share_counted: f64,
    /// What ran and couldn't be counted. The other figures leave it out.
    pub uncounted: Vec<String>,
    /// In the order of the source.
    pub lines: Vec<LineCounts>,
}

/// The counts of one line of source, with what was inlined into it from libraries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LineCounts {
    /// None for code that names no line.
    pub place: Option<Place>,
    /// What the line did.
    #[serde(flatten)]
    pub tally: Tally,
    /// The worst request of the line's costliest bank conflict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conflict: Option<Conflict>,
}

/// One warp's access to shared memory, as it was seen to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Conflict {
    /// How many turns it takes where one would do.
    pub ways: u32,
    /// What one thread moves.
    pub bytes: u32,
    /// Each lane's byte address, or null for a lane that sits it out.
    pub lanes: Vec<Option<u32>>,
}

/// A sector is 32 bytes, and a wavefront is one pass over the banks of shared memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Tally {
    /// Summed over the requests, each of which is one warp's access.
    pub global_load_sectors: u64,
    /// Summed over the requests.
    pub global_store_sectors: u64,
    /// The sectors that would have held the bytes that those loads and stores wanted.
    pub fewest_global_sectors: u64,
    /// Loads and stores, spills included.
    pub local_sectors: u64,
    /// The sectors that would have held the same bytes.
    pub fewest_local_sectors: u64,
    /// Summed over the fetches.
    pub texture_sectors: u64,
    /// Summed over the requests.
    pub shared_load_wavefronts: u64,
    /// Summed over the requests.
    pub shared_store_wavefronts: u64,
    /// What those loads and stores would take with no bank conflict.
    pub fewest_shared_wavefronts: u64,
    /// One for each lane, in global and shared memory.
    pub atomics: u64,
    /// Those whose address an earlier lane of the same request also had.
    pub colliding_atomics: u64,
    /// One for each warp that arrives.
    pub barriers: u64,
    /// Machine instructions, each counted once for a warp. None with no SASS to read.
    pub warp_instructions: Option<u64>,
    /// The same, by the part of an SM that runs them.
    pub pipes: IndexMap<String, u64>,
    /// Of a warp's 32, in the mean instruction.
    pub active_lanes: Option<f64>,
}
