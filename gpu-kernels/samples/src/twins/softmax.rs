use core::mem::MaybeUninit;

use cuda_std::global::{load4_read_only, store4};
use cuda_std::prelude::*;
use cuda_std::{Float4, GpuFloat, address_space};

use super::block::{THREADS, WARPS, over_block};

const LOADS: usize = 4;

/// A block for each row of 4,096 floats, which stay in registers.
///
/// # Safety
/// `x` and `y` hold a row for each block.
#[kernel(max_threads = THREADS)]
pub unsafe fn softmax(x: *const Float4, y: *mut Float4) {
    #[address_space(shared)]
    static mut MAXIMA: [MaybeUninit<f32>; WARPS] = [MaybeUninit::uninit(); WARPS];
    #[address_space(shared)]
    static mut SUMS: [MaybeUninit<f32>; WARPS] = [MaybeUninit::uninit(); WARPS];
    let first = (thread::block_idx_x() * THREADS * LOADS as u32 + thread::thread_idx_x()) as usize;
    let mut values = [Float4::default(); LOADS];
    let mut max = f32::NEG_INFINITY;
    for (load, vector) in values.iter_mut().enumerate() {
        *vector = unsafe { load4_read_only(x.add(first).add(load * THREADS as usize)) };
        let [a, b, c, d] = vector.0;
        max = max.max(a.max(b).max(c.max(d)));
    }
    let max = unsafe { over_block(max, (&raw mut MAXIMA).cast(), f32::max) };
    let mut sum = 0.0;
    for vector in &mut values {
        for value in &mut vector.0 {
            *value = GpuFloat::exp(*value - max);
        }
        sum += vector.sum();
    }
    let scale = 1.0 / unsafe { over_block(sum, (&raw mut SUMS).cast(), |a, b| a + b) };
    for (load, vector) in values.iter().enumerate() {
        let scaled = vector.zip(Float4([scale; 4]), |value, scale| value * scale);
        unsafe { store4(y.add(first).add(load * THREADS as usize), scaled) };
    }
}
