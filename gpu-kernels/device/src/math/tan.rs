//! The tangent of a double, as a rational function of the reduced angle.

use core::convert::identity;
use core::f64::consts::FRAC_2_PI;

use super::large_angle::{self, QUARTER_TURN, Reduced};
use super::{fma64 as fma, in_register};
use crate::backend::float::{is_constant, rough_reciprocal};

/// `tan r ≈ r (1 + z P(z)) / (1 + z Q(z))` with `z = r²`: a minimax fit on ±π/4, within 2.2e-17.
const P: [f64; 3] = [-0.12828249079840834, 0.0028058090823782638, -7.482577003994416e-06];
const Q: [f64; 3] = [-0.4616158241317397, 0.023344417126232524, -0.00020843236918997014];
const P_LESS_Q: [f64; 3] = [P[0] - Q[0], P[1] - Q[1], P[2] - Q[2]];

/// From here on, three doubles of π are too few.
const LARGE: f64 = (1 << 30) as f64;

/// The tangent, within 2 ulp for every finite `x`.
#[inline(always)]
pub fn tan(x: f64) -> f64 {
    // With no GPU instruction in it, rustc works out a constant's tangent at compile time.
    if is_constant(x) { tan_by(x, identity, f64::recip) } else { tan_by(x, in_register, rough_reciprocal) }
}

/// `hold` is applied to each constant, and `invert` gives at least 19 bits of a reciprocal.
#[inline(always)]
fn tan_by(x: f64, hold: impl Fn(f64) -> f64, invert: impl Fn(f64) -> f64) -> f64 {
    let angle = reduce(x, &hold);
    // Taken ahead of the branches, so that they leave a caller's loop.
    let coefficients = [P, Q, P_LESS_Q].map(|[c0, c1, c2]| [hold(c0), hold(c1), hold(c2)]);
    if order(x) < order(LARGE) { evaluate(angle, coefficients, invert) } else { large(x) }
}

/// Compares as the size of `x` does, and doubles when that grows 256 times. Read as a float, a double's high word
/// takes one single-precision instruction to test.
#[inline(always)]
fn order(x: f64) -> f32 {
    f32::from_bits((x.to_bits() >> 32) as u32).abs()
}

#[cold]
#[inline(never)]
fn large(x: f64) -> f64 {
    if x.is_finite() {
        evaluate(large_angle::reduce(x.abs()), [P, Q, P_LESS_Q], rough_reciprocal) * x.signum()
    } else {
        f64::NAN
    }
}

#[inline(always)]
fn reduce(x: f64, hold: impl Fn(f64) -> f64) -> Reduced {
    // Adding this rounds to a whole number and leaves it in the low bits, with no conversion.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let shifted = fma(x, hold(FRAC_2_PI), ROUNDER);
    let quarters = shifted - ROUNDER;
    let less_turns = |part: usize, angle| fma(quarters, hold(-QUARTER_TURN[part]), angle);
    let exact = less_turns(0, x);
    let head = less_turns(1, exact);
    let rounded_up = fma(-quarters, hold(-QUARTER_TURN[1]), head - exact);
    // Within 2⁻⁴⁸ of a zero or a pole that subtraction isn't exact, and the rounding of `head` does no harm.
    let excess = if order(head) * 64.0 > order(x) { rounded_up } else { 0.0 };
    // Negated last, so that a zero tail is -0, which leaves the sign of a zero angle alone.
    let tail = -fma(quarters, hold(QUARTER_TURN[2]), excess);
    Reduced { quarters: shifted.to_bits() as u32, head, tail }
}

#[inline(always)]
fn evaluate(angle: Reduced, [p, q, p_less_q]: [[f64; 3]; 3], invert: impl Fn(f64) -> f64) -> f64 {
    let Reduced { quarters, head: r, tail } = angle;
    let z = r * r;
    let at_z = |[c0, c1, c2]: [f64; 3]| fma(fma(c2, z, c1), z, c0);
    let q = at_z(q);
    // The tail enters through the numerator alone, weighted to approach the tangent's slope.
    let tail = tail * fma(z, 0.625, 1.0);
    let cosine = fma(z, q, 1.0);
    if quarters & 1 == 1 {
        // Minus the cotangent: an estimate, corrected by a residual in which neither side's sum is rounded.
        let sine_rest = fma(r * z, at_z(p), tail);
        let sine = r + sine_rest;
        let rough = invert(sine);
        let reciprocal = fma(rough, fma(-sine, rough, 1.0), rough);
        let estimate = -cosine * reciprocal;
        let residual = fma(z, q, fma(estimate, sine_rest, fma(estimate, r, 1.0)));
        fma(-residual, reciprocal, estimate)
    } else {
        // The angle plus a small quotient, whose rounding errors hardly reach the sum.
        let rough = invert(cosine);
        let error = fma(-cosine, rough, 1.0);
        fma(fma(r * z, at_z(p_less_q), tail), fma(rough, fma(error, error, error), rough), r)
    }
}
