//! Takes comparisons through a worker, the code reader and the diagnosis, and gathers the results.

mod answers;
mod asking;
pub(crate) mod callables;
mod counters;
mod explaining;
mod here;
mod in_process;
mod lab;
mod launch_code;
mod launching;
mod pipeline;
mod probe_report;
mod questions;
mod recovery;
mod restoring;
#[cfg(test)]
mod rewrites_assemble;
pub(crate) mod supervision;
mod trials;
mod verifying;
pub(crate) mod worker;
mod workspace;

pub(crate) use in_process::compare_here;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::sync::Arc;

use pipeline::{Goal, Purpose};
use rayon::prelude::*;

use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::base::module::{Module, ModuleId, Modules};
use crate::code::{self, Gap, KernelFacts, ModuleFacts, Shape};
use crate::diagnose::{Case, Subject, diagnose};
use crate::diagnose::{KernelOutcome, Outcome};
use crate::explain::Rates;
use crate::measure::HostClockRun;
use crate::measure::Settings;
use crate::measure::Wait;
use crate::plan::{Candidate, Comparison, Launch};
use crate::results::{self, Device, Listing, Results};
use crate::session::worker::{Request, Spawn, Starting, Worker};
use crate::toolchain::{SourceLines, Tools};

const MOST_LISTINGS: usize = 64;

pub(crate) struct Session {
    pub settings: Settings,
    /// Adds Nsight Compute's figures, from a separate run.
    pub counters: bool,
    /// Whether [`Self::explain`] does anything.
    pub explains: bool,
    /// The first kernels of each comparison are a saved baseline's.
    pub is_gated: bool,
    /// With none, built-in kernels run on the CPU and nothing is timed.
    pub device: Option<Device>,
    /// What code is compiled and read for: the device's own, if there is one.
    pub arch: Arch,
    pub tools: Tools,
    spawn: Spawn,
    starting: Option<Starting>,
    worker: Option<Worker>,
    /// Takes the worker's place where the candidates are the caller's own functions.
    here: Option<here::Here>,
    modules: Modules,
    facts: HashMap<ModuleId, Arc<ModuleFacts>>,
    /// Host libraries whose function ends the process when it is recorded.
    unrecordable: HashSet<ModuleId>,
    rates: Option<Rates>,
    comparisons: Vec<results::Comparison>,
    /// What each of those was drawn from.
    outcomes: Vec<Outcome>,
    /// The indices of those that an earlier run measured, whose outcomes are empty.
    restored: HashSet<usize>,
    listings: indexmap::IndexMap<String, Listing>,
}

impl Session {
    /// A session that has no GPU until it connects.
    pub fn new(spawn: Spawn, settings: Settings, tools: Tools) -> Self {
        let (modules, facts, comparisons, listings) = Default::default();
        Self {
            settings,
            counters: false,
            explains: true,
            is_gated: false,
            unrecordable: HashSet::new(),
            rates: None,
            device: None,
            arch: Arch::default(),
            tools,
            spawn,
            starting: None,
            worker: None,
            here: None,
            modules,
            facts,
            comparisons,
            outcomes: Vec::new(),
            restored: HashSet::new(),
            listings,
        }
    }

    /// Learns what the GPU is. Its context is made meanwhile, until [`Self::wait_for_context`].
    pub fn connect(&mut self) -> Result<()> {
        interrupt::catch();
        let device = self.starting.insert(self.spawn.begin()?).device().clone();
        self.tools.aim_at_device(&device);
        (self.arch, self.device) = (device.arch(), Some(device));
        Ok(())
    }

    pub fn wait_for_context(&mut self) -> Result<()> {
        if self.starting.is_some() { self.worker().map(drop) } else { Ok(()) }
    }

    /// Reads the modules' code now, so that the compilers don't run while anything is being timed.
    pub fn add(&mut self, modules: impl IntoIterator<Item = Arc<Module>>) {
        let new: Vec<_> =
            modules.into_iter().filter(|module| !self.modules.contains_key(&module.id)).collect();
        // Code that the tools can't read may still load, and is then timed without its facts.
        let read = new.par_iter().filter_map(|module| {
            Some((module.id, Arc::new(code::read(module, self.arch, &self.tools).ok()?)))
        });
        self.facts.par_extend(read);
        self.modules.extend(new.into_iter().map(|module| (module.id, module)));
    }

    /// Has the modules so far loaded as the machine code that was read, rather than compiled by the driver.
    pub fn use_machine_code(&mut self) {
        for (id, facts) in self.facts.iter().filter(|(_, facts)| !facts.cubin.is_empty()) {
            self.modules
                .entry(*id)
                .and_modify(|module| Arc::make_mut(module).machine_code.clone_from(&facts.cubin));
        }
    }

    /// Adds the modules of a saved baseline, after today's.
    pub fn add_stored(&mut self, modules: Vec<Arc<Module>>) {
        self.add(modules);
    }

    /// Adds a module without reading its code.
    pub fn add_unread(&mut self, module: Module) -> ModuleId {
        self.modules.entry(module.id).or_insert(Arc::new(module)).id
    }

    /// Why ptxas refused one of the modules, if it did.
    pub fn rejected_code(&self) -> Option<&str> {
        self.facts
            .values()
            .find_map(|facts| if let Some(Gap::Refused(why)) = &facts.gap { Some(&**why) } else { None })
    }

    pub fn facts(&self, launch: &Launch) -> Option<&KernelFacts> {
        self.facts.get(&launch.module)?.find(&launch.entry).ok()
    }

    /// Measures a comparison, and keeps its results for [`Self::finish`].
    pub fn measure(&mut self, comparison: &Comparison) -> Result<&mut results::Comparison> {
        let outcome = self.outcome(comparison)?;
        let mut measured = self.diagnosed(comparison, &outcome);
        let mains: Vec<_> = comparison
            .kernels
            .iter()
            .zip(&outcome.kernels)
            .map(|(kernel, seen)| main_launch(kernel, seen))
            .collect();
        self.outcomes.push(outcome);
        for (kernel, main) in measured.kernels.iter_mut().zip(mains) {
            kernel.listing = self.keep_listing(&main);
        }
        Ok(self.comparisons.push_mut(measured))
    }

    /// Measures a comparison, and keeps nothing.
    pub fn examine(&mut self, comparison: &Comparison) -> Result<results::Comparison> {
        self.outcome(comparison).map(|outcome| self.diagnosed(comparison, &outcome))
    }

    fn outcome(&mut self, comparison: &Comparison) -> Result<Outcome> {
        if interrupt::presses() > 0 {
            return Err(Error::Interrupted);
        }
        if comparison.states_work() {
            self.measure_peaks();
        }
        if comparison.flops.is_some() {
            self.measure_tensor_peaks();
        }
        let mut outcome = match self.device {
            Some(_) => {
                self.run_recovering(comparison, Goal::new(Purpose::Time, self.settings), self.spawn.timeout)?
            }
            None if comparison.experiment.is_some() => pipeline::run_on_cpu(comparison)?,
            None => Outcome {
                kernels: comparison.kernels.iter().map(|kernel| self.unlaunched(kernel)).collect(),
                ..Outcome::default()
            },
        };
        // A kernel that failed has left no graph to read its launch from.
        for (seen, planned) in outcome.kernels.iter_mut().zip(&comparison.kernels) {
            if seen.launches.is_empty() && planned.refused.is_none() {
                seen.launches.extend(planned.launch.listed().into_iter().map(Launch::shape));
            }
        }
        if self.counters && outcome.timing.is_some() && interrupt::presses() == 0 {
            self.count(comparison, &mut outcome);
        }
        Ok(outcome)
    }

    fn diagnosed(&self, comparison: &Comparison, outcome: &Outcome) -> results::Comparison {
        let mut subjects = Subject::all_of(comparison);
        for ((subject, kernel), seen) in subjects.iter_mut().zip(&comparison.kernels).zip(&outcome.kernels) {
            subject.launch = Some(&kernel.launch);
            subject.facts = self.facts(&main_launch(kernel, seen));
            subject.facts_by_launch =
                kernel.launch.by_each_launch(&seen.launches).iter().map(|each| self.facts(each)).collect();
        }
        diagnose(&Case {
            comparison,
            subjects: &subjects,
            outcome,
            device: self.device.as_ref(),
            arch: self.arch,
            settings: &self.settings,
            is_gated: self.is_gated,
        })
    }

    /// Without the memory to measure them, throughput is given with no share of a peak.
    pub fn measure_peaks(&mut self) {
        if self.device.as_ref().is_some_and(|device| device.peaks.is_none()) {
            let peaks = self.ask(Request::Peaks).ok();
            self.device.iter_mut().for_each(|device| device.peaks = peaks);
        }
    }

    /// Follows [`Self::measure_peaks`]. It tries once, and a failure leaves them missing.
    pub fn measure_tensor_peaks(&mut self) {
        if self.device.as_ref().is_some_and(Device::lacks_tensor_peaks) {
            let measured = self.ask(Request::TensorPeaks).unwrap_or_default();
            self.device.iter_mut().for_each(|device| device.set_tensor_peaks(measured));
        }
    }

    /// Times kernels by the host's clock, in a fresh process with these environment variables.
    pub fn time_by_host_clock(
        &mut self,
        comparison: &Comparison,
        launches: usize,
        wait: Wait,
        env: &[(&'static str, OsString)],
    ) -> Result<Vec<HostClockRun>> {
        if interrupt::presses() > 0 {
            return Err(Error::Interrupted);
        }
        let mut worker = self.start_apart(Spawn { env: env.to_vec(), ..self.spawn.clone() })?;
        worker.supply(comparison.modules(), &self.modules)?;
        Ok(worker.ask(&Request::HostClock { comparison: comparison.clone(), launches, wait })?)
    }

    /// The same module as machine code, as nvcc would have left it in a program.
    pub fn assemble(&mut self, module: ModuleId) -> Result<ModuleId> {
        let module = self.add_unread(self.modules[&module].without_lines());
        let image = self.ask(Request::Assemble(module))?;
        Ok(self.add_unread(Module::new("machine code", image)))
    }

    /// A copy of what has been measured, for a run that goes on.
    pub fn results_so_far(&self) -> Results {
        let mut results = Results::of(self.device.clone(), &self.settings, self.comparisons.clone());
        results.versions.extend(self.tools.versions().into_iter().map(|tool| (tool.name, tool.version)));
        Results { listings: self.listings.clone(), ..results }
    }

    pub fn finish(mut self) -> Results {
        Results { interrupted: interrupt::presses() > 0, ..self.take_results() }
    }

    /// Leaves the session with nothing but what it knows of the tools and the GPU.
    fn take_results(&mut self) -> Results {
        let comparisons = std::mem::take(&mut self.comparisons);
        let mut results = Results::of(self.device.clone(), &self.settings, comparisons);
        results.versions.extend(self.tools.versions().into_iter().map(|tool| (tool.name, tool.version)));
        results.notes.extend(self.tools.mismatch());
        self.outcomes.clear();
        self.modules.clear();
        self.facts.clear();
        Results { listings: std::mem::take(&mut self.listings), ..results }
    }

    /// With no GPU to ask, the machine code's needs say whether a launch would be refused.
    fn unlaunched(&self, kernel: &Candidate) -> KernelOutcome {
        let broken_limit = |launch: &Launch| {
            let resident = code::occupancy(self.arch, self.facts(launch)?.resources()?, &Shape::of(launch));
            match resident.blocks_per_sm {
                0 => Some(resident.to_string()),
                blocks => launch.cooperative_limit(blocks, self.arch.most_sms()?),
            }
        };
        let limit =
            kernel.refused.clone().or_else(|| kernel.launch.listed().into_iter().find_map(broken_limit));
        limit.map(|limit| KernelOutcome::failed(limit, true)).unwrap_or_default()
    }

    fn keep_listing(&mut self, launch: &Launch) -> Option<String> {
        let key = format!("{}@{}", launch.entry, launch.module);
        if !self.listings.contains_key(&key) {
            let facts = self.facts(launch).filter(|_| self.listings.len() < MOST_LISTINGS)?;
            let quotable = &self.modules[&launch.module].quotable;
            let mut sources = SourceLines::default();
            let listing = facts.saved_listing(|file, line| sources.as_written(quotable, file, line));
            self.listings.insert(key.clone(), listing);
        }
        Some(key)
    }
}

/// The launch that stands for a candidate. A host function's is known only once it has been recorded.
fn main_launch(kernel: &Candidate, seen: &KernelOutcome) -> Launch {
    let each = kernel.launch.by_each_launch(&seen.launches).into_iter();
    each.rev().max_by_key(|launch| launch.shape().threads()).unwrap_or_else(|| kernel.launch.clone())
}
