//! The stages that every comparison goes through, wherever its candidates came from: record, check and time.

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::params::Params;
use crate::check::{Checker, Checks, Pass};
use crate::cpu::Cpu;
use crate::diagnose::{KernelOutcome, Outcome};
use crate::explain::Probed;
use crate::gpu::{Buffers, DeviceMemory, Gpu, LoadedComparison, NotRecorded, Observer, Record};
use crate::measure::{self, Settings, Target, TimedCandidate};
use crate::plan::{Buffer, Comparison};
use crate::results::FirstLaunch;

/// What follows the checks.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Goal {
    pub purpose: Purpose,
    pub settings: Settings,
    /// Slower, but names the kernel behind any failure.
    pub one_at_a_time: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    Time,
    /// A few rounds with no control runs, of kernels whose outputs mean nothing.
    Screen,
    /// One launch of each candidate, for a profiler that is attached.
    Profile,
}

impl Goal {
    pub fn new(purpose: Purpose, settings: Settings) -> Self {
        Self { purpose, settings, one_at_a_time: false }
    }
}

/// Buffers, and what is known about them. A sweep keeps it while its buffers stay the same.
pub(crate) struct Workspace {
    /// None until the buffers have been filled.
    checker: Option<Checker<DeviceMemory>>,
    buffers: Buffers,
    /// What the last comparison computed.
    problem: Params,
}

impl Workspace {
    pub fn new(buffers: Buffers) -> Self {
        Self { checker: None, buffers, problem: Params::new() }
    }

    /// `kept` if it has these buffers. If not, it is freed before new ones are made.
    pub fn reuse(kept: Option<Self>, specs: &[Buffer]) -> Result<Self> {
        match kept.filter(|kept| kept.buffers.are(specs)) {
            Some(kept) => Ok(kept),
            None => Buffers::allocate(specs).map(Self::new),
        }
    }
}

pub(crate) fn run<W: Record>(
    gpu: &mut Gpu,
    workspace: &mut Workspace,
    comparison: &Comparison<W>,
    goal: Goal,
    observer: &dyn Observer,
) -> Result<Outcome> {
    let mut loaded = gpu.load(&mut workspace.buffers, observer)?;
    let checker = filled(&mut workspace.checker, &mut loaded, &comparison.buffers)?;
    if workspace.problem != comparison.problem || comparison.experiment.is_some() {
        checker.forget_outputs();
        workspace.problem.clone_from(&comparison.problem);
    }

    let mut outcome = record(&mut loaded, comparison)?;
    let runs: Vec<_> = outcome.kernels.iter().map(|kernel| kernel.failure.is_none()).collect();
    add_checks(&mut outcome, checker.check(&mut loaded, comparison, |index| runs[index])?);
    let timed = timed_candidates(&loaded, comparison, &outcome);
    let launch_on_poison = |loaded: &mut LoadedComparison, target| {
        checker.poison(loaded, Pass::First)?;
        loaded.launch_alone(target, Pass::First).map(drop)
    };
    let Goal { purpose, settings, one_at_a_time } = goal;
    match purpose {
        _ if timed.is_empty() => {}
        Purpose::Time => {
            // A first launch by itself, so that a failure with reduced work is blamed on that alone.
            for candidate in timed.iter().filter(|candidate| candidate.has_reduced_work) {
                launch_on_poison(&mut loaded, Target::ReducedWork(candidate.kernel))?;
            }
            outcome.timing =
                Some(measure::measure(&mut loaded.stopwatch(one_at_a_time)?, &timed, &settings)?);
        }
        Purpose::Screen => {
            outcome.timing = Some(measure::screen(&mut loaded.stopwatch(one_at_a_time)?, &timed, &settings)?);
        }
        Purpose::Profile => loaded.profiled(|loaded| {
            timed.iter().try_for_each(|candidate| launch_on_poison(loaded, Target::Kernel(candidate.kernel)))
        })?,
    }
    loaded.restore_inputs()?;
    Ok(outcome)
}

/// `pair` holds a kernel, and then the same kernel with probes that write to `scratch`.
pub(crate) fn probe(
    gpu: &mut Gpu,
    workspace: &mut Workspace,
    pair: &Comparison,
    scratch: &[Buffer],
    observer: &dyn Observer,
) -> Result<Probed> {
    workspace.buffers.with_scratch(scratch, |buffers| {
        let mut loaded = gpu.load(buffers, observer)?;
        let checker = filled(&mut workspace.checker, &mut loaded, &pair.buffers)?;
        if let Some(failure) =
            record(&mut loaded, pair)?.kernels.into_iter().find_map(|kernel| kernel.failure)
        {
            return Err(Error::Gpu(failure.reason));
        }
        let outputs_agree = checker.second_agrees(&mut loaded, pair)?;
        Ok(Probed { words: loaded.words(pair.buffers.len())?, outputs_agree })
    })
}

fn filled<'a>(
    checker: &'a mut Option<Checker<DeviceMemory>>,
    loaded: &mut LoadedComparison,
    specs: &[Buffer],
) -> Result<&'a mut Checker<DeviceMemory>> {
    Ok(match checker {
        Some(checker) => checker,
        None => checker.insert(Checker::new(loaded, specs)?),
    })
}

/// The checks alone, for an experiment's kernels on a machine with no GPU.
pub(crate) fn run_on_cpu(comparison: &Comparison) -> Result<Outcome> {
    let mut cpu = Cpu::new(comparison);
    let checks = Checker::new(&mut cpu, &comparison.buffers)?.check(&mut cpu, comparison, |_| true)?;
    let kernels = vec![KernelOutcome::default(); comparison.kernels.len()];
    let mut outcome = Outcome { kernels, ..Outcome::default() };
    add_checks(&mut outcome, checks);
    Ok(outcome)
}

fn record<'a, W: Record>(
    loaded: &mut LoadedComparison<'a>,
    comparison: &'a Comparison<W>,
) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    for candidate in &comparison.kernels {
        outcome.kernels.push(match loaded.record(candidate) {
            Ok(recording) => KernelOutcome {
                first_launch: recording.first_use,
                launches: recording.launches.clone(),
                ..KernelOutcome::default()
            },
            Err(NotRecorded::Refused(limit)) => KernelOutcome::failed(limit, true),
            Err(NotRecorded::Failed(cause)) => KernelOutcome::failed(cause.to_string(), false),
            Err(NotRecorded::Unfit(cause)) => return Err(cause),
        });
    }
    Ok(outcome)
}

fn add_checks(outcome: &mut Outcome, checks: Checks) {
    outcome.buffers = checks.buffers;
    for (kernel, checks) in outcome.kernels.iter_mut().zip(checks.candidates) {
        let Some(checks) = checks else { continue };
        kernel.outputs = checks.outputs;
        kernel.changed_inputs = checks.changed_inputs;
        kernel.first_launch = kernel.first_launch.map(|loading| FirstLaunch {
            launch_us: checks.first_launch,
            later_us: checks.second_launch,
            ..loading
        });
    }
}

fn timed_candidates<W: Record>(
    loaded: &LoadedComparison,
    comparison: &Comparison<W>,
    outcome: &Outcome,
) -> Vec<TimedCandidate> {
    let is_sound = |kernel: usize| outcome.kernels[kernel].is_sound();
    let timed = |kernel: usize| {
        let recorded = loaded.candidate(kernel)?;
        let planned = &comparison.kernels[kernel];
        let footprint = comparison.footprint(&planned.launch);
        Some(TimedCandidate {
            kernel,
            against: planned.against.filter(|&baseline| is_sound(baseline) && is_sound(kernel)),
            has_reduced_work: recorded.reduced_work.is_some(),
            fits_cache: footprint.is_none_or(|size| size.0 > 0 && size <= loaded.device.l2_bytes),
            repeatable: loaded.is_repeatable(recorded),
        })
    };
    (0..comparison.kernels.len()).filter_map(timed).collect()
}
