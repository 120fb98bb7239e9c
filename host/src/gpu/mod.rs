//! Everything that touches the GPU: the only module that calls the driver, and the home of host-side `unsafe`.
//!
//! Each folder builds on those before it: `driver`, `memory`, `launch`, `helpers`, `buffers`, `record` and `timing`.

mod buffers;
mod driver;
mod handle;
mod helpers;
mod launch;
mod loaded;
mod memory;
mod observer;
mod record;
#[cfg(test)]
mod tests;
mod timing;

pub(crate) use buffers::{Buffers, CallerBuffer, CallerMemory};
pub(crate) use driver::device::{described, other_users, present_arch};
pub use driver::enqueued_so_far;
pub(crate) use driver::{KeptContext, ensure_usable, own_calls};
pub(crate) use handle::Gpu;
pub(crate) use loaded::LoadedComparison;
pub(crate) use memory::{GUARD_BYTES, Memory as DeviceMemory, Region};
pub(crate) use observer::{Observer, Step};
pub(crate) use record::{ExternalCandidate, Launcher, Observed};
