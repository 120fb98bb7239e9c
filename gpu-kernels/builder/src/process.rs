//! Runs a program to its end.

use std::process::{Command, Stdio};

use crate::Error;

pub struct Finished {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// What a compiler printed, or its complaint.
    pub fn output(self) -> Result<String, Error> {
        if self.succeeded { Ok(self.stdout) } else { Err(Error::Compile(self.stderr)) }
    }
}

pub fn run(command: &mut Command) -> Result<Finished, Error> {
    let output = command.stdin(Stdio::null()).output().map_err(|cause| Error::Start {
        program: command.get_program().to_string_lossy().into_owned(),
        cause,
    })?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    Ok(Finished {
        succeeded: output.status.success(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    })
}
