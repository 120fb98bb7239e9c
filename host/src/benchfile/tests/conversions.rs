//! A number reaches a function or a kernel with its value, or is refused.

use super::*;
use crate::base::element::Element::{F16, F32, F64, I32, I64, U32, U64};
use crate::benchfile::spec::scalar::converts_exactly;

#[test]
fn a_conversion_is_exact_only_if_the_value_survives() {
    let cases = [
        (I64, i32::MAX as u64, I32, true),
        (I64, 4_362_076_160, I32, false),
        (I64, -1i64 as u64, I32, true),
        (I32, u32::MAX.into(), U64, false),
        (U32, 1 << 31, I32, false),
        (I32, 1 << 24, F32, true),
        (I32, (1 << 24) + 1, F32, false),
        (U64, u64::MAX, F64, false),
        (F32, 0.5f32.to_bits().into(), F16, true),
        (F32, 1e5f32.to_bits().into(), F16, false),
        (F32, f32::NAN.to_bits().into(), F64, true),
        (F32, 0.5f32.to_bits().into(), I32, false),
    ];
    for (from, bits, to, is_exact) in cases {
        assert_eq!(converts_exactly(from, bits, to), is_exact, "{from:?} {bits} {to:?}");
    }
}

#[test]
fn a_kernel_is_not_given_an_integer_that_it_would_read_with_another_sign() {
    let folder = Folder::new();
    let header = ".version 8.0\n.target sm_75\n.address_size 64";
    folder.write(
        "kernels.ptx",
        format!("{header}\n.entry _Z5scalePfS_i(.param .u64 x, .param .u64 y, .param .u32 n) {{ ret; }}"),
    );
    folder.load(SCALE);
    folder.refuses(&edited(&[("u32:n", "u32:3000000000")]), &["as i32, which can't hold 3000000000"]);
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn with_tools_a_call_is_refused_for_the_values_that_its_parameter_cannot_hold() {
    let folder = Folder::new();
    folder.write("host.cu", "void scale(const float* x, float* y, int n) {}");
    let text = |values: &str| {
        edited(&[
            ("n = 1024", &format!("n = 1024\ncount = {values}")),
            ("kernels.ptx", "host.cu"),
            ("grid = \"n / 256\"\nblock = 256", "call = 'scale'"),
            ("u32:n", "i64:count"),
        ])
    };
    folder.refuses(
        &text("4362076160"),
        &["bench.toml:", "as i32, which can't hold 4362076160", "to 2147483647"],
    );
    let sweep = folder.load(&text("[-5, 2147483647, 2147483648]")).comparisons;
    assert_eq!(
        Vec::from_iter(sweep.iter().map(|each| each.kernels[0].left_out.is_some())),
        [false, false, true]
    );
}
