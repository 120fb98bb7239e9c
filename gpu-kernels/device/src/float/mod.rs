//! The methods that `std` gives floats and `core` doesn't.

mod circular;
mod exponential;
mod logarithm;
mod pair;
mod power;
mod real;

use crate::backend::float::{Double, Single};
use crate::math;
use real::Real;

/// Declares each method once, with its body for `f32` and for `f64`. `Native` has the back end's functions.
macro_rules! gpu_float {
    ($(#[$trait_doc:meta])* $x:ident; $($doc:literal fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty = $single:expr $(, $double:expr)?;)*) => {
        $(#[$trait_doc])*
        pub trait GpuFloat: Copy + PartialOrd + Sealed {
            $(#[doc = $doc] #[must_use] fn $name(self $(, $arg: $type)*) -> $result;)*
        }

        const _: () = {
            use Single as Native;
            impl GpuFloat for f32 {$(
                #[inline(always)]
                fn $name(self $(, $arg: $type)*) -> $result { let $x = self; $single }
            )*}
        };

        const _: () = {
            use Double as Native;
            impl GpuFloat for f64 {$(
                #[inline(always)]
                fn $name(self $(, $arg: $type)*) -> $result { let $x = self; last!($single $(, $double)?) }
            )*}
        };
    };
}

macro_rules! last {
    ($only:expr) => {
        $only
    };
    ($first:expr, $second:expr) => {
        $second
    };
}

use sealed::Sealed;
mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

gpu_float! {
    /// Elementary functions, with the names and the special cases of `std`'s.
    ///
    /// "Within 2 and 1 ulp" gives the most by which an `f32` and an `f64` differ from the correctly rounded result, for
    /// any argument. These are the bounds that CUDA states for its own functions.
    ///
    /// On the CPU, `x.exp()` is `std`'s method, and `GpuFloat::exp(x)` is this one.
    x;
    "Rounds down." fn floor() -> Self = Native::floor(x);
    "Rounds up." fn ceil() -> Self = Native::ceil(x);
    "Rounds to the nearest whole number, and a tie away from zero." fn round() -> Self = Native::round(x);
    "Rounds toward zero." fn trunc() -> Self = Native::trunc(x);
    "What [`trunc`](Self::trunc) takes off." fn fract() -> Self = x - Native::trunc(x);
    "Drops the sign." fn abs() -> Self = x.size();
    "1 with this sign, or a NaN for a NaN." fn signum() -> Self = Self::signum(x);
    "This size with that sign." fn copysign(sign: Self) -> Self = x.with_sign_of(sign);
    "`self * a + b` in one instruction, with one rounding." fn mul_add(a: Self, b: Self) -> Self = x.fma(a, b);
    "The quotient that goes with [`rem_euclid`](Self::rem_euclid)." fn div_euclid(rhs: Self) -> Self = {
        let quotient = Native::trunc(x / rhs);
        if power::remainder(x, rhs) < 0.0 { quotient - Self::signum(rhs) } else { quotient }
    };
    "The least remainder that isn't negative." fn rem_euclid(rhs: Self) -> Self = {
        let remainder = power::remainder(x, rhs);
        if remainder < 0.0 { remainder + rhs.size() } else { remainder }
    };
    "A whole power, by repeated squaring, whose error grows with `n`." fn powi(n: i32) -> Self = power::powi(x, n);
    "A power, within 4 and 2 ulp." fn powf(n: Self) -> Self = power::powf(x, n);
    "The square root, correctly rounded." fn sqrt() -> Self = x.root();
    "The cube root, within 1 ulp." fn cbrt() -> Self = power::cbrt(x);
    "The length of a vector, within 3 and 2 ulp." fn hypot(other: Self) -> Self = power::hypot(x, other);
    "A power of e, within 2 and 1 ulp." fn exp() -> Self = exponential::exp_single(x), exponential::exp_double(x);
    "A power of 2, within 2 and 1 ulp." fn exp2() -> Self = exponential::exp2_single(x), exponential::exp2_double(x);
    "A power of e, less 1, within 1 ulp." fn exp_m1() -> Self = exponential::exp_m1(x);
    "The natural logarithm, within 1 ulp." fn ln() -> Self = logarithm::ln(x);
    "The natural logarithm of `1 + self`, within 1 ulp." fn ln_1p() -> Self = logarithm::ln_1p(x);
    "The quotient of two natural logarithms." fn log(base: Self) -> Self = logarithm::ln(x) / logarithm::ln(base);
    "The binary logarithm, within 1 ulp." fn log2() -> Self = logarithm::log2(x);
    "The decimal logarithm, within 2 and 1 ulp." fn log10() -> Self = logarithm::log10(x);
    "The sine, within 2 ulp." fn sin() -> Self = circular::sin_cos(x).0;
    "The cosine, within 2 ulp." fn cos() -> Self = circular::sin_cos(x).1;
    "The sine and the cosine, for the cost of one." fn sin_cos() -> (Self, Self) = circular::sin_cos(x);
    "The tangent, within 4 and 2 ulp." fn tan() -> Self = circular::tan_single(x), math::tan(x);
    "The angle with this sine, within 2 ulp." fn asin() -> Self = circular::asin(x);
    "The angle with this cosine, within 2 ulp." fn acos() -> Self = circular::acos(x);
    "The angle with this tangent, within 2 ulp." fn atan() -> Self = circular::atan(x);
    "The angle of the point (`other`, `self`), within 3 and 2 ulp." fn atan2(other: Self) -> Self = circular::atan2(x, other);
    "The hyperbolic sine, within 3 and 2 ulp." fn sinh() -> Self = exponential::sinh(x);
    "The hyperbolic cosine, within 2 and 1 ulp." fn cosh() -> Self = exponential::cosh(x);
    "The hyperbolic tangent, within 2 and 1 ulp." fn tanh() -> Self = exponential::tanh(x);
    "The inverse of [`sinh`](Self::sinh), within 3 ulp." fn asinh() -> Self = logarithm::asinh(x);
    "The inverse of [`cosh`](Self::cosh), within 4 and 3 ulp." fn acosh() -> Self = logarithm::acosh(x);
    "The inverse of [`tanh`](Self::tanh), within 3 and 2 ulp." fn atanh() -> Self = logarithm::atanh(x);
}
