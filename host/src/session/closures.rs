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
use crate::measure::Settings;
use crate::plan::{CallerFunction, Candidate, Comparison, Failure, FunctionKind, Work, build};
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
        closure.code = closure.symbols().into_iter().map(|symbol| defining(&symbol?, &modules)).collect();
        let index = gpu.add_closure(held.push_mut(Rc::new(closure)));
        session.code.add(modules);
        let work =
            Work::Function(CallerFunction { index, buffers: buffers.clone(), kind: FunctionKind::Closure });
        let against = (!plan.kernels.is_empty()).then_some(0);
        plan.kernels.push(Candidate { against, ..build::kernel(&name, work) });
    }
    session.compare(std::slice::from_ref(&plan), Hooks::new(&()))?;
    leave_a_true_output(session, plan)
}

/// None unless exactly one of the modules has that kernel, since other code than the closure's would mislead.
fn defining(symbol: &str, modules: &[Arc<Module>]) -> Option<ModuleId> {
    let defines = |module: &&Arc<Module>| match &module.image {
        Image::Ptx(text) => crate::ptx::parse(text).is_ok_and(|ptx| ptx.functions.contains_key(symbol)),
        _ => false,
    };
    let mut homes = modules.iter().filter(defines).map(|module| module.id);
    let first = homes.next()?;
    homes.all(|other| other == first).then_some(first)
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
