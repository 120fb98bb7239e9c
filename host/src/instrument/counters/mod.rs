//! Counts what a kernel does, with probes in its PTX. docs/counts.md has the method and its limits.

mod calls;
mod counted;
mod layout;
mod rewrite;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use calls::Names;
pub(crate) use counted::{Counted, CountedSite, Misses, Operation, Space, Touched};
pub(crate) use layout::Layout;
use rewrite::Rewriter;
pub(crate) use tables::OTHER_MEMORY;

use super::way_out::{self, Pace};
use super::{Loops, Rewritten, Subject, header, splice};
use crate::base::instruction::{Code, words};
use crate::ptx::Edits;

/// What ptxas made of the plain kernel's accesses, each known by its first byte in the PTX.
#[derive(Debug, Default)]
pub(crate) struct Assembly {
    /// The bytes that an access moves once its neighbours are joined to it.
    pub widened: HashMap<usize, u32>,
    /// Accesses that were joined to another, or removed.
    pub gone: HashSet<usize>,
}

/// The blocks that are counted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub share: f64,
    /// The others exit at once, so the outputs are incomplete, and the distinct bytes are the sample's alone.
    pub runs_alone: bool,
    /// So do all blocks from this number on.
    pub first_blocks: Option<u32>,
}

impl Sample {
    #[cfg(test)]
    pub const ALL: Self = Self { share: 1.0, runs_alone: false, first_blocks: None };
}

/// The kernel with probes, and how to read its first scratch buffer.
pub(crate) fn probed(subject: Subject, assembly: &Assembly, sample: Sample) -> (Rewritten, Layout) {
    let code = subject.reachable();
    let mut buffers: Vec<_> = tables::buffers(subject).map(|buffer| buffer.name.clone()).collect();
    let has_other_memory = tables::has_other_memory(subject, &code);
    if has_other_memory {
        buffers.push(OTHER_MEMORY.into());
    }
    let bulk_loads = || {
        code.instructions().filter(|each| each.opcode().starts_with("cp.async.bulk") && each.has("global"))
    };
    let mut rewriter = Rewriter {
        subject,
        assembly,
        sample,
        names: names(subject, &code),
        counts_expected_bytes: bulk_loads().count() > 0 && bulk_loads().all(|each| each.has("tensor")),
        layout: Layout::new(buffers, subject.launch.grid.count()),
        edits: Edits::default(),
    };
    code.functions.iter().for_each(|function| rewriter.function(function));
    let Rewriter { layout, mut edits, .. } = rewriter;

    let (table, mut rewritten) = tables::of(subject, &layout, sample.share, has_other_memory);
    splice::declare(subject, &table, &mut edits);
    table.set(&mut rewritten);
    header::allow_probes(subject, &mut edits);
    let loops = Loops::of(subject);
    header::keep_launchable(subject, loops.waits, &mut edits);
    (way_out::finish(subject, &loops, Pace::Probed, edits, rewritten, Some(tables::COUNTERS)), layout)
}

fn names<'a>(subject: Subject<'a>, code: &'a Code) -> Names<'a> {
    let variables = subject.ptx.variables_of(code).into_iter().map(|each| (each.name.as_str(), each.space));
    Names { variables: variables.collect(), predicates: predicates(code).collect() }
}

pub(super) fn predicates(code: &Code) -> impl Iterator<Item = &str> {
    let tests = code.instructions().filter(|each| each.stem() == "setp" || each.has("pred"));
    tests.filter_map(|each| each.operands().first().copied()).flat_map(words)
}
