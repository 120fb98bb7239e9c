//! Values that move in one access.

use core::ops::Add;

use crate::half::{bf16, f16};

/// A plain value of 1, 2, 4, 8 or 16 bytes.
///
/// # Safety
/// The type has one of those sizes, the same alignment and no padding, and every bit pattern is valid.
pub unsafe trait Word: Copy {}

macro_rules! words {
    // SAFETY: these are numbers, and four floats aligned to their size.
    ($($word:ty),*) => { $(unsafe impl Word for $word {})* };
}
words!(u8, i8, u16, i16, u32, i32, u64, i64, u128, i128, f16, bf16, f32, f64, Float4);

/// Four floats that load and store as one 16-byte access.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Float4(pub [f32; 4]);

impl Float4 {
    /// Combines two vectors lane by lane.
    #[inline(always)]
    pub fn zip(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        Self(core::array::from_fn(|lane| combine(self.0[lane], other.0[lane])))
    }

    /// The sum of the lanes, added in pairs.
    #[inline(always)]
    pub fn sum(self) -> f32 {
        (self.0[0] + self.0[1]) + (self.0[2] + self.0[3])
    }
}

impl Add for Float4 {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
}

/// A word as 32-bit registers. Those past its size are zero.
pub(crate) type Lanes = [u32; 4];

#[inline(always)]
pub(crate) fn to_lanes<T: Word>(value: T) -> Lanes {
    let mut lanes = [0; 4];
    // SAFETY: a word is at most 16 bytes, with no padding.
    unsafe { lanes.as_mut_ptr().cast::<T>().write_unaligned(value) };
    lanes
}

#[inline(always)]
pub(crate) fn from_lanes<T: Word>(lanes: Lanes) -> T {
    // SAFETY: a word is at most 16 bytes, and any bits make a valid one.
    unsafe { lanes.as_ptr().cast::<T>().read_unaligned() }
}
