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
mod render;
pub mod results;
mod saved;
mod source;
mod stats;
mod text;
mod units;

pub use error::{Error, Result};
pub use results::Results;
pub use units::{Bytes, Dim3, Micros};
