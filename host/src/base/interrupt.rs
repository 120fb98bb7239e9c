//! Ctrl-C, as a count that long work checks.

use std::sync::atomic::{AtomicU32, Ordering};

static PRESSES: AtomicU32 = AtomicU32::new(0);

/// From now on, Ctrl-C and a request to terminate are counted rather than fatal.
pub(crate) fn catch() {
    // Failing that, the signal keeps its default effect, which still ends the worker.
    #[cfg(feature = "cli")]
    ctrlc::set_handler(|| _ = PRESSES.fetch_add(1, Ordering::Relaxed)).ok();
}

pub(crate) fn presses() -> u32 {
    PRESSES.load(Ordering::Relaxed)
}
