//! The best of many.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::condition::ConditionName;
use crate::base::params::{Labels, Params, describe_with};
use crate::base::units::Micros;

/// The fastest among kernels that solve one problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Ranking {
    /// The name of the comparisons.
    pub name: String,
    /// The model of GPU. Only results that were merged from several cards have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// The parameters that all the contenders share, and that change what is computed.
    pub problem: Params,
    /// The same for choices.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub problem_labels: Labels,
    /// How many were ranked. Those that failed, gave wrong output or are meant to give other output are not.
    pub contenders: usize,
    /// The one with the least net time.
    pub best: Contender,
    /// No contender passed every check, so `best` is only the fastest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unchecked: bool,
    /// Those that can't be told from the best, fastest first.
    pub tied: Vec<Contender>,
    /// The conditions under which another is faster than the best. With any, which is the best depends on the loop.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reversals: Vec<Reversal>,
}

/// A condition under which the best of a [`Ranking`] is not the fastest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Reversal {
    /// What was timed.
    pub condition: ConditionName,
    /// The fastest under it, with its time under it.
    pub fastest: Contender,
    /// What the ranking's best takes under it.
    pub best_us: Micros,
}

/// One kernel in one configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Contender {
    /// The kernel's name.
    pub kernel: String,
    /// Only the parameters that differ between the contenders.
    pub params: Params,
    /// The same for choices.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Its time, less the floor.
    pub net_us: Micros,
}

impl Contender {
    /// Such as `scale (block = 256)`.
    pub(crate) fn title(&self) -> String {
        format!("{} ({})", self.kernel, self.setting())
    }

    /// What tells its configuration from the others', in words.
    pub(crate) fn setting(&self) -> String {
        describe_with(&self.labels, &self.params)
    }
}
