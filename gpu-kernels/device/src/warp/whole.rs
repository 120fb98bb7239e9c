//! Short forms for a whole warp.

use super::shuffling::{WarpShuffleMode, WarpShuffleValue};
use crate::Word;

/// The `value` of lane `lane`.
#[inline(always)]
pub fn shuffle<T: Word>(value: T, lane: u32) -> T {
    exchange(WarpShuffleMode::Idx, value, lane)
}

/// The `value` of the lane `delta` below, or the caller's own where there is none.
#[inline(always)]
pub fn shuffle_up<T: Word>(value: T, delta: u32) -> T {
    exchange(WarpShuffleMode::Up, value, delta)
}

/// The `value` of the lane `delta` above, or the caller's own where there is none.
#[inline(always)]
pub fn shuffle_down<T: Word>(value: T, delta: u32) -> T {
    exchange(WarpShuffleMode::Down, value, delta)
}

/// The `value` of the lane whose number differs by the bits of `mask`.
#[inline(always)]
pub fn shuffle_xor<T: Word>(value: T, mask: u32) -> T {
    exchange(WarpShuffleMode::Xor, value, mask)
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
fn exchange<T: Word>(mode: WarpShuffleMode, value: T, operand: u32) -> T {
    // SAFETY: the mask has every lane. One that has returned is not waited for.
    unsafe { T::shuffle(mode, u32::MAX, value, operand, 32) }.0
}
