//! Is CUDA kernel B really faster than A, and why?

mod benchfile;
mod builtin;
#[doc(hidden)]
pub mod cli;
mod code;
mod error;
mod module;
mod output;
mod plan;
pub mod results;
mod source;
mod text;
mod units;

pub use error::{Error, Result};
pub use units::{Bytes, Dim3, Micros};
