//! Warp operations, barriers and atomics on the CPU executor.
#![allow(clippy::undocumented_unsafe_blocks, reason = "some of these kernels break the rules on purpose")]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use warpwatch_device::atomic::{intrinsics, mid};
use warpwatch_device::warp::{self, WarpReductionOp};
use warpwatch_device::{Shared, cpu, thread};

fn one_block(threads: u32, kernel: impl Fn(u32)) {
    cpu::launch([1, 1, 1], [threads, 1, 1], 16, || kernel(thread::thread_idx_x()));
}

#[test]
fn lanes_split_at_a_branch_and_join_after_it() {
    one_block(40, |me| {
        let present = if me < 32 { u32::MAX } else { 0xff };
        if me % 2 == 1 {
            let odd = warp::activemask();
            assert_eq!(odd, present & 0xaaaa_aaaa);
            assert_eq!(unsafe { warp::warp_vote_ballot(odd, me % 4 == 3) }, present & 0x8888_8888);
            assert_eq!(
                unsafe { warp::warp_reduce(odd, -1, WarpReductionOp::Add) },
                -(odd.count_ones() as i32)
            );
        }
        assert_eq!(warp::activemask(), present);
    });
}

#[test]
fn two_halves_of_a_warp_meet_apart() {
    one_block(32, |me| unsafe {
        let half = 0xffff << (me / 16 * 16);
        assert_eq!(warp::warp_match_any(half, u64::from(me % 2) << 40), half & 0x5555_5555 << (me % 2));
        assert_eq!(warp::warp_match_all(half, me / 16), Some(half));
        assert_eq!(warp::warp_match_all(half, me), None);
        assert_eq!(warp::warp_vote_any(half, me == 3), me < 16);
        assert_eq!(warp::warp_vote_all(half, me != 3), me >= 16);
        assert_eq!(
            warp::warp_reduce(half, 5 - me as i32, WarpReductionOp::Max),
            if me < 16 { 5 } else { -11 }
        );
    });
}

#[test]
#[should_panic = "deadlock"]
fn a_lane_that_never_comes_is_a_deadlock() {
    one_block(32, |me| if me == 0 { thread::sync_threads() } else { unsafe { warp::sync_warp(u32::MAX) } });
}

#[test]
#[should_panic = "lane 1 is not in its own mask"]
fn a_lane_must_be_in_its_mask() {
    one_block(2, |_| unsafe { warp::sync_warp(1) });
}

#[test]
fn barriers_count_predicates() {
    one_block(70, |me| {
        assert_eq!(thread::sync_threads_count(me % 7), 60);
        assert_eq!([thread::sync_threads_and(me), thread::sync_threads_and(me + 1)], [0, 1]);
        assert_eq!([thread::sync_threads_or(me), thread::sync_threads_or(0)], [1, 0]);
    });
}

#[test]
fn a_thread_that_spins_lets_a_later_warp_run() {
    let mut words = [0; 2];
    let [turn, order] = words.each_mut().map(std::ptr::from_mut);
    one_block(64, |me| unsafe {
        while mid::atomic_load_32_block(turn, Acquire) != 63 - me {}
        *order = (*order).max(64 - me);
        mid::atomic_store_32_block(turn, Release, 64 - me);
    });
    assert_eq!(words, [64, 64]);
}

#[test]
fn atomics_know_their_type_and_reach_shared_memory() {
    one_block(64, |me| unsafe {
        let cells = Shared::<i64>::dynamic();
        cells.set(me % 2, 0);
        thread::sync_threads();
        mid::atomic_fetch_min_i64_block(cells.as_mut_ptr(), Relaxed, 10 - i64::from(me));
        intrinsics::atomic_fetch_sub_acqrel_f64_device(cells.as_mut_ptr().add(1).cast(), 0.5);
        thread::sync_threads();
        assert_eq!((cells.get(0), f64::from_bits(cells.get(1) as u64)), (-53, -32.0));
    });
    let mut word = u32::MAX;
    let word = &raw mut word;
    unsafe {
        assert_eq!(mid::atomic_fetch_add_u32_system(word, Relaxed, 3), u32::MAX);
        assert_eq!(mid::atomic_compare_and_swap_u32_device(word, 1, 9, Relaxed), 2);
        assert_eq!(mid::atomic_compare_and_swap_u32_device(word, 2, 9, Relaxed), 2);
        assert_eq!(mid::atomic_fetch_max_u32_device(word, Relaxed, 1 << 31), 9);
        assert_eq!(*word, 1 << 31);
    }
}
