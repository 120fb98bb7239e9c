//! Tensor-core work against its peak, and the fp8 types against CUDA's own.

use warpwatch::results::{Check, FindingCode, Peak};

use crate::{Folder, checks, compare};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("kernels.cu", include_str!("tensor.cu"));
    folder
}

#[test]
#[ignore = "needs a GPU"]
fn a_bf16_gemm_reads_as_a_share_of_the_tensor_peak() {
    let folder = folder();
    let head = "flops = '2 * n * n * n'\n[params]\nn = 1024\n[buffers]
        a = { type = 'bf16', len = 'n * n', fill = 'normal' }
        b = { type = 'bf16', len = 'n * n', fill = 'normal' }
        c = { type = 'f32', len = 'n * n', output = true }";
    let keys = "grid = 'n * n / 1024'\nblock = 128\nargs = ['a', 'b', 'c', 'i32:n']";
    let results = compare(&folder.bench(head, &[("gemm", keys)]), &[], 0);
    let peaks = results.device.as_ref().and_then(|device| device.peaks).unwrap();
    let tensor = peaks.tensor.unwrap();
    let rates = [tensor.tf32_gflop_per_s, tensor.bits_16_gflop_per_s, tensor.bits_8_gflop_per_s];
    let rates = rates.map(|rate| rate.unwrap_or_else(|| panic!("{peaks:?}")));
    assert!(rates.is_sorted() && (1.5..40.0).contains(&(rates[1] / peaks.fp32_gflop_per_s)), "{peaks:?}");
    let comparison = &results.comparisons[0];
    let rate = comparison.kernels[0].arithmetic.unwrap();
    assert_eq!(rate.peak, Some(Peak::Tensor16));
    assert!((0.01..1.0).contains(&rate.share_of_peak.unwrap()), "{rate:?}");
    assert!(comparison.finding("gemm", FindingCode::AbovePeak).is_none());
}

#[test]
#[ignore = "needs a GPU"]
fn fp8_buffers_round_as_cuda_does() {
    let folder = folder();
    folder.write("counts.bin", (0..100u8).cycle().take(4096).collect::<Vec<_>>());
    for name in ["f8e4m3", "f8e5m2"] {
        let head = format!(
            "[params]\nn = 4096\n[buffers]
            wide = {{ type = 'f32', len = 'n', fill = {{ ramp = [-16, 0.0078125] }} }}
            narrow = {{ type = '{name}', len = 'n', fill = {{ ramp = [-16, 0.0078125] }} }}
            back = {{ type = '{name}', len = 'n', output = true }}
            agrees = {{ type = 'u8', len = 'n', output = true, expected = 'counts.bin' }}"
        );
        let keys = format!("args = ['wide', 'narrow', '{name}:1', 'back', 'agrees']");
        let results = compare(&folder.bench(&head, &[(name, &keys)]), &[], 0);
        assert_eq!(checks(&results.comparisons[0]), [Check::Ok], "{name}");
    }
}
