//! Where a kernel's warps spend their time, by line.
//!
//! The probes time laps, and a lap of work may hold many lines. Its time is divided among them by a model, in which each
//! instruction queues at its unit, and a warp stalls at the first use of its loads.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::units::{self, Units};
use crate::explain::evidence::{Evidence, LapTimes, Variant};
use crate::explain::profile::{LineWork, Operation, Profile, Site, Space};
use crate::explain::rates::{Rates, SCHEDULERS};
use crate::instrument::laps::{Lap, LapKind, Role};
use crate::results::{Phase, Place, Resource, WaitKind};

const PIPES: [Resource; 7] = [
    Resource::Issue,
    Resource::Tensor,
    Resource::Fp32,
    Resource::Fp16,
    Resource::Fp64,
    Resource::Integer,
    Resource::Special,
];
/// An instruction's result takes 4 to 6 cycles, and about half of the instructions wait for the one before.
const DEPENDENCY_SLOTS: f64 = 2.0;
/// A shared or local load takes about 30 cycles, and a few are in flight together.
const SHORT_LOAD_SLOTS: f64 = 8.0;
/// A load that a cache serves takes this part of the time of one from DRAM.
const CACHED: f64 = 0.3;
/// The model can be this many times further out for memory and for `wgmma` than for other instructions.
const UNCERTAINTY: f64 = 10.0;
/// A thread's life with the probes over its life without, where the laps describe the kernel itself.
const FAITHFUL: RangeInclusive<f64> = 0.6..=1.6;

/// Time that warps spend on one thing at one line.
#[derive(Clone, Debug)]
pub(in crate::explain) struct Stall {
    pub kind: WaitKind,
    pub place: Option<Place>,
    /// None in a kernel with no loop, or with no laps.
    pub phase: Option<Phase>,
    /// Of its role's time.
    pub share: f64,
}

pub(in crate::explain) struct RoleTime {
    /// Their places in the block.
    pub warps: Vec<u32>,
    /// Of all warps' time.
    pub share: f64,
    pub stalls: Vec<Stall>,
}

#[derive(Default)]
pub(in crate::explain) struct Stalls {
    /// The role that does the most work comes first.
    pub roles: Vec<RoleTime>,
    /// The laps were timed at about the kernel's own pace.
    pub are_timed: bool,
}

/// A part of the model: a share of the warps' time, before any lap corrects it.
struct Modelled {
    lap: Option<usize>,
    stall: Stall,
}

impl Stalls {
    /// `active` is the time for which the mean SM has work.
    pub(super) fn of(kernel: &Evidence, rates: Option<&Rates>, units: &Units, active: f64) -> Self {
        let counted = kernel.counts().zip(rates);
        let model =
            counted.map(|(profile, rates)| model(kernel, profile, rates, units, active)).unwrap_or_default();
        let Some(laps) = &kernel.laps else {
            let stalls = normalised(model.into_iter().map(|each| each.stall).collect());
            let warps = (0..kernel.block.count().div_ceil(32) as u32).collect();
            let roles = (!stalls.is_empty()).then_some(RoleTime { warps, share: 1.0, stalls });
            return Self { roles: Vec::from_iter(roles), are_timed: false };
        };
        let cycles_of = |role: &Role| role.warps.len() as f64 * role.cycles.iter().sum::<f64>();
        let all: f64 = laps.roles.iter().map(cycles_of).sum();
        let mut roles: Vec<_> = laps.roles.iter().collect();
        let work = |role: &Role| {
            let ran = model.iter().filter(|each| each.lap.is_some_and(|lap| role.cycles[lap] > 0.0));
            ran.map(|each| each.stall.share).sum::<f64>() + cycles_of(role) / all * f64::EPSILON
        };
        roles.sort_by(|a, b| work(b).total_cmp(&work(a)));
        let timed = |role: &Role| RoleTime {
            warps: role.warps.clone(),
            share: cycles_of(role) / all,
            stalls: of_role(laps, role, cycles_of(role) / all, &model, kernel.counts()),
        };
        let are_timed = slowdown(kernel, rates, all).is_none_or(|slowdown| FAITHFUL.contains(&slowdown));
        Self { roles: roles.into_iter().map(timed).collect(), are_timed }
    }

    /// Those of the role that sets the pace.
    pub fn main(&self) -> &[Stall] {
        self.roles.first().map_or(&[], |role| &role.stalls)
    }
}

/// `cycles` are those of all the warps of one block.
fn slowdown(kernel: &Evidence, rates: Option<&Rates>, cycles: f64) -> Option<f64> {
    let timeline = kernel.timeline()?;
    let plain_us = timeline.threads * kernel.net.0 / 32.0 / kernel.grid.count() as f64;
    Some(cycles / rates?.mhz? / plain_us)
}

fn normalised(mut stalls: Vec<Stall>) -> Vec<Stall> {
    stalls.retain(|stall| stall.share > 0.0);
    let total: f64 = stalls.iter().map(|stall| stall.share).sum();
    stalls.iter_mut().for_each(|stall| stall.share /= total);
    stalls
}

fn model(kernel: &Evidence, profile: &Profile, rates: &Rates, units: &Units, active: f64) -> Vec<Modelled> {
    let warps = f64::from(kernel.warps_on_an_sm(rates.sms).unwrap_or(1));
    let used = |unit: Resource| (units.get(&unit).map_or(0.0, |busy| busy.total()) / active).min(1.0);
    // A closed queue: the mean number of warps at a unit, as a part of those that share it, for each µs that it is busy.
    let queued = |unit: Resource, sharing: f64| {
        let sharing = sharing.max(1.0);
        (1.0 - used(unit) * (sharing - 1.0) / sharing).recip() / sharing / active
    };
    let on_a_scheduler = (warps / SCHEDULERS).max(1.0);
    let slot = (rates.issue * on_a_scheduler * active).recip();
    let memory = [Resource::Dram, Resource::L2, Resource::Atomics]
        .into_iter()
        .max_by(|&a, &b| used(a).total_cmp(&used(b)));
    let in_memory = memory.map_or(0.0, |unit| used(unit) * active * queued(unit, warps));
    // L1 passes on stores to local memory too.
    let is_local_store = |site: &Site| site.space == Space::Local && site.operation == Operation::Store;
    let local_stores = profile.sites.iter().filter(|site| is_local_store(site));
    let sectors: f64 = profile.beyond_the_sm().chain(local_stores).map(|site| site.units).sum();
    let loaded: f64 = profile.global_loads().map(|site| site.units).sum();
    let missed =
        if kernel.is_warm { 0.0 } else { profile.distinct(|buffer| buffer.read_sectors) / loaded.max(1.0) };
    let latency = rates.load_latency.0 * (CACHED + (1.0 - CACHED) * missed.min(1.0));
    let stalls: f64 = profile.lines.iter().map(|line| line.load_stalls).sum();
    let each_stall = latency / (kernel.warps_on_the_chip(rates.sms).unwrap_or(1.0) * active)
        + in_memory * loaded / sectors.max(1.0) / stalls.max(1.0);
    // No count sees a division's slow path, so only its what-if tells that from a wait for loads.
    let divisions = profile.sum(|line| line.exact_divisions).max(1.0);
    let each_division =
        kernel.gain(Variant::ApproximateDivisions).map_or(0.0, |gain| gain / kernel.net / divisions);

    let mut model = Vec::new();
    let mut add = |kind, place: &Option<Place>, lap, share: f64| {
        if share > 0.0 {
            model.push(Modelled { lap, stall: Stall { kind, place: place.clone(), phase: None, share } });
        }
    };
    for line in &profile.lines {
        let at_pipes = PIPES.map(|pipe| units::of_line(pipe, line, rates) * queued(pipe, on_a_scheduler));
        let executing = at_pipes.into_iter().fold(0.0, f64::max) + line.total() * DEPENDENCY_SLOTS * slot;
        // A warp stalls at a `wgmma` until the tensor cores have room for it.
        let kind = if line.has_wgmma() { WaitKind::Mma } else { WaitKind::Instructions };
        add(kind, &line.place, line.lap, executing + line.exact_divisions * each_division);
        add(WaitKind::Loads, &line.place, line.lap, line.load_stalls * each_stall);
    }
    for site in &profile.sites {
        let at_units = [Resource::L1, Resource::Texture, Resource::SharedMemory]
            .map(|unit| units::of_site(unit, site, rates) * queued(unit, warps));
        let is_short_load =
            matches!(site.space, Space::Shared | Space::Local) && site.operation != Operation::Store;
        let latency = if is_short_load { site.requests * SHORT_LOAD_SLOTS * slot } else { 0.0 };
        add(WaitKind::Instructions, &site.place, site.lap, at_units.iter().sum::<f64>() + latency);
        if site.space == Space::Global && matches!(site.operation, Operation::Store | Operation::Atomic) {
            add(WaitKind::Stores, &site.place, site.lap, in_memory * site.units / sectors);
        } else if is_local_store(site) {
            add(WaitKind::Instructions, &site.place, site.lap, in_memory * site.units / sectors);
        }
    }
    model
}

/// `weight` is the role's part of all warps' time.
fn of_role(
    laps: &LapTimes,
    role: &Role,
    weight: f64,
    model: &[Modelled],
    profile: Option<&Profile>,
) -> Vec<Stall> {
    let lines_in =
        |lap: usize| profile.into_iter().flat_map(|it| &it.lines).filter(move |line| line.lap == Some(lap));
    let parts_in =
        |lap: usize| model.iter().filter(move |each| each.lap == Some(lap)).map(|each| &each.stall);
    let shares = warp_shares(laps, role, &|lap| lines_in(lap).collect(), &|lap| {
        parts_in(lap).map(|part| part.share).sum::<f64>() / weight
    });
    let phases = phases(laps, &shares, &|lap| lines_in(lap).any(|line| line.tensor_work > 0.0));
    let has_bulk_loads =
        profile.is_none_or(|it| it.global_loads().any(|site| site.is_bulk() || it.load_waits() == 0.0));
    let mut stalls = Vec::new();
    for (index, ((lap, place), share)) in laps.laps.iter().zip(shares).enumerate() {
        let phase = phases[index];
        let whole = |kind| Stall { kind, place: place.clone(), phase, share };
        let kind = match lap.kind {
            LapKind::Work if parts_in(index).next().is_none() => WaitKind::Instructions,
            LapKind::Work => {
                let parts =
                    parts_in(index).map(|part| Stall { share: part.share / weight, phase, ..part.clone() });
                stalls.extend(fitted(parts.collect(), share));
                continue;
            }
            LapKind::Barrier | LapKind::Fence => WaitKind::Barrier,
            LapKind::Mbarrier if has_bulk_loads => WaitKind::Mbarrier,
            LapKind::Mbarrier => WaitKind::Barrier,
            LapKind::Copies => WaitKind::Copies,
            LapKind::Mma => WaitKind::Mma,
            LapKind::Library => WaitKind::Library,
        };
        stalls.push(whole(kind));
    }
    normalised(stalls)
}

/// A lap that only some lanes run takes the whole warp's time. The others spend it in the lap where they wait for them,
/// so it comes off those laps of work, outside the innermost loops, that took longer than their model.
fn warp_shares<'a>(
    laps: &LapTimes,
    role: &Role,
    lines_in: &dyn Fn(usize) -> Vec<&'a LineWork>,
    modelled: &dyn Fn(usize) -> f64,
) -> Vec<f64> {
    let life: f64 = role.cycles.iter().sum();
    let of_warp = |(lap, cycles): (usize, &f64)| {
        let lines = lines_in(lap);
        let lanes: f64 = lines.iter().map(|line| line.lane_instructions).sum();
        let full: f64 = lines.iter().map(|line| 32.0 * line.total()).sum();
        let Lap { kind, loops, .. } = &laps.laps[lap].0;
        let is_apart = !loops.is_empty() || *kind == LapKind::Library;
        cycles / life * if is_apart && lanes > 0.0 { full / lanes } else { 1.0 }
    };
    let mut shares: Vec<_> = role.cycles.iter().enumerate().map(of_warp).collect();
    let outer_loops: HashSet<_> =
        laps.laps.iter().flat_map(|(lap, _)| lap.loops.iter().rev().skip(1)).collect();
    let surplus = |(lap, share): (usize, &f64)| {
        let (Lap { kind, loops, .. }, _) = &laps.laps[lap];
        let may_wait = *kind == LapKind::Work && loops.last().is_none_or(|own| outer_loops.contains(own));
        if may_wait { (share - modelled(lap)).max(0.0) } else { 0.0 }
    };
    let surpluses = Vec::from_iter(shares.iter().enumerate().map(surplus));
    let twice = shares.iter().sum::<f64>() - 1.0;
    let all_surplus: f64 = surpluses.iter().sum();
    if all_surplus > 0.0 {
        let part = (twice / all_surplus).clamp(0.0, 1.0);
        shares.iter_mut().zip(surpluses).for_each(|(share, surplus)| *share -= part * surplus);
    }
    shares
}

/// The main loop is the innermost one that takes the longest. Tensor work outside it is a trip that was peeled off.
fn phases(laps: &LapTimes, shares: &[f64], has_tensor_work: &dyn Fn(usize) -> bool) -> Vec<Option<Phase>> {
    let all = || laps.laps.iter().map(|(lap, _)| lap);
    let time_in = |own: usize| {
        all()
            .zip(shares)
            .filter(|(lap, _)| lap.loops.last() == Some(&own))
            .map(|(_, share)| share)
            .sum::<f64>()
    };
    let main =
        all().filter_map(|lap| lap.loops.last().copied()).max_by(|&a, &b| time_in(a).total_cmp(&time_in(b)));
    let main = main.filter(|&main| time_in(main) > 0.0);
    let phase = |(index, lap): (usize, &Lap)| {
        let main = main?;
        Some(match () {
            () if lap.loops.contains(&main) || lap.kind == LapKind::Mma || has_tensor_work(index) => {
                Phase::MainLoop
            }
            () if lap.loops_passed <= main => Phase::Before,
            () => Phase::After,
        })
    };
    all().enumerate().map(phase).collect()
}

/// Scales a lap's parts to the `share` that it was measured to take. The waits for memory are what the model knows least.
fn fitted(mut parts: Vec<Stall>, share: f64) -> Vec<Stall> {
    let sum = |is_executing: bool| {
        let chosen = parts.iter().filter(|part| (part.kind == WaitKind::Instructions) == is_executing);
        chosen.map(|part| part.share).sum::<f64>()
    };
    let [executing, waiting] = [true, false].map(sum);
    let surplus = share - executing - waiting;
    let weight = if surplus > 0.0 { UNCERTAINTY } else { 1.0 };
    let waited = waiting + surplus * weight * waiting / (weight * waiting + executing);
    for part in &mut parts {
        part.share *=
            if part.kind == WaitKind::Instructions { (share - waited) / executing } else { waited / waiting };
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::profile::Pipe;

    #[test]
    fn lanes_that_wait_in_an_outer_loop_for_an_inner_one_add_no_time_to_it() {
        let lap = |loops: &[usize]| {
            (Lap { kind: LapKind::Work, loops: loops.into(), loops_passed: loops.len() }, None)
        };
        // One lane in eight runs the inner loop, which is 96% of the warp's time.
        let role = Role { warps: vec![0], cycles: vec![1.0, 87.0, 12.0] };
        let laps = LapTimes { laps: vec![lap(&[]), lap(&[0]), lap(&[0, 1])], roles: Vec::new() };
        let lines = [32.0, 8.0, 4.0].map(|lane_instructions| LineWork {
            instructions: [(Pipe::Alu, 1.0)].into(),
            lane_instructions,
            ..LineWork::default()
        });
        let shares = warp_shares(&laps, &role, &|lap| vec![&lines[lap]], &|lap| [0.01, 0.02, 0.5][lap]);
        assert!(
            shares.iter().zip([0.01, 0.03, 0.96]).all(|(got, wanted)| (got - wanted).abs() < 1e-9),
            "{shares:?}"
        );
    }
}
