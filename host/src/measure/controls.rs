//! Short runs that each change one thing: the work, the cache, or the spacing of the launches.

use super::{Arm, Entrant, Slot, Timer, Timing};
use crate::error::Result;
use crate::results::Cache;
use crate::units::Micros;

const BATCH: u32 = 16;
/// A kernel within this many floors of the floor is also timed in batches.
const NEAR_FLOOR: f64 = 2.0;
/// Filling L2 takes tens of microseconds, which is lost in a kernel longer than this.
const LONG: Micros = Micros(2000.0);

pub(super) fn run(
    timer: &mut impl Timer,
    entrants: &[Entrant],
    timing: &mut Timing,
    cache: Cache,
) -> Result<()> {
    let (floor, nets) = (timing.series(&timing.floor).time, timing.nets());
    let other = if cache == Cache::Cold { Cache::Warm } else { Cache::Cold };
    for (index, (entrant, net)) in entrants.iter().zip(nets).enumerate() {
        let (own, short) = (Arm::Kernel(entrant.kernel), net.time() < LONG);
        let mut control = |wanted: bool, arm, launches, count, cache| {
            wanted.then(|| net_time(timer, timing, Slot { arm, launches }, count, cache)).transpose()
        };
        let lighter =
            control(entrant.has_lighter, Arm::Lighter(entrant.kernel), 1, if short { 6 } else { 2 }, cache)?;
        let other_cache = control(entrant.fits_cache && short, own, 1, 8, other)?;
        let batched =
            control(entrant.repeatable && net.time() < floor * NEAR_FLOOR, own, BATCH, 3, Cache::Warm)?;
        let timed = &mut timing.kernels[index];
        (timed.lighter, timed.other_cache, timed.batched) = (lighter, other_cache, batched);
    }
    Ok(())
}

/// The net time of one launch. The slot follows itself, so that a warm cache holds its own data.
fn net_time(
    timer: &mut impl Timer,
    timing: &Timing,
    slot: Slot,
    count: usize,
    cache: Cache,
) -> Result<Micros> {
    const PRIMING: usize = 1;
    let slots = [vec![Slot { arm: Arm::Floor, ..slot }; count], vec![slot; PRIMING + count]].concat();
    let times = timer.time(&slots, cache)?;
    let net = timing.series(&times[count + PRIMING..]).time - timing.series(&times[..count]).time;
    Ok(net * f64::from(slot.launches).recip())
}
