use cuda_std::{kernel, thread, warp};

/// Checks indexes and barriers, in a grid of 2×3×2 blocks of 8×4×2 threads. Each thread writes its number there.
///
/// # Safety
/// `numbers` has an element for each thread.
#[kernel]
pub unsafe fn check_threads(numbers: *mut u32) {
    same!(thread::grid_dim().to_array(), [2, 3, 2]);
    same!(thread::block_dim().to_array(), [8, 4, 2]);
    let place = thread::block_idx() * thread::block_dim() + thread::thread_idx();
    same!(thread::index_3d().to_array(), place.to_array());
    let number = thread::index();
    same!(thread::first(), number == 0);
    same!(warp::lane_id(), number % thread::warp_size());
    same!(thread::sync_threads_count(number % 4), 48);
    same!(thread::sync_threads_and(number % 64), 0);
    same!(thread::sync_threads_and(7), 1);
    same!(thread::sync_threads_or(number % 64), 1);
    same!(thread::sync_threads_or(0), 0);
    thread::nanosleep(10);
    unsafe { *numbers.add(number as usize) = number };
    thread::system_fence();
}
