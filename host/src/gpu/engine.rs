//! Runs plans on one GPU, keeping modules and buffers from one comparison to the next.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use cust::context::{Context, CurrentContext};
use cust::sys;
use serde::{Deserialize, Serialize};

use super::arena::Arena;
use super::driver::Doing;
use super::memory::Memory;
use super::program::{self, Call, Program};
use super::rig::Rig;
use super::stopwatch::Observer;
use super::trial::{Competitor, Launcher, Trial};
use super::{careless, device, peaks};
use crate::error::{Error, Result};
use crate::measure::{Arm, Settings};
use crate::module::{Image, Module, ModuleId};
use crate::outcome::{CarelessRun, KernelOutcome, Outcome, Residency, Wait};
use crate::plan::{Comparison, Contents, Kernel, Launch};
use crate::results::{Device, FirstLaunch, Params, Peaks};

/// One comparison to check and time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    /// Kernels marked as refused are left out.
    pub comparison: Comparison,
    pub settings: Settings,
    /// Slower, but names the kernel behind any failure.
    pub one_at_a_time: bool,
}

pub(crate) struct Engine {
    pub device: Device,
    /// The last comparison's buffers, and the problem that they were for.
    kept: Option<(Arena, Params)>,
    /// Made on first use, so that a careless run finds the process untouched.
    rig: Option<Rig>,
    library: Library,
    // Declared last, so that it is dropped last.
    _context: Context,
}

#[derive(Default)]
struct Library {
    modules: HashMap<ModuleId, Module>,
    programs: HashMap<ModuleId, Program>,
    used: HashSet<(ModuleId, String)>,
}

impl Engine {
    pub fn open(ordinal: u32) -> Result<Self> {
        let handle = device::find(ordinal)?;
        let device = device::describe(handle)?;
        let context = Context::new(handle).doing("making a context")?;
        Ok(Self { device, kept: None, rig: None, library: Library::default(), _context: context })
    }

    pub fn add(&mut self, module: Module) {
        self.library.modules.insert(module.id, module);
    }

    /// False once a kernel has faulted, after which only a new process can use the GPU.
    pub fn is_usable(&self) -> bool {
        CurrentContext::synchronize().is_ok()
    }

    pub fn assemble(&self, module: ModuleId) -> Result<Image> {
        program::assemble(self.library.module(module)?)
    }

    pub fn careless(&self, comparison: &Comparison, launches: usize, wait: Wait) -> Result<Vec<CarelessRun>> {
        careless::run(
            comparison,
            |id| self.library.module(id),
            launches,
            wait,
            self.device.shared_bytes_per_block,
        )
    }

    pub fn peaks(&mut self) -> Result<Peaks> {
        peaks::measure(ready(&mut self.rig, &self.device)?, &self.device)
    }

    pub fn run(&mut self, job: &Job, observer: &dyn Observer) -> Result<Outcome> {
        self.with_trial(&job.comparison, observer, |trial, outcome| {
            trial.check(outcome)?;
            trial.time(outcome, &job.settings, job.one_at_a_time)
        })
    }

    /// Launches each kernel once with the profiler on.
    pub fn profile(&mut self, comparison: &Comparison, observer: &dyn Observer) -> Result<Outcome> {
        self.with_trial(comparison, observer, |trial, outcome| {
            trial.check(outcome)?;
            unsafe extern "C" {
                safe fn cuProfilerStart() -> sys::CUresult;
                safe fn cuProfilerStop() -> sys::CUresult;
            }
            cuProfilerStart().doing("starting the profiler")?;
            for kernel in 0..comparison.kernels.len() {
                trial.launch_on_poison(Arm::Kernel(kernel), 0)?;
            }
            cuProfilerStop().doing("stopping the profiler")
        })
    }

    fn with_trial(
        &mut self,
        comparison: &Comparison,
        observer: &dyn Observer,
        act: impl FnOnce(&mut Trial, &mut Outcome) -> Result<()>,
    ) -> Result<Outcome> {
        let rig = ready(&mut self.rig, &self.device)?;
        let fits =
            |(arena, _): &(Arena, _)| arena.buffers.iter().map(|held| &held.spec).eq(&comparison.buffers);
        let (mut arena, problem) = match self.kept.take().filter(fits) {
            Some(kept) => kept,
            None => (Arena::new(&comparison.buffers, rig)?, Params::new()),
        };
        if problem != comparison.problem || comparison.experiment.is_some() {
            arena.buffers.iter_mut().for_each(|held| held.earlier = None);
        }
        arena.restore(&rig.stream)?;
        let mut outcome = Outcome::default();
        let mut competitors = Vec::new();
        for kernel in &comparison.kernels {
            let (competitor, state) =
                match self.library.competitor(comparison, kernel, &mut arena, rig, &self.device) {
                    Ok(Ok((competitor, residency))) => (
                        Some(competitor),
                        KernelOutcome { residency: Some(residency), ..KernelOutcome::default() },
                    ),
                    Ok(Err(limit)) => (None, KernelOutcome::failed(limit, true)),
                    Err(cause) => (None, KernelOutcome::failed(cause.to_string(), false)),
                };
            competitors.push(competitor);
            outcome.kernels.push(state);
        }
        let (tolerance, l2) = (comparison.tolerance, self.device.l2_bytes);
        act(&mut Trial { rig, arena: &mut arena, competitors, tolerance, l2, observer }, &mut outcome)?;
        self.kept = Some((arena, comparison.problem.clone()));
        Ok(outcome)
    }
}

fn ready<'a>(rig: &'a mut Option<Rig>, device: &Device) -> Result<&'a Rig> {
    Ok(match rig {
        Some(rig) => rig,
        None => rig.insert(peaks::warm_rig(device)?),
    })
}

impl Library {
    fn module(&self, id: ModuleId) -> Result<&Module> {
        self.modules.get(&id).ok_or_else(|| Error::Input("a kernel's code is missing".into()))
    }

    /// A loaded module, and what loading it cost just now.
    fn program(&mut self, id: ModuleId) -> Result<(&Program, FirstLaunch)> {
        let mut cost = FirstLaunch::default();
        if !self.programs.contains_key(&id) {
            let (module, start) = (self.module(id)?, Instant::now());
            let program = Program::load(module)?;
            *if matches!(module.image, Image::Ptx(_)) { &mut cost.compile_us } else { &mut cost.load_us } =
                start.elapsed().into();
            self.programs.insert(id, program);
        }
        Ok((&self.programs[&id], cost))
    }

    /// The inner error is the limit that the kernel's launch breaks.
    fn competitor(
        &mut self,
        comparison: &Comparison,
        kernel: &Kernel,
        arena: &mut Arena,
        rig: &Rig,
        device: &Device,
    ) -> Result<Result<(Competitor<'static>, Residency), String>> {
        if let Some(reason) = &kernel.refused {
            return Ok(Err(reason.clone()));
        }
        let is_new = self.used.insert((kernel.launch.module, kernel.launch.entry.clone()));
        let (launcher, residency, loading) = match self.launcher(&kernel.launch, arena, rig, device)? {
            Ok(admitted) => admitted,
            Err(limit) => return Ok(Err(limit)),
        };
        let lighter = kernel
            .lighter
            .as_ref()
            .and_then(|lighter| self.launcher(&lighter.launch, arena, rig, device).ok()?.ok());
        let competitor = Competitor {
            launcher,
            lighter: lighter.map(|(launcher, ..)| launcher),
            against: kernel.against,
            outputs: comparison.outputs_of(kernel),
            reference: kernel.reference.clone(),
            footprint: Some(comparison.footprint(&kernel.launch)),
            loading: is_new.then_some(loading),
        };
        Ok(Ok((competitor, residency)))
    }

    fn launcher(
        &mut self,
        launch: &Launch,
        arena: &mut Arena,
        rig: &Rig,
        device: &Device,
    ) -> Result<Result<(Launcher<'static>, Residency, FirstLaunch), String>> {
        let (program, mut loading) = self.program(launch.module)?;
        let start = Instant::now();
        let function = program.function(&launch.entry)?;
        loading.load_us = loading.load_us + start.elapsed().into();
        let admitted = function.admit(launch.block, launch.shared_bytes, device.shared_bytes_per_block)?;
        let mut symbols = Vec::new();
        for symbol in &launch.symbols {
            let contents = match &symbol.contents {
                Contents::Value(value) => Memory::holding(&arena.resolve(value)?)?,
                Contents::Buffer(name) => Memory::copy_of(arena.find(name)?.live, &rig.stream)?,
            };
            symbols.push((program.variable(&symbol.name)?, contents));
        }
        let call = Call::of(function, launch, arena)?;
        let launcher = Launcher { launch: Box::new(move |stream| call.launch(stream)), symbols };
        Ok(admitted.map(|residency| (launcher, residency, loading)))
    }
}
