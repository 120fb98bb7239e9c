use cuda_std::{bf16, f16, kernel, thread};

/// Holds the GPU's conversions to those by integer arithmetic, for each of the 65,536 values and beside its ties.
#[kernel]
pub fn check_halves() {
    macro_rules! check {
        ($half:ident, $bits:expr) => {
            let value = $half::from_bits($bits);
            same!(value.to_f32().is_nan(), value.is_nan());
            if !value.is_nan() {
                same!(value.to_f32().to_bits(), value.to_f32_const().to_bits());
                let tie = value.to_f32().to_bits() | 1 << (23 - $half::MANTISSA_DIGITS);
                for near in
                    [tie - 1, tie, tie + 1].map(f32::from_bits).into_iter().filter(|near| !near.is_nan())
                {
                    same!($half::from_f32(near).to_bits(), $half::from_f32_const(near).to_bits());
                }
                let tripled = $half::from_f64(value.to_f64() * 3.0);
                same!((value * $half::from(3u8)).to_bits(), tripled.to_bits());
            }
        };
    }
    let threads = thread::grid_dim_x() * thread::block_dim_x();
    for bits in (thread::index_1d()..1 << 16).step_by(threads as usize) {
        check!(f16, bits as u16);
        check!(bf16, bits as u16);
    }
}
