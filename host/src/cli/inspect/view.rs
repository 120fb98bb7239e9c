//! Inspected kernels as text.

use std::collections::BTreeSet;

use super::Inspected;
use crate::base::text::count;
use crate::base::text::{heading, inert, paragraph, table};
use crate::code::{Param, ParamKind};
use crate::results::Instructions;
use crate::results::SharedAccess;
use crate::results::Unknown;
use crate::results::Width;

/// More rows than this of one kind are left to the JSON.
const ROWS: usize = 8;

/// One row a kernel, and perhaps the findings in full.
pub(super) fn overview(kernels: &[Inspected], with_messages: bool) -> String {
    let mut text = String::new();
    for group in kernels.chunk_by(|a, b| a.source == b.source) {
        let with_occupancy = group.iter().any(|kernel| kernel.occupancy.is_some());
        let row = |kernel: &Inspected| {
            let code = &kernel.code;
            let warps =
                kernel.occupancy.as_ref().map(|each| format!("{}/{}", each.warps_per_sm, each.max_warps));
            let mut row = vec![
                kernel.name.clone(),
                or_dash(code.registers),
                code.shared_bytes.to_string(),
                code.local_bytes.to_string(),
                or_dash(code.ptx.as_ref().map(|ptx| ptx.count)),
                or_dash(code.sass.as_ref().map(|sass| sass.count)),
                or_dash(code.instructions().map(|each| each.loop_count)),
            ];
            if with_occupancy {
                row.push(or_dash(warps));
            }
            row.push(kernel.findings.iter().map(|each| each.code.to_string()).collect::<Vec<_>>().join(", "));
            row
        };
        let mut header = vec!["kernel", "registers", "shared", "local", "PTX", "SASS", "loops"];
        if with_occupancy {
            header.push("warps");
        }
        header.push("findings");
        text += &heading(&format!("{}, for {}", group[0].source, group[0].arch));
        text += &table(&header, group.iter().map(row));
        text += "\n";
        for kernel in group.iter().filter(|_| with_messages) {
            let messages = kernel
                .findings
                .iter()
                .map(|each| format!("{} in {}: {}", each.code, kernel.name, each.message));
            text.extend(messages.map(|message| paragraph("", &message) + "\n"));
        }
    }
    text + "PTX and SASS count instructions. For a kernel's details and evidence, give --kernel NAME.\n"
}

pub(super) fn listings(kernels: &[Inspected]) -> String {
    let mut text = String::new();
    for kernel in kernels {
        for (dialect, listing) in [("PTX", &kernel.ptx), ("SASS", &kernel.sass)] {
            let Some(listing) = listing else { continue };
            text += &format!("// {dialect} from {}, for {}\n", inert(&kernel.source), kernel.arch);
            text.extend(listing.lines().map(|line| inert(line) + "\n"));
            text += "\n";
        }
    }
    text
}

pub(super) fn details(kernel: &Inspected) -> String {
    let params: Vec<_> = kernel.params.iter().map(param).collect();
    let mut text = heading(&format!("{}({})", kernel.name, params.join(", ")));
    text += &field("from", &format!("{}, for {}", kernel.source, kernel.arch));
    text += &field("resources", &resources(kernel));
    if let Some(block) = kernel.block {
        text += &field(
            "occupancy",
            &match (&kernel.occupancy, kernel.max_threads) {
                (_, Some(most)) if block.count() > most.into() => {
                    format!(
                        "a block of {block} can't launch: the kernel's launch bounds allow {most} threads"
                    )
                }
                (Some(occupancy), _) => format!("with blocks of {block}, {occupancy}"),
                (None, _) => "unknown, since only machine code has a register count".into(),
            },
        );
    } else if kernel.code.registers.is_some() {
        text += &field("occupancy", "give --block, and --shared for any dynamic shared memory");
    }
    let sides = [("PTX", &kernel.code.ptx), ("SASS", &kernel.code.sass)];
    let sides: Vec<_> = sides.into_iter().filter_map(|(name, side)| Some((name, side.as_ref()?))).collect();
    if !sides.is_empty() {
        text += &format!("\n{}\n", mix(&sides));
    }
    for (dialect, side) in sides {
        let lines = side.loops.iter().map(|each| {
            let depth = if each.depth > 1 { format!(", {} deep", each.depth) } else { String::new() };
            format!("{}{depth}: {each}", each.place)
        });
        text += &rows(&format!("{dialect} loop"), lines, side.loop_count as usize);
    }
    let accesses = &kernel.code.shared_accesses;
    text += &rows("shared", accesses.iter().map(access), accesses.len());
    for finding in &kernel.findings {
        text += &paragraph(&format!("  {}: ", finding.code), &finding.message);
    }
    text.trim_end().to_owned() + "\n"
}

fn field(name: &str, value: &str) -> String {
    paragraph(&format!("  {name:<11}"), value)
}

fn rows(name: &str, lines: impl Iterator<Item = String>, total: usize) -> String {
    let rest = (total > ROWS).then(|| format!("and {} more", total - ROWS));
    lines.take(ROWS).chain(rest).map(|line| field(name, &line)).collect()
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn param(param: &Param) -> String {
    let bits = u64::from(param.bytes) * 8;
    let kind = param.cpp_type.clone().unwrap_or_else(|| match param.kind {
        ParamKind::Pointer => "pointer".into(),
        ParamKind::Integer => format!("int{bits}"),
        ParamKind::Float => format!("float{bits}"),
        ParamKind::Aggregate | ParamKind::Unknown => count(param.bytes, "byte"),
    });
    param.name.as_ref().map_or(kind.clone(), |name| format!("{name}: {kind}"))
}

fn resources(kernel: &Inspected) -> String {
    let code = &kernel.code;
    let mut parts = Vec::from_iter(code.registers.map(|registers| count(registers, "register")));
    parts.push(format!("{} shared, {} local", code.shared_bytes, code.local_bytes));
    parts.extend(code.spill_store_bytes.zip(code.spill_load_bytes).map(|spills| match spills {
        (stores, loads) if stores.0 + loads.0 == 0 => "no spills".into(),
        (stores, loads) => format!("{stores} of spill stores and {loads} of spill loads"),
    }));
    parts.push(count(code.barriers, "barrier"));
    parts.extend(kernel.max_threads.map(|most| format!("at most {most} threads")));
    parts.join(", ")
}

/// The instruction counts, with a column for each side.
fn mix(sides: &[(&str, &Instructions)]) -> String {
    let row = |name: &str, cell: &dyn Fn(&Instructions) -> String| -> Vec<_> {
        std::iter::once(format!(" {name}")).chain(sides.iter().map(|(_, side)| cell(side))).collect()
    };
    let widths = |widths: &[Width]| widths.iter().map(Width::to_string).collect::<Vec<_>>().join(", ");
    let classes: BTreeSet<_> = sides.iter().flat_map(|(_, side)| side.mix.keys().copied()).collect();
    let mut rows = vec![row("instructions", &|side| side.count.to_string())];
    rows.extend(
        classes.into_iter().map(|class| row(&format!("  {class}"), &|side| side.of(class).to_string())),
    );
    let accesses = [
        row("global loads", &|side| widths(&side.global_loads)),
        row("global stores", &|side| widths(&side.global_stores)),
    ];
    rows.extend(accesses.into_iter().filter(|row| row[1..].iter().any(|cell| !cell.is_empty())));
    rows.push(row("loops", &|side| side.loop_count.to_string()));
    table(&std::iter::once("").chain(sides.iter().map(|(name, _)| *name)).collect::<Vec<_>>(), rows)
}

fn access(access: &SharedAccess) -> String {
    let outcome = match (access.ways, access.unknown) {
        (Some(1), _) => "no conflict".into(),
        (Some(ways), _) => format!("{ways}-way conflict"),
        (None, Some(Unknown::Unreached)) => "not reached with this block".into(),
        (None, reason) => format!("conflicts unknown: {}", or_dash(reason)),
    };
    let at = if access.count == 1 { "at" } else { "from" };
    format!("{} {} of {} B {at} {}: {outcome}", access.count, access.opcode, access.bytes, access.place)
}
