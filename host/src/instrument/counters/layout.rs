//! Where each counter lies in a row, and how the rows are read. The probes in `probes/` keep to the same.

use super::counted::{Counted, CountedSite, Operation, Space, Touched};
use crate::base::executed::Runs;
use crate::results::Conflict;

/// A row starts with the blocks in the sample, the work of all blocks, and that of the busiest.
const HEADER_WORDS: usize = 3;
const BUSIEST: usize = 2;
/// Then come the bytes and sectors read and written in each buffer.
const BUFFER_WORDS: usize = 4;
/// Requests, lanes, units, fewest units, lines, and collisions or a load's turns in L1. A global site adds a word for each buffer.
const SITE_WORDS: usize = 6;
/// Warps, and their idle lanes.
const RUN_WORDS: usize = 2;
/// After the rows comes a table of each shared site's worst request. It is this many rows long, so that a site has a
/// word for each lane.
const WORST_ROWS: usize = 32usize.div_ceil(SITE_WORDS);
/// Such a word holds the request's turns in its top byte, then its mark, and then the lane's address in these bits.
const ADDRESS_BITS: u32 = 24;

/// The low three bits of a site's tag hold the log of its width.
pub(super) const READS: u32 = 8;
pub(super) const WRITES: u32 = 16;
/// Lanes that share an address in pairs halve the wavefronts.
pub(super) const PAIRS_UP: u32 = 32;
pub(super) const FLOAT_COORDINATES: u32 = 64;

/// The first word of a set of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot(usize);

impl Slot {
    /// What a probe is given as its `site`.
    pub fn tag(self, flags: u32) -> u64 {
        (self.0 as u64 * 8) << 8 | u64::from(flags)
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
    pub(super) uncounted: Vec<(usize, &'static str)>,
    words: usize,
    blocks: u64,
}

impl Layout {
    pub(super) fn new(buffers: Vec<String>, blocks: u64) -> Self {
        Self { words: HEADER_WORDS + BUFFER_WORDS * buffers.len(), buffers, blocks, ..Self::default() }
    }

    pub(super) fn site_slot(&mut self, space: Space) -> Slot {
        self.take(SITE_WORDS + self.buffers_of(space).len())
    }

    pub(super) fn run_slot(&mut self) -> Slot {
        self.take(RUN_WORDS)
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
        let [sampled, work] = *sums.first_chunk().filter(|[sampled, _]| *sampled > 0.0)?;
        let busiest = rows.map(|row| row[BUSIEST]).max()? as f64;
        let scale = self.blocks as f64 / sampled;
        let scaled: Vec<_> = sums.iter().map(|sum| sum * scale).collect();

        let mut counted = Counted {
            sites: self.sites.iter().filter_map(|site| self.site(site, &scaled, worst)).collect(),
            busiest_block: if work > 0.0 { busiest * self.work_slots() as f64 / work } else { 1.0 },
            share_counted: 1.0 / scale,
            ..Counted::default()
        };
        for (Slot(first), instructions) in &self.basic_blocks {
            let warps = scaled[*first];
            let runs = Runs { warps, lanes: 32.0 * warps - scaled[first + 1] };
            counted.runs.extend(instructions.iter().map(|&at| (at, runs)));
        }
        for (name, totals) in self.buffers.iter().zip(sums[HEADER_WORDS..].as_chunks::<BUFFER_WORDS>().0) {
            let [read_bytes, read_sectors, written_bytes, written_sectors] = *totals;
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
        let (own, rest) = words[site.slot.0..].split_first_chunk::<SITE_WORDS>()?;
        let [requests, lanes, units, fewest, lines, collisions] = *own;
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
            fewest_units: if is_bulk { units } else { fewest * words },
            cache_lines: if is_bulk { units / 4.0 } else { lines * words },
            l1_wavefronts: if site.operation == Operation::Load && site.space != Space::Shared {
                collisions
            } else {
                lines
            } * words,
            collisions: if site.operation == Operation::Atomic { collisions } else { 0.0 },
            buffers: buffers.into_iter().map(|(name, _)| name.clone()).collect(),
            conflict: worst_request(site, worst),
        })
    }
}

fn worst_request(site: &PlannedSite, table: &[u64]) -> Option<Conflict> {
    let words = table.get(site.slot.0 * WORST_ROWS..).filter(|_| site.space == Space::Shared)?.get(..32)?;
    let worst = *words.iter().max().filter(|&&word| word > 0)?;
    let address = |&word: &u64| {
        (word >> ADDRESS_BITS == worst >> ADDRESS_BITS).then_some(word as u32 % (1 << ADDRESS_BITS))
    };
    Some(Conflict {
        ways: (worst >> 56) as u32,
        bytes: site.bytes,
        lanes: words.iter().map(address).collect(),
    })
}
