//! Compiles each distinct recipe once, on all cores, and finds kernels in what comes out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rayon::iter::Either;
use rayon::prelude::*;

use crate::base::arch::Arch;
use crate::base::error::Result;
use crate::base::module::Module;
use crate::benchfile::spec::recipe::Recipe;
use crate::benchfile::spec::step::{Step, StepSpec};
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Fault, choices, nearest};
use crate::code::{self, FindError, KernelFacts, ModuleFacts};
use crate::toolchain::{self, BuildOptions, CALL_SITE, HostLibrary, Tools};

pub(super) struct Compiled {
    units: HashMap<Recipe, Result<Vec<Unit>>>,
    libraries: HashMap<Recipe, Result<Library>>,
}

/// A host function, and the PTX of the kernels beside it.
pub(super) struct Library {
    pub library: Arc<Module>,
    pub code: Option<Arc<Module>>,
}

/// One of a source's modules.
pub(crate) struct Unit {
    pub module: Arc<Module>,
    pub facts: ModuleFacts,
}

impl Compiled {
    pub fn build(recipes: HashSet<&Recipe>, arch: Arch, tools: &Tools) -> Self {
        let build = |recipe: &Recipe| match &recipe.call {
            None => Either::Left((recipe.clone(), units(recipe, arch, tools))),
            Some(signature) => {
                let built = toolchain::host_library(&recipe.source, &options(recipe, arch), signature, tools);
                let shared = |HostLibrary { library, code }| Library {
                    library: Arc::new(library),
                    code: code.map(Arc::new),
                };
                Either::Right((recipe.clone(), built.map(shared)))
            }
        };
        let (units, libraries) = recipes.into_par_iter().partition_map(build);
        Self { units, libraries }
    }

    /// Whether a step's code is there. Its recipe must be among those built, as for the next two.
    pub fn has(&self, spec: &StepSpec, step: &Step) -> Checked<()> {
        if step.recipe.call.is_some() {
            self.library(spec, step).map(drop)
        } else {
            self.find(spec, step).map(drop)
        }
    }

    /// The kernel that `step` launches.
    pub fn find(&self, spec: &StepSpec, step: &Step) -> Checked<(&Unit, &KernelFacts)> {
        let units = self.units[&step.recipe]
            .as_ref()
            .map_err(|cause| Diagnostic::at(&spec.recipe.span, cause.to_string()))?;
        find(units, &step.entry).map_err(|Fault { problem, cure }| {
            Diagnostic::at(&spec.entry_span, format!("{problem} in {}", step.recipe.source.display()))
                .help(cure)
        })
    }

    /// What the compiler says of the call itself is a mistake in the bench file.
    pub fn library(&self, spec: &StepSpec, step: &Step) -> Checked<&Library> {
        self.libraries[&step.recipe].as_ref().map_err(|cause| {
            let log = cause.to_string();
            let first_error = log.lines().find_map(|line| line.split_once("error: "));
            let Some((_, problem)) = first_error.filter(|(place, _)| place.starts_with(CALL_SITE)) else {
                return Diagnostic::at(&spec.recipe.span, log);
            };
            let problem = problem.replace("warpwatch_glue::", "");
            let source = step.recipe.source.display();
            if problem.contains("is undefined") || problem.contains("has no member") {
                let message = format!("there is no host function `{}` in {source}", step.entry);
                Diagnostic::at(&spec.entry_span, message)
                    .help("spell it as C++ would, with its namespace and any template arguments")
            } else if problem.contains("must be configured") {
                Diagnostic::at(&spec.entry_span, format!("`{}` is a kernel", step.entry))
                    .help("name it with `entry`, and give it a `grid` and a `block`")
            } else {
                Diagnostic::at(
                    &spec.args_span,
                    format!("`{}` can't be called with these arguments: {problem}", step.entry),
                )
                .help(format!(
                    "give one for each of its parameters in {source}, in order, with \"stream\" for a stream"
                ))
            }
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
        cure += &format!(
            "; a C++ template needs its arguments, as in `{entry}<256>`, and a host function needs `call`"
        );
    }
    Err(Fault { problem: format!("there is no kernel `{entry}`"), cure })
}

pub(super) fn units(recipe: &Recipe, arch: Arch, tools: &Tools) -> Result<Vec<Unit>> {
    let modules = toolchain::load(&recipe.source, &options(recipe, arch), tools)?.into_iter();
    modules
        .map(|module| Ok(Unit { facts: code::signatures(&module, arch, tools)?, module: Arc::new(module) }))
        .collect()
}

fn options(recipe: &Recipe, arch: Arch) -> BuildOptions {
    let Recipe { includes, defines, flags, instance, .. } = recipe.clone();
    BuildOptions { arch, includes, defines, flags, instances: instance.into_iter().collect() }
}
