#![allow(clippy::needless_range_loop, reason = "plain indexes unroll into registers")]

use core::mem::MaybeUninit;

use cuda_std::global::{load4, load4_read_only, store4};
use cuda_std::prelude::*;
use cuda_std::{Float4, GpuFloat, address_space};

use super::block::THREADS;

/// The side of a block's tile of `c`.
const SIDE: u32 = 128;
/// A thread has four squares of 4×4, this far apart, so that a warp's reads of shared memory don't conflict.
const HALF: u32 = SIDE / 2;
const DEPTH: u32 = 8;
/// The padding keeps the transposing writes from conflicting.
const A_ROW: u32 = SIDE + 4;

/// `c = a × b` for square, row-major matrices. The next slices are loaded while the last are multiplied.
///
/// # Safety
/// `n` is 128 times each side of the grid, and is below 65,536.
#[kernel(max_threads = THREADS, min_blocks = 2)]
pub unsafe fn gemm(a: *const f32, b: *const f32, c: *mut f32, n: u32) {
    #[address_space(shared)]
    static mut A: MaybeUninit<[Float4; (2 * DEPTH * A_ROW / 4) as usize]> = MaybeUninit::uninit();
    #[address_space(shared)]
    static mut B: MaybeUninit<[Float4; (2 * DEPTH * SIDE / 4) as usize]> = MaybeUninit::uninit();
    let me = thread::thread_idx_x();
    let top = thread::block_idx_y() * SIDE;
    let left = thread::block_idx_x() * SIDE;
    let row = me / 16 * 4;
    let column = me % 16 * 4;
    let at = |row: u32, column: u32| (row * n + column) as usize;
    let mut sums = [[0.0; 8]; 8];
    unsafe {
        core::hint::assert_unchecked(n >= SIDE);
        let mut next_a = a.add(at(top + me / 2, me % 2 * 4));
        let mut next_b = b.add(at(me / 32, left + me % 32 * 4));
        let mut loaded = [load4_read_only(next_a.cast()), load4_read_only(next_b.cast())];
        let slices = n / DEPTH;
        for slice in 0..slices {
            let tile_a = (&raw mut A).cast::<f32>().add((slice % 2 * DEPTH * A_ROW) as usize);
            let tile_b = (&raw mut B).cast::<f32>().add((slice % 2 * DEPTH * SIDE) as usize);
            let own = tile_a.add((me % 2 * 4 * A_ROW + me / 2) as usize);
            for k in 0..4 {
                *own.add(k * A_ROW as usize) = loaded[0].0[k];
            }
            store4(tile_b.add(me as usize * 4).cast(), loaded[1]);
            thread::sync_threads();
            if slice + 1 < slices {
                next_a = next_a.add(DEPTH as usize);
                next_b = next_b.add(at(DEPTH, 0));
                loaded = [load4_read_only(next_a.cast()), load4_read_only(next_b.cast())];
            }
            multiply(&mut sums, tile_a.add(row as usize), tile_b.add(column as usize));
        }
        for i in 0..8 {
            let out = c.add(at(top + row + i / 4 * HALF + i % 4, left + column));
            let [s0, s1, s2, s3, s4, s5, s6, s7] = sums[i as usize];
            store4(out.cast(), Float4([s0, s1, s2, s3]));
            store4(out.add(HALF as usize).cast(), Float4([s4, s5, s6, s7]));
        }
    }
}

/// # Safety
/// Both point at the thread's first element in a slice that has been written.
#[inline(always)]
unsafe fn multiply(sums: &mut [[f32; 8]; 8], a: *const f32, b: *const f32) {
    // LLVM would keep a loop with so long a body.
    macro_rules! each_depth {
        ($($k:literal)*) => {$(
            let of_a = unsafe { eight(a.add($k * A_ROW as usize)) };
            let of_b = unsafe { eight(b.add($k * SIDE as usize)) };
            for i in 0..8 {
                for j in 0..8 {
                    sums[i][j] = GpuFloat::mul_add(of_a[i], of_b[j], sums[i][j]);
                }
            }
        )*};
    }
    each_depth!(0 1 2 3 4 5 6 7);
}

/// # Safety
/// `from` is aligned, and in the first half of a tile's row.
#[inline(always)]
unsafe fn eight(from: *const f32) -> [f32; 8] {
    let Float4([a, b, c, d]) = unsafe { load4(from.cast()) };
    let Float4([e, f, g, h]) = unsafe { load4(from.add(HALF as usize).cast()) };
    [a, b, c, d, e, f, g, h]
}
