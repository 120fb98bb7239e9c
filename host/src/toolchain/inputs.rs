//! The files that compiling a source may read, found from its text with no compiler.
//!
//! This errs towards too many: it takes both sides of an `#if`, and every folder that has a header of that name.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::error::BuildError;
use crate::base::input::{self, Unreadable};
use crate::base::output::folder_of;
use crate::base::units::Bytes;

const MAX_FILE: Bytes = Bytes(512 << 20);
/// A larger file is data, and names no others.
const LARGEST_SCANNED: Bytes = Bytes(64 << 20);

pub(super) fn read(source: &Path) -> Result<Vec<u8>, BuildError> {
    input::read(source, MAX_FILE).map_err(|cause| match cause {
        Unreadable::Io(cause) => BuildError::Unreadable(cause),
        Unreadable::TooLarge(most) => BuildError::TooLarge(most),
    })
}

/// `source`, and all that it names. `settings` are the flags and the values of the defines.
pub(crate) fn files_read<'a>(
    source: &Path,
    includes: &[PathBuf],
    settings: impl IntoIterator<Item = &'a str>,
) -> Vec<PathBuf> {
    let manifest = if source.is_dir() { source.join("Cargo.toml") } else { source.to_owned() };
    let found = match extension(&manifest).as_str() {
        "toml" | "rs" => follow(vec![manifest], named_by_rust),
        "cu" | "cuh" => headers(source, includes, settings),
        _ => Vec::new(),
    };
    [vec![source.to_owned()], found].concat()
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The files among `pending`, those that they name, and so on. A pipe is left unread for the compiler.
fn follow(mut pending: Vec<PathBuf>, named_by: impl Fn(&Path, &str) -> Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some(path) = pending.pop() {
        let Some(metadata) = path.metadata().ok().filter(|metadata| metadata.is_file()) else { continue };
        // A linked file names its neighbours from where the link is.
        let Ok(folder) = folder_of(&path).canonicalize() else { continue };
        let path = folder.join(path.file_name().unwrap_or_default());
        if !seen.insert(path.clone()) {
            continue;
        }
        if metadata.len() <= LARGEST_SCANNED.0 {
            pending.extend(named_by(&path, &String::from_utf8_lossy(&fs::read(&path).unwrap_or_default())));
        }
        found.push(path);
    }
    found
}

pub(super) fn headers<'a>(
    source: &Path,
    includes: &[PathBuf],
    settings: impl IntoIterator<Item = &'a str>,
) -> Vec<PathBuf> {
    let words = paths_in(settings);
    let mut folders = vec![folder_of(source)];
    folders.extend(includes.iter().map(PathBuf::as_path));
    folders.extend(words.iter().filter(|word| word.is_dir()));

    let places = |name: &Path, own: &Path| -> Vec<PathBuf> {
        folders.iter().chain([&own]).map(|folder| folder.join(name)).collect()
    };
    let preincluded = words.iter().flat_map(|word| places(word, Path::new(".")));
    follow(preincluded.chain([source.to_owned()]).collect(), |file, text| {
        // Not only `#include`: a `#define` may hold the name that one uses.
        let directives = directives(text);
        let names = directives.iter().flat_map(|line| header_names(line));
        names.flat_map(|name| places(Path::new(name), folder_of(file))).collect()
    })
}

/// Any word of a flag may be a folder or a header, as in `-Ifolder` and `--pre-include=a.h,b.h`.
pub(super) fn paths_in<'a>(flags: impl IntoIterator<Item = &'a str>) -> HashSet<&'a Path> {
    let without_option = |word: &'a str| {
        let options = ["-I", "-L", "-isystem", "-iquote", "-idirafter", "@"];
        options.iter().find_map(|option| word.strip_prefix(option)).unwrap_or(word)
    };
    let words = flags.into_iter().flat_map(|text| text.split([' ', '=', ',', '"', '<', '>']).chain([text]));
    words
        .map(without_option)
        .filter(|word| !word.is_empty() && !word.starts_with('-'))
        .map(Path::new)
        .collect()
}

/// What follows the `#` of each line that has one.
pub(super) fn directives(text: &str) -> Vec<String> {
    let text = text.replace("\\\r\n", "").replace("\\\n", "");
    text.lines().filter_map(|line| Some(line.split_once('#')?.1.trim_start().to_owned())).collect()
}

pub(super) fn header_names(directive: &str) -> impl Iterator<Item = &str> {
    quoted(directive, &['"', '<', '>'])
}

/// Whether it includes a header whose name only a preprocessor can work out.
pub(super) fn has_computed_include(text: &str) -> bool {
    directives(text).iter().any(|directive| {
        let included = directive.strip_prefix("include").map(|rest| rest.trim_start_matches("_next"));
        let tested = directive.split("__has_include(").skip(1);
        included.into_iter().chain(tested).any(|name| !name.trim_start().starts_with(['"', '<']))
    })
}

/// What stands between each two marks.
fn quoted<'a>(line: &'a str, marks: &'a [char]) -> impl Iterator<Item = &'a str> {
    line.split(marks).skip(1).step_by(2)
}

fn named_by_rust(file: &Path, text: &str) -> Vec<PathBuf> {
    let folder = folder_of(file);
    if file.ends_with("Cargo.toml") {
        return crate_files(folder, text);
    }
    if extension(file) != "rs" {
        return Vec::new();
    }
    // `#[path]` and the `include!` family name a file in quotes.
    let mut named: Vec<_> =
        text.lines().flat_map(|line| quoted(line, &['"'])).map(|name| folder.join(name)).collect();
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    for module in words.windows(2).filter(|pair| pair[0] == "mod").map(|pair| pair[1]) {
        for home in [folder.to_owned(), file.with_extension("")] {
            named.push(home.join(format!("{module}.rs")));
            named.extend(rust_files(&home.join(module)));
        }
    }
    named
}

/// A crate's own files, its workspace's, and whatever its manifest has a `path` to.
fn crate_files(folder: &Path, manifest: &str) -> Vec<PathBuf> {
    let mut files = rust_files(&folder.join("src"));
    files.push(folder.join("build.rs"));
    for above in folder.ancestors() {
        files.extend(["Cargo.toml", "Cargo.lock", ".cargo/config.toml"].map(|name| above.join(name)));
    }
    let mut tables: Vec<toml::Table> = manifest.parse().into_iter().collect();
    while let Some(table) = tables.pop() {
        for (key, value) in table {
            match value {
                toml::Value::Table(inner) => tables.push(inner),
                toml::Value::String(path) if key == "path" || key == "build" => {
                    files.extend([folder.join(&path).join("Cargo.toml"), folder.join(&path)]);
                }
                _ => {}
            }
        }
    }
    files
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}
