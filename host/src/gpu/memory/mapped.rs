//! Host memory that kernels can reach.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};

use cust::sys;

use crate::base::error::Result;
use crate::gpu::driver::Context;

/// Pinned, and freed on drop. It starts with any contents.
pub(crate) struct Mapped {
    host: *mut c_void,
    pub device_address: u64,
}

impl Mapped {
    pub fn new(len: usize) -> Result<Self> {
        let mut host = std::ptr::null_mut();
        // SAFETY: the driver writes one pointer.
        unsafe { sys::cuMemHostAlloc(&mut host, len, sys::CU_MEMHOSTALLOC_DEVICEMAP) }
            .context("allocating host memory")?;
        let mut mapped = Self { host, device_address: 0 };
        // SAFETY: this maps what has just been allocated.
        unsafe { sys::cuMemHostGetDevicePointer_v2(&mut mapped.device_address, host, 0) }
            .context("mapping host memory")?;
        Ok(mapped)
    }

    /// Pinned memory can't be swapped out, so taking the last of it would have the system end some process.
    pub fn if_host_has_room(len: usize) -> Option<Self> {
        let figures = std::fs::read_to_string("/proc/meminfo").ok()?;
        let kib = figures.split_whitespace().skip_while(|&word| word != "MemAvailable:").nth(1)?;
        (len <= kib.parse::<usize>().ok()? * 1024 / 2).then(|| Self::new(len).ok())?
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and the driver waits for the work that uses it.
        unsafe { sys::cuMemFreeHost(self.host) };
    }
}

/// A counter that a running kernel can read.
pub(crate) struct SharedCounter(Mapped);

impl SharedCounter {
    pub fn new() -> Result<Self> {
        let counter = Self(Mapped::new(size_of::<u64>())?);
        counter.value().store(0, Ordering::SeqCst);
        Ok(counter)
    }

    pub fn device_address(&self) -> u64 {
        self.0.device_address
    }

    pub fn value(&self) -> &AtomicU64 {
        // SAFETY: the allocation is aligned, lives as long as `self`, and is only ever accessed through this.
        unsafe { AtomicU64::from_ptr(self.0.host.cast()) }
    }
}
