//! The checks that every comparison gets: two launches on poisoned outputs before it is timed, and one after.

use gpu_kernels::support::NonFinite;
use serde::{Deserialize, Serialize};

use super::reference::Round;
use super::state::{TRIES, takes_longer};
use super::tolerance::ToleranceMode;
use super::{Against, Checking, Flaw, Held, Memory, Operand, OutputCheck, Poison, Way, Weakness};
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::plan::Reference;

/// A sample can be slow by chance, but not this many in a row.
const SLOW_LAUNCHES: usize = 4;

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

/// What was seen of the buffers, whichever candidate did it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BufferChecks {
    /// Inputs that hold nothing but zeros.
    pub zero_inputs: Vec<String>,
    /// The outputs differ from those of an earlier configuration of the same problem.
    pub differs_from_earlier: bool,
}

pub(crate) struct Checks {
    /// None for a candidate that wasn't run.
    pub candidates: Vec<Option<CandidateChecks>>,
    pub buffers: BufferChecks,
}

impl<M: Memory> Checking<'_, M> {
    /// Launches each of the `running` candidates, and checks its outputs.
    pub fn before_timing(&mut self, running: &[usize]) -> Result<Checks> {
        for buffer in &mut self.checker.buffers {
            buffer.rounding = 0.0;
            match (buffer.reference.take(), &buffer.earlier) {
                (Some(last), None) => buffer.earlier = Some(last.contents),
                (last, _) => buffer.rooms.extend(last.map(|last| last.contents)),
            }
        }
        let Round { candidates, firsts } = self.settled_round(running)?;
        let mut buffers = BufferChecks::default();
        for (index, first) in firsts.into_iter().enumerate() {
            let buffer = &self.checker.buffers[index];
            if let Some((first, earlier)) = first.as_ref().zip(buffer.earlier.as_ref()) {
                let judge = self.checker.judge(index, self.plan.tolerance, ToleranceMode::Again);
                let [got, earlier] = [&first.contents, earlier].map(Operand::Snapshot);
                buffers.differs_from_earlier |=
                    judge.glance(self.memory, got, earlier, Against::Earlier)?.wrong > 0;
            }
            if !buffer.is_restored && buffer.checksum.is_some_and(|sum| sum.is_zero) {
                buffers.zero_inputs.push(buffer.spec.name.clone());
            }
            self.checker.buffers[index].reference = first;
        }
        Ok(Checks { candidates, buffers })
    }

    /// Checks a launch that is made as the timed ones were. `sampled` is their time, if their cache was cold too.
    pub fn after_timing(
        &mut self,
        candidate: usize,
        sampled: Option<Micros>,
        seen: &mut CandidateChecks,
    ) -> Result<()> {
        if seen.outputs.is_empty() {
            return Ok(());
        }
        let mut checked = self.timed_run(candidate)?;
        let wrong = self.late_difference(candidate)?;
        seen.flaws.extend(self.written_guards()?);
        for buffer in self.protect_inputs()? {
            seen.changed_inputs.extend((!seen.changed_inputs.contains(&buffer)).then_some(buffer));
        }
        match wrong {
            // With no other kernel to go by, only a change that lasts is sure to be a fault.
            Some(output)
                if output.against == Against::Earlier
                    && (seen.varies || !self.repeats(candidate, TRIES)?) =>
            {
                seen.flaws.push(Flaw::Weak(Weakness::Varies));
            }
            Some(output) => seen.flaws.push(Flaw::GoesWrong(output)),
            None => {
                let Some(repeated) = sampled else { return Ok(()) };
                for _ in 1..SLOW_LAUNCHES {
                    if takes_longer(checked, repeated) {
                        checked = Micros(checked.0.min(self.timed_run(candidate)?.0));
                    }
                }
                seen.flaws.extend(self.skipped_work(checked, repeated)?);
            }
        }
        Ok(())
    }

    /// Undoes what the timed launches did to the inputs and the guards, for which no one candidate can be blamed.
    pub fn tidy(&mut self) -> Result<()> {
        self.protect_inputs()?;
        self.written_guards().map(drop)
    }

    /// Launches the second of two candidates exactly once, and says whether it gives the first's outputs. If the
    /// first's vary by themselves, any will do.
    pub fn second_agrees(&mut self) -> Result<bool> {
        self.run(0)?;
        self.protect_inputs()?;
        let kept = self.keep(0)?;
        let mut agrees = |candidate| -> Result<bool> {
            self.run(candidate)?;
            Ok(!self.differs(&kept, ToleranceMode::Again)?)
        };
        let agrees = agrees(1)? || !agrees(0)?;
        self.discard(kept);
        Ok(agrees)
    }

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
            let judge = self.checker.judge(*output, self.plan.tolerance, ToleranceMode::Usual);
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

    fn own_reference(&mut self, candidate: usize, output: usize) -> Result<Option<M::Snapshot>> {
        match &self.plan.kernels[candidate].reference {
            Reference::Own(data) => self.memory.snapshot_of_file(output, data).map(Some),
            Reference::Shared | Reference::Nothing => Ok(None),
        }
    }

    fn timed_run(&mut self, candidate: usize) -> Result<Micros> {
        self.poison(Poison::Second)?;
        self.launch(candidate, Way::Timed)
    }

    /// The first output that is now far from its reference.
    fn late_difference(&mut self, candidate: usize) -> Result<Option<OutputCheck>> {
        for output in self.outputs_of(candidate) {
            let own = self.own_reference(candidate, output)?;
            let buffer = &self.checker.buffers[output];
            let (reference, against) = match (own.as_ref().or(buffer.expected.as_ref()), &buffer.reference) {
                (Some(expected), _) => (expected, Against::Expected),
                (None, Some(first)) if first.candidate == candidate => (&first.contents, Against::Earlier),
                (None, Some(first)) => (&first.contents, Against::Kernel(first.candidate)),
                (None, None) => continue,
            };
            let judge =
                self.checker.judge(output, self.plan.tolerance, ToleranceMode::Gross(NonFinite::Same));
            let operands = judge.operands(Operand::Live, None, Operand::Snapshot(reference));
            let checked = judge.examine(self.memory, operands, against)?;
            if checked.wrong > 0 {
                return Ok(Some(checked));
            }
        }
        Ok(None)
    }
}
