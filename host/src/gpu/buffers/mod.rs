//! A comparison's buffers, in memory of its own or of the caller's.

mod caller_memory;
mod live;

pub(crate) use caller_memory::{CallerBuffer, CallerMemory};
pub(crate) use live::{Buffers, LiveBuffer};
