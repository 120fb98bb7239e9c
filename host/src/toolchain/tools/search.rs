//! Where CUDA users have NVIDIA's tools.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Names the only folders to search, separated as in `PATH`. Empty, it turns the tools off.
const OVERRIDE: &str = "WARPWATCH_CUDA";

/// The folders that may hold programs, in the order in which they are searched.
pub(super) fn folders() -> Vec<PathBuf> {
    match env::var_os(OVERRIDE) {
        Some(list) => split(&list).flat_map(|root| [root.join("bin"), root]).collect(),
        None => usual_folders(),
    }
}

pub(super) fn program_in(folder: &Path, name: &str) -> Option<PathBuf> {
    which::which(folder.join(name)).ok()
}

/// Where programs may be, the user's own choices first.
fn usual_folders() -> Vec<PathBuf> {
    let listed = |name| split(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
    let path = listed("PATH");
    let mut folders = path.clone();
    let mut roots = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].map(listed).concat();
    roots.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.extend(dirs::data_dir().map(|data| data.join("warpwatch/cuda/nvidia/cu13")));
    let mut pythons = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(listed).concat();
    pythons.extend(path.iter().filter_map(|folder| Some(folder.parent()?.to_owned())));
    pythons.extend(dirs::home_dir().map(|home| home.join(".local")));
    let sites = pythons.iter().flat_map(|prefix| matching(prefix, "lib/python3*/*-packages"));
    let own = crate::base::embedding::embedding().into_iter().flat_map(|python| python.packages.clone());
    for site in listed("PYTHONPATH").into_iter().chain(own).chain(sites) {
        roots
            .extend(["nvidia/cu*", "triton/backends/nvidia"].iter().flat_map(|wheel| matching(&site, wheel)));
    }
    folders.extend(roots.iter().map(|root| root.join("bin")));
    folders
}

/// An empty entry would mean the current folder, which may hold anything.
fn split(list: &OsStr) -> impl Iterator<Item = PathBuf> {
    env::split_paths(list).filter_map(|folder| std::path::absolute(folder).ok())
}

pub(super) fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}
