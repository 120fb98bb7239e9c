//! Results, as the library returns them and as they are saved.

mod finding;

pub use finding::{Finding, FindingCode};

/// Parameter values by name, in the order of their definition.
pub type Params = indexmap::IndexMap<String, f64>;
