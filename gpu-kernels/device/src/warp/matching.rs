//! Finds the lanes that hold the same value.

use crate::backend::warp as backend;

/// A number of 32 or 64 bits. Floats match by their bits.
pub trait WarpMatchValue: Sized {
    /// # Safety
    /// As for [`warp_match_any`].
    unsafe fn match_any(mask: u32, value: Self) -> u32;
    /// # Safety
    /// As for [`warp_match_all`].
    unsafe fn match_all(mask: u32, value: Self) -> Option<u32>;
}

macro_rules! match_values {
    ($($type:ty as $bits:ty),*) => {$(
        impl WarpMatchValue for $type {
            #[inline(always)]
            unsafe fn match_any(mask: u32, value: Self) -> u32 {
                backend::match_any(mask, <$bits>::from_ne_bytes(value.to_ne_bytes()).into(), <$bits>::BITS == 64)
            }

            #[inline(always)]
            unsafe fn match_all(mask: u32, value: Self) -> Option<u32> {
                let bits = <$bits>::from_ne_bytes(value.to_ne_bytes()).into();
                backend::match_all(mask, bits, <$bits>::BITS == 64).then_some(mask)
            }
        }
    )*};
}
match_values!(u32 as u32, i32 as u32, f32 as u32, u64 as u64, i64 as u64, f64 as u64);

/// The lanes of `mask` whose `value` is the same as the caller's.
///
/// # Safety
/// See [Masks](super#masks).
#[inline(always)]
pub unsafe fn warp_match_any<T: WarpMatchValue>(mask: u32, value: T) -> u32 {
    // SAFETY: the contract is the same.
    unsafe { T::match_any(mask, value) }
}

/// `mask`, if all its lanes have the same `value`.
///
/// # Safety
/// See [Masks](super#masks).
#[inline(always)]
pub unsafe fn warp_match_all<T: WarpMatchValue>(mask: u32, value: T) -> Option<u32> {
    // SAFETY: the contract is the same.
    unsafe { T::match_all(mask, value) }
}
