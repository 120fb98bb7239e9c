//! One GPU, with what is kept from one comparison to the next.

use std::rc::Rc;

use cust::context::CurrentContext;

use super::buffers::{Buffers, CallerMemory};
use super::driver::{Context, device};
use super::helpers::HelperKernels;
use super::launch::assemble;
use super::loaded::LoadedComparison;
use super::memory::Region;
use super::observer::Observer;
use super::record::{Capture, Closure, ExternalCandidate, Launcher, LoadedModules, Recordings};
use super::timing::{host_clock, peaks, tensor_peaks};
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
        assemble(self.modules.module(module)?)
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
    pub fn capture<'a>(
        &'a mut self,
        memory: &'a mut CallerMemory,
        regions: &[Region],
        observer: &'a dyn Observer,
    ) -> Result<Capture<'a>> {
        CurrentContext::synchronize().context("waiting for earlier work")?;
        let helpers = ready(&mut self.helpers, &self.device)?;
        regions.iter().try_for_each(|&region| memory.add(region, helpers))?;
        Ok(Capture { as_given: memory.checksums(helpers)?, helpers, memory, observer, floats: None })
    }

    pub fn record_closure<'a>(&mut self, name: &str, launch: Launcher<'a>) -> Result<Closure<'a>> {
        Closure::record(name, launch, &ready(&mut self.helpers, &self.device)?.recording)
    }

    /// Gives the index by which a plan calls it.
    pub fn add_external(&mut self, function: ExternalCandidate) -> usize {
        self.modules.add_external(function)
    }

    /// Gives the index by which a plan calls it, for as long as the caller keeps it.
    pub fn add_closure(&mut self, closure: &Rc<Closure>) -> usize {
        self.modules.add_closure(closure)
    }

    /// Sets the caller's memory back, and lets go of the caller's functions and of all code that was added.
    pub fn release(&mut self, memory: CallerMemory) -> Result<()> {
        let restored = memory.restore(ready(&mut self.helpers, &self.device)?);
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
            recordings: Recordings::default(),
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
