//! Compares functions of the caller's own process, which go through the same stages as a bench file's host functions.

mod layout;
mod plan_builder;
mod statements;
#[cfg(test)]
mod tests;

pub(crate) use layout::{Lent, Role};
pub(crate) use plan_builder::{Callables, Entry};
use plan_builder::{PlanBuilder, Planned};

use super::executor::{self, Workspace, Workspaces};
use super::in_process::{FaultTracker, InProcess};
use super::pipeline::{Hooks, Session};
use super::supervision::{KnownFailures, RunConfig, Supervisor};
use crate::base::error::Result;
use crate::gpu::CallerMemory;
use crate::measure::{Settings, Timing};
use crate::plan::{Callable, CallerFunction, FunctionKind, Unrecordable, Work, build};
use crate::results::Results;

/// The caller's arrays are as they were afterwards, unless a kernel has faulted.
pub(crate) fn compare(session: &mut Session, mut callables: Callables) -> Result<Results> {
    let (supervisor, config) = Supervisor::find(callables.settings)?.unzip();
    let config =
        config.unwrap_or(RunConfig { settings: callables.settings, explains: true, ..RunConfig::default() });
    if let Some(finished) = config.finished {
        return Ok(finished);
    }
    callables.problem.risks_faults |= supervisor.is_some();
    session.options.settings = config.settings;
    session.options.explains = callables.explains && config.explains;
    session.gpu.this_process().faults =
        FaultTracker::new(callables.is_interrupted.take(), supervisor.clone());

    let mut memory = CallerMemory::default();
    let compared = compare_on(session, &mut memory, callables, &config.known);
    let results = session.take_results();
    session.gpu.this_process().release(memory, compared)?;
    if let Some(supervisor) = supervisor {
        supervisor.finish(&results);
    }
    Ok(results)
}

fn compare_on(
    session: &mut Session,
    memory: &mut CallerMemory,
    callables: Callables,
    known: &KnownFailures,
) -> Result<()> {
    let InProcess { gpu, faults, workspaces } = session.gpu.this_process();
    let Planned { plan, buffers, modules } =
        PlanBuilder { gpu, memory, faults, tools: &session.code.tools, known }.build(callables)?;
    *workspaces = Workspaces::Caller(Workspace::new(buffers));
    session.code.add(modules);
    session.compare(&[plan], Hooks::new(&()))
}

/// Times one function, with no checks. Also says why it has no graph, if so.
pub(crate) fn time(
    session: &mut Session,
    callable: Box<dyn Callable>,
    settings: Settings,
    is_interrupted: Option<Box<dyn Fn() -> bool>>,
) -> Result<(Timing, Option<Unrecordable>)> {
    let process = session.gpu.this_process();
    process.faults = FaultTracker::new(is_interrupted, None);
    let InProcess { gpu, faults, .. } = process;
    let mut memory = CallerMemory::default();
    let observed = gpu.capture(&mut memory, &[], faults).and_then(|mut capture| capture.observe(callable, 0));
    let timed = observed.and_then(|observed| {
        let unrecordable = observed.function.why_unrecordable();
        let index = gpu.add_external(observed.function);
        let work = Work::Function(CallerFunction::new(index, Vec::new(), FunctionKind::Framework));
        Ok((
            executor::time_unchecked(gpu, &build::kernel("a kernel", work), &settings, faults)?,
            unrecordable,
        ))
    });
    process.release(memory, timed)
}
