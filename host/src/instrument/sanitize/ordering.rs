//! What a kernel has, beside barriers of the whole block, that may put two accesses in order.

use std::collections::HashSet;

use crate::base::graph::Graph;
use crate::base::instruction::{Code, Function, Instruction};
use crate::instrument::forms::is_whole_barrier;

pub(crate) struct Ordering<'a> {
    code: &'a Code,
    /// The kernel's.
    graph: Graph,
    threads: u64,
}

impl<'a> Ordering<'a> {
    pub fn of(code: &'a Code, threads: u64) -> Self {
        Self { code, graph: Graph::new(&code.functions[0]), threads }
    }

    /// Whether it has mbarriers, fences or barriers for part of a block, which the probes don't take as ordering warps.
    pub fn may_order_warps(&self) -> bool {
        self.code.instructions().any(|each| {
            is_fence(each)
                || each.stem() == "mbarrier"
                || ["acquire", "release", "acq_rel", "arrive", "cluster"].iter().any(|word| each.has(word))
                || is_whole_barrier(each, self.threads) == Some(false)
        })
    }

    /// Whether another block can learn that the access at this byte is over: by a release, or a fence and then a flag.
    pub fn is_published(&self, at: usize) -> bool {
        let is_far = |each: &Instruction| !each.has("cta");
        let releases = |each: &Instruction| {
            is_far(each)
                && !is_fence(each)
                && ["release", "acq_rel", "cluster"].iter().any(|word| each.has(word))
        };
        let Some(after) = self.after([at]).filter(|_| self.code.functions.len() == 1) else {
            return self.code.instructions().any(|each| releases(each) || is_fence(each) && is_far(each));
        };
        let fences = after.iter().filter(|each| is_fence(each) && is_far(each)).map(|each| each.span.start);
        after.iter().any(|each| releases(each)) || self.after(fences).into_iter().flatten().any(is_flag)
    }

    /// Whether an atomic or a volatile store follows the access at this byte, as if to tell other blocks of it.
    pub fn is_flagged(&self, at: usize) -> bool {
        self.after([at]).into_iter().flatten().any(is_flag)
    }

    /// The bytes of the instructions that run before it has waited for the launch before it.
    pub fn before_dependency_wait(&self) -> HashSet<usize> {
        let is_wait = |each: &&Instruction| each.stem() == "griddepcontrol" && each.has("wait");
        let waits: Vec<_> = self.code.instructions().filter(is_wait).map(|each| each.span.start).collect();
        let Some(waited) = self.after(waits.iter().copied()) else { return HashSet::new() };
        let waited: HashSet<_> = waited.iter().map(|each| each.span.start).collect();
        // Warps that never wait may be held back by those that do.
        let mut leads_to_wait = vec![waits.is_empty(); self.graph.blocks.len()];
        let mut early = HashSet::new();
        for &block in self.graph.order.iter().rev() {
            let mut leads = leads_to_wait[block]
                || self.graph.blocks[block].successors.iter().any(|&to| leads_to_wait[to]);
            for each in self.kernel().instructions[self.graph.blocks[block].instructions.clone()].iter().rev()
            {
                leads |= is_wait(&each);
                if leads && !waited.contains(&each.span.start) {
                    early.insert(each.span.start);
                }
            }
            leads_to_wait[block] = leads;
        }
        early
    }

    fn kernel(&self) -> &'a Function {
        &self.code.functions[0]
    }

    /// All that can run after the instructions at these bytes. None if one is in another function.
    fn after(&self, starts: impl IntoIterator<Item = usize>) -> Option<Vec<&'a Instruction>> {
        let instructions = &self.kernel().instructions;
        let mut reached = Vec::new();
        let mut pending: Vec<usize> = Vec::new();
        for start in starts {
            let index = instructions.binary_search_by_key(&start, |each| each.span.start).ok()?;
            let block = self.graph.blocks.iter().find(|block| block.instructions.contains(&index))?;
            reached.extend(&instructions[index + 1..block.instructions.end]);
            pending.extend(&block.successors);
        }
        let mut seen = HashSet::new();
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                reached.extend(&instructions[self.graph.blocks[block].instructions.clone()]);
                pending.extend(&self.graph.blocks[block].successors);
            }
        }
        Some(reached)
    }
}

/// A proxy fence orders one thread's own accesses only.
fn is_fence(instruction: &Instruction) -> bool {
    matches!(instruction.stem(), "membar" | "fence") && !instruction.has("proxy")
}

fn is_flag(instruction: &Instruction) -> bool {
    matches!(instruction.stem(), "atom" | "red" | "st")
        && is_strong(instruction)
        && !instruction.has("shared")
}

/// Two such accesses are no race.
pub(super) fn is_strong(instruction: &Instruction) -> bool {
    matches!(instruction.stem(), "atom" | "red")
        || ["volatile", "relaxed", "acquire", "release", "mmio"].iter().any(|word| instruction.has(word))
}
