//! The tangent of a double, with no stack and no branch on the quadrant.

use core::convert::identity;
use core::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::{fma64 as fma, in_register, large_angle};
use crate::backend::{is_constant, rough_reciprocal};

/// π/2 as a sum of three doubles.
pub(super) const QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];

/// `tan r ≈ r (1 + z P(z)) / (1 + z Q(z))` with `z = r²`: a minimax fit on ±π/4, within 2.2e-17.
const P: [f64; 3] = [-0.12828249079840834, 0.0028058090823782638, -7.482577003994416e-06];
const Q: [f64; 3] = [-0.4616158241317397, 0.023344417126232524, -0.00020843236918997014];

/// The high words of 2⁻²⁷, below which `tan x` rounds to `x`, and of 2³⁰, where three doubles of π run short.
const TINY: u32 = (1023 - 27) << 20;
const LARGE: u32 = (1023 + 30) << 20;
const CANCELLED: u32 = (1023 - 20) << 20;

/// The high word without the sign, which orders doubles by size.
#[inline(always)]
fn magnitude(x: f64) -> u32 {
    (x.to_bits() >> 32) as u32 & !(1 << 31)
}

/// An angle as a number of quarter turns plus `head + tail` radians.
pub(super) struct Reduced {
    pub odd_quarter: bool,
    pub head: f64,
    pub tail: f64,
}

/// The tangent, within 2 ulp for every finite `x`.
#[inline(always)]
pub fn tan(x: f64) -> f64 {
    // An integer test leaves the double-precision unit free, and covers both ends at once.
    let usual = magnitude(x).wrapping_sub(TINY) < LARGE - TINY;
    if is_constant(x) && usual {
        // With no GPU instruction in it, rustc works this out at compile time.
        return evaluate(reduce(x, identity), identity, f64::recip);
    }
    // Computed ahead of the test, so that the constants leave a loop and neighbouring calls overlap.
    let tangent = evaluate(reduce(x, in_register), in_register, rough_reciprocal);
    if usual { tangent } else { unusual(x) }
}

#[cold]
#[inline(never)]
fn unusual(x: f64) -> f64 {
    if x.abs() < 1.0 {
        x
    } else if x.is_finite() {
        evaluate(large_angle::reduce(x.abs()), identity, rough_reciprocal) * x.signum()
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
    let rounded_off = less_turns(1, exact - head);
    // Close to a zero or a pole that subtraction isn't exact, and there the rounding of `head` does no harm.
    let tail = less_turns(2, if magnitude(head) < CANCELLED { 0.0 } else { rounded_off });
    Reduced { odd_quarter: shifted.to_bits() & 1 == 1, head, tail }
}

#[inline(always)]
fn evaluate(angle: Reduced, hold: impl Fn(f64) -> f64, invert: impl Fn(f64) -> f64) -> f64 {
    let Reduced { odd_quarter, head: r, tail } = angle;
    let z = r * r;
    let polynomial = |[c0, c1, c2]: [f64; 3]| fma(fma(hold(c2), z, hold(c1)), z, hold(c0));
    let (p, q) = (polynomial(P), polynomial(Q));
    // The tail enters through the numerator alone, weighted to approach the tangent's slope.
    let tail = fma(-(z * q), tail, tail);
    // Each side of the fraction stays a leading term and a small rest, so that its sum is never rounded.
    let (sine, cosine) = ((r, fma(r * z, p, tail)), (1.0, z * q));
    let (above, below) = if odd_quarter { (cosine, sine) } else { (sine, cosine) };
    let divisor = below.0 + below.1;
    let rough = invert(divisor);
    let reciprocal = fma(rough, fma(-divisor, rough, 1.0), rough);
    let estimate = (above.0 + above.1) * reciprocal;
    let residual = fma(-estimate, below.0, above.0) + fma(-estimate, below.1, above.1);
    let quotient = fma(residual, reciprocal, estimate);
    f64::from_bits(quotient.to_bits() ^ u64::from(odd_quarter) << 63)
}
