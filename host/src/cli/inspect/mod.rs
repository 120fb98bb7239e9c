//! `warpwatch inspect`: what the compiler made of some kernels, with no GPU.

mod args;
mod diff;
mod view;

use std::path::Path;

pub use args::Args;
use serde::Serialize;

use crate::code::{self, Arch, CodeSummary, Gap, KernelFacts, Occupancy, Param, Shape};
use crate::error::{Error, Result, Status};
use crate::module::Module;
use crate::output::{self, Output};
use crate::results::{Finding, FindingCode};
use crate::source::{self, BuildOptions, Tools};
use crate::text::{inert, paragraph};
use crate::units::Dim3;

/// One kernel, as it is shown and saved.
#[derive(Serialize)]
struct Inspected {
    name: String,
    symbol: String,
    source: String,
    arch: Arch,
    params: Vec<Param>,
    max_threads: Option<u32>,
    /// The block that `occupancy` is for.
    block: Option<Dim3>,
    occupancy: Option<Occupancy>,
    code: CodeSummary,
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ptx: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sass: Option<String>,
    /// Each denied finding that can't be ruled out, with what is lacking.
    #[serde(skip)]
    undecided: Vec<(FindingCode, &'static str)>,
}

#[derive(Serialize)]
struct Report<'a> {
    format: u32,
    kernels: &'a [Inspected],
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<&'a [diff::Pair]>,
}

pub fn run(args: &Args) -> Result<Status> {
    let json = args.json.as_deref().map(Output::open).transpose()?;
    let mut reader = Reader { args, tools: Tools::find(), arch: args.arch(), gaps: Vec::new() };
    let (kernels, pairs) = match &args.diff[..] {
        [a, b] => diff::compare(&mut reader, a, b).map(|(kernels, pairs)| (kernels, Some(pairs)))?,
        _ => (reader.kernels(&reader.modules(&args.kernel)?, &args.kernel, [args.ptx, args.sass])?, None),
    };
    if !json.as_ref().is_some_and(Output::is_stdout) {
        output::print(&match &pairs {
            Some(pairs) => diff::view(pairs),
            None if args.ptx || args.sass => view::listings(&kernels),
            None if args.files.is_empty() && args.kernel.is_empty() => view::overview(&kernels),
            None => kernels.iter().map(view::details).collect::<Vec<_>>().join("\n"),
        })?;
    }
    if let Some(json) = json {
        json.write_json(&Report { format: 1, kernels: &kernels, diff: pairs.as_deref() })?;
    }
    let lacks_listing =
        kernels.iter().any(|each| args.sass && each.sass.is_none() || args.ptx && each.ptx.is_none());
    Ok(reader.explain_gaps(lacks_listing).max(gate(&kernels, &args.deny)))
}

/// Names the denied findings. One that can't be decided fails too, as bad input.
fn gate(kernels: &[Inspected], denied: &[FindingCode]) -> Status {
    let mut status = Status::Done;
    for code in code::CODE_FINDINGS.into_iter().filter(|code| denied.contains(code)) {
        let has = |kernel: &&Inspected| kernel.findings.iter().any(|finding| finding.code == code);
        let guilty: Vec<_> = kernels.iter().filter(has).map(|kernel| kernel.name.as_str()).collect();
        let open = kernels
            .iter()
            .find_map(|kernel| Some((kernel, kernel.undecided.iter().find(|open| open.0 == code)?.1)));
        if !guilty.is_empty() {
            tell("denied: ", &format!("{code} in {}", guilty.join(", ")));
            status = status.max(Status::Rejected);
        } else if let Some((kernel, lacking)) = open {
            tell("error: ", &format!("--deny {code} can't be decided for {} without {lacking}", kernel.name));
            status = Status::BadInput;
        }
    }
    status
}

fn tell(lead: &str, message: &str) {
    anstream::eprint!("{}", paragraph(lead, message));
}

/// Reads kernels, and remembers why any has no SASS.
struct Reader<'a> {
    args: &'a Args,
    tools: Tools,
    arch: Arch,
    gaps: Vec<Gap>,
}

impl Reader<'_> {
    /// The modules of the files given, or else the built-in ones.
    fn modules(&self, names: &[String]) -> Result<Vec<Module>> {
        let mut modules = if self.args.files.is_empty() { self.built_in() } else { Vec::new() };
        for path in &self.args.files {
            modules.extend(self.load(path, names)?);
        }
        Ok(modules)
    }

    fn built_in(&self) -> Vec<Module> {
        let runs = |module: &Module| code::arch_for(module, self.arch, &self.tools) == self.arch;
        let or_older = |module| if runs(&module) { module } else { crate::builtin::block_size_sm_75() };
        crate::builtin::all().into_iter().map(or_older).collect()
    }

    fn load(&self, path: &Path, names: &[String]) -> Result<Vec<Module>> {
        let options = BuildOptions {
            arch: self.arch,
            includes: self.args.include.clone(),
            defines: self.args.define.clone(),
            flags: self.args.flag.clone(),
            instances: names
                .iter()
                .filter(|name| name.ends_with('>') && !name.contains('*'))
                .cloned()
                .collect(),
        };
        if path.is_dir() || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rs")) {
            anstream::eprintln!("building {}", inert(&path.display().to_string()));
        }
        let mut modules = source::load(path, &options, &self.tools)?;
        // A dump holds a copy for each architecture, and --arch leaves out those that don't fit.
        let fits = |module: &Module| code::arch_for(module, self.arch, &self.tools) == self.arch;
        if modules.len() > 1 && self.args.arch.is_some() && modules.iter().any(fits) {
            modules.retain(fits);
        }
        Ok(modules)
    }

    /// The kernels that `names` pick, or all. `listings` says whether to keep their PTX and their SASS.
    fn kernels(
        &mut self,
        modules: &[Module],
        names: &[String],
        listings: [bool; 2],
    ) -> Result<Vec<Inspected>> {
        let mut all = Vec::new();
        for module in modules {
            let arch = self.args.arch.unwrap_or_else(|| code::arch_for(module, self.arch, &self.tools));
            let facts = code::read(module, arch, &self.tools)?;
            facts.caveat.iter().for_each(|caveat| tell("note: ", caveat));
            self.gaps.extend(facts.gap.filter(|gap| !self.gaps.contains(gap)));
            all.extend(facts.kernels.into_iter().map(|kernel| (module, kernel)));
        }
        let file = |module: &Module| module.origin.split(" (the module at").next().map(str::to_owned);
        if let Some(empty) =
            modules.iter().find(|&module| all.iter().all(|(other, _)| file(other) != file(module)))
        {
            let cure = "mark one __global__ or #[kernel], or name a template's instance, as in --kernel 'reduce<256>'";
            return Err(Error::Input(format!("{}: there are no kernels in it; {cure}", empty.origin)));
        }
        let mut chosen = vec![names.is_empty(); all.len()];
        for name in names {
            let kernels: Vec<_> = all.iter().map(|(_, kernel)| kernel).collect();
            pick(&kernels, name)?.into_iter().for_each(|at| chosen[at] = true);
        }
        let picked = all.into_iter().zip(chosen).filter(|(_, chosen)| *chosen);
        Ok(picked.map(|((module, kernel), _)| self.inspect(module, &kernel, listings)).collect())
    }

    fn inspect(&self, module: &Module, kernel: &KernelFacts, [with_ptx, with_sass]: [bool; 2]) -> Inspected {
        let launch = |block| Shape { block, dynamic_shared: self.args.shared };
        let given = self.args.block.or(kernel.required_block).map(launch);
        let shape = given.or(kernel.max_threads.map(Dim3::x).map(launch));
        let (ptx, sass) = if with_ptx || with_sass { kernel.listings() } else { (None, None) };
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
                .zip(shape)
                .map(|(needs, shape)| code::occupancy(kernel.arch, needs, &shape)),
            code: kernel.summary(given.as_ref()),
            findings: kernel.findings(&kernel.name, given.as_ref()),
            ptx: ptx.filter(|_| with_ptx),
            sass: sass.filter(|_| with_sass),
            undecided: self.args.deny.iter().filter_map(undecided).collect(),
        }
    }

    /// A missing half is only a note, unless it was asked for or the tools are too old for the input.
    fn explain_gaps(&self, lacks_listing: bool) -> Status {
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
