//! The GPU's [`Timer`]: each timed launch sits between two timestamp kernels, in a graph that is held
//! back until all of it has been queued.
//!
//! Events would be simpler, but they are written across the host link, which makes them many times noisier.
//! Inside a graph, one kernel starts the next with no help from the host.

use std::time::{Duration, Instant};

use cust::context::CurrentContext;
use cust::stream::Stream;

use super::itemise::stamped;
use super::rotation::Rotation;
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::gpu::driver::Context;
use crate::gpu::helpers::{ContextSwitch, HelperKernels, MOST_SPANS, Tuning};
use crate::gpu::launch::Graph;
use crate::gpu::observer::{Observer, Step};
use crate::measure::{self, CLOCK_READING, ClockProbe, KNOWN_DURATION, Target, TimedSpan, Timer};
use crate::results::Cache;

/// Few enough that the GPU runs one graph while the host builds the next.
const SPANS_IN_A_GRAPH: usize = 12;

/// The candidates that a stopwatch times.
pub(crate) trait Targets {
    /// Enqueues whatever has to happen before `target`, outside the timed span.
    fn reset(&self, target: Target, stream: &Stream) -> Result<()>;
    /// Adds it to the graph that `stream` is recording.
    fn enqueue(&self, target: Target, stream: &Stream) -> Result<()>;

    /// If one can't be recorded, all are launched by the host, so that they share a floor.
    fn are_outside_graphs(&self) -> bool {
        false
    }

    /// As a program would.
    fn launch(&self, target: Target, stream: &Stream) -> Result<()> {
        self.enqueue(target, stream)
    }

    /// See [`Timer::time_host`].
    fn time_host(&self, _kernel: usize, _launches: usize) -> Result<Vec<Micros>> {
        Ok(Vec::new())
    }

    /// What [`Cache::Rotate`] runs before each of them.
    fn rotation(&self) -> Result<Rotation> {
        Ok(Rotation::default())
    }

    /// A candidate's graph, and how many kernels it has.
    fn sequence(&self, _kernel: usize) -> Option<(&Graph, usize)> {
        None
    }
}

/// One graph of warpwatch's own, as every kernel.
pub(super) struct Alone<'a>(pub &'a Graph);

impl Targets for Alone<'_> {
    fn reset(&self, _: Target, _: &Stream) -> Result<()> {
        Ok(())
    }

    fn enqueue(&self, _: Target, stream: &Stream) -> Result<()> {
        self.0.enqueue(stream)
    }
}

pub(crate) struct Stopwatch<'a> {
    helpers: &'a HelperKernels,
    targets: &'a dyn Targets,
    observer: &'a dyn Observer,
    /// Runs each span by itself, to find the kernel behind a failure.
    one_at_a_time: bool,
    longest_launch: Micros,
    start: Instant,
    /// Its copies are made when they are first needed.
    rotation: Option<Rotation>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(
        helpers: &'a HelperKernels,
        targets: &'a dyn Targets,
        observer: &'a dyn Observer,
        one_at_a_time: bool,
    ) -> Self {
        if let Some(kept) = &helpers.kept_lines {
            kept.fit_to_limit();
        }
        Self {
            helpers,
            targets,
            observer,
            one_at_a_time,
            longest_launch: Micros(0.0),
            start: Instant::now(),
            rotation: None,
        }
    }

    fn get_ready_for(&mut self, cache: Cache) -> Result<()> {
        if cache == Cache::Rotate && self.rotation.is_none() {
            self.observer.step(Step::Preparing);
            self.rotation = Some(self.targets.rotation()?);
        }
        Ok(())
    }

    fn run(&mut self, spans: &[TimedSpan], cache: Cache) -> Result<Vec<Micros>> {
        let lead_in =
            self.rotation.as_ref().filter(|_| cache == Cache::Rotate).map_or(0, Rotation::most_launches);
        let launches = spans.len() * (1 + lead_in);
        self.observer.step(match spans {
            [only] => Step::Launching(only.target),
            _ => Step::Sampling(Duration::from_secs_f64(self.longest_launch.0 * launches as f64 / 1e6)),
        });
        let helpers = self.helpers;
        let mut address = helpers.stamps.region().address;
        if let ([span], true) = (spans, self.targets.are_outside_graphs()) {
            self.run_outside_graphs(*span, cache)?;
            return self.read(1);
        }
        for part in spans.chunks(SPANS_IN_A_GRAPH) {
            let graph = Graph::record(&helpers.recording, |stream| {
                for span in part {
                    self.enqueue(*span, cache, address, stream)?;
                    address += 2 * size_of::<u64>() as u64;
                }
                Ok(())
            })?;
            // Both are destroyed at once, so that the host does that work while the GPU is busy. Updating one
            // executable would cost less still, but brings on the noisy state that `context_switch` describes.
            let executable = graph.instantiate(&helpers.stream)?;
            helpers.holding_stream(|| executable.launch(&helpers.stream))?;
        }
        self.read(spans.len())
    }

    /// Runs something that writes so many `pairs` of stamps, in the state that a sample of this kernel starts in.
    fn run_in_place_of(
        &mut self,
        kernel: usize,
        rounds: usize,
        cache: Cache,
        pairs: usize,
        enqueue: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<Vec<Vec<Micros>>> {
        let helpers = self.helpers;
        self.get_ready_for(cache)?;
        let graph = Graph::record(&helpers.recording, |stream| {
            self.prepare(Target::Kernel(kernel), cache, stream)?;
            enqueue(stream)
        })?;
        let executable = graph.instantiate(&helpers.stream)?;
        let round = |_| {
            self.observer.step(Step::Launching(Target::Kernel(kernel)));
            helpers.holding_stream(|| executable.launch(&helpers.stream))?;
            self.read(pairs)
        };
        (0..rounds).map(round).collect()
    }

    /// The time between each of the first pairs of stamps.
    fn read(&self, pairs: usize) -> Result<Vec<Micros>> {
        self.helpers.wait()?;
        let mut stamps = vec![0; 2 * pairs];
        self.helpers.stamps.region().read_into(&mut stamps)?;
        Ok(stamps
            .as_chunks()
            .0
            .iter()
            .map(|&[start, end]| Micros(end.saturating_sub(start) as f64 / 1e3))
            .collect())
    }

    /// The GPU is idle when the host starts, so all of the host's time counts, and so does work on any stream.
    fn run_outside_graphs(&self, span: TimedSpan, cache: Cache) -> Result<()> {
        let HelperKernels { stream, stamps, .. } = self.helpers;
        self.prepare(span.target, cache, stream)?;
        self.helpers.start_stamp(stamps.region().address).launch(stream)?;
        self.helpers.wait()?;
        (0..span.launches).try_for_each(|_| self.targets.launch(span.target, stream))?;
        CurrentContext::synchronize().context("running")?;
        self.helpers.end_stamp(stamps.region().address + size_of::<u64>() as u64).launch(stream)
    }

    fn prepare(&self, target: Target, cache: Cache, stream: &Stream) -> Result<()> {
        self.targets.reset(target, stream)?;
        match (cache, &self.rotation) {
            (Cache::Rotate, Some(rotation)) => rotation.lead_in(target, self.helpers, stream),
            (Cache::Cold, _) => self.helpers.evict(stream),
            _ => Ok(()),
        }
    }

    fn enqueue(&self, span: TimedSpan, cache: Cache, stamps: u64, stream: &Stream) -> Result<()> {
        self.prepare(span.target, cache, stream)?;
        self.helpers.start_stamp(stamps).launch(stream)?;
        for _ in 0..span.launches {
            if span.target == Target::Floor {
                self.helpers.floor.enqueue(stream)?
            } else {
                self.targets.enqueue(span.target, stream)?
            }
        }
        self.helpers.end_stamp(stamps + size_of::<u64>() as u64).launch(stream)
    }
}

impl Timer for Stopwatch<'_> {
    fn time(&mut self, spans: &[TimedSpan], cache: Cache) -> Result<Vec<Micros>> {
        self.get_ready_for(cache)?;
        // Until a launch has been timed, nothing says how long several would take.
        let alone =
            self.one_at_a_time || self.targets.are_outside_graphs() || self.longest_launch == Micros(0.0);
        let mut times = Vec::with_capacity(spans.len());
        for part in spans.chunks(if alone { 1 } else { MOST_SPANS }) {
            times.extend(self.run(part, cache)?);
        }
        self.longest_launch =
            Micros(times.iter().fold(self.longest_launch.0, |longest, time| longest.max(time.0)));
        Ok(times)
    }

    fn time_each_launch(&mut self, kernel: usize, rounds: usize, cache: Cache) -> Result<Vec<Vec<Micros>>> {
        let helpers = self.helpers;
        let sequence =
            self.targets.sequence(kernel).filter(|(_, kernels)| (2..=MOST_SPANS).contains(kernels));
        let stamped = sequence.filter(|_| !self.targets.are_outside_graphs()).and_then(|(graph, kernels)| {
            Some((stamped(graph, helpers, helpers.stamps.region()).ok()?, kernels))
        });
        let Some((stamped, kernels)) = stamped else { return Ok(Vec::new()) };
        self.run_in_place_of(kernel, rounds, cache, kernels, |stream| stamped.enqueue(stream))
    }

    fn time_serialised(&mut self, kernel: usize, rounds: usize, cache: Cache) -> Result<Vec<Micros>> {
        let sequence = self.targets.sequence(kernel).filter(|&(_, kernels)| kernels > 1);
        let Some((graph, _)) = sequence.filter(|_| !self.targets.are_outside_graphs()) else {
            return Ok(Vec::new());
        };
        let mut serial = graph.copy()?;
        if !serial.serialise().unwrap_or(false) {
            return Ok(Vec::new());
        }
        let helpers = self.helpers;
        let stamps = helpers.stamps.region().address;
        let times = self.run_in_place_of(kernel, rounds, cache, 1, |stream| {
            helpers.start_stamp(stamps).launch(stream)?;
            serial.enqueue(stream)?;
            helpers.end_stamp(stamps + size_of::<u64>() as u64).launch(stream)
        })?;
        Ok(times.concat())
    }

    fn time_host(&mut self, kernel: usize, launches: usize) -> Result<Vec<Micros>> {
        self.targets.time_host(kernel, launches)
    }

    fn probe_clock(&mut self, duration: Micros) -> Result<ClockProbe> {
        self.helpers.probe_clock(duration)
    }

    fn tune(&mut self) -> Result<bool> {
        if self.helpers.tuning.get().is_some() {
            return Ok(false);
        }
        self.observer.step(Step::Preparing);
        Ok(self.helpers.tuning.set(tuned(self.helpers)?).is_ok())
    }

    fn hidden(&self) -> Micros {
        let tuning = self.helpers.tuning.get().filter(|_| !self.targets.are_outside_graphs());
        tuning.map(|tuning| tuning.hidden).unwrap_or_default()
    }

    fn since_quiet(&self) -> Option<Duration> {
        self.helpers.quiet_at.get().map(|at| at.elapsed())
    }

    fn found_quiet(&mut self) {
        self.helpers.quiet_at.set(Some(Instant::now()));
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn interrupted(&self) -> bool {
        self.observer.interrupted()
    }
}

/// Times a kernel of known duration, recorded as any candidate is.
fn tuned(helpers: &HelperKernels) -> Result<Tuning> {
    let mut tuning = Tuning { context_switch: ContextSwitch::new().ok(), hidden: Micros(0.0) };
    let cycles = (KNOWN_DURATION.0 * helpers.probe_clock(CLOCK_READING)?.mhz) as u32;
    let call = helpers.spin(cycles)?;
    let spin = Graph::record(&helpers.recording, |stream| call.launch(stream))?;
    tuning.steady()?;
    tuning.hidden = measure::measure_hidden(&mut Stopwatch::new(helpers, &Alone(&spin), &(), false), cycles)?;
    tuning.steady().map(|()| tuning)
}
