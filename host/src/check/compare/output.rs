//! How one output compared with its reference.

use gpu_kernels::support::{Allowance, Tally};
use serde::{Deserialize, Serialize};

use crate::plan::Buffer;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OutputCheck {
    pub buffer: String,
    pub len: u64,
    pub against: Against,
    /// Elements that fail. The next four are among them.
    pub wrong: u64,
    pub unwritten: u64,
    /// NaN because of the poison.
    pub nan: u64,
    /// Not finite on this side alone, and on the reference's alone.
    pub non_finite: u64,
    pub expected_non_finite: u64,
    pub first_wrong: u64,
    /// The largest absolute error among written elements. JSON has no infinity, so it is capped.
    pub largest_error: f64,
    /// The typical size of the elements that aren't exact.
    pub scale: f64,
    /// Root mean squares, of the finite errors and of their references.
    pub rms_error: f64,
    pub rms_expected: f64,
    /// It holds the reference's values, in some order.
    pub is_reordered: bool,
    /// Why elements that differ were let pass.
    pub tolerated: Option<Tolerated>,
    /// Its own relative error against a better answer, and the reference's.
    pub errors: Option<[f64; 2]>,
    /// Why passing would prove little.
    pub weakness: Option<Weakness>,
    /// Empty unless some elements fail.
    pub difference: Difference,
}

/// What an output was compared with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Against {
    Expected,
    Kernel(usize),
    /// It was the first, so only elements that kept or used the poison could fail.
    #[default]
    Itself,
    /// The same candidate's output of an earlier launch.
    Earlier,
    /// The same kernel's in another configuration of its sweep.
    Configuration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Tolerated {
    /// The reference's own order varies.
    AnyOrder,
    /// The reference gives each of these values too, on inputs that differ in their last bits.
    Ties {
        elements: u64,
    },
    /// It is about as close to a better answer as the reference is.
    Accuracy,
    /// It is as close as the reference would be in TF32, which the reference's settings allow.
    Tf32,
    Predicate,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Difference {
    /// The first few elements that fail.
    pub samples: Vec<Sample>,
    pub pattern: Option<Pattern>,
    /// An `atol` that would pass it, if the error is the size of rounding.
    pub rounding_atol: Option<f64>,
}

/// The values are text, since JSON has no NaN and a double doesn't hold every integer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub index: u64,
    /// None if there is no reference.
    pub expected: Option<String>,
    /// None if it was never written.
    pub got: Option<String>,
}

/// What the elements that fail have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Pattern {
    /// The whole output is zero.
    AllZero,
    First,
    Last,
    /// They lie side by side.
    Run,
    /// They lie this far apart, up to the end.
    Every(u64),
}

/// Why a check couldn't have failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Weakness {
    Constant,
    PassesZeros,
    IgnoresInputs,
    /// An output's fill is its expected data.
    StartsAsExpected,
    /// A lone kernel's output changes from launch to launch.
    Varies,
    UnsetConstant(String),
    /// Every candidate is the same launch.
    OnlyItself,
    /// It leaves other values than the baseline in this buffer, which the baseline writes and which is no output.
    OtherUpdate(String),
}

impl OutputCheck {
    pub fn new(buffer: &Buffer, against: Against, tally: Tally, allowance: Allowance) -> Self {
        let largest = f64::from_bits(tally.largest_expected);
        let is_constant = tally.expected_varies == 0 && (buffer.len > 1 || largest == 0.0);
        let passes_zeros = largest > 0.0 && largest <= allowance.atol + allowance.rtol * largest;
        let rms = |sum: f64| (sum / buffer.len as f64).sqrt().min(f64::MAX);
        let weakness = match against {
            _ if passes_zeros => Some(Weakness::PassesZeros),
            Against::Expected => None,
            _ => is_constant.then_some(Weakness::Constant),
        };
        Self {
            buffer: buffer.name.clone(),
            len: buffer.len,
            against,
            wrong: tally.wrong,
            unwritten: tally.unwritten,
            nan: tally.tainted,
            non_finite: tally.non_finite,
            expected_non_finite: tally.expected_non_finite,
            first_wrong: !tally.first_inverted,
            largest_error: f64::from_bits(tally.largest_error).min(f64::MAX),
            scale: tally.typical_inexact(),
            rms_error: rms(tally.squared_error),
            rms_expected: rms(tally.squared_expected),
            is_reordered: tally.unordered_difference == 0,
            tolerated: None,
            errors: None,
            weakness,
            difference: Difference::default(),
        }
    }

    pub fn relative_error(&self) -> f64 {
        (self.rms_error / self.rms_expected.max(f64::MIN_POSITIVE)).min(f64::MAX)
    }

    /// Whether all of it was written, and is finite where its reference is.
    pub fn is_numeric(&self) -> bool {
        self.unwritten + self.nan + self.non_finite + self.expected_non_finite == 0
    }

    pub fn tolerate(&mut self, why: Tolerated) {
        self.wrong = 0;
        self.tolerated = Some(why);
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
