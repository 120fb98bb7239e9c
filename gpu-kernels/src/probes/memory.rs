//! The probes' table, and the buffers that it points to.

use bytemuck::Pod;
use warpwatch_device::spliced;

/// The entry at this offset in the table. Only the words that are used are loaded.
#[inline(always)]
pub fn entry<T: Pod>(offset: usize) -> T {
    let mut entry = T::zeroed();
    let words = bytemuck::cast_slice_mut::<T, u64>(core::slice::from_mut(&mut entry));
    for (at, word) in words.iter_mut().enumerate() {
        // SAFETY: the host has filled the table, and entries are whole words.
        *word = unsafe { spliced::table_word(offset + 8 * at) };
    }
    entry
}

/// An address in one of the probes' own buffers, whose sizes the host vouches for.
#[derive(Clone, Copy)]
pub struct Scratch(pub u64);

macro_rules! accesses {
    ($($name:ident($($value:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline(always)]
        pub fn $name(self, $($value: $type),*) $(-> $result)? {
            // SAFETY: as the type says.
            unsafe { spliced::$name(self.0, $($value),*) }
        }
    )*};
}

impl Scratch {
    /// So many bytes further on.
    #[inline(always)]
    pub fn at(self, offset: usize) -> Self {
        Self(self.0 + offset as u64)
    }

    /// The element at this index, in an array that starts here.
    #[inline(always)]
    pub fn nth<T>(self, index: u32) -> Self {
        self.at(index as usize * size_of::<T>())
    }

    #[inline(always)]
    pub fn add_unless_zero(self, amount: u32) {
        if amount != 0 {
            self.add(amount.into());
        }
    }

    accesses! {
        load() -> u64;
        load_cached() -> u64;
        load_cached32() -> u32;
        store_cached32(value: u32);
        store32(value: u32);
        add(value: u64);
        max(value: u64);
        fetch_add(value: u64) -> u64;
        or32(value: u32);
        swap(value: u64) -> u64;
        compare_and_swap(expected: u64, value: u64) -> u64;
    }
}
