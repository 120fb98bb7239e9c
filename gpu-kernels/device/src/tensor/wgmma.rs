//! `wgmma`: four warps multiply matrices that are in shared memory.

use core::arch::asm;

use crate::{Float4, Shared, thread};

/// Each row of a tile is one span of the 128-byte swizzle, and an instruction takes 32 bytes of it.
const ROW_BYTES: u32 = 128;
/// The swizzle repeats after eight rows, and a tile starts where it does.
const PATTERN_BYTES: u32 = 8 * ROW_BYTES;
const A_BYTES: u32 = 64 * ROW_BYTES;
const B_BYTES: u32 = 256 * ROW_BYTES;

/// The vectors of shared memory that [`Tiles`] needs, with room to align them.
pub const TILE_VECTORS: usize = (PATTERN_BYTES + A_BYTES + B_BYTES) as usize / size_of::<Float4>();

/// The descriptors of a tile of 64 rows and one of 256.
#[derive(Clone, Copy)]
pub struct Tiles {
    a: u64,
    b: u64,
}

impl Tiles {
    /// # Safety
    /// The whole of a one-dimensional block calls it. `room` holds [`TILE_VECTORS`], and nothing else uses it.
    #[inline(always)]
    pub unsafe fn zeroed(room: Shared<Float4>) -> Self {
        let mut index = thread::thread_idx_x();
        while index < TILE_VECTORS as u32 {
            crate::no_unroll();
            // SAFETY: the index is in bounds, and this thread's alone.
            unsafe { room.set(index, Float4::default()) };
            index += thread::block_dim_x();
        }
        // SAFETY: a fence has no preconditions. Without it `wgmma` might not see ordinary stores.
        unsafe { asm!("fence.proxy.async;", options(nostack)) };
        thread::sync_threads();
        let start = room.at(0).next_multiple_of(PATTERN_BYTES);
        Self { a: descriptor(start), b: descriptor(start + A_BYTES) }
    }
}

/// Addresses and strides are in units of 16 bytes.
#[inline(always)]
fn descriptor(address: u32) -> u64 {
    const UNUSED_LEADING_OFFSET: u64 = 1 << 16;
    const STRIDE: u64 = (PATTERN_BYTES as u64 >> 4) << 32;
    const SWIZZLE_128_BYTES: u64 = 1 << 62;
    u64::from((address & 0x3ffff) >> 4) | UNUSED_LEADING_OFFSET | STRIDE | SWIZZLE_128_BYTES
}

/// A thread's 128 of the 64×256 sums.
macro_rules! sums {
    () => {
        sums!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36
            37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70
            71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103
            104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127)
    };
    ($($number:literal)*) => {
        concat!("{{%sum0", $(", %sum", $number,)* "}}")
    };
}

/// Multiplies one quarter of the tiles' depth. Unless `$adds` holds, the product replaces the sums.
macro_rules! quarter {
    ($form:literal, $a:literal, $b:literal, $adds:literal, $options:literal) => {
        concat!(
            "wgmma.mma_async.sync.aligned.",
            $form,
            " ",
            sums!(),
            ", ",
            $a,
            ", ",
            $b,
            ", ",
            $adds,
            $options
        )
    };
}

macro_rules! warpgroup_loops {
    ($($(#[$about:meta])* $name:ident = $form:literal, $options:literal;)*) => {$(
        $(#[$about])*
        ///
        /// Multiplies the tiles `rounds` times, and at least once. Returns one of the sums.
        ///
        /// # Safety
        /// All four warps of a warpgroup call it together, with the same arguments.
        #[inline(always)]
        #[allow(named_asm_labels, reason = "in PTX a label is local to its braces")]
        pub unsafe fn $name(tiles: Tiles, rounds: u32) -> f32 {
            // 32 bytes, in a descriptor's units.
            const QUARTER: u64 = 2;
            let sum;
            // One block holds the whole loop: if the compiler copied a sum while a multiply was in flight, ptxas
            // would make each wait for the last.
            // SAFETY: by this function's contract. The descriptors stay within the tiles.
            unsafe {
                asm!(
                    "{{",
                    ".reg .f32 %sum<128>;",
                    ".reg .b32 %round;",
                    ".reg .pred %adds, %more;",
                    "mov.u32 %round, 0;",
                    "next_round:",
                    ".pragma \"nounroll\";",
                    "setp.ne.u32 %adds, %round, 0;",
                    "wgmma.fence.sync.aligned;",
                    quarter!($form, "{a0}", "{b0}", "%adds", $options),
                    quarter!($form, "{a1}", "{b1}", "1", $options),
                    quarter!($form, "{a2}", "{b2}", "1", $options),
                    quarter!($form, "{a3}", "{b3}", "1", $options),
                    "wgmma.commit_group.sync.aligned;",
                    "wgmma.wait_group.sync.aligned 1;",
                    "add.u32 %round, %round, 1;",
                    "setp.lt.u32 %more, %round, {rounds};",
                    "@%more bra.uni next_round;",
                    "wgmma.wait_group.sync.aligned 0;",
                    "mov.b32 {sum}, %sum0;",
                    "}}",
                    a0 = in(reg64) tiles.a,
                    a1 = in(reg64) tiles.a + QUARTER,
                    a2 = in(reg64) tiles.a + 2 * QUARTER,
                    a3 = in(reg64) tiles.a + 3 * QUARTER,
                    b0 = in(reg64) tiles.b,
                    b1 = in(reg64) tiles.b + QUARTER,
                    b2 = in(reg64) tiles.b + 2 * QUARTER,
                    b3 = in(reg64) tiles.b + 3 * QUARTER,
                    rounds = in(reg32) rounds,
                    sum = out(reg32) sum,
                    options(nostack),
                )
            };
            sum
        }
    )*};
}

// The options scale each matrix by one and, for 16 bits, transpose neither.
warpgroup_loops! {
    /// 64×256 products of depth 32, in tf32.
    repeat_tf32 = "m64n256k8.f32.tf32.tf32", ", 1, 1;";
    /// 64×256 products of depth 64, in bf16.
    repeat_bf16 = "m64n256k16.f32.bf16.bf16", ", 1, 1, 0, 0;";
    /// 64×256 products of depth 128, in e4m3.
    repeat_e4m3 = "m64n256k32.f32.e4m3.e4m3", ", 1, 1;";
}
