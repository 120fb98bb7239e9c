//! The management library.

use std::ffi::{CStr, c_char};

use crate::script::setting;
use crate::sm_clock::MHZ;
use crate::state::{Handle, succeed};

const NOT_SUPPORTED: u32 = 3;
const NOT_FOUND: u32 = 6;
const INSUFFICIENT_SIZE: u32 = 7;

type Process = [u64; 3];

succeed!(nvmlInit_v2 nvmlInitWithFlags nvmlShutdown nvmlDeviceGetHandleByUUID);

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetHandleByPciBusId_v2(address: *const c_char) -> u32 {
    // SAFETY: the caller gives a terminated string.
    if unsafe { CStr::from_ptr(address) } == c"00000000:00:00.0" { 0 } else { NOT_FOUND }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMaxClockInfo(_card: Handle, _clock: u32, mhz: &mut u32) -> u32 {
    *mhz = setting("GPU_MOST_MHZ", MHZ) as u32;
    if *mhz == 0 { NOT_SUPPORTED } else { 0 }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMPSComputeRunningProcesses_v3(
    _card: Handle,
    count: &mut u32,
    clients: *mut Process,
) -> u32 {
    let room = std::mem::replace(count, setting("GPU_MPS_CLIENTS", 0) as u32);
    if room < *count {
        return INSUFFICIENT_SIZE;
    }
    for at in 0..*count as usize {
        // SAFETY: the caller has room for this many.
        unsafe { clients.add(at).write(Process::default()) };
    }
    0
}
