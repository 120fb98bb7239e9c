//! Compares one output with its reference.

mod difference;
pub(super) mod output;
pub(super) mod tolerance;
