//! The numbers that a comparison's sizes follow from.

use indexmap::IndexMap;

/// Parameter values by name, in the order of their definition.
pub type Params = IndexMap<String, f64>;

/// Such as `n = 4096, block = 256`.
pub(crate) fn describe(params: &Params) -> String {
    params.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
}
