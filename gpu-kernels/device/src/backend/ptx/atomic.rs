//! Relaxed atomics, on generic addresses.

use core::arch::asm;

use crate::atomic::operation::{Kind, Number, Operation, Scope};

/// One instruction, with the scope's name between `$head` and `$tail`.
macro_rules! scoped {
    ($scope:ident, $head:literal, $tail:expr, $($operands:tt)*) => {
        match $scope {
            Scope::Block => asm!(concat!($head, ".cta", $tail), $($operands)* options(nostack)),
            Scope::Device => asm!(concat!($head, ".gpu", $tail), $($operands)* options(nostack)),
            Scope::System => asm!(concat!($head, ".sys", $tail), $($operands)* options(nostack)),
        }
    };
}

#[inline(always)]
pub fn fence(scope: Scope, sequential: bool) {
    unsafe {
        if sequential { scoped!(scope, "fence.sc", ";",) } else { scoped!(scope, "fence.acq_rel", ";",) }
    }
}

/// # Safety
/// See [Pointers](crate::atomic#pointers).
#[inline(always)]
pub unsafe fn load<T: Number>(from: *const T, scope: Scope) -> T {
    if T::WIDE {
        let bits;
        unsafe { scoped!(scope, "ld.relaxed", ".b64 {}, [{}];", out(reg64) bits, in(reg64) from,) };
        T::with_bits(bits)
    } else {
        let bits: u32;
        unsafe { scoped!(scope, "ld.relaxed", ".b32 {}, [{}];", out(reg32) bits, in(reg64) from,) };
        T::with_bits(bits.into())
    }
}

/// # Safety
/// See [Pointers](crate::atomic#pointers).
#[inline(always)]
pub unsafe fn store<T: Number>(to: *mut T, scope: Scope, value: T) {
    if T::WIDE {
        unsafe { scoped!(scope, "st.relaxed", ".b64 [{}], {};", in(reg64) to, in(reg64) value.bits(),) }
    } else {
        unsafe {
            scoped!(scope, "st.relaxed", ".b32 [{}], {};", in(reg64) to, in(reg32) value.bits() as u32,)
        }
    }
}

/// # Safety
/// See [Pointers](crate::atomic#pointers).
#[inline(always)]
pub unsafe fn modify<T: Number>(at: *mut T, scope: Scope, operation: Operation, value: T) -> T {
    let value = value.bits();
    macro_rules! atom {
        ($form:literal $operands:literal $(, $operand:ident)*) => {
            if T::WIDE {
                let old;
                unsafe {
                    scoped!(scope, "atom.relaxed", concat!($form, "64 {}, [{}], ", $operands),
                        out(reg64) old, in(reg64) at, $(in(reg64) $operand,)*)
                };
                old
            } else {
                let old: u32;
                unsafe {
                    scoped!(scope, "atom.relaxed", concat!($form, "32 {}, [{}], ", $operands),
                        out(reg32) old, in(reg64) at, $(in(reg32) $operand as u32,)*)
                };
                old.into()
            }
        };
    }
    T::with_bits(match (operation, T::KIND) {
        (Operation::And, _) => atom!(".and.b" "{};", value),
        (Operation::Or, _) => atom!(".or.b" "{};", value),
        (Operation::Xor, _) => atom!(".xor.b" "{};", value),
        (Operation::Add, Kind::Float) => atom!(".add.f" "{};", value),
        (Operation::Add, _) => atom!(".add.u" "{};", value),
        (Operation::Min, Kind::Signed) => atom!(".min.s" "{};", value),
        (Operation::Min, _) => atom!(".min.u" "{};", value),
        (Operation::Max, Kind::Signed) => atom!(".max.s" "{};", value),
        (Operation::Max, _) => atom!(".max.u" "{};", value),
        (Operation::Exchange, _) => atom!(".exch.b" "{};", value),
        (Operation::CompareAndSwap { expected }, _) => atom!(".cas.b" "{}, {};", expected, value),
    })
}
