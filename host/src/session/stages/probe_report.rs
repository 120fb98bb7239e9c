//! Turns what the probes reported into what the checks judge: lines, threads and arrays by name.

use crate::base::units::Dim3;
use crate::check::{Conflict, ProbeReport, Side, Stray};
use crate::code::{Places, demangle};
use crate::instrument::counters::Operation;
use crate::instrument::sanitize::{self, Array, Sanitized, Site};
use crate::plan::{Buffer, Launch};

pub(crate) fn of(
    sanitized: &Sanitized,
    words: &[u64],
    places: &Places,
    launch: &Launch,
    buffers: &[Buffer],
) -> ProbeReport {
    let report = sanitized.report(words);
    let place = |site: &Site| {
        let instruction = sanitized.code.instructions().find(|each| each.span.start == site.at);
        places.of_access(instruction.expect("a site is one of the code's instructions"))
    };
    let stray = |seen: &sanitize::OutOfBounds| Stray {
        place: place(seen.site),
        writes: seen.site.operation != Operation::Load,
        array: match &seen.array {
            Array::Buffer(buffer) => buffers.get(*buffer).map_or("a buffer".into(), |each| each.name.clone()),
            Array::Variable(symbol) => variable_name(symbol),
        },
        side: if seen.access.is_before { Side::Before } else { Side::After },
        bytes: seen.access.bytes,
        block: position(seen.access.block, launch.grid),
        thread: position(seen.access.thread, launch.block),
    };
    let conflict = |seen: &sanitize::Conflict| {
        let mut sites = seen.sites;
        sites.sort_by_key(|site| (site.operation == Operation::Load, site.at));
        let [write, other] = sites;
        // A loop of compare-and-swap reads first, and so does a test that spares an atomic.
        let is_peek =
            write.operation == Operation::Atomic && other.operation == Operation::Load && other.at < write.at;
        Conflict {
            write: place(write),
            other: place(other),
            both_write: other.operation != Operation::Load,
            is_shared: seen.is_shared,
            is_between_blocks: seen.is_between_blocks,
            may_be_ordered: sanitized.has_other_order || is_peek,
        }
    };
    let mut strays: Vec<_> = report.out_of_bounds.iter().map(stray).collect();
    strays.sort_by_key(|stray| (!stray.writes, stray.bytes));
    let mut conflicts: Vec<_> = report.conflicts.iter().map(conflict).collect();
    conflicts
        .sort_by_key(|conflict| (conflict.may_be_ordered, conflict.is_between_blocks, !conflict.is_shared));
    let unwritten = report.unwritten_reads.iter().filter(|_| !sanitized.has_unseen_writes);
    ProbeReport {
        strays,
        conflicts,
        unwritten_reads: unwritten.copied().map(place).collect(),
        has_tickets: sanitized.has_tickets,
    }
}

/// A C++ variable that is declared in a function bears that function's name too.
fn variable_name(symbol: &str) -> String {
    let name = demangle(symbol);
    name.rsplit("::").next().unwrap_or(&name).to_owned()
}

fn position(number: u64, Dim3([x, y, _]): Dim3) -> [u32; 3] {
    let [x, y] = [x, y].map(u64::from);
    [number % x, number / x % y, number / x / y].map(|each| each as u32)
}
