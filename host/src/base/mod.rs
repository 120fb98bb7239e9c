//! What every layer uses: units, errors, text, and the names of code and of GPUs.

pub(crate) mod arch;
pub(crate) mod builtin;
pub(crate) mod class;
pub(crate) mod cuda_version;
pub(crate) mod element;
pub(crate) mod embedding;
pub(crate) mod error;
pub(crate) mod executed;
pub(crate) mod graph;
pub(crate) mod input;
pub(crate) mod instruction;
pub(crate) mod interrupt;
pub(crate) mod module;
pub(crate) mod open_enum;
pub(crate) mod output;
pub(crate) mod outputs;
pub(crate) mod params;
pub(crate) mod progress;
pub(crate) mod text;
pub(crate) mod units;
