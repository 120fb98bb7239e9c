//! Which data steers a kernel: what its addresses and branches depend on.
//!
//! A what-if that changes no such data makes the original's accesses and takes its branches, so it can't fault,
//! hang or do less of anything else.

use std::collections::HashSet;

use crate::base::class::Class;
use crate::base::instruction::{Code, Flow, Instruction, words};
use crate::instrument::forms::{reads_memory, stored_value};
use crate::ptx::classify::space;
use crate::ptx::declaration::Space;
use crate::ptx::registers::{self, Registers};

pub(super) struct Steering {
    /// The instructions whose results steer, and the stores whose values may, by their first bytes.
    instructions: HashSet<usize>,
    /// The spaces from which something that steers is loaded. None stands for generic addresses.
    spaces: Vec<Option<Space>>,
}

impl Steering {
    pub fn of(code: &Code) -> Self {
        let functions: Vec<_> = code
            .functions
            .iter()
            .map(|each| (&each.instructions, Registers::of(&each.instructions)))
            .collect();
        let mut steering = Self { instructions: HashSet::new(), spaces: Vec::new() };
        // Each space that turns out to be read makes the stores to it steer.
        loop {
            let known_spaces = steering.spaces.len();
            for (instructions, registers) in &functions {
                steering.follow(instructions, registers);
            }
            if steering.spaces.len() == known_spaces {
                return steering;
            }
        }
    }

    fn follow<'a>(&mut self, instructions: &'a [Instruction], registers: &Registers<'a>) {
        let mut wanted: Vec<_> = instructions.iter().flat_map(seeds).collect();
        for store in instructions.iter().filter(|each| stored_value(each).is_some()) {
            // Global memory isn't followed: a kernel's loads nearly always read what was there before it.
            if space(store) != Some(Space::Global) && self.is_read(space(store)) {
                self.instructions.insert(store.span.start);
                wanted.extend(registers::read(store));
            }
        }
        registers.trace(wanted, |_, writer| {
            self.instructions.insert(writer.span.start);
            if reads_memory(writer) && !self.spaces.contains(&space(writer)) {
                self.spaces.push(space(writer));
            }
            registers::read(writer)
        });
    }

    pub fn includes(&self, instruction: &Instruction) -> bool {
        self.instructions.contains(&instruction.span.start)
    }

    /// Whether anything that steers may be loaded from this space.
    pub fn is_read(&self, space: Option<Space>) -> bool {
        self.spaces
            .iter()
            .any(|&read| read == space || read.is_none() || space.is_none() && read != Some(Space::Global))
    }
}

/// The registers that steer here: addresses, the guards of what has an effect, and all that is passed to or
/// from a function.
fn seeds(instruction: &Instruction) -> Vec<&str> {
    let steers_wholly = instruction.flow != Flow::Next
        || matches!(instruction.class, Class::Barrier | Class::AsyncCopy)
        || instruction.stem() == "st" && space(instruction) == Some(Space::Param);
    if steers_wholly {
        return words(&instruction.text).collect();
    }
    let addresses: Vec<_> =
        instruction.operands().into_iter().filter(|operand| operand.starts_with('[')).collect();
    let guard = instruction.guard().filter(|_| !addresses.is_empty());
    addresses.into_iter().chain(guard).flat_map(words).collect()
}
