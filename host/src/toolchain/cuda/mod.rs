//! Compiles CUDA C++: its kernels to PTX or a cubin, and its host functions to shared libraries.

mod device_code;
mod driver_stub;
mod dropped_shared;
mod glue;
mod host_library;
mod nvcc;
mod packages;
mod source;
mod trace;

pub(super) use device_code::compile;
pub(crate) use glue::{HostSignature, HostType, NumberType};
pub(crate) use host_library::{CallError, HostLibrary, host_libraries, inputs_of_library};
