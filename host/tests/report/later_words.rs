//! Results from a later release, whose codes and classes this one doesn't know.

use serde_json::{Value, json};

use crate::format::leaves;
use crate::{Folder, assert_says, export, made_up};

/// Has an unknown word wherever format 1 has a list of words.
pub fn from_later(name: &str) -> Value {
    let word = |kind: &str| format!("{name}-{kind}");
    let mut results = made_up::two_kernels();
    let comparison = &mut results["comparisons"][0];
    comparison["name"] = json!(name);
    comparison["params"] = json!({});
    comparison["cache"] = json!(word("cache"));
    comparison["pairs"][0]["verdict"] = json!(word("verdict"));
    comparison["findings"] = json!([
        { "code": word("code"), "kernel": "new", "message": "The first message." },
        { "code": word("other-code"), "kernel": "new", "message": "The second message." },
    ]);
    let kernel = &mut comparison["kernels"][1];
    kernel["check"] = json!(word("check"));
    kernel["occupancy"] =
        json!({ "blocks_per_sm": 1, "warps_per_sm": 8, "max_warps": 64, "limiter": word("limiter") });
    kernel["code"] = json!({
        "shared_bytes": 0, "local_bytes": 0, "barriers": 0,
        "sass": {
            "count": 6, "mix": { "fp32": 1, word("class"): 2, word("other-class"): 3 },
            "global_loads": [], "global_stores": [], "loop_count": 0, "loops": [],
        },
        "shared_accesses": [{ "opcode": "LDS", "place": "a.cu:1", "count": 1, "bytes": 4, "unknown": word("why") }],
    });
    results
}

#[test]
fn unknown_words_are_written_back_alone_and_merged() {
    let files = [from_later("one"), from_later("two")];
    let folder = Folder::with(&files);
    let alone = folder.json("2.json --json -");
    let merged = folder.json("1.json 2.json --json -");
    let [one, two] = files.each_ref().map(|file| &file["comparisons"][0]);
    let saved = [&alone["comparisons"][0], &merged["comparisons"][0], &merged["comparisons"][1]];
    for (before, after) in [two, one, two].into_iter().zip(saved) {
        for field in leaves(before) {
            assert_eq!(after.pointer(&field), before.pointer(&field), "{field}");
        }
    }
}

#[test]
fn reports_show_unknown_words_with_their_messages() {
    let folder = Folder::with(&[from_later("later")]);
    let terminal = folder.text("1.json --html h --markdown m --csv c --bencher b --nvbench n");
    for report in [terminal, folder.read("h"), folder.read("m")] {
        for phrase in ["later-code", "first message", "second message", "later-verdict", "later-cache"] {
            assert_says(&report, phrase);
        }
    }
    assert_says(&folder.read("h"), "2 later-class");
    assert_says(&folder.read("c"), "later-check");
}

#[test]
fn unknown_caches_are_not_taken_for_one_another() {
    let with_cache = |cache: &str| {
        let mut results = made_up::two_kernels();
        results["comparisons"][0]["cache"] = json!(cache);
        results
    };
    let report = Folder::with(&["cold", "tepid", "frozen"].map(with_cache)).text("1.json 2.json 3.json");
    assert!(!report.contains("repeats what"), "{report}");
    assert_says(&report, "tepid cache");
    assert_says(&report, "frozen cache");
}

#[test]
fn an_unknown_word_cannot_carry_markup_into_a_report() {
    let results = from_later("<img src=x>\u{1b}[31m");
    for format in ["markdown", "html", "csv"] {
        let mut plain = results.clone();
        plain["comparisons"][0]["name"] = json!("plain");
        let report = export(plain, format);
        assert!(!report.contains("<img") && !report.contains('\u{1b}'), "{report}");
    }
}
