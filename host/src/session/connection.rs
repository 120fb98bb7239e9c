//! A session's GPU, which answers requests in a worker or in this process.

use std::collections::HashSet;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::executor::{Request, RequestFailure};
use super::in_process::InProcess;
use super::worker::{Spawn, Starting, Worker};
use crate::base::error::{Error, Result};
use crate::base::module::{Module, ModuleId};
use crate::explain::Rates;
use crate::gpu::Gpu;
use crate::results::Device;

pub(crate) struct Connection {
    /// With none, built-in kernels run on the CPU and nothing is timed.
    pub device: Option<Device>,
    /// Measured when they are first needed.
    pub(super) rates: Option<Rates>,
    process: Process,
}

enum Process {
    Worker(Box<Workers>),
    /// The candidates are the caller's own functions.
    This(Box<InProcess>),
}

/// One worker at a time, which is replaced when it has failed.
#[derive(Default)]
struct Workers {
    spawn: Spawn,
    starting: Option<Starting>,
    current: Option<Worker>,
    /// Host libraries whose function ends the process when it is recorded.
    unrecordable: HashSet<ModuleId>,
}

impl Workers {
    fn usable(&mut self) -> Result<&mut Worker> {
        let worker = self.current.take().filter(Worker::is_usable);
        let worker = worker.map_or_else(|| self.spawn.start(self.starting.take()), Ok)?;
        Ok(self.current.insert(worker))
    }

    fn supplied_with(&mut self, modules: Vec<&Module>) -> Result<&mut Worker> {
        let unrecordable: Vec<_> =
            modules.iter().map(|module| module.id).filter(|id| self.unrecordable.contains(id)).collect();
        let worker = self.usable()?;
        worker.supply(modules)?;
        for library in unrecordable {
            worker.ask::<()>(&Request::NeverRecord(library))?;
        }
        Ok(worker)
    }
}

impl Connection {
    pub(super) fn to_worker(spawn: Spawn) -> Self {
        Self {
            device: None,
            rates: None,
            process: Process::Worker(Workers { spawn, ..Workers::default() }.into()),
        }
    }

    pub(super) fn in_process(gpu: Gpu) -> Self {
        Self {
            device: Some(gpu.device.clone()),
            rates: None,
            process: Process::This(InProcess::new(gpu).into()),
        }
    }

    /// Starts a worker, and gives what it says of its GPU.
    pub(super) fn open(&mut self) -> Result<&Device> {
        let workers = self.workers()?;
        let device = workers.starting.insert(workers.spawn.begin()?).device().clone();
        Ok(self.device.insert(device))
    }

    pub fn wait_for_context(&mut self) -> Result<()> {
        match &mut self.process {
            Process::Worker(workers) if workers.starting.is_some() => workers.usable().map(drop),
            _ => Ok(()),
        }
    }

    /// The longest that one launch may take in a worker.
    pub fn timeout(&self) -> Duration {
        match &self.process {
            Process::Worker(workers) => workers.spawn.timeout,
            Process::This(_) => Duration::MAX,
        }
    }

    /// `modules` is the code that the request needs. Nothing can stop a launch in this process, whatever the `timeout`.
    pub(super) fn ask<T: DeserializeOwned>(
        &mut self,
        request: Request,
        modules: Vec<&Module>,
        timeout: Duration,
    ) -> Result<T, RequestFailure> {
        match &mut self.process {
            Process::This(process) => process.ask(request, modules),
            Process::Worker(workers) => {
                let worker = workers.supplied_with(modules).map_err(RequestFailure::unsent)?;
                worker.timeout = timeout;
                worker.ask(&request)
            }
        }
    }

    /// Has this library's function called outside graphs. False if it was already.
    pub(super) fn never_record(&mut self, library: ModuleId) -> bool {
        self.workers().is_ok_and(|workers| workers.unrecordable.insert(library))
    }

    /// A second worker, for one job. Where only one may run, the usual one ends, and is started again when needed.
    pub(super) fn start_apart(&mut self, change: impl FnOnce(&mut Spawn)) -> Result<Worker> {
        let is_exclusive = self.device.as_ref().is_some_and(|device| device.exclusive);
        let workers = self.workers()?;
        workers.current.take_if(|_| is_exclusive);
        let mut spawn = workers.spawn.clone();
        change(&mut spawn);
        spawn.start(None)
    }

    /// Without the memory to measure them, throughput is given with no share of a peak.
    pub fn measure_peaks(&mut self) {
        if self.device.as_ref().is_some_and(|device| device.peaks.is_none()) {
            let peaks = self.ask(Request::Peaks, Vec::new(), self.timeout()).ok();
            if let Some(device) = &mut self.device {
                device.peaks = peaks;
            }
        }
    }

    /// Follows [`Self::measure_peaks`]. It tries once, and a failure leaves them missing.
    pub fn measure_tensor_peaks(&mut self) {
        if self.device.as_ref().is_some_and(Device::lacks_tensor_peaks) {
            let measured = self.ask(Request::TensorPeaks, Vec::new(), self.timeout()).unwrap_or_default();
            if let Some(device) = &mut self.device {
                device.set_tensor_peaks(measured);
            }
        }
    }

    pub(super) fn this_process(&mut self) -> &mut InProcess {
        match &mut self.process {
            Process::This(process) => process,
            Process::Worker(_) => unreachable!("the library's sessions are in its caller's process"),
        }
    }

    fn workers(&mut self) -> Result<&mut Workers> {
        match &mut self.process {
            Process::Worker(workers) => Ok(workers),
            Process::This(_) => Err(Error::gpu("a caller's functions can't run in a worker")),
        }
    }
}
