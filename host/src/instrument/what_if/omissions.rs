//! What-ifs that leave work out: barriers, the accesses to one kind of memory, or the arithmetic.

use std::collections::HashMap;

use super::steering::Steering;
use super::{ON, Rewriter, WhatIf, with_operand};
use crate::base::class::Class;
use crate::base::instruction::{Function, Instruction, words};
use crate::instrument::forms::{reads_memory, stored_value};
use crate::instrument::{Loops, Subject, negated};
use crate::ptx::Edits;
use crate::ptx::classify::space;
use crate::ptx::declaration::{Space, type_bits};
use crate::ptx::registers::written;

/// Switches off these instructions, given by their first bytes. Loads that steer stay, as do forms that can't be
/// left out alone.
pub(crate) fn without(subject: Subject, sites: &[usize]) -> Option<WhatIf> {
    let mut rewriter = Rewriter::new(subject);
    let widths: Vec<_> =
        rewriter.code.functions.iter().map(|function| register_bits(subject.text, function)).collect();
    for &at in sites {
        let Some((function, instruction)) = rewriter.find(at) else { continue };
        let Some(stand_in) =
            stand_in(&instruction, &widths[function]).filter(|_| !rewriter.steering.includes(&instruction))
        else {
            continue;
        };
        let (guard, bare) = match instruction.guard() {
            Some(_) => instruction.text.split_once(' ').unwrap_or_default(),
            None => ("", &*instruction.text),
        };
        let skipped = match guard.strip_prefix('@') {
            Some(guard) => format!("or.pred %ww_skipped, {ON}, {};", negated(guard)),
            None => format!("mov.pred %ww_skipped, {ON};"),
        };
        let code = format!(".reg .pred %ww_skipped; {skipped} {stand_in} @!%ww_skipped {bare};");
        let feeds_shared = matches!(instruction.class, Class::Barrier | Class::AsyncCopy);
        rewriter.may_change_work |= feeds_shared && rewriter.steering.is_read(Some(Space::Shared));
        rewriter.replace(function, &instruction, &code);
    }
    rewriter.finish()
}

/// What comes before an instruction, so that it can be switched off. None if it can't be.
///
/// A load's results are first set to ones, as floats, so that no arithmetic takes a slow path. They are set whatever
/// the switch says: ptxas would keep a register that is only written under guards alive from the kernel's start.
fn stand_in(instruction: &Instruction, widths: &HashMap<&str, u32>) -> Option<String> {
    let operands = instruction.operands();
    match instruction.stem() {
        "ld" | "ldu" | "atom" | "tex" => {
            let guard = instruction.guard().map(|guard| format!("@{guard} ")).unwrap_or_default();
            let is_also_read = |register: &str| {
                operands[1..].iter().any(|operand| words(operand).any(|word| word == register))
            };
            let set = |register: &str| {
                let bits = width_of(widths, register).filter(|_| !is_also_read(register))?;
                let one = match bits {
                    16 => "0x3c00",
                    32 => "0x3f800000",
                    64 => "0x3ff0000000000000",
                    _ => return None,
                };
                Some(format!("{guard}mov.b{bits} {register}, {one}; "))
            };
            written(instruction).into_iter().map(set).collect()
        }
        "st" | "red" => Some(String::new()),
        "cp" if !instruction.has("bulk") => Some(String::new()),
        "bar" | "barrier" if instruction.has("sync") && operands.len() == 1 => Some(String::new()),
        _ => None,
    }
}

/// Every loaded value is folded into one word, which is what every store writes. So all the accesses stay, and
/// ptxas deletes the arithmetic between them, except what steers. It adds next to nothing, so it has no placebo.
pub(crate) fn without_arithmetic(subject: Subject) -> Option<WhatIf> {
    let loops = Loops::of(subject);
    // Its stores would no longer write what other threads wait for.
    if loops.waits.any() {
        return None;
    }
    let code = subject.code();
    let steering = Steering::of(&code);
    let [kernel, callees @ ..] = &code.functions[..] else { return None };
    let is_followed =
        |instruction: &Instruction| reads_memory(instruction) || stored_value(instruction).is_some();
    let is_opaque = |instruction: &Instruction| instruction.stem() == "wmma" || instruction.stem() == "wgmma";
    let mut elsewhere = callees.iter().flat_map(|callee| &callee.instructions);
    if elsewhere.any(|each| is_followed(each) && !steering.includes(each))
        || code.instructions().any(is_opaque)
    {
        return None;
    }
    let widths = register_bits(subject.text, kernel);
    let mut edits = Edits::default();
    edits.insert(kernel.body_start, "\n.reg .b32 %ww_sink; mov.u32 %ww_sink, %tid.x;\n");
    let mut stores = 0;
    for instruction in kernel.instructions.iter().filter(|each| !steering.includes(each)) {
        if let Some(value) = stored_value(instruction).filter(|_| !instruction.has("cas")) {
            edits.replace(instruction.span.clone(), store_sink(instruction, value)?);
            stores += usize::from(space(instruction).is_none_or(|space| space == Space::Global));
        }
        for register in written(instruction).into_iter().filter(|_| reads_memory(instruction)) {
            edits.insert(
                instruction.span.end,
                fold_into_sink(instruction, register, width_of(&widths, register)?)?,
            );
        }
    }
    (stores > 0).then(|| WhatIf::without_switch(subject, &loops, edits))
}

fn store_sink(store: &Instruction, value: &str) -> Option<String> {
    let (bits, set) = match store.modifiers().rev().find_map(type_bits)? {
        _ if store.stem() == "stmatrix" => (32, "mov.b32 %ww_value, %ww_sink;"),
        ..=16 => (16, "cvt.u16.u32 %ww_value, %ww_sink;"),
        32 => (32, "mov.b32 %ww_value, %ww_sink;"),
        64 => (64, "mov.b64 %ww_value, {%ww_sink, %ww_sink};"),
        _ => return None,
    };
    let values = vec!["%ww_value"; value.split(',').count()].join(", ");
    let values = if value.starts_with('{') { format!("{{{values}}}") } else { values };
    Some(format!("{{ .reg .b{bits} %ww_value; {set} {} }}", with_operand(store, value, &values)))
}

fn fold_into_sink(load: &Instruction, register: &str, bits: u32) -> Option<String> {
    let word = match bits {
        16 => format!("mov.b32 %ww_word, {{{register}, {register}}};"),
        32 => format!("mov.b32 %ww_word, {register};"),
        64 => format!("mov.b64 {{%ww_word, %ww_high}}, {register}; xor.b32 %ww_word, %ww_word, %ww_high;"),
        _ => return None,
    };
    let guard = load.guard().map(|guard| format!("@{guard} ")).unwrap_or_default();
    Some(format!("\n{{ .reg .b32 %ww_word, %ww_high; {word} {guard}xor.b32 %ww_sink, %ww_sink, %ww_word; }}"))
}

fn width_of(widths: &HashMap<&str, u32>, register: &str) -> Option<u32> {
    widths
        .get(register)
        .or_else(|| widths.get(register.trim_end_matches(|c: char| c.is_ascii_digit())))
        .copied()
}

/// The width of each register that a function declares. A family such as `%r<9>` is listed as `%r`.
fn register_bits<'a>(text: &'a str, function: &Function) -> HashMap<&'a str, u32> {
    let declarations = text[function.body_start..function.span.end].split(".reg").skip(1);
    let declared = declarations.filter_map(|declaration| {
        let (element, names) = declaration.split(';').next()?.trim().split_once(char::is_whitespace)?;
        let bits = type_bits(element.trim_start_matches('.'))?;
        Some(names.split(',').filter_map(move |name| Some((name.split('<').next()?.trim(), bits))))
    });
    declared.flatten().collect()
}
