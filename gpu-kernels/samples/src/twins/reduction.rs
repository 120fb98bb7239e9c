use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::Relaxed;

use cuda_std::atomic::AtomicF32;
use cuda_std::global::load4_read_only;
use cuda_std::prelude::*;
use cuda_std::{Float4, address_space};

use super::block::{THREADS, WARPS, over_block};

const LOADS: usize = 8;

/// Adds every float of `x` to `sum`.
///
/// # Safety
/// `x` holds 8 vectors for each thread of the grid.
#[kernel(max_threads = THREADS)]
pub unsafe fn reduction(x: *const Float4, sum: &AtomicF32) {
    #[address_space(shared)]
    static mut PARTIALS: [MaybeUninit<f32>; WARPS] = [MaybeUninit::uninit(); WARPS];
    // As one sum, LLVM would join these with an `or`, which ptxas can't fold into the address.
    let x = unsafe { x.add(thread::thread_idx_x() as usize) };
    let first = thread::block_idx_x() * THREADS * LOADS as u32;
    let mut own = 0.0;
    for load in 0..LOADS {
        own += unsafe { load4_read_only(x.add(first as usize).add(load * THREADS as usize)) }.sum();
    }
    let total = unsafe { over_block(own, (&raw mut PARTIALS).cast(), |a, b| a + b) };
    if thread::thread_idx_x() == 0 {
        sum.fetch_add(total, Relaxed);
    }
}
