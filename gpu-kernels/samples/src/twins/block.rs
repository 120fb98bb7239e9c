//! Reductions over a warp and over a block.

use cuda_std::thread;
use cuda_std::warp::warp_shuffle_xor;

pub const THREADS: u32 = 256;
pub const WARPS: usize = THREADS as usize / 32;

/// Combines the values of each `LANES` lanes.
///
/// # Safety
/// The whole warp calls it.
#[inline(always)]
unsafe fn over_lanes<const LANES: u32>(mut value: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    for step in (0..LANES.ilog2()).rev() {
        value = combine(value, unsafe { warp_shuffle_xor(u32::MAX, value, 1 << step, 32) }.0);
    }
    value
}

/// Every thread gets the result.
///
/// # Safety
/// The whole block calls it. `partials` is [`WARPS`] floats of shared memory that nothing else uses.
#[inline(always)]
pub unsafe fn over_block(value: f32, partials: *mut f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let me = thread::thread_idx_x() as usize;
    unsafe {
        let value = over_lanes::<32>(value, &combine);
        if me.is_multiple_of(32) {
            *partials.add(me / 32) = value;
        }
        thread::sync_threads();
        over_lanes::<{ WARPS as u32 }>(*partials.add(me % WARPS), combine)
    }
}
