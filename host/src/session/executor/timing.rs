//! Records a comparison's candidates, gives them the quick checks, and times them.

use super::request::{Goal, Purpose};
use super::workspace::Workspace;
use crate::base::error::{Error, Result};
use crate::check::{Checker, Checking, Checks, Poison, Way};
use crate::cpu::Cpu;
use crate::diagnose::{KernelOutcome, Outcome};
use crate::gpu::{Buffers, DeviceMemory, Gpu, LoadedComparison, Observer};
use crate::measure::{self, Settings, Target, TimedCandidate, Timing};
use crate::plan::{Buffer, Candidate, Comparison, Failure};
use crate::results::{Cache, FirstLaunch};

pub(crate) fn run(
    gpu: &mut Gpu,
    workspace: &mut Workspace,
    comparison: &Comparison,
    goal: Goal,
    observer: &dyn Observer,
) -> Result<Outcome> {
    let mut loaded = gpu.load(&mut workspace.buffers, observer)?;
    let checker = filled(&mut workspace.checker, &mut loaded, &comparison.buffers)?;
    let mut outcome = record(checker, &mut loaded, comparison)?;
    let running: Vec<_> =
        (0..outcome.kernels.len()).filter(|&index| outcome.kernels[index].failure.is_none()).collect();
    outcome.kernels.iter_mut().for_each(|kernel| kernel.allowed = goal.settings.allowed);
    let mut checks = Checking::new(checker, &mut loaded, comparison).before_timing(&running)?;
    add_checks(&mut outcome, &checks);
    let timed = timed_candidates(&loaded, comparison, &outcome);
    let mut launch_on_poison = |loaded: &mut LoadedComparison, target| {
        Checking::new(checker, loaded, comparison).poison(Poison::Second)?;
        loaded.launch_alone(target, Way::Direct).map(drop)
    };
    let Goal { purpose, settings, one_at_a_time, may_sustain } = goal;
    match purpose {
        _ if timed.is_empty() => {}
        Purpose::Check => {}
        Purpose::Time => {
            // A first launch by itself, so that a failure with reduced work is blamed on that alone.
            for candidate in timed.iter().filter(|candidate| candidate.has_reduced_work) {
                launch_on_poison(&mut loaded, Target::ReducedWork(candidate.kernel))?;
            }
            let mut timing = measure::measure(&mut loaded.stopwatch(one_at_a_time)?, &timed, &settings)?;
            timing.is_outside_graphs = loaded.are_outside_graphs();
            let mut checking = Checking::new(checker, &mut loaded, comparison);
            checking.tidy()?;
            for timed in timing.kernels.iter().filter(|timed| outcome.kernels[timed.kernel].is_sound()) {
                let sampled = (settings.cache != Cache::Warm).then(|| timing.series(&timed.samples).time);
                if let Some(seen) = &mut checks.candidates[timed.kernel] {
                    checking.after_timing(timed.kernel, sampled, seen)?;
                }
            }
            add_checks(&mut outcome, &checks);
            // A kernel that has gone wrong meanwhile has no verdict for a loop to change.
            let mut sound = timed_candidates(&loaded, comparison, &outcome);
            sound.retain(|candidate| outcome.kernels[candidate.kernel].is_sound());
            if !observer.interrupted() {
                measure::time_loops(&mut loaded.loops(), &sound, &mut timing, &settings, may_sustain)?;
                Checking::new(checker, &mut loaded, comparison).tidy()?;
            }
            outcome.timing = Some(timing);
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

/// One candidate that has no buffers, with no checks.
pub(crate) fn time_unchecked(
    gpu: &mut Gpu,
    candidate: &Candidate,
    settings: &Settings,
    observer: &dyn Observer,
) -> Result<Timing> {
    let mut buffers = Buffers::allocate(&[])?;
    let mut loaded = gpu.load(&mut buffers, observer)?;
    loaded.record(candidate).map_err(|failure| match failure {
        Failure::Failed(cause) => cause,
        other => Error::Input(other.to_string()),
    })?;
    measure::measure(&mut loaded.stopwatch(false)?, &[TimedCandidate::default()], settings)
}

pub(crate) fn filled<'a>(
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
    let mut checker = Checker::new(&mut cpu, &comparison.buffers)?;
    let checks = Checking::new(&mut checker, &mut cpu, comparison)
        .before_timing(&Vec::from_iter(comparison.running()))?;
    let kernels = vec![KernelOutcome::default(); comparison.kernels.len()];
    let mut outcome = Outcome { kernels, ..Outcome::default() };
    add_checks(&mut outcome, &checks);
    Ok(outcome)
}

pub(crate) fn record(
    checker: &mut Checker<DeviceMemory>,
    loaded: &mut LoadedComparison,
    comparison: &Comparison,
) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    for candidate in &comparison.kernels {
        outcome.kernels.push(match loaded.record(candidate) {
            Ok(recording) => KernelOutcome {
                first_launch: recording.first_use,
                launches: recording.launches.clone(),
                eager_launches: recording.eager_launches.clone(),
                unrecordable: recording.unrecordable.clone(),
                ..KernelOutcome::default()
            },
            Err(failure) => KernelOutcome::failed(failure),
        });
        if candidate.runs() && candidate.work.runs_when_recorded() {
            Checking::new(checker, loaded, comparison).tidy()?;
        }
    }
    Ok(outcome)
}

fn add_checks(outcome: &mut Outcome, checks: &Checks) {
    outcome.zero_inputs.clone_from(&checks.zero_inputs);
    for (kernel, checks) in outcome.kernels.iter_mut().zip(&checks.candidates) {
        let Some(checks) = checks else { continue };
        kernel.outputs = checks.outputs.clone();
        kernel.flaws = checks.flaws.clone();
        kernel.varies = checks.varies;
        kernel.changed_inputs = checks.changed_inputs.clone();
        kernel.first_launch = kernel.first_launch.map(|loading| FirstLaunch {
            launch_us: checks.first_launch,
            later_us: checks.second_launch,
            ..loading
        });
    }
}

fn timed_candidates(
    loaded: &LoadedComparison,
    comparison: &Comparison,
    outcome: &Outcome,
) -> Vec<TimedCandidate> {
    let is_sound = |kernel: usize| outcome.kernels[kernel].is_sound();
    let bus_gb_per_s = loaded.device.bus_gb_per_s().unwrap_or_default();
    let timed = |kernel: usize| {
        let recorded = loaded.recording(Target::Kernel(kernel))?;
        let planned = &comparison.kernels[kernel];
        let footprint = comparison.footprint(&planned.work);
        Some(TimedCandidate {
            kernel,
            against: planned.against.filter(|&baseline| is_sound(baseline) && is_sound(kernel)),
            has_reduced_work: loaded.recording(Target::ReducedWork(kernel)).is_some(),
            fits_cache: footprint.is_none_or(|size| size.0 > 0 && size <= loaded.device.l2_bytes),
            repeatable: loaded.is_repeatable(recorded),
            cached_writes: loaded.traffic(recorded).cached_writes(loaded.device.l2_bytes, bus_gb_per_s),
            wants_host_time: true,
            has_host_code: planned.work.has_host_code(),
        })
    };
    (0..comparison.kernels.len())
        .filter(|&at| outcome.kernels[at].is_safe_to_time())
        .filter_map(timed)
        .collect()
}
