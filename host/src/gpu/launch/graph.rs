//! CUDA graphs: work that was recorded rather than run.

use std::ptr::{from_mut, null, null_mut};

use cust::stream::Stream;
use cust::sys;

use super::kernel::{Call, Function};
use super::nodes::Node;
use crate::base::error::{Error, Result};
use crate::gpu::driver::{self, Context};
use crate::gpu::memory::Region;
use crate::plan::LaunchShape;

const RECORDING: &str = "recording launches";

pub(crate) struct Graph(sys::CUgraph);

/// A graph that is ready to launch. The driver keeps it alive while it runs, so it can be dropped at once.
pub(crate) struct Executable(sys::CUgraphExec);

struct Edge {
    from: sys::CUgraphNode,
    to: sys::CUgraphNode,
    /// A `CUgraphEdgeData`, which is all zeros for an ordinary edge.
    kind: u64,
}

/// Ends a recording whose closure panicked, so that the stream can be used again.
struct Abandon<'a>(&'a Stream);

impl Graph {
    pub fn record(stream: &Stream, enqueue: impl FnOnce(&Stream) -> Result<()>) -> Result<Self> {
        Self::begin_recording(stream)?;
        let abandon = Abandon(stream);
        let enqueued = enqueue(stream);
        std::mem::forget(abandon);
        enqueued.and(Self::end_recording(stream))
    }

    /// Until [`Self::end_recording`], nothing on the stream runs.
    pub fn begin_recording(stream: &Stream) -> Result<()> {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is live.
        unsafe { sys::cuStreamBeginCapture_v2(stream.as_inner(), mode) }.context(RECORDING)
    }

    pub fn end_recording(stream: &Stream) -> Result<Self> {
        let mut graph = null_mut();
        // SAFETY: the stream is live.
        unsafe { sys::cuStreamEndCapture(stream.as_inner(), &mut graph) }.context(RECORDING)?;
        Ok(Self(graph))
    }

    /// Adds a copy of this graph, as a child, to the one that `stream` is recording.
    pub fn enqueue(&self, stream: &Stream) -> Result<()> {
        const REPLACE: u32 = 1;
        let stream = stream.as_inner();
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let mut parent = null_mut();
        let mut before = null();
        let mut count = 0;
        let mut child = null_mut();
        // SAFETY: the driver's list of the nodes before stays valid until the next call on the stream.
        unsafe {
            sys::cuStreamGetCaptureInfo_v2(
                stream,
                &mut status,
                null_mut(),
                &mut parent,
                &mut before,
                &mut count,
            )
            .context(RECORDING)?;
            sys::cuGraphAddChildGraphNode(&mut child, parent, before, count, self.0).context(RECORDING)?;
            sys::cuStreamUpdateCaptureDependencies(stream, &mut child, 1, REPLACE).context(RECORDING)
        }
    }

    /// In the order of their recording.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        // SAFETY: the nodes are this graph's.
        self.handles()?.into_iter().map(|node| unsafe { Node::read(node) }).collect()
    }

    /// Each kernel's launch, with the addresses that lie in one of `places` given by its name.
    pub fn shapes(&self, places: &[(String, Region)]) -> Result<Vec<LaunchShape>> {
        let edges = self.programmatic_edges()?;
        let nodes = self.handles()?.into_iter().zip(self.nodes()?);
        let shape = |(handle, node): (_, Node)| {
            Some(LaunchShape {
                is_programmatic: edges.iter().any(|edge| edge.to == handle),
                ..node.shape(places)?
            })
        };
        Ok(nodes.filter_map(shape).collect())
    }

    /// A copy, in which each address for which `moved` gives another is replaced.
    pub fn relocated(&self, moved: impl Fn(u64) -> Option<u64>) -> Result<Self> {
        let copy = self.copy()?;
        // SAFETY: the nodes are the copy's.
        copy.handles()?.into_iter().try_for_each(|node| unsafe { Node::relocate(node, &moved) })?;
        Ok(copy)
    }

    /// A copy whose kernel of that number has other code, with the same arguments.
    pub fn with_kernel_replaced(&self, number: usize, function: Function, shared_bytes: u32) -> Result<Self> {
        let (copy, kernels) = self.copy_with_kernels()?;
        let changed = || Error::gpu("replacing a graph's kernel: it launches other kernels now");
        // SAFETY: the node is the copy's, and the new code takes the old one's parameters.
        unsafe { Node::replace_code(*kernels.get(number).ok_or_else(changed)?, function, shared_bytes) }?;
        Ok(copy)
    }

    pub fn copy(&self) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the graph is live.
        unsafe { sys::cuGraphClone(&mut handle, self.0) }.context("copying a graph")?;
        Ok(Self(handle))
    }

    /// A copy needn't list its nodes in the original's order.
    pub fn copy_with_kernels(&self) -> Result<(Self, Vec<sys::CUgraphNode>)> {
        let copy = self.copy()?;
        let in_copy = |original| {
            let mut node = null_mut();
            // SAFETY: the node is this graph's, of which the other is a copy.
            unsafe { sys::cuGraphNodeFindInClone(&mut node, original, copy.raw()) }
                .context("copying a graph")
                .map(|()| node)
        };
        let kernels = self.kernels()?.into_iter().map(in_copy).collect::<Result<_>>()?;
        Ok((copy, kernels))
    }

    /// In the order of their recording.
    pub fn kernels(&self) -> Result<Vec<sys::CUgraphNode>> {
        let nodes = self.handles()?.into_iter().zip(self.nodes()?);
        Ok(nodes.filter(|(_, node)| matches!(node, Node::Kernel(_))).map(|(handle, _)| handle).collect())
    }

    /// Adds a launch, with no attributes.
    ///
    /// # Safety
    /// The nodes that it comes `after` are this graph's.
    pub unsafe fn add_kernel(&self, call: &Call, after: &[sys::CUgraphNode]) -> Result<sys::CUgraphNode> {
        let mut args = call.pointers();
        let params = sys::CUDA_KERNEL_NODE_PARAMS {
            func: call.function.raw(),
            gridDimX: call.grid.0[0],
            gridDimY: call.grid.0[1],
            gridDimZ: call.grid.0[2],
            blockDimX: call.block.0[0],
            blockDimY: call.block.0[1],
            blockDimZ: call.block.0[2],
            sharedMemBytes: call.shared_bytes,
            kernelParams: args.as_mut_ptr().cast(),
            extra: null_mut(),
        };
        let mut node = null_mut();
        let earlier = if after.is_empty() { std::ptr::null() } else { after.as_ptr() };
        // SAFETY: passed on from the caller. The driver copies the description.
        unsafe { sys::cuGraphAddKernelNode(&mut node, self.0, earlier, after.len(), &params) }
            .context("adding to a graph")?;
        Ok(node)
    }

    /// Makes each launch wait for the end of those before it, which a programmatic launch doesn't. False if all did.
    pub fn serialise(&mut self) -> Result<bool> {
        const ACTION: &str = "keeping a graph's launches from overlapping";
        let mut edges = self.programmatic_edges()?;
        for Edge { from, to, kind } in &mut edges {
            // SAFETY: the edge is one of this graph's.
            unsafe {
                let ends = [from_mut(from), from_mut(to)];
                driver::cuGraphRemoveDependencies_v2(
                    self.0.cast(),
                    ends[0].cast(),
                    ends[1].cast(),
                    from_mut(kind).cast(),
                    1,
                )
                .context(ACTION)?;
                sys::cuGraphAddDependencies(self.0, from, to, 1).context(ACTION)?;
            }
        }
        Ok(!edges.is_empty())
    }

    fn programmatic_edges(&self) -> Result<Vec<Edge>> {
        let graph = self.0.cast();
        let mut count = 0;
        // SAFETY: with no arrays, the driver only counts. One from before CUDA 12.3 lacks the call, and such edges too.
        let counted =
            unsafe { driver::cuGraphGetEdges_v2(graph, null_mut(), null_mut(), null_mut(), &mut count) };
        if counted != 0 || count == 0 {
            return Ok(Vec::new());
        }
        let mut from: Vec<sys::CUgraphNode> = vec![null_mut(); count];
        let mut to = from.clone();
        let mut kinds = vec![0u64; count];
        let arrays = [from.as_mut_ptr().cast(), to.as_mut_ptr().cast(), kinds.as_mut_ptr().cast()];
        // SAFETY: there is room for `count` edges.
        unsafe { driver::cuGraphGetEdges_v2(graph, arrays[0], arrays[1], arrays[2], &mut count) }
            .context("listing a graph's edges")?;
        let edges = (0..count).map(|at| Edge { from: from[at], to: to[at], kind: kinds[at] });
        Ok(edges.filter(|edge| edge.kind != 0).collect())
    }

    pub fn raw(&self) -> sys::CUgraph {
        self.0
    }

    pub fn handles(&self) -> Result<Vec<sys::CUgraphNode>> {
        const ACTION: &str = "listing a graph's launches";
        let mut count = 0;
        // SAFETY: with no array, the driver only counts.
        unsafe { sys::cuGraphGetNodes(self.0, null_mut(), &mut count) }.context(ACTION)?;
        let mut nodes = vec![null_mut(); count];
        if count > 0 {
            // SAFETY: there is room for `count` nodes.
            unsafe { sys::cuGraphGetNodes(self.0, nodes.as_mut_ptr(), &mut count) }.context(ACTION)?;
        }
        Ok(nodes)
    }

    /// Also uploads it, in `stream`'s order, so that launching it costs as little as it can.
    pub fn instantiate(&self, stream: &Stream) -> Result<Executable> {
        const ACTION: &str = "preparing a graph";
        let mut handle = null_mut();
        // SAFETY: the graph is live.
        unsafe { sys::cuGraphInstantiateWithFlags(&mut handle, self.0, 0) }.context(ACTION)?;
        let executable = Executable(handle);
        // SAFETY: both are live.
        unsafe { sys::cuGraphUpload(executable.0, stream.as_inner()) }.context(ACTION)?;
        Ok(executable)
    }
}

impl Executable {
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are live.
        unsafe { sys::cuGraphLaunch(self.0, stream.as_inner()) }.context("launching a graph")
    }
}

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        Graph::end_recording(self.0).ok();
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this owns the graph.
        unsafe { sys::cuGraphDestroy(self.0) };
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: this owns the executable.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}
