//! A warp that has exited keeps its place on the SM until memory has taken its atomics.
//!
//! It can read no clock by then, so the wait shows only as threads that the timeline lacks.

use super::stalls::Stall;
use crate::explain::evidence::{Evidence, Variant};
use crate::explain::profile::{NOTABLE, Space};
use crate::results::{Phase, WaitKind};

/// Adds that wait to `stalls`, at the line of the atomic.
pub(super) fn add(stalls: &mut Vec<Stall>, kernel: &Evidence, sms: u32) {
    let Some(drain) = wait(kernel, sms) else { return };
    let phase = stalls.iter().any(|stall| stall.phase.is_some()).then_some(Phase::After);
    stalls.iter_mut().for_each(|stall| stall.share *= 1.0 - drain.share);
    stalls.push(Stall { phase, ..drain });
}

fn wait(kernel: &Evidence, sms: u32) -> Option<Stall> {
    let global = kernel.counts()?.contended().filter(|site| site.space == Space::Global);
    let site = global.max_by(|a, b| a.lanes.total_cmp(&b.lanes))?;
    let uncontended = kernel.with(Variant::Uncontended).filter(|&time| time * NOTABLE < kernel.net)?;
    // Its span may be far short of the net time, if every warp exits before the first atomics are done.
    let timeline = kernel.timeline.as_ref()?;
    let resident = f64::from(kernel.blocks_on_an_sm(sms)? * sms) * kernel.block.count() as f64;
    let running = timeline.threads * (timeline.span / kernel.net).min(1.0) / (resident * timeline.busy(sms));
    // Launching blocks leaves places empty too, and so does a warp that exits with no atomic.
    let with_an_atomic = (site.requests / kernel.warps_of_the_grid()).min(1.0);
    let draining = (1.0 - running).min(1.0 - uncontended / kernel.net) * with_an_atomic;
    let share = draining / (running + draining);
    (draining > 0.0).then(|| Stall { kind: WaitKind::Stores, place: site.place.clone(), phase: None, share })
}
