//! How to compile a source.

use std::path::PathBuf;

use super::error::BuildError;
use crate::base::arch::Arch;

/// Compiled code ignores all of this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct BuildOptions {
    pub arch: Arch,
    /// Folders to search for C++ headers.
    pub includes: Vec<PathBuf>,
    /// Macros for C++. Rust sees them as environment variables, through `env!`.
    pub defines: Vec<(String, String)>,
    /// For nvcc or NVRTC, or for rustc.
    pub flags: Vec<String>,
    /// C++ kernels to instantiate, such as `reduce<256>`.
    pub instances: Vec<String>,
}

impl BuildOptions {
    /// Source lines cost nothing at run time, and let findings name the line.
    pub(super) fn line_info(&self) -> Option<&'static str> {
        (!self.flags.iter().any(|flag| flag == "-G" || flag == "--device-debug")).then_some("-lineinfo")
    }

    /// Whether a flag acts after PTX, so that it would be lost unless the result is a cubin.
    pub(super) fn needs_cubin(&self) -> bool {
        self.flags.iter().any(|flag| flag.contains("maxrregcount") || flag.contains("ptxas"))
    }

    /// The flags and the values of the defines, any of which may name a header.
    pub(super) fn settings(&self) -> impl Iterator<Item = &str> {
        self.defines.iter().map(|(_, value)| value).chain(&self.flags).map(String::as_str)
    }

    pub(super) fn check(&self) -> Result<(), BuildError> {
        for (name, value) in &self.defines {
            let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_identifier {
                return Err(BuildError::DefineName(name.clone()));
            }
            if value.contains(['\n', '\r', '\0']) || value.ends_with('\\') {
                return Err(BuildError::DefineValue(name.clone()));
            }
        }
        match self.instances.iter().find(|name| name.contains(|c: char| c.is_control() || c == ';')) {
            Some(name) => Err(BuildError::InstanceName(name.clone())),
            None => Ok(()),
        }
    }
}
