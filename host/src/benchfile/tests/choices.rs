use std::fs;

use super::{BenchFile, Folder, Options, SCALE, bytes, edited, fixtures, loaded, options, refused};
use crate::base::element::Element;
use crate::benchfile::Bench;
use crate::plan::Reference;

fn choosing(choices: &str, edits: &[(&str, &str)]) -> String {
    format!("[choices]\n{choices}\n{}", edited(edits))
}

fn settings(bench: &Bench) -> Vec<String> {
    bench.comparisons.iter().map(|comparison| comparison.setting()).collect()
}

/// Two data files, and two copies of the code.
fn with_files() -> (Folder, String) {
    let folder = Folder::new();
    for name in ["dense", "sparse"] {
        folder.write_npy(&format!("{name}.npy"), ("<f8", "False", "1024,"), &[0; 8192]);
    }
    for name in ["old", "new"] {
        folder.write(&format!("{name}.ptx"), fs::read(fixtures().join("benchfile/kernels.ptx")).unwrap());
    }
    let edits = [("kernels.ptx", "{code}.ptx"), ("\"random\"", "'{data}.npy'")];
    (folder, choosing("code = ['old', 'new']\ndata = ['dense', 'sparse']", &edits))
}

#[test]
fn data_makes_another_problem_and_sources_compete() {
    let (folder, text) = with_files();
    let bench = folder.load(&text);
    let words: Vec<_> = bench.comparisons.iter().map(|it| [&it.labels["data"], &it.labels["code"]]).collect();
    assert_eq!(words, [["dense", "old"], ["dense", "new"], ["sparse", "old"], ["sparse", "new"]]);
    assert_eq!(Vec::from_iter(bench.comparisons[2].problem_labels.values()), ["sparse"]);
    let fill = |index: usize| &bench.comparisons[index].buffers[0].fill;
    assert!(fill(0) == fill(1) && fill(1) != fill(2), "each file is converted once");
}

#[test]
fn every_chosen_file_is_an_input_in_every_shard() {
    let (folder, text) = with_files();
    let options = Options { shard: Some((1, 4)), ..options() };
    let inputs = BenchFile::read(&folder.write("bench.toml", text), &options).unwrap().inputs();
    for name in ["dense.npy", "sparse.npy", "old.ptx", "new.ptx"] {
        assert!(inputs.iter().any(|path| path.ends_with(name)), "{name} is not in {inputs:?}");
    }
}

#[test]
fn a_word_is_a_type_or_an_entry_but_never_a_kernels_name() {
    let edits = [("\"f32\"", "'{t}'"), ("u32:n", "{t}:2"), ("name = \"scale\"", "entry = '{k}'")];
    let bench = loaded(&choosing("t = ['u32', 'i32']\nk = 'scale'", &edits));
    let second = &bench.comparisons[1];
    assert_eq!((second.buffers[0].element, &*second.kernels[0].name), (Element::I32, "{k}"));
    assert_eq!(second.kernels[0].work.listed()[0].entry, "scale");
    assert_eq!(second.kernels[0].work.listed()[0].args[2], bytes(2i32.to_le_bytes()));
}

#[test]
fn words_are_replaced_from_the_command_line() {
    let (folder, text) = with_files();
    let set = |name: &str, word: &str| {
        folder.load_with(&text, &Options { overrides: vec![(name.into(), vec![word.into()])], ..options() })
    };
    assert_eq!(settings(&set("code", "kernels").unwrap())[1], "code = kernels, data = sparse, n = 1024");
    assert!(set("n", "many").unwrap_err().to_string().contains("finite numbers"));
    assert!(set("dta", "x").unwrap_err().to_string().contains("did you mean `data`?"));
}

#[test]
fn a_bad_choice_is_explained() {
    for (choices, phrase) in [
        ("t = []", "has no words"),
        ("t = [1, 2]", "goes in [params]"),
        ("t = ['f32', 'f32']", "twice"),
        ("t = ['{n}']", "braces"),
        ("n = ['a']", "both a choice and a param"),
        ("t = ['f32', 'float']", "with t = float"),
    ] {
        refused(&choosing(choices, &[("\"f32\"", "'{t}'")]), &[phrase]);
    }
    assert!(loaded(&choosing("t = ['a']", &[])).warnings[0].contains("nothing uses"));
}

#[test]
fn words_count_towards_the_limits() {
    let many: String = (0..20).map(|index| format!("c{index} = ['a', 'b']\n")).collect();
    refused(&choosing(&many, &[]), &["too large", "[choices]"]);
    let long = format!("w = '{}'", "w".repeat(1000));
    refused(&choosing(&long, &[("kernels.ptx", &"{w}".repeat(320_000))]), &["the limit is 3000000"]);
}

#[test]
fn a_ladder_is_judged_step_by_step_and_a_step_may_go_unchecked() {
    let kernel = &SCALE[SCALE.find("[[kernel]]").unwrap()..];
    let step = |name| kernel.replace("name =", &format!("name = '{name}'\nentry ="));
    let text = format!("against = 'Previous'\n{SCALE}check = false\n{}{}", step("b"), step("c"));
    let bench = loaded(&text);
    let kernels: Vec<_> =
        bench.comparisons[0].kernels.iter().map(|it| (it.against, it.reference.clone())).collect();
    assert_eq!(
        kernels,
        [(None, Reference::Nothing), (Some(0), Reference::Shared), (Some(1), Reference::Shared)]
    );
    refused(&text.replace("Previous", "previus"), &["did you mean `previous`?"]);
}
