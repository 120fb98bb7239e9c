//! The steps that every check is made of: prepare the buffers, launch, and keep or compare the outputs.

use gpu_kernels::support::poison;

use super::compare::tolerance::ToleranceMode;
use super::patch::InputPatch;
use super::{Against, Checker, Memory, Operand, OutputCheck, Way};
use crate::base::element::little_endian;
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::plan::{Comparison, Precision};

/// One comparison, being checked.
pub(crate) struct Checking<'a, M: Memory> {
    pub(super) checker: &'a mut Checker<M::Snapshot>,
    pub(super) memory: &'a mut M,
    pub(super) plan: &'a Comparison,
    /// How the buffers differ from what the plan states.
    patches: Vec<InputPatch>,
}

/// What an output with no fill holds before a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Poison {
    First,
    /// For floats, NaN.
    Second,
}

/// A candidate's outputs, each with its buffer.
pub(super) type Kept<S> = Vec<(usize, S)>;

impl<'a, M: Memory> Checking<'a, M> {
    pub fn new(checker: &'a mut Checker<M::Snapshot>, memory: &'a mut M, plan: &'a Comparison) -> Self {
        Self { checker, memory, plan, patches: Vec::new() }
    }

    pub(super) fn outputs_of(&self, candidate: usize) -> Vec<usize> {
        self.plan.outputs_of(&self.plan.kernels[candidate])
    }

    /// Overwrites the outputs that have no fill, so that what a launch leaves unwritten shows.
    pub fn poison(&mut self, which: Poison) -> Result<()> {
        let mut poisoned = self.checker.buffers.iter().enumerate().filter(|(_, buffer)| buffer.is_poisoned());
        poisoned.try_for_each(|(index, buffer)| {
            self.memory.set_bytes(index, poison(buffer.spec.element)[which as usize])
        })
    }

    /// Launches on the outputs as they are.
    pub(super) fn launch(&mut self, candidate: usize, way: Way) -> Result<Micros> {
        self.patch_restored()?;
        self.memory.launch(candidate, way)
    }

    pub(super) fn count_launches(&mut self, candidate: usize) -> Result<Option<usize>> {
        self.patch_restored()?;
        self.memory.count_launches(candidate)
    }

    /// Its outputs in another precision, as far as they can be had.
    pub(super) fn launch_in(&mut self, candidate: usize, precision: Precision) -> Result<Kept<M::Snapshot>> {
        self.patch_restored()?;
        self.memory.launch_in(candidate, precision)
    }

    /// The buffer that a check is of.
    pub(super) fn buffer_of(&self, output: &OutputCheck) -> usize {
        self.plan.buffers.iter().position(|spec| spec.name == output.buffer).expect("it is one of the plan's")
    }

    /// Launches on poisoned outputs.
    pub fn run(&mut self, candidate: usize) -> Result<()> {
        self.poison(Poison::Second)?;
        self.launch(candidate, Way::Recorded).map(drop)
    }

    /// Runs `act` with these changes on top of the present inputs.
    pub(super) fn on<T>(
        &mut self,
        patches: &[InputPatch],
        act: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let before = self.patches.len();
        let rounding: Vec<_> = self.checker.buffers.iter().map(|buffer| buffer.rounding).collect();
        self.patches.extend_from_slice(patches);
        let is_changed = |_: &_, buffer| patches.iter().any(|patch| patch.buffer == buffer);
        let acted = self.apply_patches(is_changed).and_then(|()| act(self));
        self.patches.truncate(before);
        self.checker.buffers.iter_mut().zip(rounding).for_each(|(buffer, was)| buffer.rounding = was);
        // The inputs may be a library user's own, so they are set back after an error too.
        let refilled = Self::buffers_of(patches).try_for_each(|buffer| self.memory.fill(buffer));
        let value = acted?;
        refilled.and_then(|()| self.apply_patches(is_changed)).map(|()| value)
    }

    fn buffers_of(patches: &[InputPatch]) -> impl Iterator<Item = usize> + use<M> {
        patches.iter().map(|patch| patch.buffer).collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    /// A launch may have changed these buffers, and while they are patched, nothing else sets them back.
    fn patch_restored(&mut self) -> Result<()> {
        self.apply_patches(|checker, buffer| checker.buffers[buffer].is_restored)
    }

    fn apply_patches(&mut self, is_wanted: impl Fn(&Checker<M::Snapshot>, usize) -> bool) -> Result<()> {
        for buffer in Self::buffers_of(&self.patches).filter(|&buffer| is_wanted(self.checker, buffer)) {
            self.memory.fill(buffer)?;
            for patch in self.patches.iter().filter(|patch| patch.buffer == buffer) {
                self.memory.overwrite(buffer, patch.elements.clone(), patch.recipe)?;
            }
        }
        Ok(())
    }

    pub(super) fn snapshot(&mut self, buffer: usize) -> Result<M::Snapshot> {
        self.memory.snapshot(buffer, self.checker.buffers[buffer].spare_snapshots.pop())
    }

    /// Sets the candidate's outputs aside, as they are now.
    pub(super) fn keep(&mut self, candidate: usize) -> Result<Kept<M::Snapshot>> {
        self.outputs_of(candidate).into_iter().map(|output| Ok((output, self.snapshot(output)?))).collect()
    }

    pub(super) fn discard(&mut self, kept: Kept<M::Snapshot>) {
        kept.into_iter().for_each(|(buffer, room)| self.checker.buffers[buffer].spare_snapshots.push(room));
    }

    /// How each output compares with what was kept of it.
    pub(super) fn against_kept(
        &mut self,
        kept: &Kept<M::Snapshot>,
        mode: ToleranceMode,
    ) -> Result<Vec<OutputCheck>> {
        let compare = |(buffer, contents): &(usize, _)| {
            let judge = self.checker.judge(*buffer, self.plan, mode);
            judge.glance(self.memory, Operand::Live, Operand::Snapshot(contents), Against::Earlier)
        };
        kept.iter().map(compare).collect()
    }

    pub(super) fn differs(&mut self, kept: &Kept<M::Snapshot>, mode: ToleranceMode) -> Result<bool> {
        Ok(self.against_kept(kept, mode)?.iter().any(|output| output.wrong > 0))
    }

    /// Tells whether the candidate's outputs have changed by as much as a bit.
    pub(super) fn hashes(&mut self, candidate: usize) -> Result<Vec<u64>> {
        self.outputs_of(candidate).into_iter().map(|output| Ok(self.memory.checksum(output)?.hash)).collect()
    }

    /// All of a small buffer.
    pub(super) fn values(&mut self, buffer: usize) -> Result<Vec<f64>> {
        self.first_values(buffer, u64::MAX)
    }

    pub(super) fn first_values(&mut self, buffer: usize, most: u64) -> Result<Vec<f64>> {
        let spec = &self.plan.buffers[buffer];
        let bytes =
            self.memory.read(buffer, Operand::Live, 0..spec.len.min(most) as usize * spec.element.size())?;
        let elements = bytes.chunks_exact(spec.element.size());
        Ok(elements.map(|bits| spec.element.decode(little_endian(bits))).collect())
    }

    /// Names the inputs that the last launch changed. They are refilled, and restored from now on.
    pub(super) fn protect_inputs(&mut self) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for (index, buffer) in self.checker.buffers.iter_mut().enumerate() {
            let Some(as_filled) = buffer.checksum else { continue };
            if self.memory.checksum(index)? == as_filled {
                continue;
            }
            changed.push(buffer.spec.name.clone());
            self.memory.fill(index)?;
            if !buffer.is_restored {
                self.memory.restore_before_launches(index)?;
                buffer.is_restored = true;
            }
        }
        Ok(changed)
    }
}
