//! What can go wrong, and the exit status that each outcome has.

use std::fmt::Display;
use std::path::Path;

/// Why a command or a library call gave no results.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// A file, a flag or an argument is wrong. The message names the place and the cure.
    #[error("{0}")]
    Input(String),
    /// There is no driver or no device.
    #[error("no GPU: {0}")]
    NoGpu(String),
    /// The driver refused a call, or a kernel failed.
    #[error("{0}")]
    Gpu(String),
    /// Ctrl-C.
    #[error("interrupted")]
    Interrupted,
}

/// The result of a call that can end in an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Stands before the driver's code in a message. The code travels there, since a message is often wrapped in
/// another, or crosses from the worker as a kernel's reason for failing.
const DRIVER_CODE: &str = ", driver code ";

impl Error {
    /// The `CUresult` behind this error, such as 700 for an illegal address, if the driver refused a call.
    pub fn driver_code(&self) -> Option<u32> {
        let message = self.to_string();
        message.rsplit_once(DRIVER_CODE)?.1.split_once(')')?.0.parse().ok()
    }

    pub(crate) fn from_driver(problem: &str, name: &str, code: u32) -> Self {
        Self::Gpu(format!("{problem} ({name}{DRIVER_CODE}{code})"))
    }

    /// Bad input in, or about, the file at `path`.
    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::Input(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Input(_) => Status::BadInput,
            Self::NoGpu(_) | Self::Gpu(_) => Status::Failed,
            Self::Interrupted => Status::Interrupted,
        }
    }
}

/// The process's exit status. Where several apply, the largest is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Done = 0,
    /// Outputs differ, or a gate failed.
    Rejected = 1,
    BadInput = 2,
    /// A kernel failed, or timing was needed and there is no GPU.
    Failed = 3,
    Interrupted = 130,
}
