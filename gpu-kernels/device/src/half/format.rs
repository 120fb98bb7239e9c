//! Conversions of a 16-bit float by integer arithmetic, for constants and where the GPU has no instruction.

/// A float with one bit of sign, this many of fraction, and the rest for its exponent.
#[derive(Clone, Copy)]
pub struct Format {
    pub fraction_bits: u32,
}

pub const SIGN: u16 = 0x8000;
const DOUBLE_FRACTION_BITS: u32 = 52;
const DOUBLE_BIAS: i32 = 1023;

impl Format {
    #[inline(always)]
    pub const fn bias(self) -> i32 {
        (1 << (14 - self.fraction_bits)) - 1
    }

    #[inline(always)]
    pub const fn infinity(self) -> u16 {
        !SIGN >> self.fraction_bits << self.fraction_bits
    }

    #[inline(always)]
    pub const fn nan(self) -> u16 {
        self.infinity() | 1 << (self.fraction_bits - 1)
    }

    /// Rounds to the nearest, and a tie to even.
    #[inline]
    pub const fn encode(self, value: f64) -> u16 {
        let sign = (value.to_bits() >> 48) as u16 & SIGN;
        let bits = value.abs().to_bits();
        let exponent = (bits >> DOUBLE_FRACTION_BITS) as i32 - DOUBLE_BIAS;
        let least_exponent = 1 - self.bias();
        let size = if value.is_nan() {
            self.nan()
        } else if exponent > self.bias() {
            self.infinity()
        } else if exponent < least_exponent {
            // The last bit of this sum is worth the least subnormal, so the addition does the rounding.
            (value.abs() + power_of_two(least_exponent + (DOUBLE_FRACTION_BITS - self.fraction_bits) as i32))
                .to_bits() as u16
        } else {
            let dropped = DOUBLE_FRACTION_BITS - self.fraction_bits;
            let rebiased = bits - (((DOUBLE_BIAS - self.bias()) as u64) << DOUBLE_FRACTION_BITS);
            ((rebiased + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped) as u16
        };
        sign | size
    }

    #[inline]
    pub const fn decode(self, bits: u16) -> f64 {
        let size = bits & !SIGN;
        let stored_exponent = (size >> self.fraction_bits) as i32;
        let fraction = size & !self.infinity();
        let unit = stored_exponent - self.bias() - self.fraction_bits as i32;
        let value = if size > self.infinity() {
            f64::NAN
        } else if size == self.infinity() {
            f64::INFINITY
        } else if stored_exponent == 0 {
            fraction as f64 * power_of_two(unit + 1)
        } else {
            (fraction | 1 << self.fraction_bits) as f64 * power_of_two(unit)
        };
        if bits & SIGN == 0 { value } else { -value }
    }
}

#[inline(always)]
const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + DOUBLE_BIAS) as u64) << DOUBLE_FRACTION_BITS)
}
