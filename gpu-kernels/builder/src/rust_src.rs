//! Finds the source of `core`, which has to be compiled for the GPU.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Error;
use crate::process::run;

const LIBRARY: &str = "lib/rustlib/src/rust/library";

/// What `rustc --version` prints.
pub fn compiler_version() -> Result<String, Error> {
    run(Command::new("rustc").arg("--version"))?.output()
}

/// Whether `path` is part of the standard library.
pub fn holds(path: &Path) -> bool {
    path.ancestors().any(|folder| folder.ends_with(LIBRARY))
}

/// `None` if the toolchain has rust-src. Otherwise a copy from conda-forge, fetched into `target_dir` once.
pub fn outside_sysroot(target_dir: &Path) -> Result<Option<PathBuf>, Error> {
    let sysroot = run(Command::new("rustc").args(["--print", "sysroot"]))?.output()?;
    if Path::new(&sysroot).join(LIBRARY).is_dir() {
        return Ok(None);
    }
    let banner = compiler_version()?;
    let version = banner.split_whitespace().nth(1).unwrap_or_default();
    let prefix = target_dir.join(format!("rust-src-{version}"));
    let library = prefix.join(LIBRARY);
    if !library.is_dir() {
        let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok());
        let mut fetch = Command::new(conda.ok_or(Error::NoRustSrc(String::new()))?);
        fetch.args([
            "create",
            "--yes",
            "--quiet",
            "--no-deps",
            "--override-channels",
            "--channel",
            "conda-forge",
        ]);
        fetch.arg("--prefix").arg(&prefix).arg(format!("rust-src={version}"));
        let fetched = run(&mut fetch)?;
        if !fetched.succeeded {
            return Err(Error::NoRustSrc(format!(", and conda-forge didn't supply it ({})", fetched.stderr)));
        }
    }
    Ok(Some(library))
}
