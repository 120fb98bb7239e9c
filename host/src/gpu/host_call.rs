//! Records a host function that a bench file names, from the library that it was compiled into.

use std::cell::{Cell, OnceCell};
use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::{Duration, Instant};

use cust::context::CurrentContext;
use cust::stream::Stream;
use cust::sys;
use rustix::fs::{MemfdFlags, memfd_create};

use super::driver::Context;
use super::graph::Graph;
use super::memory::Region;
use super::nodes::Node;
use super::record::{HostTime, NotRecorded, Recorder, Recording};
use super::stopwatch::Step;
use crate::base::error::{Error, Result};
use crate::base::module::{HOST_ENTRY, Module};
use crate::plan::{HostCall, Launch, LaunchShape, Part, PartOf, Value};
use crate::results::FirstLaunch;

/// The stream that code built with `--default-stream per-thread` uses when it names none.
const PER_THREAD: sys::CUstream = std::ptr::without_provenance_mut(2);

const UNRECORDABLE: &str = "it waits, allocates, copies host memory or uses a stream of its own";

/// Takes a pointer to each argument, and gives null or what went wrong.
type Entry = unsafe extern "C" fn(*const *const c_void) -> *const c_char;

/// One loaded copy of a library, with static variables of its own. It is never unloaded.
pub(super) struct HostFunction {
    entry: Entry,
    /// Joins the function's stream to ours.
    event: sys::CUevent,
    /// Known once it has been tried.
    is_recordable: Cell<Option<bool>>,
    /// How long it took to return.
    last_call: Rc<Cell<Duration>>,
}

impl HostFunction {
    pub fn load(library: &Module) -> Result<Self> {
        let unloadable =
            |cause: &dyn std::fmt::Display| Error::Gpu(format!("loading {}: {cause}", library.origin));
        let mut file =
            File::from(memfd_create("warpwatch", MemfdFlags::CLOEXEC).map_err(|cause| unloadable(&cause))?);
        file.write_all(library.image.bytes()).map_err(|cause| unloadable(&cause))?;
        // The loader knows a library by its path, so the descriptor must stay taken.
        let path = format!("/proc/self/fd/{}", file.into_raw_fd());
        let mut event = null_mut();
        // SAFETY: this is the user's own code, in a process that exists to run it. The entry's type is the wrapper's.
        unsafe {
            let library = Box::leak(Box::new(
                libloading::Library::new(&path).map_err(|cause| unloadable(&reason(&cause)))?,
            ));
            let entry = *library.get::<Entry>(HOST_ENTRY).map_err(|cause| unloadable(&reason(&cause)))?;
            sys::cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)
                .context("making an event")?;
            Ok(Self { entry, event, is_recordable: Cell::new(None), last_call: Rc::default() })
        }
    }

    /// What the function launches follows what `stream` holds, and `stream` waits for it.
    fn enqueue(&self, name: &str, args: &[Vec<u8>], stream: &Stream) -> Result<()> {
        let action = format!("calling {name}");
        let pointers: Vec<_> = args.iter().map(|arg| arg.as_ptr().cast()).collect();
        // SAFETY: the event and both streams are live, and the wrapper was compiled for arguments of these sizes.
        unsafe {
            let join = |first, then| {
                sys::cuEventRecord(self.event, first).context(&action)?;
                sys::cuStreamWaitEvent(then, self.event, 0).context(&action)
            };
            join(stream.as_inner(), PER_THREAD)?;
            let start = Instant::now();
            let problem = (self.entry)(pointers.as_ptr());
            self.last_call.set(start.elapsed());
            let joined = join(PER_THREAD, stream.as_inner());
            if problem.is_null() {
                joined
            } else {
                Err(Error::Gpu(format!("{action}: {}", CStr::from_ptr(problem).to_string_lossy())))
            }
        }
    }
}

/// The loader's own words are in the error's source.
fn reason(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or(error.to_string(), ToString::to_string)
}

pub(super) fn record<'a>(
    launch: &'a Launch,
    call: &'a HostCall,
    recorder: &mut Recorder,
) -> Result<Recording<'a>, NotRecorded> {
    let args = call.args.iter().map(|arg| recorder.buffers.resolve(arg)).collect::<Result<Vec<_>>>()?;
    // A crash in host code is this candidate's.
    recorder.observer.step(Step::Launching(recorder.target));
    let (function, is_first_use) = recorder.modules.host_function(call.library, &args)?;
    let enqueue = {
        let function = Rc::clone(&function);
        move |stream: &Stream| function.enqueue(&call.function, &args, stream)
    };
    if is_first_use {
        recorder.buffers.restore(&recorder.helpers.stream)?;
        enqueue(&recorder.helpers.stream)?;
        CurrentContext::synchronize().context("running")?;
    }
    let is_worth_trying =
        function.is_recordable.get() != Some(false) && !recorder.modules.is_unrecordable(call.library);
    let captured = if is_worth_trying {
        capture(call, &enqueue, function.is_recordable.get().is_none(), recorder)?
    } else {
        None
    };
    function.is_recordable.set(Some(captured.is_some()));
    recorder.observer.step(Step::Preparing);

    let mut recording = Recording {
        direct: Box::new(enqueue),
        host_time: HostTime::Part(Rc::clone(&function.last_call)),
        graph: None,
        unrecordable: captured.is_none().then(|| UNRECORDABLE.into()),
        returns: None,
        executable: OnceCell::new(),
        given: recorder.given(launch),
        variables: Vec::new(),
        launches: Vec::new(),
        first_use: is_first_use.then(FirstLaunch::default),
    };
    if let Some((graph, nodes)) = captured {
        let named: Vec<_> =
            recorder.buffers.all.iter().map(|each| (each.spec.name.clone(), each.live)).collect();
        let described =
            |node: &Node| Some(LaunchShape { args: as_values(node.args(), &named), ..node.shape()? });
        recording.launches = nodes.iter().filter_map(described).collect();
        // A graph that allocates in stream order can't be another's child, so each sample records it anew.
        recording.graph = Some(Rc::new(graph)).filter(|_| !nodes.contains(&Node::Other));
    }
    if launch.replaces_a_calls_kernel() {
        let (PartOf::Call { kernel: Some(kernel), .. }, Some(graph)) = (&launch.part_of, &recording.graph)
        else {
            let reason = "a launch can't be changed in a function that allocates or isn't timed as a graph";
            return Err(Error::Gpu(reason.into()).into());
        };
        let (rewritten, _) = recorder.prepare(launch, &mut recording.variables)?;
        let graph = graph.with_kernel_replaced(*kernel, rewritten, launch.shared_bytes)?;
        let executable = graph.instantiate(&recorder.helpers.stream)?;
        recording.direct = Box::new(move |stream| executable.launch(stream));
        recording.graph = Some(Rc::new(graph));
    }
    Ok(recording)
}

/// None if a graph wouldn't do all that the function does. Only a `first` attempt looks for work that it left out.
fn capture(
    call: &HostCall,
    enqueue: &impl Fn(&Stream) -> Result<()>,
    first: bool,
    recorder: &Recorder,
) -> Result<Option<(Graph, Vec<Node>)>> {
    let helpers = recorder.helpers;
    let watched = || {
        recorder
            .buffers
            .all
            .iter()
            .filter(|buffer| first && (buffer.spec.fill.is_none() || buffer.spec.output))
    };
    let checksums = || watched().map(|buffer| helpers.checksum(buffer.live)).collect::<Result<Vec<_>>>();
    // Work on a stream of its own runs at once, with no error, and shows only by what it writes.
    watched().try_for_each(|buffer| buffer.live.fill(0))?;
    let before = checksums()?;
    // A function that checks its calls may end the process when one is refused.
    recorder.observer.step(Step::Recording(call.library));
    let graph = Graph::record(&helpers.recording, enqueue);
    CurrentContext::synchronize().context("running")?;
    let Ok(graph) = graph else { return Ok(None) };
    let nodes = graph.nodes()?;
    let has_work = nodes.iter().any(|node| *node != Node::Empty);
    Ok((has_work && !nodes.iter().any(Node::copies_host_memory) && checksums()? == before)
        .then_some((graph, nodes)))
}

/// With the addresses that lie in one of these buffers named.
pub(super) fn as_values(args: &[Vec<u8>], buffers: &[(String, Region)]) -> Vec<Value> {
    let inside = |bytes: &[u8]| {
        let address = u64::from_le_bytes(bytes.try_into().ok()?);
        let (name, region) = buffers.iter().find(|(_, region)| region.holds(address))?;
        Some(Part::Inside { buffer: name.clone(), offset: address - region.address })
    };
    let part = |bytes: &[u8]| inside(bytes).unwrap_or_else(|| Part::Bytes(bytes.into()));
    args.iter().map(|arg| Value(arg.chunks(size_of::<u64>()).map(part).collect())).collect()
}
