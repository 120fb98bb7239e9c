//! Functions of the caller's own process, such as Python's, and the arrays that they take and return.

use std::ops::Range;

use super::hazards::Hazards;
use crate::base::element::Element;
use crate::base::error::Result;

/// A function that launches GPU work through a framework of its own.
///
/// A method that fails with [`Error::Interrupted`](crate::Error::Interrupted) ends the comparison. Streams and
/// functions are the driver's handles.
pub trait Callable {
    /// Calls it once. With a `stream`, that is the framework's current stream during the call, and what the last
    /// call returned stays allocated until this one has returned.
    ///
    /// # Errors
    /// Says, in a clause such as "it raised ValueError", what went wrong.
    fn call(&mut self, stream: Option<u64>) -> Result<()>;

    /// Calls it `count` times back to back, on the framework's own current stream, as its user's loop would. The
    /// results are dropped, and the work has all been launched when this returns. What the last [`call`](Self::call)
    /// returned stays allocated.
    ///
    /// # Errors
    /// As for `call`.
    fn call_repeatedly(&mut self, count: usize) -> Result<()>;

    /// The arrays that the last call returned, each with a name. They stay allocated until the next call, and those
    /// of a recorded call for as long as the callable lives. Other callables' graphs should use that same memory, so
    /// that no candidate gains from where its arrays lie.
    ///
    /// # Errors
    /// If one can't be described.
    fn returned(&mut self) -> Result<Vec<(String, Array)>>;

    /// The next call is recorded from `stream` into a graph. Whatever it allocates must stay reserved for that graph.
    /// Gives true if the framework has begun the stream's capture itself, as PyTorch has to.
    ///
    /// # Errors
    /// Says why it can't be recorded. It is then timed outside a graph.
    fn begin_recording(&mut self, _stream: u64) -> Result<bool> {
        Ok(false)
    }

    /// Follows the recorded call, even one that failed. A framework that began the capture finds a sound one under way,
    /// and ends it. Gives the addresses that the call allocated, where they are known.
    ///
    /// # Errors
    /// Says why the graph lacks some of the work.
    fn end_recording(&mut self) -> Result<Vec<Range<u64>>> {
        Ok(Vec::new())
    }

    /// The code of a kernel that it launched. With it, the kernel gets every check and measured causes.
    fn code(&mut self, _symbol: &str, _function: u64) -> Option<Code> {
        None
    }

    /// What the framework's own operators in it do with their values. It may be called for that.
    ///
    /// # Errors
    /// As for `call`.
    fn hazards(&mut self) -> Result<Hazards> {
        Ok(Hazards::unknown())
    }

    /// Each operator of the call that [`hazards`](Self::hazards) made, with
    /// [`enqueued_so_far`](crate::callables::enqueued_so_far) at its start and at its end. Its launches take its name.
    fn operators(&mut self) -> Vec<(String, Range<usize>)> {
        Vec::new()
    }

    /// Whether its framework never gives [`code`](Self::code), so that a launch which can't be listed hides no check.
    fn never_has_code(&mut self) -> bool {
        false
    }

    /// Whether a kernel that has no [`code`](Self::code) is one of those operators'.
    fn is_operator(&mut self, _symbol: &str) -> bool {
        false
    }

    /// Calls it in another precision, on copies of the arrays that it writes. Gives what it returns, in order, and then
    /// those copies, each by its name. They stay allocated until the next call. Empty if that can't be done.
    ///
    /// # Errors
    /// Only if it was interrupted.
    fn call_in(&mut self, _: Precision) -> Result<Vec<(String, Array)>> {
        Ok(Vec::new())
    }

    /// Asks the caller's predicate about the last call's result. The first function is asked just before any other, so
    /// that it can keep its own.
    ///
    /// # Errors
    /// If the predicate fails.
    fn is_accepted(&mut self) -> Result<bool> {
        Ok(false)
    }
}

/// What a function is run in, to see how far off an answer may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Every float is a double.
    Double,
    /// Operands are rounded to TF32 wherever the framework's settings let a library do so, which may be nowhere.
    Tf32,
}

/// Where a kernel's PTX is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Code {
    /// The text of its module.
    Ptx(String),
    /// A fatbin, or a host library that holds one.
    Binary(Vec<u8>),
}

/// An array of any shape and layout.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub(crate) home: Home,
    pub(crate) element: Element,
    /// Each axis's length and its step in elements, the slowest first.
    pub(crate) axes: Vec<(u64, i64)>,
    /// As its owner gives it. `axes` may split an item into several elements, or be flat.
    pub(crate) shape: Vec<u64>,
    /// Whether the elements at even and at odd indexes are stored with the opposite sign.
    pub(crate) negated: [bool; 2],
    /// It is all of its allocation, so that nothing beside it is a kernel's to touch.
    pub(crate) is_whole: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Home {
    /// The address of its first element.
    Device(u64),
    Host(Vec<u8>),
}

impl Array {
    /// `axes` has each axis's length and its step in elements.
    ///
    /// # Safety
    /// Every element is in device memory that warpwatch may read and write while the array is in use.
    pub unsafe fn on_device(address: u64, element: Element, axes: Vec<(u64, i64)>) -> Self {
        Self::new(Home::Device(address), element, axes)
    }

    /// A result that has come back to the host, in row-major order.
    pub fn on_host(element: Element, bytes: Vec<u8>) -> Self {
        let axes = vec![((bytes.len() / element.size()) as u64, 1)];
        Self::new(Home::Host(bytes), element, axes)
    }

    fn new(home: Home, element: Element, axes: Vec<(u64, i64)>) -> Self {
        let shape = axes.iter().map(|&(extent, _)| extent).collect();
        Self { home, element, axes, shape, negated: [false; 2], is_whole: false }
    }

    /// Gives it another shape than that of its axes. Results agree only if their shapes are equal.
    #[must_use]
    pub fn with_shape(self, shape: Vec<u64>) -> Self {
        Self { shape, ..self }
    }

    /// Says that memory holds the opposite of its values, as for a negated or a conjugated view. For real numbers,
    /// give the same twice. None unless its elements are floats.
    pub fn negated(self, real: bool, imaginary: bool) -> Option<Self> {
        self.element.is_float().then_some(Self { negated: [real, imaginary], ..self })
    }

    /// Says that it is no view of something larger, so that an access beside it is out of bounds.
    #[must_use]
    pub fn whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    /// That of its first element, unless it is on the host.
    pub fn address(&self) -> Option<u64> {
        if let Home::Device(address) = self.home { Some(address) } else { None }
    }

    /// The device memory from its lowest element to its highest.
    pub fn bytes(&self) -> u64 {
        self.span().map_or(0, |span| span.end - span.start)
    }

    pub(crate) fn flat(address: u64, element: Element, len: u64) -> Self {
        Self::new(Home::Device(address), element, vec![(len, 1)]).whole()
    }

    pub(crate) fn len(&self) -> u64 {
        self.axes.iter().map(|(extent, _)| extent).product()
    }

    /// From its lowest byte to its highest. None if it has none on the device.
    pub(crate) fn span(&self) -> Option<Range<u64>> {
        let Home::Device(first) = self.home else { return None };
        let size = self.element.size() as i64;
        let reaches = || self.axes.iter().map(|&(extent, step)| (extent as i64 - 1) * step * size);
        let below: i64 = reaches().filter(|&reach| reach < 0).sum();
        let above: i64 = reaches().filter(|&reach| reach > 0).sum();
        (self.len() > 0).then(|| first.wrapping_add_signed(below)..first.wrapping_add_signed(above + size))
    }

    /// Its span holds each element once, and nothing else.
    pub(crate) fn is_dense(&self) -> bool {
        self.span().is_some_and(|span| span.end - span.start == self.len() * self.element.size() as u64)
    }

    /// The same order of elements in the fewest axes, the fastest first.
    pub(crate) fn joined_axes(&self) -> Vec<(u64, i64)> {
        let mut joined: Vec<(u64, i64)> = Vec::new();
        for &(extent, step) in self.axes.iter().rev().filter(|(extent, _)| *extent != 1) {
            match joined.last_mut() {
                Some((inner, inner_step)) if *inner as i64 * *inner_step == step => *inner *= extent,
                _ => joined.push((extent, step)),
            }
        }
        joined
    }

    /// Its memory holds its values just as a flat buffer would.
    pub(crate) fn is_row_major(&self) -> bool {
        self.negated == [false; 2] && matches!(self.joined_axes()[..], [] | [(_, 1)])
    }
}

pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(axes: &[(u64, i64)]) -> Array {
        Array { axes: axes.into(), ..Array::flat(1000, Element::F32, 0) }
    }

    #[test]
    fn a_view_spans_from_its_lowest_element_to_its_highest() {
        let transposed = floats(&[(4, 1), (3, 4)]);
        assert_eq!(transposed.span(), Some(1000..1048));
        assert!(transposed.is_dense() && !transposed.is_row_major());
        let every_other = floats(&[(3, 2)]);
        assert_eq!((every_other.span(), every_other.is_dense()), (Some(1000..1020), false));
        assert_eq!(floats(&[(3, -1)]).span(), Some(992..1004));
        assert_eq!(floats(&[]).span(), Some(1000..1004));
        assert_eq!(floats(&[(0, 1), (3, 1)]).span(), None);
    }

    #[test]
    fn a_conjugated_view_is_never_copied_as_it_lies() {
        assert!(floats(&[(4, 1)]).is_row_major());
        assert!(!floats(&[(4, 1)]).negated(false, true).unwrap().is_row_major());
        assert_eq!(Array::flat(1000, Element::I32, 4).negated(true, true), None);
    }

    #[test]
    fn axes_that_follow_on_are_joined() {
        assert_eq!(floats(&[(2, 12), (1, 99), (3, 4), (4, 1)]).joined_axes(), [(24, 1)]);
        assert_eq!(floats(&[(2, 24), (3, 4), (4, 1)]).joined_axes(), [(12, 1), (2, 24)]);
    }
}
