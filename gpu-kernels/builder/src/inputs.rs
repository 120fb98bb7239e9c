//! What a build read, from the dependency files that rustc writes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::cargo::Artifact;

/// What a build read of the packages that lie in folders.
#[derive(Debug, Default)]
pub struct Inputs {
    /// Sources, what they include, and manifests. Links are not resolved.
    pub files: BTreeSet<PathBuf>,
    /// The folder of each package.
    pub packages: BTreeSet<PathBuf>,
    /// The environment variables that `env!` and `option_env!` asked for.
    pub variables: BTreeSet<String>,
    /// It may have read more, as a build script can.
    pub is_incomplete: bool,
}

impl Inputs {
    pub(crate) fn of<'a>(artifacts: impl Iterator<Item = &'a Artifact>) -> Self {
        let mut inputs = Self::default();
        for artifact in artifacts {
            inputs.is_incomplete |= artifact.is_build_script || inputs.add(artifact).is_none();
        }
        inputs
    }

    fn add(&mut self, artifact: &Artifact) -> Option<()> {
        let folder = artifact.manifest.parent()?;
        self.packages.insert(folder.to_owned());
        // A package inherits from its workspace's manifest.
        self.files
            .extend(folder.ancestors().map(|above| above.join("Cargo.toml")).filter(|file| file.is_file()));
        let rules = fs::read_to_string(artifact.beside("d")?).ok()?;
        let variables = rules.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next());
        self.variables.extend(variables.map(String::from));
        let targets =
            rules.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.strip_suffix(':'));
        let files: Vec<_> = targets.map(|file| PathBuf::from(file.replace("\\ ", " "))).collect();
        let start = working_folder(files.first()?, &artifact.crate_root)?;
        self.files.extend(files.iter().map(|file| start.join(file)));
        Some(())
    }
}

/// The folder in which rustc ran, from its own name for the crate's root.
fn working_folder<'a>(named: &Path, crate_root: &'a Path) -> Option<&'a Path> {
    crate_root.ancestors().find(|folder| folder.join(named) == crate_root)
}
