//! The modules that a session's candidates launch, and what has been read from them.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use crate::base::arch::Arch;
use crate::base::module::{Image, Module, ModuleId};
use crate::base::units::Micros;
use crate::code::{self, Gap, KernelFacts, ModuleFacts};
use crate::instrument::Subject;
use crate::plan::{Buffer, Launch, Work};
use crate::ptx::{self, Ptx};
use crate::results::Listing;
use crate::toolchain::{SourceLines, Tools};

pub(crate) struct CodeStore {
    /// What code is compiled and read for: the device's own, if there is one.
    pub arch: Arch,
    pub tools: Tools,
    modules: HashMap<ModuleId, Stored>,
}

#[derive(Clone)]
struct Stored {
    module: Arc<Module>,
    facts: Option<Arc<ModuleFacts>>,
}

impl Stored {
    fn facts(&self, launch: &Launch) -> Option<&KernelFacts> {
        self.facts.as_ref()?.find(&launch.entry).ok()
    }
}

impl CodeStore {
    pub(super) fn new(tools: Tools) -> Self {
        Self { arch: Arch::default(), tools, modules: HashMap::new() }
    }

    /// Reads the modules' code now, so that the compilers don't run while anything is being timed.
    pub fn add(&mut self, modules: impl IntoIterator<Item = Arc<Module>>) {
        let new: Vec<_> =
            modules.into_iter().filter(|module| !self.modules.contains_key(&module.id)).collect();
        let read = new.into_par_iter().map(|module| {
            // Code that the tools can't read may still load, and is then timed without its facts.
            let facts = code::read(&module, self.arch, &self.tools).ok().map(Arc::new);
            (module.id, Stored { module, facts })
        });
        self.modules.par_extend(read);
    }

    /// Adds a module without reading its code.
    pub fn add_unread(&mut self, module: Module) -> ModuleId {
        let id = module.id;
        self.modules.entry(id).or_insert(Stored { module: module.into(), facts: None });
        id
    }

    /// Has the modules so far loaded as the machine code that was read, rather than compiled by the driver.
    pub fn use_machine_code(&mut self) {
        for Stored { module, facts } in self.modules.values_mut() {
            if let Some(facts) = facts.as_ref().filter(|facts| !facts.cubin.is_empty()) {
                Arc::make_mut(module).machine_code.clone_from(&facts.cubin);
            }
        }
    }

    /// Why ptxas refused one of the modules, if it did.
    pub fn rejected(&self) -> Option<&str> {
        let mut gaps = self.modules.values().filter_map(|each| each.facts.as_ref()?.gap.as_ref());
        gaps.find_map(|gap| if let Gap::Refused(why) = gap { Some(&**why) } else { None })
    }

    pub fn facts(&self, launch: &Launch) -> Option<&KernelFacts> {
        self.modules.get(&launch.module)?.facts(launch)
    }

    /// It has been added.
    pub(super) fn module(&self, id: ModuleId) -> &Module {
        &self.modules[&id].module
    }

    /// Those of them that have been added.
    pub(super) fn modules(&self, ids: Vec<ModuleId>) -> Vec<&Module> {
        ids.iter().filter_map(|id| Some(&*self.modules.get(id)?.module)).collect()
    }

    pub(super) fn listing(&self, launch: &Launch) -> Option<Listing> {
        let facts = self.facts(launch)?;
        let quotable = &self.module(launch.module).quotable;
        let mut sources = SourceLines::default();
        Some(facts.saved_listing(|file, line| sources.as_written(quotable, file, line)))
    }

    pub(super) fn of_launches<'a>(&self, launches: impl Iterator<Item = &'a Launch>) -> LaunchCode {
        let mut all = HashMap::new();
        for stored in launches.filter_map(|launch| self.modules.get(&launch.module)) {
            all.entry(stored.module.id).or_insert_with(|| Parsed {
                stored: stored.clone(),
                ptx: if let Image::Ptx(text) = &stored.module.image { ptx::parse(text).ok() } else { None },
            });
        }
        LaunchCode(all)
    }

    pub(super) fn clear(&mut self) {
        self.modules.clear();
    }
}

/// The code behind some launches, parsed for rewriting. It holds on to its modules, so that the store stays free to take
/// what is made of them.
pub(super) struct LaunchCode(HashMap<ModuleId, Parsed>);

struct Parsed {
    stored: Stored,
    ptx: Option<Ptx>,
}

impl LaunchCode {
    pub fn origin(&self, launch: &Launch) -> &str {
        self.0.get(&launch.module).map_or("", |parsed| &parsed.stored.module.origin)
    }

    pub fn facts(&self, launch: &Launch) -> Option<&KernelFacts> {
        self.0.get(&launch.module)?.stored.facts(launch)
    }

    /// None with no PTX.
    pub fn subject<'a>(
        &'a self,
        work: &'a Work,
        launch: &'a Launch,
        buffers: &'a [Buffer],
        net: Micros,
    ) -> Option<Subject<'a>> {
        let Parsed { stored, ptx } = self.0.get(&launch.module)?;
        let Image::Ptx(text) = &stored.module.image else { return None };
        let registers = self.facts(launch).and_then(|facts| facts.registers);
        let ptx = ptx.as_ref().filter(|ptx| ptx.functions.contains_key(&launch.entry))?;
        Some(Subject { text, ptx, work, launch, buffers, net, registers })
    }
}
