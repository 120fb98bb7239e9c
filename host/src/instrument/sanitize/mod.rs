//! Watches a kernel's accesses for strays, races and reads of unwritten shared memory. docs/checks.md has the method.

mod origins;
mod report;
mod rewrite;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use origins::Origins;
pub(crate) use report::{Array, Conflict, Report, Site, Stray};
use rewrite::{Rewriter, accesses, array_of};

use super::counters::{Operation, Space, predicates};
use super::forms::{Form, UNKNOWN_FORM, forms, is_whole_barrier};
use super::way_out::{self, Pace};
use super::{Loops, Rewritten, Subject, header, numbers};
use crate::base::instruction::{Code, Flow, Instruction};
use crate::plan::Part;
use crate::ptx::registers::{Registers, written};
use crate::ptx::{Edits, declaration};

const REPORT: &str = "warpwatch_report";
/// Blocks are followed in three parts: the first, the middle and the last of the grid.
const MOST_IN_A_PART: u64 = 10;
const MOST_SHARED_SHADOWS: u64 = 1 << 19;
const GLOBAL_SHADOWS: u64 = 1 << 17;
const SHADOW_WORDS: u64 = 4;
/// A record for each thread of 32 slots.
const THREAD_WORDS: u64 = 32 << 10;
/// The driver keeps some shared memory for itself, and arrays are aligned.
const SHARED_SLACK: u64 = 2048;
/// A block is followed for this long, and delayed for this long.
const FOLLOWING_NS: u32 = 40_000_000;
const DELAYING_NS: u32 = 8_000_000;

/// How the watched kernel behaves. Its code is the same for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Only bounds are checked.
    AtRest,
    /// Accesses are followed too. With a poison, shared memory that is read unwritten gets that byte first.
    Following { poison: Option<u8> },
    /// After each barrier, warps go on one after another.
    Delayed { reversed: bool },
}

pub(crate) struct Sanitized {
    rewritten: Rewritten,
    sites: Vec<Site>,
    pub code: Code,
    /// It has fences, named barriers or the like, which the probes don't take as ordering anything.
    pub has_other_order: bool,
    /// It writes shared memory in ways that the probes don't see.
    pub has_unseen_writes: bool,
    /// It uses what an atomic returns.
    pub has_tickets: bool,
}

impl Sanitized {
    pub fn of(subject: Subject) -> Self {
        let code = subject.reachable();
        let declared = subject.ptx.variables_of(&code);
        let variables: HashMap<_, _> = declared.iter().map(|&each| (each.name.as_str(), each)).collect();
        let pointers = pointers(subject);
        let none = HashMap::new();
        let origins: Vec<_> = (code.functions.iter().enumerate())
            .map(|(at, function)| Origins::of(function, &variables, if at == 0 { &pointers } else { &none }))
            .collect();
        let mut written = HashSet::new();
        for (function, origins) in code.functions.iter().zip(&origins) {
            let writes = function.instructions.iter().flat_map(accesses);
            let writes =
                writes.filter(|each| each.operation != Operation::Load && each.space != Some(Space::Shared));
            written.extend(writes.map(|each| array_of(origins.get(each.base))));
        }
        let mut rewriter = Rewriter {
            subject,
            variables: &variables,
            written,
            predicates: predicates(&code).collect(),
            sites: Vec::new(),
            edits: Edits::default(),
        };
        code.functions
            .iter()
            .zip(&origins)
            .for_each(|(function, origins)| rewriter.function(function, origins));
        let Rewriter { sites, mut edits, .. } = rewriter;

        let table = format!(".const .align 16 .b64 warpwatch_buffers[{}];\n", 2 * subject.buffers.len() + 2);
        subject.declare(&mut edits, &subject.with_room_for_tables(table + include_str!("probes.ptx")));
        header::allow_probes(subject, &mut edits);
        let loops = Loops::of(subject);
        header::keep_launchable(subject, loops.waits, &mut edits);
        let shared = declared.iter().filter(|each| each.space == declaration::Space::Shared);
        let shared_bytes =
            shared.map(|each| each.bytes).sum::<u64>() + u64::from(subject.launch.shared_bytes);
        let threads = subject.launch.block.count();
        let tables = tables(subject, &sites, shared_bytes);
        Self {
            rewritten: way_out::finish(subject, &loops, Pace::Probed, edits, tables, Some(REPORT)),
            has_other_order: code.instructions().any(|each| orders_otherwise(each, threads)),
            has_unseen_writes: code.instructions().any(writes_unseen),
            has_tickets: takes_tickets(&code),
            sites,
            code: code.clone(),
        }
    }

    pub fn in_mode(&self, mode: Mode) -> Rewritten {
        const NO_POISON: u32 = 256;
        let settings = match mode {
            Mode::AtRest => [0, 0, NO_POISON, 0],
            Mode::Following { poison } => [1, 0, poison.map_or(NO_POISON, u32::from), FOLLOWING_NS],
            Mode::Delayed { reversed } => [0, 1 + u32::from(reversed), NO_POISON, DELAYING_NS],
        };
        let mut rewritten = self.rewritten.clone();
        rewritten.set("warpwatch_mode", vec![numbers(&settings)]);
        rewritten
    }

    /// `words` is the first scratch buffer, after a launch.
    pub fn report(&self, words: &[u64]) -> Report<'_> {
        Report::read(&self.sites, words)
    }
}

/// The buffer whose address each parameter holds, and at what offset.
fn pointers<'a>(subject: Subject<'a>) -> HashMap<(&'a str, u64), usize> {
    let mut pointers = HashMap::new();
    for (name, value) in subject.ptx.functions[&subject.launch.entry].params.iter().zip(&subject.launch.args)
    {
        let mut offset = 0;
        for part in &value.0 {
            if let Part::Address(buffer) | Part::Inside { buffer, .. } = part {
                let buffer = subject.buffers.iter().position(|each| each.name == *buffer);
                pointers.extend(buffer.map(|buffer| ((name.as_str(), offset), buffer)));
            }
            offset += if let Part::Bytes(bytes) = part { bytes.len() as u64 } else { 8 };
        }
    }
    pointers
}

fn tables(subject: Subject, sites: &[Site], shared_bytes: u64) -> Rewritten {
    let granule = |space| {
        let there = sites.iter().filter(|site| site.space.is_none_or(|own| own == space));
        there.filter_map(|site| site.followed_bytes).fold(4, u32::min)
    };
    let [shared_granule, global_granule] = [Space::Shared, Space::Global].map(granule);
    let for_a_block =
        if shared_bytes == 0 { 1 } else { (shared_bytes + SHARED_SLACK) / u64::from(shared_granule) };
    let part = (MOST_SHARED_SHADOWS / for_a_block / 3).clamp(1, MOST_IN_A_PART);
    let shared_shadows = (3 * part * for_a_block).next_power_of_two().min(MOST_SHARED_SHADOWS);
    let blocks = subject.launch.grid.count().max(3 * part);
    let layout = [
        part,
        (blocks - part) / 2,
        blocks - part,
        shared_shadows - 1,
        for_a_block,
        GLOBAL_SHADOWS - 1,
        shared_granule.into(),
        global_granule.into(),
        subject.buffers.len() as u64,
    ];
    let mut tables = Rewritten::default();
    tables.add_scratch(REPORT, (report::SITE_WORDS * sites.len().max(1)) as u64);
    tables.add_scratch("warpwatch_threads", THREAD_WORDS);
    tables.add_scratch("warpwatch_shadow", SHADOW_WORDS * (shared_shadows + GLOBAL_SHADOWS));
    tables.set("warpwatch_layout", vec![numbers(&layout.map(|each| each as u32))]);
    let entries =
        subject.buffers.iter().flat_map(|each| [Part::Address(each.name.clone()), numbers(&[each.size().0])]);
    tables.set("warpwatch_buffers", entries.chain([numbers(&[0u64; 2])]).collect());
    tables
}

fn orders_otherwise(instruction: &Instruction, threads: u64) -> bool {
    matches!(instruction.stem(), "membar" | "fence" | "mbarrier")
        || ["acquire", "release", "acq_rel", "arrive", "cluster"].iter().any(|each| instruction.has(each))
        || is_whole_barrier(instruction, threads) == Some(false)
}

fn writes_unseen(instruction: &Instruction) -> bool {
    matches!(instruction.stem(), "mbarrier" | "mapa" | "tcgen05" | "tensormap" | "clusterlaunchcontrol")
        || instruction.has("bulk")
        || instruction.has("shared::cluster")
        || instruction.flow == Flow::Call(None)
        || forms(instruction).contains(&Form::Uncounted(UNKNOWN_FORM))
}

/// Compilers write `atom` even where its result goes unused.
fn takes_tickets(code: &Code) -> bool {
    code.functions.iter().any(|function| {
        let registers = Registers::of(&function.instructions);
        let atomics = function.instructions.iter().filter(|each| each.stem() == "atom");
        atomics.flat_map(written).any(|result| registers.is_read(result))
    })
}
