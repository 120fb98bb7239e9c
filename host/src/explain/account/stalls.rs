//! Where a kernel's warps spend their time, by line.
//!
//! The probes time laps, and a lap of work may hold many lines. Its time is divided among them by the [`model`].

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::model::{Modelled, model};
use crate::explain::evidence::{Evidence, LapTimes};
use crate::explain::profile::{LineWork, Profile};
use crate::explain::rates::Rates;
use crate::instrument::laps::{Lap, LapKind, Role};
use crate::results::{Phase, Place, WaitKind};

/// The model can be this many times further out where it isn't sure.
const UNCERTAINTY: f64 = 10.0;
/// How far a lap of work is believed against its model, when every lane is active. Fitted to Nsight Compute's samples.
const TRUST: f64 = 0.4;
/// Readings don't make a lap this many times as long, so a model that is shorter still has missed something in it.
const MOST_DISTURBED: f64 = 4.0;
/// The most that a reading of the clock was seen to cost a warp, in cycles.
const LONGEST_READING: f64 = 80.0;
/// No correction leaves less than this part of what it corrects.
const LEAST_KEPT: f64 = 0.05;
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

impl Stall {
    fn of(part: &Modelled, phase: Option<Phase>, share: f64) -> Self {
        Self { kind: part.kind, place: part.place.clone(), phase, share }
    }
}

impl Stalls {
    pub(super) fn of(kernel: &Evidence, rates: Option<&Rates>) -> Self {
        let plain = rates.map(|rates| plain_life(kernel, rates));
        let model = kernel.counts().zip(plain).map(|(profile, life)| model(kernel, profile, life));
        let model = model.unwrap_or_default();
        let Some(laps) = &kernel.laps else {
            let stalls = normalised(model.iter().map(|part| Stall::of(part, None, part.share)).collect());
            let warps = (0..kernel.block.count().div_ceil(32) as u32).collect();
            let roles = (!stalls.is_empty()).then_some(RoleTime { warps, share: 1.0, stalls });
            return Self { roles: Vec::from_iter(roles), are_timed: false };
        };
        let cycles_of = |role: &Role| role.warps.len() as f64 * role.cycles.iter().sum::<f64>();
        let in_block: f64 = laps.roles.iter().map(cycles_of).sum();
        let life = in_block * kernel.grid.count() as f64 / kernel.warps_of_the_grid();
        let mut roles = match (&laps.roles[..], kernel.counts().zip(plain)) {
            ([role], Some((profile, plain))) => {
                vec![without_readings(role, profile, kernel.warps_of_the_grid(), life - plain)]
            }
            _ => laps.roles.clone(),
        };
        let all: f64 = roles.iter().map(cycles_of).sum();
        let work = |role: &Role| {
            let ran = model.iter().filter(|each| each.lap.is_some_and(|lap| role.cycles[lap] > 0.0));
            ran.map(|each| each.share).sum::<f64>() + cycles_of(role) / all * f64::EPSILON
        };
        roles.sort_by(|a, b| work(b).total_cmp(&work(a)));
        let timed = |role: &Role| RoleTime {
            warps: role.warps.clone(),
            share: cycles_of(role) / all,
            stalls: of_role(laps, role, cycles_of(role) / all, &model, kernel.counts()),
        };
        let are_timed = kernel.timeline().and(plain).is_none_or(|plain| FAITHFUL.contains(&(life / plain)));
        Self { roles: roles.iter().map(timed).collect(), are_timed }
    }

    /// Those of the role that sets the pace.
    pub fn main(&self) -> &[Stall] {
        self.roles.first().map_or(&[], |role| &role.stalls)
    }
}

/// The mean warp's, in cycles and with no probes. Without a timeline, this is the most that it can be.
fn plain_life(kernel: &Evidence, rates: &Rates) -> f64 {
    let all = kernel.warps_of_the_grid();
    let warps =
        kernel.timeline().map(|timeline| timeline.threads / 32.0).or(kernel.warps_on_the_chip(rates.sms));
    warps.unwrap_or(all) * kernel.net.0 * rates.clock() / all
}

fn normalised(mut stalls: Vec<Stall>) -> Vec<Stall> {
    stalls.retain(|stall| stall.share > 0.0);
    let total: f64 = stalls.iter().map(|stall| stall.share).sum();
    stalls.iter_mut().for_each(|stall| stall.share /= total);
    stalls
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
    let parts_in = |lap: usize| model.iter().filter(move |each| each.lap == Some(lap));
    let modelled = |lap: usize| parts_in(lap).map(|part| part.share).sum::<f64>() / weight;
    let mut shares = warp_shares(laps, role, &|lap| lines_in(lap).collect(), &modelled);
    // The simulation knows nothing of roles, nor of asynchronous work.
    let kind = |lap: usize| laps.laps[lap].0.kind;
    let is_asynchronous = |lap| matches!(kind(lap), LapKind::Mbarrier | LapKind::Copies | LapKind::Mma);
    if laps.roles.len() == 1 && !(0..shares.len()).any(is_asynchronous) {
        // An idle lane's time goes to the lap where it waits, whatever its warp runs.
        let active = profile
            .map_or(1.0, |it| it.sum(|line| line.lane_instructions) / (32.0 * it.instructions()).max(1.0));
        let of_work = |lap| if kind(lap) == LapKind::Work { modelled(lap) } else { 0.0 };
        meet_the_model(&mut shares, &of_work, TRUST * active);
    }
    let phases = phases(laps, &shares, &|lap| lines_in(lap).any(|line| line.tensor_work > 0.0));
    let has_bulk_loads =
        profile.is_none_or(|it| it.global_loads().any(|site| site.is_bulk() || it.load_waits() == 0.0));
    let mut stalls = Vec::new();
    for (index, ((lap, place), share)) in laps.laps.iter().zip(shares).enumerate() {
        let phase = phases[index];
        let whole = |kind| Stall { kind, place: place.clone(), phase, share };
        let kind = match lap.kind {
            // Without counts, nothing says which of its lines takes the time.
            LapKind::Work if parts_in(index).next().is_none() => {
                stalls.push(Stall { place: None, ..whole(WaitKind::Instructions) });
                continue;
            }
            LapKind::Work => {
                let sum =
                    |is_sure| parts_in(index).filter(|it| it.is_sure == is_sure).map(|it| it.share).sum();
                let [sure, unsure] = scales([true, false].map(sum), share * weight);
                let scaled = |part: &Modelled| part.share / weight * if part.is_sure { sure } else { unsure };
                stalls.extend(parts_in(index).map(|part| Stall::of(part, phase, scaled(part))));
                continue;
            }
            LapKind::Barrier | LapKind::Fence => WaitKind::Barrier,
            LapKind::Mbarrier if has_bulk_loads => WaitKind::Mbarrier,
            LapKind::Mbarrier => WaitKind::Barrier,
            LapKind::Copies => WaitKind::Copies,
            LapKind::Mma => WaitKind::Mma,
            LapKind::Retries => WaitKind::Retries,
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

/// A reading of the clock changes which warp the scheduler serves, so laps of work are about as far out as their model is,
/// and in other ways. Each becomes a mean of the two, and together they keep their time.
fn meet_the_model(shares: &mut [f64], modelled: &dyn Fn(usize) -> f64, trust: f64) {
    let mean = |(lap, share): (usize, &f64)| match modelled(lap) {
        0.0 => 0.0,
        modelled => share.powf(trust) * modelled.max(share / MOST_DISTURBED).powf(1.0 - trust),
    };
    let met = Vec::from_iter(shares.iter().enumerate().map(mean));
    let timed: f64 = shares.iter().zip(&met).filter(|(_, met)| **met > 0.0).map(|(share, _)| share).sum();
    let scale = timed / met.iter().sum::<f64>();
    shares.iter_mut().zip(met).filter(|(_, met)| *met > 0.0).for_each(|(share, met)| *share = met * scale);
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

/// What brings the sure and the unsure part of a lap's model to the `share` that the lap was measured to take.
fn scales([sure, unsure]: [f64; 2], share: f64) -> [f64; 2] {
    let moved = (share - sure - unsure) * UNCERTAINTY * unsure / (UNCERTAINTY * unsure + sure);
    let waited = (unsure + moved).max(LEAST_KEPT * unsure.min(share));
    [(share - waited) / sure, waited / unsure]
}

/// Each reading of the clock adds to the lap that it begins. `more` is what the mean warp took longer with them.
fn without_readings(role: &Role, profile: &Profile, warps: f64, more: f64) -> Role {
    let begun = |lap: usize| profile.laps_begun.get(&lap).map_or(0.0, |begun| begun / warps);
    let each = (more / (0..role.cycles.len()).map(begun).sum::<f64>().max(1.0)).clamp(0.0, LONGEST_READING);
    let own = |(lap, cycles): (usize, &f64)| (cycles - each * begun(lap)).max(LEAST_KEPT * cycles);
    Role { warps: role.warps.clone(), cycles: role.cycles.iter().enumerate().map(own).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::profile::Pipe;

    #[test]
    fn a_lap_that_is_shorter_or_longer_than_its_model_corrects_the_waits_for_memory_most() {
        for share in [0.7, 3.0] {
            let [sure, unsure] = scales([0.5, 1.0], share);
            assert!(
                (0.5 * sure + unsure - share).abs() < 1e-9 && (sure - 1.0).abs() < 0.15,
                "{sure} {unsure}"
            );
        }
        assert!(scales([0.5, 1.0], 0.1).iter().all(|&scale| scale > 0.0));
    }

    #[test]
    fn laps_of_work_meet_their_model_and_a_wait_keeps_its_time() {
        let mut shares = [0.1, 0.5, 0.4];
        meet_the_model(&mut shares, &|lap| [4.0, 0.0, 1.0][lap], 0.5);
        assert!(
            shares.iter().zip([0.25, 0.5, 0.25]).all(|(got, wanted)| (got - wanted).abs() < 1e-9),
            "{shares:?}"
        );
    }

    #[test]
    fn a_long_lap_stays_long_where_its_model_has_next_to_nothing() {
        let mut shares = [0.8, 0.2];
        meet_the_model(&mut shares, &|lap| [1e-4, 0.2][lap], TRUST);
        assert!(shares[0] > 0.6, "{shares:?}");
    }

    #[test]
    fn the_readings_cost_comes_off_the_laps_that_begin_most_often() {
        let profile = Profile { laps_begun: [(0, 4.0), (1, 36.0)].into(), ..Profile::default() };
        let role = Role { warps: vec![0], cycles: vec![1000.0, 1000.0] };
        let cycles = |more| without_readings(&role, &profile, 4.0, more).cycles;
        assert_eq!([500.0, -9.0, 1e4].map(cycles), [[950.0, 550.0], [1000.0; 2], [920.0, 280.0]]);
    }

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
