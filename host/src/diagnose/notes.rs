//! What went wrong along the way without costing a kernel, and how it is told.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::error::Error;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Note {
    FailedWithLessWork {
        kernel: String,
        error: Error,
    },
    /// Sampling failed once, and no kernel did when they ran one at a time.
    FailsSometimes(Error),
    NoCounters(Error),
    ProbesFailed {
        kernel: String,
        error: Error,
    },
    /// The probed kernel took its way out of a loop.
    ProbesStopped {
        kernel: String,
    },
    /// `why` ended an earlier run of the caller's program.
    NotRewritten {
        kernel: String,
        why: String,
    },
    ChecksCutShort(Error),
    ChecksOutOfTime,
    /// A sustained run could change a verdict, and a long sweep left it out.
    NotSustained,
    /// These count a sweep's configurations.
    QuickChecksOnly {
        verified: usize,
        others: usize,
    },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailedWithLessWork { kernel, error } => {
                write!(f, "{kernel} failed with less work, so its scaling wasn't checked: {error}.")
            }
            Self::FailsSometimes(error) => write!(
                f,
                "A first attempt failed ({error}) and a second didn't, so a kernel here fails only sometimes."
            ),
            Self::NoCounters(why) => write!(f, "There are no counters: {why}."),
            Self::ProbesFailed { kernel, error } => {
                write!(f, "{kernel}'s accesses couldn't be checked one by one: {error}.")
            }
            Self::ProbesStopped { kernel } => write!(
                f,
                "{kernel}'s accesses couldn't be checked one by one: it didn't finish with probes in it, and was stopped."
            ),
            Self::NotRewritten { kernel, why } => write!(
                f,
                "{kernel} failed when it was rewritten ({why}), so it has only the checks and causes that need no PTX."
            ),
            Self::ChecksCutShort(cause) => write!(f, "Not every check could be made: {cause}."),
            Self::ChecksOutOfTime => f.write_str(
                "These kernels are too long for every check to be made in the time allowed, so none is `ok`. Raise \
                 --max-time, or check them at a smaller size.",
            ),
            Self::NotSustained => f.write_str(
                "The SM clock falls inside these kernels, so a long run may give another verdict. A sweep times one \
                 only at its winners; --judge sustained times it everywhere.",
            ),
            Self::QuickChecksOnly { verified, others } => write!(
                f,
                "{verified} configurations, the winners among them, had every check. The other {others} had the quick ones."
            ),
        }
    }
}
