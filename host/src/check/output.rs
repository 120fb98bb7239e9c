//! How one output compared with its reference.

use gpu_kernels::support::Tally;
use serde::{Deserialize, Serialize};

use super::Difference;
use crate::plan::Buffer;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutputCheck {
    pub buffer: String,
    pub len: u64,
    pub against: Against,
    /// Elements that fail, of which some were never written and some are NaN.
    pub wrong: u64,
    pub unwritten: u64,
    pub nan: u64,
    pub first_wrong: u64,
    /// The largest absolute error among written elements. JSON has no infinity, so it is capped.
    pub largest_error: f64,
    /// Empty unless some elements fail.
    pub difference: Difference,
}

/// What an output was compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Against {
    Expected,
    Kernel(usize),
    /// It was the first, so only NaN and unwritten elements could fail.
    Itself,
}

impl OutputCheck {
    pub fn new(buffer: &Buffer, against: Against, tally: Tally) -> Self {
        let Tally { wrong, unwritten, nan, first_inverted, largest_error } = tally;
        Self {
            buffer: buffer.name.clone(),
            len: buffer.len,
            against,
            wrong,
            unwritten,
            nan,
            first_wrong: !first_inverted,
            largest_error: f64::from_bits(largest_error).min(f64::MAX),
            difference: Difference::default(),
        }
    }

    /// Whether it is whole, and fails only by differing from another kernel's. Either of the two may be right.
    pub fn is_only_different(&self) -> bool {
        self.wrong > 0 && self.unwritten + self.nan == 0 && matches!(self.against, Against::Kernel(_))
    }
}

/// The kernel that a candidate with these outputs differs from, if that is its only failing.
pub(crate) fn differs_only_from(outputs: &[OutputCheck]) -> Option<usize> {
    let mut failing = outputs.iter().filter(|output| output.wrong > 0);
    let Against::Kernel(other) = failing.clone().next()?.against else { return None };
    failing.all(OutputCheck::is_only_different).then_some(other)
}
