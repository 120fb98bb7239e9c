//! Findings from a kernel's times and its control runs.

use super::{Case, Seen};
use crate::base::advice::{option, option_with};
use crate::base::units::{Bytes, Micros};
use crate::measure::Target;
use crate::results::{Cache, FindingCode};
use crate::stats::critical_value;

/// Control runs are short, and can't be trusted with smaller differences.
const RESOLUTION: Micros = Micros(0.05);

pub(super) fn findings(case: &Case, seen: &Seen) -> Vec<(FindingCode, String)> {
    let all = [
        (FindingCode::ColdStart, cold_start(seen)),
        (FindingCode::OrderEffect, order_effect(case, seen)),
        (FindingCode::WorkNotScaling, work_not_scaling(case, seen)),
        (FindingCode::LaunchBound, launch_bound(seen)),
        (FindingCode::CacheSensitive, cache_sensitive(case, seen)),
    ];
    all.into_iter().filter_map(|(code, message)| Some((code, message?))).collect()
}

fn cold_start(seen: &Seen) -> Option<String> {
    let first = seen.kernel.first_launch?;
    let extra = first.extra();
    (extra > first.later_us * 0.1).then(|| {
        let parts = [("compile", first.compile_us), ("load", first.load_us), ("launch", first.slower_by())];
        let parts =
            parts.iter().filter(|(_, time)| time.0 > 0.0).map(|(part, time)| format!("{part} {time}"));
        format!(
            "The first launch cost {extra} more than later ones: {}. The times leave it out.",
            Vec::from_iter(parts).join(", ")
        )
    })
}

fn order_effect(case: &Case, seen: &Seen) -> Option<String> {
    const FEWEST_SAMPLES: usize = 4;
    // Every pair of predecessors is a chance of a false alarm.
    const MISS: f64 = 0.001;
    let all = case.outcome.timing.as_ref()?;
    let own = seen.timing?;
    let mut by_predecessor = indexmap::IndexMap::<Target, Vec<Micros>>::new();
    for (&after, &sample) in own.after.iter().zip(&own.samples) {
        by_predecessor.entry(after).or_default().push(sample);
    }
    by_predecessor.retain(|_, samples| samples.len() >= FEWEST_SAMPLES);
    let mut groups: Vec<_> =
        by_predecessor.iter().map(|(&after, samples)| (after, all.series(samples), samples.len())).collect();
    groups.sort_by(|a, b| a.1.time.0.total_cmp(&b.1.time.0));
    let [(quick_after, quick, quick_count), .., (slow_after, slow, slow_count)] = &groups[..] else {
        return None;
    };
    let reach = critical_value(quick_count + slow_count - 1, MISS) * quick.error().0.hypot(slow.error().0);
    let notable = (2.0 * case.settings.margin * seen.kernel.net_us?.0).max(2.0 * RESOLUTION.0);
    let name = |target: &Target| match *target {
        Target::Kernel(kernel) | Target::ReducedWork(kernel) => case.subjects[kernel].name,
        Target::Floor => "an empty kernel",
    };
    let cure = if case.settings.cache == Cache::Warm {
        format!(" {} gives every launch the same start.", option_with("cache", "cold"))
    } else {
        String::new()
    };
    ((slow.time - quick.time).0 > reach.max(notable)).then(|| {
        format!(
            "It takes {} after {}, and {} after {}.{cure}",
            quick.time,
            name(quick_after),
            slow.time,
            name(slow_after)
        )
    })
}

fn work_not_scaling(case: &Case, seen: &Seen) -> Option<String> {
    let less = seen.kernel.less_work?;
    let net = seen.kernel.net_us?;
    let name = case.comparison.work.as_ref()?;
    let work = *case.comparison.params.get(name)?;
    let share_removed = 1.0 - less.work / work;
    // Fixed costs keep the time from falling in proportion, so only a fifth of that is asked for.
    let least_saving = (net.0 * share_removed / 5.0).max(RESOLUTION.0);
    // The control must have been able to tell that saving from a full one.
    let could_tell =
        seen.timing?.reduced_work_reach.0 <= (net.0 * share_removed - least_saving).max(4.0 * RESOLUTION.0);
    (share_removed >= 0.2 && could_tell && (net - less.net_us).0 < least_saving).then(|| {
        format!(
            "It takes {} with {name} = {} and {net} with {name} = {work}, so the time isn't spent on that work. See what \
             is left of its loop with `warpwatch inspect`.",
            less.net_us, less.work
        )
    })
}

/// Where every sample may hold another process's work, so may the floor and the controls.
fn undisturbed_net(seen: &Seen) -> Option<Micros> {
    seen.kernel.net_us.filter(|_| seen.net.as_ref().is_none_or(|net| net.hidden_pause().0 == 0.0))
}

fn launch_bound(seen: &Seen) -> Option<String> {
    let time = seen.kernel.time_us?;
    let net = undisturbed_net(seen)?;
    let floor = time - net;
    if net >= floor {
        return None;
    }
    let share = format!("The launch is {:.0}% of the {time} measured.", (floor / time * 100.0).min(100.0));
    Some(if net > RESOLUTION {
        format!(
            "{share} At least {:.0}× the work would bring that under a tenth.",
            (floor * 9.0 / net).ceil()
        )
    } else {
        format!(
            "{share} It can't be told from an empty kernel, and needs {} of work to bring that under a tenth.",
            floor * 9.0
        )
    })
}

fn cache_sensitive(case: &Case, seen: &Seen) -> Option<String> {
    let own = undisturbed_net(seen)?;
    let other = seen.kernel.other_cache_net_us?;
    let (cold, warm) = if case.settings.cache == Cache::Warm { (other, own) } else { (own, other) };
    let footprint = seen.subject.footprint;
    // A closure's data can't be seen, so only a clear gain shows that it fits.
    let notable = if footprint.is_some() { case.settings.margin } else { 0.1 };
    let data = footprint.map_or("Its data".to_owned(), |size: Bytes| format!("Its {size} of data"));
    let state = if case.settings.cache == Cache::Rotate { "rotating" } else { "cold" };
    let run = if case.settings.cache == Cache::Warm { "warm" } else { state };
    let chance = seen.timing?.other_cache_reach.0.max(RESOLUTION.0);
    (cold - warm > Micros((cold.0 * notable).max(chance))).then(|| {
        format!(
            "{data} fits L2: it takes {warm} warm and {cold} {state}, net. This run is {run}; choose the {} that is like \
             your program.",
            option("cache")
        )
    })
}
