//! What a program sees of the driver once it depends on warpwatch. `driver.c` must be the driver.

use std::hint::black_box;

use cust::sys;

// cust's declarations return an enum, which can't hold a newer code.
unsafe extern "C" {
    safe fn cuInit(flags: u32) -> u32;
    fn cuLaunchKernel(
        function: usize,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        shared: u32,
        stream: usize,
        params: usize,
        extra: usize,
    ) -> u32;
}

pub fn check() {
    released_symbols_link();
    codes_arrive_unchanged();

    // SAFETY: the mock only reads its arguments as numbers.
    let digits = unsafe { cuLaunchKernel(1, 2, 3, 1, 3, 2, 1, 0, 3, 1, 2) };
    assert_eq!(Ok(digits), u32::from_str_radix("12313210312", 4));
    // SAFETY: the mock lacks this function, so nothing runs.
    assert_eq!(unsafe { sys::cuProfilerStart() }, sys::CUresult::CUDA_ERROR_NOT_FOUND);

    // warpwatch's own calls keep the code too, and leave the program's as they were.
    let error = warpwatch::Bench::new("bench").kernel("kernel", |_| Ok(())).run().unwrap_err();
    assert_eq!(error.driver_code(), Some(914), "{error}");
    codes_arrive_unchanged();
}

fn codes_arrive_unchanged() {
    for code in 900..=910 {
        // SAFETY: the mock returns its argument, which cust's enum has.
        assert_eq!(unsafe { sys::cuInit(code) } as u32, code);
    }
    // LTO merges this declaration with cust's, and would take the result to lie within that enum.
    let init: extern "C" fn(u32) -> u32 = black_box(cuInit);
    for code in [0, 225, 914, 999, 1234] {
        assert_eq!(init(code), code);
    }
}

/// A program could call these with no libcuda to link against, so it must still be able to.
fn released_symbols_link() {
    macro_rules! link {
        ($($name:ident)*) => { $(black_box(sys::$name as *const ());)* };
    }
    link! {
        cuInit cuDriverGetVersion cuGetErrorName cuGetErrorString cuDeviceGet cuDeviceGetCount
        cuDeviceGetName cuDeviceGetUuid cuDeviceGetAttribute cuDeviceTotalMem_v2 cuDevicePrimaryCtxRetain
        cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxSetFlags_v2 cuCtxCreate_v2 cuCtxDestroy_v2
        cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 cuCtxSetCurrent cuCtxGetDevice cuCtxSynchronize
        cuModuleLoadDataEx cuModuleLoad cuModuleUnload cuModuleGetFunction cuModuleGetGlobal_v2
        cuLinkCreate_v2 cuLinkAddData_v2 cuLinkComplete cuLinkDestroy cuFuncGetAttribute cuFuncSetAttribute
        cuOccupancyMaxActiveBlocksPerMultiprocessor cuLaunchKernel cuMemAlloc_v2 cuMemFree_v2
        cuMemHostAlloc cuMemHostGetDevicePointer_v2 cuMemFreeHost cuMemcpyHtoD_v2 cuMemcpyDtoH_v2
        cuMemcpyDtoDAsync_v2 cuMemcpy2DUnaligned_v2 cuMemsetD8_v2 cuArray3DCreate_v2 cuArrayDestroy
        cuTexObjectCreate cuTexObjectDestroy cuStreamCreateWithPriority cuStreamDestroy_v2
        cuStreamSynchronize cuStreamBeginCapture_v2 cuStreamEndCapture cuGraphGetNodes cuGraphDestroy
        cuGraphInstantiateWithFlags cuGraphUpload cuGraphLaunch cuGraphExecDestroy cuProfilerStart
        cuProfilerStop
    }
}
