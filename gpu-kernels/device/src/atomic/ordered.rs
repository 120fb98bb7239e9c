//! Gives a relaxed operation its ordering, by the fences that PTX's memory model asks for around it.

use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use super::operation::{Number, Operation, Scope};
use crate::backend::atomic as backend;

#[inline(always)]
pub fn fence(scope: Scope, ordering: Ordering) {
    if ordering != Relaxed {
        backend::fence(scope, ordering == SeqCst);
    }
}

#[inline(always)]
fn fenced<R>(scope: Scope, ordering: Ordering, access: impl FnOnce() -> R) -> R {
    if matches!(ordering, Release | AcqRel | SeqCst) {
        fence(scope, ordering);
    }
    let result = access();
    if matches!(ordering, Acquire | AcqRel | SeqCst) {
        fence(scope, Acquire);
    }
    result
}

/// # Safety
/// See [Pointers](super#pointers).
#[inline(always)]
pub unsafe fn load<T: Number>(from: *const T, scope: Scope, ordering: Ordering) -> T {
    // SAFETY: the contract is the same.
    fenced(scope, ordering, || unsafe { backend::load(from, scope) })
}

/// # Safety
/// See [Pointers](super#pointers).
#[inline(always)]
pub unsafe fn store<T: Number>(to: *mut T, scope: Scope, ordering: Ordering, value: T) {
    // SAFETY: the contract is the same.
    fenced(scope, ordering, || unsafe { backend::store(to, scope, value) })
}

/// Returns what was there before.
///
/// # Safety
/// See [Pointers](super#pointers).
#[inline(always)]
pub unsafe fn modify<T: Number>(
    at: *mut T,
    scope: Scope,
    ordering: Ordering,
    operation: Operation,
    value: T,
) -> T {
    // SAFETY: the contract is the same.
    fenced(scope, ordering, || unsafe { backend::modify(at, scope, operation, value) })
}
