//! Which data steers a kernel: what its addresses and branches depend on.
//!
//! A what-if that changes no such data makes the original's accesses and takes its branches, so it can't fault,
//! hang or do less of anything else.

use std::collections::{HashMap, HashSet};

use crate::base::class::Class;
use crate::base::instruction::{Code, Flow, Instruction, words};
use crate::ptx::classify::space;
use crate::ptx::declaration::Space;

pub(super) struct Steering {
    /// The instructions whose results steer, and the stores whose values may, by their first bytes.
    instructions: HashSet<usize>,
    /// The spaces from which something that steers is loaded. None stands for generic addresses.
    spaces: Vec<Option<Space>>,
}

impl Steering {
    /// Registers are followed by name, whatever the order of the instructions, which errs towards steering.
    pub fn of(code: &Code) -> Self {
        let mut writers: HashMap<(usize, &str), Vec<&Instruction>> = HashMap::new();
        let mut stores = Vec::new();
        let mut wanted = Vec::new();
        for (function, body) in code.functions.iter().enumerate() {
            for instruction in &body.instructions {
                for register in results(instruction) {
                    writers.entry((function, register)).or_default().push(instruction);
                }
                stores.extend(stored_value(instruction).map(|_| (function, instruction)));
                wanted.extend(seeds(instruction).into_iter().map(|register| (function, register)));
            }
        }
        let mut steering = Self { instructions: HashSet::new(), spaces: Vec::new() };
        while let Some(register @ (function, _)) = wanted.pop() {
            for writer in writers.remove(&register).unwrap_or_default() {
                let mut marked = vec![(function, writer)];
                if reads_memory(writer) && !steering.spaces.contains(&space(writer)) {
                    steering.spaces.push(space(writer));
                    // Global memory isn't followed: a kernel's loads nearly always read what was there before it.
                    let feeds = |store: &Instruction| {
                        space(store) != Some(Space::Global) && steering.is_read(space(store))
                    };
                    marked.extend(stores.iter().filter(|(_, store)| feeds(store)));
                }
                for (function, instruction) in marked {
                    if steering.instructions.insert(instruction.span.start) {
                        // Of a vector load's results, only the one that was wanted steers.
                        let own = results(instruction);
                        let sources = words(&instruction.text).filter(|register| !own.contains(register));
                        wanted.extend(sources.map(|register| (function, register)));
                    }
                }
            }
        }
        steering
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

/// The registers that an instruction writes.
pub(super) fn results(instruction: &Instruction) -> Vec<&str> {
    let writes_first = instruction.flow == Flow::Next
        && (instruction.class != Class::Barrier
            || instruction.has("red")
            || instruction.stem() == "mbarrier");
    let first =
        instruction.operands().first().copied().filter(|first| writes_first && !first.starts_with('['));
    first.into_iter().flat_map(words).filter(|&register| register != "_").collect()
}

/// The operand that a store or an atomic writes to memory.
pub(super) fn stored_value(instruction: &Instruction) -> Option<&str> {
    let is_store = matches!(instruction.stem(), "st" | "red" | "atom" | "stmatrix")
        && instruction.class != Class::Constant;
    let operands = instruction.operands();
    let address = operands.iter().position(|operand| operand.starts_with('['))?;
    operands.get(address + 1).copied().filter(|_| is_store)
}

pub(super) fn reads_memory(instruction: &Instruction) -> bool {
    matches!(instruction.stem(), "ld" | "ldu" | "ldmatrix" | "atom" | "tex" | "tld4")
        && instruction.class != Class::Constant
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
