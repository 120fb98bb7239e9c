//! Lists what a function launches, and puts another kernel in a launch's place, through CUPTI's callbacks. Nothing else
//! sees the launches of an eager call.
//!
//! PyTorch and the toolkit bring it. There can be one subscriber at a time, so under a profiler there is no list. A
//! callback must not call the driver, so all that it needs to know is found beforehand.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use libloading::os::unix::{Library, RTLD_LAZY};

use super::api_call::{ApiCall, CallbackData, Enqueued, LaunchCall};
use super::stream_order::{Ordering, StreamOrder};
use crate::toolchain::Tools;

const LIBRARIES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];
const RTLD_NOLOAD: i32 = 4;
const DOMAIN_DRIVER_API: u32 = 1;
const API_ENTER: u32 = 0;

/// The sizes of each kernel's parameters, by its handle.
pub(crate) type ParamSizes = HashMap<u64, Vec<usize>>;

/// What tells a call's launches apart, whichever thread makes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LaunchKey {
    /// A `CUfunction` or a `CUkernel`.
    pub handle: u64,
    /// The grid and then the block.
    pub sizes: [u32; 6],
    pub shared_bytes: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Logged {
    pub work: Enqueued,
    /// None unless it is a kernel.
    pub key: Option<LaunchKey>,
    /// A kernel's arguments or a copy's destination, if they are known.
    pub args: Option<Vec<Vec<u8>>>,
    /// It may start before the launch before it has ended.
    pub is_programmatic: bool,
}

/// What the driver was asked for while it was watched.
#[derive(Default)]
pub(crate) struct Listed {
    pub list: Vec<Logged>,
    pub order: StreamOrder,
}

/// Another kernel for one launch, with the same parameters.
#[derive(Clone)]
pub(crate) struct Swap {
    pub key: LaunchKey,
    /// The launches with that key that come before it.
    pub skipped: usize,
    pub param_sizes: Vec<usize>,
    /// It is left alone unless its arguments hold these.
    pub pointers: Vec<Pointer>,
    pub replacement: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    pub arg: usize,
    /// In bytes, within that argument.
    pub offset: usize,
    pub address: u64,
}

#[derive(Default)]
struct Watch {
    listed: Listed,
    param_sizes: ParamSizes,
    swap: Option<Swap>,
    /// That of the last launch, unless something has followed it.
    last_stream: Option<u64>,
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
static WATCH: Mutex<Option<Watch>> = Mutex::new(None);

fn watch() -> MutexGuard<'static, Option<Watch>> {
    WATCH.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cupti {
    /// One that is loaded already comes first, since two can't share a process.
    fn open() -> Option<Self> {
        // SAFETY: CUPTI's initialisers have no preconditions, and these are its own signatures.
        unsafe {
            let open = |flags| LIBRARIES.iter().find_map(|name| Library::open(Some(*name), flags).ok());
            let of_toolkit =
                || Tools::find().cupti().iter().find_map(|path| Library::open(Some(path), RTLD_LAZY).ok());
            let library = open(RTLD_LAZY | RTLD_NOLOAD).or_else(|| open(RTLD_LAZY)).or_else(of_toolkit)?;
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

    /// Lists what is enqueued during `act`. The list is sorted, since threads may take turns in any order.
    pub fn during<T>(&self, list: &mut Vec<Enqueued>, act: impl FnOnce() -> T) -> T {
        let (acted, listed) = self.watching(Watch::default(), act);
        *list = listed.list.into_iter().map(|each| each.work).collect();
        list.sort();
        acted
    }

    /// Lists it in order, with the arguments of those kernels whose parameters are known.
    pub fn in_order<T>(&self, param_sizes: ParamSizes, act: impl FnOnce() -> T) -> (T, Listed) {
        self.watching(Watch { param_sizes, ..Watch::default() }, act)
    }

    /// Only what the other kernel leaves behind can tell that it ran.
    pub fn swapping<T>(&self, swap: Swap, act: impl FnOnce() -> T) -> T {
        self.watching(Watch { swap: Some(swap), ..Watch::default() }, act).0
    }

    fn watching<T>(&self, wanted: Watch, act: impl FnOnce() -> T) -> (T, Listed) {
        *watch() = Some(wanted);
        let acted = act();
        (acted, watch().take().unwrap_or_default().listed)
    }
}

/// The launches, copies and fills that the driver has been asked for during [`Callable::hazards`](crate::callables::Callable::hazards)
/// so far. Where they can't be listed, it is always 0.
pub fn enqueued_so_far() -> usize {
    watch().as_ref().map_or(0, |watch| watch.listed.list.len())
}

impl Drop for LaunchLog {
    fn drop(&mut self) {
        *watch() = None;
        // SAFETY: this owns the subscriber.
        unsafe { (self.cupti.unsubscribe)(self.subscriber) };
    }
}

/// # Safety
/// `data` is CUPTI's, for a call of the driver's API.
unsafe extern "C" fn note(_: *mut c_void, _domain: u32, _id: u32, data: *const CallbackData) {
    // SAFETY: passed on from the caller.
    let noted = std::panic::catch_unwind(|| unsafe {
        if let Some(call) =
            data.as_ref().filter(|data| data.site == API_ENTER).and_then(|it| ApiCall::read(it))
            && let Some(watch) = watch().as_mut()
        {
            watch.add(call);
        }
    });
    // A panic mustn't reach the driver. It leaves no list, and so nothing counts as checked.
    if noted.is_err() {
        *watch() = None;
    }
}

impl Watch {
    fn add(&mut self, call: ApiCall) {
        let last_stream = self.last_stream.take();
        let Listed { list, order } = &mut self.listed;
        match call {
            ApiCall::Ordering(ordering) => order.add(ordering),
            ApiCall::Other { work, destination, ordering } => {
                if let Some(ordering) = ordering {
                    order.add(ordering);
                }
                let args = destination.map(|address| vec![address.to_le_bytes().to_vec()]);
                list.push(Logged { work, key: None, args, is_programmatic: false });
            }
            ApiCall::Launch(launch) => {
                let geometry = launch.geometry;
                let sizes = geometry.sizes;
                let key = LaunchKey { handle: *launch.handle, sizes, shared_bytes: geometry.shared_bytes };
                self.last_stream = Some(geometry.stream);
                order.add(Ordering::Work(geometry.stream));
                list.push(Logged {
                    work: Enqueued::Kernel { symbol: launch.symbol.to_string_lossy().into_owned(), sizes },
                    key: Some(key),
                    // SAFETY: the driver gave these sizes for this handle.
                    args: self.param_sizes.get(&key.handle).and_then(|sizes| unsafe { launch.args(sizes) }),
                    is_programmatic: launch.is_programmatic && last_stream == self.last_stream,
                });
                self.swap_if_due(key, launch);
            }
        }
    }

    fn swap_if_due(&mut self, key: LaunchKey, launch: LaunchCall) {
        let Some(mut swap) = self.swap.take_if(|swap| swap.key == key) else { return };
        if swap.skipped > 0 {
            swap.skipped -= 1;
            self.swap = Some(swap);
            return;
        }
        // SAFETY: the driver gave these sizes for this handle.
        let args = unsafe { launch.args(&swap.param_sizes) }.unwrap_or_default();
        let is_held = |pointer: &Pointer| {
            let bytes = args.get(pointer.arg).and_then(|arg| arg.get(pointer.offset..));
            bytes.is_some_and(|bytes| bytes.starts_with(&pointer.address.to_le_bytes()))
        };
        if swap.pointers.iter().all(is_held) {
            *launch.handle = swap.replacement;
        }
    }
}
