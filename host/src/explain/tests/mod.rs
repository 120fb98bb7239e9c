//! The policy, with no GPU.

mod gathering;
mod recorded;
