//! The sine and the cosine, and the angles that have a given one.

use core::f64::consts::{FRAC_2_PI, SQRT_2};

use super::pair::Pair;
use super::real::{Real, over_factorials, over_odd_numbers};
use crate::math::large_angle::{self, QUARTER_TURN};

/// Whole quarter turns, and the radians that are left.
#[inline(always)]
fn reduce<T: Real>(x: T) -> (u32, Pair<T>) {
    // From here on, three floats of π are too few.
    if x.size() >= T::power_of_two(T::pick(16, 30)) {
        let (quarters, rest) = reduce_large(x.widened());
        return (quarters, Pair::constant(rest));
    }
    let quarter = Pair::<T>::constant([QUARTER_TURN[0], QUARTER_TURN[1]]);
    let beyond = QUARTER_TURN[0] - quarter.high.widened() - quarter.low.widened() + QUARTER_TURN[1];
    let third_part = T::of(beyond + QUARTER_TURN[2]);
    let quarters = (x * T::of(FRAC_2_PI)).nearest_whole();
    let exact = (-quarters).fma(quarter.high, x);
    let second = Pair::product(-quarters, quarter.low);
    let rest = Pair::of(exact) + Pair { low: (-quarters).fma(third_part, second.low), ..second };
    (quarters.integer() as u32, rest)
}

#[cold]
#[inline(never)]
fn reduce_large(x: f64) -> (u32, [f64; 2]) {
    if x.is_infinite() {
        return (0, [f64::NAN; 2]);
    }
    let angle = large_angle::reduce(x.abs());
    let quarters = if x < 0.0 { angle.quarters.wrapping_neg() } else { angle.quarters };
    (quarters, [angle.head * x.signum(), angle.tail * x.signum()])
}

#[inline(always)]
pub fn sin_cos<T: Real>(x: T) -> (T, T) {
    let (quarters, Pair { high: r, low }) = reduce(x);
    let z = r * r;
    let sine_terms = (-z).series(const { over_factorials::<8>(3, 2) }, 4);
    let cosine_terms = (-z).series(const { over_factorials::<8>(2, 2) }, 5);
    let sine = r + (-r * z).fma(sine_terms, low);
    let cosine = T::one() - z.fma(cosine_terms, r * low);
    let (sine, cosine) = if quarters & 1 == 1 { (cosine, -sine) } else { (sine, cosine) };
    let (sine, cosine) = if quarters & 2 == 2 { (-sine, -cosine) } else { (sine, cosine) };
    (if x == T::zero() { x } else { sine }, cosine)
}

#[inline(always)]
pub fn tan_single(x: f32) -> f32 {
    let (sine, cosine) = sin_cos(x);
    sine / cosine
}

/// The angle of the point (`x`, `y`), where `y` isn't negative. The larger of the two is far from zero and from overflow.
#[inline(always)]
fn angle<T: Real>(y: T, x: T) -> T {
    let quarter = Pair::<T>::constant([QUARTER_TURN[0], QUARTER_TURN[1]]);
    let is_steep = y > x.size();
    let (rise, run) = if is_steep { (x.size(), y) } else { (y, x.size()) };
    // Past a sixteenth of a turn, it is measured from the diagonal, so that the series is short.
    let (start, rise, run) = if rise > run * T::of(SQRT_2 - 1.0) {
        (quarter.times_power_of_two(-1), Pair::ordered_sum(-run, rise), Pair::ordered_sum(run, rise))
    } else {
        (Pair::of(T::zero()), Pair::of(rise), Pair::of(run))
    };
    let slope = rise / run;
    let z = slope.high * slope.high;
    let terms = (-z).series(const { over_odd_numbers::<20>(3) }, 9);
    let in_octant = start + Pair { low: (-slope.high * z).fma(terms, slope.low), ..slope };
    let in_quadrant = if is_steep { quarter - in_octant } else { in_octant };
    if x.has_minus_sign() { (quarter.times_power_of_two(1) - in_quadrant).high } else { in_quadrant.high }
}

#[inline(always)]
pub fn atan<T: Real>(x: T) -> T {
    angle(x.size().at_most(T::power_of_two(2 * T::FRACTION_BITS)), T::one()).with_sign_of(x)
}

#[inline(always)]
pub fn atan2<T: Real>(y: T, x: T) -> T {
    let is_infinite = |value: T| value.size() == T::infinity();
    let exponent = x.exponent().max(y.exponent());
    let tamed = |value: T| {
        if is_infinite(value) {
            T::one().with_sign_of(value)
        } else if is_infinite(x) || is_infinite(y) {
            value * T::zero()
        } else {
            value.scaled(-exponent)
        }
    };
    let run = if x == T::zero() && y == T::zero() { T::one().with_sign_of(x) } else { tamed(x) };
    angle(tamed(y).size(), run).with_sign_of(y)
}

/// The other side of a right triangle whose longest is 1.
#[inline(always)]
fn other_side<T: Real>(x: T) -> T {
    (-x).fma(x, T::one()).root()
}

#[inline(always)]
pub fn asin<T: Real>(x: T) -> T {
    angle(x.size(), other_side(x)).with_sign_of(x)
}

#[inline(always)]
pub fn acos<T: Real>(x: T) -> T {
    angle(other_side(x), x)
}
