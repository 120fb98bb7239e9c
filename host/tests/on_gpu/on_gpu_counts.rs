//! Counts that follow from a kernel's source, for the forms that benches/counts has no figures from ncu for.

use warpwatch::results::Counts;

use super::*;

const ELEMENTS: u64 = 1 << 20;
const SECTORS: u64 = ELEMENTS / 8;
const WARPS: u64 = ELEMENTS / 32;

/// Of a lone kernel that takes `x` and `y`. `keys` are its entry and launch.
fn counts(source: &str, code: &str, keys: &str) -> Box<Counts> {
    let folder = Folder::new();
    folder.write(source, code);
    let bench = format!("{}\n[[kernel]]\nsource = '{source}'\n{keys}", with_x_and_y(ELEMENTS));
    let mut lone = compare(&folder.write("bench.toml", bench), &[], 0).comparisons.remove(0);
    lone.kernels.remove(0).counts.unwrap_or_else(|| panic!("{:?}", lone.notes))
}

#[test]
#[ignore = "needs a GPU"]
fn clangs_code_is_counted_exactly() {
    let keys = "entry = 'transpose'\ngrid = [32, 32]\nblock = [32, 32]\nargs = ['x', 'y', 'u32:1024']";
    let total = counts("transpose.ptx", include_str!("clang_transpose.ptx"), keys).total;
    assert_eq!([total.global_load_sectors, total.global_store_sectors], [SECTORS; 2]);
    assert_eq!([total.shared_store_wavefronts, total.shared_load_wavefronts], [WARPS, 32 * WARPS]);
    assert_eq!(total.barriers, WARPS);
}

#[test]
#[ignore = "needs a GPU of sm_90 or later"]
fn bulk_copies_are_counted_by_their_bytes() {
    let keys = "entry = 'doubled_in_bulk'\ngrid = 'n / 256'\nblock = 256\nargs = ['x', 'y']";
    let counts = counts("bulk.cu", include_str!("bulk_copy.cu"), keys);
    assert_eq!([counts.total.global_load_sectors, counts.total.global_store_sectors], [SECTORS; 2]);
    assert!(counts.uncounted.iter().any(|what| what.contains("distinct bytes")), "{:?}", counts.uncounted);
}

#[test]
#[ignore = "needs a GPU"]
fn a_warp_that_parts_for_an_access_is_whole_again_after_it() {
    let code = r#"
        __device__ __noinline__ float rooted(const float* x) { return sqrtf(*x); }
        extern "C" __global__ void parted(const float* x, float* y) {
            unsigned n = 1 << 20, step = gridDim.x * blockDim.x;
            for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += step) {
                float v = 0;
                if (i % 2) v = x[i] * rooted(x + i - 1);
                y[i] = v + 1;
            }
        }"#;
    let counts = counts("parted.cu", code, "entry = 'parted'\ngrid = 512\nblock = 256\nargs = ['x', 'y']");
    assert_eq!(counts.total.global_store_sectors, SECTORS);
    assert_eq!([counts.bytes_read.0, counts.bytes_written.0], [4 * ELEMENTS; 2]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_is_counted_although_a_probe_parts_a_product_from_its_sum() {
    let code = r#"
        extern "C" __global__ void residual(const float* x, float* y) {
            int i = blockIdx.x * 256 + threadIdx.x;
            float v = x[i], square, rest;
            asm volatile("mul.f32 %0, %1, %1;" : "=f"(square) : "f"(v));
            float same = ((const volatile float*)x)[i];
            asm volatile("sub.f32 %0, %1, %2;" : "=f"(rest) : "f"(square), "f"(__fmul_rn(same, same)));
            y[i] = 1e9f * rest;
        }"#;
    let keys = "entry = 'residual'\ngrid = 'n / 256'\nblock = 256\nargs = ['x', 'y']";
    assert_eq!(counts("residual.cu", code, keys).total.global_store_sectors, SECTORS);
}
