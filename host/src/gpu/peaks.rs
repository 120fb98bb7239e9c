//! Brings a GPU up to speed, and measures what it can do at best.

use cust::stream::Stream;

use super::memory::Memory;
use super::rig::Rig;
use super::stopwatch::{Arms, Stopwatch};
use crate::error::Result;
use crate::measure::{self, Arm, Timer};
use crate::results::{Cache, Device, Peaks};

/// Leaves the floor as the only thing to time.
struct NoArms;

impl Arms for NoArms {
    fn reset(&self, _: Arm, _: &Stream) -> Result<()> {
        Ok(())
    }

    fn launch(&mut self, _: Arm, _: &Stream) -> Result<()> {
        Ok(())
    }
}

/// A rig on a GPU whose clock has settled, and whose driver has made its first graph.
pub(super) fn warm_rig(device: &Device) -> Result<Rig> {
    let rig = Rig::new(device)?;
    let mut nothing = NoArms;
    let mut stopwatch = Stopwatch::new(&rig, &mut nothing, &(), false)?;
    stopwatch.time(&[Arm::Floor.into()], Cache::Cold)?;
    measure::settle_clock(&mut stopwatch)?;
    drop(stopwatch);
    Ok(rig)
}

pub(super) fn measure(rig: &Rig, device: &Device) -> Result<Peaks> {
    // Large enough that L2 holds little of it.
    let len = (device.l2_bytes.0 * 10).max(256 << 20).min(device.memory_bytes.0 / 16) as usize & !0xfffff;
    let (from, to) = (Memory::zeroed(len)?, Memory::zeroed(len)?);
    // Zeros can move faster than real data.
    rig.fill("fill_random", from.region(), crate::plan::Element::F32, &[0, 0, 1f64.to_bits()])?;
    let copy_us = quickest_us(rig, |stream| to.region().copy_from(from.region(), stream))?;
    let (call, operations) = rig.saturate_fma(to.region())?;
    let fma_us = quickest_us(rig, |stream| call.launch(stream))?;
    Ok(Peaks { copy_gb_per_s: 2.0 * len as f64 / copy_us / 1e3, fp32_gflop_per_s: operations / fma_us / 1e3 })
}

/// The best time of a long launch, repeated on the stream as a program would.
fn quickest_us(rig: &Rig, mut launch: impl FnMut(&Stream) -> Result<()>) -> Result<f64> {
    const RUNS: usize = 6;
    const LAUNCHES: usize = 3;
    let stamps = Memory::zeroed((RUNS + 1) * size_of::<u64>())?;
    let stamp =
        |run: usize| rig.stamp(stamps.region().address + (run * size_of::<u64>()) as u64).launch(&rig.stream);
    launch(&rig.stream)?;
    stamp(0)?;
    for run in 1..=RUNS {
        (0..LAUNCHES).try_for_each(|_| launch(&rig.stream))?;
        stamp(run)?;
    }
    let stamps: [u64; RUNS + 1] = stamps.region().read()?;
    let quickest_ns = stamps.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or_default();
    Ok(quickest_ns as f64 / 1e3 / LAUNCHES as f64)
}
