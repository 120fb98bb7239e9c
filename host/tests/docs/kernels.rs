use warpwatch_device::{Float4, global, kernel, math, thread};

#[kernel(max_threads = 256)]
pub unsafe fn scale(x: *const Float4, y: *mut Float4, a: f32) {
    let i = thread::index_1d() as usize;
    let scaled = unsafe { global::load4(x.add(i)) }.0.map(|value| math::fma(a, value, 1.0));
    unsafe { global::store4(y.add(i), Float4(scaled)) };
}
