//! A library user's closure, and what it was recorded as.

use std::cell::RefCell;
use std::rc::Rc;

use cust::error::CudaResult;
use cust::stream::Stream;

use crate::base::error::{Error, Result};
use crate::base::module::ModuleId;
use crate::gpu::driver::{self, Context};
use crate::gpu::launch::{Function, Graph, Node};

const CURE: &str = "a closure must launch on the stream that it is given, and neither wait nor allocate";
/// A closure that records the same this many times running is taken to do so always.
const RECORDINGS: usize = 3;

pub(crate) type Launcher<'a> = Box<dyn FnMut(&Stream) -> CudaResult<()> + 'a>;

pub(crate) struct Closure<'a> {
    name: String,
    launch: RefCell<Launcher<'a>>,
    /// None unless it records the same each time.
    pub graph: Option<Rc<Graph>>,
    /// Those of its first recording.
    pub nodes: Vec<Node>,
    /// For each kernel that it launches.
    pub code: Vec<Option<ModuleId>>,
}

impl<'a> Closure<'a> {
    /// Nothing runs on `stream`. A closure that can't be recorded is the caller's mistake.
    pub fn record(name: &str, launch: Launcher<'a>, stream: &Stream) -> Result<Self> {
        let mut closure = Self {
            name: name.into(),
            launch: launch.into(),
            graph: None,
            nodes: Vec::new(),
            code: Vec::new(),
        };
        let record = || {
            Graph::record(stream, |stream| closure.enqueue(stream))
                .map_err(|cause| Error::Input(format!("{cause}; {CURE}")))
        };
        let graph = record()?;
        let nodes = graph.nodes()?;
        if nodes.is_empty() {
            return Err(Error::Input(format!("{name} launched nothing on its stream; {CURE}")));
        }
        let mut repeats = nodes.iter().all(Node::is_fully_known);
        for _ in 1..RECORDINGS {
            repeats = repeats && record()?.nodes()? == nodes;
        }
        closure.graph = repeats.then(|| graph.into());
        closure.nodes = nodes;
        Ok(closure)
    }

    pub fn enqueue(&self, stream: &Stream) -> Result<()> {
        driver::users_calls(|| self.launch.borrow_mut()(stream)).context(&format!("launching {}", self.name))
    }

    /// The symbol of each kernel of its first recording.
    pub fn symbols(&self) -> Vec<Option<String>> {
        self.nodes.iter().filter_map(Node::function).map(Function::name).collect()
    }
}
