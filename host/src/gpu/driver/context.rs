//! Contexts, and which of them is current.

use std::ptr::null_mut;

use cust::context::{Context as PrimaryContext, CurrentContext};
use cust::sys;

use super::device;
use super::forward::Context;
use crate::base::error::Result;

/// Keeps a device's primary context alive.
pub(crate) struct KeptContext(PrimaryContext);

impl KeptContext {
    /// Also makes it current.
    pub fn open(ordinal: u32) -> Result<Self> {
        let handle = device::find(ordinal)?;
        // A GPU that is too old is refused before it is given a context.
        device::check_age(handle)?;
        PrimaryContext::new(handle).map(Self).context("making a context")
    }

    /// Leaves the current context as it is.
    pub fn beside_current(ordinal: u32) -> Result<Self> {
        device::find(ordinal)?;
        let mut current = null_mut();
        // SAFETY: the context that was current, or none, is made so again.
        unsafe {
            sys::cuCtxGetCurrent(&mut current).context("finding the current context")?;
            let opened = Self::open(ordinal);
            sys::cuCtxSetCurrent(current).context("switching to a context").and(opened)
        }
    }

    /// Leaves the current context as it is.
    pub fn of(context: &PrimaryContext) -> Result<Self> {
        within(context.as_raw(), || {
            CurrentContext::get_device()
                .and_then(PrimaryContext::new)
                .map(Self)
                .context("keeping the context")
        })
    }

    /// Makes it current for `act` alone.
    pub fn enter<T>(&self, act: impl FnOnce() -> Result<T>) -> Result<T> {
        within(self.0.as_raw(), act)
    }
}

/// Fails once a kernel has faulted, after which only a new process can use the GPU.
pub(crate) fn ensure_usable() -> Result<()> {
    CurrentContext::synchronize().context("running")
}

/// `context` is live.
pub(crate) fn within<T>(context: sys::CUcontext, act: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            // SAFETY: this undoes the push below.
            unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        }
    }
    // SAFETY: the context is live.
    unsafe { sys::cuCtxPushCurrent_v2(context) }.context("switching to a context")?;
    let _leave = Leave;
    act()
}
