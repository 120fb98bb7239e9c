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
    documented_calls_link();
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

/// The docs' programs call these, which warpwatch itself doesn't, and have no libcuda to link against.
fn documented_calls_link() {
    black_box(cust::quick_init as *const ());
    black_box(cust::module::Module::from_file::<&str> as *const ());
}
