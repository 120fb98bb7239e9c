//! The peak with `wgmma`. On Hopper, `mma.sync` reaches less than two thirds of it.

use warpwatch_device::tensor::wgmma::{self, TILE_VECTORS, Tiles};
use warpwatch_device::{Float4, Shared, kernel, shared_array, thread};

use super::THREADS;

#[inline(always)]
fn room() -> Shared<Float4> {
    shared_array![Float4; TILE_VECTORS]
}

macro_rules! kernels {
    ($($name:ident = $repeat:path;)*) => {$(
        /// # Safety
        /// `out` holds a word for every thread, and a block is whole warpgroups in one dimension.
        #[kernel(max_threads = THREADS, min_blocks = 1)]
        pub unsafe fn $name(out: *mut f32, rounds: u32) {
            // SAFETY: by this function's contract. Every thread takes the same path, and the room is the tiles' own.
            unsafe { *out.add(thread::index_1d() as usize) = $repeat(Tiles::zeroed(room()), rounds) };
        }
    )*};
}

kernels! {
    tensor_32 = wgmma::repeat_tf32;
    tensor_16 = wgmma::repeat_bf16;
    tensor_8 = wgmma::repeat_e4m3;
}
