//! The peak with `mma.sync`.

use warpwatch_device::tensor::mma;
use warpwatch_device::{kernel, no_unroll, thread};

use super::{CHAINS, THREADS, Workload};

macro_rules! kernels {
    ($($(#[$only:meta])* $name:ident = $multiply:path;)*) => {$(
        /// # Safety
        /// `out` holds a word for every thread, and a block is whole warps.
        $(#[$only])*
        #[kernel(max_threads = THREADS, min_blocks = Workload::SM_80.blocks_per_sm)]
        pub unsafe fn $name(out: *mut u32, rounds: u32) {
            // The compiler can't know that this is zero.
            let operand = rounds >> 31;
            // Sums that started out equal could be merged.
            let mut chains: [[u32; 4]; CHAINS as usize] =
                core::array::from_fn(|chain| core::array::from_fn(|part| (4 * chain + part) as u32));
            for _ in 0..rounds {
                no_unroll();
                for sums in &mut chains {
                    // SAFETY: every thread makes the same rounds.
                    *sums = unsafe { $multiply(*sums, operand) };
                }
            }
            let word = chains.as_flattened().iter().fold(0, |word, sum| word ^ sum);
            // SAFETY: by this function's contract.
            unsafe { *out.add(thread::index_1d() as usize) = word };
        }
    )*};
}

kernels! {
    #[cfg(target_feature = "sm_80")]
    tensor_32 = mma::mma_tf32;
    tensor_16 = mma::mma_f16;
    tensor_8 = mma::mma_i8;
}
