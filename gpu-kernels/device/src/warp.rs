//! Exchanges between the threads of a warp. Every thread of the warp that hasn't returned must take part.

use crate::word::{from_lanes, to_lanes};
use crate::{Word, backend, thread};

#[derive(Clone, Copy)]
pub(crate) enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

/// The thread's place in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    let row = thread::thread_idx_z() * thread::block_dim_y() + thread::thread_idx_y();
    (row * thread::block_dim_x() + thread::thread_idx_x()) % thread::warp_size()
}

/// The `value` of lane `lane`.
#[inline(always)]
pub fn shuffle<T: Word>(value: T, lane: u32) -> T {
    exchange(Shuffle::Index, value, lane)
}

/// The `value` of the lane `delta` below, or the caller's own where there is none.
#[inline(always)]
pub fn shuffle_up<T: Word>(value: T, delta: u32) -> T {
    exchange(Shuffle::Up, value, delta)
}

/// The `value` of the lane `delta` above, or the caller's own where there is none.
#[inline(always)]
pub fn shuffle_down<T: Word>(value: T, delta: u32) -> T {
    exchange(Shuffle::Down, value, delta)
}

/// The `value` of the lane whose number differs by the bits of `mask`.
#[inline(always)]
pub fn shuffle_xor<T: Word>(value: T, mask: u32) -> T {
    exchange(Shuffle::Xor, value, mask)
}

/// Combines the values of a full warp. Every lane gets the result.
#[inline(always)]
pub fn reduce<T: Word>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    for step in (0..5).rev() {
        value = combine(value, shuffle_xor(value, 1 << step));
    }
    value
}

#[inline(always)]
fn exchange<T: Word>(mode: Shuffle, value: T, operand: u32) -> T {
    let mut lanes = to_lanes(value);
    for lane in &mut lanes[..size_of::<T>().div_ceil(4)] {
        *lane = backend::shuffle(mode, *lane, operand);
    }
    from_lanes(lanes)
}
