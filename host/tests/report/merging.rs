//! Several files in one report.

use serde_json::{Value, json};

use crate::{Folder, assert_says, made_up};

const BLOCKS: [u32; 7] = [256, 32, 64, 96, 128, 160, 192];

fn shard(part: usize, parts: usize) -> Value {
    let mut results = made_up::results(BLOCKS.into_iter().skip(part - 1).step_by(parts).map(made_up::block));
    results["shard"] = json!([part, parts]);
    results
}

fn on(mut results: Value, model: &str, uuid: &str) -> Value {
    results["device"] = json!({ "name": model, "uuid": uuid });
    results
}

fn each(list: &Value, pointer: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn shards_come_together_in_the_order_of_the_sweep_and_are_ranked_again() {
    let merged = Folder::with(&[shard(3, 3), shard(1, 3), shard(2, 3)]).json("1.json 2.json 3.json --json -");
    assert_eq!(each(&merged["comparisons"], "/params/block"), BLOCKS.map(f64::from));
    assert_eq!(each(&merged["rankings"], "/contenders"), [7]);
    assert_eq!(merged["rankings"][0]["best"]["params"]["block"], 96.0);
    assert!(merged["shard"].is_null() && !merged["notes"].to_string().contains("missing"));
}

#[test]
fn missing_and_repeated_shards_are_said() {
    let folder = Folder::with(&[shard(1, 4), shard(3, 4), shard(1, 4)]);
    let terminal = folder.text("1.json 2.json 3.json --html page --markdown comment");
    for report in [terminal, folder.read("page"), folder.read("comment")] {
        assert_says(&report, "Shards 2, 4 of 4 are missing from copy");
        assert_says(&report, "Shard 1 of 4 is repeated: 1.json is used, and 3.json is left out");
        assert_says(&report, "Best of 4");
    }
    assert_says(&folder.text("2.json"), "shard 3 of 4 alone");
}

#[test]
fn a_shard_that_was_dealt_nothing_is_not_missing() {
    let folder = Folder::with(&(1..=8).map(|part| shard(part, 8)).collect::<Vec<_>>());
    let files = |count: u32| (1..=count).map(|part| format!("{part}.json")).collect::<Vec<_>>().join(" ");
    assert!(!folder.text(&files(8)).contains("missing"));
    assert_says(&folder.text(&files(7)), "Shard 8 of 8 is missing");
}

#[test]
fn different_models_are_ranked_apart_and_named_in_every_export() {
    let folder = Folder::with(&[shard(1, 2), on(shard(2, 2), "Model B", "card-2")]);
    let terminal =
        folder.text("1.json 2.json --json j --html h --markdown m --csv c --bencher b --nvbench n");
    for report in [&terminal, &folder.read("h"), &folder.read("m")] {
        assert_says(report, "come from different GPUs");
        assert_says(report, "Best of 4 on Model A");
        assert_says(report, "Best of 3 on Model B");
    }
    assert_eq!(folder.read("c").matches("\nModel B,card-2,").count(), 3);
    assert_eq!(folder.read("b").matches("copy on Model B/").count(), 3);
    let nvbench: Value = serde_json::from_str(&folder.read("n")).unwrap();
    assert_eq!(each(&nvbench["benchmarks"], "/states/0/device"), [0, 1]);
    assert_eq!(each(&nvbench["devices"], "/name"), ["Model A", "Model B"]);

    assert_eq!(folder.text("j"), terminal);
    assert_eq!(folder.text("j --json -"), folder.read("j"));
}

#[test]
fn cards_of_one_model_are_ranked_together_with_a_warning() {
    let folder = Folder::with(&[shard(1, 2), on(shard(2, 2), "Model A", "card-2")]);
    let report = folder.text("1.json 2.json");
    assert_says(&report, "2 different cards of one model, Model A, are ranked together (card-1, card-2)");
    assert_says(&report, "Best of 7");
}

#[test]
fn two_runs_of_one_bench_do_not_compete() {
    let folder = Folder::with(&[made_up::two_kernels(), made_up::two_kernels()]);
    let merged = folder.json("1.json 2.json 2.json --json -");
    assert_eq!(each(&merged["comparisons"], "/name")[..2], ["scale", "scale [2.json]"]);
    assert_eq!(merged["rankings"], json!([]));
}

#[test]
fn results_with_no_gpu_are_left_out_of_timed_ones() {
    let report = Folder::with(&[made_up::untimed(), made_up::two_kernels()]).text("1.json 2.json");
    assert_says(&report, "Measured on Model A");
    assert_says(&report, "Left out, since there was no GPU: 1.json");
}

#[test]
fn each_kernel_keeps_its_own_listing() {
    let merged = Folder::with(&[made_up::named("a"), made_up::named("b")]).json("1.json 2.json --json -");
    let keys = each(&merged["comparisons"], "/kernels/1/listing");
    let code: Vec<_> = keys.iter().map(|key| &merged["listings"][key.as_str().unwrap()]["sass"]).collect();
    assert_eq!(code, ["a", "a", "b", "b"]);
}
