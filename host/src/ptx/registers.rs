//! Follows values through a function's registers, backwards or forwards.
//!
//! Registers are known by name, whatever the order of the instructions. So what is found of one holds on every path.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::base::instruction::{Instruction, integer, words};

/// The registers that an instruction writes.
pub(crate) fn written(instruction: &Instruction) -> Vec<&str> {
    let operands = instruction.operands();
    let results = &operands[..usize::from(has_results(instruction, &operands))];
    names(results.iter().copied())
}

/// The registers and variables that an instruction reads, its guard among them.
pub(crate) fn read(instruction: &Instruction) -> Vec<&str> {
    let operands = instruction.operands();
    let inputs = &operands[usize::from(has_results(instruction, &operands))..];
    names(inputs.iter().copied().chain(instruction.guard()))
}

fn has_results(instruction: &Instruction, operands: &[&str]) -> bool {
    let Some(first) = operands.first() else { return false };
    match instruction.stem() {
        "bra" | "brx" | "nanosleep" | "stackrestore" => false,
        "bar" | "barrier" => instruction.has("red"),
        "call" => first.starts_with('('),
        _ => !first.starts_with('['),
    }
}

fn names<'a>(operands: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let is_name = |word: &&str| *word != "_" && !word.starts_with(|c: char| c.is_ascii_digit());
    operands.flat_map(words).filter(is_name).collect()
}

/// Where each register of a function is written and read. Instructions are known by their index.
pub(crate) struct Registers<'a> {
    instructions: &'a [Instruction],
    writers: HashMap<&'a str, Vec<usize>>,
    readers: HashMap<&'a str, Vec<usize>>,
}

/// What [`Registers::solve`] has found so far. A name that nothing writes is absent, and a register whose writers
/// have yet to give a value is `None`.
pub(crate) type Values<'a, T> = HashMap<&'a str, Option<T>>;

impl<'a> Registers<'a> {
    pub fn of(instructions: &'a [Instruction]) -> Self {
        let mut registers = Self { instructions, writers: HashMap::new(), readers: HashMap::new() };
        for (at, instruction) in instructions.iter().enumerate() {
            for register in written(instruction) {
                registers.writers.entry(register).or_default().push(at);
            }
            for register in read(instruction) {
                registers.readers.entry(register).or_default().push(at);
            }
        }
        registers
    }

    pub fn writers(&self, register: &str) -> &[usize] {
        self.writers.get(register).map_or(&[], Vec::as_slice)
    }

    pub fn is_read(&self, register: &str) -> bool {
        self.readers.contains_key(register)
    }

    /// None for a register that is written in several places, as in a loop.
    pub fn definition(&self, register: &str) -> Option<&'a Instruction> {
        match *self.writers(register) {
            [only] => Some(&self.instructions[only]),
            _ => None,
        }
    }

    /// The number that an operand is, or that was moved into it.
    pub fn constant(&self, operand: &str) -> Option<u64> {
        let moved = || self.definition(operand).filter(|each| each.stem() == "mov");
        integer(operand).or_else(|| integer(moved()?.operands().get(1)?))
    }

    /// The names that `seeds` are computed from, the seeds included. `inputs` is given each writer on the way once,
    /// and says which names to follow from there.
    pub fn trace(
        &self,
        seeds: impl IntoIterator<Item = &'a str>,
        mut inputs: impl FnMut(usize, &'a Instruction) -> Vec<&'a str>,
    ) -> HashSet<&'a str> {
        let mut pending = Vec::from_iter(seeds);
        let mut reached = HashSet::new();
        let mut visited = HashSet::new();
        while let Some(name) = pending.pop() {
            if !reached.insert(name) {
                continue;
            }
            for &at in self.writers(name) {
                if visited.insert(at) {
                    pending.extend(inputs(at, &self.instructions[at]));
                }
            }
        }
        reached
    }

    /// Gives each register the `join` of what its writers make of their inputs. `rule` is given an instruction and
    /// the place of one of its results, and may answer `None` until its inputs are known. So that this ends, `join`
    /// may only ever move a value one way.
    pub fn solve<T: Copy + PartialEq>(
        &self,
        rule: impl Fn(&'a Instruction, usize, &Values<'a, T>) -> Option<T>,
        join: impl Fn(T, T) -> T,
    ) -> Values<'a, T> {
        let mut values: Values<T> = self.writers.keys().map(|&register| (register, None)).collect();
        let mut pending: BTreeSet<_> = (0..self.instructions.len()).collect();
        while let Some(at) = pending.pop_first() {
            let instruction = &self.instructions[at];
            for (place, register) in written(instruction).into_iter().enumerate() {
                let Some(new) = rule(instruction, place, &values) else { continue };
                let joined = Some(values[register].map_or(new, |old| join(old, new)));
                if values.insert(register, joined) != Some(joined) {
                    pending.extend(self.readers.get(register).into_iter().flatten());
                }
            }
        }
        values
    }
}
