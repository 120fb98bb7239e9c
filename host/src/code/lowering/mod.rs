//! What ptxas made of each PTX instruction, and so how often each machine instruction ran.

mod accesses;
mod paths;
mod regions;
mod solve;
#[cfg(test)]
mod tests;
mod waits;

use std::collections::HashMap;

pub(crate) use accesses::Fate;

use super::KernelFacts;
use super::sass::classify::{access_bytes, pipe, reaches_memory};
use crate::base::class::Class;
use crate::base::executed::{Pipe, Runs};
use crate::base::instruction::{Code, Instruction};

/// A kernel's machine code, tied to its PTX. A PTX instruction is known by its first byte.
pub(crate) struct Lowering<'a> {
    ptx: &'a Code,
    sass: &'a Code,
    /// In the order of the text.
    by_line: Vec<&'a Instruction>,
}

/// A machine instruction that ran.
#[derive(Debug)]
pub(crate) struct Executed<'a> {
    pub instruction: &'a Instruction,
    /// The PTX instruction that it was made from, or whose subroutine it is in.
    pub origin: Option<&'a Instruction>,
    pub runs: Runs,
    /// How often it is the first of the loads that are in flight together.
    pub load_waits: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Execution<'a> {
    pub executed: Vec<Executed<'a>>,
    /// The ways that some typical warps take through those, with long loops shortened.
    pub paths: Vec<Vec<usize>>,
}

impl KernelFacts {
    /// None without both kinds of code, or if the machine code doesn't name its lines of this PTX.
    pub fn lowering(&self) -> Option<Lowering<'_>> {
        Lowering::new(self.ptx.as_ref()?, self.sass.as_ref()?)
    }
}

impl<'a> Lowering<'a> {
    fn new(ptx: &'a Code, sass: &'a Code) -> Option<Self> {
        let mut by_line: Vec<_> = ptx.instructions().collect();
        by_line.sort_by_key(|instruction| instruction.span.start);
        let lowering = Self { ptx, sass, by_line };
        // A cubin from elsewhere can number the lines of another text.
        let stores = || {
            sass.instructions().filter(|each| matches!(each.class, Class::GlobalStore | Class::SharedStore))
        };
        let is_store = |origin: &&Instruction| reaches_memory(origin) || origin.class == Class::Tensor;
        let agreeing = stores().filter_map(|each| lowering.origin(each)).filter(is_store).count();
        let has_lines = sass.instructions().any(|each| each.ptx_line.is_some());
        (has_lines && 2 * agreeing >= stores().count()).then_some(lowering)
    }

    /// Of several instructions on a line, the one most like it. Of a line with none, the one that runs on to it.
    fn origin(&self, machine: &Instruction) -> Option<&'a Instruction> {
        let line = machine.ptx_line?;
        let end = self.by_line.partition_point(|each| each.position <= line);
        let start = self.by_line.partition_point(|each| each.position < line);
        let on_line = || self.by_line[start..end].iter().copied();
        let alike = on_line().find(|each| each.class == machine.class);
        let alike = alike.or_else(|| on_line().find(|each| reaches_memory(each) == reaches_memory(machine)));
        alike.or_else(|| {
            self.by_line.get(end.checked_sub(1)?).copied().filter(|last| start < end || last.stem() == "call")
        })
    }

    /// The accesses that don't stand in the machine code as they do in the PTX.
    pub fn fates(&self) -> HashMap<usize, Fate> {
        accesses::fates(self)
    }

    /// `counted` has the runs of each PTX instruction, `slow_paths` those of a division's that call its subroutine, and
    /// `launched` those of the kernel's first.
    pub fn execution(
        &self,
        counted: &HashMap<usize, Runs>,
        slow_paths: &HashMap<usize, Runs>,
        launched: Runs,
    ) -> Execution<'a> {
        solve::execution(self, counted, slow_paths, launched)
    }
}

impl Executed<'_> {
    pub fn pipe(&self) -> Pipe {
        pipe(self.instruction)
    }

    pub fn reaches_memory(&self) -> bool {
        reaches_memory(self.instruction)
    }

    /// For local traffic that the PTX doesn't have: the bytes that a lane moves, and whether it stores them.
    pub fn spill(&self) -> Option<(u32, bool)> {
        let is_own = |origin: &Instruction| {
            matches!(origin.class, Class::Local | Class::Generic)
                && (origin.stem() == "st") == (self.instruction.stem() == "STL")
        };
        (self.instruction.class == Class::Local && !self.origin.is_some_and(is_own))
            .then(|| (access_bytes(self.instruction), self.instruction.stem() == "STL"))
    }
}
