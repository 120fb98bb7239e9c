//! Changes to the stated inputs.

use std::ops::Range;

use gpu_kernels::support::Recipe;
use serde::{Deserialize, Serialize};

use crate::plan::Comparison;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum InputSet {
    /// Random fills with another seed.
    Reseeded,
    /// Floats that aren't random, in another order.
    Moved,
    /// Next to zero, but for a few elements at both ends.
    Ends,
    /// The same with those elements in the middle, as a control.
    Middle,
    /// Zero and one power of two, whose sums are exact.
    Exact,
    Signed,
    Negative,
    Large,
    /// Floats that are all the same, as a fresh layer's weights are, vary.
    Varied,
    /// Integers of one or two bytes take every value.
    AllBits,
    /// Float outputs that start at zero start elsewhere.
    Started,
}

impl InputSet {
    /// Whether it leaves the range of the stated inputs.
    pub fn is_wider(self) -> bool {
        matches!(self, Self::Signed | Self::Negative | Self::Large | Self::Varied | Self::AllBits)
    }
}

/// A change to part of a buffer.
#[derive(Clone, Debug)]
pub struct InputPatch {
    pub buffer: usize,
    pub elements: Range<u64>,
    pub recipe: Recipe,
}

impl InputPatch {
    pub fn all_of(plan: &Comparison, buffer: usize, recipe: Recipe) -> Self {
        Self { buffer, elements: 0..plan.buffers[buffer].len, recipe }
    }
}
