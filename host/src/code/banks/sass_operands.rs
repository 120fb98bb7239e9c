//! Reads and writes the operands of one SASS instruction.

use super::program::{Builder, Source, key};
use crate::base::instruction::integer;

pub(super) const WORD: u64 = 0xffff_ffff;

pub(super) struct Operands<'a> {
    pub builder: &'a mut Builder,
    /// Where constant bank 0 holds the sides of the block.
    pub block_sides_at: u64,
}

pub(super) fn is_predicate(operand: &str) -> bool {
    operand.trim_start_matches(['!', 'U']).starts_with('P')
}

/// The register `steps` on from a numbered one.
pub(super) fn register(operand: &str, steps: u32) -> Option<String> {
    let name = operand.split('.').next()?;
    let (file, number) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    matches!(file, "R" | "UR").then_some(format!("{file}{}", u32::from(number.parse::<u8>().ok()?) + steps))
}

impl Operands<'_> {
    pub fn predicate(&mut self, operand: &str) -> Source {
        match (operand.strip_prefix('!'), operand.ends_with("PT")) {
            (negated, true) => Source::Number(negated.is_none().into()),
            (None, false) => Source::Slot(self.builder.slot(0, operand)),
            (Some(name), false) => {
                let truth = Source::Slot(self.builder.slot(0, name));
                self.builder.derive(&[truth], |[truth, ..]| !truth & 1)
            }
        }
    }

    /// A 32-bit operand. Negation keeps its carry in bit 32, as an adder sees it.
    pub fn word(&mut self, operand: &str) -> Source {
        let plain = self.part(operand.trim_start_matches(['-', '~']), 0);
        match operand.chars().next() {
            _ if is_predicate(operand) => self.predicate(operand),
            Some('-') => self.builder.derive(&[plain], |[a, ..]| (!a & WORD) + 1),
            Some('~') => self.builder.derive(&[plain], |[a, ..]| !a & WORD),
            _ => plain,
        }
    }

    /// A 64-bit operand, in a pair of registers.
    pub fn pair(&mut self, operand: &str) -> Source {
        if let Some(number) = integer(operand) {
            return Source::Number(number);
        }
        let halves = [0, 1].map(|half| self.part(operand.trim_start_matches('-'), half));
        let sign = if operand.starts_with('-') { u64::MAX } else { 1 };
        self.builder.derive(&halves, move |[low, high, ..]| (high << 32 | low & WORD).wrapping_mul(sign))
    }

    /// One word of a register, a literal or a constant that may span several.
    pub fn part(&mut self, operand: &str, word: u32) -> Source {
        let operand = operand.trim_end_matches(".reuse");
        let axis = ["X", "Y", "Z"].iter().position(|axis| operand.strip_prefix("SR_TID.") == Some(axis));
        if let Some((bank, offset)) = operand.strip_prefix("c[").and_then(|rest| rest.split_once("][")) {
            return self.constant(bank, offset.trim_end_matches(']'), word);
        }
        match (operand, integer(operand), register(operand, word)) {
            // One block of a cluster is as good as another.
            ("RZ" | "URZ" | "SRZ" | "SR_CgaCtaId", ..) => Source::Number(0),
            ("SR_LANEID", ..) => Source::Lane,
            (_, Some(number), _) => Source::Number(number >> (32 * word.min(1)) & WORD),
            (_, _, Some(name)) => Source::Slot(self.builder.slot(0, &name)),
            _ if operand.starts_with("SR_CTAID") => Source::Uniform(key(operand, 0)),
            _ => axis.map_or(Source::Data, Source::ThreadIndex),
        }
    }

    fn constant(&mut self, bank: &str, offset: &str, word: u32) -> Source {
        let Some(at) = integer(offset).or(offset.ends_with("RZ").then_some(0)) else {
            return if offset.starts_with("UR") {
                Source::Uniform(key(offset, word.into()))
            } else {
                Source::Data
            };
        };
        let at = at.wrapping_add(4 * u64::from(word));
        match at.wrapping_sub(self.block_sides_at) {
            side @ (0 | 4 | 8) if bank == "0x0" => Source::BlockSide(side as usize / 4),
            _ => Source::Uniform(key(bank, at)),
        }
    }

    /// The sum inside the brackets of an operand such as `[R2.X4+UR4+0x10]`.
    pub fn address(&mut self, operand: &str) -> Source {
        let inside = operand.rsplit('[').next().unwrap_or_default().trim_end_matches(']');
        let terms: Vec<_> = inside.split('+').take(4).map(|term| self.word(term)).collect();
        let scale =
            inside.split(['.', '+']).find_map(|part| part.strip_prefix('X')?.parse().ok()).unwrap_or(1u8);
        self.builder.derive(&terms, move |[base, rest @ ..]| {
            rest.into_iter().fold(base.wrapping_mul(scale.into()), u64::wrapping_add) & WORD
        })
    }

    /// Writes the low words of `value` to a register and those after it.
    pub fn write(&mut self, operand: &str, words: u32, value: Source) {
        for (name, word) in (0..words.min(2)).filter_map(|word| Some((register(operand, word)?, word))) {
            let to = self.builder.slot(0, &name);
            self.builder.set(to, &[value], move |[value, ..]| value >> (32 * word) & WORD);
        }
    }
}
