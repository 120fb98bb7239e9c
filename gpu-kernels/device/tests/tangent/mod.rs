//! Angles that are hard for a tangent, and a judge of the results. The GPU's test uses these too.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};

use astro_float::{BigFloat, Consts, RoundingMode};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Every binade, both ends of a quadrant, and the double that lies nearest to a pole.
pub fn hard_angles(count: u64) -> Vec<f64> {
    let mut random = StdRng::seed_from_u64(1);
    let mut angles = vec![6381956970095103.0 * 2f64.powi(797)];
    for index in 0..count / 3 {
        angles.push(f64::from_bits((index % 2047) << 52 | random.random::<u64>() & !(0x7ff << 52)));
        let turned = f64::from(random.random::<u32>() >> random.random_range(0..32)) * FRAC_PI_2;
        angles.extend([turned, turned + FRAC_PI_4 + random.random_range(-0.1..0.1)]);
    }
    angles
}

/// The C library's tangent is within 1 ulp of the truth. Where that leaves a doubt, arbitrary precision decides.
pub fn assert_within_two_ulp(x: f64, tangent: f64) {
    if (tangent.to_bits() as i64).abs_diff(x.tan().to_bits() as i64) > 1 {
        let (bits, mode) = (1280, RoundingMode::ToEven);
        let exact = |value: f64| BigFloat::from_f64(value, bits);
        let truth = exact(x).tan(bits, mode, &mut Consts::new().unwrap());
        let ulp = x.tan().abs() - x.tan().abs().next_down();
        let error = truth.sub(&exact(tangent), bits, mode).abs();
        assert!(error <= exact(2.0 * ulp), "tan({x:e}) came out as {tangent:e}, not {:e}", x.tan());
    }
}
