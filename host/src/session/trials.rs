//! Runs a comparison's trials in the worker, where a crash loses only its own trial.

use std::time::Duration;

use super::Session;
use super::lab::WorkerLab;
use super::probe_report;
use super::worker::{Request, WorkerFailure};
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::base::units::Micros;
use crate::check::{Attempt, Change, ProbeReport, Rewrite, Trial, Verifier};
use crate::explain::Lab;
use crate::gpu::Step;
use crate::instrument::sanitize::{Mode, Sanitized};
use crate::instrument::way_out;
use crate::measure::Target;
use crate::plan::{Buffer, Comparison, Launch, PartOf, build};

/// Other inputs may be slower than the stated ones, and probes are.
const TRIAL_SLOWDOWN: f64 = 100.0;
const WATCH_SLOWDOWN: f64 = 200.0;

/// Without the advice that follows, which is for a kernel that failed on its stated inputs.
fn first_clause(error: &Error) -> String {
    error.to_string().split(';').next().unwrap_or_default().to_owned()
}

pub(super) struct WorkerVerifier<'a> {
    lab: WorkerLab<'a>,
    plan: &'a Comparison,
    watched: Vec<WatchedLaunch>,
    pub notes: Vec<String>,
}

struct WatchedLaunch {
    candidate: usize,
    launch: Launch,
    probes: Sanitized,
}

impl<'a> WorkerVerifier<'a> {
    /// Rewrites and assembles the `wanted` launches that have PTX, all at once. Each comes with its candidate.
    pub fn new(
        session: &'a mut Session,
        plan: &'a Comparison,
        wanted: Vec<(usize, Launch)>,
        slowest: Micros,
    ) -> Self {
        let code = session.code_of(wanted.iter().map(|(_, launch)| launch));
        let rewrite = |(candidate, launch): (usize, Launch)| {
            Some(WatchedLaunch {
                candidate,
                probes: Sanitized::of(code.subject(&launch, &plan.buffers, slowest)?),
                launch,
            })
        };
        let watched: Vec<_> = wanted.into_iter().filter_map(rewrite).collect();
        let mut lab = WorkerLab::new(session, slowest);
        let at_rest: Vec<_> = watched.iter().map(|each| each.probes.in_mode(Mode::AtRest)).collect();
        lab.prepare(&Vec::from_iter(watched.iter().map(|each| each.launch.entry.as_str()).zip(&at_rest)));
        Self { lab, plan, watched, notes: Vec::new() }
    }

    /// The watched launch's candidate, once in each mode.
    fn in_modes(&mut self, launch: usize, modes: &[Mode]) -> (Comparison, Vec<Buffer>) {
        let WatchedLaunch { launch, probes, .. } = &self.watched[launch];
        let kernel = |&mode| build::kernel("watched", self.lab.launch_of(launch, &probes.in_mode(mode)));
        let comparison =
            Comparison { kernels: modes.iter().map(kernel).collect(), ..self.plan.without_candidates() };
        (comparison, probes.in_mode(Mode::AtRest).scratch)
    }

    fn ask<T: serde::de::DeserializeOwned>(
        &mut self,
        request: Request,
        timeout: Duration,
    ) -> Result<Result<T, WorkerFailure>> {
        if interrupt::presses() > 0 {
            return Err(Error::Interrupted);
        }
        match self.lab.session.ask_within(request, timeout)? {
            Err(_) if interrupt::presses() > 0 => Err(Error::Interrupted),
            answer => Ok(answer),
        }
    }
}

impl Verifier for WorkerVerifier<'_> {
    fn attempt(&mut self, trial: Trial, candidates: &[usize]) -> Result<Attempt> {
        let mut comparison = self.plan.clone();
        for (index, kernel) in comparison.kernels.iter_mut().enumerate() {
            kernel.reduced_work = None;
            if !candidates.contains(&index) {
                kernel.refused = Some(String::new());
            }
        }
        let request = Request::Try { comparison, trial };
        match self.ask(request, self.lab.timeout(TRIAL_SLOWDOWN))? {
            Ok(found) => Ok(Attempt::Found(found)),
            Err(WorkerFailure { error, step: Step::Launching(Target::Kernel(candidate)) }) => {
                Ok(Attempt::Stopped { candidate, reason: first_clause(&error) })
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn differs_when_reloaded(&mut self, candidate: usize) -> Result<bool> {
        let original = &self.plan.kernels[candidate];
        if original.launch.part_of != PartOf::Nothing {
            return Ok(false);
        }
        let module = self.lab.load(self.lab.session.modules[&original.launch.module].copy());
        let launches = [original.launch.clone(), Launch { module, ..original.launch.clone() }];
        let kernels = launches.map(|launch| build::kernel(&original.name, launch)).into();
        let pair = Comparison { kernels, ..self.plan.without_candidates() };
        let answer = self.ask(Request::Reloaded(pair), self.lab.timeout(TRIAL_SLOWDOWN))?;
        Ok(answer.unwrap_or(false))
    }

    fn watchable(&self, candidate: usize) -> Vec<usize> {
        (0..self.watched.len()).filter(|&at| self.watched[at].candidate == candidate).collect()
    }

    fn watch(&mut self, at: usize) -> Result<Option<ProbeReport>> {
        let (comparison, scratch) = self.in_modes(at, &[Mode::Following { poison: None }]);
        let request = Request::Watch { comparison, scratch };
        let why = match self.ask::<Vec<u64>>(request, self.lab.timeout(WATCH_SLOWDOWN))? {
            Ok(words) if way_out::was_taken(&words) => {
                "it didn't finish with probes in it, and was stopped".into()
            }
            Ok(words) => {
                let WatchedLaunch { launch, probes: watched, .. } = &self.watched[at];
                let places = self.lab.places(&watched.code, launch.module);
                return Ok(Some(probe_report::of(watched, &words, &places, launch, &self.plan.buffers)));
            }
            Err(WorkerFailure { error, .. }) => error.to_string(),
        };
        let name = &self.plan.kernels[self.watched[at].candidate].name;
        self.notes.push(format!("{name}'s accesses couldn't be checked one by one: {why}."));
        Ok(None)
    }

    fn change(&mut self, launch: usize, rewrite: Rewrite) -> Result<Change> {
        let modes = match rewrite {
            Rewrite::DelayWarps => {
                [Mode::AtRest, Mode::Delayed { reversed: false }, Mode::Delayed { reversed: true }]
            }
            Rewrite::PoisonUnwritten => [0, 0xff, 0x7b].map(|byte| Mode::Following { poison: Some(byte) }),
        };
        let (comparison, scratch) = self.in_modes(launch, &modes);
        let request = Request::Disturb { comparison, scratch };
        match self.ask(request, self.lab.timeout(WATCH_SLOWDOWN))? {
            Ok(change) => Ok(change),
            Err(WorkerFailure { step: Step::Launching(Target::Kernel(1..)), .. }) => Ok(Change::Follows),
            Err(WorkerFailure { step: Step::Launching(_), .. }) => Ok(Change::None),
            Err(failure) => Err(failure.into()),
        }
    }
}
