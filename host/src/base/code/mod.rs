//! Compiled code, its instructions, and the GPUs that it is for.

pub(crate) mod arch;
pub(crate) mod builtin;
pub(crate) mod class;
pub(crate) mod cuda_version;
pub(crate) mod element;
pub(crate) mod executed;
pub(crate) mod graph;
pub(crate) mod instruction;
pub(crate) mod module;
