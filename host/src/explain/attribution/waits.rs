//! Divides the part of a gap that no saturated unit accounts for, by where the slower kernel's warps wait longer.

use indexmap::IndexMap;

use super::part::Part;
use crate::explain::account::{Account, Stall};
use crate::explain::causes::{Factor, Pairing, Wait};
use crate::results::{Phase, Resource, WaitKind};

/// The units whose work a warp waits for among its own instructions.
const IN_THE_SM: [Resource; 9] = [
    Resource::Issue,
    Resource::SharedMemory,
    Resource::L1,
    Resource::Texture,
    Resource::Constant,
    Resource::Tensor,
    Resource::Fp64,
    Resource::Integer,
    Resource::Special,
];
/// A wait that the rival lacks counts as this many times as long as the rival's.
const MOST_TIMES: f64 = 8.0;

/// One kernel, without the costs that have been measured.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub account: Option<&'a Account<'a>>,
    pub net: f64,
    /// The time that belongs to a saturated unit.
    pub covered: f64,
}

type Times = IndexMap<Wait, f64>;

/// `unit` is the slower kernel's busiest.
pub(super) fn divide(pairing: Pairing, parts: &mut [&mut Part], sides: [Side; 2], unit: Resource, gap: f64) {
    let has_phases = sides.iter().flat_map(|side| side.account).all(|kernel| {
        kernel.busy(Resource::Tensor) > 0.0 && kernel.stalls().iter().any(|stall| stall.phase.is_some())
    });
    let all = sides.map(|side| times(side, has_phases));
    let [own, rival] = [0, 1].map(|side| exposed(&all[side], sides[side].covered, unit));
    let longer = |wait: Wait| (own[&wait] - rival.get(&wait).unwrap_or(&0.0)).max(0.0);
    let mut shares = Vec::new();
    let mut whole = 0.0;
    for &wait in own.keys() {
        let times = all[0][&wait] / all[1].get(&wait).copied().unwrap_or(0.0).max(all[0][&wait] / MOST_TIMES);
        let weights = weights(pairing, parts, wait, times);
        // What no cause claims of a wait at a barrier is other warps' waits, and is divided as those are.
        let counted = if wait == Wait::Barrier { weights.iter().sum() } else { 1.0 };
        whole += longer(wait) * counted;
        shares.push((longer(wait), weights));
    }
    for (longer, weights) in shares.into_iter().filter(|(longer, _)| *longer > 0.0) {
        for (part, weight) in parts.iter_mut().zip(weights).filter(|(_, weight)| *weight > 0.0) {
            part.add(gap * longer * weight / whole, None);
        }
    }
}

fn times(side: Side, has_phases: bool) -> Times {
    let wait_of = |stall: &Stall| match stall.kind {
        WaitKind::Library => Wait::Library,
        WaitKind::Retries => Wait::Retries,
        _ if has_phases && matches!(stall.phase, Some(Phase::Before | Phase::After)) => Wait::OutsideLoop,
        WaitKind::Instructions => Wait::Instructions,
        WaitKind::Barrier => Wait::Barrier,
        WaitKind::Mma => Wait::Mma,
        _ => Wait::Memory,
    };
    let mut times = Times::new();
    for stall in side.account.into_iter().flat_map(Account::stalls) {
        *times.entry(wait_of(stall)).or_default() += stall.share * side.net;
    }
    times
}

/// A wait behind a saturated unit belongs to that unit: first the waits of its own kind, and then those for other warps.
fn exposed(times: &Times, mut covered: f64, unit: Resource) -> Times {
    let behind: &[&[Wait]] = match unit {
        Resource::Dram | Resource::L2 | Resource::Atomics => &[&[Wait::Memory]],
        Resource::L1 | Resource::Texture | Resource::Constant => &[&[Wait::Instructions, Wait::Memory]],
        Resource::Tensor | Resource::SharedMemory => &[&[Wait::Mma, Wait::Instructions]],
        Resource::BlockLaunches | Resource::Barriers => &[],
        _ => &[&[Wait::Instructions]],
    };
    let mut times = times.clone();
    let every: Vec<_> = times.keys().copied().collect();
    for kinds in behind.iter().copied().chain([&[Wait::Barrier][..], &every]) {
        let there: f64 = kinds.iter().filter_map(|kind| times.get(kind)).sum();
        let taken = covered.min(there);
        if taken > 0.0 {
            times
                .iter_mut()
                .filter(|(kind, _)| kinds.contains(kind))
                .for_each(|(_, time)| *time *= 1.0 - taken / there);
            covered -= taken;
        }
    }
    times
}

/// Each cause's part in a wait that is so many `times` as long. Factors multiply, so their logarithms add up.
fn weights(pairing: Pairing, parts: &[&mut Part], wait: Wait, times: f64) -> Vec<f64> {
    let factors = |part: &Part| {
        Vec::from_iter(part.claim.waits.iter().filter(|(own, _)| *own == wait).map(|(_, factor)| *factor))
    };
    let stated = |factor| if let Factor::Times(times) = factor { f64::max(times, 1.0).ln() } else { 0.0 };
    let mut weights: Vec<f64> =
        parts.iter().map(|part| factors(part).into_iter().map(stated).sum()).collect();
    if wait == Wait::Instructions {
        let work: Vec<f64> =
            parts.iter().map(|part| IN_THE_SM.map(|unit| part.claim.on(unit)).iter().sum()).collect();
        let more: f64 = work.iter().sum();
        let all: f64 = IN_THE_SM.map(|unit| pairing.own.busy(unit)).iter().sum();
        if more > 0.0 {
            let log = (all / (all - more).max(all / MOST_TIMES)).ln();
            weights.iter_mut().zip(work).for_each(|(weight, work)| *weight += log * work / more);
        }
    }
    let stated: f64 = weights.iter().sum();
    let open = (times.ln() - stated).max(0.0);
    match parts.iter().position(|part| factors(part).contains(&Factor::Rest)) {
        Some(first) => weights[first] += open.max(if stated > 0.0 { 0.0 } else { 1.0 }),
        None if stated == 0.0 => return weights,
        None => {}
    }
    let whole = weights.iter().sum::<f64>().max(stated + open);
    weights.into_iter().map(|weight| weight / whole).collect()
}
