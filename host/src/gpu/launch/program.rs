//! Loaded modules. cust's own type hides the compiler's log.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{from_mut, null_mut};

use cust::link::Linker;
use cust::sys::{self, CUjit_option::*};

use super::kernel::Function;
use crate::base::error::{Error, Result};
use crate::base::module::{Image, Module};
use crate::gpu::driver::{self, Context, device};
use crate::gpu::memory::Region;
use crate::toolchain::restamped;

pub(crate) struct Program(sys::CUmodule);

impl Program {
    /// Compilers stamp their own version on PTX that seldom needs it, so a driver that refuses the stamp is offered
    /// the same text under its own.
    pub fn load(module: &Module) -> Result<Self> {
        const PTX_TOO_NEW: Option<u32> = Some(222);
        let is_too_new =
            |loaded: &Result<Self>| loaded.as_ref().is_err_and(|error| error.driver_code() == PTX_TOO_NEW);
        let as_stated = Self::load_image(module.image.bytes(), &module.origin);
        if !is_too_new(&as_stated) {
            return as_stated;
        }
        let cuda = device::driver_cuda()?;
        let as_older = match &module.image {
            Image::Ptx(text) => cuda
                .ptx_versions()
                .map(|version| Self::load_image(restamped(text, &version).as_bytes(), &module.origin))
                .find(|loaded| !is_too_new(loaded)),
            _ => None,
        };
        as_older.unwrap_or(as_stated).map_err(|cause| {
            cause.with_cure(format!(
                "this PTX is newer than this driver, which is for CUDA {cuda}; update the driver, or compile with CUDA \
                 {cuda} or older"
            ))
        })
    }

    fn load_image(image: &[u8], origin: &str) -> Result<Self> {
        let image = [image, b"\0"].concat();
        let mut handle = null_mut();
        let mut log = [0u8; 4096];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), std::ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the image is terminated, and the log is as long as stated.
        let loaded = unsafe {
            sys::cuModuleLoadDataEx(
                &mut handle,
                image.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        loaded.context(&format!("loading {origin}")).map(|()| Self(handle)).map_err(|cause| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            let log = log.lines().collect::<Vec<_>>().join("; ");
            cause
                .reworded(|problem| if log.is_empty() { problem.into() } else { format!("{problem}: {log}") })
        })
    }

    pub fn function(&self, entry: &str) -> Result<Function> {
        let name = c_name(entry)?;
        let mut handle = null_mut();
        // SAFETY: the module is loaded, and the name is terminated.
        unsafe { sys::cuModuleGetFunction(&mut handle, self.0, name.as_ptr()) }
            .context(&format!("loading {entry}"))?;
        Ok(Function::from_raw(handle))
    }

    pub fn variable(&self, symbol: &str) -> Result<Region> {
        variable_in(self.0, symbol)
    }

    /// Those of its variables that have these names, each with its namesake in the module of another kernel.
    pub fn namesakes(&self, symbols: &[String], other: Function) -> Result<Vec<(Region, Region)>> {
        let mut module: sys::CUmodule = null_mut();
        if !symbols.is_empty() {
            // SAFETY: the kernel's module is loaded.
            unsafe { driver::cuFuncGetModule(from_mut(&mut module).cast(), other.raw().cast()) }
                .context("finding a kernel's module")?;
        }
        // ptxas drops a variable that it can do without.
        let pair = |symbol: &String| self.variable(symbol).ok().zip(variable_in(module, symbol).ok());
        Ok(symbols.iter().filter_map(pair).filter(|(own, other)| own.len == other.len).collect())
    }
}

fn variable_in(module: sys::CUmodule, symbol: &str) -> Result<Region> {
    let name = c_name(symbol)?;
    let mut found = Region { address: 0, len: 0 };
    // SAFETY: the module is loaded, and the name is terminated.
    unsafe { sys::cuModuleGetGlobal_v2(&mut found.address, &mut found.len, module, name.as_ptr()) }
        .context(&format!("finding {symbol}"))?;
    Ok(found)
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this owns the module.
        unsafe { sys::cuModuleUnload(self.0) };
    }
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::Input(format!("{name:?} is not a symbol")))
}

/// Machine code for this GPU, from the driver's own compiler.
pub(crate) fn assemble(module: &Module) -> Result<Image> {
    let mut linker = Linker::new().context("starting the driver's compiler")?;
    // cust doesn't terminate the text.
    let ptx = format!("{}\0", String::from_utf8_lossy(module.image.bytes()));
    linker
        .add_ptx(ptx)
        .and_then(|()| linker.complete())
        .map(Image::Binary)
        .context(&format!("compiling {}", module.origin))
}
