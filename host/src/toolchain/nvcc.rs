//! Runs nvcc in a scratch folder, and keeps what it makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::binutils::scratch;
use super::cache::{Key, Made};
use super::cuda::Source;
use super::tools::run;
use super::{BuildOptions, packages};

/// Other things in the environment that decide what nvcc makes.
const VARIABLES: [&str; 6] =
    ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];

/// One source, laid out for nvcc as `kernel.cu`.
pub(super) struct Build<'a> {
    nvcc: &'a Path,
    options: &'a BuildOptions,
    folder: TempDir,
    /// nvcc runs its stages through a shell, so it sees the user's folders only through links.
    links: Vec<(PathBuf, &'a PathBuf)>,
}

impl<'a> Build<'a> {
    /// Gives what `make` made of `text`, now or in an earlier run. `product` tells its recipes apart.
    pub fn cached<const COUNT: usize>(
        nvcc: &'a Path,
        source: &'a Source,
        text: &str,
        product: &str,
        make: impl FnOnce(&Self) -> Result<[Vec<u8>; COUNT], String>,
    ) -> Result<[Vec<u8>; COUNT], String> {
        let options = &source.options;
        if let Some(flag) =
            options.flags.iter().find(|flag| flag.contains(['$', '`', ';', '|', '&', '<', '>', '\n']))
        {
            return Err(format!(
                "nvcc would hand the flag {flag:?} to a shell; put such text in a define instead"
            ));
        }
        let real: Vec<_> = source.includes.iter().map(|folder| folder.canonicalize().ok()).collect();
        // A flag may hold a relative path.
        let here =
            std::env::current_dir().ok().filter(|_| options.flags.iter().any(|flag| !flag.starts_with("-l")));
        let settings = format!(
            "{product} {options:?} {:?} {real:?} {here:?} {:?}",
            source.includes,
            VARIABLES.map(std::env::var_os)
        );
        Key::of_tool(nvcc).with(settings).with(text).with_files(&source.files).get_or(|| {
            let build = Self::new(nvcc, source, text)?;
            Ok(Made { outputs: make(&build)?, read: build.headers() })
        })
    }

    fn new(nvcc: &'a Path, source: &'a Source, text: &str) -> Result<Self, String> {
        let folder = scratch("kernel.cu", text.as_bytes())?;
        let link = |(at, include): (usize, &'a PathBuf)| {
            let link = folder.path().join(format!("include{at}"));
            let linked = include.canonicalize().and_then(|real| std::os::unix::fs::symlink(real, &link));
            linked.map(|()| (link, include)).map_err(|cause| {
                format!("the include folder {} can't be opened ({cause})", include.display())
            })
        };
        let links = source.includes.iter().enumerate().map(link).collect::<Result<_, _>>()?;
        Ok(Self { nvcc, options: &source.options, folder, links })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) -> Result<(), String> {
        fs::write(self.file(name), contents).map_err(|cause| cause.to_string())
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>, String> {
        fs::read(self.file(name)).map_err(|cause| format!("nvcc wrote nothing ({cause}); check the flags"))
    }

    /// The user's flags come last, where a library has to stand.
    pub fn stage(&self, flags: &[String], input: &str, output: &str) -> Result<Vec<u8>, String> {
        let mut command = Command::new(self.nvcc);
        command
            .args(flags)
            .args(["-O3", &format!("-arch={}", self.options.arch)])
            .args(self.options.line_info());
        command.args(self.links.iter().flat_map(|(link, _)| [Path::new("-I"), link]));
        if input.ends_with(".cu") {
            command.args(["-MD", "-MF"]).arg(self.file("headers"));
        }
        command.arg(self.file(input)).arg("-o").arg(self.file(output)).args(&self.options.flags);
        run(&mut command).map_err(|log| {
            format!("nvcc can't compile it:\n{}{}", self.real_names(log.clone()), packages::advice(&log))
        })?;
        self.read(output)
    }

    /// With the user's paths in place of the scratch folder's.
    pub fn real_names(&self, text: String) -> String {
        let folder_name = |folder: &Path| format!("{}/", folder.display()).replace(['"', '\n'], "?");
        let text = self
            .links
            .iter()
            .fold(text, |text, (link, include)| text.replace(&folder_name(link), &folder_name(include)));
        text.replace(&*self.file("kernel.cu").to_string_lossy(), "kernel.cu")
    }

    /// Every file that the source included, from a rule in make's syntax.
    fn headers(&self) -> Vec<PathBuf> {
        let rule = fs::read_to_string(self.file("headers"))
            .unwrap_or_default()
            .replace("\\\n", " ")
            .replace("\\ ", "\0");
        let paths = rule
            .split_whitespace()
            .filter_map(|word| Path::new(&word.replace('\0', " ")).canonicalize().ok());
        let scratch = self.folder.path().canonicalize().unwrap_or_default();
        paths.filter(|path| !path.starts_with(&scratch)).collect()
    }
}
