//! The loads and stores that ptxas joins into wide ones, or removes.

use std::collections::HashMap;

use super::Lowering;
use crate::base::class::Class;
use crate::base::instruction::Instruction;
use crate::code::sass::classify as sass;
use crate::ptx::classify as ptx;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    /// It moves so many bytes, among them those of the other accesses.
    Widened { bytes: u32, joined: Vec<usize> },
    /// It was joined to another, or its value stays in a register.
    Gone,
}

fn is_plain(access: &Instruction) -> bool {
    matches!(access.stem(), "ld" | "st") && sass::reaches_memory(access)
}

/// Whether a machine instruction could be the work of an `ld` or an `st`.
fn could_make(access: &Instruction, machine: &Instruction) -> bool {
    let is_same_space = access.class == machine.class || access.class == Class::Generic;
    sass::reaches_memory(machine)
        && is_same_space
        && machine.stem().starts_with("ST") == (access.stem() == "st")
}

pub(super) fn fates(lowering: &Lowering) -> HashMap<usize, Fate> {
    let accesses: Vec<_> = lowering.by_line.iter().copied().filter(|each| is_plain(each)).collect();
    let mut widths: HashMap<usize, u32> = HashMap::new();
    let mut strays = Vec::new();
    for machine in lowering.sass.instructions().filter(|each| sass::reaches_memory(each)) {
        match lowering.origin(machine) {
            Some(origin) if is_plain(origin) && could_make(origin, machine) => {
                let width = widths.entry(origin.span.start).or_default();
                *width = sass::access_bytes(machine).max(*width);
            }
            Some(origin) if sass::reaches_memory(origin) || origin.class == Class::Tensor => {}
            _ if machine.class == Class::Local => {}
            _ => strays.push(machine),
        }
    }
    // An access that bears another instruction's line is still made: by the nearest that has nothing to show.
    for machine in strays {
        let unmade = accesses
            .iter()
            .filter(|each| !widths.contains_key(&each.span.start) && could_make(each, machine));
        if let Some(nearest) = unmade.min_by_key(|each| each.position.abs_diff(machine.ptx_line.unwrap_or(0)))
        {
            widths.insert(nearest.span.start, sass::access_bytes(machine));
        }
    }

    let width_of = |access: &Instruction| widths.get(&access.span.start).copied();
    let widened = accesses.iter().filter_map(|&access| {
        width_of(access)
            .filter(|&bytes| ptx::access_bytes(access).is_some_and(|own| bytes > own))
            .map(|bytes| (access, bytes))
    });
    let mut hosts: Vec<_> = widened.map(|(access, bytes)| Host::new(access, bytes)).collect();
    let mut fates = HashMap::new();
    for &access in accesses.iter().filter(|access| width_of(access).is_none()) {
        fates.insert(access.span.start, Fate::Gone);
        let Some((base, offset)) = address(access) else { continue };
        let near = hosts.iter_mut().filter(|host| host.could_hold(access, base, offset));
        if let Some(host) =
            near.min_by_key(|host| (host.offset > offset, host.access.position.abs_diff(access.position)))
        {
            host.joined.push(access.span.start);
        }
    }
    fates.extend(
        hosts
            .into_iter()
            .map(|Host { access, bytes, joined, .. }| (access.span.start, Fate::Widened { bytes, joined })),
    );
    fates
}

/// An access that has been widened.
struct Host<'a> {
    access: &'a Instruction,
    base: &'a str,
    offset: i64,
    bytes: u32,
    joined: Vec<usize>,
}

impl<'a> Host<'a> {
    fn new(access: &'a Instruction, bytes: u32) -> Self {
        let (base, offset) = address(access).unwrap_or_default();
        Self { access, base, offset, bytes, joined: Vec::new() }
    }

    fn could_hold(&self, other: &Instruction, base: &str, offset: i64) -> bool {
        self.base == base
            && self.offset.abs_diff(offset) < self.bytes.into()
            && (self.access.stem(), self.access.class) == (other.stem(), other.class)
    }
}

fn address(access: &Instruction) -> Option<(&str, i64)> {
    let (base, offset) = access.operands().into_iter().find_map(ptx::address)?;
    Some((base, offset.cast_signed()))
}
