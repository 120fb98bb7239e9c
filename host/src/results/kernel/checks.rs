//! Each check of a kernel, and what came of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::open_enum::open_enum;
use crate::results::finding::FindingCode;

/// One check of one kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckReport {
    /// What was looked for.
    pub name: CheckName,
    /// What came of it.
    pub result: CheckResult,
    /// Why it doesn't apply or wasn't run, or what a pass leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

open_enum! {
    /// What a [`CheckReport`] is about.
    pub enum CheckName {
        /// The outputs agree with their reference.
        Outputs = "outputs",
        /// No access lies outside its array.
        Bounds = "bounds",
        /// No two accesses race.
        Races = "races",
        /// No output follows memory that the kernel didn't write.
        UninitialisedReads = "uninitialised-reads",
        /// No launch depends on earlier ones.
        State = "state",
        /// The outputs agree on wider inputs too.
        Inputs = "inputs",
    }
}

open_enum! {
    /// What came of a check.
    pub enum CheckResult {
        Passed = "passed",
        Failed = "failed",
        /// There is nothing for it to look at, as for races in a library's kernel.
        NotApplicable = "not-applicable",
        /// It applies, and couldn't be made. The kernel is then not `ok`.
        NotRun = "not-run",
    }
}

impl CheckName {
    pub(crate) const AFTER_TIMING: [Self; 5] =
        [Self::Bounds, Self::Races, Self::UninitialisedReads, Self::State, Self::Inputs];

    /// The check that finds it.
    pub(crate) fn of(code: FindingCode) -> Option<Self> {
        Some(match code {
            FindingCode::OutputsDiffer => Self::Outputs,
            FindingCode::OutOfBounds => Self::Bounds,
            FindingCode::Race => Self::Races,
            FindingCode::UninitialisedRead => Self::UninitialisedReads,
            FindingCode::Stateful => Self::State,
            FindingCode::InputSensitive => Self::Inputs,
            _ => return None,
        })
    }
}
