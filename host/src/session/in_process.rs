//! Answers a session's requests in this process, where the caller's functions and arrays are.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde::de::DeserializeOwned;

use super::executor::{self, Request, RequestFailure, Workspaces};
use super::supervision::{KnownFailures, Running, Supervisor};
use crate::base::error::{Error, Result};
use crate::base::module::Module;
use crate::gpu::{CallerMemory, Gpu, Observer, Step, ensure_usable};
use crate::measure::Target;
use crate::plan::Candidate;

pub(super) struct InProcess {
    pub gpu: Gpu,
    pub workspaces: Workspaces,
    pub faults: FaultTracker,
}

/// Follows what the GPU is doing, and keeps what has ended the comparison.
#[derive(Default)]
pub(crate) struct FaultTracker {
    /// Asked often, from the thread that compares.
    pub is_interrupted: Option<Box<dyn Fn() -> bool>>,
    pub supervisor: Option<Rc<Supervisor>>,
    /// What each candidate of the request in hand is.
    pub candidates: Vec<Running>,
    step: Cell<Option<Step>>,
    ended_by: RefCell<Option<Error>>,
}

impl FaultTracker {
    pub fn new(is_interrupted: Option<Box<dyn Fn() -> bool>>, supervisor: Option<Rc<Supervisor>>) -> Self {
        Self { is_interrupted, supervisor, ..Self::default() }
    }

    pub fn ensure_going(&self) -> Result<()> {
        self.interrupted();
        self.ended_by.borrow().clone().map_or(Ok(()), Err)
    }

    /// Follows anything that ran on the GPU.
    pub fn end_step<T>(&self, result: &Result<T>) {
        if let Err(error) = result {
            self.learn(error);
        }
        self.step(Step::Preparing);
    }

    /// Ctrl-C ends the comparison, and so does a fault, which no process can come back from.
    fn learn(&self, error: &Error) {
        if matches!(error, Error::Interrupted) {
            self.ended_by.borrow_mut().get_or_insert(Error::Interrupted);
        } else if let Err(fault) = ensure_usable() {
            if let Some(supervisor) = &self.supervisor {
                supervisor.give_up(&fault);
            }
            let culprit =
                self.step.get().and_then(|step| self.running(step)).map(|running| running.candidate);
            let culprit = culprit.as_deref().unwrap_or("a kernel");
            self.ended_by.borrow_mut().get_or_insert(fault.reworded(|problem| format!("{culprit} crashed: {problem}")).with_cure(
                "this process can't use the GPU again. To lose only the kernel at fault, run it with `warpwatch compare`",
            ));
        }
    }

    fn running(&self, step: Step) -> Option<Running> {
        let (Step::Launching(Target::Kernel(at)) | Step::FirstCall(Target::Kernel(at))) = step else {
            return None;
        };
        self.candidates.get(at).cloned()
    }
}

impl Observer for FaultTracker {
    fn step(&self, step: Step) {
        self.step.set(Some(step));
        if let Some(supervisor) = &self.supervisor {
            supervisor.announce(step, self.running(step));
        }
    }

    fn interrupted(&self) -> bool {
        if self.is_interrupted.as_ref().is_some_and(|ask| ask()) {
            self.ended_by.borrow_mut().get_or_insert(Error::Interrupted);
        }
        self.ended_by.borrow().is_some()
    }
}

impl InProcess {
    pub fn new(gpu: Gpu) -> Self {
        Self { gpu, workspaces: Workspaces::Own(None), faults: FaultTracker::default() }
    }

    pub fn ask<T: DeserializeOwned>(
        &mut self,
        mut request: Request,
        modules: Vec<&Module>,
    ) -> Result<T, RequestFailure> {
        self.faults.ensure_going().map_err(RequestFailure::unsent)?;
        for module in modules {
            self.gpu.add_if_new(module);
        }
        let trial = request.trial();
        let running = |kernel: &Candidate| Running {
            candidate: kernel.name.clone(),
            is_rewritten: kernel.rewrite.is_some(),
            trial,
        };
        self.faults.candidates =
            request.comparison().iter().flat_map(|each| &each.kernels).map(running).collect();
        let mut _muted = None;
        if let Some(supervisor) = &self.faults.supervisor {
            replay(&supervisor.known, &mut request)?;
            _muted = request.mute_assertions();
        }
        let answer =
            executor::answer(&mut self.gpu, &mut self.workspaces, request, &self.faults).and_then(|value| {
                serde_json::from_value(value)
                    .map_err(|cause| Error::gpu(format!("an answer can't be read: {cause}")))
            });
        let step = self.faults.step.get().unwrap_or(Step::Preparing);
        self.faults.end_step(&answer);
        answer.map_err(|error| RequestFailure::during(step, error))
    }

    /// Ends a comparison, however it went: the caller's memory is set back, and the caller's functions are let go.
    pub fn release<T>(&mut self, memory: CallerMemory, compared: Result<T>) -> Result<T> {
        self.faults.end_step(&compared);
        self.workspaces = Workspaces::Own(None);
        let restored = self.gpu.release(memory);
        let value = std::mem::take(&mut self.faults).ensure_going().and(compared)?;
        restored.map(|()| value)
    }
}

/// Keeps a request from ending the program as it did in an earlier run. A trial fails as it would have in a worker.
fn replay(known: &KnownFailures, request: &mut Request) -> Result<(), RequestFailure> {
    match request {
        Request::Run { goal, .. } => goal.one_at_a_time |= known.one_at_a_time,
        Request::Try { comparison, trial } => {
            for at in comparison.running() {
                if let Some(why) = known.why_stopped(&comparison.kernels[at].name, *trial) {
                    return Err(RequestFailure::during(Step::Launching(Target::Kernel(at)), Error::gpu(why)));
                }
            }
        }
        _ => {}
    }
    Ok(())
}
