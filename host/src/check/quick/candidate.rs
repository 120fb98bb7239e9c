//! One candidate's first two launches, on poisoned outputs.

use crate::base::error::Result;
use crate::base::units::Micros;
use crate::check::compare::tolerance::ToleranceMode;
use crate::check::{Against, Checking, Flaw, Held, Memory, Operand, OutputCheck, Poison, Way};
use crate::plan::Reference;

/// What was seen of one candidate.
#[derive(Clone, Debug, Default)]
pub(crate) struct CandidateChecks {
    pub outputs: Vec<OutputCheck>,
    pub flaws: Vec<Flaw>,
    /// Buffers that it changed though they aren't outputs. They were restored before every launch.
    pub changed_inputs: Vec<String>,
    /// Its two launches gave different outputs.
    pub varies: bool,
    /// That difference is small enough to be rounding.
    pub(super) may_vary_by_rounding: bool,
    pub first_launch: Micros,
    pub second_launch: Micros,
}

impl<M: Memory> Checking<'_, M> {
    /// `firsts` holds each buffer's reference, and gets this candidate's output where there is none yet.
    pub(super) fn check_candidate(
        &mut self,
        candidate: usize,
        firsts: &mut [Option<Held<M::Snapshot>>],
    ) -> Result<CandidateChecks> {
        let mut seen = CandidateChecks::default();
        self.poison(Poison::First)?;
        seen.first_launch = self.launch(candidate, Way::Direct)?;
        seen.changed_inputs = self.protect_inputs()?;
        let first_passes = self.keep(candidate)?;
        self.poison(Poison::Second)?;
        seen.second_launch = self.launch(candidate, Way::Recorded)?;
        seen.flaws = self.written_guards()?;
        if self.memory.is_unjoined(candidate) {
            seen.flaws.push(Flaw::Unjoined);
        }

        let steadiness = self.against_kept(&first_passes, ToleranceMode::Usual)?;
        for ((output, first_pass), change) in first_passes.iter().zip(&steadiness) {
            let own = self.own_reference(candidate, *output)?;
            let buffer = &self.checker.buffers[*output];
            let first = firsts[*output].as_ref();
            let (reference, against) = match (own.as_ref().or(buffer.expected.as_ref()), first) {
                (Some(expected), _) => (Operand::Snapshot(expected), Against::Expected),
                (None, Some(first)) => (Operand::Snapshot(&first.contents), Against::Kernel(first.candidate)),
                (None, None) => (Operand::Live, Against::Itself),
            };
            let judge = self.checker.judge(*output, self.plan, ToleranceMode::Usual);
            let first_pass = Operand::Snapshot(first_pass);
            let on_other_poison = buffer.is_poisoned().then_some(first_pass);
            let mut checked = judge.examine(
                self.memory,
                judge.operands(Operand::Live, on_other_poison, reference),
                against,
            )?;
            // The first launch has to be right too.
            let is_held = against == Against::Expected || first.is_some_and(|first| first.is_steady);
            if checked.wrong == 0 && change.wrong > 0 && is_held {
                checked = judge.examine(self.memory, judge.operands(first_pass, None, reference), against)?;
            }
            seen.outputs.push(checked);
        }
        seen.varies = steadiness.iter().any(|change| change.wrong > 0);
        seen.may_vary_by_rounding = steadiness.iter().any(|change| self.may_be_rounding(change));

        let written: Vec<_> = first_passes.iter().map(|(output, _)| *output).collect();
        self.discard(first_passes);
        if seen.outputs.iter().all(|output| output.wrong == 0) {
            for (output, _) in
                written.into_iter().zip(&seen.outputs).filter(|(_, each)| each.against == Against::Itself)
            {
                firsts[output] =
                    Some(Held { candidate, contents: self.snapshot(output)?, is_steady: !seen.varies });
            }
        }
        Ok(seen)
    }

    pub(super) fn own_reference(&mut self, candidate: usize, output: usize) -> Result<Option<M::Snapshot>> {
        match &self.plan.kernels[candidate].reference {
            Reference::Own(data) => self.memory.snapshot_of_file(output, data).map(Some),
            Reference::Shared | Reference::Nothing => Ok(None),
        }
    }
}
