//! Atomics on global and shared memory.
//!
//! `core::sync::atomic` works too. This module adds floats, and scopes: an operation is atomic only among the threads
//! of the `block`, of the `device`, or of the `system`, which includes the host and other GPUs.
//!
//! ```
//! use core::sync::atomic::Ordering::Relaxed;
//! use warpwatch_device::atomic::{AtomicF32, mid};
//!
//! let sum = AtomicF32::new(1.0);
//! assert_eq!(sum.fetch_add(0.5, Relaxed), 1.0);
//! let mut count = 7;
//! assert_eq!(unsafe { mid::atomic_fetch_max_u32_device(&raw mut count, Relaxed, 9) }, 7);
//! ```
//!
//! # Pointers
//! A pointer is aligned and valid for reads and writes, in global or shared memory. While other threads may use the
//! place, they do so atomically, and from within the scope.

mod floats;
pub mod intrinsics;
pub mod mid;
pub(crate) mod operation;
mod ordered;

pub use floats::{AtomicF32, AtomicF64, BlockAtomicF32, BlockAtomicF64, SystemAtomicF32, SystemAtomicF64};
