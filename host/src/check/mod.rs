//! Decides whether each candidate's outputs are right. It sees buffers only through [`Memory`], so the same
//! rules hold on the GPU and on the CPU.

mod output;
#[cfg(test)]
mod tests;

use gpu_kernels::support::{Tally, poison};
pub(crate) use output::{Against, OutputCheck};
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::units::Micros;
use crate::plan::{Buffer, Candidate, Comparison, RawData, Reference, Work};

/// A comparison's buffers, and the candidates that run on them. Both are named by their index.
pub(crate) trait Memory {
    /// A buffer's contents, set aside.
    type Snapshot;

    /// Puts in what the plan says that the buffer starts with.
    fn fill(&mut self, buffer: usize) -> Result<()>;
    fn set_bytes(&mut self, buffer: usize, byte: u8) -> Result<()>;
    /// From now on, the buffer is set back to its present contents before every launch.
    fn restore_before_launches(&mut self, buffer: usize) -> Result<()>;
    fn checksum(&mut self, buffer: usize) -> Result<Checksum>;
    fn snapshot(&mut self, buffer: usize) -> Result<Self::Snapshot>;
    fn snapshot_of_file(&mut self, buffer: usize, data: &RawData) -> Result<Self::Snapshot>;
    /// Counts the elements that fail.
    fn compare(&mut self, buffer: usize, operands: Operands<Self::Snapshot>) -> Result<Tally>;
    /// Runs a candidate once, and gives the time that the host waited.
    fn launch(&mut self, candidate: usize, pass: Pass) -> Result<Micros>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Checksum {
    pub hash: u64,
    pub is_zero: bool,
}

/// Each candidate runs twice, on different poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Launched as a program would launch it, so that the cost of a first launch shows.
    First,
    /// Launched as it will be timed.
    Second,
}

/// The buffer as it is now, or a snapshot of it.
pub(crate) enum Operand<'a, S> {
    Live,
    Snapshot(&'a S),
}

pub(crate) struct Operands<'a, S> {
    pub got: Operand<'a, S>,
    /// The output of the first pass, if the buffer was poisoned.
    pub first_pass: Option<Operand<'a, S>>,
    pub reference: Operand<'a, S>,
    pub rtol: f64,
    pub atol: f64,
}

/// What was seen of one candidate.
#[derive(Clone, Debug)]
pub(crate) struct CandidateChecks {
    pub outputs: Vec<OutputCheck>,
    pub first_launch: Micros,
    pub second_launch: Micros,
}

/// What was seen of the buffers, whichever candidate did it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BufferChecks {
    /// Inputs that hold nothing but zeros.
    pub zero_inputs: Vec<String>,
    /// Buffers that a kernel changed though they aren't outputs. They were restored before every launch.
    pub rewritten: Vec<String>,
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

/// The first sound output in a buffer, which later candidates are held to.
struct FirstOutput<S> {
    candidate: usize,
    contents: S,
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
        let mut firsts: Vec<Option<FirstOutput<S>>> = self.buffers.iter().map(|_| None).collect();
        let mut candidates = Vec::new();
        for index in 0..comparison.kernels.len() {
            let checks = runs(index).then(|| self.check_candidate(memory, comparison, index, &mut firsts));
            candidates.push(checks.transpose()?);
        }
        let mut differs_from_earlier = false;
        for (index, (buffer, first)) in self.buffers.iter_mut().zip(firsts).enumerate() {
            let Some(FirstOutput { contents, .. }) = first else { continue };
            if let Some(earlier) = &buffer.earlier {
                let [rtol, atol] = comparison.tolerance.of(buffer.spec.element);
                let got = Operand::Snapshot(&contents);
                let operands =
                    Operands { got, first_pass: None, reference: Operand::Snapshot(earlier), rtol, atol };
                differs_from_earlier |= memory.compare(index, operands)?.wrong > 0;
            } else {
                buffer.earlier = Some(contents);
            }
        }
        let buffers = BufferChecks {
            zero_inputs: self
                .names(|buffer| !buffer.is_restored && buffer.checksum.is_some_and(|sum| sum.is_zero)),
            rewritten: self.names(|buffer| !buffer.spec.output && buffer.is_restored),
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
                let [rtol, atol] = pair.tolerance.of(self.buffers[output].spec.element);
                let reference = Operand::Snapshot(reference);
                let operands = Operands { got: Operand::Live, first_pass: None, reference, rtol, atol };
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
        self.protect_inputs(memory)?;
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
            let [rtol, atol] = comparison.tolerance.of(buffer.spec.element);
            let tally =
                memory.compare(output, Operands { got: Operand::Live, first_pass, reference, rtol, atol })?;
            outputs.push(OutputCheck::new(&buffer.spec, against, tally));
        }
        if outputs.iter().all(|output| output.wrong == 0) {
            for (&output, _) in
                written.iter().zip(&outputs).filter(|(_, seen)| seen.against == Against::Itself)
            {
                firsts[output] = Some(FirstOutput { candidate: index, contents: memory.snapshot(output)? });
            }
        }
        Ok(CandidateChecks { outputs, first_launch, second_launch })
    }

    /// Refills each input that the last launch changed, and has it restored from now on.
    fn protect_inputs(&mut self, memory: &mut impl Memory<Snapshot = S>) -> Result<()> {
        for (index, buffer) in self.buffers.iter_mut().enumerate().filter(|(_, buffer)| !buffer.is_restored) {
            if let Some(as_filled) = buffer.checksum
                && memory.checksum(index)? != as_filled
            {
                memory.fill(index)?;
                memory.restore_before_launches(index)?;
                buffer.is_restored = true;
            }
        }
        Ok(())
    }

    fn names(&self, wanted: impl Fn(&Watched<S>) -> bool) -> Vec<String> {
        self.buffers.iter().filter(|buffer| wanted(buffer)).map(|buffer| buffer.spec.name.clone()).collect()
    }
}
