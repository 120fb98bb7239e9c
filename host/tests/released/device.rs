//! `warpwatch-device`, on its CPU executor.

use std::fmt::Debug;

use warpwatch_device::cpu::{self, Image};
use warpwatch_device::thread::{self, Index2d};
use warpwatch_device::{
    Float4, Shared, Texture, Word, global, keep, kernel, math, no_unroll, shared, shared_array, texture, warp,
};

use crate::Auto;

#[test]
fn types_keep_their_traits() {
    #[derive(Clone, Copy)]
    struct Own(#[expect(dead_code, reason = "only its size matters")] u32);
    // SAFETY: it is a `u32`.
    unsafe impl Word for Own {}
    macro_rules! words {
        ($($type:ty)*) => {$(implements!($type: Word);)*};
    }
    words!(u8 i8 u16 i16 u32 i32 u64 i64 f32 f64 Float4 Own);
    implements!(Float4: Auto, Copy, Debug, Default, PartialEq);
    implements!(Index2d: Auto, Copy, Debug, Eq);
    implements!(Shared<Own>: Auto, Copy);
    implements!(Texture: Auto, Copy, Debug);
    implements!(Image: Auto);
    let _: fn(shared::Shared<u8>, texture::Texture) -> (Shared<u8>, Texture) = |a, b| (a, b);
    assert_eq!([size_of::<Texture>(), size_of::<Float4>(), align_of::<Float4>()], [8, 16, 16]);
}

#[test]
fn functions_keep_their_signatures() {
    use thread::*;
    let _: [fn() -> u32; 3] = [thread_idx_x, thread_idx_y, thread_idx_z];
    let _: [fn() -> u32; 3] = [block_idx_x, block_idx_y, block_idx_z];
    let _: [fn() -> u32; 3] = [block_dim_x, block_dim_y, block_dim_z];
    let _: [fn() -> u32; 3] = [grid_dim_x, grid_dim_y, grid_dim_z];
    let _: [fn() -> u32; 3] = [index_1d, clock32, warp::lane_id];
    let _: [fn() -> u64; 2] = [clock, nanoseconds];
    let _: [fn(); 4] = [sync_threads, no_unroll, shared::commit_copies, shared::wait_for_copies::<2u32>];
    let _: [fn(u8, u32) -> u8; 4] = [warp::shuffle, warp::shuffle_up, warp::shuffle_down, warp::shuffle_xor];
    let _: [unsafe fn(*const Float4) -> Float4; 2] = [global::load4, global::load4_read_only];
    let _: unsafe fn(*mut Float4, Float4) = global::store4;
    let _: unsafe fn(*mut f32, f32) = global::atomic_add;
    let _: fn(Shared<u8>, u32) -> Shared<u8> = Shared::step;
    let _: unsafe fn(Shared<u8>, u32) -> Shared<f32> = Shared::skip::<f32>;
    let _: [unsafe fn(Shared<u8>, u32) -> u8; 2] = [Shared::get, Shared::get_volatile];
    let _: [unsafe fn(Shared<u8>, u32, u8); 2] = [Shared::set, Shared::set_volatile];
    let _: unsafe fn(Shared<Float4>, u32, *const Float4) = Shared::copy_async;
    let _: unsafe fn(Texture, u32) -> Float4 = Texture::fetch4;

    assert_eq!(const { warp_size() }, 32u32);
    assert_eq!([math::fma(2.0, 3.0, 1.0), math::sqrt(4.0)], [7f32, 2.0]);
    assert_eq!([math::fma64(2.0, 3.0, 1.0), math::tan(0.0), math::in_register(5.0)], [7f64, 0.0, 5.0]);
    let vector = Float4([1f32, 2.0, 3.0, 4.0]);
    assert_eq!((vector + vector).zip(vector, |a, b| a * b).sum(), 60f32);
}

const THREADS: usize = 32;

#[kernel]
fn nothing() {}

#[kernel(max_threads = 32)]
fn kept(value: f64) {
    keep(value);
}

/// # Safety
/// One warp runs with a float of dynamic shared memory for each thread, and `out` holds as many.
#[kernel(max_threads = 32, min_blocks = 2)]
unsafe fn reversed_plus_total(image: Texture, out: *mut f32) {
    let Index2d { x, y } = thread::index_2d();
    let fixed = shared_array![f32; THREADS];
    let dynamic = Shared::<f32>::dynamic();
    // SAFETY: the indices are below 32, and a barrier lies before the read of another thread's element.
    unsafe {
        let own = image.sample(x as f32, y as f32);
        fixed.set(x, own);
        dynamic.set(x, warp::reduce(own, |a, b| a + b));
        thread::sync_threads();
        *out.add(x as usize) = fixed.get(31 - x) + dynamic.get(x);
    }
}

#[test]
fn kernels_in_every_form_run() {
    let texels: [f32; THREADS] = std::array::from_fn(|at| at as f32);
    let image = Image { texels: &texels, width: THREADS };
    let mut out = [0.0; THREADS];
    let to = out.as_mut_ptr();
    cpu::launch([1u32, 1, 1], [32u32, 1, 1], 128u32, || {
        nothing();
        kept(1.0);
        // SAFETY: this is the launch that it asks for.
        unsafe { reversed_plus_total(image.texture(), to) };
    });
    assert_eq!(out, texels.map(|texel| 31.0 - texel + 496.0));
}
