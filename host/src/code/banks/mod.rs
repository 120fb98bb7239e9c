//! Finds the conflict degree of each access to shared memory, by running the address arithmetic.
//!
//! Each warp of the block is traced with its real thread indices. What is loaded from memory stays unknown.
//! Parameters are guessed in several ways, and a degree that changes with the guess is unknown too.

mod arithmetic;
mod degree;
mod from_ptx;
mod from_sass;
mod program;
mod ptx_formulas;
mod sass_formulas;
mod sass_operands;
mod trace;
mod value;
mod warp;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

pub(crate) use degree::{ALL_BANKS_BYTES, conflict_degree, warp_degree};
use indexmap::IndexMap;
use program::Program;
use warp::{AccessRecord, Guess, Site};

use super::{KernelFacts, Shape};
use crate::base::instruction::{Code, Dialect, Instruction};
use crate::base::units::Dim3;
use crate::results::{Class, SharedAccess, Unknown};

const MAX_INSTRUCTIONS: usize = 50_000;

/// The degree and the lanes' addresses, or why there are none.
type Outcome = Result<(u32, [Option<u32>; 32]), Unknown>;

impl KernelFacts {
    pub(super) fn shared_accesses(&self, shape: Option<&Shape>) -> Arc<[SharedAccess]> {
        let can_launch = |block: &Dim3| (1..=1024).contains(&block.count());
        let block = shape.map(|shape| shape.block).or(self.required_block).filter(can_launch);
        let mut memo = self.memo.accesses.lock().unwrap_or_else(PoisonError::into_inner);
        memo.entry(block).or_insert_with(|| grouped(self, self.outcomes(block))).clone()
    }

    /// Machine code comes first, since ptxas merges and removes accesses. Only PTX tells where a generic
    /// access goes.
    fn outcomes(&self, block: Option<Dim3>) -> Vec<(&Code, &Instruction, Outcome)> {
        let has_generic = |code: &Code| code.instructions().any(|each| each.class == Class::Generic);
        let mut found = Vec::new();
        if let Some(sass) = &self.sass {
            found = self.trace(sass, block, false);
        }
        if let Some(ptx) = self.ptx.as_ref().filter(|_| self.sass.as_ref().is_none_or(has_generic)) {
            let traced = self.trace(ptx, block, from_ptx::has_generic_shared(ptx));
            found.extend(
                traced.into_iter().filter(|each| self.sass.is_none() || each.1.class == Class::Generic),
            );
        }
        found
    }

    fn trace<'a>(
        &self,
        code: &'a Code,
        block: Option<Dim3>,
        generic: bool,
    ) -> Vec<(&'a Code, &'a Instruction, Outcome)> {
        let is_ptx = code.dialect == Dialect::Ptx;
        let is_access = if is_ptx { from_ptx::is_shared_access } else { from_sass::is_shared_access };
        let too_large = code.instructions().count() > MAX_INSTRUCTIONS;
        let mut outcomes = BTreeMap::new();
        for (at, function) in code.functions.iter().enumerate() {
            let accesses = function.instructions.iter().enumerate().filter(|(_, each)| is_access(each));
            let reason = if too_large { Unknown::TooLarge } else { Unknown::Unreached };
            outcomes.extend(accesses.map(|(own, _)| ((at, own), Err(reason))));
        }
        if !too_large && (generic || !outcomes.is_empty()) {
            let program = if is_ptx {
                from_ptx::lower(code, &self.shared_variables)
            } else {
                from_sass::lower(code, self.arch)
            };
            let blocks = block.map_or_else(|| self.likely_blocks(code), |block| vec![block]);
            outcomes.extend(common(
                blocks.iter().map(|&block| for_block(&program, block, blocks.len() > 1)),
                Unknown::BlockShape,
            ));
        }
        let found = |((function, at), outcome): (Site, _)| {
            (code, &code.functions[function].instructions[at], outcome)
        };
        outcomes.into_iter().map(found).collect()
    }

    /// Shapes on which a degree has to agree when no block is given.
    fn likely_blocks(&self, code: &Code) -> Vec<Dim3> {
        let reads = |names: [&str; 2]| {
            code.instructions().any(|each| names.iter().any(|name| each.text.contains(name)))
        };
        match self.max_threads {
            _ if reads(["%tid.z", "SR_TID.Z"]) => vec![Dim3([32, 2, 2]), Dim3([8, 8, 2]), Dim3([4, 4, 4])],
            _ if reads(["%tid.y", "SR_TID.Y"]) => vec![Dim3::xy(32, 8), Dim3::xy(16, 16), Dim3::xy(8, 8)],
            Some(threads) => vec![Dim3::x(threads.clamp(1, 1024))],
            None => vec![Dim3::x(64), Dim3::x(256)],
        }
    }
}

/// A block that is only a candidate is judged by its first and last warps.
fn for_block(program: &Program, block: Dim3, is_candidate: bool) -> BTreeMap<Site, Outcome> {
    let last = block.count().div_ceil(32) - 1;
    let warps: Vec<_> = (0..=last).filter(|warp| !is_candidate || [0, last].contains(warp)).collect();
    let outcomes = |seen: std::collections::HashMap<Site, AccessRecord>| {
        let outcome = |seen: AccessRecord| {
            if seen.data && seen.ways < 2 { Err(Unknown::Data) } else { Ok((seen.ways, seen.lanes)) }
        };
        seen.into_iter().map(|(site, seen)| (site, outcome(seen))).collect()
    };
    let first = trace::trace(program, block, &warps, Guess::Aligned);
    let others: &[_] =
        if first.values().any(|seen| seen.guessed) { &[Guess::Odd, Guess::Small] } else { &[] };
    let others = others.iter().map(|&guess| trace::trace(program, block, &warps, guess));
    common(std::iter::once(first).chain(others).map(outcomes), Unknown::Parameter)
}

/// What several runs agree on. Where their degrees differ, the outcome is unknown for the given reason.
fn common(runs: impl Iterator<Item = BTreeMap<Site, Outcome>>, reason: Unknown) -> BTreeMap<Site, Outcome> {
    let mut agreed = BTreeMap::<Site, Outcome>::new();
    for (site, outcome) in runs.flatten() {
        let earlier = agreed.entry(site).or_insert(outcome);
        match (&earlier, outcome) {
            (Ok((a, _)), Ok((b, _))) if *a != b => *earlier = Err(reason),
            (Ok(_), Err(_)) => *earlier = outcome,
            _ => {}
        }
    }
    agreed
}

fn grouped(kernel: &KernelFacts, outcomes: Vec<(&Code, &Instruction, Outcome)>) -> Arc<[SharedAccess]> {
    let mut groups = IndexMap::new();
    for (code, instruction, outcome) in outcomes {
        let group = groups.entry((instruction.opcode(), outcome.map(|(ways, _)| ways)));
        let access = group.or_insert_with(|| SharedAccess {
            opcode: instruction.opcode().to_owned(),
            place: kernel.place(code, instruction),
            count: 0,
            bytes: code.access_bytes(instruction).unwrap_or(4),
            ways: outcome.ok().map(|(ways, _)| ways),
            unknown: outcome.err(),
            lanes: outcome.ok().map(|(_, lanes)| near_zero(lanes)),
        });
        access.count += 1;
    }
    let mut accesses: Vec<_> = groups.into_values().collect();
    accesses.sort_by_key(|access| Reverse(access.ways));
    accesses
        .iter_mut()
        .skip(1)
        .filter(|access| access.ways <= Some(1))
        .for_each(|access| access.lanes = None);
    accesses.into()
}

/// Takes off whole rows of banks, since where the array starts may have been guessed.
fn near_zero(lanes: [Option<u32>; 32]) -> Vec<Option<u32>> {
    let start = lanes.iter().flatten().min().map_or(0, |lowest| lowest - lowest % ALL_BANKS_BYTES);
    lanes.iter().map(|lane| lane.map(|address| address - start)).collect()
}
