//! Why a Rust source gave no PTX. The caller adds the source's name.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub(crate) enum RustError {
    #[error("this folder has no Cargo.toml; give a kernel crate's folder, or a file in this one")]
    NoManifest,
    #[error("can't be read ({0}); check the path")]
    Unreadable(io::Error),
    #[error(
        "{} depends on cuda_std, which builds only with Rust-CUDA's own compiler. Either give warpwatch the PTX that \
         cuda_builder makes, or change that line to\n\n    \
         {name} = {{ package = \"warpwatch-device\", version = \"0.1\" }}\n\n\
         The code then comes from rustc's NVPTX back end and not from NVVM, so its speed can differ",
        manifest.display()
    )]
    CudaStd { manifest: PathBuf, name: String },
    #[error("there is no cache folder; set XDG_CACHE_HOME")]
    NoCache,
    #[error("can't write to {} ({cause}); set XDG_CACHE_HOME to a writable folder", folder.display())]
    Unwritable { folder: PathBuf, cause: io::Error },
    #[error(transparent)]
    Build(#[from] warpwatch_builder::Error),
}

impl RustError {
    pub(super) fn unwritable(folder: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Unwritable { folder: folder.to_owned(), cause }
    }
}
