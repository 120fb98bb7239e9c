//! One loop of tangents in five forms, of which the compiler leaves very different amounts.
//!
//! All take the same parameters: a start value and a result for each thread, and the number of iterations.

use warpwatch_device::{GpuFloat, keep, kernel, thread};

/// On the CPU, `x.tan()` would be `std`'s.
#[inline(always)]
fn tan(x: f64) -> f64 {
    GpuFloat::tan(x)
}

#[inline(always)]
fn repeated_square(n: u32) -> f64 {
    let mut sum = 0.0;
    for _ in 0..n {
        sum += tan(0.1) * tan(0.1);
    }
    sum
}

macro_rules! unused {
    ($($name:ident),*) => {$(
        /// The loop, with its result unused.
        #[kernel]
        pub fn $name(_start: *const f64, _out: *mut f64, n: u32) {
            repeated_square(n);
        }
    )*};
}
unused!(tan_unused, tan_unused_2, tan_unused_3, tan_unused_4);

/// The loop, with its result stored.
///
/// # Safety
/// `out` holds a double for every thread.
#[kernel]
pub unsafe fn tan_stored(_start: *const f64, out: *mut f64, n: u32) {
    // SAFETY: this is the thread's own element.
    unsafe { *out.add(thread::index_1d() as usize) = repeated_square(n) };
}

/// What the loop adds up to, with no loop.
///
/// # Safety
/// `out` holds a double for every thread.
#[kernel]
pub unsafe fn tan_closed_form(_start: *const f64, out: *mut f64, n: u32) {
    // SAFETY: this is the thread's own element.
    unsafe { *out.add(thread::index_1d() as usize) = f64::from(n) * (tan(0.1) * tan(0.1)) };
}

/// The loop, with its result passed to `keep`.
#[kernel]
pub fn tan_kept(_start: *const f64, _out: *mut f64, n: u32) {
    keep(repeated_square(n));
}

/// A loop in which each iteration needs the one before.
///
/// # Safety
/// `start` and `out` hold a double for every thread.
#[kernel]
pub unsafe fn tan_dependent(start: *const f64, out: *mut f64, n: u32) {
    let i = thread::index_1d() as usize;
    // SAFETY: `start` has an element for this thread.
    let mut sum = unsafe { *start.add(i) };
    for _ in 0..n {
        sum = GpuFloat::mul_add(tan(sum), tan(1.1 * sum), sum);
    }
    // SAFETY: this is the thread's own element.
    unsafe { *out.add(i) = sum };
}
