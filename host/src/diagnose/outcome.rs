//! What running a comparison gave, before anything is concluded from it.

use serde::{Deserialize, Serialize};

use super::notes::Note;
use crate::check::{Against, CheckState, Flaw, Gap, OutputCheck, differs_only_from};
use crate::measure::Timing;
use crate::plan::{Buffer, Candidate, Comparison, Failure, Fill, LaunchShape, Reference, Unrecordable};
use crate::results::{Allowances, CheckName, Counters, FindingCode, FirstLaunch};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// One for each of the comparison's kernels.
    pub kernels: Vec<KernelOutcome>,
    pub timing: Option<Timing>,
    /// Inputs that hold nothing but zeros.
    pub zero_inputs: Vec<String>,
    pub held_to: Option<HeldTo>,
    pub notes: Vec<Note>,
}

/// Another configuration of the sweep, with whose outputs these were compared.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct HeldTo {
    /// Among the plan's peers.
    pub peer: usize,
    /// The kernels agree with each other, and not with it.
    pub is_other_problem: bool,
    /// It is of a majority that differs from the first configuration.
    pub outvotes_first: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KernelOutcome {
    pub failure: Option<Failure>,
    /// One for each output that was looked at.
    pub outputs: Vec<OutputCheck>,
    pub flaws: Vec<Flaw>,
    pub allowed: Allowances,
    /// Each part of a later check that was come to, with what it left out. None if it had only the quick checks.
    pub parts: Option<Vec<(CheckName, Option<Gap>)>>,
    /// Its first two launches gave different outputs.
    pub varies: bool,
    /// Buffers that it wrote though they aren't outputs.
    pub changed_inputs: Vec<String>,
    pub first_launch: Option<FirstLaunch>,
    /// The kernels that it launches, in order.
    pub launches: Vec<LaunchShape>,
    /// With no graph, those of an eager call, where they could be listed. Only the probes go by them.
    pub eager_launches: Vec<LaunchShape>,
    pub unrecordable: Option<Unrecordable>,
    pub counters: Option<Counters>,
}

impl KernelOutcome {
    pub fn failed(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }

    /// One that came through every check.
    #[cfg(test)]
    pub fn passed() -> Self {
        let outputs = vec![OutputCheck { against: Against::Expected, ..OutputCheck::default() }];
        Self {
            outputs,
            parts: Some(CheckName::AFTER_TIMING.map(|name| (name, None)).into()),
            ..Self::default()
        }
    }

    /// Probes can say where. They would only hang again on a kernel that hung.
    fn met_a_bad_address(&self) -> bool {
        const ILLEGAL_ADDRESS: u32 = 700;
        matches!(&self.failure, Some(Failure::Failed(error)) if error.driver_code() == Some(ILLEGAL_ADDRESS))
    }

    /// The launch with the most threads, which stands for a sequence.
    pub fn main_launch(&self) -> Option<&LaunchShape> {
        self.launches.iter().rev().max_by_key(|launch| launch.threads())
    }

    pub fn is_sound(&self) -> bool {
        self.failure.is_none() && self.faults().all(|code| self.allowed.has(code))
    }

    /// One that writes far outside a buffer may overwrite the stamps that time its rivals and itself.
    pub fn is_safe_to_time(&self) -> bool {
        let goes_on = |flaw: &Flaw| matches!(flaw, Flaw::WritesGuard { may_go_on: true, .. });
        self.is_sound() || !self.flaws.iter().any(goes_on)
    }

    /// Those that are allowed too.
    pub fn faults(&self) -> impl Iterator<Item = FindingCode> {
        let wrong = self.outputs.iter().filter(|output| output.wrong > 0).map(|_| FindingCode::OutputsDiffer);
        wrong.chain(self.flaws.iter().filter(|flaw| flaw.is_fault()).map(Flaw::code))
    }

    /// The kernel that it differs from, if that is all that is against it.
    pub fn differs_only_from(&self) -> Option<usize> {
        let on_other_inputs = self.flaws.iter().filter(|flaw| flaw.is_fault()).map(|flaw| match flaw {
            Flaw::Differs { output, stated: true, .. } => Some(output.clone()),
            _ => None,
        });
        let outputs = self.outputs.iter().cloned().map(Some).chain(on_other_inputs);
        differs_only_from(&outputs.collect::<Option<Vec<_>>>()?)
    }
}

impl Outcome {
    pub fn is_other_problem(&self) -> bool {
        self.held_to.is_some_and(|held_to| held_to.is_other_problem)
    }

    /// How each candidate goes into the trials.
    pub fn check_states(&self, plan: &Comparison) -> Vec<CheckState> {
        let is_fixed = |buffer: &Buffer| {
            !matches!(buffer.fill, Some(Fill::Random { .. } | Fill::Normal { .. } | Fill::Existing))
        };
        let state = |(kernel, planned): (&KernelOutcome, &Candidate)| CheckState {
            runs: kernel.failure.is_none(),
            has_timed_out: false,
            crashed: kernel.met_a_bad_address(),
            passed: !kernel.outputs.is_empty() && kernel.outputs.iter().all(|output| output.wrong == 0),
            is_whole: kernel.outputs.iter().all(|output| output.unwritten == 0),
            varies: kernel.varies,
            is_comparable: planned.reference == Reference::Shared,
            has_fixed_inputs: plan.buffers.iter().all(is_fixed),
            allowed: kernel.allowed,
            flaws: kernel.flaws.clone(),
            parts: Vec::new(),
            unwritten_read: None,
        };
        self.kernels.iter().zip(&plan.kernels).map(state).collect()
    }

    /// A difference from a kernel that turns out to have a fault of its own says nothing.
    pub fn take_flaws(&mut self, states: Vec<CheckState>) {
        let is_discredited: Vec<_> = states
            .iter()
            .map(|each| each.flaws.iter().any(|flaw| flaw.is_own_fault() && !each.allowed.has(flaw.code())))
            .collect();
        for (kernel, state) in self.kernels.iter_mut().zip(states) {
            kernel.flaws = state.flaws;
            kernel.parts = Some(state.parts);
            kernel.outputs.retain(|output| {
                !(output.is_only_different()
                    && matches!(output.against, Against::Kernel(other) if is_discredited[other]))
            });
        }
    }
}
