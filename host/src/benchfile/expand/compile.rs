//! Compiles each distinct recipe once, on all cores, and finds kernels in what comes out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use crate::base::arch::Arch;
use crate::base::error::Result;
use crate::base::module::Module;
use crate::benchfile::spec::kernel::{Draft, KernelSpec};
use crate::benchfile::spec::recipe::Recipe;
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Fault, choices, nearest};
use crate::code::{self, FindError, KernelFacts, ModuleFacts};
use crate::toolchain::{self, BuildOptions, Tools};

pub(super) struct Compiled(HashMap<Recipe, Result<Vec<Unit>>>);

/// One of a source's modules.
pub(crate) struct Unit {
    pub module: Arc<Module>,
    pub facts: ModuleFacts,
}

impl Compiled {
    pub fn build(recipes: HashSet<&Recipe>, arch: Arch, tools: &Tools) -> Self {
        Self(recipes.into_par_iter().map(|recipe| (recipe.clone(), units(recipe, arch, tools))).collect())
    }

    /// The kernel that `draft` launches. Its recipe must be among those built.
    pub fn find(&self, spec: &KernelSpec, draft: &Draft) -> Checked<(&Unit, &KernelFacts)> {
        let units = self.0[&draft.recipe]
            .as_ref()
            .map_err(|cause| Diagnostic::at(&spec.recipe.span, cause.to_string()))?;
        find(units, &draft.entry).map_err(|Fault { problem, cure }| {
            Diagnostic::at(&spec.entry_span, format!("{problem} in {}", draft.recipe.source.display()))
                .help(cure)
        })
    }
}

/// The first kernel that is called `entry`.
pub(crate) fn find<'a>(units: &'a [Unit], entry: &str) -> Result<(&'a Unit, &'a KernelFacts), Fault> {
    for unit in units {
        match unit.facts.find(entry) {
            Ok(kernel) => return Ok((unit, kernel)),
            Err(FindError::NotFound) => {}
            Err(FindError::Ambiguous(signatures)) => {
                let cure = format!("write one of `{}`", signatures.join("`, `"));
                return Err(Fault { problem: format!("several kernels are called `{entry}`"), cure });
            }
        }
    }
    let known = units.iter().flat_map(|unit| &unit.facts.kernels).map(|kernel| &*kernel.name);
    let mut cure = choices(entry, known.clone());
    if !entry.contains('<') && nearest(entry, known).is_none() {
        cure += &format!("; a C++ template needs its arguments, as in `{entry}<256>`");
    }
    Err(Fault { problem: format!("there is no kernel `{entry}`"), cure })
}

pub(super) fn units(recipe: &Recipe, arch: Arch, tools: &Tools) -> Result<Vec<Unit>> {
    let Recipe { source, includes, defines, flags, instance } = recipe.clone();
    let options = BuildOptions { arch, includes, defines, flags, instances: instance.into_iter().collect() };
    let modules = toolchain::load(&source, &options, tools)?.into_iter();
    modules
        .map(|module| Ok(Unit { facts: code::signatures(&module, arch, tools)?, module: Arc::new(module) }))
        .collect()
}
