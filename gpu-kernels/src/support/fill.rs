//! What buffers are filled with.

use warpwatch_device::kernel;

use super::{Element, for_own_share, scramble};

/// How to write a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, u64)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Recipe {
    /// Random in `[low, high)`.
    Uniform { seed: u64, low: f64, high: f64 },
    /// Random, on a bell curve.
    Normal { seed: u64, mean: f64, deviation: f64 },
    /// `start + index * step`.
    Ramp { start: f64, step: f64 },
    /// `value` in a random `share` of the elements, and zero in the rest.
    Sparse { seed: u64, share: f64, value: f64 },
    /// Each element loses a random part of itself, up to `most`.
    Shrink { seed: u64, most: f64 },
    /// Each float moves to one of its `steps` nearest values on either side, with the same exponent or a smaller one.
    /// So it never passes a bound such as 0 or 1.
    Jitter { seed: u64, steps: u64 },
    /// The first `half` elements change places with the next `half`.
    Swap { half: u64 },
}

#[inline(always)]
fn unit_interval(seed: u64, index: usize) -> f64 {
    (scramble(seed, index) >> 11) as f64 * (f64::EPSILON / 2.0)
}

/// Element `index` of a random buffer, uniform in `[low, high)`. CPU references call it too.
#[inline(always)]
pub fn random_element(element: Element, seed: u64, index: usize, low: f64, high: f64) -> u64 {
    let bits = element.encode(low + unit_interval(seed, index) * (high - low));
    // Rounding to a narrow float can reach the excluded bound.
    if element.decode(bits) < high { bits } else { element.encode(low) }
}

/// To six digits, for a positive number.
#[inline(always)]
fn logarithm(value: f64) -> f64 {
    let exponent = (value.to_bits() >> 52) as f64 - 1023.0;
    let mantissa = f64::from_bits(value.to_bits() & u64::MAX >> 12 | 1f64.to_bits());
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = 1.0 + square * (1.0 / 3.0 + square * (0.2 + square * (1.0 / 7.0 + square / 9.0)));
    exponent * core::f64::consts::LN_2 + 2.0 * ratio * series
}

/// By the ratio of uniforms, which needs neither a root nor a cosine.
#[inline(always)]
fn standard_normal(seed: u64) -> f64 {
    const ROOT_OF_8_OVER_E: f64 = 1.715_527_769_921_413_5;
    let mut draw = 0;
    loop {
        let height = 1.0 - unit_interval(seed, draw);
        let value = ROOT_OF_8_OVER_E * (unit_interval(seed, draw + 1) - 0.5) / height;
        if value * value <= -4.0 * logarithm(height) {
            return value;
        }
        draw += 2;
    }
}

#[inline(always)]
fn jittered(element: Element, bits: u64, random: u64, steps: u64) -> u64 {
    let size = |bits| element.decode(bits).abs();
    let moved =
        bits.wrapping_add(((random >> 32) * (2 * steps + 1)) >> 32).wrapping_sub(steps) & element.mask();
    // The least power of two that isn't below it.
    let ceiling = f64::from_bits((size(bits).to_bits() + (u64::MAX >> 12)) & !(u64::MAX >> 12));
    let keeps_sign = (moved ^ bits) >> (8 * element.size() - 1) == 0;
    if size(bits).is_finite() && size(moved) < f64::INFINITY && size(moved) <= ceiling && keeps_sign {
        moved
    } else {
        bits
    }
}

/// # Safety
/// `buffer` holds `len` elements, which is at least twice the `half` of a swap.
#[kernel]
pub unsafe fn fill_elements(buffer: *mut u8, element: Element, len: u64, recipe: Recipe) {
    let count = if let Recipe::Swap { half } = recipe { half } else { len };
    // SAFETY: `i` and its partner in a swap are below `len`, and no other thread has them.
    for_own_share(count, |i| unsafe {
        let value = match recipe {
            Recipe::Uniform { seed, low, high } => {
                return element.write(buffer, i, random_element(element, seed, i, low, high));
            }
            Recipe::Jitter { seed, steps } => {
                let bits = element.read(buffer, i);
                return element.write(buffer, i, jittered(element, bits, scramble(seed, i), steps));
            }
            Recipe::Swap { half } => {
                let partners = element.read(buffer, i + half as usize);
                element.write(buffer, i + half as usize, element.read(buffer, i));
                return element.write(buffer, i, partners);
            }
            Recipe::Normal { seed, mean, deviation } => mean + deviation * standard_normal(scramble(seed, i)),
            Recipe::Ramp { start, step } => start + i as f64 * step,
            Recipe::Sparse { seed, share, value } if unit_interval(seed, i) < share => value,
            Recipe::Sparse { .. } => 0.0,
            Recipe::Shrink { seed, most } => {
                element.decode(element.read(buffer, i)) * (1.0 - most * unit_interval(seed, i))
            }
        };
        element.write(buffer, i, element.encode(value));
    });
}
