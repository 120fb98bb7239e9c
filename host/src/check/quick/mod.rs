//! The checks that every comparison gets: two launches on poisoned outputs before it is timed, and one after.

mod candidate;
mod reference;

pub(crate) use candidate::CandidateChecks;
use gpu_kernels::support::NonFinite;

use crate::base::error::Result;
use crate::base::units::Micros;
use crate::check::compare::tolerance::ToleranceMode;
use crate::check::trials::state::TRIES;
use crate::check::{Against, Checking, Flaw, Memory, Operand, OutputCheck, Poison, Tolerated, Way, Weakness};
use crate::plan::{Buffer, Domain};
use crate::results::Cache;
use reference::Round;

/// A sample can be slow by chance, but not this many in a row.
const SLOW_LAUNCHES: usize = 4;
/// A difference that was tolerated may come out this many times as large in another launch.
const MOST_GROWTH: f64 = 2.0;
/// Up to so many integers that are zero before and after a launch are taken for counters or locks.
const MOST_COUNTERS: u64 = 4096;

pub(crate) struct Checks {
    /// None for a candidate that wasn't run.
    pub candidates: Vec<Option<CandidateChecks>>,
    /// Inputs that hold nothing but zeros.
    pub zero_inputs: Vec<String>,
}

impl<M: Memory> Checking<'_, M> {
    /// Launches each of the `running` candidates, and checks its outputs.
    pub fn before_timing(&mut self, running: &[usize]) -> Result<Checks> {
        self.checker.forget_outputs();
        self.checker.buffers.iter_mut().for_each(|buffer| buffer.rounding = 0.0);
        let Round { candidates, firsts } = self.settled_round(running)?;
        let mut zero_inputs = Vec::new();
        for (buffer, first) in self.checker.buffers.iter_mut().zip(firsts) {
            let Buffer { name, element, len, domain, .. } = &buffer.spec;
            let is_data = (element.is_float() || *len > MOST_COUNTERS) && *domain != Domain::Weights;
            if is_data && !buffer.is_restored && buffer.checksum.is_some_and(|sum| sum.is_zero) {
                zero_inputs.push(name.clone());
            }
            buffer.reference = first;
        }
        Ok(Checks { candidates, zero_inputs })
    }

    /// Checks a launch that is made as the timed ones were. `sampled` is their time, if their cache was cold too.
    pub fn after_timing(
        &mut self,
        candidate: usize,
        sampled: Option<Micros>,
        seen: &mut CandidateChecks,
    ) -> Result<()> {
        if seen.outputs.is_empty() || seen.outputs.iter().any(|output| output.wrong > 0) {
            return Ok(());
        }
        let mut checked = self.timed_run(candidate)?;
        let wrong = self.late_difference(candidate, &seen.outputs)?;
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
                let Some(mut repeated) = sampled else { return Ok(()) };
                for _ in 1..SLOW_LAUNCHES {
                    if self.takes_longer(checked, repeated) {
                        checked = Micros(checked.0.min(self.timed_run(candidate)?.0));
                    }
                }
                // A lone launch fetches its code anew, which can double the time of a long, straight kernel.
                if self.takes_longer(checked, repeated) {
                    let alone =
                        self.launch(candidate, Way::Timed)?.0.min(self.launch(candidate, Way::Timed)?.0);
                    repeated = Micros(repeated.0.max(alone));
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
    pub fn second_agrees(&mut self, cache: Cache) -> Result<bool> {
        self.run(0)?;
        self.protect_inputs()?;
        let kept = self.keep(0)?;
        let mut agrees = |candidate| -> Result<bool> {
            match cache {
                Cache::Cold => drop(self.timed_run(candidate)?),
                _ => self.run(candidate)?,
            }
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

    /// The first output that is now far from its reference, and further than it was `before`.
    fn late_difference(&mut self, candidate: usize, before: &[OutputCheck]) -> Result<Option<OutputCheck>> {
        let mut reordered = Vec::new();
        for (output, before) in self.outputs_of(candidate).into_iter().zip(before) {
            let own = self.own_reference(candidate, output)?;
            let buffer = &self.checker.buffers[output];
            let (reference, against) = match (own.as_ref().or(buffer.expected.as_ref()), &buffer.reference) {
                (Some(expected), _) => (expected, Against::Expected),
                (None, Some(first)) if first.candidate == candidate => (&first.contents, Against::Earlier),
                (None, Some(first)) => (&first.contents, Against::Kernel(first.candidate)),
                (None, None) => continue,
            };
            let judge = self.checker.judge(output, self.plan, ToleranceMode::Gross(NonFinite::Same));
            let operands = judge.operands(Operand::Live, None, Operand::Snapshot(reference));
            let checked = judge.examine(self.memory, operands, against)?;
            let is_as_before = before.tolerated.is_some_and(|why| why != Tolerated::AnyOrder)
                && checked.is_numeric()
                && checked.rms_error <= MOST_GROWTH * before.rms_error;
            match checked.wrong {
                0 => {}
                _ if is_as_before => {}
                _ if checked.is_reordered && against != Against::Expected => {
                    reordered.push((output, checked))
                }
                _ => return Ok(Some(checked)),
            }
        }
        for (output, checked) in reordered {
            let reference = if let Against::Kernel(other) = checked.against { other } else { candidate };
            if !self.order_varies(reference, output)? {
                return Ok(Some(checked));
            }
        }
        Ok(None)
    }
}
