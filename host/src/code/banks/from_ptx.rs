//! Lowers PTX to steps.

use std::collections::{HashMap, HashSet};

use super::arithmetic::{Number, by_table, permute};
use super::program::{Access, Builder, Operation, Program, SHARED_WINDOW, Source, key};
use super::ptx_formulas;
use crate::base::instruction::{Code, Flow, Function, Instruction, integer, split_list, words};
use crate::ptx::classify::{access_bytes, address, space};
use crate::ptx::declaration::{Space, type_bits};
use crate::results::Class;

pub(super) fn lower<'a>(code: &'a Code, shared: &[(String, u32)]) -> Program<'a> {
    let shared = shared.iter().map(|(name, offset)| (name.as_str(), u64::from(*offset))).collect();
    let callees = code.index();
    let generic = has_generic_shared(code);
    let plain = |each: &&Instruction| matches!(each.stem(), "ld" | "st") && !each.has("volatile");
    let scalars = code.instructions().filter(|each| is_shared_access(each)).filter(plain);
    let neighbours = scalars.filter_map(|each| Some((each.opcode(), first_address(each)?))).collect();
    Builder::build(code, |builder, scope, instruction| {
        let operands = instruction.operands();
        let shared = &shared;
        let callees = &callees;
        let neighbours = &neighbours;
        Lowering { builder, code, generic, scope, instruction, operands, shared, callees, neighbours }
            .lower();
    })
}

pub(super) fn is_shared_access(instruction: &Instruction) -> bool {
    match instruction.class {
        Class::SharedLoad | Class::SharedStore => !instruction.opcode().contains("::cluster"),
        Class::Atomic => space(instruction) == Some(Space::Shared),
        _ => instruction.opcode().starts_with("cp.async.c") && space(instruction).is_some(),
    }
}

/// Whether any generic pointer can lead to shared memory.
pub(super) fn has_generic_shared(code: &Code) -> bool {
    code.instructions()
        .any(|each| each.stem() == "cvta" && !each.has("to") && space(each) == Some(Space::Shared))
}

fn first_address(instruction: &Instruction) -> Option<(&str, u64)> {
    instruction.operands().into_iter().find_map(address)
}

struct Lowering<'a, 'b> {
    builder: &'b mut Builder,
    code: &'a Code,
    /// Whether generic accesses matter.
    generic: bool,
    scope: usize,
    instruction: &'a Instruction,
    operands: Vec<&'a str>,
    shared: &'b HashMap<&'b str, u64>,
    callees: &'b HashMap<&'a str, usize>,
    /// The opcode, base and offset of each access that ptxas is free to merge.
    neighbours: &'b HashSet<(&'a str, (&'a str, u64))>,
}

impl Lowering<'_, '_> {
    fn lower(&mut self) {
        let instruction = self.instruction;
        self.builder.current.guard = instruction
            .guard()
            .map(|guard| (self.slot(guard.trim_start_matches('!')), !guard.starts_with('!')));
        if is_shared_access(instruction) || self.generic && instruction.class == Class::Generic {
            self.access();
        }
        match (&instruction.flow, instruction.stem()) {
            (Flow::Call(symbol), _) => self.call(symbol.as_deref()),
            (Flow::Next, "bar" | "barrier") if !instruction.has("red") => {
                self.builder.push(Operation::Barrier)
            }
            (Flow::Next, "ld" | "st") if instruction.has("param") && self.parameter().is_some() => {}
            (Flow::Next, _) if self.arithmetic().is_none() => self.opaque(),
            _ => {}
        }
    }

    fn slot(&mut self, name: &str) -> usize {
        self.builder.slot(self.scope, name)
    }

    fn source(&mut self, operand: &str) -> Source {
        let (name, axis) = operand.split_once('.').unwrap_or((operand, ""));
        match (name, ["x", "y", "z"].iter().position(|each| *each == axis)) {
            ("%tid", Some(axis)) => Source::ThreadIndex(axis),
            ("%ntid", Some(axis)) => Source::BlockSide(axis),
            ("%laneid", _) => Source::Lane,
            ("WARP_SZ", _) => Source::Number(32),
            ("%ctaid" | "%nctaid" | "%warpid" | "%smid" | "%clusterid", _) => {
                Source::Uniform(key(operand, 0))
            }
            _ if operand.starts_with('!') => {
                let predicate = Source::Slot(self.slot(&operand[1..]));
                self.builder.derive(&[predicate], |[truth, ..]| !truth)
            }
            _ => match integer(operand).or_else(|| self.shared.get(operand).copied()) {
                Some(number) => Source::Number(number),
                // A float literal.
                None if operand.starts_with(|c: char| c.is_ascii_digit()) => Source::Uniform(key(operand, 0)),
                None => Source::Slot(self.slot(operand)),
            },
        }
    }

    fn access(&mut self) {
        let Some((base, offset)) = first_address(self.instruction) else { return };
        let base_value = self.source(base);
        let address = self.builder.derive(&[base_value], move |[base, ..]| base.wrapping_add(offset));
        let bytes = access_bytes(self.instruction).unwrap_or(4).clamp(1, 16);
        let has = |at: u64| self.neighbours.contains(&(self.instruction.opcode(), (base, at)));
        let run =
            |step: u64| (1..8).take_while(|&n| has(offset.wrapping_add(step.wrapping_mul(n)))).count() as u32;
        let together = bytes * (1 + run(bytes.into()) + run(u64::from(bytes).wrapping_neg()));
        let matrices = ["x1", "x2"].iter().position(|count| self.instruction.has(count));
        self.builder.push(Operation::Access(Access {
            address,
            bytes,
            merged_bytes: 1 << together.min(16).ilog2(),
            lanes: matrices.map_or(!0, |at| [0xff, 0xffff][at]),
            is_generic: self.instruction.class == Class::Generic,
        }));
    }

    /// Scalars that are passed between functions live in slots of their own.
    fn parameter(&mut self) -> Option<()> {
        let (name, offset) = first_address(self.instruction)?;
        let is_load = self.instruction.stem() == "ld";
        let register = *self.operands.get(usize::from(!is_load))?;
        if is_load && self.scope == 0 && self.code.functions[0].params.iter().any(|param| param == name) {
            for (register, part) in words(register).zip(0..) {
                let to = self.slot(register);
                self.builder.copy(to, Source::Uniform(key(name, offset.wrapping_add(part))));
            }
        } else if offset == 0 {
            let (to, from) = if is_load { (register, name) } else { (name, register) };
            let to = (!to.starts_with('{')).then(|| self.slot(to))?;
            let from = self.source(from);
            self.builder.copy(to, from);
        } else if is_load {
            return None;
        }
        Some(())
    }

    fn call(&mut self, symbol: Option<&str>) {
        let list = |operand: Option<&&str>| -> Vec<String> {
            let inside = operand.and_then(|list| list.strip_prefix('(')?.strip_suffix(')'));
            split_list(inside.unwrap_or_default()).into_iter().map(Into::into).collect()
        };
        let results = list(self.operands.first());
        let arguments = list(self.operands.iter().skip(1).find(|operand| operand.starts_with('(')));
        let scope = symbol.and_then(|symbol| self.callees.get(symbol)).copied();
        let unknown = Function::default();
        let (scope, callee) = scope.map_or((0, &unknown), |scope| (scope, &*self.code.functions[scope]));
        for (at, result) in results.iter().enumerate() {
            let from = callee
                .results
                .get(at)
                .map_or(Source::Data, |own| Source::Slot(self.builder.slot(scope, own)));
            let to = self.slot(result);
            self.builder.copy(to, from);
        }
        self.builder.current.after_call = std::mem::take(&mut self.builder.current.steps);
        // If the call isn't followed, an earlier call's results must not stand in.
        let stale = callee.results.iter().map(|result| (result, Source::Data));
        let passed: Vec<_> =
            callee.params.iter().zip(arguments.iter().map(|each| self.source(each))).collect();
        for (name, from) in stale.chain(passed) {
            let to = self.builder.slot(scope, name);
            self.builder.copy(to, from);
        }
    }

    /// An instruction whose result isn't computed.
    fn opaque(&mut self) {
        let Some(&written) = self.operands.first().filter(|first| !first.starts_with('[')) else { return };
        let from = match self.instruction.class {
            Class::Warp if self.instruction.has("idx") => self.operands.get(2..3),
            Class::GlobalLoad | Class::SharedLoad | Class::Constant if self.instruction.stem() == "ld" => {
                self.operands.get(1..).filter(|_| !self.instruction.has("param"))
            }
            Class::Fp16 | Class::Fp32 | Class::Fp64 | Class::Special | Class::Integer | Class::Convert => {
                self.operands.get(1..)
            }
            _ => None,
        };
        let names: Option<Vec<_>> = from.map(|from| from.iter().flat_map(|operand| words(operand)).collect());
        let from =
            names.map_or(vec![Source::Data], |names| names.iter().map(|name| self.source(name)).collect());
        for name in words(written).take(MAX_RESULTS) {
            let to = self.slot(name);
            let key = key(name, self.instruction.position.into());
            self.builder.push(Operation::Opaque {
                to,
                from: from.iter().copied().take(MAX_RESULTS).collect(),
                key,
            });
        }
    }

    /// Lowers the integer and predicate instructions that addresses are made of.
    fn arithmetic(&mut self) -> Option<()> {
        let instruction = self.instruction;
        let stem = instruction.stem();
        let has = |modifier| instruction.has(modifier);
        let is_simple = |operand: &&str| !operand.contains(['{', '[', '|']);
        let (&written, read) = self.operands.split_first().filter(|_| self.operands.iter().all(is_simple))?;
        let read: Vec<_> = read.iter().copied().take(4).collect();
        let mut types = instruction.modifiers().filter_map(|name| Some((name, type_bits(name)?)));
        let first = types.next();
        let last = types.next();
        let integer_type = |(name, bits): (&str, u32)| {
            (bits <= 64 && !name.contains(['f', 'x']))
                .then_some(Number { bits, signed: name.starts_with('s') })
        };
        let number = if has("pred") { Number { bits: 1, signed: false } } else { integer_type(first?)? };
        let from: Vec<_> = read.iter().map(|operand| self.source(operand)).collect();
        let to = self.slot(written);
        let input = |at: usize| from.get(at).copied();
        match stem {
            "setp" => {
                let test =
                    self.builder.compare(instruction.modifiers().next()?, [input(0)?, input(1)?], number);
                let operator = instruction.modifiers().nth(1)?;
                self.builder.combine(to, operator, [test, input(2).unwrap_or(Source::Number(1))]);
            }
            "and" | "or" | "xor" if has("pred") => self.builder.combine(to, stem, [input(0)?, input(1)?]),
            "cvta" if space(instruction) == Some(Space::Shared) => {
                let window = if has("to") { 0 } else { SHARED_WINDOW };
                self.builder.set(to, &from, move |[at, ..]| window | at & 0xffff_ffff);
            }
            "cvt" if !has("sat") => {
                let source = integer_type(last?)?;
                self.builder.set(to, &from, move |[a, ..]| number.read(source.read(a) as u64) as u64);
            }
            // Any other space is known not to be shared memory.
            "cvta" if instruction.has("local") => self.builder.copy(to, Source::Uniform(0)),
            "lop3" => self.builder.set(to, &from, by_table),
            "prmt" if instruction.modifiers().count() == 1 => self.builder.set(to, &from, permute),
            "mul" | "mad" | "mul24" | "mad24" => {
                let shift = if has("hi") { number.bits } else { 0 };
                self.builder.set(to, &from, move |[a, b, c, _]| {
                    ((number.read(a).wrapping_mul(number.read(b)) >> shift) as u64).wrapping_add(c)
                });
            }
            _ if has("sat") => return None,
            _ => ptx_formulas::lower(self.builder, stem, number, to, &from)?,
        }
        Some(())
    }
}

/// More than any instruction has.
const MAX_RESULTS: usize = 256;
