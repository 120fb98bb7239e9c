//! The arithmetic of SASS instructions, as functions of their first four source operands.

use super::arithmetic::{Number, by_table, permute};
use super::sass_operands::WORD;
use crate::base::instruction::Instruction;
use crate::code::sass::classify::operation;

type Formula = Box<dyn Fn([u64; 4]) -> u64>;

pub(super) fn formula(instruction: &Instruction) -> Option<Formula> {
    // With any other modifier, such as one for packed halves, the formula would be a guess.
    const UNDERSTOOD: [&str; 21] = [
        "U32", "S32", "64", "32", "X", "HI", "WIDE", "MOV", "IADD", "SHL", "LUT", "L", "R", "W", "SX32",
        "RP", "F32", "RCP", "FTZ", "TRUNC", "NTZ",
    ];
    let name = operation(instruction);
    let has = |modifier| instruction.has(modifier);
    if name != "SHF" && !instruction.modifiers().all(|modifier| UNDERSTOOD.contains(&modifier)) {
        return None;
    }
    let number = Number { bits: 32, signed: !has("U32") };
    let extreme = move |a, b, smaller: u64| {
        let a = number.read(a);
        let b = number.read(b);
        (if smaller & 1 == 1 { a.min(b) } else { a.max(b) }) as u64
    };
    let product = move |[a, b, c, _]: [u64; 4]| ((number.read(a) * number.read(b)) as u64).wrapping_add(c);
    let float = |bits: u64| f32::from_bits(bits as u32);
    Some(match name {
        "MOV" | "S2R" | "S2UR" | "CS2R" | "R2UR" => Box::new(|[a, ..]| a),
        "IADD" | "IADD3" | "VIADD" => Box::new(|[a, b, c, _]| a.wrapping_add(b).wrapping_add(c)),
        "IMAD" if has("HI") => Box::new(move |from| product(from) >> 32),
        "IMAD" | "IMUL" if !has("HI") => Box::new(product),
        "LEA" if has("SX32") => Box::new(|[a, b, by, _]| ((a as i32 as u64) << (by & 31) >> 32) + b),
        "LEA" if has("HI") => {
            Box::new(|[low, b, high, by]| ((high << 32 | low & WORD) << (by & 31) >> 32) + b)
        }
        "LEA" => Box::new(|[a, b, by, _]| (a << (by & 31) & WORD).wrapping_add(b)),
        "LOP3" => Box::new(by_table),
        "SHF" => funnel_shift(instruction),
        "PRMT" => Box::new(|[low, selector, high, _]| permute([low, high, selector, 0])),
        "SEL" => Box::new(|[a, b, truth, _]| if truth & 1 == 1 { a } else { b }),
        "IABS" => Box::new(|[a, ..]| (a as i32).unsigned_abs().into()),
        "IMNMX" | "VIMNMX" => Box::new(move |[a, b, smaller, _]| extreme(a, b, smaller)),
        "VIADDMNMX" => Box::new(move |[a, b, c, smaller]| extreme(a.wrapping_add(b), c, smaller)),
        "SGXT" => {
            Box::new(move |[a, bits, ..]| Number { bits: bits.clamp(1, 32) as u32, ..number }.read(a) as u64)
        }
        // Integer division starts from a reciprocal in floating point.
        "I2F" | "I2FP" => Box::new(move |[a, ..]| (number.read(a) as f32).to_bits().into()),
        "MUFU" => Box::new(move |[a, ..]| float(a).recip().to_bits().into()),
        "F2I" if has("TRUNC") && has("U32") => Box::new(move |[a, ..]| (float(a) as u32).into()),
        _ => return None,
    })
}

/// Shifts a pair of words, and keeps one of them.
fn funnel_shift(instruction: &Instruction) -> Formula {
    let [left, upper, wraps] = ["L", "HI", "W"].map(|modifier| instruction.has(modifier));
    let number = Number { bits: 64, signed: instruction.has("S32") || instruction.has("S64") };
    let most = if instruction.has("U64") || instruction.has("S64") { 64 } else { 32 };
    Box::new(move |[low, by, high, _]| {
        let by = if wraps { by % most } else { by.min(most) };
        let pair = number.read(high << 32 | low & WORD);
        (if left { pair << by } else { pair >> by }) as u64 >> if upper { 32 } else { 0 }
    })
}
