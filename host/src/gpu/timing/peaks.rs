//! Brings a GPU up to speed, and measures what it can do at best.

use cust::stream::Stream;
use gpu_kernels::support::Recipe;

use super::stopwatch::{Alone, Stopwatch};
use crate::base::element::Element;
use crate::base::error::Result;
use crate::gpu::helpers::{BetweenTicks, HelperKernels};
use crate::gpu::memory::Memory;
use crate::measure::{self, Target, Timer};
use crate::results::{Cache, Device, Peaks};

/// A copy reaches about 90% of the bus. One that reads lower is tried again, since the driver may be using the bus to
/// clear gigabytes that have just been freed.
const USUAL_SHARE_OF_BUS: f64 = 0.87;
const MOST_COPY_TRIES: usize = 10;

/// The helper kernels, on a GPU whose clock has settled, and whose driver has made its first graph.
pub(crate) fn warmed_up(device: &Device) -> Result<HelperKernels> {
    let mut helpers = HelperKernels::new(device)?;
    helpers.between_ticks = BetweenTicks::if_needed(helpers.probe_clock(measure::CLOCK_READING)?.timer_tick)?;
    let floor = Alone(&helpers.floor);
    let mut stopwatch = Stopwatch::new(&helpers, &floor, &(), false);
    stopwatch.time(&[Target::Floor.into()], Cache::Cold)?;
    measure::settle_clock(&mut stopwatch)?;
    Ok(helpers)
}

pub(crate) fn measure(helpers: &HelperKernels, device: &Device) -> Result<Peaks> {
    // Large enough that L2 holds little of it.
    let len = (device.l2_bytes.0 * 10).max(256 << 20).min(device.memory_bytes.0 / 16) as usize & !0xfffff;
    let from = Memory::zeroed(len)?;
    let to = Memory::zeroed(len)?;
    // Zeros can move faster than real data.
    helpers.fill(from.region(), Element::F32, Recipe::Uniform { seed: 0, low: 0.0, high: 1.0 })?;
    let kernel = helpers.copy_vectors(from.region(), to.region())?;
    let rate = |us: f64| 2.0 * len as f64 / us / 1e3;
    let mut copy_gb_per_s = 0.0f64;
    for _ in 0..MOST_COPY_TRIES {
        let by_driver = quickest_us(helpers, |stream| to.region().copy_from(from.region(), stream))?;
        let by_kernel = quickest_us(helpers, |stream| kernel.launch(stream))?;
        copy_gb_per_s = copy_gb_per_s.max(rate(by_driver.min(by_kernel)));
        if copy_gb_per_s >= USUAL_SHARE_OF_BUS * device.memory_limit_gb_per_s {
            break;
        }
    }
    let (call, operations) = helpers.saturate_fma(to.region())?;
    let fma_us = quickest_us(helpers, |stream| call.launch(stream))?;
    Ok(Peaks { copy_gb_per_s, fp32_gflop_per_s: operations / fma_us / 1e3, tensor: None })
}

/// The best time of a long launch, repeated on the stream as a program would.
pub(crate) fn quickest_us(
    helpers: &HelperKernels,
    mut launch: impl FnMut(&Stream) -> Result<()>,
) -> Result<f64> {
    const RUNS: usize = 6;
    const LAUNCHES: usize = 3;
    let stamps = Memory::zeroed((RUNS + 1) * size_of::<u64>())?;
    let stamp = |run: usize| {
        helpers.stamp(stamps.region().address + (run * size_of::<u64>()) as u64).launch(&helpers.stream)
    };
    launch(&helpers.stream)?;
    stamp(0)?;
    for run in 1..=RUNS {
        (0..LAUNCHES).try_for_each(|_| launch(&helpers.stream))?;
        stamp(run)?;
    }
    let stamps: [u64; RUNS + 1] = stamps.region().read()?;
    let quickest_ns = stamps.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or_default();
    Ok(quickest_ns as f64 / 1e3 / LAUNCHES as f64)
}
