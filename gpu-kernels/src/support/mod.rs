//! The kernels that measure and check other kernels.

mod buffers;
mod element;
mod timing;

pub use buffers::*;
pub use element::Element;
pub use timing::*;
