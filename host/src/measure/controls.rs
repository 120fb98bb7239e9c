//! Short runs that each change one thing: the work, the cache, or the spacing of the launches.

use super::{Target, TimedCandidate, TimedSpan, Timer, Timing};
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::results::Cache;
use crate::stats::critical_value;

const BATCH: u32 = 16;
/// A kernel within this many floors of the floor is also timed in batches.
const NEAR_FLOOR: f64 = 2.0;
/// Filling L2 takes tens of microseconds, which is lost in a kernel longer than this.
pub(super) const LONG: Micros = Micros(2000.0);
/// The chance that a control run differs from the main one by more than its reach, with nothing to cause it.
const MISS: f64 = 0.001;

/// The net time of one launch, from a few samples.
#[derive(Clone, Copy)]
struct Control {
    net: Micros,
    error: Micros,
    samples: usize,
}

pub(super) fn run(
    timer: &mut impl Timer,
    candidates: &[TimedCandidate],
    timing: &mut Timing,
    cache: Cache,
) -> Result<()> {
    let floor = timing.series(&timing.floor).time;
    let nets = timing.nets();
    for (index, (candidate, net)) in candidates.iter().zip(nets).enumerate() {
        let own = Target::Kernel(candidate.kernel);
        let short = net.time() < LONG;
        let mut control = |wanted: bool, target, launches, count, cache| {
            wanted.then(|| net_time(timer, timing, TimedSpan { target, launches }, count, cache)).transpose()
        };
        let reduced_work = control(
            candidate.has_reduced_work,
            Target::ReducedWork(candidate.kernel),
            1,
            if short { 6 } else { 2 },
            cache,
        )?;
        let other_cache = control(candidate.fits_cache && short, own, 1, 8, cache.other())?;
        let batched =
            control(candidate.repeatable && net.time() < floor * NEAR_FLOOR, own, BATCH, 3, Cache::Warm)?;
        let rounds = timer.time_each_launch(candidate.kernel, if short { 8 } else { 2 }, cache)?;
        let of_launch = |launch: usize| {
            let time = timing.series(&Vec::from_iter(rounds.iter().map(|round| round[launch]))).time;
            timing.with_hidden(time - floor)
        };
        let launches = (0..rounds.first().map_or(0, Vec::len)).map(of_launch).collect();
        let serialised = timer.time_serialised(candidate.kernel, if short { 8 } else { 2 }, cache)?;
        let serialised =
            (!serialised.is_empty()).then(|| timing.with_hidden(timing.series(&serialised).time - floor));
        let timed = &mut timing.kernels[index];
        timed.serialised = serialised;
        timed.launches = launches;
        let reach = |control: Control| {
            Micros(critical_value(control.samples - 1, MISS) * control.error.0.hypot(net.error().0))
        };
        timed.reduced_work = reduced_work.map(|control| control.net);
        timed.reduced_work_reach = reduced_work.map(reach).unwrap_or_default();
        timed.other_cache = other_cache.map(|control| control.net);
        timed.other_cache_reach = other_cache.map(reach).unwrap_or_default();
        timed.batched = batched.map(|control| control.net);
    }
    Ok(())
}

/// The median of a few launches, the first of which finds the host's own caches cold.
pub(super) fn time_host(
    timer: &mut impl Timer,
    candidates: &[TimedCandidate],
    timing: &mut Timing,
) -> Result<()> {
    let nets = timing.nets();
    let all = timing.kernels.iter_mut().zip(nets).zip(candidates);
    for ((timed, net), _) in all.filter(|(_, candidate)| candidate.wants_host_time) {
        let mut times = timer.time_host(timed.kernel, if net.time() < LONG { 7 } else { 2 })?;
        times.sort_by(|a, b| a.0.total_cmp(&b.0));
        timed.host = times.get(times.len().saturating_sub(1) / 2).copied();
    }
    Ok(())
}

/// The slot follows itself, so that a warm cache holds its own data.
fn net_time(
    timer: &mut impl Timer,
    timing: &Timing,
    span: TimedSpan,
    count: usize,
    cache: Cache,
) -> Result<Control> {
    const PRIMING: usize = 1;
    let spans =
        [vec![TimedSpan { target: Target::Floor, ..span }; count], vec![span; PRIMING + count]].concat();
    let times = timer.time(&spans, cache)?;
    let floor = timing.series(&times[..count]);
    let own = timing.series(&times[count + PRIMING..]);
    let share = f64::from(span.launches).recip();
    Ok(Control {
        net: timing.with_hidden((own.time - floor.time) * share),
        error: Micros(own.error().0.hypot(floor.error().0)) * share,
        samples: own.counted + floor.counted,
    })
}
