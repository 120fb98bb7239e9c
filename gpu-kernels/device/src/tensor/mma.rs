//! `mma.sync`: one warp multiplies matrices that are in its registers.

use core::arch::asm;

macro_rules! warp_multiplies {
    ($($(#[$about:meta])* $name:ident = $instruction:expr;)*) => {$(
        $(#[$about])*
        ///
        /// Every register of both matrices holds `operand`. Returns the bits of `sums` plus the product.
        ///
        /// # Safety
        /// The whole warp calls it together.
        #[inline(always)]
        pub unsafe fn $name(sums: [u32; 4], operand: u32) -> [u32; 4] {
            let [mut a, mut b, mut c, mut d] = sums;
            // SAFETY: by this function's contract. It touches only these registers.
            unsafe {
                asm!(
                    $instruction,
                    inout(reg32) a, inout(reg32) b, inout(reg32) c, inout(reg32) d, in(reg32) operand,
                    options(nomem, nostack),
                )
            };
            [a, b, c, d]
        }
    )*};
}

#[cfg(target_feature = "sm_80")]
macro_rules! full_size {
    ($form:literal) => {
        concat!(
            "mma.sync.aligned.",
            $form,
            " {{{0}, {1}, {2}, {3}}}, {{{4}, {4}, {4}, {4}}}, {{{4}, {4}}}, {{{0}, {1}, {2}, {3}}};"
        )
    };
}

#[cfg(target_feature = "sm_80")]
warp_multiplies! {
    /// A 16×8 product of depth 8, in tf32.
    mma_tf32 = full_size!("m16n8k8.row.col.f32.tf32.tf32.f32");
    /// A 16×8 product of depth 16, in f16 with f32 sums.
    mma_f16 = full_size!("m16n8k16.row.col.f32.f16.f16.f32");
    /// A 16×8 product of depth 32, in i8.
    mma_i8 = full_size!("m16n8k32.row.col.s32.s8.s8.s32");
}

#[cfg(not(target_feature = "sm_80"))]
warp_multiplies! {
    /// A 16×8 product of depth 8, in f16 with f32 sums.
    mma_f16 = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 \
        {{{0}, {1}, {2}, {3}}}, {{{4}, {4}}}, {{{4}}}, {{{0}, {1}, {2}, {3}}};";
    /// A 16×8 product of depth 16, in i8, as two halves.
    mma_i8 = "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {{{0}, {1}}}, {{{4}}}, {{{4}}}, {{{0}, {1}}};\n\t\
        mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {{{2}, {3}}}, {{{4}}}, {{{4}}}, {{{2}, {3}}};";
}
