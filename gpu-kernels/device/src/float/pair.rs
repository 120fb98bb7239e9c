//! A number as the sum of two floats, which has about twice the precision of one.

use core::ops::{Add, Div, Mul, Neg, Sub};

use super::real::Real;

/// `high` is the nearest float to the sum. Neither part is infinite.
#[derive(Clone, Copy)]
pub struct Pair<T> {
    pub high: T,
    pub low: T,
}

impl<T: Real> Pair<T> {
    #[inline(always)]
    pub fn of(high: T) -> Self {
        // The compiler can leave out an addition of -0, but not one of +0.
        Self { high, low: T::of(-0.0) }
    }

    #[inline(always)]
    pub fn constant([high, low]: [f64; 2]) -> Self {
        Self { high: T::of(high), low: T::of(high - T::of(high).widened() + low) }
    }

    /// Exact, if `larger` is zero or at least as large as `smaller`.
    #[inline(always)]
    pub fn ordered_sum(larger: T, smaller: T) -> Self {
        let high = larger + smaller;
        Self { high, low: smaller - (high - larger) }
    }

    /// Exact.
    #[inline(always)]
    pub fn sum(a: T, b: T) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// Exact, unless it is near the subnormals.
    #[inline(always)]
    pub fn product(a: T, b: T) -> Self {
        let high = a * b;
        Self { high, low: a.fma(b, -high) }
    }

    #[inline(always)]
    pub fn times_power_of_two(self, exponent: i32) -> Self {
        let factor = T::power_of_two(exponent);
        Self { high: self.high * factor, low: self.low * factor }
    }

    /// Of a positive number.
    #[inline(always)]
    pub fn root(self) -> Self {
        let rough = self.high.root();
        Self::ordered_sum(rough, ((-rough).fma(rough, self.high) + self.low) / (rough + rough))
    }
}

impl<T: Real> Add for Pair<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let highs = Self::sum(self.high, other.high);
        Self::ordered_sum(highs.high, highs.low + (self.low + other.low))
    }
}

impl<T: Real> Neg for Pair<T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl<T: Real> Sub for Pair<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<T: Real> Mul for Pair<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let highs = Self::product(self.high, other.high);
        Self::ordered_sum(highs.high, self.high.fma(other.low, self.low.fma(other.high, highs.low)))
    }
}

impl<T: Real> Div for Pair<T> {
    type Output = Self;

    /// The divisor's reciprocal must be a normal number.
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let reciprocal = T::one() / other.high;
        let rough = self.high * reciprocal;
        let remainder = (-rough).fma(other.low, (-rough).fma(other.high, self.high) + self.low);
        Self::ordered_sum(rough, remainder * reciprocal)
    }
}
