//! The arithmetic of PTX's plain integer instructions.

use super::arithmetic::Number;
use super::program::{Builder, Source};

/// Bits above an instruction's type may hold anything, so whatever they could affect reads through `number`.
pub(super) fn lower(
    builder: &mut Builder,
    stem: &str,
    number: Number,
    to: usize,
    from: &[Source],
) -> Option<()> {
    let read = move |raw| number.read(raw);
    let count = |raw: u64| (raw as u32).min(64);
    match stem {
        "mov" | "cvta" => builder.set(to, from, |[a, ..]| a),
        "add" => builder.set(to, from, |[a, b, ..]| a.wrapping_add(b)),
        "sub" => builder.set(to, from, |[a, b, ..]| a.wrapping_sub(b)),
        "div" => builder.set(to, from, move |[a, b, ..]| read(a).checked_div(read(b)).unwrap_or(-1) as u64),
        "rem" => builder.set(to, from, move |[a, b, ..]| read(a).checked_rem(read(b)).unwrap_or(-1) as u64),
        "neg" => builder.set(to, from, |[a, ..]| a.wrapping_neg()),
        "abs" => builder.set(to, from, move |[a, ..]| read(a).unsigned_abs() as u64),
        "min" => builder.set(to, from, move |[a, b, ..]| read(a).min(read(b)) as u64),
        "max" => builder.set(to, from, move |[a, b, ..]| read(a).max(read(b)) as u64),
        "and" => builder.set(to, from, |[a, b, ..]| a & b),
        "or" => builder.set(to, from, |[a, b, ..]| a | b),
        "xor" => builder.set(to, from, |[a, b, ..]| a ^ b),
        "not" => builder.set(to, from, |[a, ..]| !a),
        "shl" => builder.set(to, from, move |[a, by, ..]| a.unbounded_shl(count(by))),
        "shr" => builder.set(to, from, move |[a, by, ..]| (read(a) >> count(by)) as u64),
        "selp" => builder.set(to, from, |[a, b, truth, _]| if truth & 1 == 1 { a } else { b }),
        "bfe" => builder.set(to, from, move |[a, at, length, _]| match count(length & 0xff) {
            0 => 0,
            bits => Number { bits, ..number }.read((read(a) >> count(at & 0xff)) as u64) as u64,
        }),
        "bfi" => builder.set(to, from, move |[field, into, at, length]| {
            let place = (!u64::MAX.unbounded_shl(count(length & 0xff))).unbounded_shl(count(at & 0xff));
            into & !place | field.unbounded_shl(count(at & 0xff)) & place
        }),
        _ => return None,
    }
    Some(())
}
