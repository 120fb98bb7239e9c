//! Hardware counters, from a worker that runs under Nsight Compute.

mod metrics;
mod table;

use std::ffi::OsString;
use std::time::Duration;

use self::metrics::Metrics;
use super::resources::Resources;
use crate::base::error::{Error, Result};
use crate::diagnose::{Note, Outcome};
use crate::plan::Comparison;
use crate::results::Cache;
use crate::session::executor::{Goal, Purpose, Request};

/// The profiler saves memory and replays each launch many times.
const SLOWDOWN: u32 = 20;

/// Adds counters to the kernels that ran, or a note on why there are none.
pub(super) fn add(resources: &mut Resources, comparison: &Comparison, outcome: &mut Outcome) {
    let mut comparison = comparison.clone();
    for (kernel, seen) in comparison.kernels.iter_mut().zip(&outcome.kernels) {
        kernel.left_out.clone_from(&seen.failure);
    }
    let ran = outcome.kernels.iter_mut().filter(|kernel| kernel.failure.is_none()).collect::<Vec<_>>();
    match profile_what_exists(resources, &comparison).and_then(|log| table::parse(&log, ran.len())) {
        Ok(all) => ran.into_iter().zip(all).for_each(|(kernel, counters)| kernel.counters = Some(counters)),
        Err(why) => outcome.notes.push(Note::NoCounters(why)),
    }
}

/// The profiler gives nothing if the chip lacks one metric, so it is asked again without that one.
fn profile_what_exists(resources: &mut Resources, comparison: &Comparison) -> Result<String> {
    let mut metrics = Metrics::likely_on(resources.code.arch);
    loop {
        let log = profile(resources, comparison.clone(), &metrics.list())?;
        if !metrics.do_without_missing(&log) {
            return Ok(log);
        }
    }
}

/// What the profiler printed.
fn profile(resources: &mut Resources, comparison: Comparison, metrics: &str) -> Result<String> {
    let ncu = resources.code.tools.ncu().ok_or(
        Error::gpu("Nsight Compute (ncu) was not found").with_cure("install it, and put it on PATH"),
    )?;
    let log = tempfile::NamedTempFile::new().map_err(Error::gpu)?;
    let flush = if resources.options.settings.cache == Cache::Warm { "none" } else { "all" };
    let mut wrapper: Vec<OsString> = vec![ncu.into(), "--log-file".into(), log.path().into()];
    // By default the profiler would lock the clocks of a card that others may be using.
    let flags = [
        "--clock-control",
        "none",
        "--cache-control",
        flush,
        "--profile-from-start",
        "off",
        "--metrics",
        metrics,
    ];
    wrapper
        .extend(flags.iter().chain(&["--csv", "--page", "raw", "--print-units", "base"]).map(OsString::from));
    let timeout = (resources.gpu.timeout() * SLOWDOWN).max(Duration::from_secs(60));
    let started = resources.gpu.start_apart(|spawn| {
        spawn.wrapper = wrapper;
        spawn.timeout = timeout;
        // Its numbers follow the locale.
        spawn.env = vec![("LC_ALL", "C".into())];
    });
    let profiled = started.and_then(|mut worker| {
        worker.supply(resources.code.modules(comparison.modules()))?;
        let goal = Goal::new(Purpose::Profile, resources.options.settings);
        let asked = worker.ask::<Outcome>(&Request::Run { comparison, goal });
        worker.dismiss();
        Ok(asked?)
    });
    let printed = std::fs::read_to_string(log.path()).unwrap_or_default();
    match profiled {
        Err(cause) if !printed.contains("==ERROR==") => Err(cause),
        _ => Ok(printed),
    }
}
