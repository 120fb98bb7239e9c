//! The guards on both sides of each buffer, which show a write outside it in any code.

use crate::base::element::Element;
use crate::base::error::Result;
use crate::check::{Checking, Flaw, Memory, Side};

pub const SIDES: [Side; 2] = [Side::Before, Side::After];

/// A small odd number, which does no harm as an index and is next to nothing as a float. Each buffer has its own,
/// so that copying one guard into another shows.
pub fn usual_element(buffer: usize, element: Element) -> Vec<u8> {
    (11 + 2 * (buffer as u64 % 40)).to_le_bytes()[..element.size()].to_vec()
}

pub fn reset(memory: &mut impl Memory, buffer: usize, element: Element) -> Result<()> {
    SIDES.into_iter().try_for_each(|side| memory.fill_guard(buffer, side, &usual_element(buffer, element)))
}

impl<M: Memory> Checking<'_, M> {
    /// The guards that have been written since the last call. They are mended.
    pub fn written_guards(&mut self) -> Result<Vec<Flaw>> {
        let mut flaws = Vec::new();
        for (buffer, spec) in self.plan.buffers.iter().enumerate() {
            for side in SIDES {
                flaws.extend(self.written_guard(buffer, side, &usual_element(buffer, spec.element))?);
            }
        }
        Ok(flaws)
    }

    /// `element` is what the guard was filled with.
    pub fn written_guard(&mut self, buffer: usize, side: Side, element: &[u8]) -> Result<Option<Flaw>> {
        let bytes = self.memory.read_guard(buffer, side)?;
        let mut is_written: Vec<_> = bytes.chunks_exact(element.len()).map(|each| each != element).collect();
        if side == Side::Before {
            is_written.reverse();
        }
        let half = is_written.len() as u64 / 2;
        let mut distances =
            (1..).zip(is_written).filter_map(|(distance, written)| written.then_some(distance));
        let Some(nearest) = distances.next() else { return Ok(None) };
        self.memory.fill_guard(buffer, side, element)?;
        let buffer = self.plan.buffers[buffer].name.clone();
        let furthest = distances.last().unwrap_or(nearest);
        Ok(Some(Flaw::WritesGuard { buffer, side, nearest, furthest, may_go_on: furthest > half }))
    }
}
