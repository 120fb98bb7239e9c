//! Where each 64-bit register of a function can point, over all its paths.

use std::collections::{HashMap, HashSet};

use super::instruction::{Instruction, words};

/// The state space of each variable that has been moved out of global memory.
pub type Moved<'a> = HashMap<&'a str, &'a str>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Points<'a> {
    /// It is made of integers and of a kernel's parameters, so as an address it is global.
    Plain,
    /// Always into this state space. It will hold an address within that space.
    Into(&'a str),
    /// Anywhere, but LLVM knows as much, and its instructions are right.
    Unknown,
    /// Perhaps at a moved variable, which LLVM takes to be global. It will hold a generic address.
    Mixed,
}

impl Points<'_> {
    fn may_be_moved(self) -> bool {
        matches!(self, Self::Into(_) | Self::Mixed)
    }

    fn or(self, other: Self) -> Self {
        if self == other {
            self
        } else if self.may_be_moved() || other.may_be_moved() {
            Self::Mixed
        } else {
            Self::Unknown
        }
    }
}

pub struct Pointers<'a> {
    moved: &'a Moved<'a>,
    is_kernel: bool,
    written: HashSet<&'a str>,
    registers: HashMap<&'a str, Points<'a>>,
}

impl<'a> Pointers<'a> {
    pub fn of(instructions: &[&'a Instruction], moved: &'a Moved, is_kernel: bool) -> Self {
        let writers: Vec<_> =
            instructions.iter().copied().filter(|instruction| instruction.results() == 1).collect();
        let written = writers.iter().flat_map(|instruction| words(&instruction.operands[0])).collect();
        let mut pointers = Self { moved, is_kernel, written, registers: HashMap::new() };
        let mut changed = true;
        while changed {
            changed = false;
            for instruction in &writers {
                for register in words(&instruction.operands[0]).filter(|word| is_wide_register(word)) {
                    let Some(new) = pointers.result(instruction) else { continue };
                    let old = pointers.registers.get(register).copied();
                    let joined = old.map_or(new, |old| old.or(new));
                    changed |= old != Some(joined);
                    pointers.registers.insert(register, joined);
                }
            }
        }
        pointers
    }

    /// `None` for a register that has no value yet. A special register, which nothing writes, is a number.
    pub fn get(&self, word: &str) -> Option<Points<'a>> {
        if word.starts_with("%rd") || (is_wide_register(word) && self.written.contains(word)) {
            self.registers.get(word).copied()
        } else if let Some(space) = self.moved.get(word) {
            Some(Points::Into(space))
        } else if word.starts_with(|first: char| "%-".contains(first) || first.is_ascii_digit()) {
            Some(Points::Plain)
        } else {
            Some(Points::Unknown)
        }
    }

    fn result(&self, instruction: &'a Instruction) -> Option<Points<'a>> {
        use Points::{Into, Mixed, Plain, Unknown};

        if instruction.address().is_some() {
            let is_argument =
                instruction.space() == Some("param") && !instruction.operands[1].contains("retval");
            return Some(if self.is_kernel && is_argument { Plain } else { Unknown });
        }
        let sources = instruction.operands[1..].iter().flat_map(|operand| words(operand));
        let sources = sources.map(|word| self.get(word)).collect::<Option<Vec<_>>>()?;
        let any_moved = sources.iter().any(|source| source.may_be_moved());
        let is_wide =
            !instruction.opcode.iter().any(|qualifier| qualifier == "hi" || qualifier.starts_with('f'));
        let last = instruction.operands.last().map_or("", String::as_str);
        Some(match (instruction.mnemonic(), &sources[..]) {
            ("cvta", _) if instruction.is_copy() && !any_moved => Plain,
            (_, &[source]) if instruction.is_copy() => source,
            ("cvta", _) if instruction.opcode[1] == "shared" => Into("shared"),
            ("add", &[Plain, pointer] | &[pointer, Plain]) | ("sub", &[pointer, Plain]) if is_wide => pointer,
            ("sub", &[Into(one), Into(other)]) if one == other => Plain,
            ("mad", &[a, b, pointer]) if is_wide && !a.may_be_moved() && !b.may_be_moved() => pointer,
            ("selp", &[one, other, _]) => one.or(other),
            // These align a pointer, or add to one that is aligned.
            ("and", &[pointer, Plain]) if last.starts_with('-') => pointer,
            ("or", &[pointer, Plain]) if !last.starts_with('%') => pointer,
            _ if any_moved => Mixed,
            ("mul" | "shl" | "shr" | "cvt" | "div" | "rem" | "bfe", _) => Plain,
            ("and" | "min" | "max" | "neg" | "not", _) if sources.iter().all(|&source| source == Plain) => {
                Plain
            }
            _ => Unknown,
        })
    }
}

/// Any register of inline assembly might be one.
fn is_wide_register(word: &str) -> bool {
    let Some(name) = word.strip_prefix('%') else { return false };
    !["r", "rs", "p", "f"].contains(&name.trim_end_matches(|last: char| last.is_ascii_digit()))
}
