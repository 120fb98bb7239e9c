//! A candidate that is ready to run, whatever its work was.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use cust::stream::Stream;

use super::external::Returns;
use crate::base::error::Result;
use crate::base::units::Bytes;
use crate::check::Given;
use crate::gpu::buffers::{Buffers, LiveBuffer};
use crate::gpu::launch::{Executable, Graph};
use crate::gpu::memory::{Memory, Region};
use crate::measure::{Target, Traffic};
use crate::plan::{LaunchShape, Unrecordable};
use crate::results::FirstLaunch;

pub(crate) type Enqueue = Box<dyn Fn(&Stream) -> Result<()>>;

/// How to tell what a direct launch costs the host.
pub(crate) enum HostTime {
    Whole,
    /// The launch adds work of ours to the user's, and leaves here what the user's took.
    Part(Rc<Cell<Duration>>),
    /// The user has been promised that it isn't called again.
    Unknown,
}

pub(crate) struct Recording {
    /// Launches it as a program would.
    pub direct: Enqueue,
    pub host_time: HostTime,
    /// None if it may do something else each time, so that every sample has to record it anew.
    pub graph: Option<Rc<Graph>>,
    /// Why no graph can hold it. It is then timed between stamps that the host launches.
    pub unrecordable: Option<Unrecordable>,
    /// The graph, once it has been launched by itself.
    pub executable: OnceCell<Executable>,
    /// For each buffer.
    pub given: Vec<Given>,
    /// Variables, and what each is set to before a launch.
    pub variables: Vec<(Region, Memory)>,
    pub launches: Vec<LaunchShape>,
    /// The compile and load times, if this is the kernel's first use.
    pub first_use: Option<FirstLaunch>,
    /// Only a framework's function returns arrays of its own.
    pub returns: Option<Returns>,
}

impl Recording {
    /// With no graph yet.
    pub(super) fn new(direct: impl Fn(&Stream) -> Result<()> + 'static, given: Vec<Given>) -> Self {
        Self {
            direct: Box::new(direct),
            host_time: HostTime::Whole,
            graph: None,
            unrecordable: None,
            executable: OnceCell::new(),
            given,
            variables: Vec::new(),
            launches: Vec::new(),
            first_use: None,
            returns: None,
        }
    }

    /// A graph that has been changed, so that even a direct launch is of the graph.
    pub(super) fn of_graph(graph: Graph, given: Vec<Given>, stream: &Stream) -> Result<Self> {
        let executable = graph.instantiate(stream)?;
        Ok(Self { graph: Some(graph.into()), ..Self::new(move |stream| executable.launch(stream), given) })
    }

    pub fn given_buffers<'a>(
        &'a self,
        buffers: &'a Buffers,
    ) -> impl Iterator<Item = (&'a LiveBuffer, Given)> {
        buffers.all.iter().zip(self.given.iter().copied()).filter(|(_, given)| *given != Given::Not)
    }

    pub fn traffic(&self, buffers: &Buffers) -> Traffic {
        let size = |is_counted: fn(&LiveBuffer) -> bool| {
            let given = self.given_buffers(buffers).map(|(buffer, _)| buffer);
            Bytes(given.filter(|buffer| is_counted(buffer)).map(|buffer| buffer.live.len as u64).sum())
        };
        Traffic {
            given: size(|_| true),
            written: size(|buffer| buffer.spec.output || buffer.pristine.is_some()),
        }
    }
}

pub(crate) struct RecordedCandidate {
    pub full: Recording,
    pub reduced_work: Option<Recording>,
}

/// One for each of a comparison's candidates, with none for those that are left out.
#[derive(Default)]
pub(crate) struct Recordings(pub Vec<Option<RecordedCandidate>>);

impl Recordings {
    pub fn get(&self, target: Target) -> Option<&Recording> {
        match target {
            Target::Floor => None,
            Target::Kernel(index) => Some(&self.0[index].as_ref()?.full),
            Target::ReducedWork(index) => self.0[index].as_ref()?.reduced_work.as_ref(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (Target, &Recording)> {
        let targets = (0..self.0.len()).flat_map(|at| [Target::Kernel(at), Target::ReducedWork(at)]);
        targets.filter_map(|target| Some((target, self.get(target)?)))
    }

    /// If one can't be recorded, all are launched by the host, so that they share a floor.
    pub fn are_outside_graphs(&self) -> bool {
        self.all().any(|(_, recording)| recording.unrecordable.is_some())
    }
}
