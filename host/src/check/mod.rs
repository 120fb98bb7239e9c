//! Decides whether each candidate's outputs are right. It sees buffers only through [`Memory`], so the same
//! rules hold on the GPU and on the CPU.

mod difference;
mod memory;
mod output;
mod reference;
#[cfg(test)]
mod tests;

pub(crate) use difference::{Difference, Pattern, Sample};
use gpu_kernels::support::poison;
pub(crate) use memory::{Checksum, Memory, Operand, Operands, Pass};
pub(crate) use output::{Against, OutputCheck, differs_only_from};
use reference::{FirstOutput, Round};
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::units::Micros;
use crate::plan::{Buffer, Candidate, Comparison, Reference, Work};

/// What was seen of one candidate.
#[derive(Clone, Debug)]
pub(crate) struct CandidateChecks {
    pub outputs: Vec<OutputCheck>,
    /// Buffers that it changed though they aren't outputs. They were restored before every launch.
    pub changed_inputs: Vec<String>,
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

/// What is known about a set of buffers. A sweep keeps it from one configuration to the next.
pub(crate) struct Checker<S> {
    buffers: Vec<Watched<S>>,
}

struct Watched<S> {
    spec: Buffer,
    /// Of an input, as it was filled.
    checksum: Option<Checksum>,
    is_restored: bool,
    expected: Option<S>,
    /// The output of an earlier configuration.
    earlier: Option<S>,
}

impl<S> Watched<S> {
    fn is_poisoned(&self) -> bool {
        self.spec.output && !self.is_restored
    }
}

impl<S> Checker<S> {
    /// Fills the buffers, and notes what they hold.
    pub fn new(memory: &mut impl Memory<Snapshot = S>, specs: &[Buffer]) -> Result<Self> {
        let mut buffers = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            memory.fill(index)?;
            let is_restored = spec.output && spec.fill.is_some();
            if is_restored {
                memory.restore_before_launches(index)?;
            }
            buffers.push(Watched {
                spec: spec.clone(),
                checksum: (!spec.output).then(|| memory.checksum(index)).transpose()?,
                is_restored,
                expected: spec
                    .expected
                    .as_ref()
                    .map(|data| memory.snapshot_of_file(index, data))
                    .transpose()?,
                earlier: None,
            });
        }
        Ok(Self { buffers })
    }

    /// The next comparison solves another problem, so its outputs may differ.
    pub fn forget_outputs(&mut self) {
        self.buffers.iter_mut().for_each(|buffer| buffer.earlier = None);
    }

    /// Launches each candidate that `runs`, and checks its outputs.
    pub fn check<W: Work>(
        &mut self,
        memory: &mut impl Memory<Snapshot = S>,
        comparison: &Comparison<W>,
        runs: impl Fn(usize) -> bool,
    ) -> Result<Checks> {
        let running: Vec<_> = (0..comparison.kernels.len()).filter(|&index| runs(index)).collect();
        let mut round = self.round(memory, comparison, &running)?;
        self.side_with_majority(memory, comparison, &running, &mut round)?;
        let Round { candidates, firsts } = round;
        let mut differs_from_earlier = false;
        for (index, (buffer, first)) in self.buffers.iter_mut().zip(firsts).enumerate() {
            let Some(FirstOutput { contents, .. }) = first else { continue };
            if let Some(earlier) = &buffer.earlier {
                let operands = Operands {
                    got: Operand::Snapshot(&contents),
                    ..Operands::of(&buffer.spec, Operand::Snapshot(earlier), comparison.tolerance)
                };
                differs_from_earlier |= memory.compare(index, operands)?.wrong > 0;
            } else {
                buffer.earlier = Some(contents);
            }
        }
        let buffers = BufferChecks {
            zero_inputs: self
                .names(|buffer| !buffer.is_restored && buffer.checksum.is_some_and(|sum| sum.is_zero)),
            differs_from_earlier,
        };
        Ok(Checks { candidates, buffers })
    }

    /// Launches the second of two candidates exactly once, and says whether it gives the first's outputs. If the
    /// first's vary by themselves, any will do.
    pub fn second_agrees<W: Work>(
        &mut self,
        memory: &mut impl Memory<Snapshot = S>,
        pair: &Comparison<W>,
    ) -> Result<bool> {
        let written = pair.outputs_of(&pair.kernels[0]);
        self.poison(memory, Pass::First)?;
        memory.launch(0, Pass::First)?;
        self.protect_inputs(memory)?;
        let references = written.iter().map(|&output| memory.snapshot(output)).collect::<Result<Vec<_>>>()?;
        let mut agrees = |candidate| -> Result<bool> {
            self.poison(memory, Pass::First)?;
            memory.launch(candidate, Pass::First)?;
            for (&output, reference) in written.iter().zip(&references) {
                let spec = &self.buffers[output].spec;
                let operands = Operands::of(spec, Operand::Snapshot(reference), pair.tolerance);
                if memory.compare(output, operands)?.wrong > 0 {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        Ok(agrees(1)? || !agrees(0)?)
    }

    /// Overwrites the outputs that have no fill, so that what a launch leaves unwritten shows.
    pub fn poison(&self, memory: &mut impl Memory<Snapshot = S>, pass: Pass) -> Result<()> {
        let mut poisoned = self.buffers.iter().enumerate().filter(|(_, buffer)| buffer.is_poisoned());
        poisoned.try_for_each(|(index, buffer)| {
            memory.set_bytes(index, poison(buffer.spec.element)[pass as usize])
        })
    }

    fn check_candidate<W: Work>(
        &mut self,
        memory: &mut impl Memory<Snapshot = S>,
        comparison: &Comparison<W>,
        index: usize,
        firsts: &mut [Option<FirstOutput<S>>],
    ) -> Result<CandidateChecks> {
        let candidate @ Candidate { reference, .. } = &comparison.kernels[index];
        let written = comparison.outputs_of(candidate);
        self.poison(memory, Pass::First)?;
        let first_launch = memory.launch(index, Pass::First)?;
        let changed_inputs = self.protect_inputs(memory)?;
        // Any integer could be a true result, so only a second launch on other poison shows what is unwritten.
        let keep_first_pass = |&output: &usize| {
            let buffer = &self.buffers[output];
            (buffer.is_poisoned() && !buffer.spec.element.is_float())
                .then(|| memory.snapshot(output))
                .transpose()
        };
        let first_passes = written.iter().map(keep_first_pass).collect::<Result<Vec<_>>>()?;
        self.poison(memory, Pass::Second)?;
        let second_launch = memory.launch(index, Pass::Second)?;

        let mut outputs = Vec::new();
        for (&output, first_pass) in written.iter().zip(first_passes) {
            let buffer = &self.buffers[output];
            let own = match reference {
                Reference::Own(data) => Some(memory.snapshot_of_file(output, data)?),
                Reference::Shared | Reference::Nothing => None,
            };
            let (reference, against) = match (own.as_ref().or(buffer.expected.as_ref()), &firsts[output]) {
                (Some(expected), _) => (Operand::Snapshot(expected), Against::Expected),
                (None, Some(first)) => (Operand::Snapshot(&first.contents), Against::Kernel(first.candidate)),
                (None, None) => (Operand::Live, Against::Itself),
            };
            let first_pass =
                buffer.is_poisoned().then(|| first_pass.as_ref().map_or(Operand::Live, Operand::Snapshot));
            let operands =
                Operands { first_pass, ..Operands::of(&buffer.spec, reference, comparison.tolerance) };
            let tally = memory.compare(output, operands.over(0..buffer.spec.len))?;
            let mut seen = OutputCheck::new(&buffer.spec, against, tally);
            if seen.wrong > 0 {
                seen.difference = difference::describe(memory, output, &buffer.spec, &operands, &seen)?;
            }
            outputs.push(seen);
        }
        if outputs.iter().all(|output| output.wrong == 0) {
            for (&output, _) in
                written.iter().zip(&outputs).filter(|(_, seen)| seen.against == Against::Itself)
            {
                firsts[output] = Some(FirstOutput { candidate: index, contents: memory.snapshot(output)? });
            }
        }
        Ok(CandidateChecks { outputs, changed_inputs, first_launch, second_launch })
    }

    /// Names the inputs that the last launch changed. They are refilled, and restored from now on.
    fn protect_inputs(&mut self, memory: &mut impl Memory<Snapshot = S>) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for (index, buffer) in self.buffers.iter_mut().enumerate() {
            let Some(as_filled) = buffer.checksum else { continue };
            if memory.checksum(index)? == as_filled {
                continue;
            }
            changed.push(buffer.spec.name.clone());
            if !buffer.is_restored {
                memory.fill(index)?;
                memory.restore_before_launches(index)?;
                buffer.is_restored = true;
            }
        }
        Ok(changed)
    }

    fn names(&self, wanted: impl Fn(&Watched<S>) -> bool) -> Vec<String> {
        self.buffers.iter().filter(|buffer| wanted(buffer)).map(|buffer| buffer.spec.name.clone()).collect()
    }
}
