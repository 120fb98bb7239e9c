//! Exchanges between the threads of a warp.
//!
//! # Masks
//! The `warp_*` functions name the lanes that take part by the bits of a mask. The caller is one of them, and every one
//! makes the same call with the same mask. The rest are for a whole warp, in which every lane that hasn't returned takes
//! part.

mod matching;
mod reduction;
mod shuffling;
mod whole;

pub use matching::{WarpMatchValue, warp_match_all, warp_match_any};
pub use reduction::{WarpReduceValue, WarpReductionOp, warp_reduce};
pub use shuffling::{
    WarpShuffleMode, WarpShuffleValue, warp_shuffle_down, warp_shuffle_idx, warp_shuffle_up, warp_shuffle_xor,
};
pub use whole::{reduce, shuffle, shuffle_down, shuffle_up, shuffle_xor};

use crate::backend::warp as backend;

/// The thread's place in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    backend::lane_id()
}

/// The lanes that run this call together. On the CPU, those are all that are waiting at this place in the source.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn activemask() -> u32 {
    backend::activemask()
}

/// Waits for the lanes of `mask`, and makes their writes visible to each other.
///
/// # Safety
/// See [Masks](self#masks).
#[inline(always)]
pub unsafe fn sync_warp(mask: u32) {
    backend::sync(mask);
}

/// Whether `predicate` holds in every lane of `mask`.
///
/// # Safety
/// See [Masks](self#masks).
#[inline(always)]
pub unsafe fn warp_vote_all(mask: u32, predicate: bool) -> bool {
    backend::all(mask, predicate)
}

/// Whether `predicate` holds in some lane of `mask`.
///
/// # Safety
/// See [Masks](self#masks).
#[inline(always)]
pub unsafe fn warp_vote_any(mask: u32, predicate: bool) -> bool {
    backend::any(mask, predicate)
}

/// The lanes of `mask` in which `predicate` holds.
///
/// # Safety
/// See [Masks](self#masks).
#[inline(always)]
pub unsafe fn warp_vote_ballot(mask: u32, predicate: bool) -> u32 {
    backend::ballot(mask, predicate)
}
