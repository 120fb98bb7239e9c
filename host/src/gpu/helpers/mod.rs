//! warpwatch's own kernels, which stamp, evict, fill and compare.

mod arrays;
mod between_ticks;
mod context_switch;
mod kept_lines;
mod kernels;

pub(crate) use arrays::{copy_array, hash_of};
pub(crate) use between_ticks::BetweenTicks;
pub(crate) use context_switch::ContextSwitch;
pub(crate) use kernels::{HelperKernels, MOST_SPANS, Tuning};
