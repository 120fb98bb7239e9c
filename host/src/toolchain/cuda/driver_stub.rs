//! A stand-in for `libcuda.so` to link against. A machine with no GPU has none, and NVIDIA's wheels ship no stub.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use super::nvcc::Build;
use crate::toolchain::error::BuildError;
use crate::toolchain::tools::Tools;
use crate::toolchain::tools::process::run;

/// The toolkit's headers that declare the driver's functions.
const HEADERS: [&str; 5] = ["cuda.h", "cudaEGL.h", "cudaGL.h", "cudaProfiler.h", "cudaVDPAU.h"];

pub(super) fn is_linked(flags: &[String]) -> bool {
    flags.iter().flat_map(|flag| flag.split([' ', '=', ','])).any(|word| word == "-lcuda" || word == "cuda")
}

/// Puts one in the build's folder. It bears the driver's name, so the real one is what gets loaded.
pub(super) fn make(build: &Build, nvcc: &Path, flags: &[String], tools: &Tools) -> Result<(), BuildError> {
    let headers =
        tools.include_folders().into_iter().flat_map(|folder| HEADERS.map(|name| folder.join(name)));
    let text: String = headers.filter_map(|header| fs::read_to_string(header).ok()).collect();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let functions =
        words.filter(|word| word.strip_prefix("cu").is_some_and(|it| it.starts_with(char::is_uppercase)));
    // Macros give these suffixes to what uses a thread's own stream.
    let symbols: BTreeSet<_> =
        functions.flat_map(|name| ["", "_ptds", "_ptsz"].map(|end| format!("{name}{end}"))).collect();
    let aliases: String = symbols
        .iter()
        .map(|symbol| format!("void {symbol}(void) __attribute__((alias(\"stub\")));\n"))
        .collect();
    let source = build.write("driver_stub.c", &format!("void stub(void) {{}}\n{aliases}"))?;

    let mut command = Command::new(nvcc);
    command.args([
        "-shared",
        "-nodlink",
        "-cudart=none",
        "-Xcompiler=-fPIC",
        "-Xlinker=-soname=libcuda.so.1",
    ]);
    if let Some(at) =
        flags.iter().position(|flag| flag.starts_with("-ccbin") || flag.starts_with("--compiler-bindir"))
    {
        command.args(flags[at..].iter().take(if flags[at].contains('=') { 1 } else { 2 }));
    }
    run(command.arg(source).arg("-o").arg(build.file("libcuda.so")))?;
    Ok(())
}
