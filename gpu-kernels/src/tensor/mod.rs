//! Kernels that keep the tensor cores full, to measure their peak for operands of 32, 16 and 8 bits.
//!
//! Each architecture's module has `tensor_32`, `tensor_16` and `tensor_8`, though sm_75 lacks the first. They take
//! `out`, which holds a word for every thread, and a number of rounds. They multiply zeros, which draw the least
//! power and so leave the clock at its highest. Only a GPU runs them.

#[cfg(all(target_arch = "nvptx64", not(target_feature = "sm_90a")))]
mod mma;
#[cfg(all(target_arch = "nvptx64", target_feature = "sm_90a"))]
mod wgmma;

/// The threads of a block: two warpgroups.
pub const THREADS: u32 = 256;
/// The independent sums of a warp, so that no `mma.sync` waits for the one before.
const CHAINS: u32 = 8;

/// How one architecture's kernels are launched, and the work that they do.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// Enough to fill an SM.
    pub blocks_per_sm: u32,
    /// Enough for 0.1 to 0.5 ms.
    pub rounds: u32,
    /// The sums that a block adds to in a round.
    sums: u32,
    /// The bytes of each matrix that go into one of those sums.
    depth_bytes: u32,
}

impl Workload {
    /// With `wgmma`. Its registers leave room for only one block.
    pub const SM_90A: Self =
        Self { blocks_per_sm: 1, rounds: 512, sums: THREADS / 128 * 64 * 256, depth_bytes: 128 };
    /// With `mma.sync`.
    pub const SM_80: Self =
        Self { blocks_per_sm: 4, rounds: 384, sums: THREADS / 32 * CHAINS * 16 * 8, depth_bytes: 32 };
    /// With an `mma.sync` of half the depth.
    pub const SM_75: Self = Self { depth_bytes: 16, ..Self::SM_80 };

    /// What one SM does in a launch, with each multiply-add counted as two.
    pub fn operations_per_sm(self, operand_bits: u32) -> u64 {
        let depth = self.depth_bytes * 8 / operand_bits;
        [2, self.blocks_per_sm, self.rounds, self.sums, depth].map(u64::from).iter().product()
    }
}
