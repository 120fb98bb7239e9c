//! Reads a bench file into checked comparisons, with no GPU. docs/bench-file.md defines the format.
//!
//! The text becomes a `Spec`, whose names are all resolved. Each configuration of its params gives every kernel
//! a `Draft`. Only then is anything compiled, and the drafts are checked against their kernels' signatures.

mod argument;
mod buffer;
mod compile;
mod data;
mod diagnostic;
mod document;
mod expression;
mod fill;
mod init;
mod kernel;
mod limits;
mod number;
mod params;
mod recipe;
mod reduced_work;
mod scalar;
mod shape;
mod signature;
mod spec;
mod sweep;
#[cfg(test)]
mod tests;
mod texture;
mod warnings;

use std::path::Path;

use tempfile::TempDir;

use self::diagnostic::BenchText;
pub(crate) use self::init::{Paths, init};
use self::spec::Spec;
use self::sweep::Sweep;
use self::warnings::Warnings;
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::module::Modules;
use crate::base::text::inert;
use crate::plan::Comparison;
use crate::toolchain::Tools;

pub(crate) struct Options {
    pub arch: Arch,
    /// Values that replace those in `[params]`.
    pub overrides: Vec<(String, Vec<f64>)>,
    /// Part I of N, from 1. Configurations are dealt round-robin.
    pub shard: Option<(u32, u32)>,
}

#[derive(Debug)]
pub(crate) struct Bench {
    /// One for each configuration. A refused kernel's launch is a placeholder that names no module.
    pub comparisons: Vec<Comparison>,
    pub modules: Modules,
    /// One line each, starting with the file and line.
    pub warnings: Vec<String>,
    /// Holds converted data files, so it must outlive the comparisons.
    pub _scratch: TempDir,
}

pub(crate) fn load(path: &Path, options: &Options, tools: &Tools) -> Result<Bench> {
    let file = BenchText::read(path)?;
    let scratch = tempfile::Builder::new().prefix("warpwatch").tempdir().map_err(|cause| {
        Error::Input(format!("can't make a temporary folder ({cause}); set TMPDIR to one that is writable"))
    })?;
    let mut spec = Spec::read(&file, scratch.path()).map_err(|mistake| file.error(mistake))?;
    for (name, values) in &options.overrides {
        spec.params
            .set(name, values)
            .map_err(|problem| Error::in_file(path, inert(&format!("--set: {problem}"))))?;
    }
    let total = spec.params.configurations();
    limits::check_sweep(&spec, &file).map_err(|mistake| file.error(mistake))?;
    let chosen = shard(total, options.shard)?;

    let mut sweep =
        Sweep { spec: &spec, arch: options.arch, modules: Modules::new(), warnings: Warnings::default() };
    let comparisons = sweep.comparisons(&chosen, tools).map_err(|mistake| file.error(mistake))?;
    sweep.warnings.about_params(&spec);
    sweep.warnings.about_buffers(&spec, &comparisons);
    let mut warnings = sweep.warnings.shown(&file);
    if chosen.is_empty() {
        warnings
            .push(inert(&format!("{}: this shard has none of the {total} configurations", path.display())));
    }
    Ok(Bench { comparisons, modules: sweep.modules, warnings, _scratch: scratch })
}

fn shard(configurations: usize, shard: Option<(u32, u32)>) -> Result<Vec<usize>> {
    let (part, parts) = shard.unwrap_or((1, 1));
    if !(1..=parts).contains(&part) {
        return Err(Error::Input(format!("there is no shard {part} of {parts}; they are counted from 1")));
    }
    Ok((part as usize - 1..configurations).step_by(parts as usize).collect())
}
