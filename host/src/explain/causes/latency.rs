//! Warps that wait with nothing else to do, though no unit is saturated.

use super::{Claim, Factor, Pairing, Wait, amount, narrow_access};
use crate::base::units::Micros;
use crate::explain::account::{Account, ByLine};
use crate::explain::profile::NOTABLE;
use crate::results::{CauseCode, Resource, WaitKind};

pub(super) const FOR_MEMORY: [WaitKind; 4] =
    [WaitKind::Loads, WaitKind::Stores, WaitKind::Copies, WaitKind::Mbarrier];
/// In cycles. No result within an SM takes longer, so warps that do are in a queue for some unit.
const LONGEST_LATENCY: f64 = 40.0;

/// A kernel may wait longer because it loads more, which is traffic, or because it asks for less at a time.
pub(super) fn of_memory(pairing: Pairing) -> Option<Claim> {
    if narrow_access::rules_out_copies(pairing) {
        return None;
    }
    let Pairing { own, .. } = pairing;
    let waits = own.stalled(&FOR_MEMORY);
    let in_flight = |kernel: &Account| kernel.counts()?.bytes_in_flight();
    let fewer =
        in_flight(own).zip(pairing.counted_rival().and_then(in_flight)).map(|(own, rival)| rival / own);
    // So far as each load is narrower, that is the cause.
    let fewer = fewer
        .map(|fewer| fewer / narrow_access::loads_narrower_by(pairing).unwrap_or(1.0))
        .filter(|&fewer| fewer > NOTABLE);
    let too_few = in_flight(own).filter(|_| fewer.is_some() || pairing.counted_rival().is_none());
    let name = if too_few.is_some() { "too few loads in flight" } else { "longer waits for memory" };
    let observed = match too_few {
        Some(bytes) => format!(
            "Each warp has {} bytes of loads in flight when it stalls{}.",
            amount(bytes.round()),
            pairing.against(|rival| Some(amount(in_flight(rival)?.round())))
        ),
        _ if are_timed(pairing) && waits.total() > 0.0 => format!(
            "Its warps wait {} for global memory{}.",
            Micros(waits.total()),
            pairing.against(|rival| Some(Micros(rival.stalled(&FOR_MEMORY).total()).to_string()))
        ),
        _ => return None,
    };
    let loads = own
        .counts()
        .and_then(|profile| ByLine::of_lines(profile, |line| line.load_waits + line.copy_waits).largest());
    let copies_ahead = own.stalled(&[WaitKind::Copies, WaitKind::Mbarrier]).total()
        > own.stalled(&[WaitKind::Loads]).total();
    let in_triton = match own.busy(Resource::Tensor) > 0.0 || copies_ahead {
        true => "Raise `num_stages`, so that later tiles load while this one is used.",
        false => "Use larger block sizes for each warp, or `tl.range(…, num_stages=3)` in a loop.",
    };
    let cure = match () {
        () if copies_ahead => "Copy further ahead, in more stages.",
        () if own.busy(Resource::Tensor) > 0.0 => {
            "Load the next tile while this one is used, as with `cp.async`."
        }
        () => "Give each thread wider loads, or several before it uses any.",
    };
    let mut factors = vec![(Wait::Memory, Factor::Rest)];
    factors.extend(fewer.map(|fewer| (Wait::Memory, Factor::Times(fewer))));
    Some(Claim {
        waits: factors,
        cure: pairing.cure_or(cure, in_triton),
        place: loads.or_else(|| waits.largest()),
        ..Claim::new(CauseCode::Latency, name, observed)
    })
}

/// The same instructions take longer where each needs the result of the last.
pub(super) fn of_instructions(pairing: Pairing) -> Option<Claim> {
    let cycles_each = |kernel: &Account| {
        let warps = kernel.evidence.warps_on_the_chip(kernel.sms)?;
        let cycles = kernel.stalled(&[WaitKind::Instructions]).total() * kernel.rates.as_ref()?.mhz? * warps;
        Some(cycles / kernel.counts()?.instructions()).filter(|cycles| cycles.is_finite())
    };
    let own = cycles_each(pairing.own).filter(|&own| are_timed(pairing) && own <= LONGEST_LATENCY)?;
    if pairing.counted_rival().and_then(cycles_each).is_some_and(|rival| own < NOTABLE * rival) {
        return None;
    }
    let observed = format!(
        "A warp takes {} cycles for each instruction, waits for global memory aside{}.",
        amount(own),
        pairing.against(|rival| cycles_each(rival).map(amount))
    );
    Some(Claim {
        waits: vec![(Wait::Instructions, Factor::Rest)],
        cure: pairing.cure_or(
            "Give each thread independent work, such as several accumulators, and read shared memory a step ahead.",
            "Use larger block sizes or more `num_warps`, so that there is independent work.",
        ),
        place: pairing.own.stalled(&[WaitKind::Instructions]).largest(),
        ..Claim::new(CauseCode::Latency, "instructions that wait for each other", observed)
    })
}

/// Only a timed wait is evidence by itself.
fn are_timed(pairing: Pairing) -> bool {
    pairing.own.has_timed_waits() && pairing.counted_rival().is_none_or(Account::has_timed_waits)
}
