//! Everything that touches the GPU: the only module that knows cust, and the home of host-side `unsafe`.

mod arena;
mod careless;
mod closures;
mod device;
mod driver;
mod emulate;
mod engine;
mod memory;
mod neighbour;
mod nvml;
mod peaks;
mod program;
mod rig;
mod stopwatch;
#[cfg(test)]
mod tests;
mod texture;
mod trial;

pub use closures::{Bench, Scalar};
pub(crate) use device::{other_users, present_arch};
pub(crate) use emulate::emulate;
pub(crate) use engine::{Engine, Job};
pub(crate) use stopwatch::{Observer, Step};
