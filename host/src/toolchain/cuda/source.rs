//! A C++ source as a compiler is given it, and the architecture that it is built for.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::arch::Arch;
use crate::base::output::folder_of;
use crate::toolchain::error::BuildError;
use crate::toolchain::inputs::files_read;
use crate::toolchain::options::BuildOptions;

/// Code that has any of these needs a chip's own features, as `sm_90a` gives them.
const OWN_FEATURES: [&str; 7] = [
    "wgmma.",
    "setmaxnreg",
    "tcgen05.",
    "tensormap.replace",
    "__CUDA_ARCH_FEAT_",
    "__CUDA_ARCH_SPECIFIC__",
    "_SM_90a__",
];

/// A source with its defines, and all that decides what it compiles to.
#[derive(Clone)]
pub(super) struct TranslationUnit {
    pub path: PathBuf,
    pub text: String,
    pub options: BuildOptions,
    /// Its own folder, and then the user's.
    pub includes: Vec<PathBuf>,
    /// Itself, and the user's headers that it may read.
    pub files: Vec<PathBuf>,
}

impl TranslationUnit {
    pub fn new(path: &Path, text: &str, options: &BuildOptions) -> Self {
        let mut files = files_read(path, &options.includes, options.settings());
        files.sort();
        let source = Self {
            path: path.to_owned(),
            text: with_defines(path, text, options),
            options: options.clone(),
            includes: std::iter::once(folder_of(path).to_owned())
                .chain(options.includes.iter().cloned())
                .collect(),
            files,
        };
        let mentions = |file: &PathBuf| {
            file.is_file() && fs::read_to_string(file).is_ok_and(|text| needs_own_features(&text))
        };
        source.with_own_features().filter(|_| source.files.iter().any(mentions)).unwrap_or(source)
    }

    /// None if the chip has none, or they are asked for already.
    pub fn with_own_features(&self) -> Option<Self> {
        self.options.arch.with_own_features().map(|arch| self.for_arch(arch))
    }

    fn for_arch(&self, arch: Arch) -> Self {
        Self { options: BuildOptions { arch, ..self.options.clone() }, ..self.clone() }
    }

    /// A compiler that is older than the GPU builds for the newest that it knows, whose PTX the driver can compile.
    pub fn build_or_fall_back<T>(
        &self,
        build: impl Fn(&Self) -> Result<T, BuildError>,
    ) -> Result<T, BuildError> {
        let is_unknown =
            |built: &Result<T, BuildError>| built.as_ref().is_err_and(BuildError::is_unknown_arch);
        let built = build(self);
        if !is_unknown(&built) {
            return built;
        }
        if self.options.needs_cubin() {
            return Err(BuildError::NoMachineCode(self.options.arch));
        }
        let mut older = self.options.arch.fallbacks().map(|arch| build(&self.for_arch(arch)));
        older.find(|built| !is_unknown(built)).unwrap_or(built)
    }
}

pub(super) fn needs_own_features(text: &str) -> bool {
    OWN_FEATURES.iter().any(|word| text.contains(word))
}

/// Defines go in the text, where commas and quotes in their values mean nothing to a command line.
fn with_defines(path: &Path, text: &str, options: &BuildOptions) -> String {
    let defines: String =
        options.defines.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
    let name = path.to_string_lossy().replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "?");
    format!("{defines}#line 1 \"{name}\"\n{text}\n")
}
