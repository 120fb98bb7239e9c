//! The kernels that surround a timed launch, and those that calibrate the timer.
//!
//! This module must stay free of variables and tables: they lengthen every launch, and would skew the floor.

use warpwatch_device::global::{load4, store4};
use warpwatch_device::math::fma;
use warpwatch_device::{Float4, kernel, no_unroll, thread};

/// Timed like any other kernel, this gives the floor.
#[kernel]
pub fn empty() {}

/// Records the chip-wide timer. One runs before a timed launch, and one after.
///
/// # Safety
/// `time` is writable.
#[kernel]
pub unsafe fn stamp(time: *mut u64) {
    // SAFETY: `time` is writable.
    unsafe { *time = thread::nanoseconds() };
}

/// The slots of [`stamp_clocks`].
pub const MOST_SMS: u32 = 512;

/// Records the timer and the cycle count of each SM that gets a block. Two of them give the SM clock over whatever ran
/// in between.
///
/// # Safety
/// Each block has one thread. `slots` holds [`MOST_SMS`] pairs, and is aligned to 16 bytes.
#[kernel]
pub unsafe fn stamp_clocks(slots: *mut [u64; 2]) {
    let stamps = [thread::nanoseconds(), thread::clock()];
    // SAFETY: the slot is one of `slots`, and any bits are floats. In one store, no two blocks' stamps can mix.
    unsafe {
        let slot = slots.add((thread::sm_id() % MOST_SMS) as usize);
        store4(slot.cast(), core::mem::transmute::<[u64; 2], Float4>(stamps));
    }
}

/// Holds the stream until the host has raised `opened` to `ticket`, or `patience_ns` has passed.
///
/// # Safety
/// `opened` is host memory that is mapped for the device.
#[kernel]
pub unsafe fn hold_stream(opened: *const u64, ticket: u64, patience_ns: u64) {
    let start = thread::nanoseconds();
    // SAFETY: `opened` is mapped, and the read is volatile since the host writes it.
    while unsafe { opened.read_volatile() } < ticket && thread::nanoseconds() - start < patience_ns {}
}

/// The loads that one thread of [`evict`] or [`evict_lines`] makes.
pub const EVICT_LOADS: u32 = 4;
/// The vectors in one line of L2.
pub const LINE_VECTORS: u32 = 8;

/// Reads `lines`, which pushes other data out of L2 and leaves nothing dirty behind.
///
/// # Safety
/// `lines` holds [`EVICT_LOADS`] vectors of zeros for every thread.
#[kernel]
pub unsafe fn evict(lines: *mut Float4) {
    // SAFETY: the vectors lie side by side, and there are enough.
    unsafe { read_every::<1>(lines) }
}

/// A quicker [`evict`], for a cache in which reading the start of a line displaces a whole one.
///
/// # Safety
/// `lines` holds [`EVICT_LOADS`] lines of zeros for every thread.
#[kernel]
pub unsafe fn evict_lines(lines: *mut Float4) {
    // SAFETY: a line is `LINE_VECTORS` vectors, and there are enough.
    unsafe { read_every::<LINE_VECTORS>(lines) }
}

/// The blocks of [`evict_dirtying`] are dealt out in groups of this many.
pub const DIRTYING_GROUP: u32 = 256;

/// An eviction in which `writers` blocks of every [`DIRTYING_GROUP`] write zeros instead of reading, which leaves that
/// share of L2 dirty. They write the start of `lines` while the others read the rest, as a kernel goes through its arrays.
///
/// # Safety
/// `lines` holds a vector of zeros for every thread, and `writers` is at most [`DIRTYING_GROUP`].
#[kernel]
pub unsafe fn evict_dirtying(lines: *mut Float4, writers: u32) {
    let writers_before = |block: u32| block * writers / DIRTYING_GROUP;
    let block = thread::block_idx_x();
    let is_writer = writers_before(block + 1) > writers_before(block);
    let readers_before = block - writers_before(block);
    let place =
        if is_writer { writers_before(block) } else { writers_before(thread::grid_dim_x()) + readers_before };
    // SAFETY: each block has a place of its own, below the number of blocks.
    unsafe {
        let vector = lines.add((place * thread::block_dim_x() + thread::thread_idx_x()) as usize);
        // The second condition is never true, but keeps the load.
        if is_writer || load4(vector).sum() != 0.0 {
            store4(vector, Float4::default());
        }
    }
}

/// # Safety
/// `lines` holds `EVICT_LOADS * STRIDE` aligned vectors of zeros for every thread.
#[inline(always)]
unsafe fn read_every<const STRIDE: u32>(lines: *mut Float4) {
    let first = thread::block_idx_x() * thread::block_dim_x() * EVICT_LOADS + thread::thread_idx_x();
    let index = |step: u32| (first + step * thread::block_dim_x()) * STRIDE;
    // SAFETY: the index is within this block's share.
    let load = |step| unsafe { load4(lines.add(index(step) as usize)) };
    let sum = (0..EVICT_LOADS).map(load).fold(Float4::default(), |sum, vector| sum + vector);
    // Never true. `keep` would give this module variables.
    if sum.sum() != 0.0 {
        // SAFETY: `lines` holds at least one vector.
        unsafe { store4(lines, sum) };
    }
}

/// What [`probe_clock`] saw.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ClockProbe {
    /// The SM's cycles, from the first tick to the last.
    pub cycles: u64,
    /// The time over the same span.
    pub elapsed_ns: u64,
    /// The timer's resolution.
    pub shortest_step_ns: u64,
    /// A long step means that the GPU ran another process in between.
    pub longest_step_ns: u64,
}

/// Polls the timer for `duration_ns`, from one tick to another, and counts the SM's cycles meanwhile.
///
/// # Safety
/// `seen` is writable, and one thread runs.
#[kernel]
pub unsafe fn probe_clock(duration_ns: u64, seen: *mut ClockProbe) {
    // The cycles are read as soon after the last tick as after the first, or a short probe would read high.
    let next_tick = |last: u64| loop {
        let now = thread::nanoseconds();
        if now != last {
            break (now, thread::clock());
        }
    };
    let (start, first_cycle) = next_tick(thread::nanoseconds());
    let mut last_cycle = first_cycle;
    let (mut last, mut shortest_step_ns, mut longest_step_ns) = (start, u64::MAX, 0);
    while last - start < duration_ns {
        let (now, cycle) = next_tick(last);
        shortest_step_ns = shortest_step_ns.min(now - last);
        longest_step_ns = longest_step_ns.max(now - last);
        last = now;
        last_cycle = cycle;
    }
    let cycles = last_cycle - first_cycle;
    // SAFETY: `seen` is writable, and no other thread runs.
    unsafe { *seen = ClockProbe { cycles, elapsed_ns: last - start, shortest_step_ns, longest_step_ns } };
}

/// A kernel of known duration: it ends once `cycles` SM cycles have passed.
#[kernel]
pub fn spin(cycles: u32) {
    let start = thread::clock32();
    while thread::clock32().wrapping_sub(start) < cycles {}
}

/// A memory-bound kernel for calibration: one vector a thread.
///
/// # Safety
/// Both buffers hold a vector for every thread.
#[kernel]
pub unsafe fn copy_vectors(from: *const Float4, to: *mut Float4) {
    let i = thread::index_1d() as usize;
    // SAFETY: both buffers have a vector for this thread.
    unsafe { store4(to.add(i), load4(from.add(i))) };
}

/// The multiply-adds in one round of [`saturate_fma`].
pub const FMA_PER_ROUND: u32 = 128;

/// Keeps the single-precision units full, to measure their peak.
///
/// # Safety
/// `out` holds a float for every thread.
#[kernel]
pub unsafe fn saturate_fma(out: *mut f32, rounds: u32) {
    let mut chains = Float4([0.0, 1.0, 2.0, 3.0].map(|chain| chain + thread::thread_idx_x() as f32));
    for _ in 0..rounds {
        no_unroll();
        for _ in 0..FMA_PER_ROUND / 4 {
            chains = Float4(chains.0.map(|value| fma(value, 0.5, 1.0)));
        }
    }
    // SAFETY: this is the thread's own element.
    unsafe { *out.add(thread::index_1d() as usize) = chains.sum() };
}
