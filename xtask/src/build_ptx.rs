//! Compiles `gpu-kernels` into the PTX files that `host` embeds, and its samples into those of the tests and
//! the benchmarks.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail};
use warpwatch_builder::{Build, LINE_INFO};
use xshell::{Shell, cmd};

use crate::root;

/// Each module's file name, feature and target. Asynchronous copies and eviction priorities need sm_80.
const MODULES: [(&str, &str, &str); 14] = [
    ("timing", "timing", "sm_75"),
    ("between_ticks", "between_ticks", "sm_75"),
    ("kept_lines", "kept_lines", "sm_80"),
    ("probes", "probes", "sm_75"),
    ("rates", "rates", "sm_75"),
    ("support", "support", "sm_75"),
    ("tensor_sm_75", "tensor", "sm_75"),
    ("tensor_sm_80", "tensor", "sm_80"),
    ("tensor_sm_90a", "tensor", "sm_90a"),
    ("launch_order", "launch_order", "sm_75"),
    ("dead_code", "dead_code", "sm_75"),
    ("bank_conflicts", "bank_conflicts", "sm_75"),
    ("block_size", "block_size", "sm_80"),
    ("block_size_sm_75", "block_size", "sm_75"),
];

/// Each module of `gpu-kernels/samples`: its feature and its file.
const SAMPLES: [(&str, &str); 3] = [
    ("conformance", "host/tests/on_gpu/conformance.ptx"),
    ("printing", "host/tests/on_gpu/printing.ptx"),
    ("twins", "benches/nvcc/algorithms.ptx"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Change nothing, and fail if a committed file is stale
    #[arg(long)]
    check: bool,
    /// Also write the machine code's listings to target/sass
    #[arg(long)]
    sass: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut stale = Vec::new();
    let shipped = MODULES
        .map(|(name, feature, arch)| ("gpu-kernels", name, feature, arch, format!("host/ptx/{name}.ptx")));
    let samples = SAMPLES.map(|(name, file)| ("gpu-kernels/samples", name, name, "sm_75", file.into()));
    for (package, name, feature, arch, file) in shipped.into_iter().chain(samples) {
        eprintln!("building {name} for {arch}");
        let ptx = Build {
            manifest: &root().join(package).join("Cargo.toml"),
            target_dir: &root().join("target/ptx"),
            arch,
            cargo_args: &["--locked", "--no-default-features", "--features", feature].map(String::from),
            rustc_args: &rustc_args(name),
        }
        .ptx()?
        .replace(&format!("\"{}/", root().canonicalize()?.display()), "\"");
        let path = root().join(file);
        if fs::read_to_string(&path).ok().as_ref() != Some(&ptx) {
            if args.check { stale.push(path.display().to_string()) } else { replace(&path, &ptx)? }
        }
    }
    if !stale.is_empty() {
        bail!("stale PTX; run `cargo xtask build-ptx` and commit:\n{}", stale.join("\n"));
    }
    if args.sass { write_listings() } else { Ok(()) }
}

fn rustc_args(module: &str) -> Vec<String> {
    match module {
        // sm_75 defaults to PTX 6.3, which lacks its `mma.sync` shapes.
        "tensor_sm_75" => vec!["-Ctarget-feature=+ptx65".into()],
        // Reports show the source of the experiments' kernels.
        "launch_order" | "dead_code" | "bank_conflicts" | "block_size" | "block_size_sm_75" => {
            LINE_INFO.map(String::from).into()
        }
        "printing" => vec!["-Copt-level=s".into()],
        // sm_80 defaults to 7.0, which lacks eviction priorities.
        "kept_lines" => vec!["-Ctarget-feature=+ptx74".into()],
        // ptxas compiles the probes anew with each kernel, so their code is kept short.
        "probes" => vec!["-Cllvm-args=-unroll-runtime=false".into()],
        _ => Vec::new(),
    }
}

fn write_listings() -> anyhow::Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(root());
    let folder = shell.create_dir("target/sass")?;
    // The probes have no kernel to list.
    for (name, ..) in MODULES.into_iter().filter(|&(name, ..)| name != "probes") {
        let listing = cmd!(shell, "cargo run --quiet -- inspect --sass host/ptx/{name}.ptx").read()?;
        replace(&folder.join(format!("{name}.sass")), &listing)?;
    }
    eprintln!("the listings are in {}", folder.display());
    Ok(())
}

fn replace(path: &Path, contents: &str) -> anyhow::Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, contents)
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| path.display().to_string())
}
