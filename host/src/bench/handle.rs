//! A GPU that stays ready between comparisons.

use cust::context::Context;

use crate::base::error::Result;
use crate::gpu::{self, KeptContext};
use crate::results::Device;
use crate::session::Session;

/// Keeps warpwatch's helper kernels loaded, the clock settled and the peaks measured, so that only the first
/// comparison pays for them. Pass it to [`Bench::run_on`](crate::Bench::run_on).
///
/// It holds twice the size of L2 in device memory, and keeps its context alive.
///
/// ```no_run
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let context = cust::quick_init()?;
/// let mut gpu = warpwatch::Gpu::new(&context)?;
/// for block in [64, 128, 256] {
///     # let launch = |_: &cust::stream::Stream, _: u32| Ok(());
///     let bench = warpwatch::Bench::new("scale").kernel("scale", |stream| launch(stream, block));
///     print!("{}", bench.run_on(&mut gpu)?);
/// }
/// # Ok(()) }
/// ```
pub struct Gpu {
    device: Device,
    /// None only while it is being dropped, which has to happen within its context.
    session: Option<Session>,
    context: KeptContext,
}

impl Gpu {
    /// Gets the GPU of this context ready.
    ///
    /// # Errors
    /// If the GPU is older than sm_75, or has no memory for the helper kernels.
    pub fn new(context: &Context) -> Result<Self> {
        gpu::own_calls(|| Self::within(KeptContext::of(context)?))
    }

    /// Gets a GPU ready by its number, in the context that CUDA's runtime uses. The current context stays as it is.
    ///
    /// # Errors
    /// As for [`Self::new`], or if there is no such GPU.
    pub fn open(number: u32) -> Result<Self> {
        gpu::own_calls(|| Self::within(KeptContext::beside_current(number)?))
    }

    fn within(context: KeptContext) -> Result<Self> {
        let gpu = context.enter(|| {
            let mut gpu = gpu::Gpu::on_current_context()?;
            gpu.warm_up().map(|()| gpu)
        })?;
        let device = gpu.device.clone();
        Ok(Self { device, session: Some(Session::in_this_process(gpu)), context })
    }

    /// What GPU this is.
    pub fn device(&self) -> &Device {
        &self.device
    }

    pub(super) fn in_session<T>(&mut self, act: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let session = self.session.as_mut().expect("the GPU is held until the handle is dropped");
        gpu::own_calls(|| self.context.enter(|| act(session)))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        gpu::own_calls(|| self.context.enter(|| Ok(self.session.take().map(drop))).ok());
    }
}
