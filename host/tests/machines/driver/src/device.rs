//! What the GPU is, and its one context.

use std::ffi::c_char;
use std::fs::File;

use crate::host_clock;
use crate::memory::total_bytes;
use crate::script::{cuda_version, log, setting};
use crate::sm_clock::MHZ;
use crate::state::{CONTEXTS, Code, Handle, current_context, give, giving, status, succeed};

const PRIMARY_CONTEXT: Handle = 1;

succeed!(cuInit cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxSetFlags_v2 cuProfilerStart cuProfilerStop);

give! {
    cuDeviceGetCount: i32 = 1;
    cuDeviceGet: i32 = 0;
    cuDriverGetVersion: i32 = cuda_version() as i32;
    cuDeviceTotalMem_v2: u64 = total_bytes();
    cuDeviceGetName: [u8; 13] = *b"Scripted GPU\0";
    cuDeviceGetUuid: [u8; 16] = [0xaa; 16];
    cuDeviceGetUuid_v2: [u8; 16] = [if setting("GPU_MIG", 0) == 0 { 0xaa } else { 0xbb }; 16];
    cuCtxGetCurrent: Handle = current_context();
    cuCtxGetLimit: usize = 0;
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(code: u32, name: &mut *const c_char) -> u32 {
    let is_fault = code == Code::IllegalAddress as u32;
    *name = if is_fault { c"CUDA_ERROR_ILLEGAL_ADDRESS" } else { c"SCRIPTED" }.as_ptr();
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(_code: u32, text: &mut *const c_char) -> u32 {
    *text = c"the script refused".as_ptr();
    0
}

/// `GPU_ATTRIBUTE_13` replaces attribute 13, and so on.
#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: &mut i32, which: u32) -> u32 {
    if which > if cuda_version() < 12030 { 119 } else { 133 } {
        return Code::InvalidValue as u32;
    }
    let usual = match which {
        13 => MHZ * 1000, // The clock in kHz.
        16 => 4,          // SMs.
        36 => 2_619_000,  // The memory's clock.
        37 => 5120,       // The bus's width.
        38 => 1 << 20,    // L2.
        75 => 9,          // The compute capability's major part.
        81 => 233_472,    // Shared memory for an SM,
        97 => 232_448,    // and for a block.
        _ => 0,
    };
    *value = setting(&format!("GPU_ATTRIBUTE_{which}"), usual) as i32;
    0
}

/// Only one process at a time has a context if `GPU_LOCK` names a file.
#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: &mut Handle) -> u32 {
    *context = PRIMARY_CONTEXT;
    let Some(path) = std::env::var_os("GPU_LOCK") else { return 0 };
    let lock = File::create(path).unwrap();
    status(lock.try_lock().map(|()| std::mem::forget(lock)).map_err(|_| Code::DeviceUnavailable))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v2() -> u32 {
    log("second context");
    Code::DeviceUnavailable as u32
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: &mut i32) -> u32 {
    giving(device, |_| Ok(0))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> u32 {
    host_clock::script_this_thread();
    CONTEXTS.with_borrow_mut(|stack| stack.push(context));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: &mut Handle) -> u32 {
    status(CONTEXTS.with_borrow_mut(Vec::pop).map(|popped| *context = popped).ok_or(Code::InvalidContext))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> u32 {
    CONTEXTS.with_borrow_mut(Vec::pop);
    if context == 0 { 0 } else { cuCtxPushCurrent_v2(context) }
}
