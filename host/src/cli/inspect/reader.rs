//! Turns the files and names on the command line into inspected kernels.

use std::path::Path;

use rayon::prelude::*;

use super::{Args, Inspected, tell};
use crate::base::arch::Arch;
use crate::base::error::{Error, Result, Status};
use crate::base::module::Module;
use crate::base::text::inert;
use crate::base::units::Dim3;
use crate::code::{self, Gap, KernelFacts, Shape};
use crate::toolchain::{self, BuildOptions, SourceLines, Tools};

/// Reads kernels, and remembers why any has no SASS.
pub(super) struct Reader<'a> {
    pub args: &'a Args,
    tools: Tools,
    arch: Arch,
    gaps: Vec<Gap>,
}

impl<'a> Reader<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self { args, tools: Tools::find(), arch: args.arch(), gaps: Vec::new() }
    }

    /// The modules of each file given, or else the built-in ones.
    pub fn modules(&self, names: &[String]) -> Result<Vec<Vec<Module>>> {
        if self.args.files.is_empty() {
            return Ok(vec![self.built_in()]);
        }
        self.args.files.iter().map(|path| self.load(path, names)).collect()
    }

    fn built_in(&self) -> Vec<Module> {
        let runs = |module: &Module| code::arch_for(module, self.arch, &self.tools) == self.arch;
        let or_older = |module| if runs(&module) { module } else { crate::base::builtin::block_size_sm_75() };
        crate::base::builtin::all().into_iter().map(or_older).collect()
    }

    pub fn load(&self, path: &Path, names: &[String]) -> Result<Vec<Module>> {
        let options = BuildOptions {
            arch: self.arch,
            instances: names
                .iter()
                .filter(|name| name.ends_with('>') && !name.contains('*'))
                .cloned()
                .collect(),
            ..self.args.compiling.options()
        };
        if path.is_dir() || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rs")) {
            anstream::eprintln!("building {}", inert(&path.display().to_string()));
        }
        let mut modules = toolchain::load(path, &options, &self.tools)?;
        // A dump holds a copy for each architecture, and --arch leaves out those that don't fit.
        let fits = |module: &Module| code::arch_for(module, self.arch, &self.tools) == self.arch;
        if modules.len() > 1 && self.args.arch.is_some() && modules.iter().any(fits) {
            modules.retain(fits);
        }
        Ok(modules)
    }

    /// The kernels that `names` pick, or all. `listings` says whether to keep their PTX and their SASS.
    pub fn kernels(
        &mut self,
        files: &[Vec<Module>],
        names: &[String],
        listings: [bool; 2],
    ) -> Result<Vec<Inspected>> {
        let modules: Vec<_> = files.iter().flatten().collect();
        let mut all = Vec::new();
        let read = |&module| {
            let arch = self.args.arch.unwrap_or_else(|| code::arch_for(module, self.arch, &self.tools));
            code::read(module, arch, &self.tools)
        };
        for (&module, facts) in modules.iter().zip(modules.par_iter().map(read).collect::<Vec<_>>()) {
            let facts = facts?;
            facts.caveat.iter().for_each(|caveat| tell("note: ", caveat));
            self.gaps.extend(facts.gap.filter(|gap| !self.gaps.contains(gap)));
            all.extend(facts.kernels.into_iter().map(|kernel| (module, Box::new(kernel))));
        }
        let has_kernels = |module: &Module| all.iter().any(|(other, _)| other.id == module.id);
        if let Some([empty, ..]) = files.iter().map(Vec::as_slice).find(|file| !file.iter().any(has_kernels))
        {
            let cure = "mark one __global__ or #[kernel], or name a template's instance, as in --kernel 'reduce<256>'";
            return Err(Error::Input(format!("{}: there are no kernels in it; {cure}", empty.origin)));
        }
        let mut chosen = vec![names.is_empty(); all.len()];
        for name in names {
            let kernels: Vec<_> = all.iter().map(|(_, kernel)| &**kernel).collect();
            for at in pick(&kernels, name)? {
                chosen[at] = true;
            }
        }
        let picked = all.into_par_iter().zip(chosen).filter(|(_, chosen)| *chosen);
        Ok(picked.map(|((module, kernel), _)| self.inspect(module, &kernel, listings)).collect())
    }

    fn inspect(&self, module: &Module, kernel: &KernelFacts, [with_ptx, with_sass]: [bool; 2]) -> Inspected {
        let launch = |block| Shape { block, dynamic_shared: self.args.shared };
        let given = self.args.block.or(kernel.required_block).map(launch);
        let shape = given.or(kernel.max_threads.map(Dim3::x).map(launch));
        let mut lines = SourceLines::default();
        let (ptx, sass) = if with_ptx || with_sass {
            kernel.quoted_listings(&mut |file, line| lines.get(&module.quotable, file, line))
        } else {
            (None, None)
        };
        let undecided = |&code| Some((code, kernel.undecided(code, given.as_ref())?));
        Inspected {
            name: kernel.name.clone(),
            symbol: kernel.symbol.clone(),
            source: module.origin.clone(),
            arch: kernel.arch,
            params: kernel.params.clone(),
            max_threads: kernel.max_threads,
            block: shape.map(|shape| shape.block),
            occupancy: kernel
                .resources()
                .zip(
                    shape.filter(|shape| {
                        kernel.max_threads.is_none_or(|most| shape.block.count() <= most.into())
                    }),
                )
                .map(|(needs, shape)| code::occupancy(kernel.arch, needs, &shape)),
            code: kernel.summary(given.as_ref()),
            findings: kernel.findings(&kernel.name, given.as_ref()),
            ptx: ptx.filter(|_| with_ptx),
            sass: sass.filter(|_| with_sass),
            undecided: self.args.deny.iter().filter_map(undecided).collect(),
        }
    }

    /// A missing half is only a note, unless it was asked for or the tools are too old for the input.
    pub fn explain_gaps(&self, lacks_listing: bool) -> Status {
        let failed = lacks_listing || self.gaps.iter().any(|gap| matches!(gap, Gap::TooNew(_)));
        let lead = if failed { "error: " } else { "note: " };
        for gap in &self.gaps {
            match gap {
                Gap::NoTools => tell(lead, &self.tools.missing_hint().unwrap_or_default()),
                Gap::TooNew(message) => tell(lead, message),
                Gap::Refused(message) => tell(lead, &format!("{message}, so there is no SASS")),
            }
        }
        if lacks_listing && self.gaps.is_empty() {
            tell(lead, "a cubin holds no PTX; ask for --sass");
        }
        if failed { Status::BadInput } else { Status::Done }
    }
}

/// The kernels with exactly this name, or failing that, all whose names hold it. `*` matches any text.
fn pick(kernels: &[&KernelFacts], name: &str) -> Result<Vec<usize>> {
    let those = |fits: &dyn Fn(&KernelFacts) -> bool| {
        Some((0..kernels.len()).filter(|&at| fits(kernels[at])).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
    };
    let lower = name.to_lowercase();
    let pattern = glob::Pattern::new(&if lower.contains('*') { lower.clone() } else { format!("*{lower}*") });
    let loosely =
        |kernel: &KernelFacts| pattern.as_ref().is_ok_and(|own| own.matches(&kernel.name.to_lowercase()));
    those(&|kernel| kernel.is_called(name)).or_else(|| those(&loosely)).ok_or_else(|| {
        let mut names: Vec<_> = kernels.iter().map(|kernel| inert(&kernel.name)).collect();
        names.sort_by_cached_key(|other| strsim::levenshtein(other, name));
        names.truncate(5);
        Error::Input(format!("no kernel is called {name:?}; the nearest names are {}", names.join(", ")))
    })
}
