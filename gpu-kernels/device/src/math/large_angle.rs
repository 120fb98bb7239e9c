//! Payne and Hanek's reduction: multiplies an angle by just those bits of 2/π that decide its remainder.

use core::f64::consts::FRAC_PI_2;

use super::fma64 as fma;

/// π/2 as a sum of three doubles.
pub const QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];

/// An angle as a number of quarter turns plus `head + tail` radians.
pub struct Reduced {
    /// Only the lowest two bits count.
    pub quarters: u32,
    pub head: f64,
    pub tail: f64,
}

/// The bits of 2/π, after one word for the zeros before the point.
#[rustfmt::skip]
static TWO_OVER_PI: [u64; 20] = [
    0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// Reduces a finite `x` of at least 1.
#[inline(always)]
pub fn reduce(x: f64) -> Reduced {
    let mantissa = u128::from(x.to_bits() & ((1 << 52) - 1) | 1 << 52);
    // Bits before this one add whole turns.
    let first_bit = ((x.to_bits() >> 52) as usize).clamp(1023, 2046) - 1013;
    let window = |word: usize| {
        let (at, shift) = (first_bit / 64 + word, first_bit % 64);
        mantissa * u128::from(TWO_OVER_PI[at] << shift | TWO_OVER_PI[at + 1] >> 1 >> (63 - shift))
    };
    let turns = (window(0) << 64).wrapping_add(window(1)).wrapping_add(window(2) >> 64);
    // Read as signed, the fraction of a quarter turn is measured from the nearest whole one.
    let fraction = (turns << 2) as i128;
    let quarters = (turns >> 126) as u32 + u32::from(fraction < 0);

    let scale = |power: u64| f64::from_bits((1023 - power) << 52);
    let piece = |shift: u32| ((fraction >> shift) as i64 & ((1 << 43) - 1)) as f64;
    let (rough, lost) = two_sum((fraction >> 86) as i64 as f64 * scale(42), piece(43) * scale(85));
    let (high, low) = two_sum(rough, fma(piece(0), scale(128), lost));
    let head = high * QUARTER_TURN[0];
    let tail = fma(low, QUARTER_TURN[0], fma(high, QUARTER_TURN[1], fma(high, QUARTER_TURN[0], -head)));
    Reduced { quarters, head, tail }
}

/// A sum and its rounding error, where `larger` is zero or at least as large as `smaller`.
#[inline(always)]
fn two_sum(larger: f64, smaller: f64) -> (f64, f64) {
    let sum = larger + smaller;
    (sum, smaller - (sum - larger))
}
