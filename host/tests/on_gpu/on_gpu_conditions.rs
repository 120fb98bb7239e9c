//! Verdicts that turn on the loop: the host's pace, overlapping launches and the power limit.

use cust::prelude::*;
use warpwatch::Bench;
use warpwatch::results::{CauseCode, ConditionName, Pair, Verdict};

use super::*;

/// One block for each SM of an H100.
const N: u64 = 132 * 256;

/// Each call is a function and its arguments. The source stays where it is, so that it is compiled once.
fn called(head: &str, calls: [(&str, &str); 2], flags: &[&str], status: i32) -> Results {
    let source = Path::new("tests/on_gpu/conditions.cu").canonicalize().unwrap();
    let kernel = |(name, (function, args)): (&str, (&str, &str))| {
        format!(
            "\n[[kernel]]\nname = '{name}'\nsource = {source:?}\ncall = '{function}'\nflags = ['-lcublas']\n\
             args = [{args}, 'stream']\n"
        )
    };
    let kernels: String = ["a", "b"].into_iter().zip(calls).map(kernel).collect();
    let folder = Folder::new();
    compare(&folder.write("bench.toml", head.to_owned() + &kernels), flags, status)
}

fn verdicts(pair: &Pair) -> Vec<(ConditionName, Verdict)> {
    pair.conditions.iter().map(|each| (each.name, each.verdict)).collect()
}

#[test]
#[ignore = "needs a GPU, nvcc and cuBLAS"]
fn a_quicker_kernel_behind_a_slower_host_depends_and_fails_the_gate() {
    let calls = [
        ("works", "'x', 'y', 'i32:n', 'i32:12000', 'i32:0'"),
        ("works", "'x', 'y', 'i32:n', 'i32:3000', 'i32:80'"),
    ];
    let results = called(&with_x_and_y(N), calls, &["--fail-if-slower", "5%"], 1);
    let pair = &results.comparisons[0].pairs[0];
    assert_eq!(pair.verdict, Verdict::Depends, "{results}");
    assert_eq!(
        verdicts(pair),
        [(ConditionName::Graph, Verdict::Faster), (ConditionName::Eager, Verdict::Slower)]
    );
    assert!((80.0..100.0).contains(&results.comparisons[0].kernels[1].eager_us.unwrap().0), "{results}");

    let judged =
        called(&with_x_and_y(N), calls, &["--fail-if-slower", "5%", "--judge", "graph", "--no-explain"], 0);
    assert_eq!(judged.comparisons[0].pairs[0].verdict, Verdict::Faster, "{judged}");
}

#[test]
#[ignore = "needs a GPU of sm_90 or newer, nvcc and cuBLAS"]
fn launches_that_overlap_are_faster_for_that_reason() {
    let layers = |count| {
        let args = format!("'x', 'y', 'i32:n', 'i32:{count}'");
        called(&with_x_and_y(N), [("layers<false>", &args), ("layers<true>", &args)], &[], 0)
    };
    let many = layers(16);
    let Comparison { pairs, kernels, .. } = &many.comparisons[0];
    assert_eq!((pairs[0].verdict, pairs[0].causes[0].code), (Verdict::Faster, CauseCode::Overlap), "{many}");
    assert!(pairs[0].causes[0].share > Some(0.5), "{many}");
    assert!(kernels[1].launches.iter().all(|launch| launch.net_us.is_some()), "{many}");

    let one = layers(1);
    let pair = &one.comparisons[0].pairs[0];
    assert_eq!(pair.verdict, Verdict::Faster, "{one}");
    assert!(pair.condition(ConditionName::Eager).unwrap().ratio < Some(0.8), "{one}");
}

#[test]
#[ignore = "needs a GPU that a GEMM takes to its power limit, nvcc and cuBLAS"]
fn a_gemm_is_timed_once_its_clock_has_settled() {
    let head = "[params]\nn = 4096\n[buffers]
        a = { type = 'bf16', len = 'n * n', fill = 'normal' }
        b = { type = 'bf16', len = 'n * n', fill = 'normal' }
        c = { type = 'bf16', len = 'n * n', output = true }";
    let results = called(head, [("product", "'a', 'b', 'c', 'i32:n'"); 2], &["--no-explain"], 0);
    println!("{results}");
    let Comparison { pairs, kernels, sm_clock, .. } = &results.comparisons[0];
    assert!(kernels[0].clock_mhz.unwrap() < 0.95 * sm_clock[0].mhz, "{:?}", kernels[0].clock_mhz);
    let sustained = pairs[0].condition(ConditionName::Sustained).unwrap();
    assert!(matches!(sustained.verdict, Verdict::Same | Verdict::Unclear), "{sustained:?}");
    assert!(kernels[0].sustained_us > kernels[0].net_us, "{results}");
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn a_closure_that_hands_over_its_ptx_gets_races_and_measured_causes() {
    const SIDE: u32 = 8192;
    let ptx_of = |source| {
        let nvcc = Command::new("nvcc").args(["-ptx", "-lineinfo", source, "-o", "/dev/stdout"]).output();
        String::from_utf8(nvcc.unwrap().stdout).unwrap()
    };
    let _context = cust::quick_init().unwrap();
    let values = Vec::from_iter((0..SIDE * SIDE).map(|index| (index % 1021) as f32 / 1021.0));
    let x = DeviceBuffer::from_slice(&values).unwrap();
    let from = x.as_device_ptr();

    let ptx = ptx_of("tests/causes/causes.cu");
    let module = Module::from_ptx(&ptx, &[]).unwrap();
    let y = DeviceBuffer::<f32>::zeroed(values.len()).unwrap();
    let to = y.as_device_ptr();
    let doubles = |entry| {
        let function = module.get_function(entry).unwrap();
        // SAFETY: there is a thread for each element of both buffers.
        move |stream: &Stream| unsafe {
            launch!(function<<<SIDE * SIDE / 256, 256, 0, stream>>>(from, to, SIDE))
        }
    };
    let bench = Bench::new("doubles")
        .kernel("columns", doubles("down_columns"))
        .kernel("rows", doubles("along_rows"));
    let results = bench.ptx(&ptx).input(&x).output(&y).run().unwrap();
    let cause = &results.comparisons[0].pairs[0].causes[0];
    assert!(
        cause.code == CauseCode::Uncoalesced && cause.share > Some(0.5) && cause.place.is_some(),
        "{results}"
    );
    // What-ifs leave nothing of theirs behind.
    assert!(x.as_host_vec().unwrap() == values);
    assert!(y.as_host_vec().unwrap().into_iter().eq(values.iter().map(|value| 2.0 * value)));

    let ptx = ptx_of("tests/mistakes/mistakes.cu");
    let module = Module::from_ptx(&ptx, &[]).unwrap();
    let totals = DeviceBuffer::<f32>::zeroed(128).unwrap();
    let to = totals.as_device_ptr();
    let sums = |entry| {
        let function = module.get_function(entry).unwrap();
        // SAFETY: each block reads 256 elements and writes one.
        move |stream: &Stream| unsafe { launch!(function<<<128, 256, 0, stream>>>(from, to)) }
    };
    let bench = Bench::new("sums").kernel("right", sums("sums")).kernel("racy", sums("sums_missing_barrier"));
    let results = bench.ptx(&ptx).input(&x).output(&totals).run().unwrap();
    found(&results.comparisons[0], "racy", FindingCode::Race);
    assert_eq!(checks(&results.comparisons[0]), [Check::Ok, Check::Mismatch], "{results}");
}

#[test]
#[ignore = "needs a GPU with 40 GiB, and nvcc"]
fn beside_buffers_of_4_gib_a_copy_is_at_the_peak_and_not_above_it() {
    let folder = Folder::new();
    let keys = "grid = 'n / 1024'\nblock = 256\nargs = ['x', 'y']";
    let results = compare(&folder.bench(&with_x_and_y(1 << 30), &[("copy4", keys)]), &[], 0);
    let share = results.comparisons[0].kernels[0].bandwidth.unwrap().share_of_peak.unwrap();
    assert!((0.9..1.04).contains(&share), "{results}");
}
