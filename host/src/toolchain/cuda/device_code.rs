//! Compiles a source's kernels, with nvcc where there is one and with NVRTC otherwise.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::dropped_shared;
use super::nvcc::{Build, as_ascii};
use super::source::{TranslationUnit, needs_own_features};
use crate::base::module::{Image, Module};
use crate::ptx::notes::Note;
use crate::toolchain::cache::{Dependencies, Key, Made};
use crate::toolchain::error::BuildError;
use crate::toolchain::options::BuildOptions;
use crate::toolchain::tools::Tools;
use crate::toolchain::{inputs, lines, nvrtc, ptx_text};

/// Names the variables through which nvcc reveals each instance's symbol.
const PROBE: &str = "warpwatch_instance_";

pub(crate) fn compile(
    path: &Path,
    text: &str,
    options: &BuildOptions,
    tools: &Tools,
) -> Result<Module, BuildError> {
    let mut source = TranslationUnit::new(path, text, options);
    let (mut image, mut headers) = build(&source, tools)?;
    // The toolkit's own headers may have brought them in.
    if let (Image::Ptx(ptx), Some(specific)) = (&image, source.with_own_features())
        && needs_own_features(ptx)
    {
        (image, headers) = build(&specific, tools)?;
        source = specific;
    }
    if let Image::Ptx(ptx) = &mut image {
        source.options.flags.push("-G".into());
        *ptx += &dropped_shared::notes(text, ptx, options.arch, || Some(build(&source, tools).ok()?.0));
    }
    Ok(Module::new(path.display().to_string(), image).quoting(lines::quotable(path, &headers)))
}

/// The code, and the headers that went into it.
fn build(source: &TranslationUnit, tools: &Tools) -> Result<(Image, Vec<PathBuf>), BuildError> {
    tools.choose_for(source.options.arch);
    let Made { outputs: [code], read } =
        source.build_or_fall_back(|source| match (tools.program("nvcc"), tools.nvrtc()) {
            (Some(nvcc), library) => by_nvcc(&nvcc, source).or_else(|cause| match library {
                // nvcc can't work without a host compiler, and NVRTC needs none.
                Some(library) if cause.lacks_host_compiler() => by_nvrtc(&library, source, tools),
                _ => Err(cause),
            }),
            (None, Some(library)) => by_nvrtc(&library, source, tools),
            (None, None) => Err(BuildError::NoTool { work: "CUDA C++", tool: "nvcc or NVRTC" }),
        })?;
    let image =
        if source.options.needs_cubin() { Image::Binary(code) } else { Image::Ptx(ptx_text::clean(&code)) };
    Ok((image, read.headers))
}

/// NVRTC doesn't say what it read, so that is found from the text. Where it can't be, nothing is kept.
fn by_nvrtc(library: &Path, source: &TranslationUnit, tools: &Tools) -> Result<Made<1>, BuildError> {
    let TranslationUnit { path, text, options, .. } = source;
    let includes = [source.includes.clone(), tools.include_folders()].concat();
    let compile = || {
        let image = nvrtc::compile(library, text, &includes, options)?;
        let headers = inputs::headers(path, &includes, options.settings());
        let folders = includes.iter().map(PathBuf::as_path).chain(inputs::paths_in(options.settings()));
        let read = Dependencies::of_headers(headers, folders.map(Path::to_owned).collect());
        Ok(Made { outputs: [image.bytes().to_vec()], read })
    };
    let hides_headers = |file: &PathBuf| {
        !file.is_file() || inputs::has_computed_include(&ptx_text::clean(&fs::read(file).unwrap_or_default()))
    };
    if source.files.iter().any(hides_headers) {
        return compile();
    }
    Key::of_tool(library)
        .with(format!("{options:?} {includes:?}"))
        .with(text)
        .with_files(&source.files)
        .entry_or(compile)
}

fn by_nvcc(nvcc: &Path, source: &TranslationUnit) -> Result<Made<1>, BuildError> {
    let options = &source.options;
    let mut text = source.text.clone();
    for (at, name) in options.instances.iter().enumerate() {
        let _ =
            writeln!(text, "#line 1 \"the kernel's name\"\n__device__ void* {PROBE}{at} = (void*){name};");
    }
    Build::cached(nvcc, source, &text, "device code", |build| {
        let arch = format!("-arch={}", options.arch);
        let ptx = build.stage(&["-ptx".into(), arch.clone()], &build.source_file(), "kernel.ptx")?;
        let ptx = probes_as_notes(&build.real_names(ptx_text::clean(&ptx)), options);
        if !options.needs_cubin() {
            return Ok([ptx.into()]);
        }
        let ptx = build.write("kernel.ptx", &ptx)?;
        Ok([build.stage(&["-cubin".into(), arch], &ptx, "kernel.cubin")?])
    })
}

/// Each probe comes out as `.global .u64 PROBE0 = symbol;`. It stays declared, as debug sections name it.
fn probes_as_notes(ptx: &str, options: &BuildOptions) -> String {
    let mut code = String::new();
    let mut notes = String::new();
    for line in ptx.lines() {
        let probe = line.split_once(" = ").and_then(|(declared, value)| {
            let name = options.instances.get(declared.split_once(PROBE)?.1.parse::<usize>().ok()?)?;
            Some((declared, Note::Instance(name).line(value.trim_end_matches(';'))))
        });
        match probe {
            Some((declared, note)) => {
                let _ = writeln!(code, "{declared};");
                notes += &note;
            }
            None => code.extend([&as_ascii(line), "\n"]),
        }
    }
    code + &notes
}
