//! `tan` against the C library's, which is within 1 ulp of the truth, and where that leaves a doubt
//! against arbitrary precision.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};

use astro_float::{BigFloat, Consts, RoundingMode};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use warpwatch_device::math::tan;

fn assert_close(x: f64) {
    let apart = (tan(x).to_bits() as i64).abs_diff(x.tan().to_bits() as i64);
    if apart > 1 {
        let (bits, mode) = (1280, RoundingMode::ToEven);
        let exact = |value: f64| BigFloat::from_f64(value, bits);
        let truth = exact(x).tan(bits, mode, &mut Consts::new().unwrap());
        let ulp = x.tan().abs() - x.tan().abs().next_down();
        let error = truth.sub(&exact(tan(x)), bits, mode).abs();
        assert!(error <= exact(2.0 * ulp), "tan({x:e}) = {:e}, not {:e}", tan(x), x.tan());
    }
}

#[test]
fn every_binade_is_within_two_ulp() {
    let mut random = StdRng::seed_from_u64(1);
    for exponent in 0..2047u64 {
        for _ in 0..100 {
            assert_close(f64::from_bits(exponent << 52 | random.random::<u64>() & !(0x7ff << 52)));
        }
    }
}

#[test]
fn the_ends_of_a_quadrant_are_within_two_ulp() {
    let mut random = StdRng::seed_from_u64(2);
    for _ in 0..200_000 {
        let quarters = f64::from(random.random::<u32>() >> random.random_range(0..32));
        assert_close(quarters * FRAC_PI_2);
        assert_close(quarters * FRAC_PI_2 + FRAC_PI_4 + random.random_range(-0.1..0.1));
    }
}

#[test]
fn the_double_nearest_to_a_pole_is_right() {
    assert_eq!(tan(6381956970095103.0 * 2f64.powi(797)), -2.133485385753704e18);
}

#[test]
fn zeros_keep_their_sign_and_infinity_is_nan() {
    assert_eq!(tan(-0.0).to_bits(), (-0.0f64).to_bits());
    assert!(tan(f64::INFINITY).is_nan() && tan(f64::NAN).is_nan());
}
