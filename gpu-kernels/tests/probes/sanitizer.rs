use gpu_kernels::probes::sanitizer::layout::{
    BufferEntry, Delay, Kind, NO_MARK, NO_POISON, OutOfBounds, Parties, Race, SHADOW_WORDS, SiteReport,
    THREAD_WORDS, Table,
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
    sanitize_window(0, blocks, warps, poison, kernel)
}

fn sanitize_window(
    window: u64,
    blocks: u32,
    warps: u32,
    poison: u32,
    kernel: impl Fn(Followed, Memory),
) -> Vec<SiteReport> {
    let window = Words(vec![Cell::new(window)]);
    let report = Words::new(SITES * SiteReport::WORDS);
    let threads = Words::new(THREAD_WORDS as usize);
    let shadows = Words::new(2 * SHADOWS as usize * SHADOW_WORDS);
    let [shared, global] = [MEMORY_WORDS; 2].map(Words::new);
    let table = Table {
        report: report.address(),
        threads: threads.address(),
        shadows: shadows.address(),
        window: window.address(),
        blocks,
        window_blocks: 2,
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
                warpwatch_follow(address, if lane == 0 { 4 } else { 0 }, site, step.kind, followed, NO_MARK);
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
        assert_eq!((race.is_shared, race.parties == Parties::Blocks), (is_shared, own.block != other.block));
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
    let race = Race { other_site: 1, is_shared: true, parties: Parties::Warps };
    assert_eq!(races(&run(&[store(0, 5), store(1, 5), store(2, 6)], true)), [(2, race)]);
}

#[test]
fn shared_memory_that_is_read_unwritten_is_reported_and_poisoned() {
    let seen = Cell::new([0; 2]);
    // SAFETY: the table is filled, and the words are within the memory.
    let report = sanitize(1, 1, 0x7b, |followed, memory| unsafe {
        *(memory.shared as *mut u32) = 9;
        warpwatch_follow(memory.shared, 4, 0, Kind::Store, followed, NO_MARK);
        warpwatch_follow(memory.shared, 4, 1, Kind::Load, followed, NO_MARK);
        warpwatch_follow(memory.shared, 8, 2, Kind::Load, followed, NO_MARK);
        warpwatch_follow(memory.global, 4, 3, Kind::Load, followed, NO_MARK);
        seen.set(*(memory.shared as *const [u32; 2]));
    });
    assert_eq!([0, 1, 2, 3].map(|site| report[site].reads_unwritten), [0, 0, 1, 0]);
    assert_eq!(seen.get(), [9, 0x7b7b_7b7b]);
}

#[test]
fn the_windows_follow_every_block_once_and_start_at_both_ends() {
    let followed_in = |window| {
        let followed = Cell::new(0u32);
        sanitize_window(window, 11, 1, NO_POISON, |own, _| {
            followed.set(followed.get() | u32::from(own.0 != 0) << thread::block_idx_x())
        });
        followed.get()
    };
    assert_eq!([0, 1, 2].map(followed_in), [0b110_0011_0011, 0b001_1100_1100, 0]);
}

/// Who races in a block of two warps. `steps` is given a way to make an access to a word of shared memory.
fn parties(steps: impl Fn(Followed, u32, &dyn Fn(Kind, u32, u32))) -> Vec<Parties> {
    let report = sanitize(1, 2, NO_POISON, |followed, memory| {
        // SAFETY: the table is filled, and the tests' words are within the memory.
        let access = |kind: Kind, word: u32, mark| unsafe {
            warpwatch_follow(memory.shared + 4 * u64::from(word), 4, kind as u32, kind, followed, mark)
        };
        steps(followed, thread::thread_idx_x(), &access)
    });
    races(&report).into_iter().map(|(_, race)| race.parties).collect()
}

fn barrier(followed: Followed) {
    thread::sync_threads();
    // SAFETY: the table is filled.
    unsafe { warpwatch_barrier(followed, 1) };
}

#[test]
fn a_copy_is_read_only_after_its_group_is_waited_for_and_a_barrier() {
    let read = |in_flight, has_barrier| {
        // SAFETY: the table is filled.
        parties(|followed, own, access| unsafe {
            access(Kind::GroupCopy, own, NO_MARK);
            warpwatch_groups(followed, 1, u32::MAX);
            warpwatch_groups(followed, 1, u32::MAX);
            barrier(followed);
            warpwatch_groups(followed, 0, in_flight);
            if has_barrier {
                barrier(followed)
            } else {
                thread::sync_threads()
            }
            access(Kind::Load, 63 - own, NO_MARK);
        })
    };
    assert_eq!(
        [read(1, true), read(2, true), read(1, false)],
        [vec![], vec![Parties::Copy], vec![Parties::Warps]]
    );
}

/// The word at which `overwriting`'s bulk copies are waited for.
const MBARRIER: u32 = 8;

/// The races of a block of two warps. `steps` is given a way to copy to a word of shared memory, and one to store there.
fn overwriting(steps: impl Fn(Followed, u32, &dyn Fn(Kind, u32), &dyn Fn(u32, u32))) -> Vec<Parties> {
    let report = sanitize(1, 2, NO_POISON, |followed, memory| {
        let address = |word: u32| memory.shared + 4 * u64::from(word);
        // SAFETY: the table is filled, and the tests' words are within the memory.
        let access = |kind: Kind, word| unsafe {
            let mark = if kind == Kind::BulkCopy { 4 * MBARRIER } else { NO_MARK };
            warpwatch_follow(address(word), 4, kind as u32, kind, followed, mark)
        };
        let store = |word, value| {
            // SAFETY: as above.
            unsafe { *(address(word) as *mut u32) = value };
            access(Kind::Store, word);
        };
        steps(followed, thread::thread_idx_x(), &access, &store)
    });
    races(&report).into_iter().map(|(_, race)| race.parties).collect()
}

fn groups(followed: Followed, commits: u32, in_flight: u32) {
    // SAFETY: the table is filled.
    unsafe { warpwatch_groups(followed, commits, in_flight) };
}

#[test]
fn a_copy_is_overwritten_only_after_its_wait_and_a_barrier_or_with_zeros() {
    let stored = |in_flight, has_barrier, value| {
        overwriting(|followed, own, access, store| {
            access(Kind::GroupCopy, own);
            groups(followed, 1, u32::MAX);
            barrier(followed);
            groups(followed, 0, in_flight);
            if has_barrier {
                barrier(followed)
            } else {
                thread::sync_threads()
            }
            store(63 - own, value);
        })
    };
    assert_eq!([stored(0, true, 7), stored(1, true, 0)], [[]; 2]);
    assert_eq!([stored(1, true, 7), stored(0, false, 7)], [[Parties::Copy], [Parties::Warps]]);
}

/// Three stages, with two copies ahead, and then an epilogue in the same memory.
#[test]
fn a_ring_of_copies_is_no_race_if_it_is_drained_before_its_memory_is_used_again() {
    const TILES: u32 = 7;
    let ring = |drains: bool| {
        overwriting(|followed, own, access, store| {
            let copy = |tile: u32| {
                if own < 32 {
                    access(Kind::GroupCopy, tile % 3 * 32 + own);
                }
                groups(followed, 1, u32::MAX);
            };
            (0..2).for_each(copy);
            for tile in 0..TILES {
                groups(followed, 0, 1);
                barrier(followed);
                copy(tile + 2);
                access(Kind::Load, tile % 3 * 32 + own % 32);
            }
            if drains {
                groups(followed, 0, 0);
            }
            barrier(followed);
            store(own, 1);
        })
    };
    assert_eq!([ring(true), ring(false)], [vec![], vec![Parties::Copy]]);
}

#[test]
fn waits_on_an_mbarrier_where_a_copy_once_landed_do_not_revive_that_copy() {
    let found = overwriting(|followed, own, access, store| {
        access(Kind::GroupCopy, own);
        groups(followed, 1, 0);
        barrier(followed);
        access(Kind::Wait, 8);
        barrier(followed);
        store(own, 1);
    });
    assert_eq!(found, []);
}

#[test]
fn a_bulk_copy_is_read_only_after_a_wait_on_its_own_mbarrier() {
    let read = |waited_word| {
        parties(|followed, own, access| {
            access(Kind::Wait, 8, NO_MARK);
            barrier(followed);
            if own == 0 {
                access(Kind::BulkCopy, 0, 4 * 8);
            }
            barrier(followed);
            access(Kind::Wait, waited_word, NO_MARK);
            access(Kind::Operand, 0, NO_MARK);
        })
    };
    assert_eq!([read(8), read(10)], [vec![], vec![Parties::Copy]]);
}

#[test]
fn a_bulk_copy_is_overwritten_only_after_its_wait() {
    let stored = |waited_word| {
        overwriting(|followed, own, access, store| {
            if own == 0 {
                access(Kind::BulkCopy, 0);
            }
            barrier(followed);
            if own == 32 {
                access(Kind::Wait, waited_word);
                store(0, 1);
            }
        })
    };
    assert_eq!([stored(MBARRIER), stored(MBARRIER + 2)], [vec![], vec![Parties::Copy]]);
}

#[test]
fn threads_of_a_warp_race_only_on_each_others_stores_with_nothing_warp_wide_between() {
    let read = |stored: fn(u32) -> u32, loaded: fn(u32) -> u32, mark| {
        parties(|_, own, access| {
            access(Kind::Store, stored(own), 7);
            thread::sync_threads();
            access(Kind::Load, loaded(own), mark);
        })
    };
    assert_eq!(read(|own| own, |own| own ^ 1, 7), [Parties::Threads]);
    assert_eq!(read(|own| own, |own| own ^ 1, 8), []);
    assert_eq!(read(|own| own, |own| own, 7), []);
    assert_eq!(read(|own| own / 32, |own| own / 32, 7), []);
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
