//! Lists what a function launches, through CUPTI's callbacks. Nothing else sees the launches of an eager call.
//!
//! PyTorch brings CUPTI with it. There can be one subscriber at a time, so under a profiler there is no list.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, PoisonError};

use libloading::os::unix::{Library, RTLD_LAZY};

const LIBRARIES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];
const RTLD_NOLOAD: i32 = 4;
const DOMAIN_DRIVER_API: u32 = 1;
const API_ENTER: u32 = 0;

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
}

/// The start of `CUpti_CallbackData`.
#[repr(C)]
struct CallbackData {
    site: u32,
    function_name: *const c_char,
    params: *const c_void,
    return_value: *const c_void,
    symbol_name: *const c_char,
}

/// The start of `cuLaunchKernel_params`, and of the cooperative launch's.
#[repr(C)]
struct LaunchParams {
    function: *const c_void,
    sizes: [u32; 6],
}

type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const CallbackData);

struct Cupti {
    subscribe: unsafe extern "C" fn(*mut *mut c_void, Callback, *mut c_void) -> u32,
    enable_domain: unsafe extern "C" fn(u32, *mut c_void, u32) -> u32,
    unsubscribe: unsafe extern "C" fn(*mut c_void) -> u32,
    _library: Library,
}

static CUPTI: LazyLock<Option<Cupti>> = LazyLock::new(Cupti::open);
/// Any thread may launch, as PyTorch's backward pass does from one of its own.
static LOG: Mutex<Vec<(Enqueued, u64)>> = Mutex::new(Vec::new());

impl Cupti {
    /// One that is loaded already comes first, since two can't share a process.
    fn open() -> Option<Self> {
        // SAFETY: CUPTI's initialisers have no preconditions, and these are its own signatures.
        unsafe {
            let open = |flags| LIBRARIES.iter().find_map(|name| Library::open(Some(*name), flags).ok());
            let library = open(RTLD_LAZY | RTLD_NOLOAD).or_else(|| open(RTLD_LAZY))?;
            Some(Self {
                subscribe: *library.get("cuptiSubscribe").ok()?,
                enable_domain: *library.get("cuptiEnableDomain").ok()?,
                unsubscribe: *library.get("cuptiUnsubscribe").ok()?,
                _library: library,
            })
        }
    }
}

pub(crate) struct LaunchLog {
    cupti: &'static Cupti,
    subscriber: *mut c_void,
}

impl LaunchLog {
    /// None if there is no CUPTI, or it is in use.
    pub fn begin() -> Option<Self> {
        let cupti = CUPTI.as_ref()?;
        let mut subscriber = null_mut();
        // SAFETY: the callback has CUPTI's signature, and needs no data of its own.
        if unsafe { (cupti.subscribe)(&mut subscriber, note, null_mut()) } != 0 {
            return None;
        }
        let log = Self { cupti, subscriber };
        // SAFETY: the subscriber is live.
        (unsafe { (cupti.enable_domain)(1, subscriber, DOMAIN_DRIVER_API) } == 0).then_some(log)
    }

    /// Lists what is enqueued during `act`, with each kernel's handle. The list is sorted, since threads may take turns
    /// in any order.
    pub fn during<T>(&self, list: &mut Vec<(Enqueued, u64)>, act: impl FnOnce() -> T) -> T {
        let take = || std::mem::take(&mut *LOG.lock().unwrap_or_else(PoisonError::into_inner));
        take();
        let acted = act();
        *list = take();
        list.sort();
        acted
    }
}

impl Drop for LaunchLog {
    fn drop(&mut self) {
        // SAFETY: this owns the subscriber.
        unsafe { (self.cupti.unsubscribe)(self.subscriber) };
    }
}

/// # Safety
/// `data` is CUPTI's, for a call of the driver's API.
unsafe extern "C" fn note(_: *mut c_void, _domain: u32, _id: u32, data: *const CallbackData) {
    // SAFETY: passed on from the caller.
    if let Some(enqueued) = unsafe { Enqueued::by(&*data) } {
        LOG.lock().unwrap_or_else(PoisonError::into_inner).push(enqueued);
    }
}

impl Enqueued {
    /// # Safety
    /// `call` names a function of the driver, and points to its parameters.
    unsafe fn by(call: &CallbackData) -> Option<(Self, u64)> {
        if call.site != API_ENTER {
            return None;
        }
        // SAFETY: passed on from the caller. A `CUlaunchConfig` starts with the grid and the block.
        unsafe {
            let function = CStr::from_ptr(call.function_name).to_str().ok()?;
            let (sizes, handle) = match function.trim_end_matches("_ptsz") {
                "cuLaunchKernel" | "cuLaunchCooperativeKernel" => {
                    let params = &*call.params.cast::<LaunchParams>();
                    (params.sizes, params.function.addr() as u64)
                }
                "cuLaunchKernelEx" => {
                    let [config, function] = call.params.cast::<[*const [u32; 6]; 2]>().read();
                    (*config.as_ref()?, function.addr() as u64)
                }
                name if name.starts_with("cuMemcpy") => return Some((Self::Copy, 0)),
                name if name.starts_with("cuMemset") => return Some((Self::Fill, 0)),
                _ => return None,
            };
            let symbol = if call.symbol_name.is_null() { c"" } else { CStr::from_ptr(call.symbol_name) };
            Some((Self::Kernel { symbol: symbol.to_string_lossy().into_owned(), sizes }, handle))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ptr::null;

    use super::*;

    #[test]
    fn launches_copies_and_fills_are_read_from_the_drivers_calls() {
        let sizes = [8, 2, 1, 256, 1, 1];
        let plain = LaunchParams { function: null(), sizes };
        let config = [&raw const sizes, null()];
        let read = |site, function: &CStr, params: *const c_void| {
            let function_name = function.as_ptr();
            let symbol_name = c"scale".as_ptr();
            // SAFETY: each launch below is given its own kind of parameters.
            unsafe {
                Enqueued::by(&CallbackData { site, function_name, params, return_value: null(), symbol_name })
            }
        };
        let kernel = Some((Enqueued::Kernel { symbol: "scale".into(), sizes }, 0));
        assert_eq!(read(API_ENTER, c"cuLaunchKernel", (&raw const plain).cast()), kernel);
        assert_eq!(read(API_ENTER, c"cuLaunchKernelEx_ptsz", (&raw const config).cast()), kernel);
        assert_eq!(read(API_ENTER, c"cuMemcpyDtoDAsync_v2", null()), Some((Enqueued::Copy, 0)));
        assert_eq!(read(API_ENTER, c"cuLaunchHostFunc", null()), None);
        assert_eq!(read(API_ENTER + 1, c"cuMemsetD8Async", null()), None);
    }
}
