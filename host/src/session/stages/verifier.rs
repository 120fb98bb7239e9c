//! Runs a comparison's trials and probes on the GPU. In a worker, a crash loses only its own trial.

use super::lab::{GpuLab, PROBED_LAUNCHES};
use super::probe_report::ProbedLaunch;
use super::probing::{Probing, Sanitizable};
use super::resources::Resources;
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::check::{Attempt, Change, Gap, InputSet, ProbeReport, Rewrite, Trial, Verifier};
use crate::explain::Lab;
use crate::gpu::Step;
use crate::instrument::sanitize::Mode;
use crate::instrument::way_out;
use crate::measure::Target;
use crate::plan::{Buffer, Comparison, Failure, Launch};
use crate::session::executor::{Followed, Request, RequestFailure};

/// Each candidate's blocks are followed for this share of `--max-time`.
const FOLLOWING_SHARE: f64 = 0.08;
/// Other inputs may be slower than the stated ones, and probes are.
const TRIAL_SLOWDOWN: f64 = 100.0;
const PROBE_SLOWDOWN: f64 = 200.0;
/// About what one candidate is launched for in a trial.
const TRIAL_LAUNCHES: f64 = 2.0;

pub(super) struct GpuVerifier<'a> {
    lab: GpuLab<'a>,
    plan: &'a Comparison,
    probing: Probing,
}

impl<'a> GpuVerifier<'a> {
    /// Assembles the launches with probes, all at once.
    pub fn new(
        resources: &'a mut Resources,
        plan: &'a Comparison,
        probing: Probing,
        slowest: Micros,
    ) -> Self {
        let mut lab = GpuLab::new(resources, slowest);
        let at_rest: Vec<_> = probing.launches.iter().map(|each| each.probes.in_mode(Mode::AtRest)).collect();
        lab.prepare(&Vec::from_iter(
            probing.launches.iter().map(|each| each.launch.entry.as_str()).zip(&at_rest),
        ));
        Self { lab, plan, probing }
    }

    /// A sanitized launch's candidate, once in each mode.
    fn in_modes(&mut self, at: usize, modes: &[Mode]) -> (Comparison, Vec<Buffer>) {
        let Sanitizable { candidate, index, is_eager, launch, probes, .. } = &self.probing.launches[at];
        let kernel = |&mode| {
            let launch = self.lab.launch_of(launch, &probes.in_mode(mode));
            let mut kernel = self.plan.kernels[*candidate].rewritten(*index, launch);
            if let Some(rewrite) = &mut kernel.rewrite {
                rewrite.inherited.clone_from(&probes.variables);
                rewrite.is_eager = *is_eager;
            }
            kernel
        };
        (self.plan.with_candidates(modes.iter().map(kernel).collect()), probes.in_mode(Mode::AtRest).scratch)
    }

    fn report(&mut self, at: usize, followed: &Followed) -> ProbeReport {
        let Self { lab, plan, probing } = self;
        let mut probed = |at: usize| {
            let Sanitizable { candidate, launch, probes, .. } = &probing.launches[at];
            ProbedLaunch {
                probes,
                launch,
                places: lab.places(&probes.code, launch.module),
                buffers: &plan.buffers,
                has_guards: plan.kernels[*candidate].work.has_guards(),
            }
        };
        let overlapped = probing.launches[at].overlaps.map(&mut probed);
        probed(at).report(&followed.words, followed.windows, overlapped)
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
        if trial == Trial::Inputs(InputSet::AllBits)
            && candidates.iter().any(|at| self.probing.indexing.contains(at))
        {
            return Ok(Attempt::Ended(Err(Gap::Indices)));
        }
        if !self.lab.has_time_for(TRIAL_LAUNCHES * candidates.len() as f64) {
            return Ok(Attempt::Ended(Err(Gap::OutOfTime)));
        }
        let mut comparison = self.plan.clone();
        for (index, kernel) in comparison.kernels.iter_mut().enumerate() {
            kernel.reduced_work = None;
            if !candidates.contains(&index) {
                kernel.left_out = Some(Failure::Skipped);
            }
        }
        match self.ask(Request::Try { comparison, trial }, TRIAL_SLOWDOWN) {
            Ok(tried) => Ok(Attempt::Ended(tried)),
            Err(RequestFailure {
                error,
                step: Some(Step::Launching(Target::Kernel(candidate))),
                timed_out,
            }) => Ok(Attempt::Stopped { candidate, reason: error.without_cure().to_string(), timed_out }),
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
            Err(RequestFailure { error, step: None, .. }) => Err(error),
            answer => Ok(answer.unwrap_or(false)),
        }
    }

    fn sanitizable(&self, candidate: usize) -> (Vec<usize>, Option<Gap>) {
        let Probing { launches, gaps, .. } = &self.probing;
        let own = (0..launches.len()).filter(|&at| launches[at].candidate == candidate);
        (own.collect(), gaps.get(&candidate).cloned())
    }

    fn sanitize(&mut self, at: usize) -> Result<Result<ProbeReport, Gap>> {
        // The trials that follow find more for their time, so they are left as much again.
        if !self.lab.has_time_for(2.0 * PROBED_LAUNCHES) {
            return Ok(Err(Gap::OutOfTime));
        }
        let (comparison, scratch) = self.in_modes(at, &[Mode::Following { poison: None }]);
        let Sanitizable { candidate, probes, .. } = &self.probing.launches[at];
        let share = FOLLOWING_SHARE / self.sanitizable(*candidate).0.len() as f64;
        let budget = self.lab.resources.options.settings.max_time.mul_f64(share);
        let request = Request::Sanitize { comparison, scratch, windows: probes.windows(), budget };
        Ok(match self.ask::<Option<Followed>>(request, PROBE_SLOWDOWN) {
            Ok(None) => Err(Gap::ProbesNotLaunched),
            Ok(Some(followed)) if way_out::was_taken(&followed.words) => Err(Gap::ProbesStopped),
            Ok(Some(followed)) => Ok(self.report(at, &followed)),
            Err(RequestFailure { error, step: None, .. }) => return Err(error),
            Err(RequestFailure { error, .. }) => Err(Gap::ProbesFailed(error.without_cure())),
        })
    }

    fn change(&mut self, launch: usize, rewrite: Rewrite) -> Result<Change> {
        let modes = match rewrite {
            Rewrite::DelayWarps => {
                [Mode::AtRest, Mode::Delayed { reversed: false }, Mode::Delayed { reversed: true }]
            }
            Rewrite::PoisonUnwritten => [0, 0xff, 0x7b].map(|byte| Mode::Following { poison: Some(byte) }),
        };
        let mut disturb = || {
            let (comparison, scratch) = self.in_modes(launch, &modes);
            self.ask(Request::Disturb { comparison, scratch }, PROBE_SLOWDOWN)
        };
        // As in a trial, a hang has to repeat.
        match disturb().or_else(|failure| if failure.timed_out { disturb() } else { Err(failure) }) {
            Ok(change) => Ok(change),
            Err(RequestFailure { step: Some(Step::Launching(Target::Kernel(1..))), .. }) => {
                Ok(Change::Follows)
            }
            Err(RequestFailure { step: Some(Step::Launching(_)), .. }) => Ok(Change::None),
            Err(failure) => Err(failure.into()),
        }
    }
}
