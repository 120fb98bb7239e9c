//! This crate's own files. A packaged warpwatch can reach them in no other way.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

static SRC: Dir = include_dir!("$CARGO_MANIFEST_DIR/src");

/// The manifests of this crate and of its macros, as written or as cargo rewrote them for a package.
pub const MANIFESTS: [&str; 2] = [include_str!("../Cargo.toml"), MACROS[0]];
const MACROS: [&str; 2] = warpwatch_device_macros::__source!();

/// Every Rust file by its path in this crate's folder, with the macros' crate in `macros`.
pub fn files() -> Vec<(PathBuf, &'static [u8])> {
    let mut files = vec![("macros/src/lib.rs".into(), MACROS[1].as_bytes())];
    let mut folders = vec![&SRC];
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        files.extend(folder.files().map(|file| (Path::new("src").join(file.path()), file.contents())));
    }
    files
}
