//! Turns a user's file into modules that the driver can load and `code` can read.

mod binutils;
mod cache;
#[cfg(feature = "cli")]
mod cuda;
#[cfg(feature = "cli")]
mod dropped_shared;
mod fit;
#[cfg(feature = "cli")]
mod host_library;
#[cfg(feature = "cli")]
mod inputs;
mod lines;
#[cfg(feature = "cli")]
mod nvcc;
mod nvrtc;
#[cfg(feature = "cli")]
mod packages;
mod ptx_text;
#[cfg(feature = "cli")]
mod rust;
mod tools;

use std::fs;
use std::path::{Path, PathBuf};

#[cfg(feature = "cli")]
pub(crate) use host_library::{CALL_SITE, HostLibrary, HostSignature, HostType, host_library};
#[cfg(feature = "cli")]
pub(crate) use inputs::files_read;
pub(crate) use lines::SourceLines;
pub(crate) use ptx_text::restamped;
pub use tools::ToolInfo;
pub(crate) use tools::Tools;

use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::module::{Image, Module, Quotable};
use crate::base::units::Bytes;
use crate::code::cubin_target;

const MAX_FILE: Bytes = Bytes(512 << 20);
const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const HOW_TO_GET_TOOLS: &str = "run `cargo xtask setup`, or set CUDA_HOME to a CUDA toolkit";

/// How to compile a source. Compiled code ignores all of it.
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

/// Reads or compiles the file or crate at `path`. Only a cuobjdump dump gives several modules.
#[cfg(feature = "cli")]
pub(crate) fn load(path: &Path, options: &BuildOptions, tools: &Tools) -> Result<Vec<Module>> {
    let quotable = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        _ if path.is_dir() => Quotable::Anything,
        Some("cu" | "cuh" | "rs" | "toml") => Quotable::Anything,
        _ => lines::beside(path),
    };
    Ok(modules(path, options, tools)?.into_iter().map(|module| module.quoting(quotable.clone())).collect())
}

#[cfg(feature = "cli")]
fn modules(path: &Path, options: &BuildOptions, tools: &Tools) -> Result<Vec<Module>> {
    let failed = |problem: String| Error::in_file(path, problem);
    options.check().map_err(failed)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    if path.is_dir() || path.ends_with("Cargo.toml") {
        let manifest = if path.is_dir() { path.join("Cargo.toml") } else { path.to_owned() };
        return ptx_text::modules(path, &rust::build_crate(&manifest, options).map_err(failed)?);
    }
    let bytes = read(path).map_err(failed)?;
    let image = if cubin_target(&bytes).is_some() {
        Image::Binary(bytes)
    } else if bytes.starts_with(&FATBIN_MAGIC) {
        whole_fatbin(bytes).map_err(failed)?
    } else if bytes.starts_with(b"\x7fELF") && extension != "cubin" {
        let cure = "take its kernels out with `cuobjdump -xelf all` or `cuobjdump -ptx`";
        return Err(failed(format!("this is a host program or library; {cure}")));
    } else {
        let text = ptx_text::clean(&bytes);
        match extension.as_str() {
            "cu" | "cuh" => cuda::compile(path, &text, options, tools).map_err(failed)?,
            "rs" => return ptx_text::modules(path, &rust::build_file(path, &text, options).map_err(failed)?),
            "cubin" | "fatbin" => {
                return Err(failed(format!("this is not a whole {extension}; build it again")));
            }
            _ => return ptx_text::modules(path, &text),
        }
    };
    Ok(vec![Module::new(path.display().to_string(), image)])
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    use std::io::Read;
    let unreadable = |cause: std::io::Error| format!("can't be read ({cause}); check the path");
    let too_large =
        || format!("this file is larger than the limit of {MAX_FILE}; split it, or take out the kernels");
    let file = fs::File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > MAX_FILE.0 {
        return Err(too_large());
    }
    // A pipe has no length to check beforehand.
    let mut bytes = Vec::new();
    file.take(MAX_FILE.0 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_FILE.0 { Err(too_large()) } else { Ok(bytes) }
}

/// The driver takes the length from the header on trust.
fn whole_fatbin(bytes: Vec<u8>) -> Result<Image, String> {
    let stated = bytes.get(8..).and_then(|rest| rest.split_first_chunk());
    match stated {
        Some((length, body)) if u64::from_le_bytes(*length) <= body.len() as u64 => Ok(Image::Binary(bytes)),
        _ => Err("this fatbin is cut short; build it again".into()),
    }
}

impl BuildOptions {
    /// Source lines cost nothing at run time, and let findings name the line.
    fn line_info(&self) -> Option<&'static str> {
        (!self.flags.iter().any(|flag| flag == "-G" || flag == "--device-debug")).then_some("-lineinfo")
    }

    /// Whether a flag acts after PTX, so that it would be lost unless the result is a cubin.
    fn needs_cubin(&self) -> bool {
        self.flags.iter().any(|flag| flag.contains("maxrregcount") || flag.contains("ptxas"))
    }

    fn check(&self) -> Result<(), String> {
        for (name, value) in &self.defines {
            let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_identifier {
                return Err(format!("{name:?} can't name a define; use letters, digits and underscores"));
            }
            if value.contains(['\n', '\r', '\0']) || value.ends_with('\\') {
                return Err(format!("the value of {name} runs over more than one line; keep it to one"));
            }
        }
        match self.instances.iter().find(|name| name.contains(|c: char| c.is_control() || c == ';')) {
            Some(name) => Err(format!("{name:?} is not the name of a kernel; write it as in `reduce<256>`")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod with_tools;
