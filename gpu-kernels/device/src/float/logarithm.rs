//! Logarithms, and the inverse hyperbolic functions that are made of them.

use core::f64::consts::{LOG2_E, LOG10_E, SQRT_2};

use super::exponential::LN_2;
use super::pair::Pair;
use super::real::{Real, over_odd_numbers};

pub const THIRD: [f64; 2] = [1.0 / 3.0, 1.850371707708594e-17];

/// Of a positive, finite `x`. It is good to a few bits past a float's, or with `FINE` to the dozen that a power needs.
#[inline(always)]
pub fn ln_pair<T: Real, const FINE: bool>(x: Pair<T>) -> Pair<T> {
    let lift = if x.high.exponent() == -T::MAX_EXPONENT { T::FRACTION_BITS + 1 } else { 0 };
    let lifted = x.high * T::power_of_two(lift);
    let doublings = (lifted * T::of(SQRT_2)).exponent() - lift;
    let mantissa = x.high.scaled(-doublings);
    let low = Pair::of(x.low.scaled(-doublings));
    // ln m = 2 atanh s = 2 (s + s³/3 + s⁵/5 + …)
    let s = (Pair::of(mantissa - T::one()) + low) / (Pair::sum(mantissa, T::one()) + low);
    let square = s * s;
    let z = square.high;
    let rest = if FINE {
        let later_terms = z * z.series(const { over_odd_numbers::<11>(5) }, 6);
        s * square * (Pair::constant(THIRD) + Pair::of(later_terms))
    } else {
        Pair::of(s.high * z * z.series(const { over_odd_numbers::<10>(3) }, 4))
    };
    Pair::of(T::of_integer(doublings)) * Pair::constant(LN_2) + (s + rest).times_power_of_two(1)
}

/// `usual` where `x` is positive and finite, and elsewhere what every logarithm of `x` is.
#[inline(always)]
fn in_domain<T: Real>(x: T, usual: T) -> T {
    if x > T::zero() {
        if x < T::infinity() { usual } else { x }
    } else if x == T::zero() {
        -T::infinity()
    } else {
        T::nan()
    }
}

#[inline(always)]
pub fn ln<T: Real>(x: T) -> T {
    in_domain(x, ln_pair::<T, false>(Pair::of(x)).high)
}

#[inline(always)]
pub fn log2<T: Real>(x: T) -> T {
    in_domain(x, (ln_pair::<T, false>(Pair::of(x)) * Pair::constant([LOG2_E, 2.0355273740931033e-17])).high)
}

#[inline(always)]
pub fn log10<T: Real>(x: T) -> T {
    in_domain(x, (ln_pair::<T, false>(Pair::of(x)) * Pair::constant([LOG10_E, 1.098319650216765e-17])).high)
}

#[inline(always)]
pub fn ln_1p<T: Real>(x: T) -> T {
    let sum = Pair::sum(T::one(), x);
    let negligible = x.size() < T::power_of_two(-T::FRACTION_BITS - 2);
    if negligible { x } else { in_domain(sum.high, ln_pair::<T, false>(sum).high) }
}

/// `ln(x + √(x² + offset))`, where the root is of a positive number.
#[inline(always)]
fn ln_with_root<T: Real>(x: T, offset: T) -> T {
    // The square of a huge number could overflow, and so could its double.
    let (argument, lacking) = if x.is_huge() {
        (Pair::of(x), Pair::constant(LN_2))
    } else {
        (Pair::of(x) + (Pair::product(x, x) + Pair::of(offset)).root(), Pair::of(T::zero()))
    };
    in_domain(x, (ln_pair::<T, false>(argument) + lacking).high)
}

#[inline(always)]
pub fn asinh<T: Real>(x: T) -> T {
    if x.is_tiny() { x } else { ln_with_root(x.size(), T::one()).with_sign_of(x) }
}

#[inline(always)]
pub fn acosh<T: Real>(x: T) -> T {
    if x > T::one() {
        ln_with_root(x, -T::one())
    } else if x == T::one() {
        T::zero()
    } else {
        T::nan()
    }
}

#[inline(always)]
pub fn atanh<T: Real>(x: T) -> T {
    if x.is_tiny() {
        x
    } else if x.size() < T::one() {
        let ratio = Pair::ordered_sum(T::one(), x) / Pair::ordered_sum(T::one(), -x);
        ln_pair::<T, false>(ratio).high * T::of(0.5)
    } else if x.size() == T::one() {
        T::infinity().with_sign_of(x)
    } else {
        T::nan()
    }
}
