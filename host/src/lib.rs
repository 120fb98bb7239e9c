//! Is CUDA kernel B really faster than A, and why?
//!
//! A program that uses cust passes launch closures to a [`Bench`], and gets the same [`Results`] that the
//! `warpwatch` command prints and saves:
//!
//! ```no_run
#![doc = include_str!("../../examples/library.rs")]
//! ```

mod baseline;
mod benchfile;
mod builtin;
mod calibrate;
#[doc(hidden)]
pub mod cli;
mod code;
mod diagnose;
mod error;
mod experiments;
mod gpu;
mod interrupt;
mod measure;
mod module;
mod outcome;
mod output;
mod plan;
mod render;
pub mod results;
mod saved;
mod session;
mod source;
mod stats;
mod text;
mod units;
mod worker;

pub use error::{Error, Result};
pub use gpu::{Bench, Scalar};
pub use results::Results;
pub use units::{Bytes, Dim3, Micros};
