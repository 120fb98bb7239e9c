//! What the functions of this module need of `f32` and `f64`, so that each is written once for both.

use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::backend::float as backend;

pub trait Real:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The bits after the point.
    const FRACTION_BITS: i32;
    const MAX_EXPONENT: i32;

    /// The nearest value.
    fn of(value: f64) -> Self;
    fn widened(self) -> f64;
    fn of_integer(value: i32) -> Self;
    fn integer(self) -> i32;
    /// For the exponent of a normal number.
    fn power_of_two(exponent: i32) -> Self;
    /// As it is stored, so that zero and the subnormals have `-MAX_EXPONENT`.
    fn exponent(self) -> i32;

    fn fma(self, factor: Self, addend: Self) -> Self;
    fn root(self) -> Self;
    /// Ties go to even.
    fn nearest_whole(self) -> Self;
    fn size(self) -> Self;
    fn with_sign_of(self, other: Self) -> Self;

    /// The choice for this type.
    #[inline(always)]
    fn pick<V>(single: V, double: V) -> V {
        if size_of::<Self>() == 4 { single } else { double }
    }

    #[inline(always)]
    fn one() -> Self {
        Self::of(1.0)
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::of(0.0)
    }

    #[inline(always)]
    fn infinity() -> Self {
        Self::of(f64::INFINITY)
    }

    #[inline(always)]
    fn nan() -> Self {
        Self::of(f64::NAN)
    }

    #[inline(always)]
    fn has_minus_sign(self) -> bool {
        Self::one().with_sign_of(self) < Self::zero()
    }

    /// Whether the square is too small to change 1.
    #[inline(always)]
    fn is_tiny(self) -> bool {
        self.size() < Self::power_of_two(-Self::FRACTION_BITS / 2 - 2)
    }

    /// Whether 1 is too small to change the square.
    #[inline(always)]
    fn is_huge(self) -> bool {
        self.size() > Self::power_of_two(Self::FRACTION_BITS / 2 + 2)
    }

    /// A NaN stays one.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        if self > limit { limit } else { self }
    }

    /// A NaN stays one.
    #[inline(always)]
    fn at_least(self, limit: Self) -> Self {
        if self < limit { limit } else { self }
    }

    /// Times 2 to the `exponent`, which may be twice as far from zero as a normal number's.
    #[inline(always)]
    fn scaled(self, exponent: i32) -> Self {
        let half = exponent >> 1;
        self * Self::power_of_two(half) * Self::power_of_two(exponent - half)
    }

    /// A polynomial, from the constant term up. A float needs only `single_terms` of the terms.
    #[inline(always)]
    fn series<const TERMS: usize>(self, coefficients: [f64; TERMS], single_terms: usize) -> Self {
        let last = Self::pick(single_terms, TERMS) - 1;
        let mut sum = Self::of(coefficients[last]);
        for term in (0..last).rev() {
            sum = sum.fma(self, Self::of(coefficients[term]));
        }
        sum
    }
}

macro_rules! reals {
    ($($float:ident as $bits:ident: $backend:ident;)*) => {$(
        impl Real for $float {
            const FRACTION_BITS: i32 = Self::MANTISSA_DIGITS as i32 - 1;
            const MAX_EXPONENT: i32 = Self::MAX_EXP - 1;

            #[inline(always)]
            fn of(value: f64) -> Self { value as Self }
            #[inline(always)]
            fn widened(self) -> f64 { self.into() }
            #[inline(always)]
            fn of_integer(value: i32) -> Self { value as Self }
            #[inline(always)]
            fn integer(self) -> i32 { self as i32 }
            #[inline(always)]
            fn power_of_two(exponent: i32) -> Self {
                Self::from_bits(((exponent + Self::MAX_EXPONENT) as $bits) << Self::FRACTION_BITS)
            }
            #[inline(always)]
            fn exponent(self) -> i32 { (self.abs().to_bits() >> Self::FRACTION_BITS) as i32 - Self::MAX_EXPONENT }
            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self { backend::$backend::mul_add(self, factor, addend) }
            #[inline(always)]
            fn root(self) -> Self { backend::$backend::sqrt(self) }
            #[inline(always)]
            fn nearest_whole(self) -> Self { backend::$backend::round_ties_even(self) }
            #[inline(always)]
            fn size(self) -> Self { self.abs() }
            #[inline(always)]
            fn with_sign_of(self, other: Self) -> Self { self.copysign(other) }
        }
    )*};
}

reals! {
    f32 as u32: Single;
    f64 as u64: Double;
}

/// `1 / n!` for `n` from `first` on in steps of `step`.
pub const fn over_factorials<const TERMS: usize>(first: usize, step: usize) -> [f64; TERMS] {
    let mut terms = [0.0; TERMS];
    let mut factorial = 1.0;
    let mut n = 1;
    let mut term = 0;
    while term < TERMS {
        factorial *= n as f64;
        if n == first + term * step {
            terms[term] = 1.0 / factorial;
            term += 1;
        }
        n += 1;
    }
    terms
}

/// `1 / n` for the odd `n` from `first` on.
pub const fn over_odd_numbers<const TERMS: usize>(first: usize) -> [f64; TERMS] {
    let mut terms = [0.0; TERMS];
    let mut term = 0;
    while term < TERMS {
        terms[term] = 1.0 / (first + 2 * term) as f64;
        term += 1;
    }
    terms
}
