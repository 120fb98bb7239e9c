//! Gives each site its place in a row of counters, and reads the rows.

use gpu_kernels::probes::counters::layout::{
    BufferTotals, RowHeader, RunCounts, SiteCounts, Tag, WORST_ROWS, WorstLane,
};

use super::counted::{Counted, CountedSite, Misses, Operation, Space, Touched};
use crate::base::executed::Runs;
use crate::results::Conflict;

/// The first word of a set of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot(usize);

impl Slot {
    pub fn tag(self, flags: u32) -> u32 {
        Tag::new(self.0, flags).0
    }
}

#[derive(Debug)]
pub(super) struct PlannedSite {
    pub at: usize,
    pub space: Space,
    pub operation: Operation,
    pub bytes: u32,
    /// Accesses that must count the same have one slot between them.
    pub slot: Slot,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub(super) buffers: Vec<String>,
    pub(super) sites: Vec<PlannedSite>,
    /// Each basic block's counters, and its instructions.
    pub(super) basic_blocks: Vec<(Slot, Vec<usize>)>,
    /// For each correctly rounded division or root.
    pub(super) slow_paths: Vec<(usize, Slot)>,
    pub(super) uncounted: Vec<(usize, &'static str)>,
    words: usize,
    blocks: u64,
}

impl Layout {
    pub(super) fn new(buffers: Vec<String>, blocks: u64) -> Self {
        Self {
            words: RowHeader::WORDS + BufferTotals::WORDS * buffers.len(),
            buffers,
            blocks,
            ..Self::default()
        }
    }

    pub(super) fn site_slot(&mut self, space: Space) -> Slot {
        self.take(SiteCounts::WORDS + self.buffers_of(space).len())
    }

    pub(super) fn run_slot(&mut self) -> Slot {
        self.take(RunCounts::WORDS)
    }

    fn take(&mut self, words: usize) -> Slot {
        self.words += words;
        Slot(self.words - words)
    }

    fn buffers_of(&self, space: Space) -> &[String] {
        if matches!(space, Space::Global | Space::Texture) { &self.buffers } else { &[] }
    }

    /// Whole cache lines, so that rows don't contend.
    pub(super) fn row_words(&self) -> usize {
        self.words.next_multiple_of(16)
    }

    /// Atomics on one address queue, so SMs are spread over as many rows as are quick to read back.
    pub(super) fn rows(&self) -> usize {
        ((1 << 14) / self.row_words()).clamp(2, 64).next_power_of_two()
    }

    /// The rows, and the table of worst requests if there can be any.
    pub(super) fn all_words(&self) -> usize {
        let has_shared = self.sites.iter().any(|site| site.space == Space::Shared);
        (self.rows() + if has_shared { WORST_ROWS } else { 0 }) * self.row_words()
    }

    /// Blocks beyond these share their totals with earlier ones.
    pub(super) fn work_slots(&self) -> u64 {
        self.blocks.clamp(1, 1 << 22)
    }

    /// None if these aren't the words of a launch that ran with this layout.
    pub fn read(&self, words: &[u64]) -> Option<Counted> {
        let (rows, worst) = words.get(..self.all_words())?.split_at(self.rows() * self.row_words());
        let rows = rows.chunks(self.row_words());
        let sums: Vec<f64> = (0..self.words).map(|at| rows.clone().map(|row| row[at] as f64).sum()).collect();
        let RowHeader { sampled_blocks, work, .. } =
            RowHeader::read(&sums).filter(|all| all.sampled_blocks > 0.0)?;
        let busiest = rows.filter_map(RowHeader::read).map(|row| row.busiest).max()? as f64;
        let scale = self.blocks as f64 / sampled_blocks;
        let scaled: Vec<_> = sums.iter().map(|sum| sum * scale).collect();

        let mut counted = Counted {
            sites: self.sites.iter().filter_map(|site| self.site(site, &scaled, worst)).collect(),
            busiest_block: if work > 0.0 { busiest * self.work_slots() as f64 / work } else { 1.0 },
            share_counted: 1.0 / scale,
            ..Counted::default()
        };
        for (Slot(first), instructions) in &self.basic_blocks {
            let RunCounts { warps, idle_lanes } = RunCounts::read(&scaled[*first..])?;
            let runs = Runs { warps, lanes: 32.0 * warps - idle_lanes };
            counted.runs.extend(instructions.iter().map(|&at| (at, runs)));
        }
        for &(at, Slot(first)) in &self.slow_paths {
            let SiteCounts { requests, lanes, .. } = SiteCounts::read(&scaled[first..])?;
            counted.slow_paths.insert(at, Runs { warps: requests, lanes });
        }
        for (name, totals) in self.buffers.iter().zip(sums[RowHeader::WORDS..].chunks(BufferTotals::WORDS)) {
            let BufferTotals { read_bytes, read_sectors, written_bytes, written_sectors } =
                BufferTotals::read(totals)?;
            if read_bytes + written_bytes > 0.0 {
                let touched = Touched { read_bytes, written_bytes, read_sectors, written_sectors };
                counted.touched.insert(name.clone(), touched);
            }
        }
        counted.uncounted = self.uncounted.clone();
        counted.uncounted.retain(|(at, _)| counted.runs.get(at).is_some_and(|runs| runs.warps > 0.0));
        Some(counted)
    }

    fn site(&self, site: &PlannedSite, words: &[f64], worst: &[u64]) -> Option<CountedSite> {
        let (own, rest) = words[site.slot.0..].split_at_checked(SiteCounts::WORDS)?;
        let SiteCounts {
            requests,
            lanes,
            units,
            fewest_units,
            cache_lines,
            collisions,
            l1_misses,
            first_touches,
        } = SiteCounts::read(own)?;
        let mut buffers: Vec<_> = self.buffers_of(site.space).iter().zip(rest).collect();
        buffers.retain(|(_, requests)| **requests > 0.0);
        buffers.sort_by(|a, b| b.1.total_cmp(a.1));
        let is_bulk = matches!(site.operation, Operation::BulkLoad | Operation::BulkStore);
        // Each word of a local access lies in a line of its own, and the probe saw the first.
        let words = if site.space == Space::Local { site.bytes.div_ceil(4).into() } else { 1.0 };
        (requests > 0.0).then(|| CountedSite {
            at: site.at,
            space: site.space,
            operation: site.operation,
            bytes: site.bytes,
            requests,
            lanes,
            units: units * words,
            fewest_units: if is_bulk { units } else { fewest_units * words },
            cache_lines: if is_bulk { units / 4.0 } else { cache_lines * words },
            l1_wavefronts: if site.operation == Operation::Load && site.space != Space::Shared {
                collisions
            } else {
                cache_lines
            } * words,
            collisions: if site.operation == Operation::Atomic { collisions } else { 0.0 },
            misses: Misses { in_l1: l1_misses / requests, first: first_touches / requests },
            buffers: buffers.into_iter().map(|(name, _)| name.clone()).collect(),
            conflict: worst_request(site, worst),
        })
    }
}

fn worst_request(site: &PlannedSite, table: &[u64]) -> Option<Conflict> {
    let words = table.get(site.slot.0 * WORST_ROWS..).filter(|_| site.space == Space::Shared)?.get(..32)?;
    let worst = WorstLane::read(*words.iter().max().filter(|&&word| word > 0)?);
    let address = |&word: &u64| {
        let lane = WorstLane::read(word);
        (lane.ways == worst.ways && lane.request == worst.request).then_some(lane.address)
    };
    Some(Conflict { ways: worst.ways, bytes: site.bytes, lanes: words.iter().map(address).collect() })
}
