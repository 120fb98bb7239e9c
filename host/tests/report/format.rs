//! The published schema, and the promise that a format 1 file keeps opening.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::later_words::from_later;
use crate::{Folder, conditions, export, made_up};

const SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/results.schema.json");

/// Measured on an H100, and then trimmed. It never changes.
pub fn fixture() -> Value {
    serde_json::from_str(include_str!("format-1.json")).unwrap()
}

#[test]
fn the_published_schema_is_current() {
    let current = serde_json::to_string_pretty(&schemars::schema_for!(warpwatch::Results)).unwrap() + "\n";
    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("results.schema.json");
    fs::write(&fresh, &current).unwrap();
    let published = fs::read_to_string(SCHEMA).unwrap();
    assert!(published == current, "the schema is stale; run: cp {} docs/", fresh.display());
}

#[test]
fn the_reference_has_a_row_for_each_cause_and_each_finding() {
    let reference = fs::read_to_string(Path::new(SCHEMA).with_file_name("reference.md")).unwrap();
    let (causes, findings) = reference.split_once("## Faults").unwrap();
    let schema = schemars::schema_for!(warpwatch::Results).to_value();
    for (kind, tables) in [("CauseCode", causes), ("FindingCode", findings)] {
        let codes = schema["$defs"][kind]["anyOf"].as_array().unwrap();
        for code in codes.iter().filter_map(|code| code["const"].as_str()) {
            assert_eq!(tables.matches(&format!("\n| `{code}` |")).count(), 1, "{code}");
        }
    }
}

#[test]
fn real_and_merged_results_meet_the_schema() {
    let mut schemas = boon::Schemas::new();
    let schema = boon::Compiler::new().compile(SCHEMA, &mut schemas).unwrap();
    let merged = Folder::with(&[fixture(), made_up::flawed()]).json("1.json 2.json --json -");
    for results in old_files().into_iter().chain([
        merged,
        made_up::untimed(),
        from_later("later"),
        conditions::depends(),
    ]) {
        schemas.validate(&results, schema).unwrap_or_else(|problem| panic!("{problem:#}"));
    }
    let mut wrong = fixture();
    wrong["comparisons"][0]["kernels"][0]["check"] = json!(7);
    assert!(schemas.validate(&wrong, schema).is_err());
}

/// The JSON pointer of every value that holds no other.
pub fn leaves(value: &Value) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it)).collect()
        }
        Value::Array(items) => items.iter().enumerate().map(|(index, it)| (index.to_string(), it)).collect(),
        _ => Vec::new(),
    };
    if children.is_empty() {
        return vec![String::new()];
    }
    let below =
        |(step, child): (String, &Value)| leaves(child).into_iter().map(move |rest| format!("/{step}{rest}"));
    children.into_iter().flat_map(below).collect()
}

/// The fixture, and the files that earlier versions saved. None of them ever changes.
fn old_files() -> Vec<Value> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved")).unwrap();
    let saved = folder.map(|file| serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap());
    let all: Vec<Value> = saved.chain([fixture()]).collect();
    assert!(all.iter().any(|file| file["stored"].is_object()));
    all
}

#[test]
fn every_field_of_format_1_survives_opening_and_saving() {
    for before in old_files() {
        let after: Value = export(before.clone(), "json").parse().unwrap();
        // The gate's own tests hold a baseline's kernels to the same.
        for field in leaves(&before).into_iter().filter(|field| !field.starts_with("/stored/")) {
            assert_eq!(after.pointer(&field), before.pointer(&field), "{field}");
        }
    }
}

#[test]
fn an_old_files_causes_are_each_told_once_although_its_reasons_repeat_them() {
    let mut told = 0;
    for file in old_files().into_iter().filter(|file| file["comparisons"].as_array().unwrap().len() == 1) {
        let folder = Folder::with(std::slice::from_ref(&file));
        let report = folder.text("1.json -v --html h --markdown m --csv c --bencher b --nvbench n");
        let report = Vec::from_iter(report.split_whitespace()).join(" ");
        for pair in file["comparisons"][0]["pairs"].as_array().unwrap() {
            for cause in pair["causes"].as_array().unwrap() {
                assert_eq!(report.matches(cause["message"].as_str().unwrap()).count(), 1, "{report}");
                told += 1;
            }
        }
    }
    assert!(told > 0);
}
