//! Powers and roots.

use super::exponential::{Split, limit};
use super::logarithm::{THIRD, ln_pair};
use super::pair::Pair;
use super::real::Real;

#[inline(always)]
pub fn powi<T: Real>(x: T, n: i32) -> T {
    let mut power = T::one();
    let mut square = x;
    let mut bits = n.unsigned_abs();
    while bits != 0 {
        if bits & 1 == 1 {
            power = power * square;
        }
        square = square * square;
        bits >>= 1;
    }
    if n < 0 { T::one() / power } else { power }
}

/// The special cases are those of C's `pow`.
#[inline(always)]
pub fn powf<T: Real>(x: T, y: T) -> T {
    let is_whole = |value: T| value.nearest_whole() == value;
    let base = x.size();
    let is_ordinary = base > T::zero() && base < T::infinity();
    if y == T::zero() || x == T::one() {
        return T::one();
    }
    if x.partial_cmp(&y).is_none() || (is_ordinary && x < T::zero() && !is_whole(y)) {
        return T::nan();
    }
    let ln = ln_pair::<T, true>(Pair::of(base));
    let size = if base == T::one() {
        T::one()
    } else if is_ordinary && (y * ln.high).size() < limit() {
        Split::exp(Pair::of(y) * ln).value()
    } else if (base > T::one()) == (y > T::zero()) {
        T::infinity()
    } else {
        T::zero()
    };
    if is_whole(y) && !is_whole(y * T::of(0.5)) { size.with_sign_of(x) } else { size }
}

#[inline(always)]
pub fn cbrt<T: Real>(x: T) -> T {
    let root = Split::exp(ln_pair::<T, false>(Pair::of(x.size())) * Pair::constant(THIRD)).value();
    if x != T::zero() && x.size() < T::infinity() { root.with_sign_of(x) } else { x }
}

#[inline(always)]
pub fn hypot<T: Real>(x: T, y: T) -> T {
    let exponent = x.exponent().max(y.exponent());
    let a = x.scaled(-exponent);
    let b = y.scaled(-exponent);
    let is_infinite = x.size() == T::infinity() || y.size() == T::infinity();
    if is_infinite { T::infinity() } else { a.fma(a, b * b).root().scaled(exponent) }
}

/// What is left of `x` after a division that rounds toward zero. It is exact, which rustc's `%` isn't on the GPU.
#[inline(always)]
pub fn remainder<T: Real>(x: T, y: T) -> T {
    let divisor = y.size();
    let mut rest = x.size();
    if !(rest < T::infinity() && divisor > T::zero()) {
        return T::nan();
    }
    let mut multiple = divisor;
    while multiple + multiple <= rest {
        multiple = multiple + multiple;
    }
    while rest >= divisor {
        if rest >= multiple {
            rest = rest - multiple;
        }
        multiple = multiple * T::of(0.5);
    }
    rest.with_sign_of(x)
}
