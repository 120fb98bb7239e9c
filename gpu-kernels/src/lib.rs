//! Every kernel that warpwatch ships: one module for each experiment, and one each for timing, for timing on a
//! coarse timer, for evicting kept lines, for checking, for measuring rates and for the tensor cores' peaks. `probes` is
//! spliced into users' kernels.
#![no_std]

#[cfg(feature = "bank_conflicts")]
pub mod bank_conflicts;
#[cfg(feature = "between_ticks")]
pub mod between_ticks;
#[cfg(feature = "block_size")]
pub mod block_size;
#[cfg(feature = "dead_code")]
pub mod dead_code;
#[cfg(feature = "kept_lines")]
pub mod kept_lines;
#[cfg(feature = "launch_order")]
pub mod launch_order;
#[cfg(feature = "probes")]
pub mod probes;
#[cfg(feature = "rates")]
pub mod rates;
#[cfg(feature = "support")]
pub mod support;
#[cfg(feature = "tensor")]
pub mod tensor;
#[cfg(feature = "timing")]
pub mod timing;

/// The text of the experiments' kernels, by the path that their PTX names.
pub const SOURCES: [(&str, &str); 4] = [
    ("gpu-kernels/src/bank_conflicts.rs", include_str!("bank_conflicts.rs")),
    ("gpu-kernels/src/block_size.rs", include_str!("block_size.rs")),
    ("gpu-kernels/src/dead_code.rs", include_str!("dead_code.rs")),
    ("gpu-kernels/src/launch_order.rs", include_str!("launch_order.rs")),
];
