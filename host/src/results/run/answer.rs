//! An experiment's answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An experiment's question, and what the measurements say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Answer {
    /// Its name, as `warpwatch run` takes it.
    pub experiment: String,
    /// The model of GPU. Only results that were merged from several cards have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// What the experiment asks.
    pub question: String,
    /// The answer in two sentences. It is empty where nothing was timed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub summary: Vec<String>,
    /// The answer in full.
    pub sentences: Vec<String>,
    /// The figures behind it.
    pub tables: Vec<Table>,
}

/// Evidence for an [`Answer`], ready to show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Table {
    /// May be empty.
    pub title: String,
    /// The columns' names.
    pub header: Vec<String>,
    /// Each has a cell for every column.
    pub rows: Vec<Vec<String>>,
}
