//! Tests of loading that run the real compilers.

mod builds;

use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::base::arch::Arch;
use crate::base::module::{Image, Module};
use crate::base::units::Bytes;
use crate::code::{self, ParamKind};

const TEMPLATES: &str = r#"
#include "scale.h"
namespace ns {
template <class T, unsigned N, bool WRAP = false> __global__ void fill(T* out, int n) { out[n] = N * SCALE * SIGN; }
}
__constant__ float weights[16];
extern "C" __global__ void weigh(float* out) { out[threadIdx.x] = weights[threadIdx.x]; }
"#;

/// The folder's name would run a command if it ever reached a shell.
fn templates() -> (tempfile::TempDir, PathBuf, BuildOptions) {
    let folder = tempfile::TempDir::with_prefix("a \"b\" `exit 1`,$(exit 1)").unwrap();
    let path = folder.path().join("-fill.CU");
    fs::write(&path, format!("\u{feff}{}", TEMPLATES.replace('\n', "\r\n"))).unwrap();
    fs::write(folder.path().join("scale.h"), "#define SCALE 3\n").unwrap();
    let options = BuildOptions {
        defines: vec![("SIGN".into(), "min(-1, 2)".into())],
        instances: vec!["ns::fill<float, 2 * 2>".into()],
        ..BuildOptions::default()
    };
    (folder, path, options)
}

fn check_templates(module: &Module) {
    let facts = code::read(module, Arch::default(), &Tools::find()).unwrap();
    assert_eq!(facts.gap, None);
    let fill = facts.find("ns::fill<float,2*2>").unwrap();
    assert_eq!(
        fill.params.iter().map(|param| param.kind).collect::<Vec<_>>(),
        [ParamKind::Pointer, ParamKind::Integer]
    );
    assert!(fill.listings().1.unwrap().contains("STG"));
    assert!(facts.find("weigh").unwrap().registers.is_some());
    assert!(facts.variables.iter().any(|variable| variable.name == "weights" && variable.bytes == 64));
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn nvcc_instantiates_templates_under_the_users_spelling() {
    let (_folder, path, options) = templates();
    check_templates(&load(&path, &options, &Tools::find()).unwrap()[0]);
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn nvrtc_does_the_same() {
    let (folder, _, options) = templates();
    let source = format!("#define SIGN -1\n{TEMPLATES}");
    let image =
        nvrtc::compile(&Tools::find().nvrtc().unwrap(), &source, &[folder.path().to_owned()], &options);
    check_templates(&Module::new("fill.cu", image.unwrap()));
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn a_flag_for_ptxas_gives_a_cubin_with_the_same_signatures() {
    let (_folder, path, mut options) = templates();
    options.flags.push("-maxrregcount=32".into());
    let module = &load(&path, &options, &Tools::find()).unwrap()[0];
    assert!(matches!(module.image, Image::Binary(_)));
    let facts = code::signatures(module, Arch::default(), &Tools::none()).unwrap();
    let fill = facts.find("ns::fill<float, 4, false>").unwrap();
    assert_eq!(fill.params.iter().map(|param| param.bytes).collect::<Vec<_>>(), [8, 4]);
    assert!(facts.variables.iter().any(|variable| variable.name == "weights" && variable.bytes == 64));
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn a_compile_error_names_the_users_file_and_line() {
    let (_folder, path, mut options) = templates();
    options.defines.clear();
    let message = load(&path, &options, &Tools::find()).unwrap_err().to_string();
    assert!(message.contains("-fill.CU(4)") && message.contains("SIGN"), "{message}");
}

fn run_nvcc(arguments: &[&str], source: &str) -> Vec<u8> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inspect").join(source);
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut nvcc = std::process::Command::new(Tools::find().program("nvcc").unwrap());
    tools::process::run(nvcc.args(arguments).arg(source).arg("-o").arg(output.path())).unwrap();
    fs::read(output).unwrap()
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn a_fatbin_gives_what_the_driver_would_pick() {
    let targets =
        ["-fatbin", "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=compute_90"];
    let module = Module::new("fat", Image::Binary(run_nvcc(&targets, "producers/kernels.cu")));
    for (arch, has_ptx) in [(Arch::new(8, 6), false), (Arch::new(12, 0), true)] {
        let summary =
            code::read(&module, arch, &Tools::find()).unwrap().find("spread<8>").unwrap().summary(None);
        assert_eq!(
            (summary.ways(), summary.shared_bytes, summary.ptx.is_some()),
            (Some(8), Bytes(8192), has_ptx)
        );
    }
    let refusal = code::read(&module, Arch::new(7, 5), &Tools::find()).unwrap_err().to_string();
    assert!(refusal.contains("sm_80 and sm_90"), "{refusal}");
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn ptx_alone_gives_the_degrees_of_the_machine_code() {
    let ptx = ptx_text::clean(&run_nvcc(&["-ptx", "-arch=sm_90"], "conflicts.cu"));
    let shape = code::Shape { block: crate::base::units::Dim3::xy(32, 8), dynamic_shared: 0 };
    let degrees = |tools: Tools| -> Vec<_> {
        let facts =
            code::read(&Module::new("conflicts", Image::Ptx(ptx.clone())), Arch::default(), &tools).unwrap();
        facts
            .kernels
            .iter()
            .map(|kernel| (kernel.name.clone(), kernel.summary(Some(&shape)).ways()))
            .collect()
    };
    assert_eq!(degrees(Tools::none()), degrees(Tools::find()));
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn a_cubin_for_one_chip_is_refused_for_the_next() {
    let read = |built_for: &str, gpu: &str| {
        let cubin = run_nvcc(&["-cubin", &format!("-arch={built_for}")], "producers/kernels.cu");
        code::signatures(&Module::new("k", Image::Binary(cubin)), gpu.parse().unwrap(), &Tools::none())
            .map(drop)
    };
    assert!(read("sm_100a", "sm_100").is_ok() && read("sm_100f", "sm_103").is_ok());
    let refusal = read("sm_100a", "sm_103").unwrap_err().to_string();
    assert!(refusal.contains("is for sm_100a, and can't run on sm_103"), "{refusal}");
}
