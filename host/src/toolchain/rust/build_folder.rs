//! The part of the user's cache folder in which cargo builds.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use warpwatch_device::source;
use xxhash_rust::xxh3::Xxh3;

use super::error::RustError;

/// It is held by one build at a time, since builds of one crate share an output file.
pub(super) struct BuildFolder {
    pub root: PathBuf,
    /// A copy of warpwatch-device, in a folder that is named after its contents.
    pub device: PathBuf,
    _lock: File,
}

impl BuildFolder {
    pub fn open() -> Result<Self, RustError> {
        let root = dirs::cache_dir().ok_or(RustError::NoCache)?.join("warpwatch");
        Self::fill(&root).map_err(RustError::unwritable(&root))
    }

    fn fill(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        let lock = File::create(root.join("build.lock"))?;
        lock.lock()?;
        let files = device_files();
        let mut hash = Xxh3::new();
        for (_, contents) in &files {
            hash.update(contents);
        }
        let device = root.join(format!("device-{:016x}", hash.digest()));
        for (path, contents) in &files {
            write_if_changed(&device.join(path), contents)?;
        }
        Ok(Self { root: root.to_owned(), device, _lock: lock })
    }
}

/// The device library travels in the binary, so that a build needs neither a registry that has it nor the checkout.
fn device_files() -> Vec<(PathBuf, Vec<u8>)> {
    let manifests = ["Cargo.toml", "macros/Cargo.toml"].into_iter().zip(source::MANIFESTS);
    let manifests = manifests.map(|(path, text)| (path.into(), standalone(text).into_bytes()));
    manifests.chain(source::files().into_iter().map(|(path, code)| (path, code.to_vec()))).collect()
}

/// A manifest that needs no workspace and no tests, and finds the macros beside it even if it came from a package.
fn standalone(manifest: &str) -> String {
    let mut manifest: toml::Table = manifest.parse().expect("cargo has read this manifest");
    manifest.retain(|key, _| !["lints", "dev-dependencies", "test"].contains(&key));
    let macros = manifest.get_mut("dependencies").and_then(|all| all.get_mut("warpwatch-device-macros"));
    if let Some(toml::Value::Table(macros)) = macros {
        macros.insert("path".into(), "macros".into());
    }
    manifest.to_string()
}

/// An untouched file spares cargo a rebuild. One left half-written is mended by the next call.
pub(super) fn write_if_changed(path: &Path, contents: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, contents)
}
