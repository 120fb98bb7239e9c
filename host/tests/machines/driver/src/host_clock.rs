//! The host's clock, which is scripted too, so that no test depends on how busy its machine is.
//!
//! The library is preloaded, and so answers `clock_gettime`. Threads that have had a context see time pass only as
//! they launch and wait. Others, such as a watchdog's, see the real time.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const NS_PER_S: u64 = 1_000_000_000;
/// So that a loop that watches the clock ends.
const READING_NS: u64 = 10;

static NOW_NS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// What this thread's clock read when the scripted one was at zero.
    static ORIGIN_NS: Cell<Option<u64>> = const { Cell::new(None) };
}

pub fn now_ns() -> u64 {
    NOW_NS.load(Relaxed)
}

pub fn wait_until(ns: u64) {
    NOW_NS.fetch_max(ns, Relaxed);
}

/// No part of CUDA: a test's function calls it to spend the host's time.
#[unsafe(no_mangle)]
pub extern "C" fn spend_host_ns(ns: u64) -> u32 {
    NOW_NS.fetch_add(ns, Relaxed);
    0
}

pub fn script_this_thread() {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    clock_gettime(libc::CLOCK_MONOTONIC, &mut now);
    ORIGIN_NS.set(Some((now.tv_sec as u64 * NS_PER_S + now.tv_nsec as u64).wrapping_sub(now_ns())));
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(clock: libc::clockid_t, time: &mut libc::timespec) -> i32 {
    let Some(origin_ns) = ORIGIN_NS.get().filter(|_| clock == libc::CLOCK_MONOTONIC) else {
        // SAFETY: it writes one `timespec`.
        return unsafe { libc::syscall(libc::SYS_clock_gettime, clock, std::ptr::from_mut(time)) } as i32;
    };
    spend_host_ns(READING_NS);
    let ns = origin_ns.wrapping_add(now_ns());
    *time = libc::timespec { tv_sec: (ns / NS_PER_S) as i64, tv_nsec: (ns % NS_PER_S) as i64 };
    0
}
