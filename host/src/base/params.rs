//! The numbers that a comparison's sizes follow from.

use indexmap::IndexMap;

/// Parameter values by name, in the order of their definition.
pub type Params = IndexMap<String, f64>;

/// Such as `n = 4096, block = 256`.
pub(crate) fn describe(params: &Params) -> String {
    params.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
}

/// The word that each of a bench file's `[choices]` stands for.
pub type Labels = IndexMap<String, String>;

/// Such as `data = sparse, n = 4096`.
pub(crate) fn describe_with(labels: &Labels, params: &Params) -> String {
    let labels = labels.iter().map(|(name, word)| format!("{name} = {word}"));
    labels.chain((!params.is_empty()).then(|| describe(params))).collect::<Vec<_>>().join(", ")
}
