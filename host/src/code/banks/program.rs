//! A kernel reduced to the few steps that decide shared addresses, whichever dialect it came from.

use std::collections::HashMap;

use super::arithmetic::Number;
use super::value::{Mask, Value};
use crate::base::instruction::{Code, Flow, Instruction};
use crate::code::graph::Graph;

/// The high bits of a generic address that points into shared memory.
pub(super) const SHARED_WINDOW: u64 = 0x5eed << 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    Number(u64),
    Slot(usize),
    /// The same in every lane, and unknown: a parameter, or the block's index. The key tells them apart.
    Uniform(u64),
    ThreadIndex(usize),
    BlockSide(usize),
    Lane,
    Data,
}

/// Works on whole warps, so that the loop over lanes is compiled together with the arithmetic.
pub(super) type Formula = Box<dyn Fn([&Value; 4]) -> Value>;

pub(super) enum Operation {
    Compute {
        to: usize,
        from: [Source; 4],
        formula: Formula,
    },
    /// Predicate logic, by a truth table as in `lop3`.
    Logic {
        to: usize,
        from: [Source; 3],
        table: u8,
    },
    /// Some function of these sources, so uniform if they all are.
    Opaque {
        to: usize,
        from: Vec<Source>,
        key: u64,
    },
    /// `to` tests these two for equality. Against a guess, that singles out lanes that can't be named.
    Equality {
        to: usize,
        from: [Source; 2],
    },
    Access(Access),
    Barrier,
}

impl Operation {
    fn written(&self) -> Option<usize> {
        match self {
            Self::Compute { to, .. }
            | Self::Logic { to, .. }
            | Self::Opaque { to, .. }
            | Self::Equality { to, .. } => Some(*to),
            Self::Access(_) | Self::Barrier => None,
        }
    }

    fn read(&self) -> impl Iterator<Item = usize> {
        let sources: &[_] = match self {
            Self::Compute { from, .. } => from,
            Self::Logic { from, .. } => from,
            Self::Opaque { from, .. } => from,
            Self::Equality { from, .. } => from,
            Self::Access(access) => std::slice::from_ref(&access.address),
            Self::Barrier => &[],
        };
        sources.iter().filter_map(|source| if let Source::Slot(slot) = source { Some(*slot) } else { None })
    }
}

pub(super) struct Access {
    pub address: Source,
    pub bytes: u32,
    /// The width that ptxas may give the access, by merging it with its neighbours.
    pub merged_bytes: u32,
    /// The lanes that supply an address.
    pub lanes: Mask,
    /// It doesn't count if the address is known to lie outside [`SHARED_WINDOW`].
    pub is_generic: bool,
}

/// A predicate's slot, and the truth value that lets an instruction run.
pub(super) type Guard = (usize, bool);

#[derive(Default)]
pub(super) struct Lowered {
    pub guard: Option<Guard>,
    pub steps: Vec<Operation>,
    /// Whether it can send control elsewhere than to the next instruction.
    pub steers: bool,
    /// For a branch with more to it than its guard: the predicate that decides it.
    pub condition: Option<usize>,
    /// For a call: the steps that take its results.
    pub after_call: Vec<Operation>,
}

pub(super) struct Routine {
    pub lowered: Vec<Lowered>,
    pub graph: Graph,
    /// Each block's place in the graph's order.
    pub rank: Vec<usize>,
    /// For each block, the last rank in the loop that it heads.
    pub last_rank: Vec<usize>,
}

pub(super) struct Program<'a> {
    pub code: &'a Code,
    pub routines: Vec<Routine>,
    pub index: HashMap<&'a str, usize>,
    pub slots: usize,
}

/// Collects the steps of one instruction at a time.
#[derive(Default)]
pub(super) struct Builder {
    pub current: Lowered,
    slots: HashMap<(usize, String), usize>,
    temporaries: usize,
}

/// Each instruction may use the slots below this for values of its own.
pub(super) const TEMPORARIES: usize = 32;

impl Builder {
    /// The slot of a register. `scope` tells apart those of different PTX functions.
    pub fn slot(&mut self, scope: usize, name: &str) -> usize {
        let next = TEMPORARIES + self.slots.len();
        *self.slots.entry((scope, name.to_owned())).or_insert(next)
    }

    pub fn temporary(&mut self) -> usize {
        self.temporaries += 1;
        self.temporaries % TEMPORARIES
    }

    pub fn push(&mut self, step: Operation) {
        self.current.steps.push(step);
    }

    pub fn set(&mut self, to: usize, from: &[Source], formula: impl Fn([u64; 4]) -> u64 + 'static) {
        let from = std::array::from_fn(|at| from.get(at).copied().unwrap_or(Source::Number(0)));
        self.push(Operation::Compute {
            to,
            from,
            formula: Box::new(move |inputs| Value::compute(inputs, &formula)),
        });
    }

    pub fn copy(&mut self, to: usize, from: Source) {
        self.set(to, &[from], |[value, ..]| value);
    }

    /// A value on the way to an instruction's result.
    pub fn derive(&mut self, from: &[Source], formula: impl Fn([u64; 4]) -> u64 + 'static) -> Source {
        let to = self.temporary();
        self.set(to, from, formula);
        Source::Slot(to)
    }

    /// Compares two numbers by a relation such as `lt` or `NE`.
    pub fn compare(&mut self, relation: &str, [a, b]: [Source; 2], number: Number) -> Source {
        let to = self.temporary();
        let relation = relation.to_ascii_lowercase();
        // Whether the relation holds for less, equal and greater.
        let holds = match relation.as_str() {
            "eq" => [false, true, false],
            "ne" => [true, false, true],
            "lt" | "lo" => [true, false, false],
            "le" | "ls" => [true, true, false],
            "gt" | "hi" => [false, false, true],
            "ge" | "hs" => [false, true, true],
            _ => return Source::Data,
        };
        self.set(to, &[a, b], move |[a, b, ..]| {
            holds[(number.read(a).cmp(&number.read(b)) as i8 + 1) as usize].into()
        });
        if holds[0] == holds[2] {
            self.push(Operation::Equality { to, from: [a, b] });
        }
        Source::Slot(to)
    }

    /// Joins two predicates by `or`, by `xor`, or else by `and`.
    pub fn combine(&mut self, to: usize, operator: &str, [a, b]: [Source; 2]) {
        let table = match operator {
            "or" | "OR" => 0xf0 | 0xcc,
            "xor" | "XOR" => 0xf0 ^ 0xcc,
            _ => 0xf0 & 0xcc,
        };
        self.push(Operation::Logic { to, from: [a, b, Source::Number(0)], table });
    }

    /// Runs `lower` on every instruction, with the place of its function in the code.
    pub fn build<'a>(
        code: &'a Code,
        mut lower: impl FnMut(&mut Self, usize, &'a Instruction),
    ) -> Program<'a> {
        let mut builder = Self::default();
        let mut routines = Vec::new();
        for (scope, function) in code.functions.iter().enumerate() {
            let lowered = function.instructions.iter().map(|instruction| {
                lower(&mut builder, scope, instruction);
                Lowered { steers: instruction.flow != Flow::Next, ..std::mem::take(&mut builder.current) }
            });
            routines.push(Routine::new(lowered.collect(), Graph::new(function)));
        }
        let slots = TEMPORARIES + builder.slots.len();
        prune(&mut routines, slots);
        Program { code, routines, index: code.index(), slots }
    }
}

impl Routine {
    fn new(lowered: Vec<Lowered>, graph: Graph) -> Self {
        let mut rank = vec![0; graph.blocks.len()];
        graph.order.iter().enumerate().for_each(|(place, &block)| rank[block] = place);
        let mut last_rank = rank.clone();
        for &block in graph.order.iter().rev() {
            if let Some(header) = graph.blocks[block].enclosing {
                last_rank[header] = last_rank[header].max(last_rank[block]);
            }
        }
        Self { lowered, graph, rank, last_rank }
    }
}

impl Program<'_> {
    /// Whether a block ends the kernel with an error.
    pub fn traps(&self, function: usize, block: usize) -> bool {
        let end = self.routines[function].graph.blocks[block].instructions.end;
        let last = &self.code.functions[function].instructions[end - 1];
        last.flow == Flow::Trap && last.guard().is_none()
    }
}

/// A key for [`Source::Uniform`].
pub(super) fn key(name: &str, offset: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), offset)
}

/// Drops the operations that neither an address nor a branch depends on, which are most of them.
fn prune(routines: &mut [Routine], slots: usize) {
    let all: Vec<&Lowered> = routines.iter().flat_map(|routine| &routine.lowered).collect();
    let steps = |at: usize| all[at].steps.iter().chain(&all[at].after_call);
    let mut writers = vec![Vec::new(); slots];
    for at in 0..all.len() {
        steps(at)
            .filter_map(Operation::written)
            .filter(|&slot| slot >= TEMPORARIES)
            .for_each(|slot| writers[slot].push(at));
    }
    let is_root = |&at: &usize| all[at].steers || steps(at).any(|step| step.written().is_none());
    let mut pending: Vec<_> = (0..all.len()).filter(is_root).collect();
    let mut needed = vec![false; all.len()];
    while let Some(at) = pending.pop() {
        if !std::mem::replace(&mut needed[at], true) {
            for slot in steps(at).flat_map(Operation::read).chain(all[at].guard.map(|(slot, _)| slot)) {
                pending.append(&mut writers[slot]);
            }
        }
    }
    let all = routines.iter_mut().flat_map(|routine| &mut routine.lowered);
    all.zip(needed).filter(|(_, needed)| !needed).for_each(|(lowered, _)| lowered.steps.clear());
}
