//! Causes, limits and levels in the reports.

use serde_json::json;

use super::made_up::{block, results, two_kernels};
use super::*;

fn cause(code: &str, share: f64, message: &str) -> Value {
    json!({ "code": code, "kernel": "old", "share": share, "evidence": "what-if", "place": null, "message": message })
}

fn explained() -> Value {
    let mut results = two_kernels();
    let comparison = &mut results["comparisons"][0];
    comparison["explain_s"] = json!(0.2);
    comparison["pairs"][0]["causes"] =
        json!([cause("a-later-cause", 0.7, "the main cause"), cause("bank-conflict", 0.01, "the decoy")]);
    comparison["pairs"][0]["reasons"] = json!(["the main cause", "the decoy"]);
    comparison["pairs"][0]["unexplained"] = json!(0.29);
    comparison["kernels"][0]["causes"] = json!([cause("barrier", 0.4, "its own cause")]);
    comparison["kernels"][1]["limits"] =
        json!([{ "resource": "dram", "share": 0.95 }, { "resource": "l1", "share": 0.9 }]);
    comparison["findings"] =
        json!([{ "code": "bank-conflict", "kernel": "old", "level": "note", "message": "the note" }]);
    results
}

#[test]
fn what_is_minor_waits_for_verbose_in_every_report_and_is_always_saved() {
    let folder = Folder::with(&[explained()]);
    for format in ["", " --markdown -", " --html -"] {
        let [plain, verbose] = ["", " -v"].map(|flag| folder.text(&format!("1.json{format}{flag}")));
        assert_says(&plain, "the main cause");
        assert_says(&plain, "29% of the gap is unexplained");
        assert_says(&plain, "DRAM 95%");
        assert_says(&verbose, "new is bound by DRAM bandwidth, at 95%");
        assert_says(&verbose, "close behind is L1");
        for minor in ["the decoy", "the note", "its own cause"] {
            assert!(verbose.contains(minor) && !plain.contains(minor), "{minor} in{format}");
        }
    }
    let saved = folder.json("1.json --json -");
    assert_eq!(
        saved["comparisons"][0]["pairs"][0]["causes"],
        explained()["comparisons"][0]["pairs"][0]["causes"]
    );
}

#[test]
fn a_kernels_main_cost_is_told_once_whether_or_not_its_rival_has_a_fault() {
    let told = |pairs: Value| {
        let mut results = explained();
        let comparison = &mut results["comparisons"][0];
        comparison["pairs"] = pairs;
        comparison["kernels"][0]["causes"] = json!([cause("bank-conflict", 0.4, "its own cause")]);
        comparison["findings"] = json!([{ "code": "bank-conflict", "kernel": "old", "level": "warning", "message": "the warning" }]);
        let report = Folder::with(&[results]).text("1.json");
        ["its own cause", "the warning"].map(|words| report.contains(words))
    };
    assert_eq!(told(json!([])), [true, false]);
    assert_eq!(told(json!([{ "baseline": "old", "candidate": "new", "verdict": "invalid" }])), [false, true]);
}

#[test]
fn a_long_sweep_says_why_its_best_wins_and_source_text_stays_text() {
    let mut sweep = [32, 64, 96, 128].map(block);
    sweep[2]["explain_s"] = json!(0.2);
    sweep[2]["win"] = json!({
        "kernel": "copy", "baseline": { "kernel": "copy", "params": { "block": 32 }, "net_us": 18.0 },
        "causes": [cause("launches", 1.0, "at `k<<<a, b>>>`")], "unexplained": 0.0,
    });
    let folder = Folder::with(&[results(sweep)]);
    assert_says(
        &folder.text("1.json"),
        "copy with block = 96 (10.00 µs) is 1.80× faster than copy with block = 32 (18.00 µs). → at `k<<<a, b>>>`",
    );
    assert_says(&folder.text("1.json --markdown -"), "at `k<<<a, b>>>`");
    assert_says(&folder.text("1.json --html -"), "at <code>k&lt;&lt;&lt;a, b&gt;&gt;&gt;</code>");
}

#[test]
fn kernels_whose_counts_leave_out_the_same_share_one_note() {
    let mut results = two_kernels();
    for kernel in results["comparisons"][0]["kernels"].as_array_mut().unwrap() {
        kernel["counts"] = json!({ "uncounted": ["the addresses of a tensor copy"] });
    }
    for report in reports(&[results]) {
        assert_says(&report, "The counts of old, new leave out the addresses of a tensor copy.");
    }
}
