//! What running a comparison gave, before anything is concluded from it.

use serde::{Deserialize, Serialize};

use super::notes::Note;
use crate::check::{Against, BufferChecks, CheckState, Flaw, OutputCheck, differs_only_from};
use crate::measure::Timing;
use crate::plan::{Candidate, Comparison, Failure, LaunchShape, Reference, Unrecordable};
use crate::results::{Check, Counters, FirstLaunch};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// One for each of the comparison's kernels.
    pub kernels: Vec<KernelOutcome>,
    pub timing: Option<Timing>,
    pub buffers: BufferChecks,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KernelOutcome {
    pub failure: Option<Failure>,
    /// One for each output that was looked at.
    pub outputs: Vec<OutputCheck>,
    pub flaws: Vec<Flaw>,
    /// Its first two launches gave different outputs.
    pub varies: bool,
    /// Buffers that it wrote though they aren't outputs.
    pub changed_inputs: Vec<String>,
    pub first_launch: Option<FirstLaunch>,
    /// The kernels that it launches, in order.
    pub launches: Vec<LaunchShape>,
    pub unrecordable: Option<Unrecordable>,
    pub counters: Option<Counters>,
}

impl KernelOutcome {
    pub fn failed(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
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
        self.failure.is_none()
            && self.outputs.iter().all(|output| output.wrong == 0)
            && !self.flaws.iter().any(Flaw::is_fault)
    }

    /// The kernel that it differs from, if that is all that is against it.
    pub fn differs_only_from(&self) -> Option<usize> {
        let on_other_inputs = self.flaws.iter().filter(|flaw| flaw.is_fault()).map(|flaw| match flaw {
            Flaw::Differs { output, .. } => Some(output.clone()),
            _ => None,
        });
        let outputs = self.outputs.iter().cloned().map(Some).chain(on_other_inputs);
        differs_only_from(&outputs.collect::<Option<Vec<_>>>()?)
    }
}

impl Outcome {
    /// A kernel whose output is the reference passes once another has been held to it.
    pub fn check(&self, kernel: usize, is_weak: bool) -> Check {
        let own = &self.kernels[kernel];
        let all_outputs = || self.kernels.iter().flat_map(|each| &each.outputs);
        let is_reference = all_outputs().any(|output| output.against == Against::Kernel(kernel));
        let compared = |output: &OutputCheck| is_reference || output.against != Against::Itself;
        match () {
            () if own.failure.is_some() => Check::Failed,
            () if !own.is_sound() => Check::Mismatch,
            () if own.outputs.iter().any(compared) && !is_weak => Check::Ok,
            () => Check::Unchecked,
        }
    }

    /// How each candidate goes into the trials.
    pub fn check_states(&self, plan: &Comparison) -> Vec<CheckState> {
        let state = |(kernel, planned): (&KernelOutcome, &Candidate)| CheckState {
            runs: kernel.failure.is_none(),
            crashed: kernel.met_a_bad_address(),
            passed: !kernel.outputs.is_empty() && kernel.outputs.iter().all(|output| output.wrong == 0),
            is_whole: kernel.outputs.iter().all(|output| output.unwritten == 0),
            varies: kernel.varies,
            is_comparable: planned.reference == Reference::Shared,
            flaws: kernel.flaws.clone(),
        };
        self.kernels.iter().zip(&plan.kernels).map(state).collect()
    }

    /// A difference from a kernel that turns out to have a fault of its own says nothing.
    pub fn take_flaws(&mut self, states: Vec<CheckState>) {
        let is_discredited: Vec<_> =
            states.iter().map(|each| each.flaws.iter().any(Flaw::is_own_fault)).collect();
        for (kernel, state) in self.kernels.iter_mut().zip(states) {
            kernel.flaws = state.flaws;
            kernel.outputs.retain(|output| {
                !(output.is_only_different()
                    && matches!(output.against, Against::Kernel(other) if is_discredited[other]))
            });
        }
    }
}
