//! The code behind some launches, read for rewriting.

use std::collections::HashMap;
use std::sync::Arc;

use super::Session;
use crate::base::module::{Image, Module, ModuleId};
use crate::base::units::Micros;
use crate::code::{KernelFacts, ModuleFacts};
use crate::instrument::Subject;
use crate::plan::{Buffer, Launch};
use crate::ptx::{self, Ptx};

/// It holds on to its modules, so that the session stays free to run what is made of them.
pub(super) struct LaunchCode(HashMap<ModuleId, Read>);

struct Read {
    module: Arc<Module>,
    facts: Option<Arc<ModuleFacts>>,
    ptx: Option<Ptx>,
}

impl Session {
    pub(super) fn code_of<'a>(&self, launches: impl Iterator<Item = &'a Launch>) -> LaunchCode {
        let mut all = HashMap::new();
        for module in launches.filter_map(|launch| self.modules.get(&launch.module)) {
            all.entry(module.id).or_insert_with(|| Read {
                module: module.clone(),
                facts: self.facts.get(&module.id).cloned(),
                ptx: if let Image::Ptx(text) = &module.image { ptx::parse(text).ok() } else { None },
            });
        }
        LaunchCode(all)
    }
}

impl LaunchCode {
    pub fn origin(&self, launch: &Launch) -> &str {
        self.0.get(&launch.module).map_or("", |read| &read.module.origin)
    }

    pub fn facts(&self, launch: &Launch) -> Option<&KernelFacts> {
        self.0.get(&launch.module)?.facts.as_ref()?.find(&launch.entry).ok()
    }

    /// None with no PTX that can be rewritten.
    pub fn subject<'a>(
        &'a self,
        launch: &'a Launch,
        buffers: &'a [Buffer],
        net: Micros,
    ) -> Option<Subject<'a>> {
        let Read { module, ptx, .. } = self.0.get(&launch.module)?;
        let Image::Ptx(text) = &module.image else { return None };
        let registers = self.facts(launch).and_then(|facts| facts.registers);
        Some(Subject { text, ptx: ptx.as_ref()?, launch, buffers, net, registers })
            .filter(Subject::can_be_replaced)
    }
}
