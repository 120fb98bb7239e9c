//! Every kernel that warpwatch ships: one module for each experiment, one for timing and one for checking.
#![no_std]

#[cfg(feature = "bank_conflicts")]
pub mod bank_conflicts;
#[cfg(feature = "block_size")]
pub mod block_size;
#[cfg(feature = "dead_code")]
pub mod dead_code;
#[cfg(feature = "launch_order")]
pub mod launch_order;
#[cfg(feature = "support")]
pub mod support;
#[cfg(feature = "timing")]
pub mod timing;
