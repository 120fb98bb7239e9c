use warpwatch_device::{kernel, shared_array, thread};

const STRIDE: u32 = match option_env!("STRIDE") {
    Some(digit) => (digit.as_bytes()[0] - b'0') as u32,
    None => 4,
};

#[kernel]
pub unsafe fn gather(x: &[f32], y: *mut f32) {
    let tile = shared_array![f32; 4096];
    let i = thread::thread_idx_x();
    unsafe {
        tile.set(i, x[i as usize]);
        thread::sync_threads();
        *y.add(i as usize) = tile.get(i * STRIDE);
    }
}

#[kernel]
pub unsafe fn only_checks(x: &[f32]) {
    core::hint::black_box(x[thread::thread_idx_x() as usize]);
}
