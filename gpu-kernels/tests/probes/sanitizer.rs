use gpu_kernels::probes::sanitizer::layout::{
    BufferEntry, Delay, Kind, NO_POISON, OutOfBounds, Race, SHADOW_WORDS, SiteReport, THREAD_WORDS, Table,
};
use gpu_kernels::probes::sanitizer::*;

use super::*;

const SITES: usize = 16;
const SHADOWS: u32 = 1 << 12;
const MEMORY_WORDS: usize = 64;
const BUFFER: BufferEntry = BufferEntry { start: 0x10_0000, bytes: 1000 };

/// The addresses of the memory that a kernel is given.
#[derive(Clone, Copy)]
struct Memory {
    shared: u64,
    global: u64,
}

/// Two blocks at each of the grid's start, middle and end are followed.
fn sanitize(blocks: u32, warps: u32, poison: u32, kernel: impl Fn(Followed, Memory)) -> Vec<SiteReport> {
    let report = Words::new(SITES * SiteReport::WORDS);
    let threads = Words::new(THREAD_WORDS as usize);
    let shadows = Words::new(2 * SHADOWS as usize * SHADOW_WORDS);
    let [shared, global] = [MEMORY_WORDS; 2].map(Words::new);
    let table = Table {
        report: report.address(),
        threads: threads.address(),
        shadows: shadows.address(),
        part_starts: [0, 4, 8],
        part_blocks: 2,
        shared_shadows: SHADOWS,
        shared_shadows_of_a_block: 2 * MEMORY_WORDS as u32,
        global_shadows: SHADOWS,
        shared_granule: 4,
        global_granule: 4,
        buffers: 1,
        keeps_shadows: 1,
        delay: Delay::None as u32,
        poison,
        duration_ns: u32::MAX,
    };
    let memory = Memory { shared: shared.address(), global: global.address() };
    spliced::surround(Surroundings {
        table: [words_of(&[table]), words_of(&[BUFFER])].concat(),
        shared: memory.shared..memory.shared + 8 * MEMORY_WORDS as u64,
        local: 0..0,
    });
    // SAFETY: the table is filled.
    cpu::launch([blocks, 1, 1], [32 * warps, 1, 1], 0, || kernel(unsafe { warpwatch_identify(1) }, memory));
    report.read().chunks(SiteReport::WORDS).filter_map(SiteReport::read).collect()
}

/// What lane 0 of one warp does to a word. Each has a site of its own.
#[derive(Clone, Copy, Debug)]
struct Step {
    block: u32,
    warp: u32,
    /// The barriers before it.
    epoch: u32,
    word: u64,
    kind: Kind,
    /// What a store writes.
    value: u32,
}

impl Step {
    fn races_with(&self, other: &Self, is_shared: bool) -> bool {
        let is_unordered = if self.block == other.block {
            self.warp != other.warp && self.epoch == other.epoch
        } else {
            !is_shared
        };
        let commute = self.kind == other.kind && self.kind != Kind::Store;
        self.word == other.word && is_unordered && !commute
    }
}

/// Two blocks of three warps take their steps, with the probes where the host puts them.
fn run(steps: &[Step], is_shared: bool) -> Vec<SiteReport> {
    // SAFETY: the table is filled, and every word is within the memory.
    sanitize(2, 3, NO_POISON, |followed, memory| unsafe {
        let lane = thread::thread_idx_x() % 32;
        let own = (thread::block_idx_x(), thread::thread_idx_x() / 32);
        for epoch in 0..3 {
            for (site, step) in
                (0..).zip(steps).filter(|(_, step)| (step.block, step.warp) == own && step.epoch == epoch)
            {
                let address = if is_shared { memory.shared } else { memory.global } + 4 * step.word;
                if step.kind == Kind::Store && lane == 0 {
                    *(address as *mut u32) = step.value;
                }
                warpwatch_follow(address, if lane == 0 { 4 } else { 0 }, site, step.kind, followed);
            }
            thread::sync_threads();
            warpwatch_barrier(followed, 1);
        }
    })
}

fn races(report: &[SiteReport]) -> Vec<(usize, Race)> {
    report.iter().enumerate().filter_map(|(site, seen)| Some((site, Race::read(seen.race)?))).collect()
}

/// Whether the probes found a race in so many random steps, and whether the model has one. What they find is real.
fn against_the_model(
    below: &mut impl FnMut(u64) -> u64,
    steps: u32,
    blocks: u64,
    kinds: &[Kind],
) -> [bool; 2] {
    let is_shared = below(2) == 0;
    let step = |value| Step {
        block: below(blocks) as u32,
        warp: below(3) as u32,
        epoch: below(3) as u32,
        word: below(steps.div_ceil(3).into()),
        kind: kinds[below(kinds.len() as u64) as usize],
        value,
    };
    let steps: Vec<_> = (1..=steps).map(step).collect();
    let found = races(&run(&steps, is_shared));
    for &(site, race) in &found {
        let [own, other] = [site, race.other_site.into()].map(|site| steps[site]);
        assert!(own.races_with(&other, is_shared), "{own:?} {other:?}");
        assert_eq!((race.is_shared, race.is_between_blocks), (is_shared, own.block != other.block));
    }
    [!found.is_empty(), steps.iter().any(|own| steps.iter().any(|other| own.races_with(other, is_shared)))]
}

#[test]
fn a_race_is_found_exactly_where_the_model_has_one() {
    let mut below = random(4);
    let all = [Kind::Load, Kind::Store, Kind::Atomic];
    for (steps, blocks, kinds) in [(2, 2, &all[..]), (7, 1, &all[..2])] {
        let outcomes: Vec<_> =
            (0..100).map(|_| against_the_model(&mut below, steps, blocks, kinds)).collect();
        assert!(outcomes.iter().all(|[found, is_there]| found == is_there), "{outcomes:?}");
        assert!(outcomes.contains(&[true; 2]) && outcomes.contains(&[false; 2]));
    }
}

/// A shadow keeps only the last write and the last epoch's reads, so here a race can hide behind a later access.
#[test]
fn a_longer_history_gives_no_false_race() {
    let mut below = random(5);
    let kinds = [Kind::Load, Kind::Load, Kind::Store, Kind::Atomic];
    let found = (0..100).filter(|_| against_the_model(&mut below, 9, 2, &kinds)[0]).count();
    assert!(found > 20, "{found}");
}

#[test]
fn stores_of_the_same_value_are_no_race() {
    let store = |warp, value| Step { block: 0, warp, epoch: 0, word: 0, kind: Kind::Store, value };
    assert_eq!(races(&run(&[store(0, 5), store(1, 5), store(2, 5)], true)), []);
    let race = Race { other_site: 1, is_shared: true, is_between_blocks: false };
    assert_eq!(races(&run(&[store(0, 5), store(1, 5), store(2, 6)], true)), [(2, race)]);
}

#[test]
fn shared_memory_that_is_read_unwritten_is_reported_and_poisoned() {
    let seen = Cell::new([0; 2]);
    // SAFETY: the table is filled, and the words are within the memory.
    let report = sanitize(1, 1, 0x7b, |followed, memory| unsafe {
        *(memory.shared as *mut u32) = 9;
        warpwatch_follow(memory.shared, 4, 0, Kind::Store, followed);
        warpwatch_follow(memory.shared, 4, 1, Kind::Load, followed);
        warpwatch_follow(memory.shared, 8, 2, Kind::Load, followed);
        warpwatch_follow(memory.global, 4, 3, Kind::Load, followed);
        seen.set(*(memory.shared as *const [u32; 2]));
    });
    assert_eq!([0, 1, 2, 3].map(|site| report[site].reads_unwritten), [0, 0, 1, 0]);
    assert_eq!(seen.get(), [9, 0x7b7b_7b7b]);
}

#[test]
fn only_the_first_middle_and_last_blocks_are_followed() {
    let followed = Cell::new(0u32);
    sanitize(10, 1, NO_POISON, |own, _| {
        followed.set(followed.get() | u32::from(own.0 != 0) << thread::block_idx_x())
    });
    assert_eq!(followed.get(), 0b11_0011_0011);
}

#[test]
fn the_nearest_access_outside_a_buffer_is_kept_with_its_thread() {
    // SAFETY: the table is filled.
    let report = sanitize(4, 2, NO_POISON, |_, _| unsafe {
        let own = BUFFER.start + 4 * u64::from(thread::index_1d());
        warpwatch_near(own, 4, 0);
        warpwatch_near(own - 8, if thread::block_idx_x() == 0 { 4 } else { 0 }, 1);
        warpwatch_near(own + 8192, 4, 2);
    });
    let seen = [0, 1, 2].map(|site| OutOfBounds::read(report[site].out_of_bounds));
    let after = OutOfBounds { bytes: 4, is_before: false, block: 3, thread: 250 - 192 };
    let before = OutOfBounds { bytes: 4, is_before: true, block: 0, thread: 1 };
    assert_eq!(seen, [Some(after), Some(before), None]);
    assert_eq!([0, 1, 2].map(|site| report[site].near_buffer), [1, 1, 0]);
}
