//! The host's own atomics, so that these work outside a launch too. Every scope is the whole process.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::atomic::operation::{Kind, Number, Operation, Scope};
use crate::cpu;

pub fn fence(_: Scope, sequential: bool) {
    std::sync::atomic::fence(if sequential { SeqCst } else { AcqRel });
}

/// # Safety
/// See [Pointers](crate::atomic#pointers).
pub unsafe fn load<T: Number>(from: *const T, _: Scope) -> T {
    // SAFETY: the contract is the same.
    unsafe { update(from.cast_mut(), |old| old) }
}

/// # Safety
/// See [Pointers](crate::atomic#pointers).
pub unsafe fn store<T: Number>(to: *mut T, _: Scope, value: T) {
    // SAFETY: the contract is the same.
    unsafe { update(to, |_| value.bits()) };
}

/// # Safety
/// See [Pointers](crate::atomic#pointers).
pub unsafe fn modify<T: Number>(at: *mut T, _: Scope, operation: Operation, value: T) -> T {
    // SAFETY: the contract is the same.
    unsafe { update(at, |old| apply::<T>(operation, old, value.bits())) }
}

fn apply<T: Number>(operation: Operation, old: u64, value: u64) -> u64 {
    // With its sign bit flipped, a signed number sorts as an unsigned one.
    let sign = u64::from(T::KIND == Kind::Signed) << (8 * size_of::<T>() - 1);
    match operation {
        Operation::And => old & value,
        Operation::Or => old | value,
        Operation::Xor => old ^ value,
        Operation::Add if T::KIND != Kind::Float => T::with_bits(old.wrapping_add(value)).bits(),
        Operation::Add if T::WIDE => (f64::with_bits(old) + f64::with_bits(value)).bits(),
        Operation::Add => (f32::with_bits(old) + f32::with_bits(value)).bits(),
        Operation::Min => (old ^ sign).min(value ^ sign) ^ sign,
        Operation::Max => (old ^ sign).max(value ^ sign) ^ sign,
        Operation::CompareAndSwap { expected } if old != expected => old,
        Operation::CompareAndSwap { .. } | Operation::Exchange => value,
    }
}

/// # Safety
/// See [Pointers](crate::atomic#pointers).
unsafe fn update<T: Number>(at: *mut T, change: impl Fn(u64) -> u64) -> T {
    assert!(at.is_aligned(), "an atomic's address is misaligned");
    let changed = |old| Some(change(old)).filter(|&new| new != old);
    // SAFETY: the place is valid, aligned, and touched only atomically.
    let outcome = unsafe {
        if T::WIDE {
            AtomicU64::from_ptr(at.cast()).try_update(Relaxed, Relaxed, changed)
        } else {
            let changed = |old: u32| changed(old.into()).map(|new| new as u32);
            AtomicU32::from_ptr(at.cast())
                .try_update(Relaxed, Relaxed, changed)
                .map(u64::from)
                .map_err(u64::from)
        }
    };
    // A thread that changes nothing may be spinning until another does.
    T::with_bits(outcome.unwrap_or_else(|same| {
        cpu::pause();
        same
    }))
}
