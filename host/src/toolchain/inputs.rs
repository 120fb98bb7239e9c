//! The files that compiling a source may read, found from its text with no compiler.
//!
//! This errs towards too many: it takes both sides of an `#if`, and every folder that has a header of that name.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::output::folder_of;
use crate::base::units::Bytes;

/// A larger file is data, and names no others.
const LARGEST_SCANNED: Bytes = Bytes(64 << 20);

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

fn extension(path: &Path) -> String {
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

fn headers<'a>(
    source: &Path,
    includes: &[PathBuf],
    settings: impl IntoIterator<Item = &'a str>,
) -> Vec<PathBuf> {
    // Any word of a flag may be a folder or a header, as in `-Ifolder` and `--pre-include=a.h,b.h`.
    let words =
        settings.into_iter().flat_map(|text| text.split([' ', '=', ',', '"', '<', '>']).chain([text]));
    let words = words.map(|word| word.strip_prefix("-I").unwrap_or(word)).filter(|word| !word.is_empty());
    let words: HashSet<&Path> = words.map(Path::new).collect();
    let mut folders = vec![folder_of(source)];
    folders.extend(includes.iter().map(PathBuf::as_path));
    folders.extend(words.iter().filter(|word| word.is_dir()));

    let places = |name: &Path, own: &Path| -> Vec<PathBuf> {
        folders.iter().chain([&own]).map(|folder| folder.join(name)).collect()
    };
    let preincluded = words.iter().flat_map(|word| places(word, Path::new(".")));
    follow(preincluded.chain([source.to_owned()]).collect(), |file, text| {
        let text = text.replace("\\\r\n", "").replace("\\\n", "");
        // Not only `#include`: a `#define` may hold the name that one uses.
        let directives = text.lines().filter_map(|line| Some(line.split_once('#')?.1));
        let names = directives.flat_map(|line| quoted(line, &['"', '<', '>']));
        names.flat_map(|name| places(Path::new(name), folder_of(file))).collect()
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
