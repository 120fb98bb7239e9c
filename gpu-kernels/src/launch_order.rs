//! A 3×3 box filter whose edges repeat the border. The width is a multiple of four.

use warpwatch_device::glam::UVec2;
use warpwatch_device::global::{load4, store4};
use warpwatch_device::{Float4, Texture, kernel, thread};

/// The rows that one thread of [`box_strips`] writes.
pub const STRIP_ROWS: u32 = 8;
/// The block width of [`box_strips`].
pub const STRIP_THREADS: u32 = 128;
const NINTH: f32 = 1.0 / 9.0;

/// The mean of `at` over three columns and three rows.
#[inline(always)]
fn mean_of_nine<T: Copy>(columns: [T; 3], rows: [T; 3], at: impl Fn(T, T) -> f32) -> f32 {
    let row_sum = |y| at(columns[0], y) + at(columns[1], y) + at(columns[2], y);
    (row_sum(rows[0]) + row_sum(rows[1]) + row_sum(rows[2])) * NINTH
}

/// One thread a pixel, with nine loads from global memory.
///
/// # Safety
/// Both images hold `width * height` floats.
#[kernel]
pub unsafe fn box_global(image: *const f32, out: *mut f32, width: u32, height: u32) {
    let UVec2 { x, y } = thread::index_2d();
    if x < width && y < height {
        let around = |at: u32, len: u32| [at.max(1) - 1, at, (at + 1).min(len - 1)];
        // SAFETY: `around` clamps both coordinates to the image.
        let pixel = |x: u32, y: u32| unsafe { *image.add((y * width + x) as usize) };
        // SAFETY: the pixel is in the image, and is this thread's alone.
        unsafe {
            *out.add((y * width + x) as usize) = mean_of_nine(around(x, width), around(y, height), pixel)
        };
    }
}

/// One thread a pixel, with nine fetches from a texture, which clamps at the edges by itself.
///
/// # Safety
/// The texture and `out` both hold `width * height` floats.
#[kernel]
pub unsafe fn box_texture(image: Texture, out: *mut f32, width: u32, height: u32) {
    let UVec2 { x, y } = thread::index_2d();
    if x < width && y < height {
        let around = |at: u32| [at as f32 - 0.5, at as f32 + 0.5, at as f32 + 1.5];
        // SAFETY: the texture is live, and clamps by itself.
        let pixel = |x, y| unsafe { image.sample(x, y) };
        // SAFETY: the pixel is in the image, and is this thread's alone.
        unsafe { *out.add((y * width + x) as usize) = mean_of_nine(around(x), around(y), pixel) };
    }
}

/// One thread a strip four pixels wide and [`STRIP_ROWS`] high. Each row's sums serve three output rows,
/// and every load is issued before the first store.
///
/// # Safety
/// Both images hold `width * height` floats, and are aligned to 16 bytes.
#[kernel(max_threads = STRIP_THREADS)]
pub unsafe fn box_strips(image: *const f32, out: *mut f32, width: u32, height: u32) {
    let (x, top) = (thread::index_1d() * 4, thread::block_idx_y() * STRIP_ROWS);
    if x >= width {
        return;
    }
    let (left, right) = (x.max(1) - 1, (x + 4).min(width - 1));
    let mut sums = [Float4::default(); STRIP_ROWS as usize + 2];
    for (row, sum) in (0..).zip(&mut sums) {
        let y = ((top + row).max(1) - 1).min(height - 1);
        // SAFETY: the row is clamped to the image, and so is each column asked for.
        let at = |x: u32| unsafe { image.add((y * width + x) as usize) };
        // SAFETY: `x` and the width are multiples of four, so the vector is aligned and within its row.
        let (before, Float4([a, b, c, d]), after) = unsafe { (*at(left), load4(at(x).cast()), *at(right)) };
        *sum = Float4([before + (a + b), (a + b) + c, b + (c + d), (c + d) + after]);
    }
    for (y, [above, here, below]) in (top..).zip(sums.array_windows()) {
        if y < height {
            let mean = (*above + *here).zip(*below, |two, third| (two + third) * NINTH);
            // SAFETY: the four pixels are in the image, aligned, and this thread's alone.
            unsafe { store4(out.add((y * width + x) as usize).cast(), mean) };
        }
    }
}
