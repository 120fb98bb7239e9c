//! Takes the measurements: counts first, and then the what-ifs that the counts call for.

mod count;
mod machine;
mod probe;
mod recount;
mod waves;
mod what_ifs;

use rayon::prelude::*;

use super::{PairToExplain, ProfiledLaunch};
use crate::base::builtin;
use crate::base::units::Micros;
use crate::code::{self, Shape};
use crate::explain::evidence::{Evidence, SHORTEST_FOR_WHAT_IFS, Variant, WhatIfTimes, blocks_for};
use crate::explain::lab::Lab;
use crate::instrument::Loops;
use crate::instrument::way_out::Pace;
use crate::instrument::what_if::WhatIf;
use crate::plan::{Buffer, Candidate, Launch, build};
use crate::results::{Cache, Device};

/// A what-if that gains less makes no cause, so whether it did other work doesn't matter.
const WORTH_CHECKING: f64 = 0.97;

/// A what-if, ready to time.
struct Arranged {
    kernel: usize,
    change: Variant,
    variant: Launch,
    placebo: Option<Launch>,
    rewrite: Option<WhatIf>,
}

/// One for each of `kernels`. Whatever fails is only missing from the evidence.
pub(crate) fn gather(
    lab: &mut dyn Lab,
    kernels: &[ProfiledLaunch],
    pairs: &[PairToExplain],
    device: &Device,
    cache: Cache,
) -> Vec<Evidence> {
    let mut evidence = probe::all(lab, kernels, device, cache);
    waves::measure(lab, kernels, pairs, &mut evidence, device);
    let arranged = arrange(lab, kernels, &evidence, pairs, device);
    let mut doubtful = Vec::new();
    for same_buffers in
        arranged.chunk_by(|a, b| kernels[a.kernel].plan.buffers == kernels[b.kernel].plan.buffers)
    {
        for (each, timed) in time(lab, kernels, same_buffers) {
            let what_ifs = &mut evidence[each.kernel].what_ifs;
            let rewrite = each
                .rewrite
                .as_ref()
                .filter(|rewrite| rewrite.may_change_work() && timed.ratio() < Some(WORTH_CHECKING));
            doubtful.extend(rewrite.map(|rewrite| (each, rewrite, what_ifs.len())));
            what_ifs.push(timed);
        }
    }
    let recounts: Vec<_> = doubtful
        .par_iter()
        .map(|(each, rewrite, _)| recount::Recount::new(&kernels[each.kernel], rewrite))
        .collect();
    let probed = doubtful
        .iter()
        .zip(&recounts)
        .filter_map(|((each, ..), recount)| Some((each.variant.entry.as_str(), &recount.as_ref()?.probed)));
    lab.prepare(&probed.collect::<Vec<_>>());
    for ((each, _, index), recount) in doubtful.into_iter().zip(recounts) {
        let stands = recount.zip(each.placebo.as_ref()).is_some_and(|(recount, placebo)| {
            recount.stands(lab, &kernels[each.kernel], each.change, [placebo, &each.variant])
        });
        evidence[each.kernel].what_ifs[index].did_other_work = !stands;
    }
    evidence
}

fn arrange(
    lab: &mut dyn Lab,
    kernels: &[ProfiledLaunch],
    evidence: &[Evidence],
    pairs: &[PairToExplain],
    device: &Device,
) -> Vec<Arranged> {
    let is_in_range =
        |index: &usize| (SHORTEST_FOR_WHAT_IFS.0..=count::LONG.0).contains(&kernels[*index].net.0);
    let rewrites = |index: usize| {
        let faster = pairs.iter().filter(|pair| pair.slower == index).map(|pair| pair.faster);
        let slower = pairs.iter().filter(|pair| pair.faster == index).map(|pair| pair.slower);
        let rivals = what_ifs::Rivals {
            faster: faster.map(|rival| &evidence[rival]).collect(),
            slower: slower.map(|rival| &evidence[rival]).collect(),
        };
        (index, what_ifs::rewrites(&kernels[index], &evidence[index], &rivals, device))
    };
    let rewrites: Vec<_> = (0..kernels.len()).into_par_iter().filter(is_in_range).map(rewrites).collect();
    let variants = rewrites.iter().flat_map(|(index, rewrites)| {
        rewrites.iter().map(|(_, what_if)| (kernels[*index].launch.entry.as_str(), &what_if.variant))
    });
    lab.prepare(&variants.collect::<Vec<_>>());

    let mut arranged = Vec::new();
    for (kernel, rewrites) in rewrites {
        let original = kernels[kernel].launch;
        for (change, what_if) in rewrites {
            // The driver would take seconds over the whole module, to refuse it too.
            if lab.is_refused(&original.entry, &what_if.variant) {
                continue;
            }
            let variant = lab.launch_of(original, &what_if.variant);
            let placebo = what_if.placebo.as_ref().map(|placebo| lab.launch_of(original, placebo));
            arranged.push(Arranged { kernel, change, variant, placebo, rewrite: Some(what_if) });
        }
        let mut add = |change, variant, placebo| {
            arranged.push(Arranged { kernel, change, variant, placebo, rewrite: None })
        };
        if original.grid.count() > 2 * u64::from(device.sms) {
            let empty = build::launch(
                lab.load(builtin::timing()),
                "empty",
                original.grid,
                original.block,
                Vec::new(),
            );
            add(Variant::EmptyGrid, empty, None);
        }
        let slower = pairs.iter().filter(|pair| pair.faster == kernel);
        let fewer_warps: indexmap::IndexSet<_> =
            slower.filter_map(|pair| evidence[pair.slower].warps_on_an_sm(device.sms)).collect();
        for warps in fewer_warps {
            if let Some([placebo, variant]) = with_fewer_warps(&kernels[kernel], warps, device) {
                add(Variant::LimitedOccupancy { warps }, variant, Some(placebo));
            }
        }
    }
    arranged
}

/// Shared memory that nothing uses keeps blocks out. It also takes L1's room, so the placebo takes as much, for
/// as many blocks as there were.
fn with_fewer_warps(kernel: &ProfiledLaunch, warps: u32, device: &Device) -> Option<[Launch; 2]> {
    let original = kernel.launch;
    let own = kernel.occupancy?;
    let blocks = blocks_for(own, warps)?;
    let resources = kernel.facts?.resources()?;
    let with_room_for = |blocks| {
        let shape = Shape::of(original);
        let shared_bytes = code::most_dynamic_shared(device.arch(), resources, &shape, blocks);
        Launch { shared_bytes, ..original.clone() }
    };
    let has_blocks_to_keep_out = original.grid.count() > u64::from(blocks * device.sms);
    // This is the original code, with no way out. A grid that is resident all at once may count on that.
    let is_resident = original.grid.count() <= u64::from(own.blocks_per_sm * device.sms);
    let loops = kernel.subject.map(Loops::of);
    let may_hang = loops.as_ref().is_some_and(|loops| loops.waits.in_global)
        || is_resident && !loops.is_some_and(|loops| loops.are_all_counted());
    (blocks < own.blocks_per_sm
        && has_blocks_to_keep_out
        && !may_hang
        && !kernel.candidate.work.has_host_code()
        && !original.cooperative)
        .then(|| [own.blocks_per_sm, blocks].map(with_room_for))
}

/// Times what-ifs that share their buffers, in the same rounds as their originals.
fn time<'a>(
    lab: &mut dyn Lab,
    kernels: &[ProfiledLaunch],
    arranged: &'a [Arranged],
) -> Vec<(&'a Arranged, WhatIfTimes)> {
    // An empty grid is timed by itself, and anything else among the rest of its candidate.
    let placed = |each: &Arranged, launch: &Launch| {
        let kernel = &kernels[each.kernel];
        if each.change == Variant::EmptyGrid && *launch == each.variant {
            (build::kernel("an empty grid", launch.clone()), Micros(0.0))
        } else {
            (kernel.with(launch), kernel.rest)
        }
    };
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut scratch: Vec<Buffer> = Vec::new();
    for each in arranged {
        for launch in [kernels[each.kernel].launch, &each.variant].into_iter().chain(&each.placebo) {
            let (candidate, _) = placed(each, launch);
            if !candidates.contains(&candidate) {
                candidates.push(candidate);
            }
        }
        for buffer in each.rewrite.iter().flat_map(|rewrite| &rewrite.variant.scratch) {
            if !scratch.contains(buffer) {
                scratch.push(buffer.clone());
            }
        }
    }
    let times = lab.time(kernels[arranged[0].kernel].plan, &candidates, &scratch).unwrap_or_default();
    let timed = |each: &'a Arranged| {
        let time_of = |launch: &Launch| {
            let (candidate, rest) = placed(each, launch);
            let own = (*times.get(candidates.iter().position(|timed| *timed == candidate)?)?)? - rest;
            // A launch that took its way out had looped for at least this long.
            (own < Pace::Kept.time_limit(kernels[each.kernel].net)).then_some(own)
        };
        let placebo = each.placebo.as_ref().map_or(Some(None), |placebo| time_of(placebo).map(Some))?;
        let original = time_of(kernels[each.kernel].launch)?;
        Some((
            each,
            WhatIfTimes {
                change: each.change,
                original,
                variant: time_of(&each.variant)?,
                placebo,
                did_other_work: false,
            },
        ))
    };
    arranged.iter().filter_map(timed).collect()
}
