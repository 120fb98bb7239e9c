//! Gives each access to memory the state space that its pointer is known to be in.
//!
//! rustc puts every static in global memory, so `#[address_space]` leaves a comment, and this moves the variable and all
//! that points to it. rustc also reaches a slice's elements, and the operands of `asm!`, by generic addresses. Those are
//! slower, and ptxas doesn't work out where they lead.

mod instruction;
mod pointers;

use instruction::{Instruction, with_word_replaced, words};
use pointers::{Moved, Pointers, Points};

use crate::functions::{self, Function};

const MARKER: &str = "// address space: ";
/// Registers for the generic addresses of an instruction's operands.
const SCRATCH: &str = "%generic";

pub fn apply(ptx: &str) -> String {
    let markers = ptx.lines().filter_map(|line| line.trim().strip_prefix(MARKER)?.split_once(' '));
    let moved: Moved = markers.map(|(space, symbol)| (symbol, space)).collect();
    let lines = ptx.lines().filter(|line| !line.trim_start().starts_with(MARKER));
    let declared: String =
        lines.map(|line| declaration(line, &moved).unwrap_or(line.into()) + "\n").collect();
    functions::rewrite(&declared, |function| body(function, &moved))
}

/// `line` in its new state space, if it declares a moved variable.
fn declaration(line: &str, moved: &Moved) -> Option<String> {
    let head = line.split(" = ").next()?.trim_end_matches(';');
    let (linkage, variable) = head.split_once(".global ")?;
    let space = *moved.get(variable.rsplit(' ').next()?.split('[').next()?)?;
    Some(if space == "shared" {
        // Shared memory has no initial value, and the host can't name it.
        format!("{}.shared {variable};", linkage.replace(".visible ", ""))
    } else {
        line.replacen(".global ", &format!(".{space} "), 1)
    })
}

fn body(function: &Function, moved: &Moved) -> String {
    let statements = function.body.lines().flat_map(|line| line.split_inclusive(';').chain(["\n"]));
    let parse = |text: &str| Instruction::parse(text.strip_suffix(';').filter(|code| !code.contains("//"))?);
    let statements: Vec<_> = statements.map(|text| (text, parse(text))).collect();
    let instructions: Vec<_> =
        statements.iter().filter_map(|(_, instruction)| instruction.as_ref()).collect();
    let pointers = Pointers::of(&instructions, moved, function.is_kernel);
    let mut body = String::new();
    for (text, instruction) in &statements {
        match instruction.as_ref().map(|old| (old, rewritten(old, &pointers, function.is_kernel))) {
            Some((old, new)) if new != std::slice::from_ref(old) => {
                body +=
                    &new.iter().map(|instruction| instruction.text() + ";").collect::<Vec<_>>().join("\n");
            }
            _ => body += text,
        }
    }
    if body.contains(SCRATCH) { format!("\t.reg .b64 \t{SCRATCH}<8>;\n{body}") } else { body }
}

fn rewritten(old: &Instruction, pointers: &Pointers, is_kernel: bool) -> Vec<Instruction> {
    let points = |operand: usize| words(&old.operands[operand]).next().and_then(|word| pointers.get(word));
    let mut new = old.clone();
    let address = old.address().filter(|_| matches!(old.space(), None | Some("global")));
    match address.and_then(points) {
        Some(Points::Into(space)) => new.set_space(Some(space)),
        Some(Points::Mixed) => new.set_space(None),
        Some(Points::Plain) if is_kernel && old.space().is_none() => new.set_space(Some("global")),
        _ => {}
    }
    let result = if old.results() == 1 { points(0) } else { None };
    let stays_in_space = matches!(result, Some(Points::Into(_)));
    let converts_moved = old.is_copy() && matches!(points(1), Some(Points::Into(_) | Points::Mixed));
    if old.mnemonic() == "cvta" && (stays_in_space || converts_moved) {
        new.opcode = vec!["mov".into(), "b64".into()];
    }
    let compares_within_space = matches!(old.mnemonic(), "setp" | "sub") && points(1) == points(2);
    if stays_in_space || compares_within_space {
        vec![new]
    } else {
        with_generic_sources(new, address, pointers)
    }
}

/// Conversions of the pointers that leave their state space here, and then the instruction.
fn with_generic_sources(
    mut instruction: Instruction,
    address: Option<usize>,
    pointers: &Pointers,
) -> Vec<Instruction> {
    let mut sequence = Vec::new();
    for at in (instruction.results()..instruction.operands.len()).filter(|&at| Some(at) != address) {
        let operand = instruction.operands[at].clone();
        for word in words(&operand) {
            let Some(Points::Into(space)) = pointers.get(word) else { continue };
            let generic = format!("{SCRATCH}{}", sequence.len());
            instruction.operands[at] = with_word_replaced(&instruction.operands[at], word, &generic);
            sequence.push(Instruction {
                indent: std::mem::replace(&mut instruction.indent, "\t".into()),
                guard: String::new(),
                opcode: vec!["cvta".into(), space.into(), "u64".into()],
                operands: vec![generic, word.into()],
            });
        }
    }
    sequence.push(instruction);
    sequence
}

#[cfg(test)]
mod tests;
