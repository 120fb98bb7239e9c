//! Exponentials, and the hyperbolic functions that are made of them.

use core::f64::consts::LOG2_E;

use super::pair::Pair;
use super::real::{Real, over_factorials};
use crate::backend::float::rough_exp2;

pub const LN_2: [f64; 2] = [core::f64::consts::LN_2, 2.3190468138462996e-17];

/// Past this, an exponential is zero or infinite.
#[inline(always)]
pub fn limit<T: Real>() -> T {
    T::of(f64::from(T::MAX_EXPONENT + T::FRACTION_BITS + 4) * LN_2[0])
}

/// An exponential as `2^doublings × (1 + excess)`, where the last factor is within √2 of 1.
pub struct Split<T> {
    doublings: i32,
    excess: Pair<T>,
}

impl<T: Real> Split<T> {
    /// Of `x`, which is within [`limit`].
    #[inline(always)]
    pub fn exp(x: Pair<T>) -> Self {
        let ln_2 = Pair::<T>::constant(LN_2);
        let doublings = (x.high * T::of(LOG2_E)).nearest_whole();
        let exact = (-doublings).fma(ln_2.high, x.high);
        let tail = (-doublings).fma(ln_2.low, x.low);
        let square = exact * exact;
        let series = exact.series(const { over_factorials::<12>(2, 1) }, 6);
        let of_tail = tail.fma(square.fma(series, exact), tail);
        Self { doublings: doublings.integer(), excess: Pair::ordered_sum(exact, square.fma(series, of_tail)) }
    }

    #[inline(always)]
    fn factor(&self) -> Pair<T> {
        Pair::of(T::one()) + self.excess
    }

    #[inline(always)]
    pub fn value(&self) -> T {
        self.factor().high.scaled(self.doublings)
    }

    /// `2^-(times × doublings)`, or anything that is as negligible beside 1.
    #[inline(always)]
    fn halvings(&self, times: i32) -> T {
        T::power_of_two(-(times * self.doublings).min(2 * T::FRACTION_BITS))
    }

    /// The exponential less 1, before its doublings.
    #[inline(always)]
    fn less_one(&self) -> Pair<T> {
        Pair::sum(T::one(), -self.halvings(1)) + self.excess
    }

    /// Half of the exponential plus `sign` over it.
    #[inline(always)]
    fn mean_with_reciprocal(&self, sign: T) -> T {
        let reciprocal = Pair::of(sign * self.halvings(2)) / self.factor();
        (self.factor() + reciprocal).high.scaled(self.doublings - 1)
    }
}

#[inline(always)]
fn limited<T: Real>(x: T) -> Pair<T> {
    Pair::of(x.at_most(limit()).at_least(-limit::<T>()))
}

#[inline(always)]
pub fn exp_double(x: f64) -> f64 {
    Split::exp(limited(x)).value()
}

#[inline(always)]
pub fn exp2_double(x: f64) -> f64 {
    let limit = limit::<f64>() * LOG2_E;
    Split::exp(Pair::of(x.at_most(limit).at_least(-limit)) * Pair::constant(LN_2)).value()
}

/// On the GPU's own instruction for powers of two, whose error grows with its argument.
#[inline(always)]
pub fn exp_single(x: f32) -> f32 {
    // Adding this rounds to a whole number, and leaves a float's biased exponent in the low bits.
    const ROUNDER: f32 = ((3 << 22) + 127) as f32;
    // Within this, the doublings are the exponent of a normal number.
    const NORMAL: [f32; 2] = [-87.3, 88.3];
    let log2_e = Pair::<f32>::constant([LOG2_E, 0.0]);
    #[expect(clippy::manual_clamp, reason = "keeping a NaN would take two more instructions")]
    let shifted = x.max(NORMAL[0]).min(NORMAL[1]).fma(log2_e.high, ROUNDER);
    let rest = x.fma(log2_e.low, x.fma(log2_e.high, ROUNDER - shifted));
    rough_exp2::<true>(rest) * f32::from_bits(shifted.to_bits() << 23)
}

#[inline(always)]
pub fn exp2_single(x: f32) -> f32 {
    rough_exp2::<false>(x)
}

#[inline(always)]
pub fn exp_m1<T: Real>(x: T) -> T {
    let saturated = T::of(-f64::from(T::FRACTION_BITS + 4) * LN_2[0]);
    let split = Split::exp(Pair::of(x.at_most(limit()).at_least(saturated)));
    split.less_one().high.scaled(split.doublings).with_sign_of(x)
}

#[inline(always)]
pub fn sinh<T: Real>(x: T) -> T {
    if x.is_tiny() {
        x
    } else {
        Split::exp(limited(x.size())).mean_with_reciprocal(-T::one()).with_sign_of(x)
    }
}

#[inline(always)]
pub fn cosh<T: Real>(x: T) -> T {
    Split::exp(limited(x.size())).mean_with_reciprocal(T::one())
}

#[inline(always)]
pub fn tanh<T: Real>(x: T) -> T {
    let saturated = T::of(f64::from(T::FRACTION_BITS + 4) * LN_2[0]);
    let split = Split::exp(Pair::of((x + x).size().at_most(saturated)));
    let less_one = split.less_one();
    let ratio = less_one / (less_one + Pair::of(T::of(2.0) * split.halvings(1)));
    if x.is_tiny() { x } else { ratio.high.with_sign_of(x) }
}
