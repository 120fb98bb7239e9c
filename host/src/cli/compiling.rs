//! The compiler's flags, for commands that take a source with no bench file.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use crate::toolchain::{self, BuildOptions};

#[derive(clap::Args)]
pub(super) struct Compiling {
    /// A folder to search for C++ headers
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// A macro for C++, or a variable for Rust's env!
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]", value_parser = define)]
    define: Vec<(String, String)>,
    /// A flag for nvcc, NVRTC or rustc, such as --flag=--use_fast_math
    #[arg(long, allow_hyphen_values = true)]
    flag: Vec<String>,
}

impl Compiling {
    pub fn options(&self) -> BuildOptions {
        BuildOptions {
            includes: self.include.clone(),
            defines: self.define.clone(),
            flags: self.flag.clone(),
            ..BuildOptions::default()
        }
    }

    /// `source`, and the other files that compiling it may read.
    pub fn files_read(&self, source: &Path) -> Vec<PathBuf> {
        let values = self.define.iter().map(|(_, value)| value);
        toolchain::files_read(source, &self.include, values.chain(&self.flag).map(String::as_str))
    }
}

fn define(text: &str) -> Result<(String, String), Infallible> {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    Ok((name.to_owned(), value.to_owned()))
}
