//! 16×16 blocks pass an i16 plane through a shared tile, and add a constant plus coordinates.

use core::mem::MaybeUninit;

use warpwatch_device::{address_space, kernel, thread};

/// The side of a block and of its tile.
pub const SIDE: u32 = 16;

/// Where a thread keeps its element, and what it adds besides the constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Element `ty * 16 + tx`; adds `ox + oy`.
    Rows,
    /// Element `oy * 16 + ox`; adds `tx + ty`.
    Permuted,
    /// Lanes this many 4-byte words apart, so that as many share a bank; adds `ox + oy`.
    Strided(u32),
}

impl Pattern {
    /// The tile element of thread (`tx`, `ty`), and its addend.
    #[inline(always)]
    pub const fn place(self, tx: u32, ty: u32) -> (u32, u32) {
        let ox = ((tx << 1) & 15) + ((ty >> 3) & 1);
        let oy = ((ty << 1) & 15) + ((tx >> 3) & 1);
        let linear = ty * SIDE + tx;
        let (lane, warp) = (linear % 32, linear / 32);
        match self {
            Self::Rows => (linear, ox + oy),
            Self::Permuted => (oy * SIDE + ox, tx + ty),
            Self::Strided(ways) => (2 * ((warp / ways * 32 + lane) * ways + warp % ways), ox + oy),
        }
    }
}

/// The thread's offset in the plane, its tile element, and all that it adds.
#[inline(always)]
fn locate(pattern: Pattern, stride: u32, c: i16) -> (usize, u32, i16) {
    let (tx, ty) = (thread::thread_idx_x(), thread::thread_idx_y());
    let (element, addend) = pattern.place(tx, ty);
    let offset = (thread::block_idx_y() * SIDE + ty) * stride + thread::block_idx_x() * SIDE + tx;
    (offset as usize, element, c.wrapping_add(addend as i16))
}

macro_rules! one_pass {
    ($($name:ident: $pattern:expr;)*) => {$(
        /// One pass through the tile, as the question has it.
        ///
        /// # Safety
        /// Blocks are 16×16, and both planes cover the grid with rows `stride` apart.
        #[kernel]
        pub unsafe fn $name(plane: *const i16, out: *mut i16, stride: u32, c: i16) {
            #[address_space(shared)]
            static mut TILE: MaybeUninit<[i16; 256]> = MaybeUninit::uninit();
            let (offset, element, addend) = locate($pattern, stride, c);
            // SAFETY: the planes cover the grid, and each thread has a tile element of its own, below 256.
            unsafe {
                let own = (&raw mut TILE).cast::<i16>().add(element as usize);
                *own = *plane.add(offset);
                *out.add(offset) = (*own).wrapping_add(addend);
            }
        }
    )*};
}

one_pass! {
    tile_rows: Pattern::Rows;
    tile_permuted: Pattern::Permuted;
}

macro_rules! many_rounds {
    ($($name:ident: $pattern:expr;)*) => {$(
        /// Adds to the tile `rounds` times, with volatile accesses that no compiler may remove.
        ///
        /// # Safety
        /// Blocks are 16×16, and both planes cover the grid with rows `stride` apart.
        #[kernel]
        pub unsafe fn $name(plane: *const i16, out: *mut i16, stride: u32, c: i16, rounds: u32) {
            // A 32-way conflict needs 32 words in each bank.
            #[address_space(shared)]
            static mut TILE: MaybeUninit<[i16; 2048]> = MaybeUninit::uninit();
            let (offset, element, addend) = locate($pattern, stride, c);
            // SAFETY: the planes cover the grid, and each thread has a tile element of its own, below 2048.
            unsafe {
                let own = (&raw mut TILE).cast::<i16>().add(element as usize);
                own.write_volatile(*plane.add(offset));
                for _ in 0..rounds {
                    own.write_volatile(own.read_volatile().wrapping_add(addend));
                }
                *out.add(offset) = own.read_volatile();
            }
        }
    )*};
}

many_rounds! {
    rounds_rows: Pattern::Rows;
    rounds_permuted: Pattern::Permuted;
    rounds_2_way: Pattern::Strided(2);
    rounds_4_way: Pattern::Strided(4);
    rounds_8_way: Pattern::Strided(8);
    rounds_16_way: Pattern::Strided(16);
    rounds_32_way: Pattern::Strided(32);
}
