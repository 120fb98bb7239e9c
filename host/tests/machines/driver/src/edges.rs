//! The calls that read and change a graph's edges. Those from before CUDA 12.3 know only ordinary edges.

use std::ptr::null;

use crate::graphs::{EdgeData, Graphs, ORDINARY, list, listing};
use crate::state::{Code, Handle, Result, giving, in_context};

#[derive(Clone, Copy)]
struct Edge {
    from: Handle,
    to: Handle,
    data: EdgeData,
}

fn edges_of(graphs: &mut Graphs, graph: Handle) -> Result<Vec<Edge>> {
    let mut edges = Vec::new();
    for to in graphs.nodes_of(graph)? {
        edges.extend(graphs.nodes.get(to)?.after.iter().map(|(&from, &data)| Edge { from, to, data }));
    }
    Ok(edges)
}

/// `far_end` gives none for an edge that isn't the node's.
fn neighbours(
    graphs: &mut Graphs,
    node: Handle,
    far_end: impl Fn(Edge) -> Option<Handle>,
) -> Result<Vec<Handle>> {
    let graph = graphs.nodes.get(node)?.graph;
    let own = edges_of(graphs, graph)?.into_iter().filter_map(|edge| Some((far_end(edge)?, edge.data)));
    own.map(|(other, data)| if data == ORDINARY { Ok(other) } else { Err(Code::LossyQuery) }).collect()
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphNodeGetDependencies(node: Handle, earlier: *mut Handle, count: &mut usize) -> u32 {
    listing(earlier, count, |graphs| neighbours(graphs, node, |edge| (edge.to == node).then_some(edge.from)))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphNodeGetDependentNodes(node: Handle, later: *mut Handle, count: &mut usize) -> u32 {
    listing(later, count, |graphs| neighbours(graphs, node, |edge| (edge.from == node).then_some(edge.to)))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphGetEdges_v2(
    graph: Handle,
    from: *mut Handle,
    to: *mut Handle,
    data: *mut EdgeData,
    count: &mut usize,
) -> u32 {
    let room = *count;
    giving(count, |gpu| {
        let edges = edges_of(&mut gpu.graphs, graph)?;
        if from.is_null() {
            return Ok(edges.len());
        }
        for (at, edge) in edges.iter().take(room).enumerate() {
            // SAFETY: the caller has room for `count` in each array that it gives.
            unsafe {
                *from.add(at) = edge.from;
                *to.add(at) = edge.to;
                if !data.is_null() {
                    *data.add(at) = edge.data;
                } else if edge.data != ORDINARY {
                    return Err(Code::LossyQuery);
                }
            }
        }
        Ok(edges.len().min(room))
    })
}

/// # Safety
/// Each array has `count` elements, though `data` may be null.
unsafe fn given(from: *const Handle, to: *const Handle, data: *const EdgeData, count: usize) -> Vec<Edge> {
    // SAFETY: passed on from the caller.
    unsafe {
        let data = if data.is_null() { vec![ORDINARY; count] } else { list(data, count) };
        (0..count).map(|at| Edge { from: *from.add(at), to: *to.add(at), data: data[at] }).collect()
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphAddDependencies(
    graph: Handle,
    from: *const Handle,
    to: *const Handle,
    count: usize,
) -> u32 {
    cuGraphAddDependencies_v2(graph, from, to, null(), count)
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphAddDependencies_v2(
    _graph: Handle,
    from: *const Handle,
    to: *const Handle,
    data: *const EdgeData,
    count: usize,
) -> u32 {
    // SAFETY: the caller gives this many.
    let edges = unsafe { given(from, to, data, count) };
    in_context(|gpu| edges.iter().try_for_each(|edge| gpu.graphs.add_edge(edge.from, edge.to, edge.data)))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphRemoveDependencies_v2(
    _graph: Handle,
    from: *const Handle,
    to: *const Handle,
    data: *const EdgeData,
    count: usize,
) -> u32 {
    in_context(|gpu| {
        // SAFETY: the caller gives this many.
        for edge in unsafe { given(from, to, data, count) } {
            let after = &mut gpu.graphs.nodes.get(edge.to)?.after;
            if after.get(&edge.from) != Some(&edge.data) {
                return Err(Code::InvalidValue);
            }
            after.remove(&edge.from);
        }
        Ok(())
    })
}
