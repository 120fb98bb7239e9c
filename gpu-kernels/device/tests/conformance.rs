//! Kernels in cuda_std's style, on the CPU executor. `on_gpu_device_library` runs the same ones on a GPU.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each launch sizes its buffers just above")]

mod accuracy;

use sample_kernels::conformance::{self as kernels, Totals};
use sample_kernels::{printing, twins};
use warpwatch_device::atomic::AtomicF32;
use warpwatch_device::{Float4, GpuFloat, address_space, bf16, cpu, f16, thread};

fn launch(blocks: u32, threads: u32, kernel: impl Fn()) {
    cpu::launch([blocks, 1, 1], [threads, 1, 1], 256, kernel);
}

#[test]
fn threads_warps_memory_and_halves_pass_their_own_checks() {
    let mut numbers = [0; 768];
    let out = numbers.as_mut_ptr();
    cpu::launch([2, 3, 2], [8, 4, 2], 0, || unsafe { kernels::check_threads(out) });
    assert!(numbers.into_iter().eq(0..768));
    let ramp = Vec::from_iter(0..64);
    launch(2, 64, || unsafe {
        kernels::check_warps();
        kernels::check_memory(ramp.as_ptr());
        kernels::check_halves();
    });
}

#[test]
fn the_last_block_finds_every_atomic_done() {
    let mut totals = Totals::default();
    let shared = &raw mut totals;
    launch(3, 64, || unsafe { kernels::check_atomics(shared) });
    assert_eq!((totals.checked, size_of::<Totals>()), (1, 64));
}

#[test]
#[should_panic = "in thread 0"]
fn a_failed_assertion_ends_the_launch() {
    launch(1, 2, || printing::fail(41));
}

#[test]
fn a_shared_static_starts_each_block_unwritten() {
    #[address_space(shared)]
    static mut WORD: u32 = 0;
    launch(2, 1, || assert_eq!(unsafe { (&raw mut WORD).replace(thread::block_idx_x()) }, u32::MAX));
}

#[test]
fn every_function_is_within_cudas_bound() {
    let singles =
        Vec::from_iter(accuracy::arguments(3000, true).into_iter().map(|pair| pair.map(|x| x as f32)));
    let doubles = accuracy::arguments(200, false);
    assert_eq!(Vec::from_iter(accuracy::FUNCTIONS.iter().map(|function| function.name)), kernels::FUNCTIONS);
    for (number, function) in (0..).zip(accuracy::FUNCTIONS) {
        let mut single_results = singles.clone();
        let mut double_results = doubles.clone();
        let outs = (single_results.as_mut_ptr(), double_results.as_mut_ptr());
        launch(1, 1, || unsafe {
            kernels::apply_f32(outs.0, singles.len() as u32, number);
            kernels::apply_f64(outs.1, doubles.len() as u32, number);
        });
        for (&pair, [got, _]) in singles.iter().zip(single_results) {
            function.check_single(pair, got);
        }
        for (&pair, [got, _]) in doubles.iter().zip(double_results) {
            function.check_double(pair, got);
        }
    }
}

#[test]
fn results_that_a_float_can_hold_are_exact() {
    assert_eq!([GpuFloat::powf(-2.0, 3.0), GpuFloat::cbrt(27.0), GpuFloat::log10(1e5)], [-8.0, 3.0, 5.0]);
    assert_eq!(
        [GpuFloat::exp2(-1074.0), GpuFloat::log2(0.125), GpuFloat::log(1.0, 7.0)],
        [5e-324, -3.0, 0.0]
    );
    assert_eq!(
        [GpuFloat::powi(-2f32, -3), GpuFloat::powi(f32::NAN, 0), GpuFloat::exp(0.0)],
        [-0.125, 1.0, 1.0]
    );
    let quotients =
        [[7f32, 4.0], [-7.0, 4.0], [7.0, -4.0], [-7.0, -4.0]].map(|[x, y]| GpuFloat::div_euclid(x, y));
    assert_eq!(quotients, [1.0, -2.0, -1.0, 2.0]);
}

#[test]
fn halves_are_those_of_the_half_crate() {
    macro_rules! check {
        ($half:ident: $($constant:ident)*) => {
            $(assert_eq!($half::$constant.to_bits(), half::$half::$constant.to_bits());)*
            for bits in (0..=u16::MAX).filter(|&bits| !half::$half::from_bits(bits).is_nan()) {
                let value = half::$half::from_bits(bits).to_f32();
                assert_eq!($half::from_bits(bits).to_f32().to_bits(), value.to_bits());
                let between = value.midpoint(half::$half::from_bits(bits + 1).to_f32());
                for near in [value, between.next_down(), between, between.next_up(), value * 1.0004] {
                    if !near.is_nan() {
                        assert_eq!($half::from_f32(near).to_bits(), half::$half::from_f32(near).to_bits(), "{near:e}");
                    }
                }
            }
        };
    }
    check!(f16: NEG_ONE PI E EPSILON MAX MIN MIN_POSITIVE MIN_POSITIVE_SUBNORMAL NEG_INFINITY NAN);
    check!(bf16: NEG_ONE PI E EPSILON MAX MIN MIN_POSITIVE MIN_POSITIVE_SUBNORMAL NEG_INFINITY NAN);
}

#[test]
fn the_twins_of_the_benchmark_compute_what_they_say() {
    let at = |index: usize| (index % 7) as f32;
    let x = Vec::from_iter((0..4096).map(|vector| Float4(std::array::from_fn(|lane| at(4 * vector + lane)))));
    let mut y = vec![Float4::default(); x.len()];
    let out = y.as_mut_ptr();

    let sum = AtomicF32::new(0.0);
    launch(2, twins::THREADS, || unsafe { twins::reduction(x.as_ptr(), &sum) });
    assert_eq!(sum.into_inner(), (0..16384).map(at).sum());

    launch(1, twins::THREADS, || unsafe { twins::softmax(x.as_ptr(), out) });
    let total: f64 = (0..4096).map(|index| f64::from(at(index)).exp()).sum();
    assert!(
        (f64::from(unsafe { *out.add(250) }.0[1]) * total / f64::from(at(1001)).exp() - 1.0).abs() < 1e-5
    );

    let mut counts = [0; 256];
    let bins = counts.as_mut_ptr();
    launch(2, twins::THREADS, || unsafe { twins::histogram(x.as_ptr(), bins, 2) });
    for byte in (0..16384).flat_map(|index| at(index).to_le_bytes()) {
        counts[usize::from(byte)] -= 1;
    }
    assert_eq!(counts, [0; 256]);

    launch(1, twins::THREADS, || unsafe {
        twins::gemm(x.as_ptr().cast(), x.as_ptr().cast(), out.cast(), 128)
    });
    for index in (0..16384).step_by(61) {
        let product: f32 = (0..128).map(|k| at(index / 128 * 128 + k) * at(k * 128 + index % 128)).sum();
        assert_eq!(y[index / 4].0[index % 4], product);
    }
}
