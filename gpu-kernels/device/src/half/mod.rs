//! Floats of 16 bits, with the names of the `half` crate. They convert by the GPU's own instructions.
//!
//! Arithmetic goes through `f32`, and is correctly rounded.

mod format;

use core::cmp::Ordering;
use core::{fmt, iter, ops};

use crate::backend::float as backend;
use format::{Format, SIGN};

macro_rules! constants {
    ($($about:literal $name:ident = $bits:expr;)*) => {$(
        #[doc = $about]
        pub const $name: Self = Self($bits);
    )*};
}

macro_rules! methods {
    ($($about:literal $($qualifier:ident)+ ($($parameter:tt)*) -> $result:ty $body:block)*) => {$(
        #[doc = $about]
        #[inline(always)]
        #[must_use]
        pub $($qualifier)+ ($($parameter)*) -> $result $body
    )*};
}

macro_rules! operators {
    ($half:ident: $($trait:ident $method:ident $assigning:ident $assign:ident,)*) => {$(
        impl ops::$trait for $half {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_f32(ops::$trait::$method(self.to_f32(), other.to_f32()))
            }
        }

        impl ops::$assigning for $half {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = ops::$trait::$method(*self, other);
            }
        }
    )*};
}

macro_rules! conversions {
    ($($from:ty => $to:ty: $convert:expr;)*) => {$(
        impl From<$from> for $to {
            #[inline(always)]
            fn from(value: $from) -> Self {
                $convert(value)
            }
        }
    )*};
}

macro_rules! half {
    ($(#[$about:meta])* $half:ident: $fraction_bits:literal, $narrow:expr, $widen:expr) => {
        $(#[$about])*
        #[allow(non_camel_case_types, reason = "it is named as the primitive floats are")]
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $half(u16);

        impl $half {
            const FORMAT: Format = Format { fraction_bits: $fraction_bits };
            /// The bits of precision, with the leading one.
            pub const MANTISSA_DIGITS: u32 = $fraction_bits + 1;

            constants! {
                "0." ZERO = 0;
                "-0." NEG_ZERO = SIGN;
                "1." ONE = Self::FORMAT.encode(1.0);
                "-1." NEG_ONE = Self::FORMAT.encode(-1.0);
                "π." PI = Self::FORMAT.encode(core::f64::consts::PI);
                "Euler's number." E = Self::FORMAT.encode(core::f64::consts::E);
                "The step from 1 to the next value." EPSILON = Self::FORMAT.encode(1.0 / (1 << $fraction_bits) as f64);
                "The greatest finite value." MAX = Self::FORMAT.infinity() - 1;
                "The least finite value." MIN = SIGN | Self::MAX.0;
                "The least positive value that is normal." MIN_POSITIVE = 1 << $fraction_bits;
                "The least positive value." MIN_POSITIVE_SUBNORMAL = 1;
                "∞." INFINITY = Self::FORMAT.infinity();
                "-∞." NEG_INFINITY = SIGN | Self::FORMAT.infinity();
                "Not a number." NAN = Self::FORMAT.nan();
            }

            methods! {
                "The value with these bits." const fn from_bits(bits: u16) -> Self { Self(bits) }
                "Its bits." const fn to_bits(self) -> u16 { self.0 }
                "The nearest value." fn from_f32(value: f32) -> Self { $narrow(value) }
                "The nearest value, for a constant." const fn from_f32_const(value: f32) -> Self { Self::from_f64_const(value as f64) }
                "The nearest value." fn from_f64(value: f64) -> Self { Self::from_f64_const(value) }
                "The nearest value, for a constant." const fn from_f64_const(value: f64) -> Self { Self(Self::FORMAT.encode(value)) }
                "The same value." fn to_f32(self) -> f32 { $widen(self) }
                "The same value, for a constant." const fn to_f32_const(self) -> f32 { self.to_f64_const() as f32 }
                "The same value." fn to_f64(self) -> f64 { self.to_f32().into() }
                "The same value, for a constant." const fn to_f64_const(self) -> f64 { Self::FORMAT.decode(self.0) }
                "Whether it is not a number." const fn is_nan(self) -> bool { self.0 & !SIGN > Self::INFINITY.0 }
                "Whether it is ∞ or -∞." const fn is_infinite(self) -> bool { self.0 & !SIGN == Self::INFINITY.0 }
                "Whether it is neither infinite nor a NaN." const fn is_finite(self) -> bool { self.0 & !SIGN < Self::INFINITY.0 }
                "Whether it is finite, and neither zero nor subnormal." const fn is_normal(self) -> bool {
                    self.is_finite() && self.0 & !SIGN >= Self::MIN_POSITIVE.0
                }
                "Whether its sign bit is clear." const fn is_sign_positive(self) -> bool { self.0 & SIGN == 0 }
                "Whether its sign bit is set." const fn is_sign_negative(self) -> bool { self.0 & SIGN != 0 }
                "This size with that sign." const fn copysign(self, sign: Self) -> Self { Self(self.0 & !SIGN | sign.0 & SIGN) }
                "1 with this sign, or a NaN for a NaN." const fn signum(self) -> Self {
                    if self.is_nan() { self } else { Self::ONE.copysign(self) }
                }
                "The greater, or the one that is a number." fn max(self, other: Self) -> Self {
                    if other > self || self.is_nan() { other } else { self }
                }
                "The lesser, or the one that is a number." fn min(self, other: Self) -> Self {
                    if other < self || self.is_nan() { other } else { self }
                }
                "The nearest value from `min` to `max`. A NaN stays one." fn clamp(self, min: Self, max: Self) -> Self {
                    if self.is_nan() { self } else { self.max(min).min(max) }
                }
            }
        }

        operators!($half: Add add AddAssign add_assign, Sub sub SubAssign sub_assign, Mul mul MulAssign mul_assign, Div div DivAssign div_assign,);

        conversions! {
            $half => f32: $half::to_f32;
            $half => f64: $half::to_f64;
            u8 => $half: |value| $half::from_f32(f32::from(value));
            i8 => $half: |value| $half::from_f32(f32::from(value));
        }

        impl ops::Neg for $half {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self(self.0 ^ SIGN)
            }
        }

        /// Adds as `f32`, and rounds once.
        impl iter::Sum for $half {
            #[inline(always)]
            fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
                Self::from_f32(values.map(Self::to_f32).sum())
            }
        }

        impl PartialEq for $half {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $half {
            #[inline(always)]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $half {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), formatter)
            }
        }

        impl fmt::Display for $half {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), formatter)
            }
        }
    };
}

half! {
    /// IEEE's half precision, which is CUDA's `__half`.
    f16: 10, backend::narrow_f16, backend::widen_f16
}

half! {
    /// The high half of an `f32`, which is CUDA's `__nv_bfloat16`.
    bf16: 7, backend::narrow_bf16, |value: bf16| f32::from_bits(u32::from(value.0) << 16)
}
