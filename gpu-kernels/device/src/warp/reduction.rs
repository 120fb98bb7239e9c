//! Combines an integer from each lane.

use crate::backend::warp as backend;

/// How [`warp_reduce`] combines values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum WarpReductionOp {
    /// The sum, which wraps.
    Add,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The bits that all have.
    And,
    /// The bits that any has.
    Or,
    /// The bits that an odd number have.
    Xor,
}

impl WarpReductionOp {
    #[inline(always)]
    pub(crate) fn combine(self, a: u32, b: u32, signed: bool) -> u32 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Min if signed => (a as i32).min(b as i32) as u32,
            Self::Min => a.min(b),
            Self::Max if signed => (a as i32).max(b as i32) as u32,
            Self::Max => a.max(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

/// An integer of 32 bits.
pub trait WarpReduceValue: Sized {
    /// # Safety
    /// As for [`warp_reduce`].
    unsafe fn reduce(mask: u32, value: Self, op: WarpReductionOp) -> Self;
}

impl WarpReduceValue for u32 {
    #[inline(always)]
    unsafe fn reduce(mask: u32, value: Self, op: WarpReductionOp) -> Self {
        backend::reduce(mask, value, op, false)
    }
}

impl WarpReduceValue for i32 {
    #[inline(always)]
    unsafe fn reduce(mask: u32, value: Self, op: WarpReductionOp) -> Self {
        backend::reduce(mask, value as u32, op, true) as i32
    }
}

/// Combines `value` over the lanes of `mask`, which all get the result.
///
/// It is one instruction from sm_80 on. Before that it takes a shuffle for each lane.
///
/// # Safety
/// See [Masks](super#masks).
#[inline(always)]
pub unsafe fn warp_reduce<T: WarpReduceValue>(mask: u32, value: T, op: WarpReductionOp) -> T {
    // SAFETY: the contract is the same.
    unsafe { T::reduce(mask, value, op) }
}
