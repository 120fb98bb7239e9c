//! The kernel-side library for CUDA kernels in `no_std` Rust. What cuda_std has too has its paths and signatures.
//!
//! A kernel compiles to PTX for the GPU, and to an ordinary function that [`cpu::launch`] runs in tests:
//!
//! ```
//! use warpwatch_device::{cpu, kernel, thread};
//!
//! #[kernel]
//! pub unsafe fn double(x: &[f32], y: *mut f32) {
//!     let i = thread::index_1d() as usize;
//!     if i < x.len() {
//!         unsafe { *y.add(i) = 2.0 * x[i] };
//!     }
//! }
//!
//! let mut y = [0.0; 3];
//! let out = y.as_mut_ptr();
//! cpu::launch([1, 1, 1], [32, 1, 1], 0, || unsafe { double(&[1.0, 2.0, 3.0], out) });
//! assert_eq!(y, [2.0, 4.0, 6.0]);
//! ```
#![cfg_attr(target_arch = "nvptx64", no_std, allow(internal_features))]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        allow_internal_unstable,
        asm_experimental_arch,
        core_float_math,
        core_intrinsics,
        portable_simd,
        stdarch_nvptx
    )
)]

extern crate alloc;

mod address_space;
pub mod atomic;
#[cfg_attr(target_arch = "nvptx64", path = "backend/ptx/mod.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "backend/cpu/mod.rs")]
mod backend;
#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu;
mod entry;
pub mod float;
pub mod global;
pub mod half;
pub mod io;
pub mod math;
pub mod shared;
#[cfg(all(feature = "source", not(target_arch = "nvptx64")))]
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod spliced;
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
pub mod tensor;
pub mod texture;
pub mod thread;
pub mod warp;
mod word;

#[cfg(not(target_arch = "nvptx64"))]
pub use std::{assert_eq, assert_ne, print, println};

pub use float::GpuFloat;
pub use glam;
pub use half::{bf16, f16};
pub use shared::Shared;
pub use texture::Texture;
pub use warpwatch_device_macros::{address_space, kernel, shared_array};
pub use word::{Float4, Word};

/// What most kernels import.
pub mod prelude {
    pub use alloc::borrow::ToOwned;
    pub use alloc::boxed::Box;
    pub use alloc::format;
    pub use alloc::rc::Rc;
    pub use alloc::string::{String, ToString};
    pub use alloc::vec::Vec;

    pub use crate::{assert_eq, assert_ne, f16, kernel, print, println, thread};
}

/// cuda_std's place for the cycle counter.
pub mod misc {
    pub use crate::thread::clock;
}

/// Makes the compiler compute `value`, all the way down to the machine code.
///
/// `core::hint::black_box` stops rustc alone, and ptxas then removes the work. This compares the value with
/// a word that the compiler can't know, and on a match stores it where nothing reads it.
#[inline(always)]
pub fn keep<T: Word>(value: T) {
    let [a, b, c, d] = word::to_lanes(value);
    backend::keep(a ^ b ^ c ^ d);
}

/// Stops ptxas from unrolling the loop whose body starts with this call.
#[inline(always)]
pub fn no_unroll() {
    backend::no_unroll();
}

#[cfg(all(target_arch = "nvptx64", feature = "panic-handler"))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: a trap has no preconditions.
    unsafe { core::arch::nvptx::trap() }
}
