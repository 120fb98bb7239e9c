//! What-ifs: a kernel with one cost taken out. Their outputs mean nothing, and they exist only to be timed.
//!
//! Most have a switch in constant memory. With it off, the same machine code does what the original does, which
//! makes it a placebo that shows what the rewrite itself costs.

mod addresses;
mod divisions;
mod from_l2;
mod in_step;
mod omissions;
mod registers;
mod steering;
#[cfg(test)]
mod tests;

pub(crate) use addresses::{Stream, coalesced, conflict_free, uncontended};
pub(crate) use divisions::approximate_divisions;
pub(crate) use from_l2::{Folded, from_l2};
pub(crate) use in_step::in_step;
pub(crate) use omissions::without;
pub(crate) use registers::{capped, uncapped};

use super::way_out::{self, Pace};
use super::{Loops, Rewritten, Subject, header};
use crate::base::instruction::{Code, Function, Instruction};
use crate::plan::{Buffer, Contents, Symbol, Value, build};
use crate::ptx::Edits;
use crate::ptx::classify::{address, space};
use crate::ptx::declaration::Space;
use steering::Steering;

const SWITCH: &str = "warpwatch_switch";
/// The predicate that holds the switch, in each function that was changed.
const ON: &str = "%ww_on";

pub(crate) struct WhatIf {
    pub variant: Rewritten,
    pub placebo: Option<Rewritten>,
    /// If it changes data that addresses or branches depend on, it may do other work than the original. This is then
    /// its PTX with no way out, for counting.
    pub to_recount: Option<String>,
}

impl WhatIf {
    fn without_switch(subject: Subject, loops: &Loops, edits: Edits) -> Self {
        let variant = way_out::finish(subject, loops, Pace::Kept, edits, Rewritten::default(), None);
        Self { variant, placebo: None, to_recount: None }
    }

    pub fn may_change_work(&self) -> bool {
        self.to_recount.is_some()
    }
}

/// Gathers the edits of a what-if that has a switch.
struct Rewriter<'a> {
    subject: Subject<'a>,
    code: Code,
    steering: Steering,
    loops: Loops,
    edits: Edits,
    symbols: Vec<Symbol>,
    scratch: Vec<Buffer>,
    /// The functions that have been changed, by their index in `code`.
    changed: Vec<usize>,
    may_change_work: bool,
    may_break_a_wait: bool,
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
            loops: Loops::of(subject),
            code,
            edits,
            symbols: Vec::new(),
            scratch: Vec::new(),
            changed: Vec::new(),
            may_change_work: false,
            may_break_a_wait: false,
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
        self.may_break_a_wait |= self.bears_on_a_wait(instruction);
        self.prologue(function, "");
        self.edits.replace(instruction.span.clone(), format!("{{ {code} }}"));
    }

    /// Whether other threads may be waiting for what it writes, or its own for what it reads.
    fn bears_on_a_wait(&self, instruction: &Instruction) -> bool {
        let waits = self.loops.waits;
        match (instruction.stem(), space(instruction)) {
            _ if self.steering.includes(instruction) => waits.any(),
            ("ld" | "ldu" | "ldmatrix" | "tex", _) | ("st", Some(Space::Local)) => false,
            // Wherever it loads from, the bytes that are waited for arrive.
            ("cp", Some(Space::Shared)) if instruction.has("bulk") => false,
            ("st" | "atom" | "red", Some(Space::Global)) => waits.in_global,
            ("st" | "atom" | "red" | "stmatrix", Some(Space::Shared)) => waits.in_shared,
            _ => waits.any(),
        }
    }

    /// None if there was nothing to change, or if the change could leave a thread waiting.
    fn finish(self) -> Option<WhatIf> {
        let Self { subject, loops, mut edits, symbols, scratch, more_shared_bytes, .. } = self;
        let may_lose_residency = loops.waits.in_global && more_shared_bytes > 0;
        let may_lose_a_signal = loops.waits.any() && self.may_change_work;
        if self.changed.is_empty() || self.may_break_a_wait || may_lose_residency || may_lose_a_signal {
            return None;
        }
        let to_recount = self.may_change_work.then(|| edits.clone().apply(subject.text));
        header::keep_resident(subject, loops.waits, &mut edits);
        let tables = Rewritten { symbols, scratch, more_shared_bytes, ..Rewritten::default() };
        let rewritten = way_out::finish(subject, &loops, Pace::Kept, edits, tables, None);
        let switched = |on: u32| {
            let mut switched = rewritten.clone();
            switched.set(SWITCH, build::number(on).0);
            switched
        };
        Some(WhatIf { variant: switched(1), placebo: Some(switched(0)), to_recount })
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
