//! Reads a value from another lane.

use crate::Word;
use crate::backend::warp as backend;
use crate::word::{from_lanes, to_lanes};

/// How a shuffle finds the lane to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum WarpShuffleMode {
    /// By its number.
    Idx,
    /// So many below the caller.
    Up,
    /// So many above the caller.
    Down,
    /// By the bits in which its number differs from the caller's.
    Xor,
}

/// A value that can be shuffled, 32 bits at a time.
pub trait WarpShuffleValue: Sized {
    /// # Safety
    /// See [Masks](super#masks).
    unsafe fn shuffle(mode: WarpShuffleMode, mask: u32, value: Self, b: u32, width: u32) -> (Self, bool);
}

impl<T: Word> WarpShuffleValue for T {
    #[inline(always)]
    unsafe fn shuffle(mode: WarpShuffleMode, mask: u32, value: Self, b: u32, width: u32) -> (Self, bool) {
        assert!(width.is_power_of_two() && width <= 32, "a shuffle's width is a power of two, up to 32");
        let mut parts = to_lanes(value);
        let mut in_range = false;
        for part in &mut parts[..size_of::<T>().div_ceil(4)] {
            (*part, in_range) = backend::shuffle(mode, mask, *part, b, width);
        }
        (from_lanes(parts), in_range)
    }
}

macro_rules! shuffles {
    ($($(#[$about:meta])* $name:ident($operand:ident) = $mode:ident;)*) => {$(
        $(#[$about])*
        ///
        /// The warp is split into segments of `width` lanes. Where there is no such lane, the caller gets its own
        /// value and `false`. A lane outside `mask` gives any value.
        ///
        /// # Panics
        /// Unless `width` is a power of two, up to 32.
        ///
        /// # Safety
        /// See [Masks](super#masks).
        #[inline(always)]
        pub unsafe fn $name<T: WarpShuffleValue>(mask: u32, value: T, $operand: u32, width: u32) -> (T, bool) {
            // SAFETY: the contract is the same.
            unsafe { T::shuffle(WarpShuffleMode::$mode, mask, value, $operand, width) }
        }
    )*};
}

shuffles! {
    /// The `value` of lane `idx` of the caller's segment.
    warp_shuffle_idx(idx) = Idx;
    /// The `value` of the lane `delta` below the caller in its segment.
    warp_shuffle_up(delta) = Up;
    /// The `value` of the lane `delta` above the caller in its segment.
    warp_shuffle_down(delta) = Down;
    /// The `value` of the lane whose number differs by the bits of `lane_mask`, unless that is in a later segment.
    warp_shuffle_xor(lane_mask) = Xor;
}
