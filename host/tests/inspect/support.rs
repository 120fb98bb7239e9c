//! Runs `warpwatch inspect` as a user would.

use std::path::{Path, PathBuf};

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value;

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inspect").join(name)
}

/// Runs in the folder of fixtures, with or without the CUDA tools.
pub fn inspect(with_tools: bool, args: &[&str]) -> Outcome {
    let mut command = cargo_bin_cmd!("warpwatch");
    command.current_dir(fixture("")).env("CUDA_VISIBLE_DEVICES", "").arg("inspect").args(args);
    if !with_tools {
        command.env("WARPWATCH_CUDA", "");
    }
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    // Messages wrap, and tests shouldn't depend on where.
    let stderr = stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    Outcome { status: output.status.code().unwrap(), stdout, stderr }
}

pub fn kernels(with_tools: bool, args: &[&str]) -> Vec<Value> {
    let outcome = inspect(with_tools, &[args, &["--json", "-"]].concat());
    assert_eq!(outcome.status, 0, "{args:?}: {}", outcome.stderr);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(report["format"], 1);
    report["kernels"].as_array().unwrap().clone()
}

pub fn codes(kernel: &Value) -> Vec<&str> {
    kernel["findings"].as_array().unwrap().iter().map(|finding| finding["code"].as_str().unwrap()).collect()
}

/// The worst conflict's degree, 1 if there is none, or `None` if that is unknown.
pub fn ways(kernel: &Value) -> Option<u64> {
    let accesses = kernel["code"]["shared_accesses"].as_array().unwrap();
    let worst = accesses.iter().filter_map(|access| access["ways"].as_u64()).max();
    let all_known =
        accesses.iter().all(|access| access["unknown"].is_null() || access["unknown"] == "unreached");
    worst.filter(|&ways| ways > 1 || all_known)
}

/// Every producer's kernels get the same findings, whether or not there is machine code.
pub fn check_producers(with_tools: bool) {
    let optimised: &[(_, &[_])] = &[("spread<8>", &["bank-conflict"]), ("forgotten", &["dead-code"])];
    let debug: &[(_, &[_])] =
        &[("spread<8>", &["debug-build", "bank-conflict"]), ("forgotten", &["dead-code", "debug-build"])];
    let expected = [
        ("nvcc", optimised),
        ("nvcc-lineinfo", optimised),
        ("nvcc-debug", debug),
        ("cuobjdump", &[optimised, optimised].concat()),
        ("clang", optimised),
        ("clang-O0", debug),
        ("clang-debug", debug),
        ("triton", &[("row_sum", &[])]),
        ("numba", &[("__main__::damp", &["fp64-promotion"])]),
        ("rustc", &[("gather", &["bank-conflict"]), ("only_checks", &["dead-code"])]),
        ("rust-cuda", &[("add_one", &[])]),
    ];
    for (producer, expected) in expected {
        let found = kernels(with_tools, &[&format!("producers/{producer}.ptx")]);
        let named: Vec<_> =
            found.iter().map(|kernel| (kernel["name"].as_str().unwrap(), codes(kernel))).collect();
        let expected: Vec<_> = expected.iter().map(|&(name, codes)| (name, codes.to_vec())).collect();
        assert_eq!(named, expected, "{producer}");
        assert!(found.iter().all(|kernel| kernel["code"]["sass"].is_object() == with_tools), "{producer}");
    }
}
