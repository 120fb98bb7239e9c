//! The element types of buffers.

/// The type of a buffer's elements. Kernels take it as a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
#[allow(missing_docs, reason = "each is named as in Rust")]
pub enum Element {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
    /// It has no infinity, so larger values saturate at ±448.
    F8e4m3,
    F8e5m2,
}

use Element::*;

impl Element {
    /// In the order of their numbers.
    pub const ALL: [Self; 14] = [U8, I8, U16, I16, U32, I32, U64, I64, F16, Bf16, F32, F64, F8e4m3, F8e5m2];

    /// As a bench file writes it.
    pub const fn name(self) -> &'static str {
        [
            "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "bf16", "f32", "f64", "f8e4m3",
            "f8e5m2",
        ][self as usize]
    }

    /// The type of that name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|element| element.name().eq_ignore_ascii_case(name))
    }

    /// The size in bytes.
    pub const fn size(self) -> usize {
        match self {
            U8 | I8 | F8e4m3 | F8e5m2 => 1,
            U16 | I16 | F16 | Bf16 => 2,
            U32 | I32 | F32 => 4,
            U64 | I64 | F64 => 8,
        }
    }

    /// Whether it is a float of any width.
    pub const fn is_float(self) -> bool {
        matches!(self, F16 | Bf16 | F32 | F64 | F8e4m3 | F8e5m2)
    }

    /// Whether it is an integer that can be negative.
    pub const fn is_signed_integer(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64)
    }

    /// The bits of the nearest float, or of the integer rounded down and wrapped.
    #[inline(always)]
    pub fn encode(self, value: f64) -> u64 {
        match self {
            F64 => value.to_bits(),
            F32 => (value as f32).to_bits().into(),
            F16 => HALF.encode(value),
            Bf16 => BRAIN.encode(value),
            F8e4m3 => E4M3.encode(value),
            F8e5m2 => E5M2.encode(value),
            _ if value >= 0.0 => value as u64 & self.mask(),
            _ => (value as i64).saturating_sub(i64::from(value < value as i64 as f64)) as u64 & self.mask(),
        }
    }

    /// The value that these bits stand for. Large 64-bit integers are rounded.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        let unused = 64 - 8 * self.size();
        match self {
            F64 => f64::from_bits(bits),
            F32 => f32::from_bits(bits as u32).into(),
            F16 => HALF.decode(bits),
            Bf16 => BRAIN.decode(bits),
            F8e4m3 => E4M3.decode(bits),
            F8e5m2 => E5M2.decode(bits),
            _ if self.is_signed_integer() => ((bits << unused) as i64 >> unused) as f64,
            _ => bits as f64,
        }
    }

    /// Ones in the element's bits.
    #[inline(always)]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size())
    }

    /// # Safety
    /// `buffer` holds more than `index` elements of this type.
    #[inline(always)]
    pub unsafe fn read(self, buffer: *const u8, index: usize) -> u64 {
        // SAFETY: the element is in the buffer, and each arm reads its size.
        unsafe {
            match self.size() {
                1 => (*buffer.add(index)).into(),
                2 => (*buffer.cast::<u16>().add(index)).into(),
                4 => (*buffer.cast::<u32>().add(index)).into(),
                _ => *buffer.cast::<u64>().add(index),
            }
        }
    }

    /// # Safety
    /// `buffer` holds more than `index` elements of this type.
    #[inline(always)]
    pub unsafe fn write(self, buffer: *mut u8, index: usize, bits: u64) {
        // SAFETY: the element is in the buffer, and each arm writes its size.
        unsafe {
            match self.size() {
                1 => *buffer.add(index) = bits as u8,
                2 => *buffer.cast::<u16>().add(index) = bits as u16,
                4 => *buffer.cast::<u32>().add(index) = bits as u32,
                _ => *buffer.cast::<u64>().add(index) = bits,
            }
        }
    }
}

/// A float format of 8 or 16 bits. Scaled by the difference in bias, its bits are a double's, subnormals included.
#[derive(Clone, Copy)]
struct Narrow {
    sign_bit: u64,
    mantissa_bits: u64,
    bias: u64,
    /// Without one, the top exponent holds numbers too, and only all ones is NaN.
    has_infinity: bool,
}

const HALF: Narrow = Narrow { sign_bit: 15, mantissa_bits: 10, bias: 15, has_infinity: true };
const BRAIN: Narrow = Narrow { sign_bit: 15, mantissa_bits: 7, bias: 127, has_infinity: true };
const E4M3: Narrow = Narrow { sign_bit: 7, mantissa_bits: 3, bias: 7, has_infinity: false };
const E5M2: Narrow = Narrow { sign_bit: 7, mantissa_bits: 2, bias: 15, has_infinity: true };

impl Narrow {
    /// The bits of infinity, or else of the largest number. Everything above is NaN.
    #[inline(always)]
    const fn top(self) -> u64 {
        if self.has_infinity { (2 * self.bias + 1) << self.mantissa_bits } else { (1 << self.sign_bit) - 2 }
    }

    #[inline(always)]
    fn encode(self, value: f64) -> u64 {
        let scaled = (value.abs() * f64::from_bits(self.bias << 52)).to_bits();
        let dropped = 52 - self.mantissa_bits;
        let nearest_even = (scaled + (1 << (dropped - 1)) - 1 + (scaled >> dropped & 1)) >> dropped;
        nearest_even.min(self.top()) | u64::from(value.is_nan()) | value.to_bits() >> 63 << self.sign_bit
    }

    #[inline(always)]
    fn decode(self, bits: u64) -> f64 {
        let sign = 1 << self.sign_bit;
        let size = match bits & (sign - 1) {
            finite if finite < self.top() + u64::from(!self.has_infinity) => {
                f64::from_bits(finite << (52 - self.mantissa_bits)) * f64::from_bits((2046 - self.bias) << 52)
            }
            special if special == self.top() => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & sign == 0 { size } else { -size }
    }
}
