//! The modules that a GPU has been given, each loaded when it is first needed.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::program::{Function, Program};
use crate::base::error::{Error, Result};
use crate::base::module::{Image, Module, ModuleId};
use crate::results::FirstLaunch;

#[derive(Default)]
pub(super) struct LoadedModules {
    modules: HashMap<ModuleId, Module>,
    programs: HashMap<ModuleId, Program>,
    used: HashSet<(ModuleId, String)>,
}

pub(super) struct LoadedKernel<'a> {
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

    pub fn kernel(&mut self, id: ModuleId, entry: &str) -> Result<LoadedKernel<'_>> {
        let mut cost = FirstLaunch::default();
        if !self.programs.contains_key(&id) {
            let module = self.module(id)?;
            let start = Instant::now();
            let program = Program::load(module)?;
            match module.image {
                Image::Ptx(_) => cost.compile_us = start.elapsed().into(),
                Image::Binary(_) => cost.load_us = start.elapsed().into(),
            }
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
