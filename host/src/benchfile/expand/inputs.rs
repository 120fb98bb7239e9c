//! The files that a run of a bench file reads.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::configurations::Configurations;
use crate::toolchain;

/// The data files and sources of every shard, with all that the sources name in this one's configurations.
pub(crate) fn of(Configurations { specs, chosen, .. }: &Configurations) -> Vec<PathBuf> {
    // A define or a flag may name a header, and another one in each configuration.
    let mut settings = IndexMap::<(&Path, &[PathBuf]), IndexSet<String>>::new();
    for step in specs.iter().flat_map(|spec| &spec.kernels).flat_map(|kernel| &kernel.steps) {
        settings.entry(step.recipe.paths()).or_default();
    }
    for configuration in chosen {
        let spec = &specs[configuration.spec];
        let Ok(scope) = spec.params().scope(configuration.params, None) else { continue };
        for step in spec.kernels.iter().flat_map(|kernel| &kernel.steps) {
            settings[&step.recipe.paths()].extend(step.recipe.settings(&scope));
        }
    }
    let code = settings.iter().flat_map(|(&(source, includes), settings)| {
        toolchain::files_read(source, includes, settings.iter().map(String::as_str))
    });
    let buffers = specs.iter().flat_map(|spec| &spec.buffers);
    let data: IndexSet<_> = buffers.flat_map(|buffer| buffer.files()).collect();
    data.into_iter().map(Path::to_owned).chain(code).collect()
}
