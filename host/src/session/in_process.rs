//! Runs a comparison in the caller's own process, on the caller's own buffers.

use super::pipeline::{self, Goal, Purpose, Workspace};
use crate::base::error::Result;
use crate::diagnose::{Case, Subject, diagnose, explained};
use crate::gpu::{Gpu, Record, Region};
use crate::measure::Settings;
use crate::plan::Comparison;
use crate::results::Results;

/// `regions` says where each of the comparison's buffers is.
pub(crate) fn compare_here<W: Record>(
    gpu: &mut Gpu,
    comparison: &Comparison<W>,
    regions: &[Region],
    settings: Settings,
) -> Result<Results> {
    if comparison.states_work() && gpu.device.peaks.is_none() {
        gpu.device.peaks = gpu.peaks().ok();
    }
    let mut workspace = Workspace::new(gpu.borrow(&comparison.buffers, regions)?);
    let outcome = pipeline::run(gpu, &mut workspace, comparison, Goal::new(Purpose::Time, settings), &())?;
    let case = Case {
        comparison: &comparison.without_candidates(),
        subjects: &Subject::all_of(comparison),
        outcome: &outcome,
        device: Some(&gpu.device),
        arch: gpu.device.arch(),
        settings: &settings,
    };
    let mut measured = diagnose(&case);
    explained::add_differences(&mut measured, gpu.device.sms);
    Ok(Results::of(Some(gpu.device.clone()), &settings, vec![measured]))
}
