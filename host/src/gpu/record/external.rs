//! A function that launches through a framework, as a candidate.
//!
//! Each such function returns arrays of its own, while the checks want buffers that all candidates share. So around
//! a launch that is checked, and never around a sample, those arrays are copied from and to the shared buffers.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use cust::context::CurrentContext;

use super::eager::EagerCall;
use super::operators::Operators;
use crate::base::error::Result;
use crate::base::module::ModuleId;
use crate::base::units::Bytes;
use crate::check::Given;
use crate::gpu::buffers::Buffers;
use crate::gpu::driver::Context;
use crate::gpu::helpers::{HelperKernels, copy_array};
use crate::gpu::launch::{Graph, Node};
use crate::gpu::memory::{Memory, Region};
use crate::plan::{Array, Callable, Code, Precision, Unrecordable, overlap};

pub(crate) struct ExternalCandidate {
    pub callable: RefCell<Box<dyn Callable>>,
    /// Or why it has no graph.
    pub captured: Result<Captured, Unrecordable>,
    /// What the last call outside a graph returned, while that is still allocated.
    last_returned: RefCell<Vec<(String, Array)>>,
    /// For each array that it returns, the buffer that it is checked in.
    pub results: Vec<Option<String>>,
    /// For each of the comparison's buffers.
    pub given: Vec<Given>,
    /// For each kernel that it launches.
    pub code: Vec<Option<ModuleId>>,
    /// With no graph, one call of it, where that could be listed.
    pub eager: Option<Eager>,
    /// It returns with work still running that nothing waits for.
    pub is_unjoined: bool,
    pub operators: Operators,
}

pub(crate) struct Captured {
    pub graph: Rc<Graph>,
    pub nodes: Vec<Node>,
    pub returned: Vec<(String, Array)>,
    pub allocations: Vec<Range<u64>>,
}

pub(crate) struct Eager {
    pub call: Rc<EagerCall>,
    /// Their memory has been given back since.
    pub returned: Vec<(String, Array)>,
}

/// The arrays that a recording of such a function returns.
#[derive(Clone)]
pub(crate) struct Returns {
    pub function: Rc<ExternalCandidate>,
    /// Those of its graph.
    pub recorded: Vec<(String, Array)>,
    /// Even a direct launch is of the graph, which has been changed.
    pub is_graph_alone: bool,
}

impl ExternalCandidate {
    pub fn new(callable: Box<dyn Callable>, captured: Result<Captured, Unrecordable>) -> Self {
        let callable = RefCell::new(callable);
        let last_returned = RefCell::default();
        Self {
            callable,
            captured,
            last_returned,
            results: Vec::new(),
            given: Vec::new(),
            code: Vec::new(),
            eager: None,
            is_unjoined: false,
            operators: Operators::default(),
        }
    }

    pub fn graph(&self) -> Option<&Rc<Graph>> {
        self.captured.as_ref().ok().map(|captured| &captured.graph)
    }

    pub fn why_unrecordable(&self) -> Option<Unrecordable> {
        self.captured.as_ref().err().cloned()
    }

    /// Whatever its launches are given that could be an address. None unless all of them are known.
    pub fn words(&self) -> Option<Vec<u64>> {
        let nodes = &self.captured.as_ref().ok()?.nodes;
        nodes.iter().all(Node::is_fully_known).then(|| nodes.iter().flat_map(Node::words).collect())
    }

    /// For each kernel that it launches, its symbol and the driver's handle. None if they aren't known.
    pub fn kernels(&self) -> Option<Vec<(Option<String>, u64)>> {
        let Ok(captured) = &self.captured else { return Some(self.eager.as_ref()?.call.kernels()) };
        let functions = captured.nodes.iter().filter_map(Node::function);
        Some(functions.map(|function| (function.name(), function.handle())).collect())
    }

    /// Whether some of its launches are unknown, so that no one can tell if they have PTX.
    pub fn has_unlisted_launches(&self) -> bool {
        self.captured.is_err()
            && self.eager.as_ref().is_none_or(|eager| eager.call.hides_launches())
            && !self.callable.borrow_mut().never_has_code()
    }

    /// Its outputs in another precision, each rounded to its buffer's type.
    pub fn outputs_in(
        &self,
        precision: Precision,
        buffers: &Buffers,
        helpers: &HelperKernels,
    ) -> Result<Vec<(usize, Memory)>> {
        self.last_returned.take();
        let arrays = self.callable.borrow_mut().call_in(precision)?;
        CurrentContext::synchronize().context("running")?;
        let mut outputs = Vec::new();
        for (at, (own_name, array)) in arrays.iter().enumerate() {
            let name = self.results.get(at).map_or(Some(own_name), Option::as_ref);
            let found =
                buffers.all.iter().position(|buffer| Some(&buffer.spec.name) == name && buffer.spec.output);
            if let Some(buffer) = found.filter(|&buffer| buffers.all[buffer].spec.len == array.len()) {
                outputs.push((buffer, buffers.all[buffer].holding(array, helpers)?));
            }
        }
        Ok(outputs)
    }

    pub fn code_of(&self, symbol: &str, function: u64) -> Option<Code> {
        self.callable.borrow_mut().code(symbol, function)
    }

    /// The arrays of its graph that are laid out much as their buffers are, and that nothing else in the graph has
    /// lain in. An address there can only mean that array.
    pub fn own_places<'a>(&'a self, buffers: &'a Buffers) -> impl Iterator<Item = (&'a str, &'a Array)> {
        let captured = self.captured.iter();
        let all = captured.flat_map(|captured| {
            self.results.iter().zip(&captured.returned).map(move |(name, (_, array))| (captured, name, array))
        });
        all.filter_map(|(captured, name, array)| {
            let (name, span) = own_place(name.as_ref()?, array, buffers)?;
            let allocations = captured.allocations.iter().filter(|each| overlap(each, &span)).count();
            let users =
                captured.nodes.iter().filter(|node| node.words().iter().any(|word| span.contains(word)));
            (allocations == 1 || users.count() == 1).then_some((name, array))
        })
    }

    /// The same, as memory with its buffer's name.
    pub fn places(&self, buffers: &Buffers) -> Vec<(String, Region)> {
        let place = |(name, array): (&str, &Array)| Some((name.to_owned(), array.span()?.into()));
        self.own_places(buffers).filter_map(place).collect()
    }

    /// Where the results of its listed call lay, of those that are laid out much as their buffers are.
    pub fn eager_places(&self, buffers: &Buffers) -> Vec<(String, Region)> {
        let returned = self.results.iter().zip(self.eager.iter().flat_map(|eager| &eager.returned));
        let places = returned.filter_map(|(name, (_, array))| own_place(name.as_ref()?, array, buffers));
        places.map(|(name, span)| (name.to_owned(), span.into())).collect()
    }

    /// As a program would.
    pub fn call(&self) -> Result<()> {
        self.last_returned.take();
        self.callable.borrow_mut().call(None)
    }

    /// The sizes of the arrays that a launch is given, as far as they are known.
    pub fn given_bytes(&self, node: &Node, buffers: &Buffers) -> Option<Bytes> {
        let captured = self.captured.as_ref().ok()?;
        let borrowed = buffers.all.iter().map(|buffer| buffer.live.address..buffer.live.end());
        let returned = captured.returned.iter().filter_map(|(_, array)| array.span());
        let known: Vec<_> = borrowed.chain(returned).chain(captured.allocations.iter().cloned()).collect();
        // Memory is used again within a graph, and the smallest allocation there claims the least.
        let home = |word: &u64| {
            known.iter().filter(|span| span.contains(word)).min_by_key(|span| span.end - span.start)
        };
        let homes: indexmap::IndexSet<_> = node.words().iter().filter_map(home).collect();
        (!homes.is_empty()).then(|| Bytes(homes.iter().map(|span| span.end - span.start).sum()))
    }
}

/// A result's buffer and memory, if it is all of an array of the function's own that has the buffer's size.
fn own_place<'a>(name: &str, array: &Array, buffers: &'a Buffers) -> Option<(&'a str, Range<u64>)> {
    let spec = &buffers.find(name).ok()?.spec;
    let span = array.span().filter(|span| !buffers.borrows(span.clone().into()))?;
    let is_alike = array.element == spec.element && array.len() == spec.len;
    (array.is_whole && array.is_dense() && is_alike).then_some((&spec.name, span))
}

impl Returns {
    /// Lets the next launch find in its own arrays what the shared buffers hold, which may be poison.
    pub fn scatter(&self, of_graph: bool, buffers: &Buffers, helpers: &HelperKernels) -> Result<()> {
        self.for_each(of_graph, buffers, |own, shared, _| {
            // The comparison's own buffers are looked after already.
            let is_own = own.span().is_some_and(|span| !buffers.borrows(span.into()));
            if is_own { copy_array(helpers, shared, own) } else { Ok(()) }
        })
    }

    /// Follows a launch that has ended.
    pub fn gather(&self, of_graph: bool, buffers: &Buffers, helpers: &HelperKernels) -> Result<()> {
        if !of_graph && !self.is_graph_alone && !self.function.results.is_empty() {
            self.function.last_returned.replace(self.function.callable.borrow_mut().returned()?);
        }
        self.for_each(of_graph, buffers, |own, shared, region| {
            // An array's length may follow its data.
            if own.len() < shared.len() {
                region.fill(0)?;
            }
            copy_array(helpers, own, shared)
        })?;
        helpers.wait()?;
        if of_graph || self.is_graph_alone { self.poison_results(helpers) } else { Ok(()) }
    }

    /// Graphs share their memory, so a rival could find the right answer in an array that it never wrote.
    fn poison_results(&self, helpers: &HelperKernels) -> Result<()> {
        let Ok(captured) = &self.function.captured else { return Ok(()) };
        for span in self.recorded.iter().filter_map(|(_, array)| array.span()) {
            if captured.allocations.iter().any(|allocation| overlap(allocation, &span)) {
                Region::from(span).fill(0xff)?;
            }
        }
        helpers.wait()
    }

    fn for_each(
        &self,
        of_graph: bool,
        buffers: &Buffers,
        act: impl Fn(&Array, &Array, Region) -> Result<()>,
    ) -> Result<()> {
        let last = self.function.last_returned.borrow();
        let returned = if of_graph || self.is_graph_alone { &self.recorded } else { &*last };
        for (name, (_, own)) in self.function.results.iter().zip(returned) {
            let Some(name) = name else { continue };
            let buffer = buffers.find(name)?;
            act(own, &Array::flat(buffer.live.address, buffer.spec.element, buffer.spec.len), buffer.live)?;
        }
        Ok(())
    }
}
