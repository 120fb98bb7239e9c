//! Draws conclusions from an outcome and the facts about the code. Nothing here does I/O or knows CUDA.

mod checks;
mod chip;
mod clock;
mod conditions;
mod difference;
pub(crate) mod explained;
mod flaws;
mod launch_key;
mod notes;
mod outcome;
mod outputs;
mod pairs;
mod reasons;
mod relevance;
mod sequence;
#[cfg(test)]
mod simulated;
#[cfg(test)]
mod tests;
mod throughput;
mod time;
mod weakness;
mod writes;

use crate::base::arch::Arch;
use crate::base::units::Bytes;
use crate::code::{KernelFacts, Shape};
use crate::measure::{KernelTiming, Settings};
use crate::plan;
use crate::results::{Comparison, Device, FORMAT, Finding, Kernel, LessWork, Results};
use crate::stats::{self, Net};
use checks::Checks;
pub(crate) use notes::Note;
pub(crate) use outcome::{HeldTo, KernelOutcome, Outcome};

/// All that is known about one comparison.
pub(crate) struct Case<'a> {
    pub comparison: &'a plan::Comparison,
    pub subjects: &'a [Subject<'a>],
    pub outcome: &'a Outcome,
    pub device: Option<&'a Device>,
    pub arch: Arch,
    pub settings: &'a Settings,
    /// Some of the subjects are a saved baseline's.
    pub is_gated: bool,
}

/// One candidate.
pub(crate) struct Subject<'a> {
    pub name: &'a str,
    pub against: Option<usize>,
    pub other_output: bool,
    pub uncompared: Option<&'a plan::Uncompared>,
    /// The size of the buffers that it is given, where that is known.
    pub footprint: Option<Bytes>,
    /// The lower value of the `work` parameter, if there was a control run with it.
    pub reduced_work: Option<f64>,
    pub work: &'a plan::Work,
    /// Of its main launch.
    pub facts: Option<&'a KernelFacts>,
    /// The same for each of its launches.
    pub facts_by_launch: Vec<Option<&'a KernelFacts>>,
}

impl<'a> Subject<'a> {
    /// With nothing known of their code.
    pub fn all_of(comparison: &'a plan::Comparison) -> Vec<Self> {
        let subject = |kernel: &'a plan::Candidate| Self {
            name: &kernel.name,
            against: kernel.against,
            other_output: kernel.reference == plan::Reference::Nothing
                && kernel.uncompared.is_none()
                && comparison.experiment.is_none(),
            uncompared: kernel.uncompared.as_ref(),
            footprint: comparison.footprint(&kernel.work),
            reduced_work: kernel.reduced_work.as_ref().map(|reduced| reduced.amount),
            work: &kernel.work,
            facts: None,
            facts_by_launch: Vec::new(),
        };
        comparison.kernels.iter().map(subject).collect()
    }
}

/// One kernel, with all that was seen of it.
struct Seen<'a> {
    subject: &'a Subject<'a>,
    outcome: &'a KernelOutcome,
    timing: Option<&'a KernelTiming>,
    net: Option<Net>,
    checks: Checks,
    kernel: Kernel,
}

pub(crate) fn diagnose(case: &Case) -> Comparison {
    let Case { comparison: plan, outcome, .. } = case;
    let seen: Vec<_> = (0..case.subjects.len()).map(|index| observe(case, index)).collect();
    let mut findings = clock::findings(case);
    findings.extend(outputs::zero_inputs(case));
    findings.extend(weakness::findings(case));
    for each in &seen {
        findings.extend(outputs::findings(case, each));
        findings.extend(flaws::findings(case, each));
        findings.extend(checks::finding(case, each));
        if each.outcome.failure.is_none() {
            findings.extend(sequence::code_findings(each));
            let measured = time::findings(case, each).into_iter().chain(chip::findings(case, each));
            findings.extend(measured.map(|(code, message)| Finding::new(code, each.subject.name, message)));
        }
    }
    relevance::demote(&mut findings, &seen, case.settings.margin);
    let allowances = checks::apply_allowances(case, &mut findings);
    let judged = |each: &Seen| Some(pairs::judge(case, &seen[each.subject.against?], each, &findings));
    let pairs: Vec<_> = seen.iter().filter_map(judged).collect();
    findings.extend(seen.iter().filter_map(|each| writes::finding(case, each, &pairs)));
    findings.sort_by_key(Finding::precedence);
    let timing = outcome.timing.as_ref();
    let mut comparison = Comparison {
        name: plan.name.clone(),
        experiment: plan.experiment.clone(),
        params: plan.params.clone(),
        // Other outputs make it another problem, with nothing to be ranked against.
        problem: if outcome.is_other_problem() { &plan.params } else { &plan.problem }.clone(),
        labels: plan.labels.clone(),
        problem_labels: if outcome.is_other_problem() { &plan.labels } else { &plan.problem_labels }.clone(),
        work: plan.work.clone(),
        wall_s: timing.map(|timing| timing.wall.as_secs_f64()),
        cache: case.settings.cache,
        floor_us: timing.map(|timing| timing.series(&timing.floor).time),
        floor_samples_us: timing.map(|timing| timing.floor.clone()).unwrap_or_default(),
        timer_tick_us: timing.map(|timing| timing.timer_tick),
        hidden_us: timing.map(|timing| timing.hidden).filter(|hidden| hidden.0 != 0.0),
        sm_clock: timing.map(|timing| timing.clock.clone()).unwrap_or_default(),
        pairs,
        kernels: seen.into_iter().map(|each| each.kernel).collect(),
        findings,
        notes: allowances.into_iter().chain(outputs::notes(case)).collect(),
        ..Comparison::default()
    };
    if let Some(device) = case.device {
        (0..case.subjects.len()).for_each(|index| writes::account_for_rate(&mut comparison, index, device));
    }
    conditions::state_judged_times(case, &mut comparison);
    comparison
}

fn shape(outcome: &KernelOutcome) -> Option<Shape> {
    outcome.main_launch().map(|launch| Shape { block: launch.block, dynamic_shared: launch.shared_bytes })
}

fn observe<'a>(case: &Case<'a>, index: usize) -> Seen<'a> {
    let subject = &case.subjects[index];
    let outcome = &case.outcome.kernels[index];
    let launch = outcome.main_launch();
    let all = case.outcome.timing.as_ref();
    let timing = all.and_then(|all| all.of(index));
    let series = all.zip(timing).map(|(all, own)| all.series(&own.samples));
    let net = all.zip(series.as_ref()).map(|(all, own)| own.less(&all.series(&all.floor)));
    let net_us = net.as_ref().map(Net::time);
    let rated_us = net_us.filter(|net| net.0 > 0.0 && outcome.is_sound());
    let checks = Checks::of(case, index);
    let kernel = Kernel {
        name: subject.name.to_owned(),
        time_us: series.map(|series| series.time),
        net_us,
        net_error_us: net.as_ref().map(Net::error),
        host_us: timing.and_then(|timing| timing.host),
        eager_us: all.and_then(|all| all.eager.of(index)).map(|each| each.time()),
        sustained_us: all.and_then(|all| all.sustained.of(index)).map(|each| each.time()),
        clock_mhz: timing.and_then(|timing| timing.clock_mhz),
        serialised_net_us: timing.and_then(|timing| timing.serialised),
        check: checks.overall,
        checks: checks.reports.clone(),
        relative_error: outputs::relative_error(case, index),
        refused: outcome.failure.as_ref().is_some_and(plan::Failure::is_refusal),
        other_output: subject.other_output,
        launch_key: launch_key::of(case.comparison, subject),
        largest_error: outputs::largest_error(outcome),
        grid: launch.map(|launch| launch.grid),
        block: launch.map(|launch| launch.block),
        dynamic_shared_bytes: Bytes(launch.map_or(0, |launch| launch.shared_bytes.into())),
        batch_net_us: timing.and_then(|timing| timing.batched),
        other_cache_net_us: timing.and_then(|timing| timing.other_cache),
        rotating_net_us: all.and_then(|all| all.rotating.as_ref()?.net_of(index)).map(|net| net.time()),
        less_work: subject
            .reduced_work
            .zip(timing.and_then(|timing| timing.reduced_work))
            .map(|(work, net_us)| LessWork { work, net_us }),
        first_launch: outcome.first_launch,
        bandwidth: rated_us.and_then(|net| throughput::bandwidth(case, net)),
        arithmetic: rated_us.and_then(|net| throughput::arithmetic(case, subject, net)),
        occupancy: launch
            .filter(|launch| launch.residency.is_some() || outcome.failure.is_none())
            .and_then(|launch| chip::occupancy(case, launch, subject.facts)),
        launches: sequence::listed(case, subject, outcome, timing),
        code: subject.facts.map(|facts| facts.summary(shape(outcome).as_ref())),
        counters: outcome.counters.clone(),
        samples_us: timing
            .iter()
            .flat_map(|timing| &timing.samples)
            .map(|sample| sample.to_whole_ns())
            .collect(),
        ..Kernel::default()
    };
    Seen { subject, outcome, timing, net, checks, kernel }
}

impl Results {
    pub(crate) fn of(device: Option<Device>, settings: &Settings, comparisons: Vec<Comparison>) -> Self {
        Self {
            format: FORMAT,
            device,
            seed: settings.seed,
            margin: settings.margin,
            judge: settings.judge,
            versions: [("warpwatch".to_owned(), env!("CARGO_PKG_VERSION").to_owned())].into(),
            rankings: stats::rank(&comparisons, settings.margin),
            comparisons,
            ..Self::default()
        }
    }
}
