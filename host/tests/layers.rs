//! A module of `host/src` imports only from the layers above its own, which also rules out circles.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const LAYERS: [&[&str]; 8] = [
    &["base"],
    &["results", "plan", "ptx"],
    &["stats", "code", "instrument"],
    &["toolchain", "measure", "check", "explain"],
    &["gpu", "cpu", "diagnose", "benchfile"],
    &["session", "report"],
    &["bench", "gate", "experiments", "doctor"],
    &["cli"],
];

/// Crates that only some modules may name. The library's own API takes cust's types.
const CONFINED: [(&str, &[&str]); 3] =
    [("cust", &["gpu", "bench"]), ("clap", &["cli"]), ("indicatif", &["cli"])];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each Rust file in a folder of `src`, with its code less its comments.
fn files() -> BTreeMap<PathBuf, String> {
    let paths =
        glob::glob(&format!("{}/*/**/*.rs", glob::Pattern::escape(source().to_str().unwrap()))).unwrap();
    let code = |path: &Path| {
        let text = std::fs::read_to_string(path).unwrap();
        text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
    };
    paths.flatten().map(|path| (path.strip_prefix(source()).unwrap().to_owned(), code(&path))).collect()
}

fn module_of(file: &Path) -> &str {
    file.iter().next().unwrap().to_str().unwrap()
}

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// What follows each `prefix` that starts a path.
fn names_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let starts =
        code.match_indices(prefix).filter(move |(at, _)| !code[..*at].ends_with(|c| is_name(c) || c == ':'));
    starts.map(move |(at, _)| code[at + prefix.len()..].split(|c| !is_name(c)).next().unwrap())
}

/// The imports of a file that break the rule. `crate::{…}` and the crate root's own names count as breaking it.
fn broken_imports<'a>(file: &Path, code: &'a str, climb: &'a str) -> BTreeSet<&'a str> {
    let own = module_of(file);
    // A test module inside the file is one level deeper, so `super` there needn't reach the root.
    let climbing = names_after(code, climb).filter(|name| layer_of(name).is_some());
    let is_allowed =
        |name: &str| name == own || layer_of(name).is_some_and(|layer| Some(layer) < layer_of(own));
    names_after(code, "crate::").chain(climbing).filter(|name| !is_allowed(name)).collect()
}

/// The `super::`s that lead from a file to the crate's root.
fn climb_to_root(file: &Path) -> String {
    "super::".repeat(file.iter().count() - usize::from(file.ends_with("mod.rs")))
}

#[test]
fn imports_go_only_to_the_layers_above() {
    let mut broken = Vec::new();
    for (file, code) in files() {
        assert!(layer_of(module_of(&file)).is_some(), "{} is in no layer", file.display());
        let climb = climb_to_root(&file);
        let names = broken_imports(&file, &code, &climb);
        broken.extend(names.iter().map(|name| format!("{} imports crate::{name}", file.display())));
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_rule_catches_upward_sideways_and_climbing_imports() {
    let file = Path::new("gpu/mod.rs");
    let code =
        "use crate::base::x; use crate::gpu::y; use crate::cli::z; crate::cpu::f(); use super::session::w;";
    assert_eq!(Vec::from_iter(broken_imports(file, code, &climb_to_root(file))), ["cli", "cpu", "session"]);
}

#[test]
fn the_driver_and_the_terminal_stay_in_their_modules() {
    for (file, code) in files() {
        for (name, homes) in CONFINED {
            let is_named = names_after(&code, &format!("{name}::")).next().is_some();
            assert!(!is_named || homes.contains(&module_of(&file)), "{} uses {name}", file.display());
        }
    }
}

#[test]
fn only_the_two_roots_lie_loose() {
    let entries = std::fs::read_dir(source()).unwrap().flatten().filter(|entry| entry.path().is_file());
    let loose: BTreeSet<_> = entries.map(|entry| entry.file_name()).collect();
    assert_eq!(Vec::from_iter(loose), ["lib.rs", "main.rs"]);
}

/// The parts of `benchfile`. Each imports only from those before it.
const BENCHFILE: [&str; 4] = ["syntax", "spec", "expand", "init"];

/// The names that follow `prefix`, less the file's own tests, which start from one level deeper.
fn imported<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    names_after(code.split("#[cfg(test)]").next().unwrap(), prefix)
}

#[test]
fn a_bench_file_goes_from_syntax_to_spec_to_expansion() {
    for (index, part) in BENCHFILE.into_iter().enumerate() {
        let folder = Path::new("benchfile").join(part);
        let own: Vec<_> = files().into_iter().filter(|(file, _)| file.starts_with(&folder)).collect();
        assert!(!own.is_empty(), "there is no {}", folder.display());
        for (file, code) in own {
            let climb = if file.ends_with("mod.rs") { "super::" } else { "super::super::" };
            for name in imported(&code, "crate::benchfile::").chain(imported(&code, climb)) {
                assert!(BENCHFILE[..index].contains(&name), "{} imports benchfile::{name}", file.display());
            }
        }
    }
}

#[test]
fn the_files_of_a_bench_file_part_and_of_the_gate_form_no_circle() {
    let files = files();
    let parts = BENCHFILE.map(|part| Path::new("benchfile").join(part));
    for folder in parts.iter().map(PathBuf::as_path).chain([Path::new("gate")]) {
        let is_part = |file: &Path| !file.ends_with("mod.rs") && !file.ends_with("tests.rs");
        let own = files.iter().filter(|(file, _)| file.parent() == Some(folder) && is_part(file));
        let mut waiting: BTreeMap<&str, Vec<&str>> = own
            .map(|(file, code)| {
                (file.file_stem().unwrap().to_str().unwrap(), imported(code, "super::").collect())
            })
            .collect();
        // A file is placed once all that it imports has been. A name of mod.rs never is, since that imports them all.
        let mut placed = BTreeSet::new();
        while let Some((&name, _)) =
            waiting.iter().find(|(_, needs)| needs.iter().all(|need| placed.contains(need)))
        {
            waiting.remove(name);
            placed.insert(name);
        }
        assert!(waiting.is_empty(), "a circle in {}: {waiting:?}", folder.display());
    }
}
