use std::collections::{BTreeMap, BTreeSet};

use gpu_kernels::probes::counters::layout::{
    BufferEntry, BufferTotals, CACHED_SECTORS, RowHeader, RunCounts, SiteCounts, Table, Tag, TextureEntry,
    WORST_ROWS, WorstLane,
};
use gpu_kernels::probes::counters::*;
use gpu_kernels::support::tally_masks;

use super::*;

/// The counting probes never touch the kernel's memory, so these addresses need not exist. The second starts inside a sector.
const BUFFERS: [BufferEntry; 2] = [
    BufferEntry { start: 0x10_0000, bytes: 8192, first_masked: 0 },
    BufferEntry { start: 0x20_0010, bytes: 8192, first_masked: 8224 },
];
const MASKED_BYTES: u64 = 2 * 8224;
const TEXTURE: TextureEntry =
    TextureEntry { handle: 7, start: BUFFERS[0].start, sides: [64, 32], scales: [64.0, 32.0], log_bytes: 2 };
const SHARED: u64 = 0x7000_0000;
const LOCAL: u64 = 0x7100_0000;
const ROWS: usize = 2;
const ROW_WORDS: usize = 64;
/// The first words of three sites.
const SITES: [usize; 3] = [16, 32, 48];

/// The sum of the rows, and what follows them.
struct Counted {
    row: Vec<u64>,
    worst: Vec<u64>,
}

impl Counted {
    fn site(&self, site: usize) -> SiteCounts {
        SiteCounts::read(&self.row[SITES[site]..]).unwrap()
    }

    fn buffer(&self, buffer: usize) -> BufferTotals {
        BufferTotals::read(&self.row[RowHeader::WORDS + buffer * BufferTotals::WORDS..]).unwrap()
    }
}

/// Blocks of one warp, of which a `share` is counted. The kernel is given its lane and its row.
fn count(blocks: u32, share: f64, kernel: impl Fn(usize, Row)) -> Counted {
    count_with_other_memory(blocks, share, 0, kernel)
}

fn count_with_other_memory(
    blocks: u32,
    share: f64,
    other_bytes: u64,
    kernel: impl Fn(usize, Row),
) -> Counted {
    let masked_bytes = MASKED_BYTES + other_bytes;
    let counters = Words::new((ROWS + WORST_ROWS) * ROW_WORDS);
    let block_work = Words::new(blocks as usize);
    let masks = Words::new(masked_bytes as usize / 32);
    let caches = Words::new((blocks * CACHED_SECTORS / 2) as usize);
    let table = Table {
        counters: counters.address(),
        block_work: block_work.address(),
        masks: masks.address(),
        read_mask_bytes: masked_bytes / 8,
        caches: caches.address(),
        other_bytes,
        other_first_masked: MASKED_BYTES,
        largest_hash: (share * f64::from(u32::MAX)) as u32,
        rows: ROWS as u32,
        row_words: ROW_WORDS as u32,
        work_slots: blocks,
        buffers: 2,
        textures: 1,
    };
    let table = [words_of(&[table]), words_of(&BUFFERS), words_of(&[TEXTURE])].concat();
    spliced::surround(Surroundings { table, shared: SHARED..SHARED + 65536, local: LOCAL..LOCAL + 65536 });
    // SAFETY: the table is filled.
    cpu::launch([blocks, 1, 1], [32, 1, 1], 0, || {
        kernel(thread::thread_idx_x() as usize, unsafe { warpwatch_enter(1) })
    });
    let starts = [0, BUFFERS[1].first_masked, MASKED_BYTES, masked_bytes];
    for (buffer, ends) in starts.windows(2).enumerate() {
        for half in 0..2 {
            let first = masks.address() + (half * masked_bytes + ends[0]) / 8;
            let totals = counters.address()
                + 8 * ((RowHeader::WORDS + buffer * BufferTotals::WORDS) as u64 + 2 * half);
            // SAFETY: these are that buffer's masks and totals.
            cpu::launch([1, 1, 1], [32, 1, 1], 0, || unsafe {
                tally_masks(first as *const u32, (ends[1] - ends[0]) / 32, totals as *mut u64)
            });
        }
    }
    let words = counters.read();
    let row = (0..ROW_WORDS).map(|at| words[at] + words[ROW_WORDS + at]).collect();
    Counted { row, worst: words[ROWS * ROW_WORDS..].to_vec() }
}

/// One warp's access. A lane with no address takes no part.
#[derive(Debug)]
struct Request {
    bytes: u64,
    lanes: [Option<u64>; 32],
}

impl Request {
    fn strided(bytes: u64, start: u64, stride: u64) -> Self {
        Self { bytes, lanes: std::array::from_fn(|lane| Some(start + lane as u64 * stride)) }
    }

    /// Within 4 KiB of `start`: scattered, strided or in pairs, and with some lanes left out.
    fn random(below: &mut impl FnMut(u64) -> u64, bytes: u64, start: u64) -> Self {
        let elements = 1 + below(4096 / bytes);
        let stride = below(40);
        let pattern = below(4);
        let idle = below(3) * 40;
        let lanes = std::array::from_fn(|lane| {
            let lane = lane as u64;
            let element =
                [below(elements), lane * stride, lane / 2 * stride, (lane & !2) * stride][pattern as usize];
            (lane == 9 || below(100) >= idle).then_some(start + element % elements * bytes)
        });
        Self { bytes, lanes }
    }

    fn tag(&self, lane: usize, flags: u32) -> Tag {
        self.lanes[lane].map_or(Tag(0), |_| Tag::new(SITES[0], flags).with_log_bytes(self.bytes.ilog2()))
    }

    fn active(&self) -> u64 {
        self.lanes.iter().flatten().count() as u64
    }

    fn distinct(&self, unit: u64) -> u64 {
        BTreeSet::from_iter(self.lanes.iter().flatten().map(|address| address / unit)).len() as u64
    }

    /// Used, and fewest. In each group of lanes, the bank with the most distinct words sets the pace.
    fn wavefronts(&self, is_load: bool) -> (u64, u64) {
        let width = self.bytes.max(4);
        let agrees_with = |partner: usize| {
            let pair = |lane: usize| self.lanes[lane].zip(self.lanes[lane ^ partner]);
            (0..32).filter_map(pair).all(|(own, other)| own / width == other / width)
        };
        let group_bytes = if is_load && (agrees_with(1) || agrees_with(2)) { 256 } else { 128 };
        let mut totals = (0, 0);
        for group in self.lanes.chunks((group_bytes / width) as usize) {
            let mut banks: BTreeMap<u64, BTreeSet<u64>> = BTreeMap::new();
            for word in
                group.iter().flatten().flat_map(|address| (0..width / 4).map(move |at| address / 4 + at))
            {
                banks.entry(word % 32).or_default().insert(word);
            }
            totals.0 += banks.values().map(BTreeSet::len).max().unwrap_or(0) as u64;
            totals.1 += u64::from(!banks.is_empty());
        }
        totals
    }

    fn in_shared(&self, flags: u32) -> Counted {
        // SAFETY: the table is filled.
        count(1, 1.0, |lane, row| unsafe {
            warpwatch_shared(self.lanes[lane].unwrap_or(3) as u32, self.tag(lane, flags), row)
        })
    }
}

#[test]
fn sectors_lines_and_collisions_are_those_of_the_model() {
    let mut below = random(1);
    for case in 0..150 {
        let request = Request::random(&mut below, 1 << (case % 6), BUFFERS[0].start);
        let is_load = below(2) == 0;
        let flags = if is_load { Tag::READS | Tag::PAIRS_UP } else { Tag::READS | Tag::WRITES };
        // SAFETY: the table is filled.
        let counted = count(1, 1.0, |lane, row| unsafe {
            warpwatch_global(request.lanes[lane].unwrap_or(3), request.tag(lane, flags), row)
        });
        let in_l1 = request.wavefronts(true).0.max(request.distinct(128).div_ceil(4));
        let expected = SiteCounts {
            requests: 1,
            lanes: request.active(),
            units: request.distinct(32),
            fewest_units: (request.distinct(1) * request.bytes).div_ceil(32),
            cache_lines: request.distinct(128),
            collisions: if is_load { in_l1 } else { request.active() - request.distinct(1) },
            l1_misses: 1,
            first_touches: 1,
        };
        assert_eq!(counted.site(0), expected, "{request:?}");
        assert_eq!(counted.row[SITES[0] + SiteCounts::WORDS..][..2], [1, 0]);
    }
}

#[test]
fn a_load_misses_unless_its_own_sm_took_the_sector_and_has_kept_it() {
    let l1_bytes = 32 * u64::from(CACHED_SECTORS);
    let counted = count(2, 1.0, |lane, row| {
        let load = |site: usize, address: u64| {
            // SAFETY: the table is filled.
            unsafe { warpwatch_global(address, Tag::new(SITES[site], Tag::READS).with_log_bytes(2), row) };
            thread::sync_threads();
        };
        let own = BUFFERS[0].start + 4 * lane as u64;
        load(0, own);
        load(1, own ^ 4);
        if thread::block_idx_x() == 0 {
            (0..l1_bytes).step_by(1024).for_each(|at| load(2, 8 * l1_bytes + at + 32 * lane as u64));
            load(1, own);
        }
    });
    let seen = [0, 1].map(|site| counted.site(site)).map(|it| [it.requests, it.l1_misses, it.first_touches]);
    assert_eq!(seen, [[2, 2, 1], [3, 1, 0]]);
}

#[test]
fn a_load_from_constant_memory_takes_a_turn_for_each_word() {
    let words = |stride: usize| {
        // SAFETY: the table is filled.
        let load =
            |lane, row| unsafe { warpwatch_constant((lane * stride) as u32, Tag::new(SITES[0], 0), row) };
        count(1, 1.0, load).site(0).units
    };
    assert_eq!([0, 1, 4].map(words), [1, 8, 32]);
}

#[test]
fn wavefronts_are_those_of_the_model() {
    let mut below = random(2);
    for case in 0..200 {
        let request = Request::random(&mut below, 1 << (case % 5), 1024);
        let is_load = below(2) == 0;
        let site = request.in_shared(if is_load { Tag::READS | Tag::PAIRS_UP } else { Tag::WRITES }).site(0);
        assert_eq!((site.units, site.fewest_units), request.wavefronts(is_load), "{request:?}");
        assert_eq!(site.collisions, request.active() - request.distinct(1));
    }
}

#[test]
fn a_column_of_a_tile_is_a_32_way_conflict_and_keeps_its_addresses() {
    let ways = |stride| Request::strided(4, 0, stride).in_shared(Tag::READS).site(0).units;
    assert_eq!([0, 4, 8, 128, 132].map(ways), [1, 1, 2, 32, 1]);
    let counted = Request::strided(4, 64, 128).in_shared(Tag::READS);
    let lanes: Vec<_> =
        counted.worst[SITES[0] * WORST_ROWS..][..32].iter().map(|&word| WorstLane::read(word)).collect();
    for (lane, kept) in (0..).zip(&lanes) {
        assert_eq!(*kept, WorstLane { ways: 32, request: lanes[0].request, address: 64 + 128 * lane });
    }
}

#[test]
fn lanes_that_meet_in_a_probe_from_a_load_and_a_store_are_counted_apart() {
    let counted = count(1, 1.0, |lane, row| {
        let (site, flags) = if lane < 8 { (SITES[0], Tag::READS) } else { (SITES[1], Tag::WRITES) };
        let tag = Tag::new(site, flags).with_log_bytes(2);
        // SAFETY: the table is filled.
        unsafe { warpwatch_global(BUFFERS[0].start + 4 * lane as u64, tag, row) };
    });
    let seen = [0, 1].map(|site| counted.site(site)).map(|site| [site.requests, site.lanes, site.units]);
    assert_eq!(seen, [[1, 8, 1], [1, 24, 3]]);
}

#[test]
fn memory_outside_the_buffers_counts_as_one_more() {
    let counted = count_with_other_memory(4, 1.0, 4096, |lane, row| {
        let request = Request::strided(4, 0x30_0000 + 128 * u64::from(thread::block_idx_x() % 2), 4);
        // SAFETY: the table is filled.
        unsafe { warpwatch_global(request.lanes[lane].unwrap(), request.tag(lane, Tag::READS), row) };
    });
    assert_eq!([0, 1, 2].map(|buffer| counted.buffer(buffer).read_bytes), [0, 0, 256]);
}

#[test]
fn distinct_bytes_are_those_of_the_model_whatever_share_is_counted() {
    let mut below = random(3);
    let requests: Vec<_> = (0..60)
        .map(|case| {
            let mut request = Request::random(&mut below, 1 << (case % 5), BUFFERS[case % 2].start);
            request.lanes[30] = Some(BUFFERS[1 - case % 2].start + 16 * below(512));
            request.lanes[31] = Some(0x30_0000);
            (request, [Tag::READS, Tag::WRITES, Tag::READS | Tag::WRITES][case % 3])
        })
        .collect();
    let counted = count(60, 0.25, |lane, row| {
        let (request, flags) = &requests[thread::block_idx_x() as usize];
        // SAFETY: the table is filled.
        unsafe { warpwatch_global(request.lanes[lane].unwrap_or(3), request.tag(lane, *flags), row) };
    });
    for (index, buffer) in BUFFERS.iter().enumerate() {
        let touched = |flag: u32, unit: u64| {
            let mut units = BTreeSet::new();
            for (request, _) in requests.iter().filter(|(_, flags)| flags & flag != 0) {
                let bytes =
                    request.lanes.iter().flatten().flat_map(|&address| address..address + request.bytes);
                units.extend(
                    bytes
                        .filter(|byte| byte.wrapping_sub(buffer.start) < buffer.bytes)
                        .map(|byte| byte / unit),
                );
            }
            units.len() as u64
        };
        let expected = BufferTotals {
            read_bytes: touched(Tag::READS, 1),
            read_sectors: touched(Tag::READS, 32),
            written_bytes: touched(Tag::WRITES, 1),
            written_sectors: touched(Tag::WRITES, 32),
        };
        assert_eq!(counted.buffer(index), expected);
    }
    let sampled = RowHeader::read(&counted.row).unwrap().sampled_blocks;
    assert!((14..=16).contains(&sampled) && counted.site(0).requests == sampled, "{sampled}");
}

#[test]
fn a_generic_access_is_counted_in_each_lanes_own_space() {
    let tags = SITES.map(|word| Tag::new(word, Tag::WRITES).with_log_bytes(2));
    let counted = count(1, 1.0, |lane, row| {
        let own = lane as u64 % 8;
        let address = [BUFFERS[0].start + 4 * own, SHARED + 128 * own, LOCAL + 16, SHARED][lane / 8];
        // SAFETY: the table is filled.
        unsafe {
            warpwatch_generic(address, if lane < 24 { tags[0] } else { Tag(0) }, tags[1], tags[2], row)
        };
    });
    assert_eq!(
        [0, 1, 2].map(|site| (counted.site(site).lanes, counted.site(site).units)),
        [(8, 1), (8, 8), (8, 1)]
    );
}

#[test]
fn a_sector_of_a_texture_holds_four_texels_from_each_of_two_rows() {
    let fetch = |flags, texel: fn(u32) -> [u32; 2]| {
        let counted = count(1, 1.0, |lane, row| {
            let [x, y] = texel(lane as u32);
            // SAFETY: the table is filled.
            unsafe { warpwatch_texture(TEXTURE.handle, x, y, Tag::new(SITES[0], Tag::READS | flags), row) };
        });
        (counted.site(0).units, counted.buffer(0).read_bytes)
    };
    assert_eq!(fetch(0, |lane| [lane, 0]), (8, 128));
    assert_eq!(fetch(0, |lane| [lane % 16, lane / 16]), (4, 128));
    // Normalised, and mostly clamped.
    assert_eq!(fetch(Tag::FLOAT_COORDINATES, |lane| [(lane as f32 / 2.0 - 1.0).to_bits(), 0]), (3, 12));
}

#[test]
fn runs_count_idle_lanes_and_the_busiest_block_and_events_their_bytes() {
    // SAFETY: the table is filled.
    let counted = count(2, 1.0, |lane, row| unsafe {
        let mut work = 0;
        if lane < 5 && thread::block_idx_x() == 1 {
            work = warpwatch_run(work, 30, Tag::new(SITES[0], 0), row);
        }
        thread::sync_threads();
        work = warpwatch_run(work, 10, Tag::new(SITES[1], 0), row);
        warpwatch_event(100, if lane == 7 { Tag::new(SITES[2], 0) } else { Tag(0) }, row);
        warpwatch_return(work / 2, row);
        warpwatch_leave(work - work / 2, row);
    });
    let runs = |site: usize| RunCounts::read(&counted.row[SITES[site]..]).unwrap();
    assert_eq!(
        [runs(0), runs(1)],
        [RunCounts { warps: 1, idle_lanes: 27 }, RunCounts { warps: 2, idle_lanes: 0 }]
    );
    // Each block has a row of its own, and these are their sums.
    assert_eq!(
        RowHeader::read(&counted.row),
        Some(RowHeader { sampled_blocks: 2, work: 50, busiest: 10 + 40 })
    );
    assert_eq!(counted.site(2), SiteCounts { requests: 2, lanes: 2, units: 8, ..SiteCounts::default() });
}
