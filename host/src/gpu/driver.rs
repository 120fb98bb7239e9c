//! Defines the driver's symbols as forwarders to `libcuda.so.1`, so that warpwatch links with no toolkit and
//! starts with no driver.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use cust::error::CudaError;
use cust::sys::CUresult;
use libloading::Library;

use crate::error::{Error, Result};

// SAFETY: the driver's initialisers have no preconditions.
static DRIVER: LazyLock<Result<Library, libloading::Error>> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") });

const NOT_INITIALIZED: u32 = 3;
const UNKNOWN: u32 = 999;

thread_local! {
    /// The code of this thread's last failed call, which cust may have no name for.
    static LAST_FAILURE: Cell<u32> = const { Cell::new(UNKNOWN) };
}

pub(super) fn is_installed() -> bool {
    DRIVER.is_ok()
}

/// cust reads a result as an enum from CUDA 11.4, for which a newer code would be undefined behaviour.
fn for_cust(code: u32) -> u32 {
    if code != 0 {
        LAST_FAILURE.set(code);
    }
    match code {
        0..=8 | 100 | 101 | 200..=202 | 205..=220 | 300..=304 | 400 | 500 | 600 => code,
        700..=705 | 708..=719 | 800 | 801 => code,
        _ => UNKNOWN,
    }
}

/// Any pointer or handle. Forwarding needs only each argument's size.
type P = *mut c_void;

macro_rules! forward {
    ($($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $type),*) -> u32 {
            type Signature = unsafe extern "C" fn($($type),*) -> u32;
            // SAFETY: the signature is the driver's own for this symbol.
            static REAL: LazyLock<Option<Signature>> =
                LazyLock::new(|| unsafe { Some(*DRIVER.as_ref().ok()?.get(stringify!($name)).ok()?) });
            // SAFETY: the caller keeps the driver's contract.
            for_cust(REAL.map_or(NOT_INITIALIZED, |real| unsafe { real($($arg),*) }))
        }
    )*};
}

forward! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: P);
    cuGetErrorName(code: u32, name: *mut *const c_char);
    cuGetErrorString(code: u32, text: *mut *const c_char);
    cuDeviceGet(device: P, ordinal: c_int);
    cuDeviceGetCount(count: P);
    cuDeviceGetName(name: P, len: c_int, device: c_int);
    cuDeviceGetUuid(uuid: P, device: c_int);
    cuDeviceGetAttribute(value: P, attribute: c_uint, device: c_int);
    cuDeviceTotalMem_v2(bytes: P, device: c_int);
    cuDevicePrimaryCtxRetain(context: P, device: c_int);
    cuDevicePrimaryCtxRelease_v2(device: c_int);
    cuDevicePrimaryCtxSetFlags_v2(device: c_int, flags: c_uint);
    cuCtxCreate_v2(context: P, flags: c_uint, device: c_int);
    cuCtxDestroy_v2(context: P);
    cuCtxPushCurrent_v2(context: P);
    cuCtxPopCurrent_v2(context: P);
    cuCtxSetCurrent(context: P);
    cuCtxGetDevice(device: P);
    cuCtxSynchronize();
    cuModuleLoadDataEx(module: P, image: P, count: c_uint, options: P, values: P);
    cuModuleLoad(module: P, path: P);
    cuModuleUnload(module: P);
    cuModuleGetFunction(function: P, module: P, name: P);
    cuModuleGetGlobal_v2(address: P, bytes: P, module: P, name: P);
    cuLinkCreate_v2(count: c_uint, options: P, values: P, state: P);
    cuLinkAddData_v2(state: P, kind: c_uint, data: P, size: usize, name: P, count: c_uint, options: P, values: P);
    cuLinkComplete(state: P, cubin: P, size: P);
    cuLinkDestroy(state: P);
    cuFuncGetAttribute(value: P, attribute: c_uint, function: P);
    cuFuncSetAttribute(function: P, attribute: c_uint, value: c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: P, function: P, threads: c_int, shared: usize);
    cuLaunchKernel(
        function: P, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint,
        shared: c_uint, stream: P, params: P, extra: P
    );
    cuMemAlloc_v2(address: P, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(pointer: P, bytes: usize, flags: c_uint);
    cuMemHostGetDevicePointer_v2(address: P, pointer: P, flags: c_uint);
    cuMemFreeHost(pointer: P);
    cuMemcpyHtoD_v2(to: u64, from: P, bytes: usize);
    cuMemcpyDtoH_v2(to: P, from: u64, bytes: usize);
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: P);
    cuMemcpy2DUnaligned_v2(copy: P);
    cuMemsetD8_v2(to: u64, byte: u8, count: usize);
    cuArray3DCreate_v2(array: P, shape: P);
    cuArrayDestroy(array: P);
    cuTexObjectCreate(texture: P, resource: P, sampling: P, view: P);
    cuTexObjectDestroy(texture: u64);
    cuStreamCreateWithPriority(stream: P, flags: c_uint, priority: c_int);
    cuStreamDestroy_v2(stream: P);
    cuStreamSynchronize(stream: P);
    cuStreamBeginCapture_v2(stream: P, mode: c_uint);
    cuStreamEndCapture(stream: P, graph: P);
    cuGraphGetNodes(graph: P, nodes: P, count: P);
    cuGraphDestroy(graph: P);
    cuGraphInstantiateWithFlags(executable: P, graph: P, flags: u64);
    cuGraphUpload(executable: P, stream: P);
    cuGraphLaunch(executable: P, stream: P);
    cuGraphExecDestroy(executable: P);
    cuProfilerStart();
    cuProfilerStop();
}

/// Turns a driver call's result into ours, saying what was being done.
pub(super) trait Doing<T> {
    fn doing(self, action: &str) -> Result<T>;
}

impl Doing<()> for CUresult {
    fn doing(self, action: &str) -> Result<()> {
        if self == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(last_failure(action)) }
    }
}

impl<T> Doing<T> for Result<T, CudaError> {
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|_| last_failure(action))
    }
}

fn last_failure(action: &str) -> Error {
    let code = LAST_FAILURE.get();
    let ask = |question: unsafe extern "C" fn(u32, *mut *const c_char) -> u32| {
        let mut text = std::ptr::null();
        // SAFETY: on success the driver points `text` at a static string.
        unsafe { (question(code, &mut text) == 0).then(|| CStr::from_ptr(text).to_string_lossy()) }
    };
    let (text, name) = (ask(cuGetErrorString), ask(cuGetErrorName));
    Error::Gpu(format!(
        "{action}: {} ({})",
        text.unwrap_or_default(),
        name.unwrap_or(format!("error {code}").into())
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_that_cust_lacks_is_kept_aside() {
        assert_eq!((for_cust(700), for_cust(225), for_cust(0)), (700, UNKNOWN, 0));
        assert_eq!(LAST_FAILURE.get(), 225);
    }
}
