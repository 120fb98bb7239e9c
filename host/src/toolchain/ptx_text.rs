//! Finds the PTX modules in a file, which may be a dump with banners between them.

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::input::without_bom;
use crate::base::module::{Image, Module};

/// Text with plain line ends, and without a byte-order mark or a C string's terminator.
pub(super) fn clean(bytes: &[u8]) -> String {
    String::from_utf8_lossy(without_bom(bytes))
        .trim_end_matches('\0')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

pub(super) fn modules(path: &Path, text: &str) -> Result<Vec<Module>> {
    let mut found: Vec<(usize, String)> = Vec::new();
    let is_dump = text.lines().any(is_banner);
    let mut inside = !is_dump;
    if inside {
        found.push((1, String::new()));
    }
    for (line, number) in text.lines().zip(1..) {
        if is_dump && is_banner(line) {
            inside = false;
        } else if !inside && is_version(line) {
            // Blank lines in place of the first banner keep the first module's line numbers true.
            let start = if found.is_empty() { "\n".repeat(number - 1) } else { String::new() };
            found.push((number, start));
            inside = true;
        }
        if let Some((_, module)) = found.last_mut().filter(|_| inside) {
            // ptxas and the driver refuse anything but ASCII, even in a comment.
            module
                .extend(line.chars().map(|c| if c.is_ascii() && c != '\0' { c } else { '?' }).chain(['\n']));
        }
    }
    if !found.iter().any(|(_, module)| module.lines().any(is_version)) {
        return Err(not_ptx(path, text, is_dump));
    }
    let module = |(at, (line, text))| match at {
        0 => Module::new(path.display().to_string(), Image::Ptx(text)),
        _ => Module::new(format!("{} (the module at line {line})", path.display()), Image::Ptx(text)),
    };
    Ok(found.into_iter().enumerate().map(module).collect())
}

fn is_banner(line: &str) -> bool {
    line.starts_with("Fatbin ") || line.starts_with("member ") && line.ends_with(':')
}

fn is_version(line: &str) -> bool {
    line.rsplit("*/").next().is_some_and(|code| code.trim_start().starts_with(".version"))
}

/// The same PTX, stating another version.
pub(crate) fn restamped(ptx: &str, version: &str) -> String {
    let stamp = format!(".version {version}");
    ptx.lines().flat_map(|line| [if is_version(line) { &stamp } else { line }, "\n"]).collect()
}

fn not_ptx(path: &Path, text: &str, is_dump: bool) -> Error {
    let first =
        text.lines().zip(1..).find(|(line, _)| !line.trim().is_empty() && !line.trim().starts_with("//"));
    match first {
        _ if is_dump => Error::in_file(path, "this dump holds no PTX; make it with `cuobjdump -ptx`"),
        None => Error::in_file(path, "this file is empty, or holds only comments; generate it again"),
        Some((_, line)) => Error::Input(format!(
            "{}:{line}: this is not PTX, which starts with .version; \
             give PTX, a cubin, a fatbin, a .cu or .rs file, or a kernel crate's folder",
            path.display()
        )),
    }
}
