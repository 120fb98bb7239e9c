//! Fills and checks buffers where they lie, so that large ones never cross to the host.
//!
//! These take any grid of whole warps.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use warpwatch_device::{kernel, math, thread, warp};

use super::Element;

/// Calls `visit` with this thread's share of `0..len`.
#[inline(always)]
fn for_own_share(len: u64, mut visit: impl FnMut(usize)) {
    let mut index = u64::from(thread::index_1d());
    while index < len {
        visit(index as usize);
        index += u64::from(thread::grid_dim_x() * thread::block_dim_x());
    }
}

/// The SplitMix64 output function.
#[inline(always)]
fn scramble(seed: u64, index: usize) -> u64 {
    let z = seed.wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// Element `index` of a random buffer, uniform in `[low, high)`. CPU references call it too.
#[inline(always)]
pub fn random_element(element: Element, seed: u64, index: usize, low: f64, high: f64) -> u64 {
    let unit = (scramble(seed, index) >> 11) as f64 * (f64::EPSILON / 2.0);
    let bits = element.encode(low + unit * (high - low));
    // Rounding to a narrow float can reach the excluded bound.
    if element.decode(bits) < high { bits } else { element.encode(low) }
}

/// # Safety
/// `buffer` holds `len` elements.
#[kernel]
pub unsafe fn fill_random(buffer: *mut u8, element: Element, len: u64, seed: u64, low: f64, high: f64) {
    // SAFETY: `i` is below `len`, and no other thread has it.
    for_own_share(len, |i| unsafe { element.write(buffer, i, random_element(element, seed, i, low, high)) });
}

/// # Safety
/// `buffer` holds `len` elements.
#[kernel]
pub unsafe fn fill_ramp(buffer: *mut u8, element: Element, len: u64, start: f64, step: f64) {
    // SAFETY: `i` is below `len`, and no other thread has it.
    for_own_share(len, |i| unsafe { element.write(buffer, i, element.encode(start + i as f64 * step)) });
}

/// Adds a hash of the words to `checksum[0]`, and their set bits to `checksum[1]`.
///
/// # Safety
/// `words` holds `len` words, and `checksum` two.
#[kernel]
pub unsafe fn checksum_words(words: *const u64, len: u64, checksum: *mut u64) {
    let (mut hash, mut any) = (0u64, 0);
    for_own_share(len, |i| {
        // SAFETY: `i` is below `len`.
        let word = unsafe { *words.add(i) };
        hash = hash.wrapping_add(scramble(word, i));
        any |= word;
    });
    let (hash, any) = (warp::reduce(hash, u64::wrapping_add), warp::reduce(any, |a, b| a | b));
    if warp::lane_id() == 0 {
        // SAFETY: `checksum` holds two words, which threads touch only atomically.
        unsafe {
            AtomicU64::from_ptr(checksum).fetch_add(hash, Relaxed);
            AtomicU64::from_ptr(checksum.add(1)).fetch_or(any, Relaxed);
        }
    }
}

/// The bytes that an output holds before a first and a second launch. For floats both make a NaN. Any integer
/// may be a true result, so one counts as unwritten only if it keeps each of two different values.
#[inline(always)]
pub const fn poison(element: Element) -> [u8; 2] {
    if element.is_float() { [0xff, 0xff] } else { [0xa5, 0x5a] }
}

/// An output, and what it should be.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Comparand {
    /// What the kernel wrote.
    pub got: *const u8,
    /// The output after a launch on the first [`poison`], where `got` is from one on the second.
    /// Null if the output wasn't poisoned.
    pub earlier: *const u8,
    /// The reference.
    pub expected: *const u8,
    /// In elements.
    pub len: u64,
    /// The error allowed, as a share of the expected value.
    pub rtol: f64,
    /// The error allowed besides.
    pub atol: f64,
    /// The type of all three buffers.
    pub element: Element,
}

/// How an output differs. It starts as all zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Tally {
    /// Elements that fail, for any reason.
    pub wrong: u64,
    /// Elements that kept both poisons.
    pub unwritten: u64,
    /// Elements that were written as NaN.
    pub nan: u64,
    /// The first wrong index, with its bits inverted so that zero means none.
    pub first_inverted: u64,
    /// The bits of the largest absolute error, which order as integers do.
    pub largest_error: u64,
}

/// # Safety
/// The comparand's pointers each hold its `len` elements, though `earlier` may be null. `total` is writable.
#[kernel]
pub unsafe fn compare_output(output: Comparand, total: *mut Tally) {
    let Comparand { got, earlier, expected, len, rtol, atol, element } = output;
    let [first_poison, second_poison] =
        poison(element).map(|byte| u64::from_ne_bytes([byte; 8]) & element.mask());
    let mut own = Tally::default();
    for_own_share(len, |i| {
        // SAFETY: `i` is below `len`.
        let (bits, wanted_bits) = unsafe { (element.read(got, i), element.read(expected, i)) };
        let (value, wanted) = (element.decode(bits), element.decode(wanted_bits));
        let unwritten = bits == second_poison
            && !earlier.is_null()
            // SAFETY: `earlier` isn't null, so it holds `len` elements.
            && unsafe { element.read(earlier, i) } == first_poison;
        // Doubles can't tell large 64-bit integers apart, so unequal integers differ by at least one.
        let least = if element.is_float() { 0.0 } else { 1.0 };
        let error = if bits == wanted_bits { 0.0 } else { (value - wanted).abs().max(least) };
        let close = bits == wanted_bits || wanted.is_finite() && error <= atol + rtol * wanted.abs();
        if unwritten || value.is_nan() || !close {
            own.wrong += 1;
            own.unwritten += u64::from(unwritten);
            own.nan += u64::from(!unwritten && value.is_nan());
            own.first_inverted = own.first_inverted.max(!(i as u64));
        }
        if !unwritten {
            own.largest_error = own.largest_error.max(error.to_bits());
        }
    });
    let sum = |count| warp::reduce(count, u64::wrapping_add);
    let (wrong, unwritten, nan) = (sum(own.wrong), sum(own.unwritten), sum(own.nan));
    let (first, largest) =
        (warp::reduce(own.first_inverted, u64::max), warp::reduce(own.largest_error, u64::max));
    if warp::lane_id() == 0 && wrong | largest != 0 {
        // SAFETY: `total` is a tally, which threads touch only atomically.
        unsafe {
            AtomicU64::from_ptr(&raw mut (*total).wrong).fetch_add(wrong, Relaxed);
            AtomicU64::from_ptr(&raw mut (*total).unwritten).fetch_add(unwritten, Relaxed);
            AtomicU64::from_ptr(&raw mut (*total).nan).fetch_add(nan, Relaxed);
            AtomicU64::from_ptr(&raw mut (*total).first_inverted).fetch_max(first, Relaxed);
            AtomicU64::from_ptr(&raw mut (*total).largest_error).fetch_max(largest, Relaxed);
        }
    }
}

/// Plain tangents, for the test of their accuracy: the GPU's reciprocal isn't the CPU's.
///
/// # Safety
/// `angles` and `out` each hold `n` doubles.
#[kernel]
pub unsafe fn tan_each(angles: *const f64, out: *mut f64, n: u32) {
    let i = thread::index_1d();
    if i < n {
        // SAFETY: `i` is below `n`, and no other thread has it.
        unsafe { *out.add(i as usize) = math::tan(*angles.add(i as usize)) };
    }
}
