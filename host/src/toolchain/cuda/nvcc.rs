//! Runs nvcc in a scratch folder, and keeps what it makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::packages;
use super::source::TranslationUnit;
use super::trace::{SEARCH_PATHS, Trace, without_commands};
use crate::toolchain::cache::{Dependencies, Key, Made};
use crate::toolchain::error::{BuildError, ToolError};
use crate::toolchain::options::BuildOptions;
use crate::toolchain::tools::process::run;

/// With the search paths, what in the environment decides what nvcc makes.
const VARIABLES: [&str; 13] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    // nvcc.profile adds to these.
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "LIBRARIES",
    "CUDAFE_FLAGS",
    "OPENCC_FLAGS",
    "PTXAS_FLAGS",
    // The host compiler's and the linker's.
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "LD_RUN_PATH",
    "SOURCE_DATE_EPOCH",
];
/// The source's name in the scratch folder, and that of the files that nvcc makes from it.
pub(super) const STEM: &str = "warpwatch_source";

/// One source, laid out for nvcc.
pub(super) struct Build<'a> {
    nvcc: &'a Path,
    options: &'a BuildOptions,
    folder: TempDir,
    /// A quoted header is looked for beside the source first. So it lies alone, too deep for `../` to lead out.
    source_file: PathBuf,
    links: Vec<Link<'a>>,
    trace: Trace,
}

/// nvcc runs its stages through a shell, so it sees the user's folders only through links.
struct Link<'a> {
    path: PathBuf,
    as_given: &'a Path,
    target: PathBuf,
}

impl<'a> Build<'a> {
    /// Gives what `make` made of `text`, now or in an earlier run. `product` tells its recipes apart.
    pub fn cached<const COUNT: usize>(
        nvcc: &'a Path,
        source: &'a TranslationUnit,
        text: &str,
        product: &str,
        make: impl FnOnce(&mut Self) -> Result<[Vec<u8>; COUNT], BuildError>,
    ) -> Result<Made<COUNT>, BuildError> {
        let TranslationUnit { options, includes, files, .. } = source;
        if let Some(flag) =
            options.flags.iter().find(|flag| flag.contains(['$', '`', ';', '|', '&', '<', '>', '\n']))
        {
            return Err(BuildError::ShellFlag(flag.clone()));
        }
        let real: Vec<_> = includes.iter().map(|folder| folder.canonicalize().ok()).collect();
        let environment: Vec<_> = VARIABLES.iter().chain(&SEARCH_PATHS).map(std::env::var_os).collect();
        let settings = format!("{product} {options:?} {includes:?} {real:?} {environment:?}");
        Key::of_tool(nvcc).with(settings).with(text).with_files(files).entry_or(|| {
            let mut build = Self::new(nvcc, source, text)?;
            Ok(Made { outputs: make(&mut build)?, read: build.dependencies() })
        })
    }

    fn new(nvcc: &'a Path, source: &'a TranslationUnit, text: &str) -> Result<Self, BuildError> {
        let folder = TempDir::with_prefix("warpwatch").map_err(ToolError::Scratch)?;
        let link = |(at, include): (usize, &'a PathBuf)| {
            let unopened = |cause| BuildError::IncludeFolder { folder: include.clone(), cause };
            let path = folder.path().join(format!("warpwatch_include{at}"));
            let target = include.canonicalize().map_err(unopened)?;
            std::os::unix::fs::symlink(&target, &path).map_err(unopened)?;
            Ok(Link { path, as_given: include, target })
        };
        let links: Vec<_> =
            source.includes.iter().enumerate().map(link).collect::<Result<_, BuildError>>()?;
        let depth = links.iter().map(|link| link.target.iter().count()).max().unwrap_or_default();
        let home = folder.path().join("_/".repeat(depth + 1));
        let source_file = home.join(format!("{STEM}.cu"));
        fs::create_dir_all(home).and_then(|()| fs::write(&source_file, text)).map_err(ToolError::Scratch)?;
        Ok(Self { nvcc, options: &source.options, folder, source_file, links, trace: Trace::default() })
    }

    pub fn source_file(&self) -> PathBuf {
        self.source_file.clone()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) -> Result<PathBuf, BuildError> {
        fs::write(self.file(name), contents).map_err(ToolError::Scratch)?;
        Ok(self.file(name))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>, BuildError> {
        fs::read(self.file(name)).map_err(BuildError::NoOutput)
    }

    /// The user's flags come last, where a library has to stand.
    pub fn stage(&mut self, flags: &[String], input: &Path, output: &str) -> Result<Vec<u8>, BuildError> {
        let mut command = Command::new(self.nvcc);
        command.env("TMPDIR", self.file("")).args(flags).arg("-O3").args(self.options.line_info());
        command.args(["-v", "--keep", "--keep-dir"]).arg(self.file(""));
        command.args(self.links.iter().flat_map(|link| [Path::new("-I"), &link.path]));
        if input == self.source_file {
            // This has even a .cpp among the flags preprocessed into a file.
            command.args(["-MD", "-MF"]).arg(self.file("rule"));
        }
        command.arg(input).arg("-o").arg(self.file(output)).args(&self.options.flags);
        let printed = run(&mut command).map_err(|cause| match without_commands(cause.log()) {
            log if log.is_empty() => BuildError::Tool(cause),
            log => BuildError::Refused {
                compiler: "nvcc",
                advice: packages::advice(&log),
                log: self.real_names(log),
            },
        })?;
        self.trace.0 += &format!("{}\n{}\n", printed.stderr, printed.stdout);
        self.read(output)
    }

    /// With the user's paths in place of the scratch folder's.
    pub fn real_names(&self, mut text: String) -> String {
        let folder_name = |folder: &Path| format!("{}/", folder.display()).replace(['"', '\n'], "?");
        for link in &self.links {
            text = text.replace(&folder_name(&link.path), &folder_name(link.as_given));
        }
        text.replace(&*self.source_file.to_string_lossy(), &format!("{STEM}.cu"))
    }

    /// What the stages so far have read.
    pub fn dependencies(&self) -> Dependencies {
        let real_scratch = self.folder.path().canonicalize().unwrap_or_default();
        self.trace.dependencies(self.folder.path(), |path| {
            let through = |link: &Link| Some(link.target.join(path.strip_prefix(&link.path).ok()?));
            let is_scratch = path.starts_with(self.folder.path()) || path.starts_with(&real_scratch);
            if is_scratch { self.links.iter().find_map(through) } else { Some(path.to_owned()) }
        })
    }
}

/// ptxas and the driver refuse anything else, even in a path.
pub(super) fn as_ascii(ptx: &str) -> String {
    ptx.replace(|c: char| !c.is_ascii(), "?")
}
