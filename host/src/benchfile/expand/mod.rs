//! From a spec to comparisons: one for each configuration, compiled and checked against its kernels' signatures.

pub(super) mod compile;
pub(super) mod configurations;
pub(super) mod inputs;
mod reduced_work;
pub(super) mod signature;
pub(super) mod sweep;
pub(super) mod warnings;
