//! A static in shared memory is an ordinary one on the CPU, which blocks use in turn.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use inventory::submit;

use super::block::UNWRITTEN;

pub struct SharedStatic {
    pub start: fn() -> *mut u8,
    pub len: usize,
}

inventory::collect!(SharedStatic);

/// The use of all such statics, if the program has any. Launches on other threads wait for it.
pub(super) struct Statics {
    _turn: Option<MutexGuard<'static, ()>>,
}

pub(super) fn lock() -> Statics {
    static TURN: Mutex<()> = Mutex::new(());
    let any = inventory::iter::<SharedStatic>().next();
    Statics { _turn: any.map(|_| TURN.lock().unwrap_or_else(PoisonError::into_inner)) }
}

impl Statics {
    pub(super) fn forget_contents(&self) {
        for variable in inventory::iter::<SharedStatic> {
            // SAFETY: no block is running, and a static in shared memory may hold any bytes at a block's start.
            unsafe { (variable.start)().write_bytes(UNWRITTEN, variable.len) };
        }
    }
}
