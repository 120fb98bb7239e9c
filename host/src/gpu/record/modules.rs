//! The modules that a GPU has been given, each loaded when it is first needed.

use std::collections::{HashMap, HashSet};
use std::rc::{Rc, Weak};
use std::time::Instant;

use super::closure::Closure;
use super::external::ExternalCandidate;
use super::host_function::HostFunction;
use crate::base::error::{Error, Result};
use crate::base::module::{Image, Module, ModuleId};
use crate::gpu::launch::{Function, Program};
use crate::results::FirstLaunch;

#[derive(Default)]
pub(crate) struct LoadedModules {
    modules: HashMap<ModuleId, Module>,
    programs: HashMap<ModuleId, Program>,
    used: HashSet<(ModuleId, String)>,
    /// For each library, its copies and the arguments that each was first called with.
    libraries: HashMap<ModuleId, Vec<LoadedLibrary>>,
    /// Libraries whose function ended an earlier process when it was recorded.
    unrecordable: HashSet<ModuleId>,
    functions: Vec<Registered>,
}

/// One of the caller's own functions.
pub(super) enum Registered {
    /// It borrows from the caller, who therefore keeps it.
    Closure(Weak<Closure<'static>>),
    External(Rc<ExternalCandidate>),
}

struct LoadedLibrary {
    args: Vec<Vec<u8>>,
    function: Rc<HostFunction>,
}

pub(crate) struct LoadedKernel<'a> {
    pub program: &'a Program,
    pub function: Function,
    /// The compile and load times, if this is the kernel's first use.
    pub first_use: Option<FirstLaunch>,
}

impl LoadedModules {
    pub fn add(&mut self, module: Module) {
        self.modules.insert(module.id, module);
    }

    pub fn module(&self, id: ModuleId) -> Result<&Module> {
        self.modules.get(&id).ok_or_else(|| Error::Input("a kernel's code is missing".into()))
    }

    /// A function may keep what it made for its first arguments, so others get a new copy of its library. Also says
    /// whether it has yet to be called with these.
    pub(super) fn host_function(
        &mut self,
        library: ModuleId,
        args: &[Vec<u8>],
    ) -> Result<(Rc<HostFunction>, bool)> {
        const MOST_COPIES: usize = 64;
        let copies = self.libraries.get(&library).map_or(&[][..], Vec::as_slice);
        if let Some(known) = copies.iter().find(|copy| copy.args == args) {
            return Ok((known.function.clone(), false));
        }
        let function = match copies.get(MOST_COPIES - 1) {
            Some(last) => last.function.clone(),
            None => Rc::new(HostFunction::load(self.module(library)?)?),
        };
        let copies = self.libraries.entry(library).or_default();
        copies.truncate(MOST_COPIES - 1);
        copies.push(LoadedLibrary { args: args.into(), function: function.clone() });
        Ok((function, true))
    }

    /// Gives the index by which a plan calls it.
    pub fn add_external(&mut self, function: ExternalCandidate) -> usize {
        self.functions.push(Registered::External(function.into()));
        self.functions.len() - 1
    }

    /// Gives the index by which a plan calls it, for as long as the caller keeps it.
    pub fn add_closure<'a>(&mut self, closure: &Rc<Closure<'a>>) -> usize {
        // SAFETY: only the lifetime changes. A recording holds the closure for one request, during which the caller
        // does too, and once the caller has dropped it the weak pointer gives nothing.
        let weak = unsafe {
            std::mem::transmute::<Weak<Closure<'a>>, Weak<Closure<'static>>>(Rc::downgrade(closure))
        };
        self.functions.push(Registered::Closure(weak));
        self.functions.len() - 1
    }

    pub(super) fn function(&self, index: usize) -> Result<&Registered> {
        self.functions.get(index).ok_or_else(|| Error::Input("a function is of another process".into()))
    }

    pub fn never_record(&mut self, library: ModuleId) {
        self.unrecordable.insert(library);
    }

    pub fn is_unrecordable(&self, library: ModuleId) -> bool {
        self.unrecordable.contains(&library)
    }

    pub fn kernel(&mut self, id: ModuleId, entry: &str) -> Result<LoadedKernel<'_>> {
        let mut cost = FirstLaunch::default();
        if !self.programs.contains_key(&id) {
            let module = self.module(id)?;
            let start = Instant::now();
            let assembled = Some(&module.machine_code).filter(|code| !code.is_empty());
            let assembled =
                assembled.and_then(|code| Program::load(&Module::new("", Image::Binary(code.clone()))).ok());
            let is_compiled = assembled.is_none() && matches!(module.image, Image::Ptx(_));
            let program = assembled.map_or_else(|| Program::load(module), Ok)?;
            *(if is_compiled { &mut cost.compile_us } else { &mut cost.load_us }) = start.elapsed().into();
            self.programs.insert(id, program);
        }
        let program = &self.programs[&id];
        let start = Instant::now();
        let function = program.function(entry)?;
        cost.load_us = cost.load_us + start.elapsed().into();
        let first_use = self.used.insert((id, entry.to_owned())).then_some(cost);
        Ok(LoadedKernel { program, function, first_use })
    }
}
