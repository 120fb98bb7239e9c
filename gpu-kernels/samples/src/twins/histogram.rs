use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::Relaxed;

use cuda_std::atomic::mid::{atomic_fetch_add_u32_block, atomic_fetch_add_u32_device};
use cuda_std::global::load4_read_only;
use cuda_std::prelude::*;
use cuda_std::{Float4, address_space};

use super::block::THREADS;

const LOADS: usize = 4;

/// Counts bytes in shared memory, and then adds each block's counts to `counts`.
///
/// # Safety
/// `bytes` holds `rounds` times 64 bytes for each thread of the grid, and `counts` has 256 elements.
#[kernel(max_threads = THREADS)]
pub unsafe fn histogram(bytes: *const Float4, counts: *mut u32, rounds: u32) {
    #[address_space(shared)]
    static mut OWN: [MaybeUninit<u32>; 256] = [MaybeUninit::uninit(); 256];
    let own = (&raw mut OWN).cast::<u32>();
    let me = thread::thread_idx_x() as usize;
    unsafe { *own.add(me) = 0 };
    thread::sync_threads();
    let mut next = unsafe { bytes.add((thread::block_idx_x() * rounds * THREADS) as usize * LOADS + me) };
    for _ in 0..rounds {
        let [a, b, c, d] =
            core::array::from_fn(|load| unsafe { load4_read_only(next.add(load * THREADS as usize)) });
        next = next.wrapping_add(LOADS * THREADS as usize);
        // LLVM would keep a loop with so long a body.
        unsafe {
            count(own, a);
            count(own, b);
            count(own, c);
            count(own, d);
        }
    }
    thread::sync_threads();
    unsafe { atomic_fetch_add_u32_device(counts.add(me), Relaxed, *own.add(me)) };
}

/// # Safety
/// `bins` is 256 counts that only this block uses.
#[inline(always)]
unsafe fn count(bins: *mut u32, vector: Float4) {
    for word in &vector.0 {
        for byte in 0..4 {
            // In bytes, so that the mask and the scaling are one instruction.
            let offset = (word.to_bits() >> (8 * byte) & 0xff) << 2;
            unsafe { atomic_fetch_add_u32_block(bins.byte_add(offset as usize), Relaxed, 1) };
        }
    }
}
