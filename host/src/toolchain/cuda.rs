//! Compiles CUDA C++, with nvcc where there is one and with NVRTC otherwise.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::binutils::scratch;
use super::tools::run;
use super::{BuildOptions, HOW_TO_GET_TOOLS, Tools, dropped_shared, nvrtc, ptx_text};
use crate::base::module::Image;
use crate::ptx::notes::Note;

/// Names the variables through which nvcc reveals each instance's symbol.
const PROBE: &str = "warpwatch_instance_";

pub(super) fn compile(
    path: &Path,
    text: &str,
    options: &BuildOptions,
    tools: &Tools,
) -> Result<Image, String> {
    let mut image = build(path, text, options, tools)?;
    if let Image::Ptx(ptx) = &mut image {
        let debug =
            BuildOptions { flags: [options.flags.clone(), vec!["-G".into()]].concat(), ..options.clone() };
        *ptx += &dropped_shared::notes(text, ptx, options.arch, || build(path, text, &debug, tools).ok());
    }
    Ok(image)
}

fn build(path: &Path, text: &str, options: &BuildOptions, tools: &Tools) -> Result<Image, String> {
    let source = with_defines(path, text, options);
    let home = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let includes: Vec<_> = std::iter::once(home.to_owned()).chain(options.includes.iter().cloned()).collect();
    let by_nvrtc = |library: PathBuf| {
        let includes = [includes.clone(), tools.include_folders()].concat();
        nvrtc::compile(&library, &source, &includes, options)
    };
    match (tools.program("nvcc"), tools.nvrtc()) {
        (Some(nvcc), library) => by_nvcc(&nvcc, &source, &includes, options).or_else(|log| match library {
            // nvcc can't work without a host compiler, and NVRTC needs none.
            Some(library) if log.contains("host compiler") => by_nvrtc(library),
            _ => Err(log),
        }),
        (None, Some(library)) => by_nvrtc(library),
        (None, None) => Err(format!("CUDA C++ needs nvcc or NVRTC: {HOW_TO_GET_TOOLS}")),
    }
}

/// Defines go in the text, where commas and quotes in their values mean nothing to a command line.
fn with_defines(path: &Path, text: &str, options: &BuildOptions) -> String {
    let defines: String =
        options.defines.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
    let name = path.to_string_lossy().replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "?");
    format!("{defines}#line 1 \"{name}\"\n{text}\n")
}

/// Source lines cost nothing at run time, and let findings name the line.
pub(super) fn line_info(options: &BuildOptions) -> Option<&'static str> {
    (!options.flags.iter().any(|flag| flag == "-G" || flag == "--device-debug")).then_some("-lineinfo")
}

/// Whether a flag acts after PTX, so that it would be lost unless the result is a cubin.
pub(super) fn needs_cubin(options: &BuildOptions) -> bool {
    options.flags.iter().any(|flag| flag.contains("maxrregcount") || flag.contains("ptxas"))
}

fn by_nvcc(nvcc: &Path, source: &str, includes: &[PathBuf], options: &BuildOptions) -> Result<Image, String> {
    if let Some(flag) =
        options.flags.iter().find(|flag| flag.contains(['$', '`', ';', '|', '&', '<', '>', '\n']))
    {
        return Err(format!(
            "nvcc would hand the flag {flag:?} to a shell; put such text in a define instead"
        ));
    }
    let mut source = source.to_owned();
    for (at, name) in options.instances.iter().enumerate() {
        let _ =
            writeln!(source, "#line 1 \"the kernel's name\"\n__device__ void* {PROBE}{at} = (void*){name};");
    }
    let folder = scratch("kernel.cu", source.as_bytes())?;
    let file = |name: &str| folder.path().join(name);
    // nvcc runs its stages through a shell, so it sees the user's folders only through links.
    let links: Vec<_> = (0..includes.len()).map(|at| file(&format!("include{at}"))).collect();
    for (include, link) in includes.iter().zip(&links) {
        let linked = include.canonicalize().and_then(|real| std::os::unix::fs::symlink(real, link));
        linked
            .map_err(|cause| format!("the include folder {} can't be opened ({cause})", include.display()))?;
    }
    let real_names = |text: String| {
        let folder_name = |folder: &PathBuf| format!("{}/", folder.display()).replace(['"', '\n'], "?");
        let pairs = links.iter().zip(includes);
        pairs.fold(text, |text, (link, include)| text.replace(&folder_name(link), &folder_name(include)))
    };
    let stage = |phase: &str, input: &str, output: &str| {
        let mut command = Command::new(nvcc);
        command.args([phase, "-O3", &format!("-arch={}", options.arch)]).args(line_info(options));
        command.args(links.iter().flat_map(|link| [Path::new("-I"), link])).args(&options.flags);
        run(command.arg(file(input)).arg("-o").arg(file(output)))
            .map_err(|log| format!("nvcc can't compile it:\n{}", real_names(log)))?;
        fs::read(file(output)).map_err(|cause| format!("nvcc wrote nothing ({cause}); check the flags"))
    };
    let ptx = real_names(ptx_text::clean(&stage("-ptx", "kernel.cu", "kernel.ptx")?));
    let ptx = probes_as_notes(&ptx.replace(&*file("kernel.cu").to_string_lossy(), "kernel.cu"), options);
    if !needs_cubin(options) {
        return Ok(Image::Ptx(ptx));
    }
    fs::write(file("kernel.ptx"), ptx).map_err(|cause| cause.to_string())?;
    stage("-cubin", "kernel.ptx", "kernel.cubin").map(Image::Binary)
}

/// Each probe comes out as `.global .u64 PROBE0 = symbol;`. It stays declared, as debug sections name it.
fn probes_as_notes(ptx: &str, options: &BuildOptions) -> String {
    let (mut code, mut notes) = (String::new(), String::new());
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
            None => code.extend(line.chars().map(|c| if c.is_ascii() { c } else { '?' }).chain(['\n'])),
        }
    }
    code + &notes
}
