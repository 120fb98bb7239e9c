//! Works out how often each region of machine code ran, from the counts of the PTX.
//!
//! ptxas copies, moves and predicates instructions, so no single one can be trusted. Each PTX instruction that
//! a region holds votes for a count, and the weighted median wins. The copies of an unrolled loop share their
//! instructions' runs in the order that the code tries them.

use std::collections::{BTreeMap, HashMap};

use super::paths::{Bodies, Leg, Stop};
use super::regions::{Region, regions};
use super::{Executed, Execution, Lowering, waits};
use crate::base::class::Class;
use crate::base::executed::Runs;
use crate::base::instruction::{Flow, Function, Instruction};
use crate::code::graph::Graph;
use crate::code::sass::classify::{access_bytes, reaches_memory};
use crate::ptx::classify as ptx;

/// The weight of an instruction that says little: one of many made from the same, or one that moves freely.
const WEAK: f64 = 0.05;

/// A PTX instruction that a region holds.
#[derive(Clone, Copy, Debug, Default)]
struct Witness {
    weight: f64,
    /// How many of its runs one run of the region makes. Zero if that can't be told.
    copies: f64,
}

struct Solver<'a, 'b> {
    lowering: &'b Lowering<'a>,
    counted: &'b HashMap<usize, Runs>,
    slow_paths: &'b HashMap<usize, Runs>,
    /// Only these can have been unrolled. Each has the first instruction of its loop.
    in_loops: HashMap<usize, usize>,
    /// The runs of each PTX instruction that earlier regions account for.
    spent: HashMap<usize, f64>,
    executed: Vec<Executed<'a>>,
    bodies: Bodies,
}

pub(super) fn execution<'a>(
    lowering: &Lowering<'a>,
    counted: &HashMap<usize, Runs>,
    slow_paths: &HashMap<usize, Runs>,
    launched: Runs,
) -> Execution<'a> {
    let mut in_loops = HashMap::new();
    for function in &lowering.ptx.functions {
        let graph = Graph::new(function);
        let code = |block: usize| &function.instructions[graph.blocks[block].instructions.clone()];
        for (block, header) in (0..graph.blocks.len()).filter_map(|at| Some((at, graph.loop_of(at)?))) {
            in_loops.extend(code(block).iter().map(|each| (each.span.start, code(header)[0].span.start)));
        }
    }
    let bodies = Bodies::of_functions(lowering.sass.functions.len());
    let mut solver = Solver {
        lowering,
        counted,
        slow_paths,
        in_loops,
        spent: HashMap::new(),
        executed: Vec::new(),
        bodies,
    };
    for (at, function) in lowering.sass.functions.iter().enumerate().filter(|(_, each)| !is_subroutine(each))
    {
        solver.function(function, at, (at == 0).then_some(launched), None);
    }
    Execution { paths: solver.bodies.paths(), executed: solver.executed }
}

/// One of ptxas's own, such as a division. It has no PTX, so it is charged to each of its callers.
fn is_subroutine(function: &Function) -> bool {
    function.symbol.contains("__cuda_") && function.instructions.iter().all(|each| each.ptx_line.is_none())
}

impl<'a> Solver<'a, '_> {
    fn function(
        &mut self,
        function: &'a Function,
        body: usize,
        entered: Option<Runs>,
        caller: Option<&'a Instruction>,
    ) {
        let graph = Graph::new(function);
        let regions = regions(function, &graph);
        let code = |block: usize| &function.instructions[graph.blocks[block].instructions.clone()];
        let fallback = |region: &Region| {
            region.parent?;
            region.blocks.iter().flat_map(|&block| code(block)).find(|each| is_fallback(each))
        };
        let fallbacks: Vec<_> = regions.iter().map(fallback).collect();
        let witnesses = |(region, fallback): (&Region, &Option<_>)| {
            let blocks = if fallback.is_some() { &[][..] } else { &region.blocks };
            self.witnesses(blocks.iter().flat_map(|&block| code(block)))
        };
        let witnesses: Vec<_> = regions.iter().zip(&fallbacks).map(witnesses).collect();

        let is_reached = self.reached(&regions, &witnesses);

        let mut solved: Vec<Runs> = Vec::new();
        let mut runs = vec![Runs::default(); function.instructions.len()];
        for (at, region) in regions.iter().enumerate() {
            let parent = region.parent.map(|parent| solved[parent]);
            let own = match (parent, entered, fallbacks[at]) {
                (None, Some(entered), _) => entered,
                (Some(parent), ..) if parent.warps == 0.0 => Runs::default(),
                (Some(parent), _, Some(call)) => self.slow_path(call, parent).unwrap_or_default(),
                _ => parent
                    .and_then(|parent| self.unrolled_around_branches(at, &regions, &witnesses, parent))
                    .unwrap_or_else(|| {
                        let vote = |spent| self.vote(region, parent, &witnesses[at..], spent);
                        // ptxas may compute a value again, and then both copies have all of its runs.
                        let own = vote(&self.spent);
                        if own.warps == 0.0 && is_reached[at] { vote(&HashMap::new()) } else { own }
                    }),
            };
            for (&origin, witness) in &witnesses[at] {
                *self.spent.entry(origin).or_default() += own.warps * witness.copies;
            }
            region.blocks.iter().for_each(|&block| runs[graph.blocks[block].instructions.clone()].fill(own));
            solved.push(own);
        }

        let waits = waits::load_waits(function, &graph, &runs);
        let mut legs = vec![Vec::new(); graph.blocks.len()];
        for (block, legs) in graph.blocks.iter().zip(&mut legs) {
            for at in block.instructions.clone().filter(|&at| runs[at].warps > 0.0) {
                let (instruction, runs) = (&function.instructions[at], runs[at]);
                let origin = caller.or_else(|| self.lowering.origin(instruction));
                legs.push(Leg { runs: runs.warps, to: Stop::Instruction(self.executed.len()) });
                self.executed.push(Executed { instruction, origin, runs, load_waits: waits[at] });
                let functions = &self.lowering.sass.functions;
                if let Flow::Call(Some(symbol)) = &instruction.flow
                    && let Some(mut callee) = functions.iter().position(|each| each.symbol == **symbol)
                    && !is_subroutine(function)
                {
                    if let Some(subroutine) = Some(&functions[callee]).filter(|each| is_subroutine(each)) {
                        callee = self.bodies.add();
                        self.function(subroutine, callee, Some(runs), origin);
                    }
                    legs.push(Leg { runs: runs.warps, to: Stop::Body(callee, 1.0) });
                }
            }
        }
        self.bodies.fill(body, &graph, &legs);
    }

    /// Each copy of a division takes its slow path in the same part of its runs.
    fn slow_path(&self, call: &Instruction, parent: Runs) -> Option<Runs> {
        let division = self.lowering.origin(call)?.span.start;
        let slow = self.slow_paths.get(&division).filter(|slow| slow.warps > 0.0)?;
        Some(slow.resized(slow.warps * (parent.warps / self.counted.get(&division)?.warps).min(1.0)))
    }

    fn witnesses(&self, code: impl Iterator<Item = &'a Instruction>) -> BTreeMap<usize, Witness> {
        let mut witnesses: BTreeMap<usize, Witness> = BTreeMap::new();
        for machine in code {
            let Some(origin) = self.lowering.origin(machine) else { continue };
            let witness = witnesses.entry(origin.span.start).or_default();
            let weight = weight(origin, machine);
            // A guard that the PTX lacks means that the region also runs when the instruction doesn't.
            let is_predicated =
                machine.guard().is_some() && origin.guard().is_none() && machine.flow == Flow::Next;
            witness.weight =
                witness.weight.max(if is_predicated { WEAK / 2.0 } else { weight.unwrap_or(WEAK) });
            if weight.is_some() {
                let can_repeat = self.in_loops.contains_key(&origin.span.start);
                witness.copies = if can_repeat { witness.copies + 1.0 } else { 1.0 };
            }
        }
        witnesses
    }

    /// The runs of a loop whose copies each lie under a branch of their own, so that no one region tells their number.
    fn unrolled_around_branches(
        &self,
        header: usize,
        regions: &[Region],
        witnesses: &[BTreeMap<usize, Witness>],
        entered: Runs,
    ) -> Option<Runs> {
        if !regions[header].is_loop {
            return None;
        }
        let loop_of = |at| {
            std::iter::successors(Some(at), |&at: &usize| regions[at].parent).find(|&at| regions[at].is_loop)
        };
        let mut copies = BTreeMap::<usize, f64>::new();
        for at in (header + 1..regions.len()).filter(|&at| loop_of(at) == Some(header)) {
            let single =
                witnesses[at].iter().filter(|(_, witness)| witness.copies == 1.0 && witness.weight > 1.0);
            single.for_each(|(&origin, _)| *copies.entry(origin).or_default() += 1.0);
        }
        // The two sides of one branch may each hold a copy.
        let (origin, copies) =
            copies.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|most| most.1 > 2.0)?;
        let trips = self.counted.get(self.in_loops.get(&origin)?)?;
        Some(trips.resized(share(trips.warps, copies, 1.0, entered.warps)))
    }

    /// Whether each region lies on the way to every copy of a telling instruction that ran.
    fn reached(&self, regions: &[Region], witnesses: &[BTreeMap<usize, Witness>]) -> Vec<bool> {
        let common = |mut one: usize, mut other: usize| {
            while one != other {
                let later = if one > other { &mut one } else { &mut other };
                *later = regions[*later].parent.unwrap_or(0);
            }
            one
        };
        let mut passed = HashMap::<usize, (usize, bool)>::new();
        for (at, own) in witnesses.iter().enumerate() {
            for (&origin, witness) in own {
                let (region, is_telling) = passed.entry(origin).or_insert((at, false));
                (*region, *is_telling) = (common(*region, at), *is_telling || witness.weight > 1.0);
            }
        }
        let mut is_reached = vec![false; regions.len()];
        for (origin, (region, is_telling)) in passed {
            is_reached[region] |=
                is_telling && self.counted.get(&origin).is_some_and(|runs| runs.warps > 0.0);
        }
        for (at, region) in regions.iter().enumerate().rev() {
            is_reached[region.parent.unwrap_or(0)] |= is_reached[at];
        }
        is_reached
    }

    /// `witnesses` are the region's own, and then those of later ones.
    fn vote(
        &self,
        region: &Region,
        parent: Option<Runs>,
        witnesses: &[BTreeMap<usize, Witness>],
        spent: &HashMap<usize, f64>,
    ) -> Runs {
        let (own, later) = (&witnesses[0], &witnesses[1..]);
        let most = parent.filter(|_| !region.is_loop).map_or(f64::INFINITY, |parent| parent.warps);
        let vote = |(origin, witness): (&usize, &Witness)| {
            let counted = *self.counted.get(origin)?;
            let warps = if witness.copies > 0.0 {
                let left = (counted.warps - spent.get(origin).unwrap_or(&0.0)).max(0.0);
                let later = later.iter().filter_map(|region| region.get(origin)).map(|each| each.copies);
                share(
                    left,
                    witness.copies,
                    later.fold(0.0, f64::max),
                    parent.map_or(1.0, |parent| parent.warps),
                )
            } else {
                counted.warps
            };
            Some((counted.resized(warps.min(most)), witness.weight))
        };
        let mut votes: Vec<_> = own.iter().filter_map(vote).collect();
        votes.sort_by(|a, b| a.0.warps.total_cmp(&b.0.warps));
        let mut to_middle = votes.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
        let median = votes.into_iter().find(|(_, weight)| {
            to_middle -= weight;
            to_middle <= 1e-9
        });
        // With nothing to go by, a loop goes round once, and a branch goes each way as often.
        let parent = parent.unwrap_or_default();
        median.map_or(parent.resized(parent.warps * if region.is_loop { 1.0 } else { 0.5 }), |(runs, _)| runs)
    }
}

/// The runs of a region with so many copies of an instruction, when `left` of that instruction's runs remain,
/// the code is entered `entries` times, and a later region has `later` copies.
fn share(left: f64, copies: f64, later: f64, entries: f64) -> f64 {
    let trips = left / entries + 1e-6;
    match () {
        // A remainder, ahead of its unrolled loop.
        () if later > copies => (trips % later / copies).floor() * entries,
        // An unrolled loop, ahead of its remainder.
        () if later > 0.0 && copies > 1.0 => (trips / copies).floor() * entries,
        () => left / copies,
    }
}

/// How far to trust that a machine instruction runs once for each run of its origin. None if not at all.
fn weight(origin: &Instruction, machine: &Instruction) -> Option<f64> {
    let is_wide = origin.modifiers().any(|each| matches!(each, "s64" | "u64" | "b64"));
    let is_expanded =
        matches!(origin.stem(), "div" | "rem" | "sqrt" | "rcp" | "wmma") || machine.class == Class::Move;
    match origin.class {
        _ if is_expanded => None,
        // A compare-and-swap loop has a load too.
        Class::Atomic => (machine.class == Class::Atomic).then_some(4.0),
        _ if reaches_memory(origin) => {
            let is_whole = ptx::access_bytes(origin) == Some(access_bytes(machine));
            (reaches_memory(machine) && is_whole).then_some(4.0)
        }
        _ if origin.class != machine.class => None,
        Class::Barrier | Class::Texture | Class::Tensor => Some(4.0),
        Class::Fp32 | Class::Fp64 | Class::Fp16 | Class::Special => Some(2.0),
        Class::Warp if machine.stem() == "SHFL" => Some(2.0),
        // An unrolled loop keeps one test and one branch for all its copies, and its tests can bear any line.
        Class::Integer if origin.stem() == "setp" || matches!(machine.stem(), "ISETP" | "PLOP3") => None,
        Class::Integer if !is_wide => Some(1.0),
        _ => None,
    }
}

/// Code for what seldom happens: a division of odd numbers, a shuffle in a warp that has split, or a trap.
fn is_fallback(machine: &Instruction) -> bool {
    match &machine.flow {
        Flow::Call(Some(callee)) => {
            callee.contains("__cuda_")
                && ["slowpath", "mediumpath", "_full", "sm70_"].iter().any(|word| callee.contains(word))
        }
        flow => *flow == Flow::Trap && machine.guard().is_none() || machine.has("COLLECTIVE"),
    }
}
