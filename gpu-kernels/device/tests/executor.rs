//! The CPU executor.
#![allow(clippy::undocumented_unsafe_blocks, reason = "some of these kernels break the rules on purpose")]

use warpwatch_device::{Shared, cpu, global, kernel, shared_array, thread, warp};

/// # Safety
/// One block of 64 threads runs, and `out` holds a float for each. Only the CPU may run it with no barrier.
#[kernel(max_threads = 64, min_blocks = 2)]
unsafe fn reverse(out: *mut f32, barrier: bool) {
    let (tile, me) = (shared_array![f32; 64], thread::thread_idx_x());
    unsafe { tile.set(me, me as f32) };
    if barrier {
        thread::sync_threads();
    }
    unsafe { *out.add(me as usize) = tile.get(63 - me) };
}

#[test]
fn a_barrier_is_real_and_its_absence_shows() {
    let reversed = |barrier| {
        let mut values = [0.0; 64];
        let out = values.as_mut_ptr();
        cpu::launch([1, 1, 1], [64, 1, 1], 0, || unsafe { reverse(out, barrier) });
        values
    };
    assert_eq!(reversed(true), std::array::from_fn(|index| 63.0 - index as f32));
    assert!(reversed(false)[0].is_nan());
}

#[test]
fn shuffles_stay_within_their_warp() {
    let mut sum = 0.0;
    let total = &raw mut sum;
    cpu::launch([2, 1, 1], [16, 4, 1], 0, || {
        let (lane, me) = (warp::lane_id(), u64::from(thread::thread_idx_y() * 16 + thread::thread_idx_x()));
        assert_eq!(warp::shuffle(me << 32, 3), (me / 32 * 32 + 3) << 32);
        assert_eq!(warp::shuffle_up(me, 2), if lane < 2 { me } else { me - 2 });
        assert_eq!(warp::shuffle_down(me, 2), if lane >= 30 { me } else { me + 2 });
        let warp_sum = warp::reduce(me as f32, |a, b| a + b);
        if lane == 0 {
            unsafe { global::atomic_add(total, warp_sum) };
        }
    });
    assert_eq!(sum, 2.0 * 2016.0);
}

#[test]
#[should_panic = "out of bounds"]
fn shared_memory_has_bounds() {
    cpu::launch([1, 1, 1], [32, 1, 1], 64, || unsafe {
        Shared::<u32>::dynamic().set(thread::thread_idx_x(), 0)
    });
}
