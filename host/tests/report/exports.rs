//! Markdown, CSV, Bencher and nvbench, each read back by a parser.

use std::collections::HashMap;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::made_up::{self, AWKWARD_NAMES};
use crate::{Folder, assert_says, export};

fn rows(results: Value) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(export(results, "csv").as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn parsed(results: Value, format: &str) -> Value {
    serde_json::from_str(&export(results, format)).unwrap()
}

fn as_shown(name: &str) -> String {
    name.replace('\n', "\\n").replace('\u{1b}', "\\u{1b}")
}

#[test]
fn csv_has_a_row_for_each_kernel() {
    let [old, new] = &rows(made_up::two_kernels())[..] else { panic!("two kernels make two rows") };
    let cells = ["device", "kernel", "param:n", "time_us", "net_us", "baseline", "ratio", "verdict"];
    assert_eq!(cells.map(|name| &*old[name]), ["Model A", "old", "1024", "13", "10", "", "", ""]);
    assert_eq!(cells.map(|name| &*new[name]), ["Model A", "new", "1024", "8", "5", "old", "0.5", "faster"]);
}

#[test]
fn no_name_is_a_formula_in_csv() {
    for name in AWKWARD_NAMES.into_iter().chain(["+1", "-1", "@SUM(A1)", " =1", "\t=1"]) {
        let rows = rows(made_up::named(name));
        let is_formula = |cell: &&String| cell.trim_start().starts_with(['=', '+', '-', '@']);
        assert_eq!(rows.iter().flat_map(|row| row.keys().chain(row.values())).find(is_formula), None);
        assert!(rows[1]["kernel"].ends_with(&as_shown(name).replace('\t', "\\t")), "{name}");
    }
}

#[test]
fn names_stay_text_in_markdown() {
    let read = |name: &str, message: &str| {
        let markdown = export(made_up::named_saying(name, message), "markdown");
        let mut tags = Vec::new();
        let mut text = String::new();
        for event in Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
            match event {
                Event::Text(piece) => text += &piece,
                other => tags.push(format!("{other:?}")),
            }
        }
        (tags, text)
    };
    let (plain_tags, plain_text) = read("PLAIN", "WORDS");
    assert!(plain_tags.iter().any(|tag| tag.contains("TableCell")));
    for name in AWKWARD_NAMES {
        let message = name.replace('`', "");
        let text = plain_text.replace("PLAIN", &as_shown(name)).replace("WORDS", &as_shown(&message));
        assert_eq!(read(name, &message), (plain_tags.clone(), text));
    }
}

#[test]
fn markdown_notifies_nobody_and_sets_quoted_code_as_code() {
    let markdown = export(made_up::named_saying("@octocat", "Ask @team about `x[i] * 2`."), "markdown");
    assert!(!markdown.contains("@octocat") && !markdown.contains("@team"), "{markdown}");
    assert!(Parser::new(&markdown).any(|event| event == Event::Code("x[i] * 2".into())), "{markdown}");
}

#[test]
fn control_and_direction_characters_are_escaped_in_every_export() {
    let folder = Folder::with(&[made_up::named("a\u{202e}b\u{2066}c\u{7}d\u{85}e")]);
    let terminal = folder.text("1.json --html h --markdown m --csv c --bencher b --nvbench n");
    for report in ["h", "m", "c", "b", "n"].map(|file| folder.read(file)).into_iter().chain([terminal]) {
        assert!(!report.contains(['\u{202e}', '\u{2066}', '\u{7}', '\u{85}']), "{report}");
        assert_says(&report.replace('\\', ""), "au{202e}bu{2066}cu{7}du{85}e");
    }
}

#[test]
fn a_diff_cannot_leave_its_fence() {
    let mut results = made_up::two_kernels();
    results["comparisons"][0]["pairs"][0]["code_diff"] = json!("- FADD\n````\n<b>\n+ FFMA");
    let markdown = export(results, "markdown");
    let mut from_fence =
        Parser::new(&markdown).skip_while(|it| !matches!(it, Event::Start(Tag::CodeBlock(_))));
    assert_eq!(from_fence.nth(1), Some(Event::Text("- FADD\n````\n<b>\n+ FFMA\n".into())));
}

#[test]
fn markdown_fits_a_comment() {
    let kernels = [made_up::kernel("old", 10.0), made_up::kernel("new", 5.0)];
    let many = (0..400).map(|index| made_up::comparison(&format!("bench {index}"), json!({}), &kernels));
    let markdown = export(made_up::results(many), "markdown");
    assert!(markdown.len() < 65_536);
    assert_says(&markdown, "doesn't fit a comment");
}

#[test]
fn bencher_gets_net_nanoseconds() {
    let metrics = parsed(made_up::two_kernels(), "bencher");
    let expected = json!({ "value": 5000.0, "lower_value": 4980.0, "upper_value": 5020.0 });
    assert_eq!(metrics["scale/new/n = 1024"], json!({ "latency": expected }));
}

#[test]
fn nvbench_gets_seconds_as_measured() {
    let document = parsed(made_up::two_kernels(), "nvbench");
    let state = &document["benchmarks"][0]["states"][1];
    assert_eq!(state["name"], "Device=0 Kernel=new n=1024");
    let figure = |tag: &str| -> f64 {
        let summary = state["summaries"].as_array().unwrap().iter().find(|it| it["tag"] == tag).unwrap();
        summary["data"][0]["value"].as_str().unwrap().parse().unwrap()
    };
    assert_eq!(figure("nv/cold/time/gpu/median"), (5.0 + made_up::FLOOR_US) / 1e6);
    assert_eq!(figure("nv/cold/sm_clock_rate/mean"), 1.98e9);
}

#[test]
fn flawed_kernels_are_never_exported_as_valid_times() {
    let metrics = parsed(made_up::flawed(), "bencher");
    assert_eq!(metrics.as_object().unwrap().keys().collect::<Vec<_>>(), ["flawed/sound"]);

    let flaws = ["outputs differ", "dead code", "failed", "refused"];
    let document = parsed(made_up::flawed(), "nvbench");
    let states = document["benchmarks"][0]["states"].as_array().unwrap();
    assert_eq!((states.len(), &states[0]["is_skipped"]), (5, &json!(false)));
    for (state, flaw) in states[1..].iter().zip(flaws) {
        assert_eq!(
            [&state["is_skipped"], &state["skip_reason"], &state["summaries"]],
            [&json!(true), &json!(flaw), &json!([])]
        );
    }
    assert_eq!(rows(made_up::flawed())[1..].iter().map(|row| &row["invalid"]).collect::<Vec<_>>(), flaws);
}

#[test]
fn with_no_gpu_no_export_has_a_time() {
    assert_eq!(parsed(made_up::untimed(), "bencher"), json!({}));
    assert_eq!(parsed(made_up::untimed(), "nvbench")["benchmarks"], json!([]));
    assert_eq!(rows(made_up::untimed())[0]["time_us"], "");
    assert_says(&export(made_up::untimed(), "markdown"), "nothing was timed");
    assert_says(&export(made_up::untimed(), "html"), "nothing was timed");
}
