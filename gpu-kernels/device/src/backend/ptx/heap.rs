//! `Box` and `Vec` live on CUDA's device heap, which holds 8 MB unless the host raises its limit.

use core::alloc::{GlobalAlloc, Layout};
use core::arch::nvptx;

/// What `malloc` guarantees. A request for more fails.
const ALIGNMENT: usize = 16;

struct DeviceHeap;

#[global_allocator]
static HEAP: DeviceHeap = DeviceHeap;

unsafe impl GlobalAlloc for DeviceHeap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() > ALIGNMENT {
            core::ptr::null_mut()
        } else {
            unsafe { nvptx::malloc(layout.size()) }.cast()
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        unsafe { nvptx::free(block.cast()) }
    }
}
