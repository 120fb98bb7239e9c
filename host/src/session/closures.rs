//! Compares a Rust program's launch closures, on its own buffers.

use std::rc::Rc;
use std::sync::Arc;

use super::executor::{Request, Workspace, Workspaces};
use super::in_process::InProcess;
use super::pipeline::{Hooks, Session};
use crate::base::error::Result;
use crate::base::module::{Image, Module, ModuleId};
use crate::check::Trial;
use crate::gpu::{CallerMemory, Launcher, Region};
use crate::instrument::hazards;
use crate::measure::Settings;
use crate::plan::{
    CallerFunction, Candidate, Comparison, Failure, FunctionKind, Hazards, Unprobed, Work, build,
};
use crate::results::{Check, Results};

/// All that a caller says about a comparison.
#[derive(Default)]
pub(crate) struct Closures<'a> {
    /// It has no candidates yet.
    pub problem: Comparison,
    /// Where each of its buffers is.
    pub regions: Vec<Region>,
    pub entries: Vec<Entry<'a>>,
    pub settings: Settings,
}

pub(crate) struct Entry<'a> {
    pub name: String,
    pub launch: Launcher<'a>,
    /// The PTX that its kernels were loaded from, as far as that was handed over.
    pub modules: Vec<Arc<Module>>,
}

/// The caller's inputs are as they were afterwards, and its outputs hold a right kernel's, unless one has faulted.
pub(crate) fn compare(session: &mut Session, closures: Closures) -> Result<Results> {
    session.options.settings = closures.settings;
    session.options.explains = true;
    let compared = compare_on(session, closures);
    let results = session.take_results();
    session.gpu.this_process().release(CallerMemory::default(), compared).map(|()| results)
}

fn compare_on(session: &mut Session, closures: Closures) -> Result<()> {
    let Closures { problem, regions, entries, .. } = closures;
    let InProcess { gpu, workspaces, .. } = session.gpu.this_process();
    *workspaces = Workspaces::Caller(Workspace::new(gpu.borrow(&problem.buffers, &regions)?));
    let buffers: Vec<_> = problem.buffers.iter().map(|buffer| buffer.name.clone()).collect();
    let mut plan = problem;
    // The GPU can call a closure only while it is held here.
    let mut held = Vec::new();
    for Entry { name, launch, modules } in entries {
        let mut closure = gpu.record_closure(&name, launch)?;
        let symbols = closure.symbols();
        let found = symbols.iter().map(|symbol| defining(symbol.as_ref()?, &modules));
        let (code, hazards): (Vec<_>, Vec<_>) = found.map(Option::unzip).unzip();
        let function = CallerFunction {
            hazards: hazards
                .into_iter()
                .map(|each| each.unwrap_or_else(Hazards::unknown))
                .fold(Hazards::default(), Hazards::and),
            unprobed: (closure.graph.is_none() && code.iter().any(Option::is_some))
                .then_some(Unprobed::NoGraph),
            ..CallerFunction::new(0, buffers.clone(), FunctionKind::Closure)
        };
        closure.code = code;
        let index = gpu.add_closure(held.push_mut(Rc::new(closure)));
        session.code.add(modules);
        let work = Work::Function(CallerFunction { index, ..function });
        let against = (!plan.kernels.is_empty()).then_some(0);
        plan.kernels.push(Candidate { against, ..build::kernel(&name, work) });
    }
    session.compare(std::slice::from_ref(&plan), Hooks::new(&()))?;
    leave_a_true_output(session, plan)
}

/// None unless exactly one of the modules has that kernel, since other code than the closure's would mislead.
fn defining(symbol: &str, modules: &[Arc<Module>]) -> Option<(ModuleId, Hazards)> {
    let mut homes = modules.iter().filter_map(|module| {
        let Image::Ptx(text) = &module.image else { return None };
        Some((module.id, hazards::in_text(text, symbol)?))
    });
    let first = homes.next()?;
    homes.all(|other| other.0 == first.0).then_some(first)
}

/// Checks and what-ifs leave anything in the outputs, so the last right kernel runs once more.
fn leave_a_true_output(session: &mut Session, mut plan: Comparison) -> Result<()> {
    let is_right = |kernel: &crate::results::Kernel| matches!(kernel.check, Check::Ok | Check::Unchecked);
    let last = session.latest().and_then(|measured| measured.kernels.iter().rposition(is_right));
    for (index, kernel) in plan.kernels.iter_mut().enumerate() {
        kernel.left_out = (Some(index) != last).then_some(Failure::Skipped);
    }
    let request = Request::Try { comparison: plan, trial: Trial::Settle };
    session.gpu.this_process().ask::<serde::de::IgnoredAny>(request, Vec::new())?;
    Ok(())
}
