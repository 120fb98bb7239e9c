//! Follows generic pointers in PTX back to the memory that they came from.

use std::collections::HashSet;

use crate::base::instruction::{Function, Instruction};
use crate::ptx::classify::space;
use crate::ptx::declaration::Space;
use crate::ptx::registers::{Registers, Values};

/// The registers that point into local or shared memory wherever they are set.
pub(super) fn private(function: &Function) -> HashSet<&str> {
    let is_private = Registers::of(&function.instructions).solve(result_is_private, |a, b| a && b);
    is_private.into_iter().filter(|&(_, is)| is == Some(true)).map(|(register, _)| register).collect()
}

fn result_is_private(instruction: &Instruction, _: usize, known: &Values<bool>) -> Option<bool> {
    let of = |input: &str| known.get(input).copied().unwrap_or(Some(false));
    match (instruction.stem(), &instruction.operands()[..]) {
        (_, [result, ..]) if result.starts_with('{') => Some(false),
        ("cvta", _) => Some(matches!(space(instruction), Some(Space::Local | Space::Shared))),
        ("mov" | "cvt", &[_, from]) | ("mad", &[_, _, _, from]) => of(from),
        ("sub", &[_, from, by]) if !by.starts_with('%') => of(from),
        ("selp", &[_, a, b, _]) => [a, b].into_iter().filter_map(of).min(),
        // A pointer and an offset, in either order.
        ("add" | "or", &[_, a, b]) => Some(of(a)? | of(b)?),
        _ => Some(false),
    }
}
