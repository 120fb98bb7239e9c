//! Costs in how the blocks fill the chip.

use super::utilization::Utilization;
use super::{Cost, Pairing, Size, amount};
use crate::base::text::count;
use crate::base::units::Micros;
use crate::explain::evidence::{Variant, blocks_for};
use crate::explain::profile::NOTABLE;
use crate::results::{CauseCode, Evidence, Limiter, Resource};

/// What all SMs share. More SMs at work can't take a kernel below these.
const CHIP_WIDE: [Resource; 4] = [Resource::Dram, Resource::L2, Resource::Atomics, Resource::BlockLaunches];
/// A block with this many times the mean block's work is what the others wait for.
const UNEVEN: f64 = 1.5;

/// SMs never end all at once. A launch that keeps them this busy is as even as most.
const EVEN: f64 = 0.85;
/// With more waves than this, a last one that is part full costs under a tenth.
const FEW_WAVES: u64 = 10;
/// A cap on registers is advised if it gained this share of the time, which is beyond a what-if's noise.
const CAP_HELPS: f64 = 0.03;

/// The part of the launch for which the mean SM has work.
fn busy(kernel: &Utilization) -> Option<f64> {
    let by_shape =
        Some(kernel.evidence.grid.count() as f64 / f64::from(kernel.sms)).filter(|&share| share < 1.0);
    kernel.evidence.timeline().map(|timeline| timeline.busy(kernel.sms)).or(by_shape)
}

pub(super) fn imbalance(pairing: Pairing) -> Option<Cost> {
    let own = pairing.own;
    if busy(own)? > EVEN {
        return None;
    }
    let idle = |kernel: &Utilization| {
        Some(kernel.net() - (kernel.net() * busy(kernel)?).max(kernel.time(kernel.busiest_of(&CHIP_WIDE))))
    };
    // Each SM ends a little before the last. In a rival that is quicker for another reason, that shrinks too.
    let usual = pairing.rival.and_then(|rival| Some(idle(rival)? / rival.net())).unwrap_or(0.0);
    let time = (idle(own)? - usual * own.net()) / (1.0 - usual).max(f64::MIN_POSITIVE);
    let blocks = own.evidence.grid.count();
    let busiest = own.counts().map_or(1.0, |profile| profile.busiest_block);
    let wave = u64::from(own.evidence.occupancy.as_ref()?.blocks_per_sm * own.sms).max(1);
    let (seen, cure) = if blocks < own.sms.into() {
        (
            format!("The grid has {} for {} SMs.", count(blocks as u32, "block"), own.sms),
            Some("Use more blocks, or smaller ones.".to_owned()),
        )
    } else if busiest >= UNEVEN {
        (
            format!("Its busiest block has {}× the mean block's work.", amount(busiest)),
            Some("Deal the work out more evenly.".into()),
        )
    } else {
        let wave = if blocks < wave { own.sms.into() } else { wave };
        let is_partial = !blocks.is_multiple_of(wave) && blocks < FEW_WAVES * wave;
        let cure = is_partial.then(|| format!("A multiple of {wave} blocks would fill every wave."));
        let waves = amount(blocks as f64 / wave as f64);
        let noun = if waves == "1" { "wave" } else { "waves" };
        (format!("Its {blocks} blocks make {waves} {noun} of {wave}."), cure)
    };
    let how = format!("On average, an SM has work for {:.0}% of the launch.", 100.0 * busy(own)?);
    let size = Size { time: Micros(time.max(0.0)), evidence: Evidence::Limit, predicted: None, how };
    Some(Cost { code: CauseCode::Imbalance, is_lead: false, what: "idle SMs", place: None, size, seen, cure })
}

pub(super) fn occupancy(pairing: Pairing) -> Option<Cost> {
    let own = pairing.own;
    let resident = own.evidence.occupancy.as_ref()?;
    let warps = own.evidence.warps_on_an_sm(own.sms)?;
    let cap = own.evidence.what_ifs.iter().find_map(|timed| match timed.change {
        Variant::Capped { registers } => Some((registers, timed.change)),
        _ => None,
    });
    let capped = cap.and_then(|(registers, change)| {
        pairing.fix(change, &format!("With at most {registers} registers, which lets one more block in"))
    });
    let with_fewer_warps = pairing.rival.and_then(|rival| with_fewer_warps(rival, warps));
    // Alone, a kernel that waits for its loads would wait side by side with more warps.
    let needed = own.time(Resource::LoadLatency);
    let is_low = pairing.rival.is_none() && f64::from(warps) * NOTABLE < f64::from(resident.max_warps);
    let waiting = is_low.then(|| {
        pairing.limit(
            Resource::LoadLatency,
            &[],
            needed,
            needed * f64::from(warps) / f64::from(resident.max_warps),
        )
    });
    let has_fewer = pairing.rival.is_none_or(|rival| rival.evidence.warps_on_an_sm(rival.sms) > Some(warps));
    // With as many warps, a lone block still has no other to work while it waits at a barrier.
    let waits_alone = resident.blocks_per_sm == 1 && own.gain(Variant::NoBarriers).is_some();
    let is_lead = waits_alone
        && pairing
            .rival
            .and_then(|rival| rival.evidence.occupancy.as_ref())
            .is_some_and(|rival| rival.blocks_per_sm > 1);
    let size = Size::larger(with_fewer_warps, capped.filter(|_| has_fewer))
        .or(waiting.flatten())
        .or(is_lead.then(Size::unknown))?;

    let (limiter, cure) = match resident.limiter {
        _ if warps < resident.warps_per_sm => {
            ("the size of the grid".to_owned(), Some("Launch more threads.".to_owned()))
        }
        // A lower cap may spill, so it is advised only where it was tried and helped.
        Limiter::Registers => {
            let helps = cap.filter(|&(_, change)| own.gain(change) > Some(CAP_HELPS * own.net()));
            ("registers".into(), helps.map(|(registers, _)| format!("Cap its registers at {registers}.")))
        }
        other => (other.to_string(), resident.next_step.as_ref().map(|step| format!("On this GPU, {step}."))),
    };
    let held = |kernel: &Utilization| {
        let warps = kernel.evidence.warps_on_an_sm(kernel.sms)?;
        Some(format!(
            "{} in {}",
            count(warps, "warp"),
            count(warps / kernel.evidence.block.count().div_ceil(32) as u32, "block")
        ))
    };
    let seen = format!("Limited by {limiter}, an SM holds {}{}.", held(own)?, pairing.against(held));
    Some(Cost { code: CauseCode::Occupancy, is_lead, what: "low occupancy", place: None, size, seen, cure })
}

/// What it costs the rival to have so few warps. It can be held only to whole blocks, and a time spent waiting goes
/// as one over the warps.
fn with_fewer_warps(rival: &Utilization, warps: u32) -> Option<Size> {
    let time = rival.evidence.with(Variant::LimitedOccupancy { warps })?;
    let resident = rival.evidence.occupancy.as_ref()?;
    let held = blocks_for(resident, warps)? * resident.warps_per_sm / resident.blocks_per_sm;
    let more_waiting = |warps: u32| {
        Some(f64::from(warps).recip() - f64::from(rival.evidence.warps_on_an_sm(rival.sms)?).recip())
    };
    let part = more_waiting(warps)? / more_waiting(held).filter(|&more| more > 0.0)?;
    let how = format!("Held to {}, {} takes {time}.", count(held, "warp"), rival.name());
    Some(
        Size {
            time: Micros((time.0 - rival.net()).max(0.0)),
            evidence: Evidence::WhatIf,
            predicted: None,
            how,
        }
        .scaled(part),
    )
}

pub(super) fn many_blocks(pairing: Pairing) -> Option<Cost> {
    let blocks = |kernel: &Utilization| kernel.evidence.grid.count() as f64;
    if pairing.rival.is_some_and(|rival| blocks(pairing.own) <= NOTABLE * blocks(rival)) {
        return None;
    }
    let needed = pairing.own.time(Resource::BlockLaunches);
    let size = pairing.limit(
        Resource::BlockLaunches,
        &[],
        needed,
        pairing.rival.map_or(0.0, |rival| rival.time(Resource::BlockLaunches)),
    )?;
    Some(Cost {
        code: CauseCode::Launches,
        is_lead: true,
        what: "block scheduling overhead",
        place: None,
        size: Size { how: format!("An empty kernel with that grid takes {}.", Micros(needed)), ..size },
        seen: format!(
            "It has {} blocks{}.",
            amount(blocks(pairing.own)),
            pairing.against(|rival| Some(amount(blocks(rival))))
        ),
        cure: Some("Use fewer blocks, and give each more work.".into()),
    })
}
