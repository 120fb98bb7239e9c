//! Graphs, which can be built, cloned and launched.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::state::{Code, Handle, Result, Table, giving, in_context};
use crate::work::Work;

/// `CUgraphEdgeData`: the two ports, the type, and padding.
pub type EdgeData = [u8; 8];

pub const ORDINARY: EdgeData = [0; 8];
const PROGRAMMATIC: EdgeData = [1, 0, 1, 0, 0, 0, 0, 0];

#[derive(Clone)]
pub struct Node {
    pub graph: Handle,
    pub work: Work,
    pub after: BTreeMap<Handle, EdgeData>,
    cloned_from: Option<Handle>,
}

#[derive(Default)]
pub struct Graphs {
    graphs: Table<Vec<Handle>>,
    pub nodes: Table<Node>,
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
        let (work, overlaps) = match work {
            Work::Overlapping(launch) => (Work::Kernel(launch), true),
            other => (other, false),
        };
        let node = self.nodes.add(Node { graph, work, after: BTreeMap::new(), cloned_from: None });
        self.graphs.get(graph)?.push(node);
        for &earlier in after {
            let is_programmatic = overlaps && matches!(self.nodes.get(earlier)?.work, Work::Kernel(_));
            self.add_edge(earlier, node, if is_programmatic { PROGRAMMATIC } else { ORDINARY })?;
        }
        Ok(node)
    }

    pub fn add_edge(&mut self, from: Handle, to: Handle, data: EdgeData) -> Result {
        let graph = self.nodes.get(from)?.graph;
        let node = self.nodes.get(to)?;
        if node.graph != graph || node.after.contains_key(&from) {
            return Err(Code::InvalidValue);
        }
        node.after.insert(from, data);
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
                pending.extend(self.nodes.get(node)?.after.keys().map(|&earlier| (earlier, false)));
            }
        }
        Ok(order)
    }

    /// A copy of its work, which later changes don't reach.
    fn snapshot(&mut self, graph: Handle) -> Result<Work> {
        let nodes = self.nodes_of(graph)?;
        let order = self.leading_to(&nodes)?;
        let work = order.into_iter().map(|node| {
            let Node { work, after, .. } = self.nodes.get(node)?;
            let overlaps = !after.is_empty() && after.values().all(|&data| data == PROGRAMMATIC);
            Ok(match work {
                Work::Kernel(launch) if overlaps => Work::Overlapping(launch.clone()),
                other => other.clone(),
            })
        });
        Ok(Work::Graph(work.collect::<Result<Arc<_>>>()?))
    }

    fn those_of(&mut self, graph: Handle, is_wanted: impl Fn(&Node) -> bool) -> Result<Vec<Handle>> {
        let mut nodes = self.nodes_of(graph)?;
        nodes.retain(|&node| self.nodes.get(node).is_ok_and(|node| is_wanted(node)));
        Ok(nodes)
    }

    pub fn replace(&mut self, node: Handle, work: Work) -> Result {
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
pub unsafe fn list<T: Copy>(first: *const T, count: usize) -> Vec<T> {
    // SAFETY: passed on from the caller.
    (0..count).map(|at| unsafe { *first.add(at) }).collect()
}

/// With no array, it only counts.
pub fn listing(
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

/// A clone needn't list its nodes in the original's order, so this one lists them backwards.
#[unsafe(no_mangle)]
extern "C" fn cuGraphClone(out: &mut Handle, original: Handle) -> u32 {
    giving(out, |gpu| {
        let graphs = &mut gpu.graphs;
        let graph = graphs.create();
        let originals = graphs.nodes_of(original)?;
        let mut clones = BTreeMap::new();
        for node in graphs.leading_to(&originals)? {
            let Node { work, after, .. } = graphs.nodes.get(node)?.clone();
            let after = after.iter().map(|(earlier, &data)| (clones[earlier], data)).collect();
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
