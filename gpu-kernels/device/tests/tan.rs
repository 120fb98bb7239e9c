//! The accuracy of `tan`.

mod tangent;

use warpwatch_device::math::tan;

#[test]
fn tan_is_within_two_ulp_over_the_whole_range() {
    tangent::hard_angles(600_000).into_iter().for_each(|x| tangent::assert_within_two_ulp(x, tan(x)));
}

#[test]
fn zeros_keep_their_sign_and_infinity_is_nan() {
    assert_eq!(tan(-0.0).to_bits(), (-0.0f64).to_bits());
    assert!(tan(f64::INFINITY).is_nan() && tan(f64::NAN).is_nan());
}
