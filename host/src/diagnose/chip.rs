//! Findings on how a launch fills the chip, and on what the chip can do.

use super::{Case, Seen, throughput};
use crate::base::arch::Arch;
use crate::base::units::Rate;
use crate::code::{self, KernelFacts, Resources, Shape};
use crate::plan::LaunchShape;
use crate::results::{Cache, Device, FindingCode, Occupancy, Peak};

/// Below these shares, of an SM's warps and of the chip's block slots, there is a finding.
const LOW_OCCUPANCY: f64 = 0.75;
const LOW_WAVE_USE: f64 = 0.75;
/// Where the bus is unknown, a copy is taken to use at least half of it.
const COPY_HEADROOM: f64 = 2.0;

pub(super) fn occupancy(case: &Case, launch: &LaunchShape, facts: Option<&KernelFacts>) -> Option<Occupancy> {
    let resident = room(case.arch, launch, facts)?;
    let on_an_sm = case.device.map(|device| launch.grid.count().div_ceil(device.sms.max(1).into()));
    let blocks = on_an_sm.filter(|&blocks| blocks < resident.blocks_per_sm.into());
    let achieved_warps_per_sm = blocks.map(|blocks| (blocks * launch.block.count().div_ceil(32)) as u32);
    Some(Occupancy { achieved_warps_per_sm, ..resident })
}

fn room(arch: Arch, launch: &LaunchShape, facts: Option<&KernelFacts>) -> Option<Occupancy> {
    let shape = Shape { block: launch.block, dynamic_shared: launch.shared_bytes };
    let Some(loaded) = launch.residency else {
        return Some(code::occupancy(arch, facts?.resources()?, &shape));
    };
    // The driver compiled what runs, so its counts are the ones that hold.
    let barriers = facts.map_or(1, |facts| facts.barriers);
    let tensor_memory = facts.is_some_and(|facts| facts.tensor_memory);
    let resources = Resources {
        registers: loaded.registers,
        static_shared: loaded.static_shared,
        barriers,
        tensor_memory,
    };
    let worked_out = code::occupancy(arch, resources, &shape);
    Some(if worked_out.blocks_per_sm == loaded.blocks_per_sm {
        worked_out
    } else {
        let warps_per_sm = loaded.blocks_per_sm * shape.block.count().div_ceil(32) as u32;
        Occupancy {
            blocks_per_sm: loaded.blocks_per_sm,
            warps_per_sm,
            next_step: None,
            next_step_caps_registers: false,
            ..worked_out
        }
    })
}

pub(super) fn findings(case: &Case, seen: &Seen) -> Vec<(FindingCode, String)> {
    // A grid that leaves room on every SM gains nothing from more room. With no GPU, only a tiny one surely does.
    let is_low = |resident: &&Occupancy| {
        resident.achieved_warps_per_sm.is_none()
            && seen.kernel.grid.is_none_or(|grid| grid.count() >= resident.blocks_per_sm.into())
            && f64::from(resident.warps_per_sm) < LOW_OCCUPANCY * f64::from(resident.max_warps)
    };
    // How a library launches its kernels is not the user's to change.
    let is_own = seen.subject.facts.is_some() || seen.subject.work.chooses_its_launches();
    let all = [
        (
            FindingCode::Occupancy,
            seen.kernel
                .occupancy
                .as_ref()
                .filter(|_| is_own)
                .filter(is_low)
                .map(|resident| format!("At this launch {}.", without_register_cap(resident))),
        ),
        (FindingCode::PartialWave, partial_wave(case, seen).filter(|_| is_own)),
        (FindingCode::AbovePeak, above_memory_peak(case, seen)),
        (FindingCode::AbovePeak, above_arithmetic_peak(case, seen)),
    ];
    all.into_iter().filter_map(|(code, message)| Some((code, message?))).collect()
}

/// A cap on registers may spill and cost more than it gains. Explaining tries it, and advises it if it helps.
fn without_register_cap(resident: &Occupancy) -> Occupancy {
    Occupancy {
        next_step: resident.next_step.clone().filter(|_| !resident.next_step_caps_registers),
        ..resident.clone()
    }
}

fn partial_wave(case: &Case, seen: &Seen) -> Option<String> {
    let (sms, blocks) = (u64::from(case.device?.sms), seen.kernel.grid?.count());
    if blocks < sms {
        let message =
            format!("The grid has work for {blocks} of the {sms} SMs. Use more blocks, or smaller ones.");
        return ((blocks as f64) < LOW_WAVE_USE * sms as f64).then_some(message);
    }
    // A grid that is resident all at once is spread over the SMs, so what counts is how evenly.
    let resident = u64::from(seen.kernel.occupancy.as_ref()?.blocks_per_sm).max(1) * sms;
    let wave = if blocks <= resident { sms } else { resident };
    let (waves, last) = (blocks.div_ceil(wave), blocks % wave);
    ((blocks as f64) < LOW_WAVE_USE * (waves * wave) as f64).then(|| {
        format!(
            "{blocks} blocks make {waves} waves of {wave}, and the last has only {last}, which leaves {:.0}% of it idle. \
             A multiple of {wave} blocks would fill every wave.",
            100.0 - 100.0 * last as f64 / wave as f64
        )
    })
}

fn above_memory_peak(case: &Case, seen: &Seen) -> Option<String> {
    let (device, bytes, rate) = (case.device?, case.comparison.bytes?, seen.kernel.bandwidth?.giga_per_s);
    // L2 can spare DRAM its own size: of anything when warm, and otherwise of writes.
    let written = case
        .comparison
        .buffers
        .iter()
        .filter(|buffer| buffer.output)
        .map(|buffer| buffer.size().0)
        .sum::<u64>();
    let is_bounded = case.settings.cache != Cache::Warm && written > 0;
    let spared = if is_bounded { written.min(device.l2_bytes.0) } else { device.l2_bytes.0 } as f64;
    let (limit, basis) = memory_bound(device)?;
    (rate * (1.0 - spared / bytes) > limit).then(|| {
        format!(
            "`bytes` comes to {}, and {basis}. Either `bytes` is too large, or the kernel skips work or reads \
             data again from cache.",
            Rate::Bytes.of(rate)
        )
    })
}

/// A rate in GB/s that the memory can't exceed, and what it is drawn from.
fn memory_bound(device: &Device) -> Option<(f64, String)> {
    let stated = device.memory_limit_gb_per_s;
    if stated > 0.0 {
        return Some((stated, format!("this GPU's memory can move {} at most", Rate::Bytes.of(stated))));
    }
    let copy = device.peaks?.copy_gb_per_s;
    Some((copy * COPY_HEADROOM, format!("a copy on this GPU moves {}", Rate::Bytes.of(copy))))
}

fn above_arithmetic_peak(case: &Case, seen: &Seen) -> Option<String> {
    let device = case.device?;
    let rate = seen.kernel.arithmetic?.giga_per_s;
    let (peak, most) = throughput::upper_bound(device, throughput::units(seen.subject))?;
    let measured = device.peaks?.gflop_per_s(peak)?;
    let whose = match peak {
        Peak::Fp32 => " with no tensor instruction, and this GPU's single-precision peak",
        _ => ", and this GPU's dense tensor peak for these operands",
    };
    (rate > most).then(|| {
        format!(
            "`flops` comes to {}{whose} is {}. Either `flops` is too large, or the compiler removed work.",
            Rate::Flops.of(rate),
            Rate::Flops.of(measured)
        )
    })
}
