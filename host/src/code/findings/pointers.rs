//! Follows generic pointers in PTX back to the memory that they came from.

use std::collections::{HashMap, HashSet};

use crate::base::instruction::{Function, words};
use crate::ptx::classify::space;
use crate::ptx::declaration::Space;

/// What a register may hold. A register's answer only ever moves down this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    Anything,
    /// An address in local or shared memory.
    Private,
    NotYetKnown,
}

enum Definition<'a> {
    Fixed(Holds),
    /// One of these, or one of these less an offset.
    Either(Vec<&'a str>),
    /// A pointer and an offset, in either order.
    Sum(Vec<&'a str>),
}

/// The registers that point into local or shared memory wherever they are set.
pub(super) fn private(function: &Function) -> HashSet<&str> {
    let mut definitions = Vec::new();
    for instruction in &function.instructions {
        let operands = instruction.operands();
        let Some((written, read)) = operands.split_first().filter(|(first, _)| !first.starts_with('['))
        else {
            continue;
        };
        for register in words(written) {
            let definition = match (instruction.stem(), read) {
                _ if register != *written => Definition::Fixed(Holds::Anything),
                ("cvta", _) if matches!(space(instruction), Some(Space::Local | Space::Shared)) => {
                    Definition::Fixed(Holds::Private)
                }
                ("mov" | "cvt", &[from]) | ("mad", &[_, _, from]) => Definition::Either(vec![from]),
                ("sub", &[from, by]) if !by.starts_with('%') => Definition::Either(vec![from]),
                ("selp", &[a, b, _]) => Definition::Either(vec![a, b]),
                ("add" | "or", &[a, b]) => Definition::Sum(vec![a, b]),
                _ => Definition::Fixed(Holds::Anything),
            };
            definitions.push((register, definition));
        }
    }
    let mut readers = HashMap::<_, Vec<_>>::new();
    for (at, (_, definition)) in definitions.iter().enumerate() {
        if let Definition::Either(inputs) | Definition::Sum(inputs) = definition {
            inputs.iter().for_each(|&input| readers.entry(input).or_default().push(at));
        }
    }
    let mut holds: HashMap<_, _> =
        definitions.iter().map(|&(register, _)| (register, Holds::NotYetKnown)).collect();
    let mut pending: Vec<_> = (0..definitions.len()).rev().collect();
    while let Some(at) = pending.pop() {
        let (register, definition) = &definitions[at];
        let of = |input: &&str| holds.get(input).copied().unwrap_or(Holds::Anything);
        let now = match definition {
            Definition::Fixed(fixed) => Some(*fixed),
            Definition::Either(inputs) => inputs.iter().map(of).min(),
            Definition::Sum(inputs) => inputs.iter().map(of).max(),
        };
        if let Some(now) = now.filter(|&now| now < holds[register]) {
            holds.insert(register, now);
            pending.extend(readers.get(register).into_iter().flatten());
        }
    }
    holds.into_iter().filter(|&(_, holds)| holds == Holds::Private).map(|(register, _)| register).collect()
}
