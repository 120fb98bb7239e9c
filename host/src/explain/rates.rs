//! The rates that this GPU sustains, measured with kernels that each keep one part of it full.

use std::collections::BTreeMap;

use gpu_kernels::rates::PER_ROUND;
use serde::{Deserialize, Serialize};

use super::lab::Lab;
use super::profile::Pipe;
use crate::base::element::Element;
use crate::base::error::{Error, Result};
use crate::base::module::ModuleId;
use crate::base::units::{Bytes, Dim3, Micros};
use crate::plan::build::{self, address, number};
use crate::plan::{Buffer, Candidate, Reference, Value};
use crate::results::{Device, Peak, Resource};

const THREADS: u32 = 256;
const BLOCKS_ON_AN_SM: u32 = 4;
const ROUNDS: u32 = 16;
/// By Nsight Compute's counter, an `m16n8k16` holds Hopper's pipe for six cycles, where `wgmma` does as much in four.
const MMA_SYNC_ON_HOPPER: f64 = 2.0 / 3.0;
/// For each address of a warp's load from constant memory, as seen on an H100.
const CONSTANT_CYCLES: f64 = 2.0;
/// Each of an SM's has its own issue slot and pipes.
pub(super) const SCHEDULERS: f64 = 4.0;
/// A peak may come out this much above what the clock allows, since the two are read at different times.
const CLOCK_ERROR: f64 = 1.1;

/// Each rate is for the whole chip, in one microsecond.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rates {
    pub sms: u32,
    /// The SM clock at which they were measured.
    pub mhz: Option<f64>,
    /// Flops on 16-bit operands. It is measured only for a kernel that has such work.
    pub tensor_flops: Option<f64>,
    /// The part of that rate which `mma.sync` and `wmma` get.
    pub mma_sync_share: f64,
    pub l2_size: Bytes,
    pub dram_bytes: f64,
    /// What the bus could carry, where `dram_bytes` is what a copy does.
    pub bus_bytes: f64,
    pub l2_bytes: f64,
    /// Stores to L2, of a line or any part of one.
    pub l2_stored_lines: f64,
    pub l1_wavefronts: f64,
    /// Lanes that fetch from a texture.
    pub texture_fetches: f64,
    pub shared_wavefronts: f64,
    /// Warp instructions of any kind.
    pub issue: f64,
    pub pipes: BTreeMap<Pipe, f64>,
    /// Warps that arrive at one.
    pub barriers: f64,
    /// Lanes' atomics, each on its own address, and all on one.
    pub atomics_apart: f64,
    pub atomics_together: f64,
    /// One load from DRAM, on an idle chip.
    pub load_latency: Micros,
}

impl Rates {
    /// A pipe that wasn't measured bounds nothing.
    pub fn of(&self, pipe: Pipe) -> f64 {
        match pipe {
            // The special-function unit makes these, no faster than double-precision arithmetic.
            Pipe::Fp64Conversion => self.of(Pipe::Special).min(self.of(Pipe::Fp64)),
            _ => self.pipes.get(&pipe).copied().unwrap_or(f64::INFINITY),
        }
    }

    /// In MHz. Where it wasn't read, the rate of issue comes close.
    pub fn clock(&self) -> f64 {
        self.mhz.unwrap_or(self.issue / (SCHEDULERS * f64::from(self.sms)))
    }

    pub fn constant_words(&self) -> f64 {
        f64::from(self.sms) * self.clock() / CONSTANT_CYCLES
    }

    /// The rate that a unit was seen to sustain, as a part of the most that the hardware allows.
    pub fn of_peak(&self, unit: Resource) -> f64 {
        use Resource::{Barriers, Dram, Fp16, Fp32, Fp64, Integer, Issue, Special};
        match (unit, self.mhz) {
            (Dram, _) => self.dram_bytes / self.bus_bytes,
            // The kernels that measure these lose as much to their ramps as the one for issue does.
            (Issue | Fp32 | Fp16 | Fp64 | Integer | Special | Barriers, Some(mhz)) => {
                (self.issue / (SCHEDULERS * f64::from(self.sms) * mhz)).min(1.0)
            }
            _ => 1.0,
        }
    }

    /// The units of an SM keep step with its clock. None leaves them as they are.
    pub fn at(&self, mhz: Option<f64>) -> Self {
        let factor = mhz.zip(self.mhz).map_or(1.0, |(new, own)| new / own);
        Self {
            mhz: mhz.or(self.mhz),
            tensor_flops: self.tensor_flops.map(|rate| rate * factor),
            l1_wavefronts: self.l1_wavefronts * factor,
            texture_fetches: self.texture_fetches * factor,
            shared_wavefronts: self.shared_wavefronts * factor,
            issue: self.issue * factor,
            barriers: self.barriers * factor,
            pipes: self.pipes.iter().map(|(&pipe, rate)| (pipe, rate * factor)).collect(),
            ..*self
        }
    }

    /// The kernel that measures their peak slows the clock, by less than half. They do a power of two in each cycle.
    pub fn add_tensor_cores(&mut self, device: &Device) {
        let peak = device.peaks.and_then(|peaks| peaks.gflop_per_s(Peak::Tensor16));
        self.tensor_flops = peak.zip(self.mhz).map(|(gflop_per_s, mhz)| {
            let cycles = f64::from(self.sms) * mhz;
            cycles * (1e3 * gflop_per_s / cycles / CLOCK_ERROR).log2().ceil().exp2()
        });
    }

    /// `module` is the built-in one of this name.
    pub fn measure(lab: &mut dyn Lab, module: ModuleId, device: &Device, mhz: Option<f64>) -> Result<Self> {
        let peaks = device.peaks.ok_or(Error::gpu("there was no memory to measure DRAM's rate"))?;
        let blocks = device.sms * BLOCKS_ON_AN_SM;
        let threads = f64::from(blocks * THREADS);
        let warp_operations = |rounds: u32| threads / 32.0 * f64::from(rounds * PER_ROUND);
        // An eighth to a quarter of L2, since each half of it may keep its own copy.
        let words = (device.l2_bytes.0 as u32 / 8 / 4).next_power_of_two().max(1 << 16);
        let kernel = |name: &str, entry: &str, grid: u32, block: u32, rounds: u32, rest: &[Value]| {
            let args = [&[address("out"), number(rounds)], rest].concat();
            let launch = build::launch(module, entry, Dim3::x(grid), Dim3::x(block), args);
            Candidate { reference: Reference::Nothing, ..build::kernel(name, launch) }
        };
        let wide = |entry, rounds, rest: &[Value]| kernel(entry, entry, blocks, THREADS, rounds, rest);
        let pipes = [
            (Pipe::Fp32, "rate_fp32", 4 * ROUNDS),
            (Pipe::Fp16, "rate_fp16", 2 * ROUNDS),
            (Pipe::Fp64, "rate_fp64", ROUNDS),
            (Pipe::IntegerMultiply, "rate_integer_multiply", 2 * ROUNDS),
            (Pipe::Alu, "rate_alu", 2 * ROUNDS),
            (Pipe::Special, "rate_special", ROUNDS / 2),
        ];
        let mut kernels = Vec::from(pipes.map(|(_, entry, rounds)| wide(entry, rounds, &[])));
        kernels.extend([
            wide("rate_shared", ROUNDS, &[]),
            kernel("rate_barriers", "rate_barriers", 2 * blocks, THREADS, 2, &[]),
            wide("rate_l1", 1, &[address("zeros"), number(0u32)]),
            wide("rate_texture", 1, &[build::texture("texels", 32, Some(32), 1)]),
            wide("rate_scatter", ROUNDS, &[address("scattered"), number(words)]),
            wide("rate_l2", 2, &[address("zeros"), number(words / 4)]),
            kernel("rate_latency", "rate_latency", 1, 1, 1, &[address("zeros"), number(words / PER_ROUND)]),
            kernel("apart", "rate_atomics", blocks, THREADS, 8 * ROUNDS, &[number(u32::MAX)]),
            kernel("together", "rate_atomics", blocks, THREADS, 1, &[number(0u32)]),
        ]);
        let zeros = Buffer::new("zeros", Element::U32, words.into());
        let texels = Buffer::new("texels", Element::F32, 32 * 32);
        let scattered = build::output("scattered", Element::U32, words.into());
        let out = build::output("out", Element::U32, threads as u64);
        let comparison = build::comparison("rates", vec![zeros, texels, scattered, out], kernels);
        let times = lab.time_built_in(&comparison)?;
        let time = |name: &str| {
            let index = comparison.kernels.iter().position(|kernel| kernel.name == name);
            times[index.expect("it is listed above")]
                .map(|time| time.0)
                .ok_or(Error::gpu("a built-in kernel failed"))
        };
        let rate = |(pipe, entry, rounds)| Ok((pipe, warp_operations(rounds) / time(entry)?));
        let pipes: BTreeMap<_, _> = pipes.into_iter().map(rate).collect::<Result<_>>()?;
        // Where an SM's single-precision units take every other cycle, the logic unit can fill the rest.
        let has_full_rate_fp32 = pipes[&Pipe::Fp32] > 1.5 * pipes[&Pipe::Alu];
        Ok(Self {
            sms: device.sms,
            mhz,
            tensor_flops: None,
            mma_sync_share: if device.compute_capability[0] == 9 { MMA_SYNC_ON_HOPPER } else { 1.0 },
            l2_size: device.l2_bytes,
            dram_bytes: peaks.copy_gb_per_s * 1e3,
            bus_bytes: device.memory_limit_gb_per_s.max(peaks.copy_gb_per_s) * 1e3,
            l2_bytes: warp_operations(2) * 32.0 * 16.0 / time("rate_l2")?,
            l2_stored_lines: threads * f64::from(ROUNDS) / time("rate_scatter")?,
            l1_wavefronts: warp_operations(1) * 32.0 / time("rate_l1")?,
            texture_fetches: warp_operations(1) * 32.0 / time("rate_texture")?,
            shared_wavefronts: warp_operations(ROUNDS) / time("rate_shared")?,
            issue: pipes[&Pipe::Fp32] + if has_full_rate_fp32 { 0.0 } else { pipes[&Pipe::Alu] },
            pipes,
            barriers: 2.0 * warp_operations(2) / time("rate_barriers")?,
            atomics_apart: threads * f64::from(8 * ROUNDS) / time("apart")?,
            atomics_together: threads / time("together")?,
            load_latency: Micros(time("rate_latency")? / f64::from(PER_ROUND)),
        })
    }
}
