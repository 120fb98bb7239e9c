//! Compares an output with its reference.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use warpwatch_device::atomic::AtomicF64;
use warpwatch_device::{kernel, warp};

use super::{Element, for_own_share, scramble};

/// The bytes that an output holds before a first and a second launch. For floats the second makes a NaN, which
/// spoils whatever is computed from it. Any value may be a true result, so one counts as unwritten only if it
/// keeps both.
#[inline(always)]
pub const fn poison(element: Element) -> [u8; 2] {
    if element.is_float() { [0x5a, 0xff] } else { [0xa5, 0x5a] }
}

/// An output, and what it should be.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Comparand {
    /// What the kernel wrote.
    pub got: *const u8,
    /// The output after a launch on the first [`poison`], where `got` is from one on the second. May be null.
    pub earlier: *const u8,
    /// The reference.
    pub expected: *const u8,
    /// In elements.
    pub len: u64,
    /// How far an element may be off.
    pub allowance: Allowance,
    /// The type of all three buffers.
    pub element: Element,
}

/// An element passes if its error is at most `atol + rtol * |expected|`, or at most `floor`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
#[allow(missing_docs, reason = "the formula above explains them")]
pub struct Allowance {
    pub rtol: f64,
    pub atol: f64,
    pub floor: f64,
    pub non_finite: NonFinite,
}

/// What an infinity or a NaN agrees with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(u64)]
pub enum NonFinite {
    /// An infinity with the same one, and a NaN with any NaN.
    #[default]
    Same,
    /// Any other that isn't finite.
    EachOther,
    /// Whatever stands on the other side.
    Anything,
}

/// How an output differs, and what its reference is like. It starts as all zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Tally {
    /// Elements that fail, for any reason.
    pub wrong: u64,
    /// Elements that kept both poisons.
    pub unwritten: u64,
    /// Elements that are NaN on the second poison, and not on the first.
    pub tainted: u64,
    /// Other elements that fail as NaN or infinity, where the reference is finite.
    pub non_finite: u64,
    /// Elements that fail because the reference alone isn't finite.
    pub expected_non_finite: u64,
    /// Finite elements that differ from a reference that isn't zero, whether or not they fail.
    pub inexact: u64,
    /// The sum of those references' bits as doubles, each less its last [`Tally::DROPPED_BITS`].
    pub inexact_sizes: u64,
    /// The first wrong index, with its bits inverted so that zero means none.
    pub first_inverted: u64,
    /// The bits of the largest absolute error, which order as integers do.
    pub largest_error: u64,
    /// The bits of the largest finite size in the reference.
    pub largest_expected: u64,
    /// One if the reference holds more than one value.
    pub expected_varies: u64,
    /// The reference's elements that aren't finite.
    pub not_finite: u64,
    /// A hash of the difference that ignores order. It is zero if the two hold the same values.
    pub unordered_difference: u64,
    /// The sum of the squares of the finite errors.
    pub squared_error: f64,
    /// The same for the references of those elements.
    pub squared_expected: f64,
}

impl Tally {
    /// Leaves room to add up 2^44 sizes.
    pub const DROPPED_BITS: u32 = 44;

    /// The geometric mean of the inexact references, to 6%: a double's bits grow as its logarithm does.
    pub fn typical_inexact(&self) -> f64 {
        f64::from_bits(self.inexact_sizes.checked_div(self.inexact).unwrap_or(0) << Self::DROPPED_BITS)
    }
}

/// # Safety
/// The comparand's pointers each hold its `len` elements, though `earlier` may be null. `total` is writable.
#[kernel]
pub unsafe fn compare_output(output: Comparand, total: *mut Tally) {
    let Comparand { got, earlier, expected, len, allowance, element } = output;
    let [first_poison, second_poison] =
        poison(element).map(|byte| u64::from_ne_bytes([byte; 8]) & element.mask());
    let mut own = Tally::default();
    for_own_share(len, |i| {
        // SAFETY: `i` is below `len`.
        let (bits, wanted_bits) = unsafe { (element.read(got, i), element.read(expected, i)) };
        let (value, wanted) = (element.decode(bits), element.decode(wanted_bits));
        let (mut unwritten, mut tainted) = (false, false);
        if (bits == second_poison || value.is_nan()) && !earlier.is_null() {
            // SAFETY: `earlier` isn't null, so it holds `len` elements.
            let before = unsafe { element.read(earlier, i) };
            let is_new_nan = value.is_nan() && !element.decode(before).is_nan();
            // Only arithmetic on doubles hands a NaN on with its bits intact.
            unwritten =
                bits == second_poison && (before == first_poison || is_new_nan && element != Element::F64);
            tainted = is_new_nan && !unwritten;
        }
        let is_finite = value.is_finite() && wanted.is_finite();
        let is_same = bits == wanted_bits
            || !is_finite
                && match allowance.non_finite {
                    NonFinite::Same => value.is_nan() && wanted.is_nan(),
                    NonFinite::EachOther => !value.is_finite() && !wanted.is_finite(),
                    NonFinite::Anything => true,
                };
        // Doubles can't tell large 64-bit integers apart, so unequal integers differ by at least one.
        let least = if element.is_float() { 0.0 } else { 1.0 };
        let error = if is_same { 0.0 } else { (value - wanted).abs().max(least) };
        let allowed = (allowance.atol + allowance.rtol * wanted.abs()).max(allowance.floor);
        if unwritten || tainted || !(is_same || is_finite && error <= allowed) {
            own.wrong += 1;
            own.unwritten += u64::from(unwritten);
            own.tainted += u64::from(tainted);
            own.non_finite += u64::from(!unwritten && !tainted && !value.is_finite() && wanted.is_finite());
            own.expected_non_finite += u64::from(value.is_finite() && !wanted.is_finite());
            own.first_inverted = own.first_inverted.max(!(i as u64));
        }
        if !unwritten {
            own.largest_error = own.largest_error.max(error.to_bits());
        }
        if is_finite && !is_same && wanted != 0.0 {
            own.inexact += 1;
            own.inexact_sizes += wanted.abs().to_bits() >> Tally::DROPPED_BITS;
        }
        if bits != wanted_bits {
            let change = scramble(bits, 0).wrapping_sub(scramble(wanted_bits, 0));
            own.unordered_difference = own.unordered_difference.wrapping_add(change);
        }
        if is_finite {
            own.squared_error += error * error;
            own.squared_expected += wanted * wanted;
        }
        own.not_finite += u64::from(!wanted.is_finite());
        if wanted.is_finite() {
            own.largest_expected = own.largest_expected.max(wanted.abs().to_bits());
        }
        // SAFETY: `len` is above `i`, so there is a first element.
        let first_bits = unsafe { element.read(expected, 0) };
        // Zeros of either sign are one value.
        own.expected_varies |=
            u64::from(wanted_bits != first_bits && (wanted != 0.0 || element.decode(first_bits) != 0.0));
    });
    // SAFETY: `total` is a tally, which threads touch only atomically.
    unsafe {
        add(&raw mut (*total).wrong, own.wrong);
        add(&raw mut (*total).unwritten, own.unwritten);
        add(&raw mut (*total).tainted, own.tainted);
        add(&raw mut (*total).non_finite, own.non_finite);
        add(&raw mut (*total).expected_non_finite, own.expected_non_finite);
        add(&raw mut (*total).inexact, own.inexact);
        add(&raw mut (*total).inexact_sizes, own.inexact_sizes);
        add(&raw mut (*total).not_finite, own.not_finite);
        add(&raw mut (*total).unordered_difference, own.unordered_difference);
        add_float(&raw mut (*total).squared_error, own.squared_error);
        add_float(&raw mut (*total).squared_expected, own.squared_expected);
        raise(&raw mut (*total).first_inverted, own.first_inverted);
        raise(&raw mut (*total).largest_error, own.largest_error);
        raise(&raw mut (*total).largest_expected, own.largest_expected);
        raise(&raw mut (*total).expected_varies, own.expected_varies);
    }
}

/// Copies to `merged` the elements of `wanted` that `got` has too. Where `wanted` repeats a value, `got` has to as well,
/// or one index could stand for both of two that tie.
///
/// # Safety
/// Each buffer holds `len` elements.
#[kernel]
pub unsafe fn merge_matches(merged: *mut u8, got: *const u8, wanted: *const u8, element: Element, len: u64) {
    // SAFETY: every index is below `len`, and no other thread writes `i`.
    for_own_share(len, |i| unsafe {
        let bits = element.read(wanted, i);
        let agrees = |at| element.read(wanted, at) != bits || element.read(got, at) == bits;
        if agrees(i) && agrees(i.saturating_sub(1)) && agrees((i + 1).min(len as usize - 1)) {
            element.write(merged, i, bits);
        }
    });
}

/// # Safety
/// As for [`add`].
#[inline(always)]
unsafe fn add_float(total: *mut f64, own: f64) {
    let sum = warp::reduce(own, |a, b| a + b);
    if warp::lane_id() == 0 && sum != 0.0 {
        // SAFETY: passed on from the caller. An atomic float is laid out as the float is.
        unsafe { &*total.cast::<AtomicF64>() }.fetch_add(sum, Relaxed);
    }
}

/// # Safety
/// The whole warp calls it, and threads touch `total` only atomically.
#[inline(always)]
unsafe fn add(total: *mut u64, own: u64) {
    let sum = warp::reduce(own, u64::wrapping_add);
    if warp::lane_id() == 0 && sum != 0 {
        // SAFETY: passed on from the caller.
        unsafe { AtomicU64::from_ptr(total) }.fetch_add(sum, Relaxed);
    }
}

/// # Safety
/// As for [`add`].
#[inline(always)]
unsafe fn raise(total: *mut u64, own: u64) {
    // SAFETY: passed on from the caller.
    let total = unsafe { AtomicU64::from_ptr(total) };
    let largest = warp::reduce(own, u64::max);
    if warp::lane_id() == 0 && largest != 0 && largest > total.load(Relaxed) {
        total.fetch_max(largest, Relaxed);
    }
}
