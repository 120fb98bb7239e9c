//! Kernels that use each part of the library. The same ones run on the CPU executor and on a GPU.

/// An assertion that formats neither value, since that would be most of the module. A failure still names its line.
macro_rules! same {
    ($left:expr, $right:expr) => {
        cuda_std::assert_ne!(u8::from($left == $right), 0)
    };
}

mod atomics;
mod floats;
mod halves;
mod memory;
mod threads;
mod warps;

pub use atomics::{Totals, check_atomics};
pub use floats::{FUNCTIONS, apply_f32, apply_f64};
pub use halves::check_halves;
pub use memory::check_memory;
pub use threads::check_threads;
pub use warps::check_warps;
