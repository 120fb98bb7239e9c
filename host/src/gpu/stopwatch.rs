//! The GPU's [`Timer`]: each timed launch sits between two timestamp kernels, in a graph behind a gate.
//!
//! Events would be simpler, but they are written across the host link, which makes them many times noisier.
//! Inside a graph, one kernel starts the next with no help from the host.

use std::ptr::null_mut;
use std::time::{Duration, Instant};

use cust::stream::Stream;
use cust::sys;
use serde::{Deserialize, Serialize};

use super::driver::Doing;
use super::memory::Memory;
use super::rig::Rig;
use crate::error::Result;
use crate::measure::{Arm, Slot, Timer, Watch};
use crate::results::Cache;
use crate::units::Micros;

/// Few enough that the GPU runs one graph while the host builds the next.
const SLOTS_IN_A_GRAPH: usize = 12;
const MOST_SLOTS: usize = 2048;

/// What the GPU is about to do, so that a crash or a hang can be laid at the right door.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Step {
    /// No user's kernel runs.
    Preparing,
    Launching(Arm),
    /// Several kernels run, for about this long.
    Sampling(Duration),
}

pub(crate) trait Observer {
    fn step(&self, _step: Step) {}

    fn interrupted(&self) -> bool {
        false
    }
}

impl Observer for () {}

/// The kernels that a stopwatch times.
pub(super) trait Arms {
    /// Enqueues whatever has to happen before `arm`, outside the timed span.
    fn reset(&self, arm: Arm, stream: &Stream) -> Result<()>;
    fn launch(&mut self, arm: Arm, stream: &Stream) -> Result<()>;
}

pub(super) struct Stopwatch<'a> {
    rig: &'a Rig,
    arms: &'a mut dyn Arms,
    observer: &'a dyn Observer,
    /// Runs each slot by itself, to find the kernel behind a failure.
    one_at_a_time: bool,
    stamps: Memory,
    longest_launch: Micros,
    start: Instant,
}

impl<'a> Stopwatch<'a> {
    pub fn new(
        rig: &'a Rig,
        arms: &'a mut dyn Arms,
        observer: &'a dyn Observer,
        one_at_a_time: bool,
    ) -> Result<Self> {
        let stamps = Memory::zeroed(MOST_SLOTS * 2 * size_of::<u64>())?;
        Ok(Self {
            rig,
            arms,
            observer,
            one_at_a_time,
            stamps,
            longest_launch: Micros(0.0),
            start: Instant::now(),
        })
    }

    fn run(&mut self, slots: &[Slot], cache: Cache) -> Result<Vec<Micros>> {
        self.observer.step(match slots {
            [only] => Step::Launching(only.arm),
            _ => Step::Sampling(Duration::from_secs_f64(self.longest_launch.0 * slots.len() as f64 / 1e6)),
        });
        let (rig, mut address) = (self.rig, self.stamps.region().address);
        for part in slots.chunks(SLOTS_IN_A_GRAPH) {
            let graph = Graph::record(&rig.recording, |stream| {
                for slot in part {
                    self.enqueue(*slot, cache, address, stream)?;
                    address += 2 * size_of::<u64>() as u64;
                }
                Ok(())
            })?;
            graph.submit(rig)?;
        }
        rig.wait()?;
        let mut stamps = vec![0; 2 * slots.len()];
        self.stamps.region().read_into(&mut stamps)?;
        Ok(stamps
            .as_chunks()
            .0
            .iter()
            .map(|&[start, end]| Micros(end.saturating_sub(start) as f64 / 1e3))
            .collect())
    }

    fn enqueue(&mut self, slot: Slot, cache: Cache, stamps: u64, stream: &Stream) -> Result<()> {
        self.arms.reset(slot.arm, stream)?;
        if cache == Cache::Cold {
            self.rig.evict.launch(stream)?;
        }
        self.rig.stamp(stamps).launch(stream)?;
        for _ in 0..slot.launches {
            if slot.arm == Arm::Floor {
                self.rig.empty.launch(stream)?
            } else {
                self.arms.launch(slot.arm, stream)?
            }
        }
        self.rig.stamp(stamps + size_of::<u64>() as u64).launch(stream)
    }
}

impl Timer for Stopwatch<'_> {
    fn time(&mut self, slots: &[Slot], cache: Cache) -> Result<Vec<Micros>> {
        // Until a launch has been timed, nothing says how long several would take.
        let alone = self.one_at_a_time || self.longest_launch == Micros(0.0);
        let mut times = Vec::with_capacity(slots.len());
        for part in slots.chunks(if alone { 1 } else { MOST_SLOTS }) {
            times.extend(self.run(part, cache)?);
        }
        self.longest_launch =
            Micros(times.iter().fold(self.longest_launch.0, |longest, time| longest.max(time.0)));
        Ok(times)
    }

    fn watch(&mut self, duration: Micros) -> Result<Watch> {
        self.rig.watch(duration)
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn interrupted(&self) -> bool {
        self.observer.interrupted()
    }
}

/// Launches that were recorded rather than run.
pub(super) struct Graph {
    recorded: sys::CUgraph,
    executable: sys::CUgraphExec,
}

impl Graph {
    pub fn record(stream: &Stream, enqueue: impl FnOnce(&Stream) -> Result<()>) -> Result<Self> {
        const ACTION: &str = "recording launches";
        let mut graph = Self { recorded: null_mut(), executable: null_mut() };
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is live, and the capture is ended whatever `enqueue` returns.
        unsafe { sys::cuStreamBeginCapture_v2(stream.as_inner(), mode) }.doing(ACTION)?;
        let enqueued = enqueue(stream);
        // SAFETY: as above.
        let ended = unsafe { sys::cuStreamEndCapture(stream.as_inner(), &mut graph.recorded) }.doing(ACTION);
        enqueued.and(ended).map(|()| graph)
    }

    pub fn is_empty(&self) -> Result<bool> {
        let mut nodes = 0;
        // SAFETY: with no array, the driver only counts.
        unsafe { sys::cuGraphGetNodes(self.recorded, null_mut(), &mut nodes) }.doing("counting launches")?;
        Ok(nodes == 0)
    }

    /// The graph is destroyed at once, so that the host does that work while the GPU is busy. Updating one
    /// executable would cost less still, but brings on the noisy state that [`super::neighbour`] describes.
    fn submit(mut self, rig: &Rig) -> Result<()> {
        const ACTION: &str = "launching a graph";
        // SAFETY: the graph and the stream are live. The driver keeps a running graph alive by itself.
        unsafe {
            sys::cuGraphInstantiateWithFlags(&mut self.executable, self.recorded, 0).doing(ACTION)?;
            sys::cuGraphUpload(self.executable, rig.stream.as_inner()).doing(ACTION)?;
            rig.gated(|| sys::cuGraphLaunch(self.executable, rig.stream.as_inner()).doing(ACTION))
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this owns both.
        unsafe {
            if !self.executable.is_null() {
                sys::cuGraphExecDestroy(self.executable);
            }
            if !self.recorded.is_null() {
                sys::cuGraphDestroy(self.recorded);
            }
        }
    }
}
