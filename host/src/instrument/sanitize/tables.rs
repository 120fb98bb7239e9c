//! The sanitizer's own buffers, and the table that tells its probes about the launch.

use std::mem::offset_of;

use gpu_kernels::probes::sanitizer::layout::{
    BufferEntry, NO_POISON, PARTS, SHADOW_WORDS, SLOTS, SiteReport, THREAD_WORDS, Table,
};

use super::report::Site;
use crate::instrument::counters::Space;
use crate::instrument::{Rewritten, Subject, splice};
use crate::plan::Part;

pub(super) const REPORT: &str = "warpwatch report";
const THREADS: &str = "warpwatch threads";
const SHADOWS: &str = "warpwatch shadows";
const WINDOW: &str = "warpwatch window";
/// Between them, the shadows take 25 MiB.
const MOST_SHARED_SHADOWS: u64 = 1 << 19;
const GLOBAL_SHADOWS: u64 = 1 << 17;
/// The driver keeps some shared memory for itself, and arrays are aligned.
const SHARED_SLACK: u64 = 2048;

pub(super) struct Tables {
    /// For a launch in which only bounds are checked.
    pub header: Table,
    /// Each buffer's name and size.
    buffers: Vec<(String, u64)>,
}

impl Tables {
    /// Also gives a rewrite that has only its scratch buffers: the report first, and the window last.
    pub fn of(subject: Subject, sites: &[Site], shared_bytes: u64) -> (Self, Rewritten) {
        let granule = |space| {
            let there = sites.iter().filter(|site| site.space.is_none_or(|own| own == space));
            there.filter_map(|site| site.followed_bytes).fold(4, u32::min)
        };
        let shared_granule = granule(Space::Shared);
        let of_a_block =
            if shared_bytes == 0 { 1 } else { (shared_bytes + SHARED_SLACK) / u64::from(shared_granule) };
        let parts = u64::from(PARTS);
        let window_blocks = (MOST_SHARED_SHADOWS / of_a_block / parts).clamp(1, (SLOTS / PARTS).into());
        let shared_shadows =
            (parts * window_blocks * of_a_block).next_power_of_two().min(MOST_SHARED_SHADOWS);
        let header = Table {
            blocks: subject.launch.grid.count().min(u32::MAX.into()) as u32,
            window_blocks: window_blocks as u32,
            shared_shadows: shared_shadows as u32,
            shared_shadows_of_a_block: of_a_block as u32,
            global_shadows: GLOBAL_SHADOWS as u32,
            shared_granule,
            global_granule: granule(Space::Global),
            buffers: subject.buffers.len() as u32,
            poison: NO_POISON,
            ..Table::default()
        };
        let mut rewritten = Rewritten::default();
        rewritten.add_scratch(REPORT, (SiteReport::WORDS * sites.len()) as u64);
        rewritten.add_scratch(THREADS, THREAD_WORDS.into());
        rewritten.add_scratch(SHADOWS, SHADOW_WORDS as u64 * (shared_shadows + GLOBAL_SHADOWS));
        rewritten.add_scratch(WINDOW, 1);
        let buffers = subject.buffers.iter().map(|each| (each.name.clone(), each.size().0)).collect();
        (Self { header, buffers }, rewritten)
    }

    pub fn with(&self, header: Table) -> splice::Table {
        let scratch = [
            (offset_of!(Table, report), REPORT),
            (offset_of!(Table, threads), THREADS),
            (offset_of!(Table, shadows), SHADOWS),
            (offset_of!(Table, window), WINDOW),
        ];
        let mut table = splice::Table::default();
        table.push(&header, scratch.map(|(offset, name)| (offset, Part::Address(name.into()))));
        for (name, bytes) in &self.buffers {
            let start = (offset_of!(BufferEntry, start), Part::Address(name.clone()));
            table.push(&BufferEntry { start: 0, bytes: *bytes }, [start]);
        }
        table
    }
}

/// Loads a buffer's address and size into these registers.
pub(super) fn load_bounds(subject: Subject, buffer: usize, registers: [&str; 2]) -> String {
    const _: () = assert!(size_of::<Table>().is_multiple_of(16) && offset_of!(BufferEntry, bytes) == 8);
    splice::load_pair(subject, registers, size_of::<Table>() + buffer * size_of::<BufferEntry>())
}
