//! Runs cargo for the GPU, and reads what it says it built.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::process::{Finished, run};
use crate::{Build, Error, rust_src};

/// One crate or build script of a package that lies in a folder, rather than in a registry or the toolchain.
pub struct Artifact {
    pub package: String,
    pub manifest: PathBuf,
    pub crate_root: PathBuf,
    pub file: PathBuf,
    pub is_build_script: bool,
    /// Cargo kept it from an earlier build, since no source's time of modification was later.
    pub was_kept: bool,
}

impl Artifact {
    fn parse(line: &str) -> Option<Self> {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let package = message["package_id"].as_str()?;
        let manifest = Path::new(message["manifest_path"].as_str()?);
        let is_local = package.starts_with("path+") && !rust_src::holds(manifest);
        let artifact = Self {
            package: package.into(),
            manifest: manifest.into(),
            crate_root: message["target"]["src_path"].as_str()?.into(),
            file: message["filenames"][0].as_str()?.into(),
            is_build_script: message["target"]["kind"][0] == "custom-build",
            was_kept: message["fresh"] == true,
        };
        is_local.then_some(artifact)
    }

    /// Another of rustc's outputs. They lie in `deps`, where the file that cargo reports is, or has a hashed twin.
    pub fn beside(&self, extension: &str) -> Option<PathBuf> {
        let folder = self.file.parent()?;
        let hashed = if folder.ends_with("deps") {
            self.file.clone()
        } else {
            let identity = |path: &Path| fs::metadata(path).ok().map(|file| file.ino());
            let mut built = fs::read_dir(folder.join("deps")).ok()?.flatten().map(|entry| entry.path());
            built.find(|path| identity(path) == identity(&self.file))?
        };
        let stem = hashed.file_stem()?.to_str()?;
        Some(hashed.with_file_name(format!("{}.{extension}", stem.strip_prefix("lib").unwrap_or(stem))))
    }
}

/// The kernel crate's own artifact comes last, if the build got that far.
pub fn compile(build: &Build) -> Result<(Finished, Vec<Artifact>), Error> {
    let mut cargo = command(build, "rustc")?;
    cargo.args(["--lib", "--crate-type", "staticlib", "-Zbuild-std=core,alloc"]);
    cargo.arg("--message-format=json-render-diagnostics");
    cargo.args(["--", "--emit=asm,llvm-ir"]).args(build.rustc_args);
    let finished = run(&mut cargo)?;
    let artifacts = finished.stdout.lines().filter_map(Artifact::parse).collect();
    Ok((finished, artifacts))
}

pub fn clean(build: &Build, packages: &[&str]) -> Result<(), Error> {
    let packages = packages.iter().flat_map(|package| ["--package", package]);
    run(command(build, "clean")?.args(packages))?.output().map(drop)
}

fn command(build: &Build, subcommand: &str) -> Result<Command, Error> {
    let target_dir = std::path::absolute(build.target_dir).map_err(Error::of_file(build.target_dir))?;
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args([subcommand, "--quiet", "--release", "--target", "nvptx64-nvidia-cuda"]);
    cargo.arg("--manifest-path").arg(build.manifest).arg("--target-dir").arg(target_dir.join(build.arch));
    cargo.args(build.cargo_args);
    // Fat LTO leaves the whole program in one PTX file, so that no linker is needed.
    cargo.env("CARGO_PROFILE_RELEASE_LTO", "fat").env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1");
    cargo.env("RUSTC_BOOTSTRAP", "1").env("CARGO_ENCODED_RUSTFLAGS", rustflags(build.arch));
    cargo.env("CARGO_INCREMENTAL", "0");
    if let Some(library) = rust_src::outside_sysroot(&target_dir)? {
        cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    }
    Ok(cargo)
}

fn rustflags(arch: &str) -> OsString {
    let flags = [
        &format!("-Ctarget-cpu={arch}"),
        "-Zunstable-options",
        // Crates that were written for cuda_std don't say so themselves.
        "-Zcrate-attr=no_std",
        "-Aunused-attributes",
        // A panic becomes a bare trap, which keeps formatting code and source paths out of the PTX.
        "-Cpanic=immediate-abort",
        // These names have one hash, of a fixed width, which `symbols::renumber` can replace.
        "-Csymbol-mangling-version=legacy",
    ];
    flags.join("\x1f").into()
}
