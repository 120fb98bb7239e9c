//! A GPU that stays ready between comparisons.

use cust::context::Context;

use crate::base::error::Result;
use crate::gpu::{self, KeptContext};
use crate::results::Device;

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
    inner: Option<gpu::Gpu>,
    context: KeptContext,
}

impl Gpu {
    /// Gets the GPU of this context ready.
    ///
    /// # Errors
    /// If the GPU is older than sm_75, or has no memory for the helper kernels.
    pub fn new(context: &Context) -> Result<Self> {
        gpu::own_calls(|| {
            let context = KeptContext::of(context)?;
            let inner = context.enter(|| {
                let mut inner = gpu::Gpu::on_current_context()?;
                inner.warm_up().map(|()| inner)
            })?;
            Ok(Self { device: inner.device.clone(), inner: Some(inner), context })
        })
    }

    /// What GPU this is.
    pub fn device(&self) -> &Device {
        &self.device
    }

    pub(super) fn enter<T>(&mut self, act: impl FnOnce(&mut gpu::Gpu) -> Result<T>) -> Result<T> {
        let inner = self.inner.as_mut().expect("the GPU is held until the handle is dropped");
        gpu::own_calls(|| self.context.enter(|| act(inner)))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        gpu::own_calls(|| self.context.enter(|| Ok(self.inner.take().map(drop))).ok());
    }
}
