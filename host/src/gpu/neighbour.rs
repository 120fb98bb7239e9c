//! A second context, whose only use is to make the GPU switch away from the measured one and back.
//!
//! After a handful of ordinary launches, an H100 falls into a state in which every launch in a graph takes
//! 0.4 to 0.7 µs longer and varies five times as much. Net times are right in either state, but a verdict on a
//! short kernel needs some twenty times the samples. A context switch is the one thing seen to end it.

use std::ptr::null_mut;

use cust::context::CurrentContext;
use cust::stream::{Stream, StreamFlags};
use cust::sys;

use super::driver::Doing;
use super::program::Program;
use crate::builtin;
use crate::error::Result;
use crate::units::Dim3;

const ACTION: &str = "using a second context";

pub(super) struct Neighbour {
    context: sys::CUcontext,
    /// Made, used and dropped only while `context` is current.
    tenant: Option<(Program, Stream)>,
}

impl Neighbour {
    pub fn new() -> Result<Self> {
        let (device, mut context) = (CurrentContext::get_device().doing(ACTION)?, null_mut());
        // SAFETY: a new context becomes current, and popping it brings back the caller's.
        unsafe {
            sys::cuCtxCreate_v2(&mut context, 0, device.as_raw()).doing(ACTION)?;
            sys::cuCtxPopCurrent_v2(&mut null_mut()).doing(ACTION)?;
        }
        let mut neighbour = Self { context, tenant: None };
        let settle = || {
            Ok((Program::load(&builtin::timing())?, Stream::new(StreamFlags::DEFAULT, None).doing(ACTION)?))
        };
        neighbour.tenant = Some(within(context, settle)?);
        Ok(neighbour)
    }

    /// Runs an empty kernel there.
    pub fn visit(&self) -> Result<()> {
        let Some((program, stream)) = &self.tenant else { return Ok(()) };
        within(self.context, || {
            program.function("empty")?.call(Dim3::x(1), Dim3::x(1), &[]).launch(stream)?;
            stream.synchronize().doing(ACTION)
        })
    }
}

fn within<T>(context: sys::CUcontext, act: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the context is live, and is popped again whatever `act` returns.
    unsafe { sys::cuCtxPushCurrent_v2(context) }.doing(ACTION)?;
    let acted = act();
    // SAFETY: as above.
    unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) }.doing(ACTION).and(acted)
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        within(self.context, || Ok(self.tenant.take().map(drop))).ok();
        // SAFETY: this owns the context, and nothing of it is left.
        unsafe { sys::cuCtxDestroy_v2(self.context) };
    }
}
