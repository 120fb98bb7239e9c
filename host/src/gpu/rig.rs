//! The timing and support kernels, loaded, with the streams and scratch memory that they work on.

use std::cell::LazyCell;
use std::sync::atomic::Ordering;

use cust::stream::{Stream, StreamFlags};
use gpu_kernels::support::Tally;
use gpu_kernels::timing::{EVICT_LOADS, FMA_PER_ROUND, LINE_VECTORS};

use super::driver::Doing;
use super::memory::{Memory, Region, SharedCounter};
use super::neighbour::Neighbour;
use super::program::{Call, Function, Program};
use crate::builtin;
use crate::error::Result;
use crate::measure::Watch;
use crate::plan::Element;
use crate::results::Device;
use crate::units::{Dim3, Micros};

const ONE: Dim3 = Dim3::x(1);
const THREADS: u32 = 256;

pub(super) struct Rig {
    /// Everything runs here.
    pub stream: Stream,
    /// Launches on this are recorded into graphs, while earlier graphs run on the other.
    pub recording: Stream,
    pub empty: Call,
    pub evict: Call,
    stamp: Function,
    gate: Function,
    opened: SharedCounter,
    report: Memory,
    /// Enough blocks to fill the chip.
    wide: Dim3,
    _eviction_lines: Memory,
    timing: Program,
    support: Program,
    /// None where a second context can't be had, which costs only speed.
    neighbour: LazyCell<Option<Neighbour>>,
}

impl Rig {
    pub fn new(device: &Device) -> Result<Self> {
        let timing = Program::load(&builtin::timing())?;
        let stream = || Stream::new(StreamFlags::DEFAULT, None).doing("making a stream");
        // Hopper alone has been measured to end up as cold after one read a line as after reading everything.
        let (evict, stride) =
            if device.compute_capability == [9, 0] { ("evict_lines", LINE_VECTORS) } else { ("evict", 1) };
        // L2 doesn't evict strictly the oldest line, and less than twice its size leaves dirty ones behind.
        let block_bytes = u64::from(THREADS * EVICT_LOADS * stride) * 16;
        let blocks = (device.l2_bytes.0 * 2).div_ceil(block_bytes).max(1);
        let lines = Memory::zeroed((blocks * block_bytes) as usize)?;
        Ok(Self {
            stream: stream()?,
            recording: stream()?,
            empty: timing.function("empty")?.call(ONE, ONE, &[]),
            evict: timing.function(evict)?.call(
                Dim3::x(blocks as u32),
                Dim3::x(THREADS),
                &[lines.region().address],
            ),
            stamp: timing.function("stamp")?,
            gate: timing.function("gate")?,
            opened: SharedCounter::new()?,
            report: Memory::zeroed(size_of::<Tally>())?,
            wide: Dim3::x(device.sms * 8),
            _eviction_lines: lines,
            timing,
            support: Program::load(&builtin::support())?,
            neighbour: LazyCell::new(|| Neighbour::new().ok()),
        })
    }

    pub fn wait(&self) -> Result<()> {
        self.stream.synchronize().doing("running")
    }

    /// Puts the GPU into the state in which launches are steadiest. See [`Neighbour`].
    pub fn steady(&self) -> Result<()> {
        self.neighbour.iter().try_for_each(Neighbour::visit)
    }

    pub fn stamp(&self, address: u64) -> Call {
        self.stamp.call(ONE, ONE, &[address])
    }

    /// Holds the stream until `enqueue` has returned, so that the host's delays can't fall between launches.
    pub fn gated(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        // A profiler runs each launch to its end before the next, so the gate must open by itself too.
        const PATIENCE_NS: u64 = 20_000_000;
        let ticket = self.opened.value().load(Ordering::SeqCst) + 1;
        self.gate.call(ONE, ONE, &[self.opened.device_address, ticket, PATIENCE_NS]).launch(&self.stream)?;
        let enqueued = enqueue();
        self.opened.value().store(ticket, Ordering::SeqCst);
        enqueued
    }

    pub fn watch(&self, duration: Micros) -> Result<Watch> {
        let args = [(duration.0 * 1e3) as u64, self.report.region().address];
        self.timing.function("watch")?.call(ONE, ONE, &args).launch(&self.stream)?;
        let [cycles, elapsed_ns, shortest_ns, longest_ns] =
            self.report.region().read()?.map(|count| count as f64);
        Ok(Watch {
            mhz: cycles / elapsed_ns * 1e3,
            tick: Micros(shortest_ns / 1e3),
            longest_pause: Micros(longest_ns / 1e3),
        })
    }

    /// A support kernel over the whole chip.
    fn across_chip(&self, entry: &str, args: &[u64]) -> Result<Call> {
        Ok(self.support.function(entry)?.call(self.wide, Dim3::x(THREADS), args))
    }

    /// Runs `fill_random` or `fill_ramp`. `rest` are its parameters after the length.
    pub fn fill(&self, entry: &str, buffer: Region, element: Element, rest: &[u64]) -> Result<()> {
        let first = [buffer.address, element as u64, (buffer.len / element.size()) as u64];
        self.across_chip(entry, &[&first, rest].concat())?.launch(&self.stream)
    }

    /// A hash of padded memory, and whether any bit of it is set.
    pub fn digest(&self, memory: Region) -> Result<(u64, bool)> {
        let report = self.report.region();
        report.fill(0)?;
        self.across_chip("digest_words", &[memory.address, memory.len.div_ceil(8) as u64, report.address])?
            .launch(&self.stream)?;
        let [hash, bits] = report.read()?;
        Ok((hash, bits != 0))
    }

    /// `outputs` are the `got`, `earlier` and `expected` addresses of a `Comparand`.
    pub fn compare(
        &self,
        outputs: [u64; 3],
        element: Element,
        len: u64,
        [rtol, atol]: [f64; 2],
    ) -> Result<Tally> {
        let report = self.report.region();
        report.fill(0)?;
        let comparand = [&outputs[..], &[len, rtol.to_bits(), atol.to_bits(), element as u64]].concat();
        let mut call = self.across_chip("compare_output", &[report.address])?;
        call.args.insert(0, bytemuck::cast_slice(&comparand).to_vec());
        call.launch(&self.stream)?;
        let [wrong, unwritten, nan, first_inverted, largest_error] = report.read()?;
        Ok(Tally { wrong, unwritten, nan, first_inverted, largest_error })
    }

    /// A launch that does nothing but multiply-adds, and how many operations that makes.
    pub fn saturate_fma(&self, out: Region) -> Result<(Call, f64)> {
        const ROUNDS: u64 = 500;
        let threads = self.wide.count() * u64::from(THREADS);
        let call =
            self.timing.function("saturate_fma")?.call(self.wide, Dim3::x(THREADS), &[out.address, ROUNDS]);
        Ok((call, (2 * threads * ROUNDS * u64::from(FMA_PER_ROUND)) as f64))
    }
}
