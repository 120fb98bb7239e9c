//! A first bench file, guessed from a source's kernels.

mod arguments;
mod declaration;
mod guess;
mod kernel;
mod write;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::guess::Guess;
pub(crate) use self::write::Paths;
use crate::base::error::{Error, Result};
use crate::base::text::inert;
use crate::benchfile::expand::compile::{Unit, find};
use crate::benchfile::syntax::diagnostic::Fault;
use crate::benchfile::syntax::limits::MAX_ITEMS;
use crate::code::{self, KernelFacts};
use crate::toolchain::{self, BuildOptions, Tools};

const MAX_PARAMETER_BYTES: u64 = 32_764;

/// The text of a bench file for the `wanted` kernels in `path`, or for all of them.
pub(crate) fn init(
    path: &Path,
    options: BuildOptions,
    paths: &Paths,
    wanted: &[String],
    tools: &Tools,
) -> Result<String> {
    let instances = wanted.iter().filter(|name| name.contains('<')).cloned().collect();
    let options = BuildOptions { instances, ..options };
    let units = toolchain::load(path, &options, tools)?.into_iter().map(|module| {
        let facts = code::signatures(&module, code::arch_for(&module, options.arch, tools), tools)?;
        Ok(Unit { facts, module: Arc::new(module) })
    });
    let units: Vec<Unit> = units.collect::<Result<_>>()?;

    let mut entries = if wanted.is_empty() { every_entry(&units) } else { wanted.to_vec() };
    entries = entries.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect();
    if !(1..=MAX_ITEMS).contains(&entries.len()) {
        let cure =
            "name those to compare with --kernel, and a template with its arguments, as in `reduce<256>`";
        return Err(Error::in_file(path, format!("this holds {} kernels; {cure}", entries.len())));
    }
    let text = source_text(path);
    let mut guess = Guess::default();
    for entry in &entries {
        let (unit, kernel) = find(&units, entry)
            .map_err(|Fault { problem, cure }| Error::in_file(path, inert(&format!("{problem}; {cure}"))))?;
        if kernel.params.iter().map(|param| u64::from(param.bytes)).sum::<u64>() > MAX_PARAMETER_BYTES {
            let problem =
                format!("`{entry}`'s parameters are above CUDA's limit of {MAX_PARAMETER_BYTES} bytes");
            return Err(Error::in_file(path, inert(&format!("{problem}; pass large data in a buffer"))));
        }
        guess.add_kernel(entry, kernel, &unit.facts, declaration::of(kernel, &text));
    }
    Ok(write::bench_file(&guess, paths, &options))
}

/// For each kernel, the shortest name that picks it.
fn every_entry(units: &[Unit]) -> Vec<String> {
    let entry = |kernel: &KernelFacts| {
        // No source can spell an anonymous namespace.
        let names =
            [kernel.name.clone(), kernel.signature()].map(|name| name.replace("(anonymous namespace)::", ""));
        let picks_it = |name: &String| find(units, name).is_ok_and(|found| found.1.symbol == kernel.symbol);
        names.into_iter().find(picks_it).unwrap_or_else(|| kernel.symbol.clone())
    };
    units.iter().flat_map(|unit| &unit.facts.kernels).map(entry).collect()
}

/// The C++ or Rust that may declare the kernels. Compiled code has none.
fn source_text(path: &Path) -> String {
    let path = if path.ends_with("Cargo.toml") { &path.with_file_name(".") } else { path };
    let files: Vec<PathBuf> = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        _ if path.is_dir() => {
            let pattern = format!("{}/src/**/*.rs", glob::Pattern::escape(&path.to_string_lossy()));
            glob::glob(&pattern).into_iter().flatten().flatten().collect()
        }
        Some("cu" | "cuh" | "rs") => vec![path.to_owned()],
        _ => Vec::new(),
    };
    let texts = files.iter().filter_map(|file| fs::read(file).ok());
    texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect::<Vec<_>>().join("\n")
}
