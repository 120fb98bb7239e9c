//! Recordings of the caller's own functions, which were captured when they were handed over.

use std::rc::Rc;

use super::closure::Closure;
use super::external::{ExternalCandidate, Returns};
use super::recording::Recording;
use crate::base::module::ModuleId;
use crate::check::Given;
use crate::gpu::buffers::{Buffers, LiveBuffer};
use crate::gpu::launch::Node;
use crate::gpu::memory::Region;
use crate::plan::LaunchShape;
use crate::results::FirstLaunch;

pub(super) fn record_closure(closure: Rc<Closure<'static>>, buffers: &Buffers) -> Recording {
    let words: Vec<_> = closure.nodes.iter().flat_map(Node::words).collect();
    let given = |buffer: &LiveBuffer| match closure.graph {
        // It may well rotate between copies of its own.
        None => Given::AsCopy,
        Some(_) if words.iter().any(|&word| buffer.live.holds(word)) => Given::Itself,
        Some(_) => Given::Not,
    };
    let given = buffers.all.iter().map(given).collect();
    Recording {
        graph: closure.graph.clone(),
        launches: shapes(&closure.nodes, &closure.code, &buffers.places()).map(|(_, shape)| shape).collect(),
        // The user has loaded the code, but may not have launched it.
        first_use: Some(FirstLaunch::default()),
        ..Recording::new(move |stream| closure.enqueue(stream), given)
    }
}

pub(super) fn record_external(function: Rc<ExternalCandidate>, buffers: &Buffers) -> Recording {
    let mut places = buffers.places();
    places.extend(function.places(buffers));
    let captured = function.captured.as_ref().ok();
    let launches = shapes(captured.map_or(&[], |captured| &captured.nodes), &function.code, &places)
        .map(|(node, shape)| LaunchShape { given_bytes: function.given_bytes(node, buffers), ..shape })
        .collect();
    let mut given = function.given.clone();
    given.resize(buffers.all.len(), Given::Not);
    let repeated = function.clone();
    let recorded = captured.map(|captured| captured.returned.clone()).unwrap_or_default();
    Recording {
        graph: function.graph().cloned(),
        unrecordable: function.why_unrecordable(),
        launches,
        in_a_loop: Some(Box::new(move |_, calls| repeated.callable.borrow_mut().call_repeatedly(calls))),
        returns: Some(Returns { function: function.clone(), recorded, is_graph_alone: false }),
        ..Recording::new(move |_| function.call(), given)
    }
}

/// Each kernel's node and launch. `code` has an entry for each kernel.
fn shapes<'a>(
    nodes: &'a [Node],
    code: &'a [Option<ModuleId>],
    places: &'a [(String, Region)],
) -> impl Iterator<Item = (&'a Node, LaunchShape)> {
    let kernels = nodes.iter().filter_map(|node| Some((node, node.shape(places)?)));
    kernels
        .enumerate()
        .map(|(at, (node, shape))| (node, LaunchShape { code: code.get(at).copied().flatten(), ..shape }))
}
