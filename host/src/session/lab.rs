//! The [`Lab`] in which kernels are rewritten and run: ptxas, and the worker.

use std::collections::HashMap;
use std::time::Duration;

use rayon::prelude::*;

use super::Session;
use super::pipeline::{Goal, Purpose};
use super::worker::Request;
use crate::base::error::{Error, Result};
use crate::base::instruction::Code;
use crate::base::interrupt;
use crate::base::module::{Module, ModuleId};
use crate::base::units::Micros;
use crate::code::Places;
use crate::explain::{Lab, Probed};
use crate::instrument::Rewritten;
use crate::measure::Settings;
use crate::plan::{Buffer, Candidate, Comparison, Launch, Reference, build};
use crate::results::Cache;
use crate::toolchain::SourceLines;

/// What-ifs are sampled for this long, and for at least two rounds.
const SAMPLING: Duration = Duration::from_millis(60);
/// A rewritten kernel counts as hung after this long, and so many times the slowest original's time.
const PATIENCE: Duration = Duration::from_secs(2);
const WHAT_IF_SLOWDOWN: f64 = 20.0;
const PROBE_SLOWDOWN: f64 = 200.0;

pub(super) struct WorkerLab<'a> {
    pub session: &'a mut Session,
    slowest: Micros,
    /// By the kernel's symbol and its PTX.
    assembled: HashMap<(String, String), ModuleId>,
    sources: SourceLines,
}

impl<'a> WorkerLab<'a> {
    pub fn new(session: &'a mut Session, slowest: Micros) -> Self {
        Self { session, slowest, assembled: HashMap::new(), sources: SourceLines::default() }
    }

    pub fn places(&mut self, code: &Code, module: ModuleId) -> Places {
        let origin = self.session.modules[&module].origin.clone();
        Places::of(code, &origin, |source| self.source_line(module, &source.file, source.line))
    }

    pub fn timeout(&self, slowdown: f64) -> Duration {
        PATIENCE + Duration::from_secs_f64(self.slowest.0.max(0.0) * slowdown / 1e6)
    }

    fn screen(&mut self, comparison: &Comparison, settings: Settings) -> Result<Vec<Result<Micros, String>>> {
        if interrupt::presses() > 0 {
            return Err(Error::Interrupted);
        }
        let goal = Goal::new(Purpose::Screen, settings);
        let outcome = self.session.run_recovering(comparison, goal, self.timeout(WHAT_IF_SLOWDOWN))?;
        let timing = outcome.timing.unwrap_or_default();
        let net =
            |index| Some(timing.series(&timing.of(index)?.samples).time - timing.series(&timing.floor).time);
        let failures = outcome.kernels.into_iter().map(|kernel| kernel.failure.map(|failure| failure.reason));
        Ok(failures
            .enumerate()
            .map(|(index, failure)| net(index).ok_or(failure.unwrap_or_default()))
            .collect())
    }
}

impl Lab for WorkerLab<'_> {
    fn prepare(&mut self, kernels: &[(&str, &Rewritten)]) {
        let mut wanted: Vec<_> =
            kernels.iter().map(|(entry, kernel)| (entry.to_string(), kernel.ptx.clone())).collect();
        wanted.sort();
        wanted.dedup();
        wanted.retain(|key| !self.assembled.contains_key(key));
        let Session { tools, arch, .. } = &*self.session;
        let images: Vec<_> =
            wanted.par_iter().map(|(entry, ptx)| tools.assemble_kernel(ptx, entry, *arch)).collect();
        for (key, image) in wanted.into_iter().zip(images) {
            self.assembled.insert(key, self.session.add_unread(Module::new("the rewritten kernel", image)));
        }
    }

    fn launch_of(&mut self, original: &Launch, rewritten: &Rewritten) -> Launch {
        self.prepare(&[(&original.entry, rewritten)]);
        let module = self.assembled[&(original.entry.clone(), rewritten.ptx.clone())];
        let symbols = [&original.symbols[..], &rewritten.symbols].concat();
        let shared_bytes = original.shared_bytes + rewritten.more_shared_bytes;
        Launch { module, symbols, shared_bytes, ..original.clone() }
    }

    fn probe(&mut self, plan: &Comparison, plain: &Launch, rewritten: &Rewritten) -> Result<Probed> {
        if interrupt::presses() > 0 {
            return Err(Error::Interrupted);
        }
        let kernels = vec![
            build::kernel("plain", plain.clone()),
            build::kernel("probed", self.launch_of(plain, rewritten)),
        ];
        let pair = Comparison { kernels, ..plan.without_candidates() };
        let timeout = self.timeout(PROBE_SLOWDOWN);
        Ok(self
            .session
            .ask_within(Request::Probe { pair, scratch: rewritten.scratch.clone() }, timeout)??)
    }

    fn time(
        &mut self,
        plan: &Comparison,
        launches: &[Launch],
        scratch: &[Buffer],
    ) -> Result<Vec<Result<Micros, String>>> {
        let unchecked = |launch: &Launch| Candidate {
            reference: Reference::Nothing,
            ..build::kernel("what-if", launch.clone())
        };
        let mut comparison = plan.without_candidates();
        comparison.kernels = launches.iter().map(unchecked).collect();
        comparison.buffers.extend_from_slice(scratch);
        // A what-if's scratch would change how much a rotation writes. Its original is timed beside it.
        let cache = if self.session.settings.cache == Cache::Warm { Cache::Warm } else { Cache::Cold };
        self.screen(&comparison, Settings { max_time: SAMPLING, cache, ..self.session.settings })
    }

    fn time_built_in(&mut self, comparison: &Comparison) -> Result<Vec<Result<Micros, String>>> {
        self.screen(comparison, Settings { max_time: SAMPLING / 6, ..Settings::default() })
    }

    fn load(&mut self, module: Module) -> ModuleId {
        self.session.add_unread(module)
    }

    fn source_line(&mut self, module: ModuleId, file: &str, line: u32) -> Option<String> {
        self.sources.get(&self.session.modules.get(&module)?.quotable, file, line)
    }
}
