//! Turns a candidate into a graph. Nothing after this stage knows where a candidate came from.

use std::cell::OnceCell;

use cust::stream::Stream;

use super::buffers::{Buffers, LiveBuffer};
use super::graph::{Executable, Graph};
use super::helper_kernels::HelperKernels;
use super::memory::{Memory, Region};
use super::modules::{LoadedKernel, LoadedModules};
use super::nodes::Node;
use super::program::Call;
use crate::base::error::{Error, Result};
use crate::check::Given;
use crate::plan::{Contents, Launch, LaunchShape, Work};
use crate::results::{Device, FirstLaunch};

pub(crate) trait Record: Work {
    fn record<'a>(&'a self, recorder: &mut Recorder) -> Result<Recording<'a>, NotRecorded>;
}

/// What recording draws on.
pub(crate) struct Recorder<'a> {
    pub(super) device: &'a Device,
    pub(super) helpers: &'a HelperKernels,
    pub(super) modules: &'a mut LoadedModules,
    pub(super) buffers: &'a mut Buffers,
}

/// Why a candidate is out of the running before it has been launched.
pub(crate) enum NotRecorded {
    /// Its configuration breaks this limit.
    Refused(String),
    Failed(Error),
    /// It isn't work that can be timed at all, which ends the comparison.
    Unfit(Error),
}

impl From<Error> for NotRecorded {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) type Enqueue<'a> = Box<dyn Fn(&Stream) -> Result<()> + 'a>;

/// A candidate that is ready to run.
pub(crate) struct Recording<'a> {
    /// Launches it as a program would.
    pub(super) direct: Enqueue<'a>,
    /// None if it may do something else each time, so that every sample has to record it anew.
    pub(super) graph: Option<Graph>,
    /// The graph, once it has been launched by itself.
    pub(super) executable: OnceCell<Executable>,
    /// For each buffer.
    pub(super) given: Vec<Given>,
    /// Variables, and what each is set to before a launch.
    pub(super) variables: Vec<(Region, Memory)>,
    pub launches: Vec<LaunchShape>,
    /// The compile and load times, if this is the kernel's first use.
    pub first_use: Option<FirstLaunch>,
}

impl Record for Launch {
    fn record<'a>(&'a self, recorder: &mut Recorder) -> Result<Recording<'a>, NotRecorded> {
        let Recorder { device, helpers, modules, buffers } = recorder;
        let LoadedKernel { program, function, first_use } = modules.kernel(self.module, &self.entry)?;
        if let Some(limit) = function.admit(self.block, self.shared_bytes, device.shared_bytes_per_block)? {
            return Err(NotRecorded::Refused(limit));
        }
        let mut variables = Vec::new();
        for symbol in &self.symbols {
            let contents = match &symbol.contents {
                Contents::Value(value) => Memory::holding(&buffers.resolve(value)?)?,
                Contents::Buffer(name) => Memory::copy_of(buffers.find(name)?.live, &helpers.stream)?,
            };
            variables.push((program.variable(&symbol.name)?, contents));
        }
        let call = Call::of(function, self, buffers)?;
        let graph = Graph::record(&helpers.recording, |stream| call.launch(stream))?;
        let shapes = graph.nodes()?.iter().filter_map(Node::shape).collect::<Vec<_>>();
        let given = |buffer: &LiveBuffer| match &buffer.spec.name {
            name if self.copies(name) => Given::AsCopy,
            name if self.uses(name) => Given::Itself,
            _ => Given::Not,
        };
        Ok(Recording {
            executable: OnceCell::new(),
            given: buffers.all.iter().map(given).collect(),
            direct: Box::new(move |stream| call.launch(stream)),
            graph: Some(graph),
            variables,
            launches: shapes
                .into_iter()
                .map(|shape| LaunchShape { entry: Some(self.entry.clone()), ..shape })
                .collect(),
            first_use,
        })
    }
}
