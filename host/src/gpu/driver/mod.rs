//! The driver: its symbols, its devices and their contexts.

mod context;
mod cupti;
pub(super) mod device;
mod forward;
mod nvml;

pub(crate) use context::{KeptContext, ensure_usable, within};
pub(crate) use cupti::{Enqueued, LaunchLog};
pub(crate) use forward::*;
