//! Decides whether each candidate does the job. It sees buffers only through [`Memory`], so the same rules hold on
//! the GPU and on the CPU. docs/checks.md has the method.
//!
//! Every comparison gets the quick checks of [`quick`], before and after it is timed. [`verify`] adds the
//! [`Trial`]s, which each change one thing and see what the outputs do.

mod checking;
mod compare;
mod flaw;
mod gap;
mod memory;
mod patch;
mod quick;
#[cfg(test)]
mod tests;
mod tolerated;
mod trials;
mod verify;

pub(crate) use checking::{Checking, Poison};
pub(crate) use compare::output::{
    Against, Difference, OutputCheck, Pattern, Sample, Tolerated, Weakness, differs_only_from,
};
pub(crate) use flaw::{Conflict, Flaw, Racers, Stray, Unwritten};
pub(crate) use gap::{Gap, Tried};
pub(crate) use memory::{Checksum, Given, Memory, Operand, Operands, Side, Way};
pub(crate) use patch::InputSet;
pub(crate) use quick::Checks;
pub(crate) use trials::disturbance::{Change, Disturbance};
use trials::guards;
pub(crate) use trials::guards::SIDES;
use trials::sample::Noise;
pub(crate) use verify::{
    Attempt, CheckState, ProbeReport, Rewrite, Trial, Verifier, flaws_within_fills, verify, verify_updates,
};

use crate::base::error::Result;
use crate::plan::Buffer;

/// What is known about a set of buffers. A sweep keeps it from one configuration to the next.
pub(crate) struct Checker<S> {
    buffers: Vec<CheckedBuffer<S>>,
}

struct CheckedBuffer<S> {
    spec: Buffer,
    /// Of an input, as it was filled.
    checksum: Option<Checksum>,
    is_restored: bool,
    expected: Option<S>,
    /// The output that candidates are held to, where nothing is expected.
    reference: Option<Held<S>>,
    /// Snapshots that are no longer needed. Allocating costs more than a quick check does.
    spare_snapshots: Vec<S>,
    /// What a caller's array was found to hold, once that has been asked.
    noise: Option<Option<Noise>>,
    /// The error that rounding was measured to cause on the present inputs, if that was needed.
    rounding: f64,
}

/// One candidate's output.
struct Held<S> {
    candidate: usize,
    contents: S,
    is_steady: bool,
}

impl<S> CheckedBuffer<S> {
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
            guards::reset(memory, index, spec.element)?;
            let is_restored = spec.output && spec.fill.is_some();
            if is_restored {
                memory.restore_before_launches(index)?;
            }
            buffers.push(CheckedBuffer {
                spec: spec.clone(),
                checksum: (!spec.output).then(|| memory.checksum(index)).transpose()?,
                is_restored,
                expected: match &spec.expected {
                    Some(data) => Some(memory.snapshot_of_file(index, data)?),
                    None => memory.snapshot_of_expected(index)?,
                },
                reference: None,
                spare_snapshots: Vec::new(),
                noise: None,
                rounding: 0.0,
            });
        }
        Ok(Self { buffers })
    }

    pub fn free_snapshots(&mut self) {
        self.forget_outputs();
        self.buffers.iter_mut().for_each(|buffer| buffer.spare_snapshots.clear());
    }

    /// Their snapshots are kept for the next to write over.
    fn forget_outputs(&mut self) {
        for buffer in &mut self.buffers {
            buffer.spare_snapshots.extend(buffer.reference.take().map(|held| held.contents));
        }
    }
}
