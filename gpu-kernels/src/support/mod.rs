//! The kernels that fill buffers and check other kernels' outputs.

mod buffers;
mod element;

pub use buffers::*;
pub use element::Element;
