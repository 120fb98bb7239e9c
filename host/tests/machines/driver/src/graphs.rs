//! Graphs, whose nodes can be read, cloned, changed and launched.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::state::{Code, Handle, Result, Table, giving, in_context};
use crate::work::{Copy3d, Memset, Shape, Work};

#[derive(Clone)]
struct Node {
    graph: Handle,
    work: Work,
    after: Vec<Handle>,
    cloned_from: Option<Handle>,
}

#[derive(Default)]
pub struct Graphs {
    graphs: Table<Vec<Handle>>,
    nodes: Table<Node>,
    executables: Table<Work>,
}

impl Graphs {
    pub fn create(&mut self) -> Handle {
        self.graphs.add(Vec::new())
    }

    pub fn nodes_of(&mut self, graph: Handle) -> Result<Vec<Handle>> {
        self.graphs.get(graph).cloned()
    }

    pub fn add_node(&mut self, graph: Handle, work: Work, after: &[Handle]) -> Result<Handle> {
        let node = self.nodes.add(Node { graph, work, after: Vec::new(), cloned_from: None });
        self.graphs.get(graph)?.push(node);
        after.iter().try_for_each(|&earlier| self.add_edge(earlier, node))?;
        Ok(node)
    }

    fn add_edge(&mut self, from: Handle, to: Handle) -> Result {
        let graph = self.nodes.get(from)?.graph;
        let node = self.nodes.get(to)?;
        if node.graph != graph || node.after.contains(&from) {
            return Err(Code::InvalidValue);
        }
        node.after.push(from);
        Ok(())
    }

    /// These nodes and all that they depend on, each after its dependencies.
    pub fn leading_to(&mut self, last: &[Handle]) -> Result<Vec<Handle>> {
        let mut order = Vec::new();
        let mut seen = BTreeSet::new();
        let mut pending = Vec::from_iter(last.iter().rev().map(|&node| (node, false)));
        while let Some((node, is_ready)) = pending.pop() {
            if is_ready {
                order.push(node);
            } else if seen.insert(node) {
                pending.push((node, true));
                pending.extend(self.nodes.get(node)?.after.iter().map(|&earlier| (earlier, false)));
            }
        }
        Ok(order)
    }

    /// A copy of its work, which later changes don't reach.
    fn snapshot(&mut self, graph: Handle) -> Result<Work> {
        let nodes = self.nodes_of(graph)?;
        let order = self.leading_to(&nodes)?;
        let work = order.into_iter().map(|node| Ok(self.nodes.get(node)?.work.clone()));
        Ok(Work::Graph(work.collect::<Result<Arc<_>>>()?))
    }

    fn those_of(&mut self, graph: Handle, is_wanted: impl Fn(&Node) -> bool) -> Result<Vec<Handle>> {
        let mut nodes = self.nodes_of(graph)?;
        nodes.retain(|&node| self.nodes.get(node).is_ok_and(|node| is_wanted(node)));
        Ok(nodes)
    }

    fn replace(&mut self, node: Handle, work: Work) -> Result {
        let own = &mut self.nodes.get(node)?.work;
        if std::mem::discriminant(own) != std::mem::discriminant(&work) {
            return Err(Code::InvalidValue);
        }
        *own = work;
        Ok(())
    }
}

/// # Safety
/// There are `count` of them. If that is none, `first` may be null.
pub unsafe fn list(first: *const Handle, count: usize) -> Vec<Handle> {
    // SAFETY: passed on from the caller.
    (0..count).map(|at| unsafe { *first.add(at) }).collect()
}

/// With no array, it only counts.
fn listing(
    out: *mut Handle,
    count: &mut usize,
    find: impl FnOnce(&mut Graphs) -> Result<Vec<Handle>>,
) -> u32 {
    let room = *count;
    giving(count, |gpu| {
        let nodes = find(&mut gpu.graphs)?;
        if out.is_null() {
            return Ok(nodes.len());
        }
        let written = room.min(nodes.len());
        // SAFETY: the driver's caller has room for `count`.
        unsafe { out.copy_from(nodes.as_ptr(), written) };
        Ok(written)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: &mut usize) -> u32 {
    listing(nodes, count, |graphs| graphs.nodes_of(graph))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphNodeGetDependencies(node: Handle, earlier: *mut Handle, count: &mut usize) -> u32 {
    listing(earlier, count, |graphs| Ok(graphs.nodes.get(node)?.after.clone()))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphNodeGetDependentNodes(node: Handle, later: *mut Handle, count: &mut usize) -> u32 {
    listing(later, count, |graphs| {
        let graph = graphs.nodes.get(node)?.graph;
        graphs.those_of(graph, |other| other.after.contains(&node))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphAddDependencies(
    _graph: Handle,
    from: *const Handle,
    to: *const Handle,
    count: usize,
) -> u32 {
    // SAFETY: the caller gives this many of each.
    let mut edges = unsafe { list(from, count).into_iter().zip(list(to, count)) };
    in_context(|gpu| edges.try_for_each(|(from, to)| gpu.graphs.add_edge(from, to)))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphAddChildGraphNode(
    node: &mut Handle,
    graph: Handle,
    after: *const Handle,
    count: usize,
    child: Handle,
) -> u32 {
    giving(node, |gpu| {
        let work = gpu.graphs.snapshot(child)?;
        // SAFETY: the caller gives this many.
        gpu.graphs.add_node(graph, work, &unsafe { list(after, count) })
    })
}

/// `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
struct KernelParams {
    function: Handle,
    shape: Shape,
    args: *const usize,
    extra: usize,
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphAddKernelNode(
    node: &mut Handle,
    graph: Handle,
    after: *const Handle,
    count: usize,
    params: &KernelParams,
) -> u32 {
    // SAFETY: the caller gives the function's arguments, and this many nodes.
    giving(node, |gpu| unsafe {
        let kernel = gpu.kernel(params.function, params.shape, params.args)?;
        gpu.graphs.add_node(graph, kernel, &list(after, count))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphNodeGetType(node: Handle, kind: &mut u32) -> u32 {
    giving(kind, |gpu| {
        Ok(match gpu.graphs.nodes.get(node)?.work {
            Work::Kernel(_) => 0,
            Work::Copy(_) => 1,
            Work::Memset(_) => 2,
            Work::Graph(_) => 4,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphKernelNodeGetParams(node: Handle, params: &mut KernelParams) -> u32 {
    giving(params, |gpu| {
        let Work::Kernel(launch) = &gpu.graphs.nodes.get(node)?.work else { return Err(Code::InvalidValue) };
        Ok(KernelParams {
            function: launch.handle,
            shape: launch.shape,
            args: launch.pointers.as_ptr(),
            extra: 0,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphKernelNodeSetParams(node: Handle, params: &KernelParams) -> u32 {
    in_context(|gpu| {
        // SAFETY: the caller gives the function's arguments.
        let kernel = unsafe { gpu.kernel(params.function, params.shape, params.args) }?;
        gpu.graphs.replace(node, kernel)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphMemcpyNodeGetParams(node: Handle, params: &mut Copy3d) -> u32 {
    giving(params, |gpu| match &gpu.graphs.nodes.get(node)?.work {
        Work::Copy(copy) => Ok(**copy),
        _ => Err(Code::InvalidValue),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphMemcpyNodeSetParams(node: Handle, params: &Copy3d) -> u32 {
    in_context(|gpu| {
        params.ends(&gpu.chip.memory)?;
        gpu.graphs.replace(node, Work::Copy(Box::new(*params)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphMemsetNodeGetParams(node: Handle, params: &mut Memset) -> u32 {
    giving(params, |gpu| match gpu.graphs.nodes.get(node)?.work {
        Work::Memset(memset) => Ok(memset),
        _ => Err(Code::InvalidValue),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphMemsetNodeSetParams(node: Handle, params: &Memset) -> u32 {
    in_context(|gpu| {
        gpu.chip.memory.check(params.to, params.len)?;
        gpu.graphs.replace(node, Work::Memset(*params))
    })
}

/// A clone needn't list its nodes in the original's order, so this one lists them backwards.
#[unsafe(no_mangle)]
extern "C" fn cuGraphClone(out: &mut Handle, original: Handle) -> u32 {
    giving(out, |gpu| {
        let graphs = &mut gpu.graphs;
        let graph = graphs.create();
        let originals = graphs.nodes_of(original)?;
        let mut clones = std::collections::BTreeMap::new();
        for node in graphs.leading_to(&originals)? {
            let Node { work, after, .. } = graphs.nodes.get(node)?.clone();
            let after = after.iter().map(|earlier| clones[earlier]).collect();
            clones.insert(node, graphs.nodes.add(Node { graph, work, after, cloned_from: Some(node) }));
        }
        *graphs.graphs.get(graph)? = clones.into_values().rev().collect();
        Ok(graph)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphNodeFindInClone(node: &mut Handle, original: Handle, clone: Handle) -> u32 {
    giving(node, |gpu| {
        gpu.graphs.those_of(clone, |node| node.cloned_from == Some(original))?.pop().ok_or(Code::InvalidValue)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: Handle) -> u32 {
    in_context(|gpu| {
        gpu.graphs
            .graphs
            .remove(graph)?
            .into_iter()
            .try_for_each(|node| gpu.graphs.nodes.remove(node).map(drop))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(executable: &mut Handle, graph: Handle) -> u32 {
    giving(executable, |gpu| gpu.graphs.snapshot(graph).map(|work| gpu.graphs.executables.add(work)))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphUpload(executable: Handle) -> u32 {
    in_context(|gpu| gpu.graphs.executables.get(executable).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> u32 {
    in_context(|gpu| {
        let work = gpu.graphs.executables.get(executable)?.clone();
        gpu.enqueue(work, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecDestroy(executable: Handle) -> u32 {
    in_context(|gpu| gpu.graphs.executables.remove(executable).map(drop))
}
