//! What can go wrong, and the exit status that each outcome has.

use std::fmt::{self, Display};
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Why a command or a library call gave no results.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// A file, a flag or an argument is wrong. The message names the place and the cure.
    #[error("{0}")]
    Input(String),
    /// There is no driver or no device.
    #[error("no GPU: {0}")]
    NoGpu(GpuError),
    /// The driver refused a call, or a kernel failed.
    #[error("{0}")]
    Gpu(GpuError),
    /// Ctrl-C.
    #[error("interrupted")]
    Interrupted,
}

/// The result of a call that can end in an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong on the GPU, or in a function that was to launch work on it. Any text converts into one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuError {
    problem: String,
    /// The `CUresult`'s name and number.
    driver: Option<(String, u32)>,
    cure: Option<String>,
}

impl<T: Into<String>> From<T> for GpuError {
    fn from(problem: T) -> Self {
        Self { problem: problem.into(), driver: None, cure: None }
    }
}

impl Display for GpuError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)?;
        if let Some((name, code)) = &self.driver {
            write!(f, " ({name}, driver code {code})")?;
        }
        self.cure.iter().try_for_each(|cure| write!(f, "; {cure}"))
    }
}

impl Error {
    /// The `CUresult` behind this error, such as 700 for an illegal address, if the driver refused a call.
    pub fn driver_code(&self) -> Option<u32> {
        match self {
            Self::Gpu(error) | Self::NoGpu(error) => error.driver.as_ref().map(|&(_, code)| code),
            _ => None,
        }
    }

    pub(crate) fn gpu(problem: impl Display) -> Self {
        Self::Gpu(problem.to_string().into())
    }

    pub(crate) fn no_gpu(why: impl Display) -> Self {
        Self::NoGpu(why.to_string().into())
    }

    /// A failure of the driver's that leaves no GPU to use.
    pub(crate) fn into_no_gpu(self) -> Self {
        if let Self::Gpu(error) = self { Self::NoGpu(error) } else { self }
    }

    pub(crate) fn from_driver(problem: String, name: &str, code: u32) -> Self {
        Self::Gpu(GpuError { problem, driver: Some((name.to_owned(), code)), cure: None })
    }

    /// Rewords what happened on the GPU, and keeps the driver's code.
    pub(crate) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        if let Self::Gpu(error) = &mut self {
            error.problem = reword(&error.problem);
        }
        self
    }

    /// What to do about a failure on the GPU, in place of any earlier advice.
    pub(crate) fn with_cure(self, cure: impl Into<String>) -> Self {
        self.advising(Some(cure.into()))
    }

    /// For a failure that the advice doesn't suit, such as one on inputs that warpwatch chose.
    pub(crate) fn without_cure(self) -> Self {
        self.advising(None)
    }

    fn advising(mut self, cure: Option<String>) -> Self {
        if let Self::Gpu(error) = &mut self {
            error.cure = cure;
        }
        self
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drivers_code_outlasts_rewording_and_the_trip_from_a_worker() {
        let error = Error::from_driver("running: a fault".into(), "CUDA_ERROR_ILLEGAL_ADDRESS", 700);
        let error = error.reworded(|problem| format!("b crashed: {problem}")).with_cure("mend it");
        let error: Error = serde_json::from_str(&serde_json::to_string(&error).unwrap()).unwrap();
        assert_eq!(error.driver_code(), Some(700));
        let told = "b crashed: running: a fault (CUDA_ERROR_ILLEGAL_ADDRESS, driver code 700)";
        assert_eq!(error.to_string(), format!("{told}; mend it"));
        assert_eq!(error.without_cure().to_string(), told);
        assert_eq!(Error::gpu(told).driver_code(), None);
    }
}
