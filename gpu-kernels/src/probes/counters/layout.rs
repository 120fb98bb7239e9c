//! What the counting probes and the host agree on.
//!
//! The counters lie in rows, over which the SMs are spread. A row holds a [`RowHeader`], a [`BufferTotals`] for each
//! buffer, and then each basic block's [`RunCounts`] and each site's [`SiteCounts`]. After the rows come the shared
//! sites' worst requests, with a [`WorstLane`] for each lane.

table_entries! {
    /// The start of the table. A [`BufferEntry`] for each buffer follows, and then a [`TextureEntry`] for each texture.
    pub struct Table {
        /// The address of the rows.
        pub counters: u64,
        /// The address of a word for each block's work.
        pub block_work: u64,
        /// The address of the masks, which have a bit for each byte read, and then one for each byte written.
        pub masks: u64,
        /// The bytes of the first of those halves.
        pub read_mask_bytes: u64,
        /// The address of the tables that stand for L1.
        pub caches: u64,
        /// Memory outside the buffers counts as one more, in which addresses wrap at this power of two. With 0 it doesn't.
        pub other_bytes: u64,
        /// Its place among the bytes that the masks cover.
        pub other_first_masked: u64,
        /// A block is counted if its hash is at most this.
        pub largest_hash: u32,
        /// A power of two.
        pub rows: u32,
        /// The words in each.
        pub row_words: u32,
        /// Blocks beyond these share their word of work with earlier ones.
        pub work_slots: u32,
        /// The buffers that the kernel is given.
        pub buffers: u32,
        /// The textures that it is given.
        pub textures: u32,
    }

    /// A buffer whose distinct bytes are counted.
    pub struct BufferEntry {
        /// Its address.
        pub start: u64,
        /// Its size.
        pub bytes: u64,
        /// The place of its first sector among the bytes that the masks cover.
        pub first_masked: u64,
    }

    /// A texture over a buffer.
    pub struct TextureEntry {
        /// Its texture object.
        pub handle: u64,
        /// Its buffer's address.
        pub start: u64,
        /// In texels, along x and y.
        pub sides: [u32; 2],
        /// What a coordinate is multiplied by.
        pub scales: [f32; 2],
        /// The log of a texel's bytes.
        pub log_bytes: u64,
    }
}

counters! {
    /// The start of a row.
    pub struct RowHeader[3] {
        /// The blocks in the sample.
        sampled_blocks,
        /// The work of all blocks.
        work,
        /// That of the busiest.
        busiest,
    }

    /// The distinct bytes of a buffer, and the sectors that hold them, from every block.
    pub struct BufferTotals[4] {
        /// By loads and atomics.
        read_bytes,
        /// By loads and atomics.
        read_sectors,
        /// By stores and atomics.
        written_bytes,
        /// By stores and atomics.
        written_sectors,
    }

    /// A basic block's runs.
    pub struct RunCounts[2] {
        /// The times that a warp ran it.
        warps,
        /// Their lanes that weren't active.
        idle_lanes,
    }

    /// An instruction's accesses. In global memory, a word for each buffer follows, with the requests that reached it.
    pub struct SiteCounts[8] {
        /// One warp's access is a request.
        requests,
        /// The lanes that took part.
        lanes,
        /// Sectors, wavefronts in shared memory, or words in constant memory.
        units,
        /// The fewest that could have moved the same bytes.
        fewest_units,
        /// Of 128 bytes.
        cache_lines,
        /// The lanes whose address an earlier lane had. A load through L1 has its wavefronts there instead.
        collisions,
        /// The requests that would miss in L1.
        l1_misses,
        /// Those of them with a sector that no access had reached.
        first_touches,
    }
}

/// The tables that stand for L1: one for each SM of any GPU.
pub const CACHES: u32 = 256;
/// Each has 4 bytes for each of so many sectors, which make 256 KiB.
pub const CACHED_SECTORS: u32 = 8192;

/// The worst requests take this many rows, so that a site whose counters are at word `n` has 32 words from `n` times this.
pub const WORST_ROWS: usize = 32usize.div_ceil(SiteCounts::WORDS);

/// Tells a probe where its counters are in a row, and what kind of access it counts. It is zero for a lane whose guard
/// is false, so that every lane can make the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Tag(pub u32);

impl Tag {
    /// Its bytes count as read.
    pub const READS: u32 = 8;
    /// Its bytes count as written.
    pub const WRITES: u32 = 16;
    /// Lanes that share an address in pairs halve the wavefronts.
    pub const PAIRS_UP: u32 = 32;
    /// A fetch's coordinates are floats.
    pub const FLOAT_COORDINATES: u32 = 64;
    const LOG_BYTES: u32 = 7;
    const FLAG_BITS: u32 = 8;

    /// For the counters that start at this word, which isn't the first.
    pub fn new(word: usize, flags: u32) -> Self {
        Self((word as u32) << Self::FLAG_BITS | flags)
    }

    /// The same, for an access of 2 to the power of so many bytes.
    #[inline(always)]
    pub fn with_log_bytes(self, log_bytes: u32) -> Self {
        Self(self.0 & !Self::LOG_BYTES | log_bytes)
    }

    /// Where its counters start.
    #[inline(always)]
    pub fn word(self) -> u32 {
        self.0 >> Self::FLAG_BITS
    }

    #[inline(always)]
    pub(super) fn log_bytes(self) -> u32 {
        self.0 & Self::LOG_BYTES
    }

    #[inline(always)]
    pub(super) fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    #[inline(always)]
    pub(super) fn takes_part(self) -> bool {
        self.0 != 0
    }
}

/// One lane of a request with a bank conflict. Each lane keeps its largest word, so the largest of all come from one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorstLane {
    /// The conflict's degree.
    pub ways: u32,
    /// Tells one request from another.
    pub request: u32,
    /// In shared memory.
    pub address: u32,
}

impl WorstLane {
    const ADDRESS_BITS: u32 = 24;
    pub(super) const WAYS_SHIFT: u32 = Self::ADDRESS_BITS + 32;

    /// As it lies in memory.
    #[inline(always)]
    pub fn word(self) -> u64 {
        u64::from(self.ways) << Self::WAYS_SHIFT
            | u64::from(self.request) << Self::ADDRESS_BITS
            | u64::from(self.address % (1 << Self::ADDRESS_BITS))
    }

    /// From memory.
    pub fn read(word: u64) -> Self {
        Self {
            ways: (word >> Self::WAYS_SHIFT) as u32,
            request: (word >> Self::ADDRESS_BITS) as u32,
            address: word as u32 % (1 << Self::ADDRESS_BITS),
        }
    }
}
