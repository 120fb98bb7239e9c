//! A program that uses warpwatch as a library: its context, its arrays and its launches.

use std::collections::BTreeSet;
use std::ptr::from_ref;

use cust::error::{CudaError, CudaResult};
use cust::prelude::*;
use cust::sys;
use warpwatch::Gpu;

pub const PTX: &str = include_str!("kernels.ptx");
/// The floats in an array. They end short of a granule, so that the next allocation never starts at their end.
pub const LEN: u32 = 500;
/// The scripted clock.
pub const CYCLES_PER_US: u32 = 1980;

pub struct Program {
    pub gpu: Gpu,
    pub module: Module,
    _context: Context,
}

impl Program {
    pub fn start() -> Self {
        let context = cust::quick_init().unwrap();
        Self {
            gpu: Gpu::new(&context).unwrap(),
            module: Module::from_ptx(PTX, &[]).unwrap(),
            _context: context,
        }
    }

    /// Doubles `x` into `y`, in 20 µs.
    pub fn doubling(&self, x: &DeviceSlice<f32>, y: &DeviceSlice<f32>) -> Scale {
        let function = self.module.get_function("scale").unwrap().to_raw();
        Scale {
            function,
            x: address(x),
            y: address(y),
            len: x.len() as u32,
            step: 1,
            factor: 2.0,
            us: 20,
            overlaps: false,
        }
    }
}

/// A launch of `scale`.
#[derive(Clone, Copy)]
pub struct Scale {
    pub function: sys::CUfunction,
    pub x: u64,
    pub y: u64,
    pub len: u32,
    pub step: u32,
    pub factor: f32,
    pub us: u32,
    /// It has a programmatic dependency on the launch before it.
    pub overlaps: bool,
}

const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

/// `CUlaunchConfig`.
#[repr(C)]
struct Config<'a> {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: sys::CUstream,
    attributes: &'a [u32; 18],
    count: u32,
}

impl Scale {
    pub fn launch(&self, stream: sys::CUstream) -> CudaResult<()> {
        fn arg<T>(value: &T) -> u64 {
            from_ref(value) as u64
        }
        let cycles = self.us * CYCLES_PER_US;
        let args =
            [arg(&self.x), arg(&self.y), arg(&self.len), arg(&self.step), arg(&self.factor), arg(&cycles)];
        let mut attribute = [0; 18];
        attribute[..3].copy_from_slice(&[PROGRAMMATIC_STREAM_SERIALIZATION, 0, self.overlaps.into()]);
        let grid = [self.len.div_ceil(256).max(1), 1, 1];
        let config =
            Config { grid, block: [256, 1, 1], shared_bytes: 0, stream, attributes: &attribute, count: 1 };
        driver("cuLaunchKernelEx", &[arg(&config), self.function as u64, arg(&args)])
    }

    pub fn closure(self) -> impl FnMut(&Stream) -> CudaResult<()> {
        move |stream| self.launch(stream.as_inner())
    }
}

/// Calls the driver as a framework does, through a symbol of its own. Each argument is a word.
pub fn driver(name: &str, args: &[u64]) -> CudaResult<()> {
    let arg = |at: usize| args.get(at).copied().unwrap_or(0);
    // SAFETY: the driver is loaded already, and a function ignores the registers that it has no parameter for.
    let code = unsafe {
        let library = libloading::Library::new("libcuda.so.1").unwrap();
        library.get::<extern "C" fn(u64, u64, u64, u64) -> u32>(name).unwrap()(arg(0), arg(1), arg(2), arg(3))
    };
    if code == 0 { Ok(()) } else { Err(CudaError::UnknownError) }
}

pub fn free_bytes() -> u64 {
    let mut free_and_total = [0u64; 2];
    let first = free_and_total.as_mut_ptr() as u64;
    driver("cuMemGetInfo_v2", &[first, first + 8]).unwrap();
    free_and_total[0]
}

pub fn address(array: &DeviceSlice<f32>) -> u64 {
    array.as_device_ptr().as_raw()
}

/// `first`, and then one more in each element.
pub fn ramp(first: f32, len: u32) -> Vec<f32> {
    (0..len).map(|at| first + at as f32).collect()
}

pub fn floats(first: f32) -> DeviceBuffer<f32> {
    DeviceBuffer::from_slice(&ramp(first, LEN)).unwrap()
}

#[track_caller]
pub fn assert_untouched(array: &DeviceSlice<f32>, first: f32) {
    let now = array.as_host_vec().unwrap();
    let changed = now.iter().zip(ramp(first, now.len() as u32)).position(|(now, was)| *now != was);
    assert_eq!(changed.map(|at| (at, now[at])), None, "an element has changed");
}

/// A launch of `scale` that has run.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ran {
    pub x: u64,
    pub y: u64,
    pub function: u64,
}

/// The different launches that ran during `act`.
pub fn launches_during(act: impl FnOnce()) -> BTreeSet<Ran> {
    let log = std::env::var_os("GPU_LOG").unwrap();
    std::fs::write(&log, "").unwrap();
    act();
    let read = |line: &str| {
        let mut numbers = line.strip_prefix("scale ")?.split(' ').map(|word| word.parse().unwrap());
        Some(Ran { x: numbers.next()?, y: numbers.next()?, function: numbers.next()? })
    };
    std::fs::read_to_string(log).unwrap().lines().filter_map(read).collect()
}
