//! Gives comparisons that have been timed their trials, in the worker, where a crash loses only its own trial.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::Session;
use super::lab::WorkerLab;
use super::sightings;
use super::worker::{Request, WorkerFailure};
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::base::module::Image;
use crate::base::progress::Progress;
use crate::base::units::Micros;
use crate::check::{self, Attempt, Change, Rewrite, Sightings, Trial, Verifier};
use crate::explain::Lab;
use crate::gpu::Step;
use crate::instrument::Subject;
use crate::instrument::watch::{Mode, Watched};
use crate::measure::Target;
use crate::plan::{Buffer, Candidate, Comparison, Launch, build};
use crate::ptx;
use crate::results::{self, Level, Verdict};
use crate::stats;

/// This many configurations, spread over a sweep, get every check whether or not they win.
const SPREAD: usize = 32;
/// Other inputs may be slower than the stated ones, and probes are.
const TRIAL_SLOWDOWN: f64 = 100.0;
const WATCH_SLOWDOWN: f64 = 200.0;

impl Session {
    /// Verifies the comparisons that were measured last, whose plans these are: all of a few, and the winners of many.
    pub fn verify(&mut self, plans: &[Comparison], progress: &dyn Progress) -> Result<()> {
        let first = self.comparisons.len().saturating_sub(plans.len());
        let mut verified = HashSet::new();
        while self.device.is_some() {
            let due = due(&self.comparisons[first..], &verified, self.settings.margin);
            if due.is_empty() {
                break;
            }
            for at in due {
                progress.announce(&format!("checking {} {}", plans[at].name, plans[at].setting()));
                self.verify_one(&plans[at], first + at)?;
                verified.insert(at);
            }
        }
        if self.device.is_some() && verified.len() < plans.len() {
            self.comparisons[first].notes.push(format!(
                "{} configurations, the winners among them, had every check. The other {} had the quick ones.",
                verified.len(),
                plans.len() - verified.len()
            ));
        }
        Ok(())
    }

    fn verify_one(&mut self, plan: &Comparison, at: usize) -> Result<()> {
        let mut outcome = std::mem::take(&mut self.outcomes[at]);
        let mut standings = outcome.standings(plan);
        let times = self.comparisons[at].kernels.iter().filter_map(|kernel| kernel.time_us);
        let slowest = Micros(times.fold(0.0, |slowest, time| time.0.max(slowest)));
        let wanted: Vec<_> = standings.iter().map(|standing| standing.runs || standing.crashed).collect();
        let mut verifier = WorkerVerifier::new(self, plan, &wanted, slowest);
        let verified = check::verify(&mut verifier, &mut standings);
        outcome.notes.append(&mut verifier.notes);
        match verified {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(cause) => outcome.notes.push(format!("Not every check could be made: {cause}.")),
            Ok(()) => {}
        }
        outcome.take_flaws(standings);
        let mut again = self.diagnosed(plan, &outcome);
        again.keep_attachments_of(std::mem::take(&mut self.comparisons[at]));
        self.comparisons[at] = again;
        Ok(())
    }
}

/// The configurations that need verifying before these results can stand.
fn due(measured: &[results::Comparison], verified: &HashSet<usize>, margin: f64) -> Vec<usize> {
    let faults = |at: &usize| measured[*at].findings.iter().filter(|finding| finding.level == Level::Fault);
    let suspects: HashSet<_> =
        verified.iter().flat_map(faults).filter_map(|finding| finding.kernel.as_ref()).collect();
    let rankings = stats::rank(measured, margin);
    let last = measured.len().saturating_sub(1);
    let is_due = |&at: &usize| {
        let each = &measured[at];
        let is_in_spread = (0..SPREAD).any(|step| step * last / (SPREAD - 1) == at);
        let wins = rankings.iter().any(|ranking| {
            let is_best = |kernel: &results::Kernel| {
                kernel.name == ranking.best.kernel && kernel.net_us == Some(ranking.best.net_us)
            };
            ranking.problem == each.problem && each.kernels.iter().any(is_best)
        });
        let favours_a_suspect = each.pairs.iter().any(|pair| match pair.verdict {
            Verdict::Faster => suspects.contains(&pair.candidate),
            Verdict::Slower => suspects.contains(&pair.baseline),
            _ => false,
        });
        !verified.contains(&at) && (is_in_spread || wins || favours_a_suspect)
    };
    (0..measured.len()).filter(is_due).collect()
}

/// Without the advice that follows, which is for a kernel that failed on its stated inputs.
fn first_clause(error: &Error) -> String {
    error.to_string().split(';').next().unwrap_or_default().to_owned()
}

struct WorkerVerifier<'a> {
    lab: WorkerLab<'a>,
    plan: &'a Comparison,
    watched: HashMap<usize, Watched>,
    notes: Vec<String>,
}

impl<'a> WorkerVerifier<'a> {
    /// Rewrites and assembles the `wanted` candidates that have PTX, all at once.
    fn new(session: &'a mut Session, plan: &'a Comparison, wanted: &[bool], slowest: Micros) -> Self {
        let mut parsed = HashMap::new();
        let mut watched = HashMap::new();
        for (index, Candidate { launch, .. }) in
            plan.kernels.iter().enumerate().filter(|(index, _)| wanted[*index])
        {
            let Some(Image::Ptx(text)) = session.modules.get(&launch.module).map(|module| &module.image)
            else {
                continue;
            };
            if let Some(ptx) = parsed.entry(launch.module).or_insert_with(|| ptx::parse(text).ok()) {
                watched.insert(index, Watched::of(Subject { text, ptx, launch, buffers: &plan.buffers }));
            }
        }
        let mut lab = WorkerLab::new(session, slowest);
        let at_rest: Vec<_> =
            watched.iter().map(|(&index, each)| (index, each.in_mode(Mode::AtRest))).collect();
        lab.prepare(&Vec::from_iter(
            at_rest.iter().map(|(index, each)| (plan.kernels[*index].launch.entry.as_str(), each)),
        ));
        Self { lab, plan, watched, notes: Vec::new() }
    }

    /// The watched candidate, once in each mode.
    fn in_modes(&mut self, candidate: usize, modes: &[Mode]) -> (Comparison, Vec<Buffer>) {
        let original = &self.plan.kernels[candidate];
        let watched = &self.watched[&candidate];
        let kernel = |&mode| {
            build::kernel(&original.name, self.lab.launch_of(&original.launch, &watched.in_mode(mode)))
        };
        let comparison =
            Comparison { kernels: modes.iter().map(kernel).collect(), ..self.plan.without_candidates() };
        (comparison, watched.in_mode(Mode::AtRest).scratch)
    }

    fn ask<T: serde::de::DeserializeOwned>(
        &mut self,
        comparison: &Comparison,
        request: &Request,
        timeout: Duration,
    ) -> Result<Result<T, WorkerFailure>> {
        if interrupt::presses() > 0 {
            return Err(Error::Interrupted);
        }
        let worker = self.lab.session.supplied(comparison.launches().map(|launch| launch.module))?;
        worker.timeout = timeout;
        match worker.ask(request) {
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
        let request = Request::Try { comparison: comparison.clone(), trial };
        match self.ask(&comparison, &request, self.lab.timeout(TRIAL_SLOWDOWN))? {
            Ok(found) => Ok(Attempt::Found(found)),
            Err(WorkerFailure { error, step: Step::Launching(Target::Kernel(candidate)) }) => {
                Ok(Attempt::Stopped { candidate, reason: first_clause(&error) })
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn differs_when_reloaded(&mut self, candidate: usize) -> Result<bool> {
        let original = &self.plan.kernels[candidate];
        let module = self.lab.load(self.lab.session.modules[&original.launch.module].copy());
        let launches = [original.launch.clone(), Launch { module, ..original.launch.clone() }];
        let kernels = launches.map(|launch| build::kernel(&original.name, launch)).into();
        let pair = Comparison { kernels, ..self.plan.without_candidates() };
        let answer = self.ask(&pair, &Request::Reloaded(pair.clone()), self.lab.timeout(TRIAL_SLOWDOWN))?;
        Ok(answer.unwrap_or(false))
    }

    fn watch(&mut self, candidate: usize) -> Result<Option<Sightings>> {
        if !self.watched.contains_key(&candidate) {
            return Ok(None);
        }
        let (comparison, scratch) = self.in_modes(candidate, &[Mode::Following { poison: None }]);
        let request = Request::Watch { comparison: comparison.clone(), scratch };
        match self.ask::<Vec<u64>>(&comparison, &request, self.lab.timeout(WATCH_SLOWDOWN))? {
            Ok(words) => {
                let launch = &self.plan.kernels[candidate].launch;
                let watched = &self.watched[&candidate];
                let places = self.lab.places(&watched.code, launch.module);
                Ok(Some(sightings::of(watched, &words, &places, launch, &self.plan.buffers)))
            }
            Err(WorkerFailure { error, .. }) => {
                let name = &self.plan.kernels[candidate].name;
                self.notes.push(format!("{name}'s accesses couldn't be checked one by one: {error}."));
                Ok(None)
            }
        }
    }

    fn change(&mut self, candidate: usize, rewrite: Rewrite) -> Result<Change> {
        let modes = match rewrite {
            Rewrite::DelayWarps => {
                [Mode::AtRest, Mode::Delayed { reversed: false }, Mode::Delayed { reversed: true }]
            }
            Rewrite::PoisonUnwritten => [0, 0xff, 0x7b].map(|byte| Mode::Following { poison: Some(byte) }),
        };
        let (comparison, scratch) = self.in_modes(candidate, &modes);
        let request = Request::Disturb { comparison: comparison.clone(), scratch };
        match self.ask(&comparison, &request, self.lab.timeout(WATCH_SLOWDOWN))? {
            Ok(change) => Ok(change),
            Err(WorkerFailure { step: Step::Launching(Target::Kernel(1..)), .. }) => Ok(Change::Follows),
            Err(WorkerFailure { step: Step::Launching(_), .. }) => Ok(Change::None),
            Err(failure) => Err(failure.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Check, Finding, FindingCode, Kernel};

    fn sweep(configurations: usize) -> Vec<results::Comparison> {
        let configuration = |block: usize| results::Comparison {
            params: [("block".into(), block as f64)].into(),
            kernels: vec![Kernel {
                net_us: Some(Micros(10.0 + block.abs_diff(101) as f64)),
                ..Kernel::default()
            }],
            ..results::Comparison::default()
        };
        (0..configurations).map(configuration).collect()
    }

    #[test]
    fn a_short_sweep_is_verified_whole_and_a_long_one_until_its_winner_stands() {
        assert_eq!(due(&sweep(SPREAD), &HashSet::new(), 0.01), Vec::from_iter(0..SPREAD));
        let mut long = sweep(1000);
        let mut verified = HashSet::from_iter(due(&long, &HashSet::new(), 0.01));
        assert!(verified.len() == SPREAD + 1 && verified.contains(&101));
        long[101].kernels[0].check = Check::Mismatch;
        long[101].findings.push(Finding::new(FindingCode::Race, "", ""));
        assert_eq!(due(&long, &verified, 0.01), [100, 102]);
        verified.extend([100, 102]);
        assert_eq!(due(&long, &verified, 0.01), [0; 0]);
    }
}
