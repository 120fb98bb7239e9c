//! The files that a run of a bench file reads.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use crate::benchfile::spec::Spec;
use crate::toolchain;

/// The data files, and the sources with all that they name in these configurations.
pub(crate) fn of(spec: &Spec, configurations: &[usize]) -> Vec<PathBuf> {
    // A define or a flag may name a header, and another one in each configuration.
    let mut settings = IndexMap::<(&Path, &[PathBuf]), IndexSet<String>>::new();
    for kernel in &spec.kernels {
        settings.entry(kernel.recipe.paths()).or_default();
    }
    for scope in configurations.iter().filter_map(|&index| spec.params.scope(index, None).ok()) {
        for kernel in &spec.kernels {
            settings[&kernel.recipe.paths()].extend(kernel.recipe.settings(&scope));
        }
    }
    let code = settings.iter().flat_map(|(&(source, includes), settings)| {
        toolchain::files_read(source, includes, settings.iter().map(String::as_str))
    });
    spec.buffers.iter().flat_map(|buffer| buffer.files()).map(Path::to_owned).chain(code).collect()
}
