//! Keeps what the driver prints from the terminal.

use std::io::stderr;
use std::os::fd::{AsFd, OwnedFd};

use rustix::stdio::dup2_stderr;

/// While it lives, standard error goes nowhere. An assertion in a kernel prints a line for each thread.
pub(crate) struct Muted(OwnedFd);

impl Muted {
    pub fn stderr() -> Option<Self> {
        let original = stderr().as_fd().try_clone_to_owned().ok()?;
        dup2_stderr(std::fs::OpenOptions::new().write(true).open("/dev/null").ok()?).ok()?;
        Some(Self(original))
    }
}

impl Drop for Muted {
    fn drop(&mut self) {
        dup2_stderr(&self.0).ok();
    }
}
