use core::mem::MaybeUninit;

use cuda_std::prelude::{Vec, kernel, thread};
use cuda_std::{address_space, shared};

const THREADS: usize = 64;

#[address_space(constant)]
static PRIMES: [u32; 4] = [2, 3, 5, 7];

#[address_space(shared)]
static mut OUTER: [MaybeUninit<u32>; THREADS] = [MaybeUninit::uninit(); THREADS];

#[inline(never)]
fn total(values: &[u32]) -> u32 {
    values.iter().sum()
}

/// Reaches each kind of memory by index, by a pointer that is chosen at run time, and from a function.
///
/// # Safety
/// Blocks have 64 threads and 256 bytes of dynamic shared memory. `ramp` holds the numbers from 0 to 63.
#[kernel]
pub unsafe fn check_memory(ramp: *const u32) {
    #[address_space(shared)]
    static mut INNER: [MaybeUninit<u16>; THREADS] = [MaybeUninit::uninit(); THREADS];
    let me = thread::thread_idx_x() as usize;
    let block = thread::block_idx_x();
    let other = THREADS - 1 - me;
    let dynamic = shared::dynamic_shared_mem::<u32>();
    unsafe {
        OUTER[me].write(me as u32 + block);
        INNER[me].write(2 * me as u16);
        *dynamic.add(me) = PRIMES[me % 4];
        thread::sync_threads();
        same!(OUTER[other].assume_init(), other as u32 + block);
        same!(INNER[other].assume_init() as usize, 2 * other);
        same!(*dynamic.add(other), [7, 5, 3, 2][me % 4]);

        let outer = (&raw const OUTER).cast::<u32>();
        let (chosen, offset) = if me.is_multiple_of(3) { (ramp, 0) } else { (outer, block) };
        same!(*chosen.add(other), other as u32 + offset);
        same!(total(core::slice::from_raw_parts(outer, me)), (0..me as u32).map(|i| i + block).sum::<u32>());
        same!(total(&PRIMES[..me % 5]), [0, 2, 5, 10, 17][me % 5]);
    }
    let on_heap: Vec<u32> = (0..me as u32 % 7).collect();
    same!(total(&on_heap), (0..me as u32 % 7).sum::<u32>());
}
