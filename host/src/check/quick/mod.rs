//! The checks that every comparison gets: two launches on poisoned outputs before it is timed, and one after.

mod candidate;
mod reference;

pub(crate) use candidate::CandidateChecks;
use gpu_kernels::support::NonFinite;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::units::Micros;
use crate::check::compare::tolerance::ToleranceMode;
use crate::check::trials::state::{TRIES, takes_longer};
use crate::check::{Against, Checking, Flaw, Memory, Operand, OutputCheck, Poison, Way, Weakness};
use reference::Round;

/// A sample can be slow by chance, but not this many in a row.
const SLOW_LAUNCHES: usize = 4;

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
                (last, _) => buffer.spare_snapshots.extend(last.map(|last| last.contents)),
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
