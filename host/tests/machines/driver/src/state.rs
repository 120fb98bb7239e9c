//! All that the driver keeps, and the ways into it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use crate::graphs::Graphs;
use crate::kernels::Chip;
use crate::modules::Module;
use crate::streams::Streams;
use crate::work::{Function, Work};

/// A `CUresult` other than success.
#[derive(Clone, Copy, Debug)]
pub enum Code {
    InvalidValue = 1,
    OutOfMemory = 2,
    DeviceUnavailable = 46,
    InvalidImage = 200,
    InvalidContext = 201,
    UnsupportedPtxVersion = 222,
    InvalidHandle = 400,
    IllegalState = 401,
    NotFound = 500,
    IllegalAddress = 700,
    NotSupported = 801,
    CaptureUnsupported = 900,
    CaptureInvalidated = 901,
    CaptureUnjoined = 904,
    CaptureImplicit = 906,
    LossyQuery = 913,
}

pub type Result<T = ()> = std::result::Result<T, Code>;
pub type Handle = u64;

/// Objects of one kind. A handle is never used again, so one that outlives its object is refused.
pub struct Table<T>(BTreeMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub fn add(&mut self, object: T) -> Handle {
        use std::sync::atomic::{AtomicU64, Ordering};
        // Above the handles of the default streams.
        static NEXT: AtomicU64 = AtomicU64::new(0x100);
        let handle = NEXT.fetch_add(0x10, Ordering::Relaxed);
        self.0.insert(handle, object);
        handle
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or(Code::InvalidHandle)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.0.remove(&handle).ok_or(Code::InvalidHandle)
    }
}

#[derive(Default)]
pub struct Gpu {
    pub chip: Chip,
    pub modules: Table<Module>,
    pub functions: Table<Arc<Function>>,
    pub streams: Streams,
    pub graphs: Graphs,
    /// Once a kernel has faulted, every call in the context fails.
    fault: Option<Code>,
}

impl Gpu {
    /// A fault shows in the next call, as it does when work is queued.
    pub fn run(&mut self, work: &Work) {
        self.fault = match work {
            _ if self.fault.is_some() => return,
            Work::Graph(all) => return all.iter().for_each(|each| self.run(each)),
            // Its module has been unloaded.
            Work::Kernel(launch) | Work::Overlapping(launch)
                if self.functions.get(launch.handle).is_err() =>
            {
                Some(Code::InvalidHandle)
            }
            Work::Kernel(launch) => self.chip.launch(launch, false).err(),
            Work::Overlapping(launch) => self.chip.launch(launch, true).err(),
            Work::Copy(copy) => self.chip.copy(copy).err(),
            Work::Memset(memset) => self.chip.memset(memset).err(),
        };
    }
}

thread_local! {
    pub static CONTEXTS: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

pub fn current_context() -> Handle {
    CONTEXTS.with_borrow(|stack| stack.last().copied().unwrap_or(0))
}

pub fn status(result: Result) -> u32 {
    result.map_or_else(|code| code as u32, |()| 0)
}

/// A call that needs a current context which hasn't faulted.
pub fn in_context(act: impl FnOnce(&mut Gpu) -> Result) -> u32 {
    static GPU: LazyLock<Mutex<Gpu>> = LazyLock::new(Mutex::default);
    let gpu = &mut *GPU.lock().unwrap();
    status(match gpu.fault {
        Some(fault) => Err(fault),
        None if current_context() == 0 => Err(Code::InvalidContext),
        None => act(gpu),
    })
}

/// A call that makes or looks up one value.
pub fn giving<T>(out: &mut T, find: impl FnOnce(&mut Gpu) -> Result<T>) -> u32 {
    in_context(|gpu| find(gpu).map(|value| *out = value))
}

/// Defines calls that have nothing to do.
macro_rules! succeed {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u32 {
            0
        }
    )*};
}

/// Defines calls that write one value through their first argument.
macro_rules! give {
    ($($name:ident: $type:ty = $value:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(out: &mut $type) -> u32 {
            *out = $value;
            0
        }
    )*};
}

pub(crate) use {give, succeed};
