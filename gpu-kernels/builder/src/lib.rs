//! Compiles a Rust kernel crate to PTX with rustc's own NVPTX back end.

mod address_spaces;
mod cargo;
mod functions;
mod inputs;
mod launch_bounds;
mod orderings;
mod process;
mod rust_src;
mod source_lines;
mod symbols;
mod variables;
mod version;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cargo::Artifact;
pub use inputs::Inputs;
pub use rust_src::compiler_version;
pub use source_lines::LINE_INFO;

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
    #[error("cargo built no library; the crate needs a src/lib.rs")]
    NoLibrary,
    #[error("{path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
}

impl Error {
    fn of_file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

impl Build<'_> {
    /// Builds the crate and returns its PTX. As cargo does, it goes by times of modification, so the target folder
    /// must be this checkout's alone.
    pub fn ptx(&self) -> Result<String, Error> {
        let (finished, artifacts) = cargo::compile(self)?;
        finished.output()?;
        self.finish(&artifacts)
    }

    /// Builds the crate from what its files hold now, and says what it read.
    ///
    /// Cargo takes two checkouts of a package for one, and misses a file that an older one has replaced. So this compiles
    /// anew every package that lies in a folder, but for those under `unchanging`. `cargo_args` must suit `cargo clean`.
    pub fn afresh(&self, unchanging: &Path) -> Result<(String, Inputs), Error> {
        let may_change = |artifact: &&Artifact| !artifact.manifest.starts_with(unchanging);
        let mut compiled = HashSet::new();
        loop {
            let (finished, artifacts) = cargo::compile(self)?;
            let kept = artifacts.iter().filter(may_change).filter(|artifact| artifact.was_kept);
            let doubtful: Vec<_> = kept
                .map(|artifact| artifact.package.as_str())
                .filter(|&package| !compiled.contains(package))
                .collect();
            if doubtful.is_empty() {
                finished.output()?;
                return Ok((self.finish(&artifacts)?, Inputs::of(artifacts.iter().filter(may_change))));
            }
            cargo::clean(self, &doubtful)?;
            compiled.extend(artifacts.into_iter().map(|artifact| artifact.package));
        }
    }

    /// Does to rustc's PTX what rustc can't be told to do.
    fn finish(&self, artifacts: &[Artifact]) -> Result<String, Error> {
        let read = |extension| {
            let path = artifacts.last().and_then(|own| own.beside(extension)).ok_or(Error::NoLibrary)?;
            fs::read_to_string(&path).map_err(Error::of_file(&path))
        };
        let manifest = self.manifest.canonicalize().map_err(Error::of_file(self.manifest))?;
        let ptx = source_lines::place(&read("s")?, manifest.parent().unwrap_or(&manifest));
        let ptx = orderings::restore(&ptx, &read("ll")?);
        let ptx = version::raise(address_spaces::apply(&ptx));
        Ok(symbols::renumber(&launch_bounds::apply(&variables::drop_unused(&ptx))))
    }
}
