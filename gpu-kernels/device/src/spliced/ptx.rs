//! One instruction each. The atomics name `.global`, since on a generic address ptxas adds a path for shared memory.

use core::arch::asm;

use super::Window;

/// # Safety
/// The table reaches this far, and the offset is a multiple of 8.
#[inline(always)]
pub unsafe fn table_word(offset: usize) -> u64 {
    let (table, word): (u64, u64);
    unsafe {
        asm!("mov.u64 {}, warpwatch_table;", out(reg64) table, options(pure, nomem, nostack));
        let address = table + offset as u64;
        asm!("ld.const.u64 {}, [{}];", out(reg64) word, in(reg64) address, options(pure, nomem, nostack));
    }
    word
}

macro_rules! accesses {
    ($($name:ident($($value:ident: $type:ty),*) $(-> $result:ty)? = $text:literal in $class:ident;)*) => {$(
        accesses!(@one $name($($value: $type),*) $(-> $result)? = $text in $class);
    )*};
    (@one $name:ident($($value:ident: $type:ty),*) = $text:literal in $class:ident) => {
        /// # Safety
        /// The address is in global memory, and aligned.
        #[inline(always)]
        pub unsafe fn $name(address: u64, $($value: $type),*) {
            unsafe { asm!($text, in(reg64) address, $(in($class) $value,)* options(nostack)) }
        }
    };
    (@one $name:ident($($value:ident: $type:ty),*) -> $result:ty = $text:literal in $class:ident) => {
        /// # Safety
        /// The address is in global memory, and aligned.
        #[inline(always)]
        pub unsafe fn $name(address: u64, $($value: $type),*) -> $result {
            let old;
            unsafe { asm!($text, out($class) old, in(reg64) address, $(in($class) $value,)* options(nostack)) };
            old
        }
    };
}

accesses! {
    load() -> u64 = "ld.volatile.global.u64 {}, [{}];" in reg64;
    load_cached() -> u64 = "ld.global.u64 {}, [{}];" in reg64;
    load_cached32() -> u32 = "ld.global.u32 {}, [{}];" in reg32;
    store_cached32(value: u32) = "st.global.u32 [{}], {};" in reg32;
    store32(value: u32) = "st.volatile.global.u32 [{}], {};" in reg32;
    add(value: u64) = "red.global.add.u64 [{}], {};" in reg64;
    max(value: u64) = "red.global.max.u64 [{}], {};" in reg64;
    fetch_add(value: u64) -> u64 = "atom.global.add.u64 {}, [{}], {};" in reg64;
    or32(value: u32) = "red.global.or.b32 [{}], {};" in reg32;
    swap(value: u64) -> u64 = "atom.global.exch.b64 {}, [{}], {};" in reg64;
    compare_and_swap(expected: u64, value: u64) -> u64 = "atom.global.cas.b64 {}, [{}], {}, {};" in reg64;
}

#[inline(always)]
pub fn is_in(window: Window, address: u64) -> bool {
    let holds: u32;
    macro_rules! test {
        ($space:literal) => {
            unsafe {
                asm!(
                    concat!("{{ .reg .pred %holds; isspacep.", $space, " %holds, {1}; selp.u32 {0}, 1, 0, %holds; }}"),
                    out(reg32) holds,
                    in(reg64) address,
                    options(pure, nomem, nostack),
                )
            }
        };
    }
    match window {
        Window::Global => test!("global"),
        Window::Shared => test!("shared"),
        Window::Local => test!("local"),
    }
    holds != 0
}

/// A generic address as its own space spells it.
#[inline(always)]
pub fn within(window: Window, address: u64) -> u64 {
    let own;
    macro_rules! convert {
        ($text:literal) => {
            unsafe { asm!($text, out(reg64) own, in(reg64) address, options(pure, nomem, nostack)) }
        };
    }
    match window {
        Window::Global => own = address,
        Window::Shared => convert!("cvta.to.shared.u64 {}, {};"),
        Window::Local => convert!("cvta.to.local.u64 {}, {};"),
    }
    own
}

macro_rules! special_registers {
    ($($name:ident = $text:literal;)*) => {$(
        #[inline(always)]
        pub fn $name() -> u32 {
            let value;
            unsafe { asm!($text, out(reg32) value, options(pure, nomem, nostack)) };
            value
        }
    )*};
}

special_registers! {
    sm_id = "mov.u32 {}, %smid;";
    warp_slot = "mov.u32 {}, %warpid;";
    earlier_lanes = "mov.u32 {}, %lanemask_lt;";
}

// This only keeps the module whole. The host declares the table anew, at its true size.
core::arch::global_asm!(".const .align 8 .b64 warpwatch_table; // if used");
