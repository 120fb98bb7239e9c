//! Compiles a source once for all the host functions of it that are called, into a shared library for each.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::driver_stub;
use super::glue::{self, HostSignature, Library, NumberType};
use super::nvcc::{Build, STEM, as_ascii};
use super::source::TranslationUnit;
use crate::base::arch::Arch;
use crate::base::error::Error;
use crate::base::module::{HOST_ENTRY, Image, Module};
use crate::code::OWN_PTXAS_FLAGS;
use crate::toolchain::cache::Made;
use crate::toolchain::error::BuildError;
use crate::toolchain::options::BuildOptions;
use crate::toolchain::tools::Tools;
use crate::toolchain::{inputs, lines, ptx_text};

pub(crate) struct HostLibrary {
    /// Its one entry makes the call.
    pub library: Arc<Module>,
    /// None if the source has no kernel of its own.
    pub code: Option<Arc<Module>>,
    /// For each argument but the stream, the types of number that it may be converted to.
    pub parameters: Vec<Vec<NumberType>>,
}

#[derive(Clone, Debug)]
pub(crate) enum CallError {
    /// The source doesn't build, or not with this instance of a template.
    Source(Error),
    NoSuchFunction,
    IsKernel,
    /// With the compiler's complaint.
    Arguments(String),
}

type Built<'a> = HashMap<&'a HostSignature, Result<HostLibrary, CallError>>;

pub(crate) fn host_libraries<'a>(
    path: &Path,
    options: &BuildOptions,
    mut calls: Vec<&'a HostSignature>,
    tools: &Tools,
) -> Built<'a> {
    // The same calls give the same text, and so find it in the cache.
    calls.sort_by_cached_key(|call| format!("{call:?}"));
    let options = with_arch_from_flags(options);
    let prepare = || {
        options.check()?;
        tools.choose_for(options.arch);
        let nvcc =
            tools.program("nvcc").ok_or(BuildError::NoTool { work: "a host function", tool: "nvcc" })?;
        Ok::<_, BuildError>((nvcc, ptx_text::clean(&inputs::read(path)?)))
    };
    match prepare() {
        Ok((nvcc, text)) => {
            Builder { nvcc: &nvcc, source: TranslationUnit::new(path, &text, &options), tools }.all(&calls)
        }
        Err(cause) => {
            let error = CallError::Source(Error::in_file(path, cause));
            calls.into_iter().map(|call| (call, Err(error.clone()))).collect()
        }
    }
}

/// A hash of the headers and libraries that went into one. Its own bytes differ from build to build.
pub(crate) fn inputs_of_library(library: &[u8]) -> Option<u64> {
    library.last_chunk().copied().map(u64::from_le_bytes)
}

/// Takes an `-arch` out of the flags, so that [`arch_flag`] spells it.
fn with_arch_from_flags(options: &BuildOptions) -> BuildOptions {
    let mut options = options.clone();
    let names_arch = |at: usize| {
        let (name, value, words) = match options.flags[at].split_once('=') {
            Some((name, value)) => (name, value, 1),
            None => (&*options.flags[at], &**options.flags.get(at + 1)?, 2),
        };
        let is_arch = matches!(name, "-arch" | "--gpu-architecture") && value.starts_with("sm_");
        Some((Arch::named(value).filter(|_| is_arch)?, at..at + words))
    };
    if let Some((arch, words)) = (0..options.flags.len()).rev().find_map(names_arch) {
        options.arch = arch;
        options.flags.drain(words);
    }
    options
}

/// `-arch=sm_90a` would also compile for plain `compute_90`, which has no `wgmma`.
fn arch_flag(arch: Arch) -> String {
    let virtual_arch = arch.to_string().replace("sm_", "compute_");
    if arch == Arch::new(arch.major, arch.minor) {
        format!("-arch={arch}")
    } else {
        format!("-gencode=arch={virtual_arch},code=[{arch},{virtual_arch}]")
    }
}

struct Builder<'a> {
    nvcc: &'a Path,
    source: TranslationUnit,
    tools: &'a Tools,
}

impl Builder<'_> {
    /// A call that doesn't compile fails alone.
    fn all<'a>(&self, calls: &[&'a HostSignature]) -> Built<'a> {
        let cause = match self.together(calls) {
            Ok(libraries) => return calls.iter().copied().zip(libraries.into_iter().map(Ok)).collect(),
            Err(cause) => cause,
        };
        if let [call] = calls {
            return Built::from([(*call, Err(self.blame(call, cause)))]);
        }
        let (named, others): (Vec<_>, Vec<_>) =
            calls.iter().partition(|call| cause.log().contains(&call.site()));
        // What ptxas and the linker say names no call.
        let groups = if named.is_empty() {
            calls.chunks(1).collect()
        } else {
            Vec::from_iter(named.chunks(1).chain([&others[..]]))
        };
        groups
            .into_par_iter()
            .filter(|group| !group.is_empty())
            .flat_map_iter(|group| self.all(group))
            .collect()
    }

    fn blame(&self, call: &HostSignature, cause: BuildError) -> CallError {
        let first_error = cause.log().lines().find_map(|line| line.split_once("error: "));
        match first_error.filter(|(place, _)| place.starts_with(&call.site())).map(|(_, problem)| problem) {
            None => CallError::Source(Error::in_file(&self.source.path, cause)),
            Some(it) if it.contains("is undefined") || it.contains("has no member") => {
                CallError::NoSuchFunction
            }
            Some(it) if it.contains("must be configured") => CallError::IsKernel,
            Some(it) => CallError::Arguments(it.replace("warpwatch_glue::", "")),
        }
    }

    fn together(&self, calls: &[&HostSignature]) -> Result<Vec<HostLibrary>, BuildError> {
        // The source may be a whole program.
        let text = format!(
            "#define main warpwatch_users_main\n{}#undef main\n{}",
            self.source.text,
            glue::text(calls)
        );
        let build = |source: &TranslationUnit| {
            source.build_or_fall_back(|source| {
                Build::cached(self.nvcc, source, &text, "libraries", |build| {
                    self.link(build, &source.options)
                })
            })
        };
        let Made { outputs: [library, ptx, machine_code], read } =
            build(&self.source).or_else(|cause| match self.source.with_own_features() {
                // The toolkit's own headers may have brought them in.
                Some(specific) if cause.lacks_chip_features() => build(&specific),
                _ => Err(cause),
            })?;
        let library = Library::read(library, calls).ok_or(BuildError::NotALibrary)?;
        let origin = self.source.path.display().to_string();
        let code = Some(ptx_text::clean(&ptx)).filter(|ptx| ptx.contains(".entry")).map(|ptx| {
            let quotable = lines::quotable(&self.source.path, &read.headers);
            Arc::new(Module { machine_code, quotable, ..Module::new(&origin, Image::Ptx(ptx)) })
        });
        let of_call = |call| HostLibrary {
            library: Arc::new(Module::new(&origin, Image::Library(library.making(call)))),
            code: code.clone(),
            parameters: library.parameters(calls, call),
        };
        Ok((0..calls.len()).map(of_call).collect())
    }

    fn link(&self, build: &mut Build, options: &BuildOptions) -> Result<[Vec<u8>; 3], BuildError> {
        // With all else hidden, two copies of a library share no static variable.
        let exports = build.write("exports", &format!("{{ global: {HOST_ENTRY}; local: *; }};"))?;
        let mut flags: Vec<_> =
            ["-shared", "-Xcompiler=-fPIC", "--default-stream=per-thread", "-Xlinker=--no-undefined"]
                .map(String::from)
                .into();
        flags.extend([arch_flag(options.arch), format!("-Xlinker=--version-script={}", exports.display())]);
        // Given twice, it also names the files that a thin archive stands for.
        flags.push("-Xlinker=--trace,--trace".into());
        if driver_stub::is_linked(&options.flags) {
            driver_stub::make(build, self.nvcc, &options.flags, self.tools)?;
            flags.push(format!("-L{}", build.file("").display()));
        }
        // A wheel's libraries are in no folder that the linker or the loader knows.
        let nvcc = self.nvcc.canonicalize().unwrap_or_default();
        let folders =
            nvcc.ancestors().nth(2).into_iter().flat_map(|root| [root.join("lib64"), root.join("lib")]);
        for folder in folders.filter(|folder| folder.is_dir()) {
            flags
                .extend([format!("-L{}", folder.display()), format!("-Xlinker=-rpath={}", folder.display())]);
        }
        let mut library = build.stage(&flags, &build.source_file(), "library.so")?;
        // For `inputs_of_library`. The loader reads no further than the last section.
        library.extend(build.dependencies().contents().to_le_bytes());
        // Flags that ask for several architectures leave no PTX of this name.
        let ptx = build.read(&format!("{STEM}.ptx")).unwrap_or_default();
        let mut ptx = as_ascii(&build.real_names(ptx_text::clean(&ptx)));
        let mut machine_code = Vec::new();
        if options.needs_cubin() {
            ptx += &format!("{OWN_PTXAS_FLAGS} {:016x}\n", xxh3_64(options.flags.join(" ").as_bytes()));
            machine_code = build.read(&format!("{STEM}.{}.cubin", options.arch)).unwrap_or_default();
        }
        Ok([library, ptx.into(), machine_code])
    }
}
