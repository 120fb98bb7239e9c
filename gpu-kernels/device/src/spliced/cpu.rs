//! The executor runs one thread at a time, so a plain read and write are atomic.

use std::cell::RefCell;
use std::ops::Range;

use super::Window;
use crate::{thread, warp};

/// What a test puts in the place of the module around the spliced code.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub table: Vec<u64>,
    /// The addresses that stand for shared and for local memory. All others are global.
    pub shared: Range<u64>,
    pub local: Range<u64>,
}

thread_local! {
    static SURROUNDINGS: RefCell<Surroundings> = RefCell::default();
}

/// For this thread's launches from now on.
pub fn surround(surroundings: Surroundings) {
    SURROUNDINGS.set(surroundings);
}

/// # Safety
/// The table reaches this far, and the offset is a multiple of 8.
pub unsafe fn table_word(offset: usize) -> u64 {
    SURROUNDINGS.with_borrow(|around| around.table[offset / 8])
}

macro_rules! accesses {
    ($($name:ident($($value:ident),*): $type:ty $(=> $result:ty)? = |$old:ident| $new:expr;)*) => {$(
        /// # Safety
        /// The address is valid for reads and writes, and aligned.
        pub unsafe fn $name(address: u64, $($value: $type),*) $(-> $result)? {
            // SAFETY: the caller vouches for the address, and no other thread runs meanwhile.
            let place = unsafe { &mut *(address as *mut $type) };
            let $old = *place;
            let new = $new;
            *place = new;
            $(<$result>::from($old))?
        }
    )*};
}

accesses! {
    load(): u64 => u64 = |old| old;
    load_cached(): u64 => u64 = |old| old;
    load_cached32(): u32 => u32 = |old| old;
    store_cached32(value): u32 = |_old| value;
    store32(value): u32 = |_old| value;
    add(value): u64 = |old| old.wrapping_add(value);
    max(value): u64 = |old| old.max(value);
    fetch_add(value): u64 => u64 = |old| old.wrapping_add(value);
    or32(value): u32 = |old| old | value;
    swap(value): u64 => u64 = |old| value;
    compare_and_swap(expected, value): u64 => u64 = |old| if old == expected { value } else { old };
}

pub fn is_in(window: Window, address: u64) -> bool {
    SURROUNDINGS.with_borrow(|Surroundings { shared, local, .. }| match window {
        Window::Global => !shared.contains(&address) && !local.contains(&address),
        Window::Shared => shared.contains(&address),
        Window::Local => local.contains(&address),
    })
}

/// A generic address as its own space spells it.
pub fn within(window: Window, address: u64) -> u64 {
    SURROUNDINGS.with_borrow(|around| match window {
        Window::Global => address,
        Window::Shared => address.wrapping_sub(around.shared.start),
        Window::Local => address.wrapping_sub(around.local.start),
    })
}

/// Each block has an SM of its own.
pub fn sm_id() -> u32 {
    thread::block_idx_x()
}

pub fn warp_slot() -> u32 {
    thread::thread_idx_x() / thread::warp_size()
}

pub fn earlier_lanes() -> u32 {
    (1 << warp::lane_id()) - 1
}
