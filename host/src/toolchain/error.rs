//! Why a file gave no module. The caller adds the file's name.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use crate::base::arch::Arch;
use crate::base::units::Bytes;

pub(super) const HOW_TO_GET_TOOLS: &str = "run `cargo xtask setup`, or set CUDA_HOME to a CUDA toolkit";

#[derive(Debug, thiserror::Error)]
pub(crate) enum BuildError {
    #[error("can't be read ({0}); check the path")]
    Unreadable(io::Error),
    #[error("this file is larger than the limit of {0}; split it, or take out the kernels")]
    TooLarge(Bytes),
    #[error(
        "this is a host program or library; take its kernels out with `cuobjdump -xelf all` or `cuobjdump -ptx`"
    )]
    HostProgram,
    #[error("this is not a whole {0}; build it again")]
    NotWhole(String),
    #[error("this fatbin is cut short; build it again")]
    FatbinCutShort,
    #[error("this fatbin is damaged or newer than the tools ({0}); build it again")]
    FatbinRefused(ToolError),
    #[error("this fatbin holds neither PTX nor a cubin; build it without link-time optimisation")]
    FatbinEmpty,

    #[error("{0:?} can't name a define; use letters, digits and underscores")]
    DefineName(String),
    #[error("the value of {0} runs over more than one line; keep it to one")]
    DefineValue(String),
    #[error("{0:?} is not the name of a kernel; write it as in `reduce<256>`")]
    InstanceName(String),
    #[error("nvcc would hand the flag {0:?} to a shell; put such text in a define instead")]
    ShellFlag(String),
    #[error("the source or a flag holds a zero byte; remove it")]
    ZeroByte,
    #[error("the include folder {} can't be opened ({cause})", folder.display())]
    IncludeFolder { folder: PathBuf, cause: io::Error },

    #[error("{work} needs {tool}: {HOW_TO_GET_TOOLS}")]
    NoTool { work: &'static str, tool: &'static str },
    #[error(
        "the flags for ptxas need machine code, and this compiler doesn't know {0}; drop them, or install newer CUDA tools"
    )]
    NoMachineCode(Arch),
    #[error("can't open {}: {cause}", path.display())]
    NvrtcUnloadable { path: PathBuf, cause: libloading::Error },
    #[error("this NVRTC is too old: {0}")]
    NvrtcTooOld(libloading::Error),
    #[error("{function} failed with status {status}")]
    NvrtcStatus { function: String, status: i32 },
    /// `advice` is empty, or starts a line.
    #[error("{compiler} can't compile it:\n{log}{advice}")]
    Refused { compiler: &'static str, log: String, advice: String },
    #[error("nvcc wrote nothing ({0}); check the flags")]
    NoOutput(io::Error),
    #[error("nvcc made no shared library that warpwatch can call; check the flags")]
    NotALibrary,
    #[error(transparent)]
    Tool(#[from] ToolError),
}

/// Why a program gave no output.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ToolError {
    #[error("can't write a temporary file ({0}); set TMPDIR to a writable folder")]
    Scratch(#[from] io::Error),
    #[error("can't run {program}: {cause}")]
    NotStarted { program: String, cause: io::Error },
    #[error("{program} ended with {status}")]
    Silent { program: String, status: ExitStatus },
    #[error("{}", format!("{stderr}{stdout}").trim())]
    Failed { stdout: String, stderr: String },
}

impl BuildError {
    /// What the compiler said. It gives its reasons in no other way.
    pub(super) fn log(&self) -> &str {
        if let Self::Refused { log, .. } = self { log } else { "" }
    }

    /// In the words of nvcc, of older releases of it, and of NVRTC.
    pub(super) fn is_unknown_arch(&self) -> bool {
        [
            "Unsupported gpu architecture",
            "for option 'gpu-architecture'",
            "invalid value for --gpu-architecture",
        ]
        .iter()
        .any(|complaint| self.log().contains(complaint))
    }

    pub(super) fn lacks_host_compiler(&self) -> bool {
        self.log().contains("host compiler")
    }

    pub(super) fn lacks_chip_features(&self) -> bool {
        self.log().contains("not supported on .target")
    }
}

impl ToolError {
    /// What the program printed before it failed.
    pub(super) fn log(&self) -> &str {
        match self {
            Self::Failed { stdout, stderr } if stderr.trim().is_empty() => stdout,
            Self::Failed { stderr, .. } => stderr,
            _ => "",
        }
    }
}
