//! Is CUDA kernel B really faster than A, and why?
//!
//! A program that uses cust passes launch closures to a [`Bench`], and gets the same [`Results`] that the
//! `warpwatch` command prints and saves:
//!
//! ```no_run
#![doc = include_str!("../../examples/library.rs")]
//! ```

mod base;
mod bench;
mod benchfile;
mod check;
#[doc(hidden)]
pub mod cli;
mod code;
mod cpu;
mod diagnose;
mod doctor;
mod experiments;
mod explain;
mod gate;
mod gpu;
mod instrument;
mod measure;
mod plan;
mod ptx;
mod report;
pub mod results;
mod session;
mod stats;
mod toolchain;

pub use base::error::{Error, Result};
pub use base::units::{Bytes, Dim3, Micros};
pub use bench::{Bench, Gpu, Scalar};
pub use results::Results;
