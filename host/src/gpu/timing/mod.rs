//! Times recordings, and the GPU itself.

pub(super) mod host_clock;
mod itemise;
mod loops;
pub(super) mod peaks;
mod rotation;
mod stopwatch;
pub(super) mod tensor_peaks;

pub(crate) use loops::Loops;
pub(crate) use rotation::Rotation;
pub(crate) use stopwatch::{Stopwatch, Targets};
