//! Turns a caller's functions into a plan: captures each, lays out the buffers, and finds the kernels' code.

use std::collections::HashMap;
use std::sync::Arc;

use super::layout::{self, Binding, Layout, Lent, Observation, Planner};
use crate::base::error::{Error, Result};
use crate::base::module::{Image, Module, ModuleId, Quotable};
use crate::check::Given;
use crate::code::Binutils;
use crate::gpu::{Buffers, CallerMemory, ExternalCandidate, Gpu, Observed, Region};
use crate::measure::Settings;
use crate::plan::{
    Callable, CallerFunction, Candidate, Code, Comparison, Failure, FunctionKind, Reference, Work,
};
use crate::session::in_process::FaultTracker;
use crate::session::supervision::{KnownFailures, Running};
use crate::toolchain::Tools;

/// Of one candidate's kernels.
const MOST_WITH_CODE: usize = 64;

pub(crate) struct Entry {
    pub name: String,
    pub callable: Box<dyn Callable>,
    pub is_checked: bool,
}

/// All that a caller says about a comparison.
#[derive(Default)]
pub(crate) struct Callables {
    /// It has no buffers or candidates yet.
    pub problem: Comparison,
    pub entries: Vec<Entry>,
    pub lent: Vec<Lent>,
    /// Each is judged against the one before it.
    pub is_ladder: bool,
    /// They are safe on any finite floats in their arguments.
    pub takes_any: bool,
    pub settings: Settings,
    pub explains: bool,
    pub is_interrupted: Option<Box<dyn Fn() -> bool>>,
}

pub(super) struct Planned {
    /// Candidates that failed are left out, with their reasons.
    pub plan: Comparison,
    pub buffers: Buffers,
    pub modules: Vec<Arc<Module>>,
}

pub(super) struct PlanBuilder<'a> {
    pub gpu: &'a mut Gpu,
    pub memory: &'a mut CallerMemory,
    pub faults: &'a mut FaultTracker,
    pub tools: &'a Tools,
    pub known: &'a KnownFailures,
}

impl PlanBuilder<'_> {
    pub fn build(mut self, callables: Callables) -> Result<Planned> {
        let Callables { problem, entries, .. } = &callables;
        let mut plan = problem.clone();
        for (index, Entry { name, is_checked, .. }) in entries.iter().enumerate() {
            plan.kernels.push(Candidate {
                name: name.clone(),
                reference: if *is_checked { Reference::Shared } else { Reference::Nothing },
                against: index.checked_sub(1).map(|previous| if callables.is_ladder { previous } else { 0 }),
                ..Candidate::default()
            });
        }
        let (functions, Layout { buffers, bindings }) = self.capture(callables)?;
        plan.buffers = buffers.iter().map(|(buffer, _)| buffer.clone()).collect();
        let mut code = CodeFinder { tools: self.tools, modules: HashMap::new() };
        for ((kernel, function), binding) in plan.kernels.iter_mut().zip(functions).zip(bindings) {
            match (function, binding) {
                (Ok(mut function), Some(Ok(Binding { results, given }))) => {
                    let used = plan.buffers.iter().zip(&given).filter(|(_, given)| **given != Given::Not);
                    let buffers = used.map(|(buffer, _)| buffer.name.clone()).collect();
                    if !self.known.not_rewritten.contains_key(&kernel.name) {
                        function.code = code.of(&function);
                    }
                    function.results = results;
                    function.given = given;
                    let index = self.gpu.add_external(function);
                    kernel.work =
                        Work::Function(CallerFunction { index, buffers, kind: FunctionKind::Framework });
                }
                (Err(failure), _) => kernel.left_out = Some(failure),
                (_, Some(Err(why))) => kernel.left_out = Some(Error::Input(why.to_string()).into()),
                (Ok(_), None) => unreachable!("a candidate that was observed has been seen"),
            }
        }
        let buffers = self.memory.buffers(buffers.iter().map(|(buffer, callers)| (buffer, *callers)))?;
        Ok(Planned { plan, buffers, modules: code.modules.into_values().flatten().collect() })
    }

    fn capture(&mut self, callables: Callables) -> Result<(Vec<Result<ExternalCandidate, Failure>>, Layout)> {
        let Callables { entries, lent, takes_any, .. } = callables;
        let running = |entry: &Entry| Running { candidate: entry.name.clone(), is_rewritten: false };
        self.faults.candidates = entries.iter().map(running).collect();
        let parts = layout::parts(&lent);
        let regions: Vec<Region> = parts.iter().map(|part| part.span.clone().into()).collect();
        let mut capture = self.gpu.capture(self.memory, &regions, self.faults)?;
        let floats = parts.iter().zip(&regions).filter(|(part, _)| part.element.is_float());
        capture.floats = Some(floats.map(|(_, region)| *region).collect());

        let mut functions = Vec::new();
        let mut observations = Vec::new();
        for (index, Entry { name, callable, is_checked }) in entries.into_iter().enumerate() {
            self.faults.ensure_going()?;
            let observed = match self.known.left_out.get(&name) {
                Some(why) => Err(Error::gpu(why).into()),
                None => match capture.observe(callable, index) {
                    Ok(Observed { is_idle: true, .. }) => Err(Failure::LaunchesNothing),
                    Ok(observed) => Ok(observed),
                    Err(error) => {
                        self.faults.end_step::<()>(&Err(error.clone()));
                        self.faults.ensure_going()?;
                        // With no baseline there is no comparison, and the caller is best served by its own error.
                        if index == 0 && self.faults.supervisor.is_none() {
                            return Err(Error::Input(format!("{name} failed: {error}")));
                        }
                        Err(error.into())
                    }
                },
            };
            let slot = observations.push_mut(None);
            functions.push(observed.map(|Observed { function, returned, changes, .. }| {
                *slot = Some(Observation { name, is_checked, returned, words: function.words(), changes });
                function
            }));
        }
        let depends = |candidate: usize, part: usize| {
            // An integer may be an index.
            let byte = if parts[part].element.is_float() { 0xff } else { 0 };
            let function = functions[candidate].as_ref().map_err(Error::gpu)?;
            capture.depends_on(function, candidate, regions[part], byte)
        };
        let is_zero = capture.as_given.iter().map(|sum| sum.is_zero).collect();
        let layout =
            Planner { parts: &parts, is_zero, observed: &observations, takes_any, depends: &depends }
                .layout()?;
        Ok((functions, layout))
    }
}

struct CodeFinder<'a> {
    tools: &'a Tools,
    /// By the driver's handle of a function.
    modules: HashMap<u64, Option<Arc<Module>>>,
}

impl CodeFinder<'_> {
    fn of(&mut self, function: &ExternalCandidate) -> Vec<Option<ModuleId>> {
        let mut found = 0;
        let module_of = |(symbol, handle): (Option<String>, u64)| {
            let module = self.modules.entry(handle).or_insert_with(|| {
                let symbol = symbol.filter(|_| found < MOST_WITH_CODE)?;
                let ptx = ptx_in(function.code_of(&symbol, handle)?, &symbol, self.tools)?;
                found += 1;
                let module = Module::new(crate::code::demangle(&symbol), Image::Ptx(ptx));
                Some(Arc::new(module.quoting(Quotable::Anything)))
            });
            module.as_ref().map(|module| module.id)
        };
        function.kernels().into_iter().map(module_of).collect()
    }
}

fn ptx_in(code: Code, symbol: &str, tools: &Tools) -> Option<String> {
    let images = match code {
        Code::Ptx(text) => vec![Image::Ptx(text)],
        Code::Binary(bytes) => tools.unpack(&bytes).ok()?,
    };
    let defines = |text: &String| crate::ptx::parse(text).is_ok_and(|ptx| ptx.functions.contains_key(symbol));
    let texts =
        images.into_iter().filter_map(|image| if let Image::Ptx(text) = image { Some(text) } else { None });
    texts.map(|text| text.trim_end_matches('\0').to_owned()).rfind(defines)
}
