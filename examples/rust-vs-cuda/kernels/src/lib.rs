#![no_std]

use warpwatch_device::math::fma;
use warpwatch_device::{global, kernel, shared_array, thread, warp};

const THREADS: u32 = 256;

/// Adds the dot product of `x` and `y` to `*sum`.
///
/// # Safety
/// Blocks have 256 threads, `y` is as long as `x`, and `sum` points to a float.
#[kernel(max_threads = THREADS)]
pub unsafe fn dot(x: &[f32], y: &[f32], sum: *mut f32) {
    let mut own = 0.0;
    let mut i = thread::index_1d() as usize;
    while i < x.len() {
        own = fma(x[i], unsafe { *y.get_unchecked(i) }, own);
        i += (thread::grid_dim_x() * THREADS) as usize;
    }
    let warp_sums = shared_array![f32; 8];
    let (me, own) = (thread::thread_idx_x(), warp::reduce(own, |a, b| a + b));
    if me % 32 == 0 {
        unsafe { warp_sums.set(me / 32, own) };
    }
    thread::sync_threads();
    if me == 0 {
        unsafe { global::atomic_add(sum, (0..8).map(|warp| warp_sums.get(warp)).sum()) };
    }
}
