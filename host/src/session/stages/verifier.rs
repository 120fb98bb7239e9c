//! Runs a comparison's trials and probes on the GPU. In a worker, a crash loses only its own trial.

use super::lab::{GpuLab, PROBED_LAUNCHES};
use super::probe_report;
use super::resources::Resources;
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::check::{Attempt, Change, ProbeReport, Rewrite, Trial, Verifier};
use crate::diagnose::Note;
use crate::explain::Lab;
use crate::gpu::Step;
use crate::instrument::sanitize::{Mode, Sanitized};
use crate::instrument::way_out;
use crate::measure::Target;
use crate::plan::{Buffer, Comparison, Failure, Launch};
use crate::session::executor::{Request, RequestFailure};

/// Other inputs may be slower than the stated ones, and probes are.
const TRIAL_SLOWDOWN: f64 = 100.0;
const PROBE_SLOWDOWN: f64 = 200.0;
/// About what one candidate is launched for in a trial.
const TRIAL_LAUNCHES: f64 = 2.0;

pub(super) struct GpuVerifier<'a> {
    lab: GpuLab<'a>,
    plan: &'a Comparison,
    sanitized: Vec<(CandidateLaunch, Sanitized)>,
    pub notes: Vec<Note>,
    /// A check was left out for want of time.
    pub ran_out: bool,
}

pub(super) struct CandidateLaunch {
    pub candidate: usize,
    /// Among the candidate's launches.
    pub index: usize,
    pub launch: Launch,
}

impl<'a> GpuVerifier<'a> {
    /// Rewrites and assembles the `wanted` launches that have PTX, all at once.
    pub fn new(
        resources: &'a mut Resources,
        plan: &'a Comparison,
        wanted: Vec<CandidateLaunch>,
        slowest: Micros,
    ) -> Self {
        let code = resources.code.of_launches(wanted.iter().map(|each| &each.launch));
        let rewrite = |each: CandidateLaunch| {
            let work = &plan.kernels[each.candidate].work;
            let probes = Sanitized::of(code.subject(work, &each.launch, &plan.buffers, slowest)?);
            Some((each, probes))
        };
        let sanitized: Vec<_> = wanted.into_iter().filter_map(rewrite).collect();
        let mut lab = GpuLab::new(resources, slowest);
        let at_rest: Vec<_> = sanitized.iter().map(|(_, probes)| probes.in_mode(Mode::AtRest)).collect();
        lab.prepare(&Vec::from_iter(
            sanitized.iter().map(|(each, _)| each.launch.entry.as_str()).zip(&at_rest),
        ));
        Self { lab, plan, sanitized, notes: Vec::new(), ran_out: false }
    }

    /// A sanitized launch's candidate, once in each mode.
    fn in_modes(&mut self, at: usize, modes: &[Mode]) -> (Comparison, Vec<Buffer>) {
        let (CandidateLaunch { candidate, index, launch }, probes) = &self.sanitized[at];
        let kernel = |&mode| {
            self.plan.kernels[*candidate].rewritten(*index, self.lab.launch_of(launch, &probes.in_mode(mode)))
        };
        (self.plan.with_candidates(modes.iter().map(kernel).collect()), probes.in_mode(Mode::AtRest).scratch)
    }

    fn has_time_for(&mut self, launches: f64) -> bool {
        let has_time = self.lab.has_time_for(launches);
        self.ran_out |= !has_time;
        has_time
    }

    fn ask<T: serde::de::DeserializeOwned>(
        &mut self,
        request: Request,
        slowdown: f64,
    ) -> Result<T, RequestFailure> {
        let timeout = self.lab.timeout(slowdown);
        self.lab.resources.ask_unless_interrupted(request, timeout)
    }
}

impl Verifier for GpuVerifier<'_> {
    fn attempt(&mut self, trial: Trial, candidates: &[usize]) -> Result<Attempt> {
        if !self.has_time_for(TRIAL_LAUNCHES * candidates.len() as f64) {
            return Ok(Attempt::Found(Vec::new()));
        }
        let mut comparison = self.plan.clone();
        for (index, kernel) in comparison.kernels.iter_mut().enumerate() {
            kernel.reduced_work = None;
            if !candidates.contains(&index) {
                kernel.left_out = Some(Failure::Skipped);
            }
        }
        match self.ask(Request::Try { comparison, trial }, TRIAL_SLOWDOWN) {
            Ok(found) => Ok(Attempt::Found(found)),
            Err(RequestFailure { error, step: Some(Step::Launching(Target::Kernel(candidate))) }) => {
                Ok(Attempt::Stopped { candidate, reason: error.without_cure().to_string() })
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn differs_when_reloaded(&mut self, candidate: usize) -> Result<bool> {
        let original = &self.plan.kernels[candidate];
        let Some(launch) = original.work.only_launch() else { return Ok(false) };
        let module = self.lab.load(self.lab.resources.code.module(launch.module).copy());
        let reloaded = original.rewritten(0, Launch { module, ..launch.clone() });
        let pair = self.plan.with_candidates(vec![original.plain(), reloaded]);
        match self.ask(Request::Reloaded(pair), TRIAL_SLOWDOWN) {
            Err(RequestFailure { error, step: None }) => Err(error),
            answer => Ok(answer.unwrap_or(false)),
        }
    }

    fn sanitizable(&self, candidate: usize) -> Vec<usize> {
        (0..self.sanitized.len()).filter(|&at| self.sanitized[at].0.candidate == candidate).collect()
    }

    fn sanitize(&mut self, at: usize) -> Result<Option<ProbeReport>> {
        // The trials that follow find more for their time, so they are left as much again.
        if !self.has_time_for(2.0 * PROBED_LAUNCHES) {
            return Ok(None);
        }
        let (comparison, scratch) = self.in_modes(at, &[Mode::Following { poison: None }]);
        let answer = self.ask::<Vec<u64>>(Request::Sanitize { comparison, scratch }, PROBE_SLOWDOWN);
        let (CandidateLaunch { candidate, launch, .. }, probes) = &self.sanitized[at];
        let kernel = self.plan.kernels[*candidate].name.clone();
        self.notes.push(match answer {
            Ok(words) if way_out::was_taken(&words) => Note::ProbesStopped { kernel },
            Ok(words) => {
                let places = self.lab.places(&probes.code, launch.module);
                return Ok(Some(probe_report::of(probes, &words, &places, launch, &self.plan.buffers)));
            }
            Err(RequestFailure { error, step: None }) => return Err(error),
            Err(RequestFailure { error, .. }) => Note::ProbesFailed { kernel, error },
        });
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
        match self.ask(Request::Disturb { comparison, scratch }, PROBE_SLOWDOWN) {
            Ok(change) => Ok(change),
            Err(RequestFailure { step: Some(Step::Launching(Target::Kernel(1..))), .. }) => {
                Ok(Change::Follows)
            }
            Err(RequestFailure { step: Some(Step::Launching(_)), .. }) => Ok(Change::None),
            Err(failure) => Err(failure.into()),
        }
    }
}
