//! Compiles a source into a shared library whose one entry calls a host function of it.

use std::path::Path;

use super::cuda::{Source, as_ascii};
use super::nvcc::Build;
use super::{BuildOptions, HOW_TO_GET_TOOLS, Tools, ptx_text, read};
use crate::base::element::{Element, cpp_type};
use crate::base::error::{Error, Result};
use crate::base::module::{HOST_ENTRY, Image, Module, Quotable};

/// Stands for the file in the compiler's complaints about the call itself.
pub(crate) const CALL_SITE: &str = "the call";

/// A function as the user spells it, and the types of its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct HostSignature {
    pub function: String,
    pub args: Vec<HostType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum HostType {
    Pointer(Element),
    Null,
    Scalar(Element),
    Texture,
    /// Of this many bytes.
    Struct(usize),
    /// The entry is given no argument for it.
    Stream,
}

pub(crate) struct HostLibrary {
    pub library: Module,
    /// None if the source has no kernel of its own.
    pub code: Option<Module>,
}

pub(crate) fn host_library(
    path: &Path,
    options: &BuildOptions,
    signature: &HostSignature,
    tools: &Tools,
) -> Result<HostLibrary> {
    let failed = |problem: String| Error::in_file(path, problem);
    options.check().map_err(failed)?;
    tools.choose_for(options.arch);
    let nvcc = tools
        .program("nvcc")
        .ok_or_else(|| failed(format!("a host function needs nvcc: {HOW_TO_GET_TOOLS}")))?;
    let text = ptx_text::clean(&read(path).map_err(failed)?);
    let source = Source::new(path, &text, options);
    let build = |source: &Source| {
        // The source may be a whole program.
        let text =
            format!("#define main warpwatch_users_main\n{}#undef main\n{}", source.text, wrapper(signature));
        source.build_or_fall_back(|source| {
            Build::cached(&nvcc, source, &text, "library", |build| link(build, &nvcc))
        })
    };
    let [library, ptx] = build(&source)
        .or_else(|log| {
            source
                .with_own_features()
                .filter(|_| log.contains("not supported on .target"))
                .map_or(Err(log), |source| build(&source))
        })
        .map_err(failed)?;
    let origin = path.display().to_string();
    let ptx = ptx_text::clean(&ptx);
    Ok(HostLibrary {
        code: ptx
            .contains(".entry")
            .then(|| Module::new(&origin, Image::Ptx(ptx)).quoting(Quotable::Anything)),
        library: Module::new(origin, Image::Library(library)),
    })
}

fn link(build: &Build, nvcc: &Path) -> Result<[Vec<u8>; 2], String> {
    // With all else hidden, two copies of a library share no static variable.
    build.write("exports", &format!("{{ global: {HOST_ENTRY}; local: *; }};"))?;
    let mut flags: Vec<_> =
        ["-shared", "-Xcompiler=-fPIC", "--default-stream=per-thread", "-Xlinker=--no-undefined", "--keep"]
            .map(String::from)
            .into();
    flags.push(format!("--keep-dir={}", build.file("").display()));
    flags.push(format!("-Xlinker=--version-script={}", build.file("exports").display()));
    // A wheel's libraries are in no folder that the linker or the loader knows.
    let root = nvcc
        .canonicalize()
        .ok()
        .and_then(|nvcc| Some(nvcc.parent()?.parent()?.to_owned()))
        .unwrap_or_default();
    for folder in ["lib64", "lib"].map(|name| root.join(name)).iter().filter(|folder| folder.is_dir()) {
        flags.extend([format!("-L{}", folder.display()), format!("-Xlinker=-rpath={}", folder.display())]);
    }
    let library = build.stage(&flags, "kernel.cu", "library.so")?;
    // Flags that ask for several architectures leave no PTX of this name.
    let ptx = build.real_names(ptx_text::clean(&build.read("kernel.ptx").unwrap_or_default()));
    Ok([library, as_ascii(&ptx).into()])
}

/// The arguments are first tried with their own types, so that templates are deduced and overloads chosen as in any
/// call. If that fails, a pointer may also stand for one to vectors, or to another type of the same size and kind.
fn wrapper(HostSignature { function, args }: &HostSignature) -> String {
    let mut given = 0..;
    let mut value =
        |kind: &str| format!("warpwatch_glue::read<{kind}>(args[{}])", given.next().unwrap_or_default());
    let args = args.iter().map(|arg| match *arg {
        HostType::Pointer(element) => value(&format!("{}*", cpp_type(element))),
        HostType::Null => format!("({}, nullptr)", value("void*")),
        HostType::Scalar(element) => value(cpp_type(element)),
        HostType::Texture => value("cudaTextureObject_t"),
        HostType::Struct(bytes) => value(&format!("warpwatch_glue::struct_of_bytes<{bytes}>")),
        HostType::Stream => "cudaStreamPerThread".to_owned(),
    });
    let args: String = args.map(|arg| format!(", {arg}")).collect();
    let headers = [("__half", "cuda_fp16.h"), ("__nv_bfloat16", "cuda_bf16.h"), ("__nv_fp8", "cuda_fp8.h")];
    let includes: String = headers
        .iter()
        .filter(|(kind, _)| args.contains(kind))
        .map(|(_, header)| format!("#include <{header}>\n"))
        .collect();
    let glue = include_str!("host_call.cuh")
        .replace("CALL_SITE", CALL_SITE)
        .replace("ENTRY", HOST_ENTRY)
        .replace("ARGUMENTS", &args);
    format!("#line 1 \"warpwatch's glue\"\n{includes}{}", glue.replace("FUNCTION", function))
}
