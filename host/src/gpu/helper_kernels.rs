//! The timing and support kernels, loaded, with the streams and scratch memory that they work on.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::atomic::Ordering;

use cust::stream::{Stream, StreamFlags};
use gpu_kernels::support::{Comparand, Tally};
use gpu_kernels::timing::{EVICT_LOADS, FMA_PER_ROUND, LINE_VECTORS};

use super::context_switch::ContextSwitch;
use super::driver::Context;
use super::graph::Graph;
use super::memory::{Memory, Region, SharedCounter};
use super::program::{Call, Function, Program};
use crate::base::builtin;
use crate::base::element::Element;
use crate::base::error::Result;
use crate::base::units::{Dim3, Micros};
use crate::check::Checksum;
use crate::measure::ClockProbe;
use crate::results::Device;

const ONE: Dim3 = Dim3::x(1);
const THREADS: u32 = 256;

pub(super) struct HelperKernels {
    /// Everything runs here.
    pub stream: Stream,
    /// Launches on this are recorded into graphs, while earlier graphs run on the other.
    pub recording: Stream,
    /// An empty kernel, recorded as any candidate is.
    pub floor: Graph,
    pub evict: Call,
    stamp: Function,
    hold_stream: Function,
    opened: SharedCounter,
    report: Memory,
    /// Enough blocks to fill the chip.
    wide: Dim3,
    _eviction_lines: Memory,
    timing: Program,
    support: Program,
    /// None where a second context can't be had, which costs only speed.
    context_switch: LazyCell<Option<ContextSwitch>>,
}

impl HelperKernels {
    pub fn new(device: &Device) -> Result<Self> {
        let timing = Program::load(&builtin::timing())?;
        let stream = || Stream::new(StreamFlags::DEFAULT, None).context("making a stream");
        // Hopper alone has been measured to end up as cold after one read a line as after reading everything.
        let (evict, stride) =
            if device.compute_capability == [9, 0] { ("evict_lines", LINE_VECTORS) } else { ("evict", 1) };
        // L2 doesn't evict strictly the oldest line, and less than twice its size leaves dirty ones behind.
        let block_bytes = u64::from(THREADS * EVICT_LOADS * stride) * 16;
        let blocks = (device.l2_bytes.0 * 2).div_ceil(block_bytes).max(1);
        let lines = Memory::zeroed((blocks * block_bytes) as usize)?;
        let recording = stream()?;
        let empty = timing.function("empty")?.call(ONE, ONE, &[]);
        Ok(Self {
            stream: stream()?,
            floor: Graph::record(&recording, |stream| empty.launch(stream))?,
            recording,
            evict: timing.function(evict)?.call(
                Dim3::x(blocks as u32),
                Dim3::x(THREADS),
                &[lines.region().address],
            ),
            stamp: timing.function("stamp")?,
            hold_stream: timing.function("hold_stream")?,
            opened: SharedCounter::new()?,
            report: Memory::zeroed(size_of::<Tally>())?,
            wide: Dim3::x(device.sms * 8),
            _eviction_lines: lines,
            timing,
            support: Program::load(&builtin::support())?,
            context_switch: LazyCell::new(|| ContextSwitch::new().ok()),
        })
    }

    pub fn wait(&self) -> Result<()> {
        self.stream.synchronize().context("running")
    }

    /// Puts the GPU into the state in which launches are steadiest. See [`ContextSwitch`].
    pub fn steady(&self) -> Result<()> {
        self.context_switch.iter().try_for_each(ContextSwitch::visit)
    }

    pub fn stamp(&self, address: u64) -> Call {
        self.stamp.call(ONE, ONE, &[address])
    }

    /// Holds the stream until `enqueue` has returned, so that the host's delays can't fall between launches.
    pub fn holding_stream(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        // A profiler runs each launch to its end before the next, so the hold must also end by itself.
        const PATIENCE_NS: u64 = 20_000_000;
        let ticket = self.opened.value().load(Ordering::SeqCst) + 1;
        self.hold_stream
            .call(ONE, ONE, &[self.opened.device_address, ticket, PATIENCE_NS])
            .launch(&self.stream)?;
        let enqueued = enqueue();
        self.opened.value().store(ticket, Ordering::SeqCst);
        enqueued
    }

    pub fn probe_clock(&self, duration: Micros) -> Result<ClockProbe> {
        let args = [(duration.0 * 1e3) as u64, self.report.region().address];
        self.timing.function("probe_clock")?.call(ONE, ONE, &args).launch(&self.stream)?;
        let [cycles, elapsed_ns, shortest_ns, longest_ns] =
            self.report.region().read()?.map(|count| count as f64);
        Ok(ClockProbe {
            mhz: cycles / elapsed_ns * 1e3,
            tick: Micros(shortest_ns / 1e3),
            longest_pause: Micros(longest_ns / 1e3),
        })
    }

    /// A support kernel over the whole chip.
    fn across_chip(&self, entry: &str, args: &[u64]) -> Result<Call> {
        Ok(self.support.function(entry)?.call(self.wide, Dim3::x(THREADS), args))
    }

    pub fn fill_random(&self, buffer: Region, element: Element, seed: u64, range: Range<f64>) -> Result<()> {
        self.fill("fill_random", buffer, element, &[seed, range.start.to_bits(), range.end.to_bits()])
    }

    pub fn fill_ramp(&self, buffer: Region, element: Element, start: f64, step: f64) -> Result<()> {
        self.fill("fill_ramp", buffer, element, &[start.to_bits(), step.to_bits()])
    }

    /// `rest` are the kernel's parameters after the length.
    fn fill(&self, entry: &str, buffer: Region, element: Element, rest: &[u64]) -> Result<()> {
        let first = [buffer.address, element as u64, (buffer.len / element.size()) as u64];
        self.across_chip(entry, &[&first, rest].concat())?.launch(&self.stream)
    }

    /// `memory` starts on a word, and can be read up to the end of its last.
    pub fn checksum(&self, memory: Region) -> Result<Checksum> {
        let report = self.report.region();
        report.fill(0)?;
        self.across_chip("checksum_words", &[memory.address, memory.len.div_ceil(8) as u64, report.address])?
            .launch(&self.stream)?;
        let [hash, set_bits] = report.read()?;
        Ok(Checksum { hash, is_zero: set_bits == 0 })
    }

    /// The comparand's pointers are device addresses.
    pub fn compare(&self, comparand: Comparand) -> Result<Tally> {
        let report = self.report.region();
        report.fill(0)?;
        let function = self.support.function("compare_output")?;
        let args = [std::ptr::from_ref(&comparand).cast(), std::ptr::from_ref(&report.address).cast()];
        // SAFETY: these are the kernel's two parameters.
        unsafe { function.launch(self.wide, Dim3::x(THREADS), 0, &args, &self.stream) }?;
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
