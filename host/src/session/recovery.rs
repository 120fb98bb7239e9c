//! Runs a comparison so that a crash, a hang or Ctrl-C loses only the kernel at fault.

use std::time::Duration;

use super::Session;
use crate::error::{Error, Result};
use crate::gpu::{Job, Step};
use crate::interrupt;
use crate::measure::Arm;
use crate::outcome::{KernelOutcome, Outcome};
use crate::plan::Comparison;
use crate::worker::{Request, Trouble};

impl Session {
    pub(super) fn run_recovering(&mut self, comparison: &Comparison) -> Result<Outcome> {
        let mut recovery = Recovery::new(Job {
            comparison: comparison.clone(),
            settings: self.settings,
            one_at_a_time: false,
        });
        loop {
            if recovery.job.comparison.launches().next().is_none() {
                return Ok(recovery.finish(Outcome::default()));
            }
            let worker = self.supplied(recovery.job.comparison.launches().map(|launch| launch.module))?;
            match worker.ask(&Request::Run(recovery.job.clone())) {
                Ok(outcome) => return Ok(recovery.finish(outcome)),
                Err(_) if interrupt::presses() > 1 => return Err(Error::Interrupted),
                Err(trouble) => recovery.learn(trouble)?,
            }
        }
    }
}

/// A job, less whatever has gone wrong with it so far.
struct Recovery {
    job: Job,
    /// For each kernel, why it is left out.
    left_out: Vec<Option<KernelOutcome>>,
    notes: Vec<String>,
    /// A failure in sampling that no kernel has been blamed for yet.
    unexplained: Option<Error>,
}

impl Recovery {
    fn new(job: Job) -> Self {
        let refusals = job
            .comparison
            .kernels
            .iter()
            .map(|kernel| Some(KernelOutcome::failed(kernel.refused.clone()?, true)));
        Self { left_out: refusals.collect(), job, notes: Vec::new(), unexplained: None }
    }

    /// Changes the job so that the next attempt gets further.
    fn learn(&mut self, Trouble { error, step }: Trouble) -> Result<()> {
        match (error, step) {
            (Error::Interrupted, Step::Launching(Arm::Kernel(kernel))) => {
                self.leave_out(kernel, "it was still running when the run was interrupted");
                self.job.settings.max_time = Duration::ZERO;
            }
            (error @ (Error::Interrupted | Error::Input(_)), _) => return Err(error),
            (error, Step::Launching(Arm::Kernel(kernel))) => self.leave_out(kernel, &error.to_string()),
            (error, Step::Launching(Arm::Lighter(kernel))) => {
                let kernel = &mut self.job.comparison.kernels[kernel];
                self.notes.push(format!(
                    "{} failed with less work, so its scaling wasn't checked: {error}.",
                    kernel.name
                ));
                (kernel.lighter, self.unexplained) = (None, None);
            }
            (error, Step::Sampling(_)) if !self.job.one_at_a_time => {
                (self.job.one_at_a_time, self.unexplained) = (true, Some(error));
            }
            (error, _) => {
                (0..self.left_out.len()).for_each(|kernel| self.leave_out(kernel, &error.to_string()))
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, kernel: usize, reason: &str) {
        self.job.comparison.kernels[kernel].refused = Some(reason.to_owned());
        self.left_out[kernel].get_or_insert_with(|| KernelOutcome::failed(reason, false));
        self.unexplained = None;
    }

    fn finish(self, mut outcome: Outcome) -> Outcome {
        outcome.kernels.resize_with(self.left_out.len(), KernelOutcome::default);
        for (kernel, left_out) in outcome.kernels.iter_mut().zip(self.left_out) {
            left_out.into_iter().for_each(|failed| *kernel = failed);
        }
        outcome.notes.extend(self.notes);
        let flaky = |error| {
            format!(
                "A first attempt failed ({error}) and a second didn't, so a kernel here fails only sometimes."
            )
        };
        outcome.notes.extend(self.unexplained.map(flaky));
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiments::plans::{comparison, kernel, launch};
    use crate::measure::Settings;
    use crate::module::ModuleId;
    use crate::units::Dim3;

    fn after(troubles: &[Step]) -> Outcome {
        let kernels = ["a", "b"]
            .map(|name| kernel(name, launch(ModuleId::default(), name, Dim3::x(1), Dim3::x(1), vec![])));
        let comparison = comparison("pair", Vec::new(), kernels);
        let mut recovery =
            Recovery::new(Job { comparison, settings: Settings::default(), one_at_a_time: false });
        for &step in troubles {
            recovery.learn(Trouble { error: Error::Gpu("fault".into()), step }).unwrap();
        }
        recovery.finish(Outcome::default())
    }

    fn failed(outcome: &Outcome) -> Vec<bool> {
        outcome
            .kernels
            .iter()
            .map(|kernel| kernel.failure.as_ref().is_some_and(|failure| !failure.refused))
            .collect()
    }

    #[test]
    fn a_fault_while_sampling_is_traced_to_one_kernel() {
        let outcome = after(&[Step::Sampling(Duration::ZERO), Step::Launching(Arm::Kernel(1))]);
        assert_eq!((failed(&outcome), outcome.notes.len()), (vec![false, true], 0));
    }

    #[test]
    fn a_fault_that_does_not_come_back_is_still_told() {
        let outcome = after(&[Step::Sampling(Duration::ZERO)]);
        assert_eq!(failed(&outcome), [false, false]);
        assert!(outcome.notes[0].contains("only sometimes"));
    }

    #[test]
    fn a_failed_control_costs_no_kernel_and_a_failed_set_up_costs_all() {
        assert_eq!(failed(&after(&[Step::Launching(Arm::Lighter(0))])), [false, false]);
        assert_eq!(failed(&after(&[Step::Preparing])), [true, true]);
    }
}
