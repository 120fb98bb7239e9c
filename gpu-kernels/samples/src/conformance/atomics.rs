use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use cuda_std::atomic::{AtomicF32, BlockAtomicF64, intrinsics, mid};
use cuda_std::{address_space, kernel, thread};

/// It starts as zeros, and takes 64 bytes.
#[derive(Default)]
#[repr(C)]
pub struct Totals {
    /// 1 once the last block has checked the rest.
    pub checked: u64,
    wide: u64,
    least: i64,
    halves: AtomicF32,
    greatest: u32,
    flipped: u32,
    lock: AtomicU32,
    under_lock: u32,
    swapped: u32,
    blocks_done: AtomicU32,
    sum_of_tickets: u32,
    tickets: u64,
}

/// Every thread adds to the totals, and the last block to finish checks them.
///
/// # Safety
/// Blocks have 64 threads, along x.
#[kernel]
pub unsafe fn check_atomics(totals: *mut Totals) {
    #[address_space(shared)]
    static mut IN_BLOCK: MaybeUninit<(BlockAtomicF64, u64)> = MaybeUninit::uninit();
    let me = thread::index_1d();
    let leads = thread::thread_idx_x() == 0;
    let blocks = thread::grid_dim_x();
    unsafe {
        let in_block = (&raw mut IN_BLOCK).cast::<(BlockAtomicF64, u64)>();
        if leads {
            in_block.write((BlockAtomicF64::new(0.0), 0));
        }
        thread::sync_threads();
        (*in_block).0.fetch_sub(0.25, Relaxed);
        mid::atomic_fetch_or_u64_block(&raw mut (*in_block).1, Relaxed, 1 << (me % 64));

        mid::atomic_fetch_add_u64_system(&raw mut (*totals).wide, Relaxed, 1 << 31);
        mid::atomic_fetch_min_i64_device(&raw mut (*totals).least, Relaxed, 5 - i64::from(me));
        mid::atomic_fetch_max_u32_device(&raw mut (*totals).greatest, Relaxed, me.wrapping_neg());
        intrinsics::atomic_fetch_xor_relaxed_u32_device(&raw mut (*totals).flipped, me + 1);
        (*totals).halves.fetch_add(0.5, Relaxed);
        let ticket = mid::atomic_fetch_add_u64_device(&raw mut (*totals).tickets, Relaxed, 1);
        mid::atomic_fetch_sub_u32_device(
            &raw mut (*totals).sum_of_tickets,
            Relaxed,
            (ticket as u32).wrapping_neg(),
        );
        thread::sync_threads();
        same!(((*in_block).0.load(Relaxed) as i32, (*in_block).1), (-16, u64::MAX));
        if !leads {
            return;
        }

        while (*totals).lock.swap(1, Acquire) == 1 {}
        (*totals).under_lock += 1;
        (*totals).lock.store(0, Release);
        let swapped = &raw mut (*totals).swapped;
        loop {
            let seen = mid::atomic_load_32_device(swapped, Acquire);
            if mid::atomic_compare_and_swap_u32_device(swapped, seen, seen + 3, AcqRel) == seen {
                break;
            }
        }
        if (*totals).blocks_done.fetch_add(1, AcqRel) == blocks - 1 {
            let all = &mut *totals;
            let threads = blocks * 64;
            same!((all.wide, all.least), (u64::from(threads) << 31, 6 - i64::from(threads)));
            same!(
                [all.greatest, all.flipped, all.halves.load(Relaxed) as u32],
                [u32::MAX, threads, threads / 2]
            );
            same!(
                [all.under_lock, all.swapped, all.sum_of_tickets],
                [blocks, 3 * blocks, threads / 2 * (threads - 1)]
            );
            same!(mid::atomic_fetch_exch_u64_device(&raw mut all.checked, Relaxed, 1), 0);
        }
    }
}
