//! Reads a call of the driver from the parameters that CUPTI shows of it.

use std::ffi::{CStr, c_char, c_void};

use super::stream_order::{Ordering, Point};

/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`.
const PROGRAMMATIC: u32 = 6;

/// One piece of work that the driver was asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Enqueued {
    /// `sizes` has the grid and then the block.
    Kernel {
        symbol: String,
        sizes: [u32; 6],
    },
    Copy,
    Fill,
    /// One of the function's own, whose launches aren't seen.
    Graph,
}

/// The start of `CUpti_CallbackData`.
#[repr(C)]
pub(super) struct CallbackData {
    pub site: u32,
    function_name: *const c_char,
    params: *mut c_void,
    return_value: *const c_void,
    symbol_name: *const c_char,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Geometry {
    pub sizes: [u32; 6],
    pub shared_bytes: u32,
    pub stream: u64,
}

/// The start of `cuLaunchKernel_params`, and of the cooperative launch's.
#[repr(C)]
struct LaunchParams {
    function: u64,
    geometry: Geometry,
    args: *const *const u8,
}

/// The start of `cuLaunchKernelEx_params`.
#[repr(C)]
struct LaunchExParams {
    config: *const Config,
    function: u64,
    args: *const *const u8,
}

/// `CUlaunchConfig`.
#[repr(C)]
struct Config {
    geometry: Geometry,
    /// Each has its id, padding and its value.
    attributes: *const [u32; 18],
    count: u32,
}

pub(super) enum ApiCall<'a> {
    Launch(LaunchCall<'a>),
    Other {
        work: Enqueued,
        /// The address that it writes, where that is a parameter.
        destination: Option<u64>,
        ordering: Option<Ordering>,
    },
    Ordering(Ordering),
}

pub(super) struct LaunchCall<'a> {
    /// A `CUfunction` or a `CUkernel`. The driver launches what stands here once the callback has returned.
    pub handle: &'a mut u64,
    pub symbol: &'a CStr,
    pub geometry: Geometry,
    pub is_programmatic: bool,
    /// Null if the arguments come packed, as cuBLAS's do.
    args: *const *const u8,
}

impl<'a> ApiCall<'a> {
    /// # Safety
    /// `call` names a function of the driver that is being entered, and points to its parameters.
    pub unsafe fn read(call: &'a CallbackData) -> Option<Self> {
        // SAFETY: passed on from the caller. Each function's parameters are read as CUPTI declares them.
        unsafe {
            let name = CStr::from_ptr(call.function_name).to_str().ok()?;
            let other = |work, ordering| {
                let is_in_a_struct = ["2D", "3D", "Batch"].iter().any(|word| name.contains(word));
                let destination = call.params.cast::<u64>().as_ref().copied().filter(|_| !is_in_a_struct);
                Some(Self::Other { work, destination, ordering })
            };
            let (handle, geometry, args, is_programmatic) = match name.trim_end_matches("_ptsz") {
                "cuLaunchKernel" | "cuLaunchCooperativeKernel" => {
                    let params = call.params.cast::<LaunchParams>().as_mut()?;
                    (&mut params.function, params.geometry, params.args, false)
                }
                "cuLaunchKernelEx" => {
                    let params = call.params.cast::<LaunchExParams>().as_mut()?;
                    let config = params.config.as_ref()?;
                    let is_programmatic = (0..config.count as usize)
                        .map(|at| config.attributes.add(at).cast::<u32>())
                        .any(|attribute| *attribute == PROGRAMMATIC && *attribute.add(2) != 0);
                    (&mut params.function, config.geometry, params.args, is_programmatic)
                }
                "cuGraphLaunch" => {
                    // A graph may hold any wait.
                    let ordering = Some(Ordering::Unknown);
                    return Some(Self::Other { work: Enqueued::Graph, destination: None, ordering });
                }
                name if name.starts_with("cuMemcpy") => {
                    return other(Enqueued::Copy, Some(copy_ordering(name, call.params.cast())));
                }
                _ if name.starts_with("cuMemset") => return other(Enqueued::Fill, None),
                name => return ordering(name, call.params.cast()).map(Self::Ordering),
            };
            let symbol = if call.symbol_name.is_null() { c"" } else { CStr::from_ptr(call.symbol_name) };
            Some(Self::Launch(LaunchCall { handle, symbol, geometry, is_programmatic, args }))
        }
    }
}

/// # Safety
/// `params` are those of the function `name`.
unsafe fn copy_ordering(name: &str, params: *const u64) -> Ordering {
    // SAFETY: it follows the destination, the source and the size, or one struct that holds them.
    let stream = |at| unsafe { params.add(at).read() };
    // With pageable memory, the host may wait for the stream.
    let may_wait = |at| Ordering::Waits { waiter: Point::Host, awaited: Point::Stream(stream(at)) };
    match name {
        "cuMemcpyDtoDAsync_v2" => Ordering::Work(stream(3)),
        "cuMemcpyAsync" | "cuMemcpyHtoDAsync_v2" | "cuMemcpyDtoHAsync_v2" => may_wait(3),
        "cuMemcpy2DAsync_v2" | "cuMemcpy3DAsync_v2" => may_wait(1),
        _ => Ordering::Unknown,
    }
}

/// # Safety
/// `params` are those of the function `name`.
unsafe fn ordering(name: &str, params: *const u64) -> Option<Ordering> {
    // SAFETY: each of the functions that it is used for starts with that many handles.
    let handle = |at| unsafe { params.add(at).read() };
    let (waiter, awaited) = match name {
        "cuEventRecord" | "cuEventRecordWithFlags" => (Point::Event(handle(0)), Point::Stream(handle(1))),
        "cuStreamWaitEvent" => (Point::Stream(handle(0)), Point::Event(handle(1))),
        "cuStreamSynchronize" | "cuStreamQuery" => (Point::Host, Point::Stream(handle(0))),
        "cuEventSynchronize" | "cuEventQuery" => (Point::Host, Point::Event(handle(0))),
        _ if name.starts_with("cuStreamDestroy") => return Some(Ordering::StreamDestroyed(handle(0))),
        _ => {
            let words = ["Synchronize", "Wait", "Free", "HostFunc", "Callback", "BatchMemOp"];
            return words.iter().any(|word| name.contains(word)).then_some(Ordering::Unknown);
        }
    };
    Some(Ordering::Waits { waiter, awaited })
}

impl LaunchCall<'_> {
    /// # Safety
    /// These are the sizes of the kernel's parameters.
    pub unsafe fn args(&self, sizes: &[usize]) -> Option<Vec<Vec<u8>>> {
        // SAFETY: the launch points at one value for each parameter.
        let arg =
            |(at, &size)| unsafe { std::slice::from_raw_parts(self.args.add(at).read(), size).to_vec() };
        (sizes.is_empty() || !self.args.is_null()).then(|| sizes.iter().enumerate().map(arg).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;
    use std::ptr::null;

    use super::*;

    fn call(function: &CStr, params: *mut c_void) -> CallbackData {
        let symbol_name = c"scale".as_ptr();
        CallbackData { site: 0, function_name: function.as_ptr(), params, return_value: null(), symbol_name }
    }

    #[test]
    fn each_kind_of_launch_is_read_and_can_be_given_another_kernel() {
        assert_eq!([offset_of!(LaunchParams, args), offset_of!(Config, count)], [48, 48]);
        let geometry = Geometry { sizes: [8, 2, 1, 256, 1, 1], shared_bytes: 64, stream: 2 };
        let arg = [7u8; 4];
        let args = [arg.as_ptr()];
        let mut attribute = [0; 18];
        attribute[..3].copy_from_slice(&[PROGRAMMATIC, 0, 1]);
        let config = Config { geometry, attributes: &raw const attribute, count: 1 };
        let mut plain = LaunchParams { function: 1, geometry, args: args.as_ptr() };
        let mut extended = LaunchExParams { config: &raw const config, function: 1, args: args.as_ptr() };
        let calls = [
            (call(c"cuLaunchKernel", (&raw mut plain).cast()), false),
            (call(c"cuLaunchCooperativeKernel_ptsz", (&raw mut plain).cast()), false),
            (call(c"cuLaunchKernelEx_ptsz", (&raw mut extended).cast()), true),
        ];
        for (call, is_programmatic) in &calls {
            // SAFETY: each launch is given its own kind of parameters.
            let Some(ApiCall::Launch(launch)) = (unsafe { ApiCall::read(call) }) else { panic!("no launch") };
            assert_eq!((launch.symbol, launch.geometry.sizes), (c"scale", geometry.sizes));
            assert_eq!(launch.is_programmatic, *is_programmatic);
            // SAFETY: it has that one argument.
            assert_eq!(unsafe { launch.args(&[4]) }, Some(vec![arg.to_vec()]));
            *launch.handle += 1;
        }
        assert_eq!([plain.function, extended.function], [3, 2]);
    }

    #[test]
    fn an_event_waits_for_the_stream_that_records_it() {
        let mut params = [1u64, 2];
        let mut read = |function| {
            let call = call(function, params.as_mut_ptr().cast());
            // SAFETY: each of these has at most two handles.
            match unsafe { ApiCall::read(&call) } {
                Some(ApiCall::Ordering(ordering)) => Some(ordering),
                _ => None,
            }
        };
        let waits = |waiter, awaited| Some(Ordering::Waits { waiter, awaited });
        assert_eq!(read(c"cuEventRecord_ptsz"), waits(Point::Event(1), Point::Stream(2)));
        assert_eq!(read(c"cuStreamWaitEvent"), waits(Point::Stream(1), Point::Event(2)));
        assert_eq!(read(c"cuCtxSynchronize_v2"), Some(Ordering::Unknown));
        assert_eq!(read(c"cuEventDestroy_v2"), None);
    }

    #[test]
    fn a_copy_has_a_destination_and_a_stream_only_where_those_are_parameters() {
        let mut params = [0x1000u64, 0x2000, 64, 7];
        let mut read = |function| {
            let call = call(function, params.as_mut_ptr().cast());
            // SAFETY: each of these has at most four words.
            match unsafe { ApiCall::read(&call) } {
                Some(ApiCall::Other { work: Enqueued::Copy, destination, ordering }) => {
                    Some((destination, ordering?))
                }
                _ => None,
            }
        };
        let waits = |stream| Ordering::Waits { waiter: Point::Host, awaited: Point::Stream(stream) };
        assert_eq!(read(c"cuMemcpyDtoDAsync_v2_ptsz"), Some((Some(0x1000), Ordering::Work(7))));
        assert_eq!(read(c"cuMemcpyDtoHAsync_v2"), Some((Some(0x1000), waits(7))));
        assert_eq!(read(c"cuMemcpy2DAsync_v2"), Some((None, waits(0x2000))));
        assert_eq!(read(c"cuMemcpyBatchAsync"), Some((None, Ordering::Unknown)));
        assert_eq!(read(c"cuCtxGetCurrent"), None);
    }
}
