//! What a gate couldn't judge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::open_enum::open_enum;
use crate::base::params::{Labels, Params};

/// A kernel of a saved baseline that no kernel of this run was judged against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Unpaired {
    /// Its name in the run that saved it.
    pub kernel: String,
    /// Its configuration.
    pub params: Params,
    /// The same for choices.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Why it has no partner.
    pub code: UnpairedCode,
    /// The run had `--allow-unpaired`, so this doesn't fail it.
    pub allowed: bool,
}

open_enum! {
    /// Why a stored kernel has no partner.
    pub enum UnpairedCode {
        /// No kernel has its name.
        NoKernel = "no-kernel" => "this run has no kernel of that name",
        /// No configuration has its parameters and choices.
        NoConfiguration = "no-configuration" => "this run has no such configuration",
        /// Its namesake breaks a limit, and can't launch.
        Refused = "refused" => "today's can't launch",
        /// It breaks a limit of this GPU itself.
        StoredRefused = "stored-refused" => "it can't launch on this GPU",
        /// Nothing that its namesake computes can be observed.
        DeadCode = "dead-code" => "today's is dead code",
    }
}
