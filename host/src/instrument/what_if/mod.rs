//! What-ifs: a kernel with one cost taken out. Their outputs mean nothing, and they exist only to be timed.
//!
//! Most have a switch in constant memory. With it off, the same machine code does what the original does, which
//! makes it a placebo that shows what the rewrite itself costs.

mod addresses;
mod omissions;
mod registers;
mod steering;
#[cfg(test)]
mod tests;

pub(crate) use addresses::{Stream, coalesced, conflict_free, uncontended};
pub(crate) use omissions::{without, without_arithmetic};
pub(crate) use registers::{capped, uncapped};

use super::{Rewritten, Subject};
use crate::base::instruction::{Code, Function, Instruction};
use crate::plan::{Buffer, Contents, Symbol, Value, build};
use crate::ptx::Edits;
use crate::ptx::classify::address;
use steering::Steering;

const SWITCH: &str = "warpwatch_switch";
/// The predicate that holds the switch, in each function that was changed.
const ON: &str = "%ww_on";

pub(crate) struct WhatIf {
    pub variant: Rewritten,
    pub placebo: Option<Rewritten>,
    /// It changes data that addresses or branches depend on, so it may do other work than the original.
    pub may_stray: bool,
}

/// Gathers the edits of a what-if that has a switch.
struct Rewriter<'a> {
    subject: Subject<'a>,
    code: Code,
    steering: Steering,
    edits: Edits,
    symbols: Vec<Symbol>,
    scratch: Vec<Buffer>,
    /// The functions that have been changed, by their index in `code`.
    changed: Vec<usize>,
    may_stray: bool,
    more_shared_bytes: u32,
}

impl<'a> Rewriter<'a> {
    fn new(subject: Subject<'a>) -> Self {
        let code = subject.code();
        let mut edits = Edits::default();
        subject.declare(&mut edits, &format!(".const .align 4 .u32 {SWITCH};"));
        Self {
            subject,
            steering: Steering::of(&code),
            code,
            edits,
            symbols: Vec::new(),
            scratch: Vec::new(),
            changed: Vec::new(),
            may_stray: false,
            more_shared_bytes: 0,
        }
    }

    /// The instruction that starts at this byte, and its function's index.
    fn find(&self, at: usize) -> Option<(usize, Instruction)> {
        self.code.functions.iter().enumerate().find_map(|(index, function)| {
            let found = function.instructions.binary_search_by_key(&at, |instruction| instruction.span.start);
            Some((index, function.instructions[found.ok()?].clone()))
        })
    }

    /// Declares a constant, and sets it before each launch.
    fn constant(&mut self, declaration: &str, name: &str, value: Value) {
        self.subject.declare(&mut self.edits, &format!(".const {declaration};"));
        self.symbols.push(Symbol { name: name.into(), contents: Contents::Value(value) });
    }

    /// Adds code to the start of a function, where the switch has already been read.
    fn prologue(&mut self, function: usize, code: &str) {
        let Function { body_start, .. } = *self.code.functions[function];
        if !self.changed.contains(&function) {
            self.changed.push(function);
            let read = format!("ld.const.u32 %ww_switch, [{SWITCH}]; setp.ne.u32 {ON}, %ww_switch, 0;");
            self.edits.insert(body_start, format!("\n.reg .pred {ON}; .reg .b32 %ww_switch; {read}\n"));
        }
        self.edits.insert(body_start, code);
    }

    /// Puts a block of code, with its own registers, in an instruction's place.
    fn replace(&mut self, function: usize, instruction: &Instruction, code: &str) {
        self.prologue(function, "");
        self.edits.replace(instruction.span.clone(), format!("{{ {code} }}"));
    }

    /// None if there was nothing to change.
    fn finish(self) -> Option<WhatIf> {
        let ptx = self.edits.apply(self.subject.text);
        let switched = |on: u32| {
            let switch = Symbol { name: SWITCH.into(), contents: Contents::Value(build::number(on)) };
            Rewritten {
                ptx: ptx.clone(),
                symbols: [&self.symbols[..], &[switch]].concat(),
                scratch: self.scratch.clone(),
                more_shared_bytes: self.more_shared_bytes,
            }
        };
        let what_if = WhatIf { variant: switched(1), placebo: Some(switched(0)), may_stray: self.may_stray };
        (!self.changed.is_empty()).then_some(what_if)
    }
}

/// An operand of the form `[base+offset]`.
struct Address<'a> {
    operand: &'a str,
    base: &'a str,
    offset: i64,
}

/// An asynchronous copy has two: the shared one, and then the global one.
fn addresses(instruction: &Instruction) -> impl DoubleEndedIterator<Item = Address<'_>> {
    instruction.operands().into_iter().filter_map(|operand| {
        address(operand).map(|(base, offset)| Address { operand, base, offset: offset as i64 })
    })
}

/// The instruction with another text in place of one of its own operands, and with its semicolon.
fn with_operand(instruction: &Instruction, operand: &str, other: &str) -> String {
    let start = operand.as_ptr().addr() - instruction.text.as_ptr().addr();
    format!("{}{other}{};", &instruction.text[..start], &instruction.text[start + operand.len()..])
}
