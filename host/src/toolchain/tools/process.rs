//! Runs a tool on temporary files.

use std::fs;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::toolchain::error::ToolError;

pub(crate) struct Printed {
    pub stdout: String,
    pub stderr: String,
}

pub(crate) fn run(command: &mut Command) -> Result<Printed, ToolError> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = match command.stdin(Stdio::null()).output() {
        Ok(output) => output,
        Err(cause) => return Err(ToolError::NotStarted { program, cause }),
    };
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    if output.status.success() {
        Ok(Printed { stdout, stderr })
    } else if stdout.trim().is_empty() && stderr.trim().is_empty() {
        Err(ToolError::Silent { program, status: output.status })
    } else {
        Err(ToolError::Failed { stdout, stderr })
    }
}

/// A temporary folder that holds one file.
pub(crate) fn scratch(name: &str, contents: &[u8]) -> Result<TempDir, ToolError> {
    let folder = TempDir::with_prefix("warpwatch")?;
    fs::write(folder.path().join(name), contents)?;
    Ok(folder)
}
