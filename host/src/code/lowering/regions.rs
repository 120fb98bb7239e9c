//! Groups the basic blocks that must run equally often.

use crate::base::instruction::{Flow, Function};
use crate::code::graph::Graph;

/// Blocks of one loop, each of which runs exactly when the others do.
#[derive(Debug)]
pub(super) struct Region {
    pub blocks: Vec<usize>,
    /// The region that is always passed on the way here. It runs at least as often, unless this is a loop.
    pub parent: Option<usize>,
    pub is_loop: bool,
}

/// Each region comes after its parent, and the first holds the function's entry.
pub(super) fn regions(function: &Function, graph: &Graph) -> Vec<Region> {
    let end = graph.blocks.len();
    let mut forward: Vec<_> = graph.blocks.iter().map(|block| block.successors.clone()).collect();
    for (successors, block) in forward.iter_mut().zip(&graph.blocks) {
        let last = &function.instructions[block.instructions.end - 1];
        if successors.is_empty() || matches!(last.flow, Flow::Exit | Flow::Return) {
            successors.push(end);
        }
    }
    forward.push(Vec::new());
    let mut backward = vec![Vec::new(); end + 1];
    for (from, successors) in forward.iter().enumerate() {
        successors.iter().for_each(|&to| backward[to].push(from));
    }
    let before = dominators(0, &forward, &backward);
    let after = dominators(end, &backward, &forward);

    let mut regions: Vec<Region> = Vec::new();
    let mut region_of = vec![0; end];
    for &block in &graph.order {
        let is_loop = graph.blocks[block].is_header;
        let around = graph.blocks[block].enclosing;
        let passed = chain(&before, block).find(|&earlier| graph.loop_of(earlier) == around);
        match passed.or(before[block]) {
            Some(passed) if !is_loop && chain(&after, passed).any(|later| later == block) => {
                region_of[block] = region_of[passed];
                regions[region_of[passed]].blocks.push(block);
            }
            passed => {
                region_of[block] = regions.len();
                regions.push(Region { blocks: vec![block], parent: passed.map(|at| region_of[at]), is_loop });
            }
        }
    }
    regions
}

fn chain(dominators: &[Option<usize>], from: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(dominators[from], |&at| dominators[at])
}

/// For each node, the nearest that every path to it from `root` passes.
fn dominators(root: usize, successors: &[Vec<usize>], predecessors: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut finished = Vec::new();
    let mut seen = vec![false; successors.len()];
    let mut path = vec![(root, 0)];
    while let Some((node, tried)) = path.pop() {
        seen[node] = true;
        match successors[node].get(tried) {
            Some(&next) => {
                path.push((node, tried + 1));
                if !seen[next] {
                    path.push((next, 0));
                }
            }
            None => finished.push(node),
        }
    }
    let mut rank = vec![0; successors.len()];
    finished.iter().enumerate().for_each(|(at, &node)| rank[node] = at);

    let mut nearest = vec![None; successors.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &node in finished.iter().rev().skip(1) {
            let placed =
                predecessors[node].iter().copied().filter(|&from| from == root || nearest[from].is_some());
            let common = placed.reduce(|mut one, mut other| {
                while one != other {
                    let lower = if rank[one] < rank[other] { &mut one } else { &mut other };
                    *lower = nearest[*lower].unwrap_or(root);
                }
                one
            });
            changed |= std::mem::replace(&mut nearest[node], common) != common;
        }
    }
    nearest
}
