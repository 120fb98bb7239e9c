//! Lowers machine code to steps.

use half::f16;

use super::arithmetic::{Number, by_table};
use super::program::{Access, Builder, Operation, Program, Source, key};
use super::sass_operands::{Operands, is_predicate, register};
use crate::base::arch::Arch;
use crate::base::instruction::{Code, Instruction, integer, words};
use crate::code::sass::classify::{access_bytes, operation};
use crate::results::Class;

pub(super) fn lower(code: &Code, arch: Arch) -> Program<'_> {
    let block_sides_at = if arch.major >= 10 { 0x360 } else { 0 };
    Builder::build(code, |builder, _, instruction| {
        let operands = instruction.operands();
        Lowering { io: Operands { builder, block_sides_at }, instruction, operands }.lower();
    })
}

pub(super) fn is_shared_access(instruction: &Instruction) -> bool {
    matches!(instruction.stem(), "LDS" | "STS" | "LDSM" | "STSM" | "ATOMS" | "LDGSTS")
        && instruction.class != Class::Control
}

struct Lowering<'a> {
    io: Operands<'a>,
    instruction: &'a Instruction,
    operands: Vec<&'a str>,
}

impl<'a> Lowering<'a> {
    fn lower(&mut self) {
        let instruction = self.instruction;
        let guard = instruction.guard().filter(|guard| !guard.ends_with("PT"));
        self.io.builder.current.guard = guard
            .map(|guard| (self.io.builder.slot(0, guard.trim_start_matches('!')), !guard.starts_with('!')));
        if is_shared_access(instruction) {
            self.access();
        }
        match instruction.stem() {
            "BAR" => self.io.builder.push(Operation::Barrier),
            "BRA" if self.operands.len() > 1 => self.branch(),
            _ if instruction.class == Class::Control && !matches!(instruction.stem(), "BMOV" | "LEPC") => {}
            "WARPSYNC" | "NANOSLEEP" => {}
            _ if self.test().or_else(|| self.arithmetic()).is_none() => self.opaque(),
            _ => {}
        }
    }

    fn access(&mut self) {
        let Some(operand) = self.operands.iter().find(|operand| operand.starts_with('[')) else { return };
        let address = self.io.address(operand);
        let bytes = access_bytes(self.instruction).min(16);
        let lanes = match self.instruction.modifiers().next_back() {
            _ if !self.instruction.stem().ends_with("SM") => !0,
            Some("4") => !0,
            Some("2") => 0xffff,
            _ => 0xff,
        };
        self.io.builder.push(Operation::Access(Access {
            address,
            bytes,
            merged_bytes: bytes,
            lanes,
            is_generic: false,
        }));
    }

    /// A branch with a second predicate, or one that asks whether the warp has diverged.
    fn branch(&mut self) {
        self.io.builder.current.guard = None;
        let second = match self.operands[0] {
            predicate if is_predicate(predicate) => self.io.predicate(predicate),
            _ => Source::Number(self.instruction.has("CONV").into()),
        };
        let guard = self.io.predicate(self.instruction.guard().unwrap_or("PT"));
        let to = self.io.builder.temporary();
        self.io.builder.combine(to, "and", [guard, second]);
        self.io.builder.current.condition = Some(to);
    }

    /// Lowers the instructions that set predicates alone.
    fn test(&mut self) -> Option<()> {
        let instruction = self.instruction;
        match (operation(instruction), &self.operands[..]) {
            ("PLOP3", &[to, "PT" | "UPT", a, b, c, table, _]) if [a, b, c].into_iter().all(is_predicate) => {
                let from = [a, b, c].map(|each| self.io.predicate(each));
                let table = integer(table)? as u8;
                let to = self.io.builder.slot(0, to);
                self.io.builder.push(Operation::Logic { to, from, table });
            }
            ("ISETP", &[to, "PT" | "UPT", a, b, with, ref lower_half @ ..]) => {
                let wide = instruction.has("U64") || instruction.has("S64");
                let signed = !instruction.has("U32") && !instruction.has("U64");
                let sides = [a, b].map(|side| if wide { self.io.pair(side) } else { self.io.word(side) });
                let number = Number { bits: if wide { 64 } else { 32 }, signed };
                let mut test = self.io.builder.compare(instruction.modifiers().next()?, sides, number);
                if let Some(lower) = lower_half.first() {
                    let from = [sides[0], sides[1], self.io.predicate(lower), test];
                    test = self
                        .io
                        .builder
                        .derive(&from, |[a, b, lower, upper]| if a == b { lower } else { upper });
                }
                let operator = instruction.modifiers().find(|name| matches!(*name, "AND" | "OR" | "XOR"))?;
                let with = self.io.predicate(with);
                let to = self.io.builder.slot(0, to);
                self.io.builder.combine(to, operator, [test, with]);
            }
            ("LOP3", &[flag, to, a, b, c, table, "!PT" | "!UPT"]) => {
                let from = [a, b, c, table].map(|each| self.io.word(each));
                let bits = self.io.builder.derive(&from, by_table);
                let any = self.io.builder.compare(
                    "ne",
                    [bits, Source::Number(0)],
                    Number { bits: 32, signed: false },
                );
                let flag = self.io.builder.slot(0, flag);
                self.io.write(to, 1, bits);
                self.io.builder.copy(flag, any);
            }
            _ => return None,
        }
        Some(())
    }

    /// Lowers the integer instructions that addresses are made of. Carries come out in bit 32.
    fn arithmetic(&mut self) -> Option<()> {
        let instruction = self.instruction;
        let (&to, rest) = self.operands.split_first().filter(|(to, _)| !is_predicate(to))?;
        let (carries, read) = rest.split_at(rest.iter().take_while(|each| is_predicate(each)).count());
        let name = operation(instruction);
        let has = |modifier| instruction.has(modifier);
        let read = &read[..read.len().min(6)];
        if matches!(name, "LDC" | "LDCU") && access_bytes(instruction) >= 4 {
            let from = read.first().filter(|from| !from.contains("[R") || from.contains("[RZ"))?;
            for word in 0..access_bytes(instruction) / 4 {
                let value = self.io.part(from, word);
                self.io.write(&register(to, word)?, 1, value);
            }
            return Some(());
        }
        if let ("HFMA2", &["-RZ", "RZ", high, low]) = (name, read) {
            let bits = |half: &str| Some(u64::from(f16::from_f64(half.parse().ok()?).to_bits()));
            self.io.write(to, 1, Source::Number(bits(high)? << 16 | bits(low)?));
            return Some(());
        }
        let wide = has("64") || name == "CS2R" && !has("32");
        let formula = super::sass_formulas::formula(instruction)?;
        let mut from = Vec::new();
        for (at, operand) in read.iter().enumerate() {
            let is_pair = wide || name == "IMAD" && at == 2 && (has("WIDE") || has("HI"));
            from.push(if is_pair && !is_predicate(operand) {
                self.io.pair(operand)
            } else {
                self.io.word(operand)
            });
        }
        // The `.X` forms end with carries to add.
        let carried = from.split_off(
            from.len() - read.iter().rev().take_while(|each| has("X") && is_predicate(each)).count(),
        );
        let mut value = self.io.builder.derive(&from, formula);
        for carry in carried {
            value = self.io.builder.derive(&[value, carry], |[sum, carry, ..]| sum.wrapping_add(carry & 1));
        }
        self.io.write(to, if wide || has("WIDE") { 2 } else { 1 }, value);
        for (carry, at) in carries.iter().zip(0..2) {
            let to = self.io.builder.slot(0, carry);
            let value = if wide || name == "IMAD" { Source::Data } else { value };
            self.io.builder.set(to, &[value], move |[sum, ..]| (sum >> 32 > at).into());
        }
        Some(())
    }

    /// An instruction whose result isn't computed.
    fn opaque(&mut self) {
        let instruction = self.instruction;
        let (written, read) = self.written();
        let read = match instruction.class {
            Class::Warp if instruction.has("IDX") => read.get(1..2),
            Class::GlobalLoad | Class::SharedLoad if !instruction.stem().ends_with("SM") => read.get(..1),
            Class::Fp16 | Class::Fp32 | Class::Special | Class::Integer | Class::Constant => Some(&read[..]),
            // A uniform register can hold nothing else.
            _ if written.iter().all(|name| name.starts_with('U')) => Some(&[][..]),
            _ => None,
        };
        let mut from = Vec::from_iter(read.is_none().then_some(Source::Data));
        for name in read.unwrap_or_default().iter().flat_map(|operand| words(operand)) {
            if register(name, 0).is_some_and(|name| !name.starts_with('U'))
                || name.starts_with('P') && name != "PT"
            {
                from.push(Source::Slot(self.io.builder.slot(0, name)));
            }
        }
        for name in written {
            let to = self.io.builder.slot(0, &name);
            let key = key(&name, instruction.position.into());
            self.io.builder.push(Operation::Opaque { to, from: from.clone(), key });
        }
    }

    /// The registers that the instruction may write, and its other operands. Too many do no harm.
    fn written(&self) -> (Vec<String>, Vec<&'a str>) {
        let instruction = self.instruction;
        let name = operation(instruction);
        if self.operands.first() == Some(&"PR") {
            return ((0..7).map(|number| format!("P{number}")).collect(), self.operands[1..].to_vec());
        }
        let predicates = |from: usize| {
            self.operands.iter().skip(from).take(2).take_while(|each| is_predicate(each)).count()
        };
        let leading = predicates(0);
        let only_predicates = leading > 0 && (name.contains("SETP") || matches!(name, "FCHK" | "PLOP3"));
        let registers =
            if only_predicates { 0 } else { 1 + usize::from(instruction.class == Class::Texture) };
        let trailing = if only_predicates { 0 } else { predicates(leading + registers) };
        let (written, read) = self.operands.split_at(self.operands.len().min(leading + registers + trailing));
        let width = match instruction.class {
            Class::Tensor if name.ends_with("GMMA") || name == "LDTM" => 128,
            Class::Tensor | Class::Texture | Class::Other => 4,
            Class::Fp64 => 2,
            Class::Convert if instruction.modifiers().next() == Some("F32") => 1,
            _ if instruction.has("WIDE")
                || name.ends_with('2') && name.starts_with('F')
                || name == "LEPC" =>
            {
                2
            }
            _ => access_bytes(instruction).div_ceil(4),
        };
        let names = written.iter().flat_map(|&operand| match is_predicate(operand) {
            true => vec![operand.to_owned()],
            false => (0..width).filter_map(|step| register(operand, step)).collect(),
        });
        (names.collect(), read.to_vec())
    }
}
