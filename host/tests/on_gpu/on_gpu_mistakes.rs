//! The kernels in tests/mistakes, which are wrong or only look it.

use cust::prelude::*;
use warpwatch::Bench;
use warpwatch::results::FindingCode::*;
use warpwatch::results::{Level, Verdict};

use super::*;

fn mistake(name: &str, status: i32) -> Comparison {
    let bench = format!("tests/mistakes/{name}.toml");
    compare(Path::new(&bench), &["--no-explain", "--max-time", "0.05"], status).comparisons.remove(0)
}

fn blamed(comparison: &Comparison) -> Vec<&str> {
    let faults = comparison.findings.iter().filter(|finding| finding.level == Level::Fault);
    let mut kernels: Vec<_> = faults.filter_map(|finding| finding.kernel.as_deref()).collect();
    kernels.dedup();
    kernels
}

#[test]
#[ignore = "needs a GPU"]
fn a_fault_is_named_with_its_kernel_and_no_other() {
    let cases = [
        (
            "write-past-end",
            "scale4_overrun",
            OutOfBounds,
            "thread 0 of block 4096 writes 12 bytes past the end of y",
        ),
        ("uninitialised-shared", "sums_unset_shared", UninitialisedRead, "mistakes.cu:88"),
        ("missing-sync-reduce", "sums_missing_barrier", Race, "mistakes.cu:76"),
        ("wrong-later", "churned_for_a_while", Stateful, "all zero"),
        ("tiny-outputs-f16", "softmax_f16_zeros", OutputsDiffer, "all zero"),
        ("tail-dropped-in-sum", "total_no_tail", OutputsDiffer, "both ends"),
        ("first-launch-only", "churned_queue", OutputsDiffer, "never written"),
        ("tail-dropped", "scale4_no_tail", OutputsDiffer, "the last 3"),
        ("mask-dropped", "mask_dropped", OutputsDiffer, "not -inf"),
        ("wrong-baseline", "scale_plus_one", OutputsDiffer, "odd one out"),
        ("relu-dropped", "scale4", InputSensitive, "fill = { random = [0, 1] }"),
        ("softmax-no-max", "softmax_no_max", InputSensitive, "200 times as large"),
        ("signed-bytes", "signed_sums", InputSensitive, "all of their bits"),
        ("missing-async-wait", "weigh_no_wait", Race, "cp.async.wait_group"),
        ("overtaken-copy", "ring_undrained", Race, "a thread writes the same address"),
        ("overtaken-bulk-copy", "waits_too_late", Race, "a thread writes the same address"),
        ("read-before-dependency-wait", "reads_before_wait", Race, "cudaGridDependencySynchronize"),
        ("race-beside-printf", "racy", Race, "__syncthreads"),
        ("missing-threadfence", "total_unfenced", Race, "__threadfence"),
    ];
    for (name, kernel, code, words) in cases {
        let comparison = mistake(name, 1);
        assert!(found(&comparison, kernel, code).contains(words), "{name}: {:?}", comparison.findings);
        assert_eq!(
            (blamed(&comparison), comparison.pairs[0].verdict),
            (vec![kernel], Verdict::Invalid),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_doubt_is_a_warning_and_a_right_kernel_has_no_fault() {
    let cases = [
        ("missing-syncwarp", "rotate_unsynced", Race),
        ("assigns-not-adds", "scale", InputSensitive),
        ("overwrites-input", "sums_in_input", InputChanged),
        ("needs-zeroed-scratch", "total_uncleared", InputChanged),
        ("all-zero-output", "blend_one_tap", WeakCheck),
    ];
    for (name, kernel, code) in cases {
        let comparison = mistake(name, 0);
        found(&comparison, kernel, code);
        assert_eq!(
            checks(&comparison),
            [if code == WeakCheck { Check::Unchecked } else { Check::Ok }; 2],
            "{name}"
        );
    }
    for name in ["right-float-atomics", "right-cancels-to-zero", "right-nan-in-both", "right-inf-in-both"] {
        assert!(mistake(name, 0).pairs[0].ratio.is_some(), "{name}");
    }
    for name in ["right-unordered", "right-grid-barrier"] {
        assert_eq!(checks(&mistake(name, 0)), [Check::Ok; 2], "{name}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_crashes_its_checks_is_not_ok_and_an_allowed_fault_is_a_warning() {
    let bench = "tests/mistakes/crashes-the-checker.toml";
    let output =
        warpwatch().args(["compare", bench, "--fail-if-slower", "2%", "--json", "-"]).output().unwrap();
    assert_ne!(checks(&results_of(&output, 1).comparisons[0])[1], Check::Ok);
    let allowed = compare(Path::new("tests/mistakes/relu-dropped.toml"), &["--allow", "input-sensitive"], 0);
    assert!(allowed.comparisons[0].pairs[0].ratio.is_some() && allowed.to_string().contains("--allow"));
}

#[test]
#[ignore = "needs a GPU"]
fn a_wrong_configuration_is_a_fault_in_a_whole_run_and_in_a_shard() {
    let bench = Path::new("tests/mistakes/wrong-configuration.toml");
    for (flags, status) in [(&[][..], 1), (&["--shard", "1/2"], 0), (&["--shard", "2/2"], 1)] {
        for comparison in compare(bench, flags, status).comparisons {
            let right = if comparison.params["items"] == 1.0 { Check::Ok } else { Check::Mismatch };
            assert_eq!(checks(&comparison), [right], "{flags:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_wrong_first_configuration_is_outvoted() {
    let source = Path::new("tests/mistakes/more.cu").canonicalize().unwrap();
    let bench = format!(
        "[params]\nn = 262144\nblock = [64, 128, 256, 512]\n[buffers]\n\
         x = {{ type = 'f32', len = '64 * n', fill = 'random' }}\ny = {{ type = 'f32', len = 'n', output = true }}\n\
         [[kernel]]\nentry = 'column_sums'\nsource = {source:?}\ngrid = 'n / block'\nblock = 'block'\n\
         args = ['x', 'y', 'u32:128 / min(block, 128)']\n"
    );
    let sweep = compare(&Folder::new().write("sweep.toml", bench), &["--no-explain"], 1);
    let all: Vec<_> = sweep.comparisons.iter().flat_map(checks).collect();
    assert_eq!(all, [Check::Mismatch, Check::Unchecked, Check::Unchecked, Check::Unchecked]);
    assert!(sweep.rankings[0].unchecked && sweep.rankings[0].best.params["block"] != 64.0);
}

#[test]
#[ignore = "needs a GPU"]
fn a_rival_that_skips_an_update_of_an_unmarked_buffer_is_not_ok() {
    let comparison = mistake("skips-update", 0);
    assert_eq!(checks(&comparison), [Check::Ok, Check::Unchecked]);
    assert!(found(&comparison, "step_forgets", WeakCheck).contains("writes momentum"));
}

/// Closures have no PTX, so these faults show only by what they do to the outputs and the guards.
#[test]
#[ignore = "needs a GPU and nvcc"]
fn the_library_finds_faults_with_no_code_to_read() {
    const N: usize = 1 << 20;
    let _context = cust::quick_init().unwrap();
    let module = mistakes_module();
    let values: Vec<_> =
        (0..N + 4).map(|index| (index as f32 * 0.618_034).fract() + index as f32 * 1e-7).collect();
    let x = DeviceBuffer::from_slice(&values).unwrap();
    // Each kernel is an entry and its blocks. Those that take no length ignore the last argument.
    let compared = |kernels: [(&str, usize); 2], n: usize, output_len: usize| {
        let y = DeviceBuffer::<f32>::zeroed(output_len).unwrap();
        let mut bench = Bench::new("mistakes");
        for (entry, blocks) in kernels {
            let (kernel, x, y) = (module.get_function(entry).unwrap(), x.as_device_ptr(), y.as_device_ptr());
            // SAFETY: the stray accesses stay within the driver's rounding of the allocation.
            bench = bench.kernel(entry, move |stream| unsafe {
                launch!(kernel<<<blocks as u32, 256, 0, stream>>>(x, y, n as u32))
            });
        }
        bench.input(&x).output(&y).any_floats().run().unwrap().comparisons.remove(0)
    };
    let overrun = compared([("scale", N / 256 + 1), ("scale4_overrun", N / 1024 + 1)], N + 1, N + 1);
    assert!(
        found(&overrun, "scale4_overrun", OutOfBounds).contains("1 to 3 elements past the end of output 1")
    );
    let overread = compared([("scale", N / 256 + 1), ("scale4", N / 1024 + 1)], N + 5, N + 5);
    assert!(found(&overread, "scale4", OutOfBounds).contains("past the end of input 1"));
    let unset = compared([("sums", N / 256), ("sums_unset_shared", N / 256)], N, N / 256);
    found(&unset, "sums_unset_shared", UninitialisedRead);
    found(
        &compared([("churned", N / 256), ("churned_for_a_while", N / 256)], N, N),
        "churned_for_a_while",
        Stateful,
    );
    found(&compared([("scale_relu", N / 256), ("scale", N / 256)], N, N), "scale", InputSensitive);
    assert_eq!(checks(&compared([("scale", N / 256), ("scale4", N / 1024)], N, N)), [Check::Ok; 2]);
    assert_eq!(x.as_host_vec().unwrap(), values);
}

#[test]
#[ignore = "needs a GPU"]
fn a_lone_kernels_configurations_are_held_to_each_other_on_other_inputs() {
    let source = Path::new("tests/mistakes/mistakes.cu").canonicalize().unwrap();
    let bench = format!(
        "[choices]\nsum = ['total_tree', 'total_no_tail']\n[params]\nn = 4194559\n[buffers]\n\
         x = {{ type = 'f32', len = 'n', fill = 'random' }}\ny = {{ type = 'f32', len = 1, fill = 0, output = true }}\n\
         [[kernel]]\nname = 'total'\nentry = '{{sum}}'\nsource = {source:?}\ngrid = 'ceil(n / 256)'\nblock = 256\n\
         args = ['x', 'y', 'u32:n']\n"
    );
    let sweep = compare(&Folder::new().write("sweep.toml", bench), &["--no-explain"], 1);
    assert!(found(&sweep.comparisons[1], "total", OutputsDiffer).contains("with sum = total_tree"));
}
