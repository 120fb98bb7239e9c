//! The GPU's [`LoopTimer`]: a candidate's work back to back on its own buffers, as a program repeats it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use cust::context::CurrentContext;
use cust::stream::Stream;
use gpu_kernels::timing::MOST_SMS;

use crate::base::error::{Error, Result};
use crate::base::units::Micros;
use crate::gpu::buffers::Buffers;
use crate::gpu::driver::Context;
use crate::gpu::helpers::HelperKernels;
use crate::gpu::launch::{Executable, Graph};
use crate::gpu::observer::{Observer, Step};
use crate::gpu::record::{Recording, Recordings};
use crate::measure::{LoopTimer, Replays, Target};

/// One graph holds this many runs, unless that would make it of more launches than this.
const MOST_RUNS_IN_A_GRAPH: usize = 32;
const MOST_LAUNCHES_IN_A_GRAPH: usize = 256;

pub(crate) struct Loops<'a> {
    helpers: &'a HelperKernels,
    buffers: &'a Buffers,
    recordings: &'a Recordings,
    observer: &'a dyn Observer,
    /// By the kernel, and the runs that it holds.
    batches: HashMap<(usize, usize), Executable>,
    start: Instant,
}

impl<'a> Loops<'a> {
    pub fn new(
        helpers: &'a HelperKernels,
        buffers: &'a Buffers,
        recordings: &'a Recordings,
        observer: &'a dyn Observer,
    ) -> Self {
        Self { helpers, buffers, recordings, observer, batches: HashMap::new(), start: Instant::now() }
    }

    /// Sets everything back, and waits for that.
    fn begin(&self, kernel: usize) -> Result<&'a Recording> {
        let recording =
            self.recordings.get(Target::Kernel(kernel)).ok_or_else(|| Error::gpu("a kernel is missing"))?;
        recording.set_variables(&self.helpers.stream)?;
        self.buffers.restore(&self.helpers.stream)?;
        self.helpers.wait()?;
        self.observer.step(Step::Launching(Target::Kernel(kernel)));
        Ok(recording)
    }

    /// A program's loop lets its floats run on. Integers and variables may be counters or indices, which would leave
    /// their bounds, so those are set back between runs.
    fn between_runs(&self, recording: &Recording, stream: &Stream) -> Result<()> {
        recording.set_variables(stream)?;
        self.buffers.restored_integers().try_for_each(|buffer| buffer.restore(stream))
    }

    fn call(&self, recording: &Recording, calls: usize) -> Result<()> {
        let stream = &self.helpers.stream;
        if recording.variables.is_empty() && self.buffers.restored_integers().next().is_none() {
            return recording.repeat(stream, calls);
        }
        (0..calls).try_for_each(|_| {
            recording.repeat(stream, 1)?;
            self.between_runs(recording, stream)
        })
    }

    fn end(&self) -> Result<()> {
        // A function may have streams of its own.
        CurrentContext::synchronize().context("running")
    }

    fn batch(&mut self, kernel: usize, recording: &Recording, graph: &Graph, runs: usize) -> Result<()> {
        if !self.batches.contains_key(&(kernel, runs)) {
            let batch = Graph::record(&self.helpers.recording, |stream| {
                (0..runs).try_for_each(|_| {
                    graph.enqueue(stream).and_then(|()| self.between_runs(recording, stream))
                })
            })?;
            self.batches.insert((kernel, runs), batch.instantiate(&self.helpers.stream)?);
        }
        Ok(())
    }
}

impl LoopTimer for Loops<'_> {
    fn time_calls(&mut self, kernel: usize, calls: usize) -> Result<Micros> {
        let recording = self.begin(kernel)?;
        let start = Instant::now();
        self.call(recording, calls)?;
        self.end()?;
        let took = start.elapsed();
        self.observer.step(Step::Preparing);
        Ok(took.into())
    }

    fn time_replays(&mut self, kernel: usize, mut runs: usize) -> Result<Replays> {
        let helpers = self.helpers;
        let stream = &helpers.stream;
        let slots = helpers.stamps.region().part(0..2 * MOST_SMS as usize * size_of::<[u64; 2]>());
        slots.fill(0)?;
        let [before, after] =
            [0, slots.len as u64 / 2].map(|offset| helpers.stamp_clocks(slots.address + offset));
        let recording = self.begin(kernel)?;
        if let Some(graph) = &recording.graph {
            let most =
                (MOST_LAUNCHES_IN_A_GRAPH / recording.launches.len().max(1)).clamp(1, MOST_RUNS_IN_A_GRAPH);
            let batches = runs.div_ceil(most);
            let size = runs.div_ceil(batches);
            self.batch(kernel, recording, graph, size)?;
            let batch = &self.batches[&(kernel, size)];
            helpers.holding_stream(|| before?.launch(stream).and_then(|()| batch.launch(stream)))?;
            (1..batches).try_for_each(|_| batch.launch(stream))?;
            runs = batches * size;
        } else {
            before?.launch(stream)?;
            helpers.wait()?;
            self.call(recording, runs)?;
            self.end()?;
        }
        after?.launch(stream)?;
        self.end()?;
        self.observer.step(Step::Preparing);
        let mut stamps = vec![[0u64; 2]; 2 * MOST_SMS as usize];
        slots.read_into(stamps.as_flattened_mut())?;
        let (before, after) = stamps.split_at(MOST_SMS as usize);
        Ok(replays(before, after, runs))
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn interrupted(&self) -> bool {
        self.observer.interrupted()
    }
}

/// Each stamp is an SM's time and cycle count, or zeros if it got no block. SMs count their cycles apart.
fn replays(before: &[[u64; 2]], after: &[[u64; 2]], runs: usize) -> Replays {
    let first_ns =
        |stamps: &[[u64; 2]]| stamps.iter().map(|[ns, _]| *ns).filter(|&ns| ns > 0).min().unwrap_or_default();
    let on_both = before.iter().zip(after).filter(|(start, end)| start[0] > 0 && end[0] > start[0]);
    let clocks =
        on_both.map(|(start, end)| end[1].wrapping_sub(start[1]) as f64 / (end[0] - start[0]) as f64 * 1e3);
    Replays {
        each: Micros(first_ns(after).saturating_sub(first_ns(before)) as f64 / 1e3 / runs as f64),
        mhz: clocks.reduce(f64::max),
    }
}
