//! `run`, `compare` and `doctor` where there is no GPU. One that is present is hidden.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rayon::prelude::*;
use warpwatch::Results;
use warpwatch::results::{Check, FindingCode, Verdict};

fn command(words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpwatch"));
    command.args(words).env("CUDA_VISIBLE_DEVICES", "");
    command
}

/// Runs with no CUDA tools either.
fn warpwatch(words: &[&str]) -> Output {
    command(words).env("WARPWATCH_CUDA", "").output().unwrap()
}

fn results(output: &Output, status: i32) -> Results {
    assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(words: &[&str], cause: &str) {
    let output = warpwatch(words);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && said.contains(cause) && output.stdout.is_empty(),
        "{words:?}: {said}"
    );
}

const PAIR: &str = "../benches/timer/pair.toml";

#[test]
fn every_experiment_kernel_matches_its_reference_and_nothing_is_timed() {
    let results = results(&warpwatch(&["--json", "-"]), 0);
    assert_eq!((results.answers.len(), &results.device), (4, &None));
    for kernel in results.comparisons.iter().flat_map(|comparison| &comparison.kernels) {
        let has_output = !kernel.name.starts_with("tan_unused") && kernel.name != "tan_kept";
        assert_eq!(
            (kernel.check, kernel.time_us),
            (if has_output { Check::Ok } else { Check::Unchecked }, None),
            "{}",
            kernel.name
        );
    }
    assert!(
        results
            .comparisons
            .iter()
            .flat_map(|each| &each.findings)
            .all(|each| each.code != FindingCode::InputChanged)
    );
    let is_dead = |name| results.comparisons[1].finding(name, FindingCode::DeadCode).is_some();
    assert_eq!(["tan_unused", "tan_kept", "tan_stored"].map(is_dead), [true, false, false]);
    let report = results.to_string();
    assert!(
        report.contains("nothing was timed") && !report.contains("µs") && !report.contains("no answer"),
        "{report}"
    );
    assert!(report.lines().all(|line| line.chars().count() <= 100), "{report}");
}

#[test]
fn images_of_any_size_are_filtered_whatever_they_are_called() {
    let folder = tempfile::tempdir().unwrap();
    for (width, height, format) in [(1, 1, image::ImageFormat::Png), (5, 300, image::ImageFormat::Jpeg)] {
        let path = folder.path().join("IMAGE.PNG");
        image::GrayImage::from_fn(width, height, |x, y| image::Luma([(x * 50 + y) as u8]))
            .save_with_format(&path, format)
            .unwrap();
        let results = results(
            &warpwatch(&["run", "Launch-Order", "--image", path.to_str().unwrap(), "--json", "-"]),
            0,
        );
        assert!(results.comparisons[0].kernels.iter().all(|kernel| kernel.check == Check::Ok));
    }
}

#[test]
fn bad_input_is_reported_before_a_missing_gpu() {
    assert_refused(&["run", "--image", "Cargo.toml"], "Cargo.toml: can't be read as a PNG or JPEG");
    assert_refused(&["run", "--image-size", "70000x2"], "a side is 1 to 65536");
    assert_refused(&["run", "dead-cod"], "dead-code");
    assert_refused(&["run", "--json", "no/such/folder.json"], "can't be written");
    assert_refused(&["compare", "tests/cases/block-too-big.toml"], "limit of 1024");
    assert_refused(&["compare", PAIR, "--shard", "3/2"], "from 1/N to N/N");
    assert_refused(&["compare", PAIR, "--baseline", "Cargo.toml"], "Cargo.toml: this is not a baseline");
    assert_refused(&["compare", PAIR, "--baseline", "tests/report/format-1.json"], "no compiled kernels");
    assert_refused(&["compare", PAIR, "--save-baseline", PAIR], "would overwrite");
    assert_refused(&["compare", PAIR, "--json", PAIR], "would overwrite");
}

#[test]
fn a_denied_finding_that_the_run_could_not_show_is_refused() {
    assert_refused(&["compare", PAIR, "--deny", "spils"], "spills");
    assert_refused(&["compare", PAIR, "--dry-run", "--deny", "Input-Changed"], "by a dry run");
    assert_refused(&["compare", PAIR, "--no-explain", "--deny", "wrong-bytes"], "with --no-explain");
    assert_refused(
        &["compare", PAIR, "--dry-run", "--deny", "dead-code, spills"],
        "spills can't be decided for box_global",
    );
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn with_tools_a_denied_finding_exits_1_and_is_named() {
    let denying = |code| {
        let output = command(&["compare", "--dry-run", "tests/cases/bank-conflict.toml", "--deny", code])
            .output()
            .unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(denying("spills"), (Some(0), String::new()));
    assert_eq!(denying("spills,bank-conflict"), (Some(1), "denied: bank-conflict in flip_plain\n".into()));
}

#[test]
fn compare_needs_a_gpu_and_a_dry_run_does_not() {
    let output = warpwatch(&["compare", PAIR, "--json", "-"]);
    assert_eq!(results(&output, 3).comparisons[0].wall_s, None);
    assert!(String::from_utf8_lossy(&output.stderr).contains("no GPU"));
    let dry = results(
        &warpwatch(&[
            "compare",
            "--dry-run",
            "../benches/timer/sweep.toml",
            "--shard",
            "2/100",
            "--json",
            "-",
        ]),
        0,
    );
    assert_eq!((dry.comparisons.len(), dry.shard), (10, Some([2, 100])));
}

#[test]
fn a_format_1_baseline_still_opens() {
    let words = [
        "compare",
        "--dry-run",
        "../benches/timer/known.toml",
        "--baseline",
        "tests/baseline-format-1.json",
        "--json",
        "-",
    ];
    let pair = results(&warpwatch(&words), 0).comparisons.remove(0).pairs.remove(1);
    assert_eq!((&*pair.baseline, &*pair.candidate), ("b (baseline)", "b"));
}

#[test]
fn doctor_says_why_there_is_no_device_and_cannot_calibrate() {
    let output = warpwatch(&["doctor"]);
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("no GPU"));
    assert_eq!(warpwatch(&["doctor", "--calibrate"]).status.code(), Some(3));
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn with_tools_a_dry_run_finds_dead_code_and_conflicts() {
    let dry = |case: &str| {
        let words = ["compare", "--dry-run", &format!("tests/cases/{case}.toml"), "--json", "-"];
        results(&command(&words).output().unwrap(), 0).comparisons.remove(0)
    };
    assert_eq!(dry("dropped-result").pairs[0].verdict, Verdict::Invalid);
    let flips = dry("bank-conflict");
    assert_eq!(
        ["flip_plain", "flip_padded"].map(|name| flips.finding(name, FindingCode::BankConflict).is_some()),
        [true, false]
    );
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup --cublas"]
fn with_tools_every_example_and_benchmark_passes_a_dry_run() {
    let files = ["../examples/*/bench.toml", "../benches/*/*.toml"]
        .into_iter()
        .flat_map(|pattern| glob::glob(pattern).unwrap());
    let is_other_toml =
        |file: &PathBuf| file.ends_with("expected.toml") || file.starts_with("../benches/mutants");
    let files: Vec<_> = files.map(Result::unwrap).filter(|file| !is_other_toml(file)).collect();
    assert!(files.iter().any(|file| file.starts_with(Path::new("../examples"))));
    files.par_iter().for_each(|file| {
        let output = command(&["compare", "--dry-run"]).arg(file).output().unwrap();
        assert!(output.status.success(), "{file:?}: {}", String::from_utf8_lossy(&output.stderr));
    });
}

#[test]
fn an_emitted_module_is_the_code_that_was_read() {
    assert_eq!(
        warpwatch(&["inspect", "ptx/timing.ptx", "--emit", "-"]).stdout,
        std::fs::read("ptx/timing.ptx").unwrap()
    );
    assert_refused(&["inspect", "ptx/timing.ptx", "--emit", "ptx/timing.ptx"], "would overwrite");
    assert_refused(&["inspect", "ptx/timing.ptx", "ptx/support.ptx", "--emit", "-"], "name one file");
}
