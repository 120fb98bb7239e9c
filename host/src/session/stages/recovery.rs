//! Runs a comparison so that a crash, a hang or Ctrl-C loses only the kernel at fault.

use std::time::Duration;

use super::resources::Resources;
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::diagnose::{KernelOutcome, Note, Outcome};
use crate::gpu::Step;
use crate::measure::Target;
use crate::plan::{Comparison, Failure};
use crate::session::executor::{Goal, Request, RequestFailure};

/// `timeout` is the longest that one launch may take.
pub(super) fn run_recovering(
    resources: &mut Resources,
    comparison: &Comparison,
    goal: Goal,
    timeout: Duration,
) -> Result<Outcome> {
    let mut recovery = Recovery::new(comparison.clone(), goal);
    while recovery.comparison.running().next().is_some() {
        match resources.ask(recovery.request(), timeout) {
            Ok(outcome) => return Ok(recovery.finish(outcome)),
            Err(_) if interrupt::presses() > 1 => return Err(Error::Interrupted),
            Err(RequestFailure { step: Some(Step::Recording(library)), .. })
                if resources.gpu.never_record(library) => {}
            Err(RequestFailure { error, step: Some(step), .. }) => recovery.learn(error, step)?,
            Err(RequestFailure { error, step: None, .. }) => return Err(error),
        }
    }
    Ok(recovery.finish(Outcome::default()))
}

/// A comparison, less whatever has gone wrong with it so far.
struct Recovery {
    comparison: Comparison,
    goal: Goal,
    notes: Vec<Note>,
    /// A failure in sampling that no kernel has been blamed for yet.
    unexplained: Option<Error>,
}

impl Recovery {
    fn new(comparison: Comparison, goal: Goal) -> Self {
        Self { comparison, goal, notes: Vec::new(), unexplained: None }
    }

    fn request(&self) -> Request {
        Request::Run { comparison: self.comparison.clone(), goal: self.goal }
    }

    /// Changes the request so that the next attempt gets further.
    fn learn(&mut self, error: Error, step: Step) -> Result<()> {
        match (error, step) {
            (Error::Interrupted, Step::Launching(Target::Kernel(kernel))) => {
                self.leave_out(kernel, Error::gpu("it was still running when the run was interrupted"));
                self.goal.settings.max_time = Duration::ZERO;
            }
            (error, Step::Launching(Target::Kernel(kernel))) => self.leave_out(kernel, error),
            (error @ (Error::Interrupted | Error::Input(_)), _) => return Err(error),
            (error, Step::Launching(Target::ReducedWork(kernel))) => {
                let kernel = &mut self.comparison.kernels[kernel];
                self.notes.push(Note::FailedWithLessWork { kernel: kernel.name.clone(), error });
                kernel.reduced_work = None;
                self.unexplained = None;
            }
            (error, Step::Sampling(_)) if !self.goal.one_at_a_time => {
                self.goal.one_at_a_time = true;
                self.unexplained = Some(error);
            }
            (error, _) => {
                for kernel in 0..self.comparison.kernels.len() {
                    self.leave_out(kernel, error.clone());
                }
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, kernel: usize, error: Error) {
        self.comparison.kernels[kernel].left_out.get_or_insert(Failure::Failed(error));
        self.unexplained = None;
    }

    fn finish(self, mut outcome: Outcome) -> Outcome {
        outcome.kernels.resize_with(self.comparison.kernels.len(), KernelOutcome::default);
        for (seen, planned) in outcome.kernels.iter_mut().zip(self.comparison.kernels) {
            if let Some(failure) = planned.left_out {
                *seen = KernelOutcome::failed(failure);
            }
        }
        outcome.notes.extend(self.notes);
        outcome.notes.extend(self.unexplained.map(Note::FailsSometimes));
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::module::ModuleId;
    use crate::base::units::Dim3;
    use crate::measure::Settings;
    use crate::plan::build::{comparison, kernel, launch};
    use crate::session::executor::Purpose;

    fn after(failures: &[Step]) -> Outcome {
        let kernels = ["a", "b"]
            .map(|name| kernel(name, launch(ModuleId::default(), name, Dim3::x(1), Dim3::x(1), vec![])));
        let comparison = comparison("pair", Vec::new(), kernels);
        let mut recovery = Recovery::new(comparison, Goal::new(Purpose::Time, Settings::default()));
        for &step in failures {
            recovery.learn(Error::gpu("fault"), step).unwrap();
        }
        recovery.finish(Outcome::default())
    }

    fn failed(outcome: &Outcome) -> Vec<bool> {
        outcome
            .kernels
            .iter()
            .map(|kernel| kernel.failure.as_ref().is_some_and(|failure| !failure.is_refusal()))
            .collect()
    }

    #[test]
    fn a_fault_while_sampling_is_traced_to_one_kernel() {
        let outcome = after(&[Step::Sampling(Duration::ZERO), Step::Launching(Target::Kernel(1))]);
        assert_eq!((failed(&outcome), outcome.notes.len()), (vec![false, true], 0));
    }

    #[test]
    fn a_fault_that_does_not_come_back_is_still_told() {
        let outcome = after(&[Step::Sampling(Duration::ZERO)]);
        assert_eq!(failed(&outcome), [false, false]);
        assert!(matches!(outcome.notes[..], [Note::FailsSometimes(_)]));
    }

    #[test]
    fn a_failed_control_costs_no_kernel_and_a_failed_set_up_costs_all() {
        assert_eq!(failed(&after(&[Step::Launching(Target::ReducedWork(0))])), [false, false]);
        assert_eq!(failed(&after(&[Step::Preparing])), [true, true]);
    }
}
