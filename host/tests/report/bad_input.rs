//! Files that aren't results, and destinations that would lose something.

use serde_json::json;

use crate::{Folder, assert_says, made_up};

#[test]
fn each_kind_of_bad_file_has_its_own_message() {
    let whole = made_up::two_kernels().to_string();
    let mut crowded = made_up::two_kernels();
    crowded["comparisons"][0]["kernels"] = json!(vec![json!({}); 2001]);
    let cases = [
        ("", "is empty"),
        (&whole[..whole.len() / 2], "cut short at line 1"),
        ("name = 'scale'", "not JSON"),
        ("[\"a\"]", "not results"),
        (r#"{ "format": 1, "kernels": [] }"#, "not results"),
        (r#"{ "device": null }"#, "not results"),
        (r#"{ "format": 2, "comparisons": 7 }"#, "format 2, newer than"),
        (&whole.replace("\"net_us\":5.0", "\"net_us\":\"soon\""), "damaged: invalid type: string \"soon\""),
        (r#"{ "format": 1, "comparisons": [], "shard": [3, 2] }"#, "no shard 3 of 2"),
        (&crowded.to_string(), "2001 kernels in one comparison"),
    ];
    let folder = Folder::with(&[made_up::two_kernels()]);
    for (contents, phrase) in cases {
        folder.write("bad.json", contents);
        folder.assert_refused("1.json bad.json", phrase);
        folder.assert_refused("bad.json", "bad.json: ");
    }
    folder.assert_refused("absent.json", "absent.json: can't be read");
    folder.assert_refused(".", "can't be read");
}

#[test]
fn a_huge_file_is_refused_by_its_size() {
    let folder = Folder::with(&[]);
    std::fs::File::create(folder.0.path().join("huge.json")).unwrap().set_len(1 << 31).unwrap();
    folder.assert_refused("huge.json", "at most 1 GiB");
}

#[test]
fn the_least_that_format_1_asks_for_opens_even_from_a_windows_editor() {
    let least = r#"{ "format": 1, "device": { "name": "GPU" }, "from_a_later_release": 1,
      "comparisons": [ { "name": "c", "experiment": null, "params": {}, "wall_s": 0.04,
        "kernels":  [ { "name": "b", "time_us": 8.06, "net_us": 4.92, "check": "ok" } ],
        "pairs":    [ { "baseline": "a", "candidate": "b", "ratio": 0.56, "interval": [0.55, 0.57], "verdict": "faster" } ],
        "findings": [ { "code": "bank-conflict", "kernel": "b", "message": "32 ways" } ] } ] }"#;
    let folder = Folder::with(&[]);
    folder.write("1.json", format!("\u{feff}{}", least.replace('\n', "\r\n")));
    let terminal = folder.text("1.json --html h --markdown m --csv c --bencher b --nvbench n");
    for report in [terminal, folder.read("h"), folder.read("m")] {
        assert_says(&report, "b is 1.79× faster than a");
    }
}

#[test]
fn destinations_that_collide_or_cannot_be_written_are_refused_before_anything_is() {
    let folder = Folder::with(&[made_up::two_kernels()]);
    std::os::unix::fs::symlink("1.json", folder.0.path().join("link")).unwrap();
    folder.assert_refused("1.json --csv - --html -", "--html and --csv both write to standard output");
    folder.assert_refused("1.json --csv out --html ./out", "--html and --csv both write to out;");
    folder.assert_refused("1.json --html ./1.json", "--html would overwrite this file");
    folder.assert_refused("1.json --csv link", "--csv would overwrite this file");
    folder.assert_refused("1.json --json out --csv absent/out", "absent/out: can't be written");
    assert_eq!(folder.0.path().read_dir().unwrap().count(), 2);
    assert_eq!(folder.read("1.json"), made_up::two_kernels().to_string());
}

#[test]
fn json_may_not_replace_an_input_either() {
    let folder = Folder::with(&[made_up::two_kernels(), made_up::two_kernels()]);
    folder.assert_refused("1.json 2.json --json 2.json", "--json would overwrite this file");
    assert_eq!(folder.read("2.json"), made_up::two_kernels().to_string());
}
