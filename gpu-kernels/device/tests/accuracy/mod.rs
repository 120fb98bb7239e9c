//! Arguments for `GpuFloat`'s functions, and a judge of the results. The GPU's test uses these too.

use astro_float::{BigFloat, Consts, RoundingMode};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const BITS: usize = 128;
const MODE: RoundingMode = RoundingMode::ToEven;

type Precise = fn(&BigFloat, &BigFloat, &mut Consts) -> BigFloat;

pub struct Function {
    pub name: &'static str,
    /// What CUDA allows a float and a double, in ulp from the correctly rounded result.
    bounds: [u64; 2],
    /// `std`'s, which is the truth for a float.
    rough: fn(f64, f64) -> f64,
    precise: Option<Precise>,
}

/// Exact, where it is given no bounds.
macro_rules! functions {
    ($x:ident $y:ident $consts:ident: $($name:ident($($second:ident)?) $([$single:literal, $double:literal] $precise:expr)?;)*) => {
        #[allow(unused_variables, unused_mut, reason = "only some take two arguments, or have bounds")]
        pub const FUNCTIONS: &[Function] = &[$({
            let mut function =
                Function { name: stringify!($name), bounds: [0; 2], rough: |$x, $y| $x.$name($($second)?), precise: None };
            $(
                function.bounds = [$single, $double];
                function.precise = Some(|$x, $y, $consts| $precise);
            )?
            function
        }),*];
    };
}

functions! {
    x y consts:
    floor(); ceil(); round(); trunc(); fract(); abs(); signum(); copysign(y); rem_euclid(y); sqrt();
    cbrt() [1, 1] x.cbrt(BITS, MODE);
    hypot(y) [3, 2] x.mul(x, BITS, MODE).add(&y.mul(y, BITS, MODE), BITS, MODE).sqrt(BITS, MODE);
    powf(y) [4, 2] x.abs().ln(BITS, MODE, consts).mul(y, BITS, MODE).exp(BITS, MODE, consts);
    exp() [2, 1] x.exp(BITS, MODE, consts);
    exp2() [2, 1] x.mul(&consts.ln_2(BITS, MODE), BITS, MODE).exp(BITS, MODE, consts);
    exp_m1() [1, 1] x.exp(2 * BITS, MODE, consts).sub(&one(), BITS, MODE);
    ln() [1, 1] x.ln(BITS, MODE, consts);
    ln_1p() [1, 1] x.add(&one(), 2 * BITS, MODE).ln(BITS, MODE, consts);
    log2() [1, 1] x.log2(BITS, MODE, consts);
    log10() [2, 1] x.log10(BITS, MODE, consts);
    sin() [2, 2] x.sin(BITS, MODE, consts);
    cos() [2, 2] x.cos(BITS, MODE, consts);
    tan() [4, 2] x.tan(BITS, MODE, consts);
    asin() [2, 2] x.asin(BITS, MODE, consts);
    acos() [2, 2] x.acos(BITS, MODE, consts);
    atan() [2, 2] x.atan(BITS, MODE, consts);
    atan2(y) [3, 2] {
        let acute = x.div(y, BITS, MODE).abs().atan(BITS, MODE, consts);
        if y.is_negative() { consts.pi(BITS, MODE).sub(&acute, BITS, MODE) } else { acute }
    };
    sinh() [3, 2] x.sinh(BITS, MODE, consts);
    cosh() [2, 1] x.cosh(BITS, MODE, consts);
    tanh() [2, 1] x.tanh(BITS, MODE, consts);
    asinh() [3, 3] x.asinh(BITS, MODE, consts);
    acosh() [4, 3] x.acosh(BITS, MODE, consts);
    atanh() [3, 2] x.atanh(BITS, MODE, consts);
}

fn one() -> BigFloat {
    BigFloat::from_u8(1, BITS)
}

/// Every pair of special values, and then `count` pairs: any bits, sizes that are common, and values near 1.
pub fn arguments(count: usize, is_single: bool) -> Vec<[f64; 2]> {
    let special = [0.0, 0.5, 1.0, 2.0, 3.0, 1e-40, 1e30, f64::INFINITY, f64::NAN];
    let special = || special.into_iter().flat_map(|value| [value, -value]);
    let mut random = StdRng::seed_from_u64(1);
    let mut value = || match random.random_range(0..4) {
        0 if is_single => f32::from_bits(random.random()).into(),
        0 => f64::from_bits(random.random()),
        1 => 1.0 + random.random_range(-1.0..1.0) * 0.5f64.powi(random.random_range(0..24)),
        _ => {
            random.random_range(-1.0..1.0)
                * 2f64.powi(random.random_range(-4..if is_single { 8 } else { 11 }))
        }
    };
    let pairs = special().flat_map(|x| special().map(move |y| [x, y]));
    pairs.chain((0..count).map(|_| [value(), value()])).collect()
}

/// The steps between two floats, by their bits. Two signs are far apart, even at zero.
fn steps(got: f64, wanted: f64, bits: impl Fn(f64) -> u64) -> u64 {
    match (got.is_nan(), wanted.is_nan()) {
        (true, true) => 0,
        (false, false) => bits(got).abs_diff(bits(wanted)),
        _ => u64::MAX,
    }
}

impl Function {
    pub fn check_single(&self, [x, y]: [f32; 2], got: f32) {
        let wanted = (self.rough)(x.into(), y.into());
        let steps = steps(got.into(), wanted, |value| (value as f32).to_bits().into());
        assert!(steps <= self.bounds[0], "{}({x:e}, {y:e}) came out as {got:e}, not {wanted:e}", self.name);
    }

    /// `std` settles the sign and the special cases. Where it differs at all, arbitrary precision settles the size.
    pub fn check_double(&self, [x, y]: [f64; 2], got: f64) {
        let rough = (self.rough)(x, y);
        if steps(got, rough, f64::to_bits) == 0 {
            return;
        }
        let complaint = format!("{}({x:e}, {y:e}) came out as {got:e}, and in std as {rough:e}", self.name);
        assert!(got.is_finite() && got.is_sign_negative() == rough.is_sign_negative(), "{complaint}");
        // In two steps, since astro-float misreads subnormals.
        let exact = |value: f64| {
            let lift = if value.is_subnormal() { 2f64.powi(100) } else { 1.0 };
            BigFloat::from_f64(value * lift, BITS).div(&BigFloat::from_f64(lift, BITS), BITS, MODE)
        };
        let truth = self.precise.expect(&complaint)(&exact(x), &exact(y), &mut Consts::new().unwrap());
        let error = truth.abs().sub(&exact(got.abs()), BITS, MODE).abs();
        let ulp = exact(got.abs().next_up() - got.abs());
        assert!(error < ulp.mul(&exact(self.bounds[1] as f64 + 0.5), BITS, MODE), "{complaint}");
    }
}
