//! All that the checks may do to buffers and candidates.

use std::ops::Range;

use gpu_kernels::support::{Allowance, Comparand, Recipe, Tally};
use serde::{Deserialize, Serialize};

use crate::base::element::Element;
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::plan::{Precision, RawData};

/// A comparison's buffers, and the candidates that run on them. Both are named by their index.
pub(crate) trait Memory {
    /// A buffer's contents, set aside.
    type Snapshot;

    /// Puts in what the plan says that the buffer starts with.
    fn fill(&mut self, buffer: usize) -> Result<()>;
    /// Changes some elements. Until it is filled again, the buffer isn't restored before launches.
    fn overwrite(&mut self, buffer: usize, elements: Range<u64>, recipe: Recipe) -> Result<()>;
    fn set_bytes(&mut self, buffer: usize, byte: u8) -> Result<()>;
    /// The buffer has just been filled. From now on, it is set back to that before every launch.
    fn restore_before_launches(&mut self, buffer: usize) -> Result<()>;
    fn checksum(&mut self, buffer: usize) -> Result<Checksum>;
    /// `room` is an earlier snapshot of the same buffer, to be written over.
    fn snapshot(&mut self, buffer: usize, room: Option<Self::Snapshot>) -> Result<Self::Snapshot>;
    fn snapshot_of_file(&mut self, buffer: usize, data: &RawData) -> Result<Self::Snapshot>;
    /// Counts the elements that fail. The tally's index is from the start of their range.
    fn compare(&mut self, buffer: usize, operands: Operands<Self::Snapshot>) -> Result<Tally>;
    /// Copies a range of bytes to the host.
    fn read(&mut self, buffer: usize, from: Operand<Self::Snapshot>, bytes: Range<usize>) -> Result<Vec<u8>>;
    /// Runs a candidate once, and gives its time.
    fn launch(&mut self, candidate: usize, way: Way) -> Result<Micros>;

    /// Runs a candidate whose host code decides what to launch, and counts those kernels. None for any other.
    fn count_launches(&mut self, candidate: usize) -> Result<Option<usize>>;

    /// Copies to `merged` the elements of `wanted` that the buffer holds too.
    fn merge_matches(
        &mut self,
        buffer: usize,
        merged: &mut Self::Snapshot,
        wanted: &Self::Snapshot,
    ) -> Result<()>;

    /// What a caller has said that an output must hold.
    fn snapshot_of_expected(&mut self, _buffer: usize) -> Result<Option<Self::Snapshot>> {
        Ok(None)
    }

    /// Runs a candidate in another precision, if it can be, and gives those outputs with their buffers.
    fn launch_in(&mut self, _candidate: usize, _: Precision) -> Result<Vec<(usize, Self::Snapshot)>> {
        Ok(Vec::new())
    }

    /// Asks the caller's predicate about a direct launch that has just been made, after the same for the reference.
    fn is_accepted(&mut self, _candidate: usize) -> Result<bool> {
        Ok(false)
    }

    /// Whether it returns with work still running that nothing waits for.
    fn is_unjoined(&self, _candidate: usize) -> bool {
        false
    }

    /// Whether a timed launch has the host's time in it.
    fn is_timed_by_host(&self) -> bool {
        false
    }

    /// Frees a snapshot's device memory, if the host has room. It can still be used, though more slowly.
    fn move_to_host(&mut self, _snapshot: &mut Self::Snapshot) -> Result<()> {
        Ok(())
    }

    /// The longest time for which another user takes the device away, in a short watch.
    fn longest_pause(&mut self) -> Result<Micros> {
        Ok(Micros(0.0))
    }

    /// How a candidate comes by a buffer.
    fn given(&self, _candidate: usize, _buffer: usize) -> Given {
        Given::Itself
    }

    /// The bytes beside a buffer, which nothing should touch. Empty if it has no guards.
    fn read_guard(&mut self, _buffer: usize, _side: Side) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Repeats one element's bytes all over a guard.
    fn fill_guard(&mut self, _buffer: usize, _side: Side, _element: &[u8]) -> Result<()> {
        Ok(())
    }

    /// The next launch, which isn't [`Way::Timed`], finds this byte all over every SM's shared memory.
    fn fill_shared(&mut self, _byte: u8) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Checksum {
    pub hash: u64,
    pub is_zero: bool,
}

/// How a candidate is launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// As a program would, so that the cost of a first launch shows. The time is the host's.
    Direct,
    /// As its graph. The time is the host's.
    Recorded,
    /// As a sample is, between stamps and with a cold cache. The time is the GPU's.
    Timed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Given {
    Not,
    /// It sees the buffer as it is at each launch.
    Itself,
    /// It may read a copy, such as a texture's, which wouldn't follow a change.
    AsCopy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Side {
    Before,
    After,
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
    /// The output of a launch on the first poison, where `got` is from one on the second.
    pub first_pass: Option<Operand<'a, S>>,
    pub reference: Operand<'a, S>,
    /// Lies within the buffer.
    pub elements: Range<u64>,
    pub allowance: Allowance,
}

impl<'a, S> Operands<'a, S> {
    /// As the comparing kernel takes them. `start_of` gives the address of an operand's first element.
    pub fn comparand(&self, element: Element, start_of: impl Fn(Operand<'a, S>) -> *const u8) -> Comparand {
        let Range { start, end } = self.elements;
        let at = |operand| start_of(operand).wrapping_add(start as usize * element.size());
        Comparand {
            got: at(self.got),
            earlier: self.first_pass.map_or(std::ptr::null(), at),
            expected: at(self.reference),
            len: end - start,
            allowance: self.allowance,
            element,
        }
    }

    pub(super) fn over(&self, elements: Range<u64>) -> Self {
        Self { elements, ..*self }
    }
}
