//! A second context, whose only use is to make the GPU switch away from the measured one and back.
//!
//! After a handful of ordinary launches, an H100 falls into a state in which every launch in a graph takes
//! 0.4 to 0.7 µs longer and varies five times as much. Net times are right in either state, but a verdict on a
//! short kernel needs some twenty times the samples. A context switch is the one thing seen to end it.

use std::ptr::null_mut;

use cust::context::CurrentContext;
use cust::stream::{Stream, StreamFlags};
use cust::sys;

use crate::base::builtin;
use crate::base::error::Result;
use crate::base::units::Dim3;
use crate::gpu::driver::{Context, within};
use crate::gpu::launch::Program;

const ACTION: &str = "using a second context";

pub(crate) struct ContextSwitch {
    context: sys::CUcontext,
    /// Made, used and dropped only while `context` is current.
    resident: Option<(Program, Stream)>,
}

impl ContextSwitch {
    pub fn new() -> Result<Self> {
        let device = CurrentContext::get_device().context(ACTION)?;
        let mut context = null_mut();
        // SAFETY: a new context becomes current, and popping it brings back the caller's.
        unsafe {
            sys::cuCtxCreate_v2(&mut context, 0, device.as_raw()).context(ACTION)?;
            sys::cuCtxPopCurrent_v2(&mut null_mut()).context(ACTION)?;
        }
        let mut context_switch = Self { context, resident: None };
        let settle = || {
            Ok((Program::load(&builtin::timing())?, Stream::new(StreamFlags::DEFAULT, None).context(ACTION)?))
        };
        context_switch.resident = Some(within(context, settle)?);
        Ok(context_switch)
    }

    /// Runs an empty kernel there.
    pub fn visit(&self) -> Result<()> {
        let Some((program, stream)) = &self.resident else { return Ok(()) };
        within(self.context, || {
            program.function("empty")?.call(Dim3::x(1), Dim3::x(1), &[]).launch(stream)?;
            stream.synchronize().context(ACTION)
        })
    }
}

impl Drop for ContextSwitch {
    fn drop(&mut self) {
        within(self.context, || Ok(self.resident.take().map(drop))).ok();
        // SAFETY: this owns the context, and nothing of it is left.
        unsafe { sys::cuCtxDestroy_v2(self.context) };
    }
}
