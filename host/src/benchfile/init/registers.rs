//! Follows a kernel's registers back to its parameters and its block's index.

use std::collections::{HashMap, HashSet};

use crate::base::instruction::{Instruction, integer, words};
use crate::ptx;
use crate::ptx::classify::address;

/// How far a block's index moves it along one axis of the data.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Step {
    #[default]
    Unknown,
    /// As in `blockIdx.x * blockDim.x`.
    Threads,
    /// As in `blockIdx.x * 32`.
    Tile(u32),
    /// As in `blockIdx.x * columns`.
    Row,
}

/// Which elements are written through a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Extent {
    First,
    OnePerBlock,
    #[default]
    All,
}

pub(super) struct Registers<'a> {
    instructions: &'a [Instruction],
    params: &'a [String],
    registers: ptx::registers::Registers<'a>,
}

/// Longer than the chain of copies and sums between any parameter and an address that is plain.
const MAX_CHAIN: usize = 16;

impl<'a> Registers<'a> {
    pub fn of(instructions: &'a [Instruction], params: &'a [String]) -> Self {
        Self { instructions, params, registers: ptx::registers::Registers::of(instructions) }
    }

    /// The register, number or parameter that `operand` is a copy of.
    fn origin(&self, mut operand: &'a str) -> &'a str {
        for _ in 0..MAX_CHAIN {
            let Some(definition) = self.registers.definition(operand) else { break };
            operand = match (definition.stem(), &definition.operands()[..]) {
                ("mov" | "cvt" | "cvta", &[_, from]) => from,
                ("ld", &[_, from]) if definition.has("param") => address(from).map_or(from, |it| it.0),
                _ => break,
            };
        }
        operand
    }

    fn param(&self, operand: &'a str) -> Option<usize> {
        let origin = self.origin(operand);
        self.params.iter().position(|param| param == origin)
    }

    /// What `instruction` multiplies the special register `index` by. A shift gives a tile.
    fn factor(&self, instruction: &'a Instruction, index: &str) -> Option<Step> {
        let [product, a, b, ..] = instruction.operands()[..] else { return None };
        let other = match instruction.stem() {
            "mul" | "mad" | "shl" if self.origin(a) == index => self.origin(b),
            "mul" | "mad" if self.origin(b) == index => self.origin(a),
            _ => return None,
        };
        Some(match integer(other).and_then(|number| u32::try_from(number).ok()) {
            Some(bits) if instruction.stem() == "shl" => Step::Tile(1u32.checked_shl(bits)?),
            Some(number) => Step::Tile(number),
            None if other.starts_with("%ntid") => Step::Threads,
            // The compiler may take the factors of `blockIdx.y * 64 * columns` in any order.
            None if self.param(other).is_some() => {
                let mut later = self.instructions.iter().filter_map(scaling);
                later.find(|&(scaled, _)| scaled == product).map_or(Step::Row, |(_, rows)| Step::Tile(rows))
            }
            None => match self.registers.definition(other).and_then(scaling) {
                Some((scaled, rows)) if self.param(scaled).is_some() => Step::Tile(rows),
                _ => Step::Unknown,
            },
        })
    }

    pub fn step(&self, axis: &str) -> Step {
        let index = format!("%ctaid.{axis}");
        // A factor as small as an element's size turns the index into an address, and is no tile.
        let is_telling = |step: &Step| !matches!(step, Step::Unknown | Step::Tile(..8));
        let indices = self.instructions.iter().filter(|each| !(each.has("wide") && scales_bytes(each)));
        indices.filter_map(|each| self.factor(each, &index)).find(is_telling).unwrap_or_default()
    }

    pub fn extents(&self) -> HashMap<usize, Extent> {
        let mut extents = HashMap::new();
        let writes = self.instructions.iter().filter(|each| matches!(each.stem(), "st" | "atom" | "red"));
        for write in writes.filter(|each| !each.has("param")) {
            let place =
                write.operands().into_iter().find(|operand| operand.starts_with('[')).and_then(address);
            let Some((base, offset)) = place else { continue };
            let is_one_element = offset == 0 && !write.has("v2") && !write.has("v4");
            for (param, extent) in self.reach(base) {
                let widest = extents.entry(param).or_insert(Extent::First);
                *widest = (*widest).max(if is_one_element { extent } else { Extent::All });
            }
        }
        extents
    }

    /// The parameters that the address in `base` may come from, and how far it may be from each.
    fn reach(&self, base: &'a str) -> Vec<(usize, Extent)> {
        if let Some(param) = self.param(base) {
            return vec![(param, Extent::First)];
        }
        let is_per_block = |offset: &'a str| {
            let factor =
                self.registers.definition(offset).and_then(|product| self.factor(product, "%ctaid.x"));
            matches!(factor, Some(Step::Tile(..=8)))
        };
        let sum = self.registers.definition(self.origin(base)).filter(|sum| sum.stem() == "add");
        if let Some(&[_, pointer, offset]) = sum.map(Instruction::operands).as_deref()
            && let Some(param) = self.param(pointer)
        {
            return vec![(param, if is_per_block(offset) { Extent::OnePerBlock } else { Extent::All })];
        }
        self.summed_params(base).into_iter().map(|param| (param, Extent::All)).collect()
    }

    /// The parameters among the terms of a sum, through loops too.
    fn summed_params(&self, base: &'a str) -> Vec<usize> {
        let terms = self.registers.trace([base], |_, writer| match writer.stem() {
            "add" | "mov" | "cvta" => ptx::registers::read(writer),
            _ => Vec::new(),
        });
        terms.into_iter().filter_map(|term| self.param(term)).collect()
    }

    pub fn idle_fields(&self) -> HashSet<(usize, u64)> {
        let mut idle = HashSet::new();
        let mut used = HashSet::new();
        for load in self.instructions.iter().filter(|each| each.stem() == "ld" && each.has("param")) {
            let [targets, from] = load.operands()[..] else { continue };
            let Some((base, offset)) = address(from) else { continue };
            let Some(param) = self.param(base) else { continue };
            let bits = load.modifiers().next_back().and_then(ptx::declaration::type_bits).unwrap_or(0);
            for (lane, register) in (0..).zip(words(targets)) {
                let place = (param, offset.wrapping_add(lane * u64::from(bits / 8)));
                if self.registers.is_read(register) { &mut used } else { &mut idle }.insert(place);
            }
        }
        &idle - &used
    }
}

/// The register that `instruction` multiplies by a number large enough to be a tile, and that number.
fn scaling(instruction: &Instruction) -> Option<(&str, u32)> {
    let [_, register, number] = instruction.operands()[..] else { return None };
    let number = u32::try_from(integer(number)?).ok()?;
    let factor = match instruction.stem() {
        "shl" => 1u32.checked_shl(number)?,
        "mul" if instruction.has("lo") => number,
        _ => return None,
    };
    (factor >= 16).then_some((register, factor))
}

fn scales_bytes(product: &Instruction) -> bool {
    product.operands().get(2).and_then(|factor| integer(factor)).is_some_and(|bytes| bytes <= 16)
}
