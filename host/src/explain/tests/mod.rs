//! The policy, with no GPU.

mod gathering;
pub(crate) mod recorded;
