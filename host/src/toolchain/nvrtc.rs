//! Compiles CUDA C++ with NVRTC, which is opened at run time.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;

use super::error::BuildError;
use super::options::BuildOptions;
use super::ptx_text::clean;
use crate::base::module::Image;
use crate::ptx::notes::Note;

type Handle = *mut c_void;
type Text = *const c_char;

/// NVRTC looks for a quoted header beside the program first, and nothing can lie beside this.
const PROGRAM: &CStr = c"/dev/null/source.cu";

/// Calls an NVRTC function by name, and turns a status other than 0 into an error.
macro_rules! call {
    ($library:expr, $name:expr, $($value:expr => $type:ty),*) => {
        match $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name) {
            Ok(function) => match function($($value),*) {
                0 => Ok(()),
                status => Err(BuildError::NvrtcStatus { function: $name.into(), status }),
            },
            Err(cause) => Err(BuildError::NvrtcTooOld(cause)),
        }
    };
}

/// Libraries stay loaded, since NVRTC keeps state for the whole process.
fn open(path: &Path) -> Result<&'static Library, BuildError> {
    // SAFETY: the file is NVIDIA's library, whose initialisers have no preconditions.
    let library = unsafe { Library::new(path) }
        .map_err(|cause| BuildError::NvrtcUnloadable { path: path.into(), cause })?;
    Ok(Box::leak(Box::new(library)))
}

pub(super) fn version(path: &Path) -> Option<String> {
    let library = open(path).ok()?;
    let [mut major, mut minor] = [0; 2];
    // SAFETY: the signature is that of nvrtc.h, and both pointers are to live integers.
    unsafe { call!(library, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int) }.ok()?;
    Some(format!("{major}.{minor}"))
}

pub(super) fn compile(
    path: &Path,
    source: &str,
    includes: &[PathBuf],
    options: &BuildOptions,
) -> Result<Image, BuildError> {
    // NVRTC opens this helper by bare name, which works outside the loader's path only if it is open already.
    if let Some(version) = version(path) {
        let _ = open(&path.with_file_name(format!("libnvrtc-builtins.so.{version}")));
    }
    let mut flags = vec![format!("-arch={}", options.arch)];
    flags.extend(options.line_info().map(Into::into));
    flags.extend(includes.iter().map(|folder| format!("--include-path={}", folder.display())));
    let is_for_the_host =
        |flag: &str| ["-O", "-L", "-l"].iter().any(|start| flag.starts_with(start)) && flag != "-lineinfo";
    flags.extend(options.flags.iter().filter(|flag| !is_for_the_host(flag)).cloned());
    let program = Program::new(open(path)?, source)?;
    let symbols = program.compile(&flags, &options.instances).map_err(|cause| {
        let log = program.output("ProgramLog").map(|log| clean(&log)).unwrap_or_default();
        let log = if log.is_empty() { cause.to_string() } else { log.trim_end().to_owned() };
        BuildError::Refused { compiler: "NVRTC", log, advice: String::new() }
    })?;
    if options.needs_cubin() {
        return program.output("CUBIN").map(Image::Binary);
    }
    let notes =
        symbols.iter().zip(&options.instances).map(|(symbol, name)| Note::Instance(name).line(symbol));
    Ok(Image::Ptx(clean(&program.output("PTX")?) + "\n" + &notes.collect::<String>()))
}

/// A live `nvrtcProgram`.
struct Program {
    library: &'static Library,
    handle: Handle,
}

impl Program {
    fn new(library: &'static Library, source: &str) -> Result<Self, BuildError> {
        let source = c_string(source)?;
        let mut handle = null_mut();
        // SAFETY: the strings are terminated and outlive the call, and no headers are passed.
        unsafe {
            call!(library, "nvrtcCreateProgram", &mut handle => *mut Handle, source.as_ptr() => Text,
                PROGRAM.as_ptr() => Text, 0 => c_int, null() => *const Text, null() => *const Text)?;
        }
        Ok(Self { library, handle })
    }

    /// Returns the symbol of each instance.
    fn compile(&self, flags: &[String], instances: &[String]) -> Result<Vec<String>, BuildError> {
        let c_strings =
            |list: &[String]| list.iter().map(|each| c_string(each)).collect::<Result<Vec<_>, _>>();
        let flags = c_strings(flags)?;
        let instances = c_strings(instances)?;
        let pointers: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let Self { library, handle } = *self;
        let mut symbols = Vec::new();
        // SAFETY: the handle is live, every string outlives its call, and `pointers` has the stated
        // length. A lowered name is a terminated string that lives as long as the program.
        unsafe {
            for name in &instances {
                call!(library, "nvrtcAddNameExpression", handle => Handle, name.as_ptr() => Text)?;
            }
            call!(library, "nvrtcCompileProgram", handle => Handle, pointers.len() as c_int => c_int,
                pointers.as_ptr() => *const Text)?;
            for name in &instances {
                let mut symbol = null();
                call!(library, "nvrtcGetLoweredName", handle => Handle, name.as_ptr() => Text,
                    &mut symbol => *mut Text)?;
                symbols.push(CStr::from_ptr(symbol).to_string_lossy().into_owned());
            }
        }
        Ok(symbols)
    }

    /// `kind` is `PTX`, `CUBIN` or `ProgramLog`, whose getters share one pair of signatures.
    fn output(&self, kind: &str) -> Result<Vec<u8>, BuildError> {
        let get = format!("nvrtcGet{kind}");
        let get_size = format!("{get}Size");
        let mut size = 0;
        // SAFETY: the handle is live, and the buffer has the size that NVRTC asked for.
        unsafe {
            call!(self.library, get_size.as_str(), self.handle => Handle, &mut size => *mut usize)?;
            let mut bytes = vec![0; size];
            call!(self.library, get.as_str(), self.handle => Handle, bytes.as_mut_ptr() => *mut u8)?;
            Ok(bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is never used again.
        let _ = unsafe { call!(self.library, "nvrtcDestroyProgram", &mut self.handle => *mut Handle) };
    }
}

fn c_string(text: &str) -> Result<CString, BuildError> {
    CString::new(text).map_err(|_| BuildError::ZeroByte)
}
