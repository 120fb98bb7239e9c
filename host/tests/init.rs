//! `warpwatch init`, as a user runs it.

use std::fs;
use std::process::Output;

use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::TempDir;

fn project() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("benches")).unwrap();
    fs::write(folder.path().join("kernels.ptx"), include_str!("benchfile/kernels.ptx")).unwrap();
    folder
}

fn init(folder: &TempDir, args: &[&str]) -> Output {
    cargo_bin_cmd!("warpwatch").current_dir(folder).arg("init").args(args).output().unwrap()
}

#[track_caller]
fn assert_refused(output: Output, phrase: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains(phrase), "{message}");
}

#[test]
fn an_existing_file_is_replaced_only_by_force() {
    let folder = project();
    let bench = folder.path().join("bench.toml");
    fs::write(&bench, "mine").unwrap();
    assert_refused(init(&folder, &["kernels.ptx"]), "--force");
    assert_eq!(fs::read_to_string(&bench).unwrap(), "mine");

    assert!(init(&folder, &["kernels.ptx", "--force"]).status.success());
    assert_eq!(fs::read(&bench).unwrap(), init(&folder, &["kernels.ptx", "-o", "-"]).stdout);
}

#[test]
fn the_source_is_relative_to_the_written_file() {
    let folder = project();
    assert!(
        init(&folder, &["kernels.ptx", "-o", "benches/a.toml", "--kernel", "bounded", "scale"])
            .status
            .success()
    );
    let written: toml::Table =
        fs::read_to_string(folder.path().join("benches/a.toml")).unwrap().parse().unwrap();
    assert_eq!(written["kernel"][1]["entry"].as_str(), Some("scale"));
    assert_eq!(written["kernel"][1]["source"].as_str(), Some("../kernels.ptx"));
}

#[test]
fn bad_input_leaves_no_file() {
    let folder = project();
    assert_refused(init(&folder, &["kernels.ptx", "--kernel", "sacle"]), "did you mean `scale`?");
    assert_refused(init(&folder, &["absent.ptx"]), "absent.ptx: can't be read");
    assert_refused(init(&folder, &["kernels.ptx", "-I", "absent"]), "absent: this is not a folder");
    assert!(!folder.path().join("bench.toml").exists());
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn with_tools_the_written_file_compiles_as_the_source_did() {
    let folder = project();
    fs::create_dir(folder.path().join("my headers")).unwrap();
    fs::write(folder.path().join("my headers/scale.cuh"), "#define SCALE 2\n").unwrap();
    let source = r#"#include "scale.cuh"
        static_assert(ITEMS == 4 && FLAGGED && sizeof(LABEL) == 4, "a setting was lost");
        __global__ void twice(const REAL* x, REAL* y) { y[threadIdx.x] = SCALE * x[threadIdx.x]; }"#;
    fs::write(folder.path().join("twice.cu"), source).unwrap();
    assert_refused(init(&folder, &["twice.cu"]), "scale.cuh");

    let settings =
        ["-Imy headers", "-DITEMS=2", "-DITEMS=4", "-DREAL=double", "-DLABEL=\"a b\"", "--flag=-DFLAGGED"];
    let written = init(&folder, &[&["twice.cu", "-o", "benches/a.toml"], &settings[..]].concat());
    assert!(written.status.success(), "{written:?}");
    let bench = folder.path().join("benches/a.toml");
    assert!(fs::read_to_string(&bench).unwrap().contains("x = { type = \"f64\""));
    cargo_bin_cmd!("warpwatch").args(["compare", "--dry-run"]).arg(bench).assert().success();
}
