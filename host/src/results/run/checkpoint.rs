//! What lets a later run go on from saved results.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a run was of, and how far it got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Checkpoint {
    /// A run goes on from these results only if its own is equal.
    pub fingerprint: Fingerprint,
    /// How many of the comparisons, from the first, were measured to their end.
    pub complete: usize,
}

/// Hashes of all that a run's measurements follow from, apart from its shard and its GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Fingerprint {
    /// The bench file's contents.
    pub bench: String,
    /// The contents of the sources, headers, data files and baseline.
    pub inputs: String,
    /// The compiled code.
    pub code: String,
    /// The flags that change a measurement, and the version of warpwatch.
    pub settings: String,
}
