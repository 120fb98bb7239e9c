//! All that the checks may do to buffers and candidates.

use std::ops::Range;

use gpu_kernels::support::{Comparand, Tally};

use crate::base::element::Element;
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::plan::{Buffer, RawData, Tolerance};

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
    /// Counts the elements that fail. The tally's index is from the start of their range.
    fn compare(&mut self, buffer: usize, operands: Operands<Self::Snapshot>) -> Result<Tally>;
    /// Copies a range of bytes to the host.
    fn read(&mut self, buffer: usize, from: Operand<Self::Snapshot>, bytes: Range<usize>) -> Result<Vec<u8>>;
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

// Derived, these would ask that a snapshot can be copied.
impl<S> Copy for Operand<'_, S> {}

impl<S> Clone for Operand<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

pub(crate) struct Operands<'a, S> {
    pub got: Operand<'a, S>,
    /// The output of the first pass, if the buffer was poisoned.
    pub first_pass: Option<Operand<'a, S>>,
    pub reference: Operand<'a, S>,
    /// Lies within the buffer.
    pub elements: Range<u64>,
    pub rtol: f64,
    pub atol: f64,
}

impl<'a, S> Operands<'a, S> {
    /// All of a live buffer against a reference.
    pub(super) fn of(spec: &Buffer, reference: Operand<'a, S>, tolerance: Tolerance) -> Self {
        let [rtol, atol] = tolerance.of(spec.element);
        Self { got: Operand::Live, first_pass: None, reference, elements: 0..spec.len, rtol, atol }
    }

    /// As the comparing kernel takes them. `start_of` gives the address of an operand's first element.
    pub fn comparand(&self, element: Element, start_of: impl Fn(Operand<'a, S>) -> *const u8) -> Comparand {
        let Range { start, end } = self.elements;
        let at = |operand| start_of(operand).wrapping_add(start as usize * element.size());
        Comparand {
            got: at(self.got),
            earlier: self.first_pass.map_or(std::ptr::null(), at),
            expected: at(self.reference),
            len: end - start,
            rtol: self.rtol,
            atol: self.atol,
            element,
        }
    }

    pub(super) fn over(&self, elements: Range<u64>) -> Self {
        Self { elements, ..*self }
    }
}
