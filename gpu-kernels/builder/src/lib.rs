//! Compiles a Rust kernel crate to PTX with rustc's own NVPTX back end.

mod launch_bounds;
mod rust_src;
mod source_lines;
mod symbols;
mod variables;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

pub use source_lines::LINE_INFO;

const TARGET: &str = "nvptx64-nvidia-cuda";

/// One build of one crate.
#[derive(Debug)]
pub struct Build<'a> {
    /// The crate's `Cargo.toml`.
    pub manifest: &'a Path,
    /// Holds the build's files, and rust-src if it has to be fetched. Builds that share it share `core`.
    pub target_dir: &'a Path,
    /// Such as `sm_75`.
    pub arch: &'a str,
    /// More arguments for `cargo rustc`, such as `--features`.
    pub cargo_args: &'a [String],
    /// More arguments for rustc, for this crate alone, such as [`LINE_INFO`].
    pub rustc_args: &'a [String],
}

/// Why a build gave no PTX.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says it")]
pub enum Error {
    #[error("can't run {program}: {cause}; a Rust source needs Rust 1.95 or newer on PATH")]
    Start { program: String, cause: io::Error },
    #[error("rust-src is missing{0}; run `rustup component add rust-src`")]
    NoRustSrc(String),
    #[error("the build failed:\n{0}")]
    Compile(String),
    #[error("{path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
}

impl Build<'_> {
    /// Builds the crate and returns its PTX.
    pub fn ptx(&self) -> Result<String, Error> {
        let target_dir = std::path::absolute(self.target_dir).map_err(file_error(self.target_dir))?;
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.args([
            "rustc",
            "--quiet",
            "--release",
            "--lib",
            "--target",
            TARGET,
            "--crate-type",
            "staticlib",
        ]);
        cargo.args(["-Zbuild-std=core,alloc", "--message-format=json-render-diagnostics"]);
        cargo.arg("--manifest-path").arg(self.manifest).arg("--target-dir").arg(target_dir.join(self.arch));
        cargo.args(self.cargo_args).args(["--", "--emit=asm"]).args(self.rustc_args);
        // Fat LTO leaves the whole program in one PTX file, so that no linker is needed.
        cargo.env("CARGO_PROFILE_RELEASE_LTO", "fat").env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1");
        cargo.env("RUSTC_BOOTSTRAP", "1").env("CARGO_ENCODED_RUSTFLAGS", self.rustflags());
        cargo.env("CARGO_INCREMENTAL", "0");
        if let Some(library) = rust_src::outside_sysroot(&target_dir)? {
            cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
        }
        let messages = run(&mut cargo)?.map_err(Error::Compile)?;
        let assembly = assembly_path(&messages)
            .ok_or_else(|| Error::Compile("cargo built no library; the crate needs a src/lib.rs".into()))?;
        let ptx = fs::read_to_string(&assembly).map_err(file_error(&assembly))?;
        let manifest = self.manifest.canonicalize().map_err(file_error(self.manifest))?;
        let ptx = source_lines::place(&ptx, manifest.parent().unwrap_or(&manifest));
        Ok(symbols::renumber(&launch_bounds::apply(&variables::drop_unused(&ptx))))
    }

    fn rustflags(&self) -> OsString {
        let flags = [
            &format!("-Ctarget-cpu={}", self.arch),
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
}

/// rustc writes the PTX beside the hashed twin of the archive that cargo reports.
fn assembly_path(messages: &str) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let archive = messages.lines().rev().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        Some(PathBuf::from(message["filenames"][0].as_str()?))
    })?;
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| file.ino());
    let mut built = fs::read_dir(archive.parent()?.join("deps")).ok()?.flatten().map(|entry| entry.path());
    let twin = built.find(|path| identity(path) == identity(&archive))?;
    let stem = twin.file_stem()?.to_str()?;
    Some(twin.with_file_name(format!("{}.s", stem.strip_prefix("lib").unwrap_or(stem))))
}

/// A command's standard output, or its standard error if it failed.
fn run(command: &mut Command) -> Result<Result<String, String>, Error> {
    let output = command.stdin(Stdio::null()).output().map_err(|cause| Error::Start {
        program: command.get_program().to_string_lossy().into_owned(),
        cause,
    })?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    Ok(if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) })
}

fn file_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}
