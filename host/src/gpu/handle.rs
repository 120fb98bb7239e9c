//! One GPU, with what is kept from one comparison to the next.

use std::ptr::null_mut;

use cust::context::{Context as PrimaryContext, CurrentContext};
use cust::sys;

use super::adoption::Adoption;
use super::buffers::Buffers;
use super::driver::Context;
use super::guest::Guest;
use super::helper_kernels::HelperKernels;
use super::loaded::LoadedComparison;
use super::loan::Loan;
use super::memory::Region;
use super::modules::LoadedModules;
use super::stopwatch::Observer;
use super::{device, host_clock, peaks, program, tensor_peaks};
use crate::base::error::Result;
use crate::base::module::{Image, Module, ModuleId};
use crate::measure::{HostClockRun, Wait};
use crate::plan::{Buffer, Comparison};
use crate::results::{Device, Peaks, TensorPeaks};

/// It is made, used and dropped while one context is current.
pub(crate) struct Gpu {
    pub device: Device,
    /// Made on first use, so that a run by the host's clock finds the process untouched.
    helpers: Option<HelperKernels>,
    modules: LoadedModules,
}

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
pub(super) fn within<T>(context: sys::CUcontext, act: impl FnOnce() -> Result<T>) -> Result<T> {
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

impl Gpu {
    pub fn on_current_context() -> Result<Self> {
        device::find(0)?;
        let device = device::describe(CurrentContext::get_device().context("finding the current context")?)?;
        Ok(Self::new(device))
    }

    /// The current context is this device's.
    pub fn new(device: Device) -> Self {
        Self { device, helpers: None, modules: LoadedModules::default() }
    }

    /// Loads the helper kernels and brings the clock up to speed, unless that has been done.
    pub fn warm_up(&mut self) -> Result<()> {
        ready(&mut self.helpers, &self.device).map(drop)
    }

    pub fn add(&mut self, module: Module) {
        self.modules.add(module);
    }

    pub fn add_if_new(&mut self, module: &Module) {
        if self.modules.module(module.id).is_err() {
            self.add(module.clone());
        }
    }

    /// The library's function is to be called outside graphs.
    pub fn never_record(&mut self, library: ModuleId) {
        self.modules.never_record(library);
    }

    pub fn assemble(&self, module: ModuleId) -> Result<Image> {
        program::assemble(self.modules.module(module)?)
    }

    pub fn time_by_host_clock(
        &self,
        comparison: &Comparison,
        launches: usize,
        wait: Wait,
    ) -> Result<Vec<HostClockRun>> {
        host_clock::run(
            comparison,
            |id| self.modules.module(id),
            launches,
            wait,
            self.device.shared_bytes_per_block,
        )
    }

    pub fn peaks(&mut self) -> Result<Peaks> {
        peaks::measure(ready(&mut self.helpers, &self.device)?, &self.device)
    }

    pub fn tensor_peaks(&mut self) -> Result<TensorPeaks> {
        tensor_peaks::measure(ready(&mut self.helpers, &self.device)?, &self.device)
    }

    /// A library user's own buffers, as they are once the work that is queued has ended.
    pub fn borrow(&mut self, specs: &[Buffer], regions: &[Region]) -> Result<Buffers> {
        CurrentContext::synchronize().context("waiting for earlier work")?;
        Buffers::borrow(specs, regions, &ready(&mut self.helpers, &self.device)?.stream)
    }

    /// Copies the caller's memory as it is once the work that is queued has ended.
    pub fn adoption<'a>(
        &'a mut self,
        loan: &'a mut Loan,
        regions: &[Region],
        observer: &'a dyn Observer,
    ) -> Result<Adoption<'a>> {
        CurrentContext::synchronize().context("waiting for earlier work")?;
        let helpers = ready(&mut self.helpers, &self.device)?;
        regions.iter().try_for_each(|&region| loan.add(region, helpers))?;
        Ok(Adoption { as_given: loan.checksums(helpers)?, helpers, loan, observer, floats: None })
    }

    /// Gives the name under which a plan calls it.
    pub fn add_guest(&mut self, guest: Guest) -> ModuleId {
        let id = ModuleId::unique();
        self.modules.guests.insert(id, guest.into());
        id
    }

    /// Sets the caller's memory back, and lets go of the guests and of all code that was added.
    pub fn end_loan(&mut self, loan: Loan) -> Result<()> {
        let restored = loan.restore(ready(&mut self.helpers, &self.device)?);
        self.modules = LoadedModules::default();
        restored
    }

    /// A comparison on these buffers, with no candidates yet.
    pub fn load<'a>(
        &'a mut self,
        buffers: &'a mut Buffers,
        observer: &'a dyn Observer,
    ) -> Result<LoadedComparison<'a>> {
        let Self { device, helpers, modules } = self;
        let helpers = ready(helpers, device)?;
        buffers.restore(&helpers.stream)?;
        Ok(LoadedComparison {
            device,
            helpers,
            modules,
            buffers,
            observer,
            candidates: Vec::new(),
            shared_fill: None.into(),
        })
    }
}

fn ready<'a>(helpers: &'a mut Option<HelperKernels>, device: &Device) -> Result<&'a HelperKernels> {
    Ok(match helpers {
        Some(helpers) => helpers,
        None => helpers.insert(peaks::warmed_up(device)?),
    })
}
