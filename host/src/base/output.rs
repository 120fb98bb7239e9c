//! Where results go: standard output, or a file that appears whole or not at all.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::base::error::{Error, Result};

/// A destination that was found writable before any work began.
#[derive(Debug)]
pub(crate) enum Output {
    Stdout,
    File(PathBuf),
}

impl Output {
    /// Checks that `path` can be written, and leaves nothing behind. `-` is standard output.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout);
        }
        // Follows a link, so that its target is replaced rather than the link.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if path.exists() && !path.is_file() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(Error::in_file(
                &path,
                "this is not a plain file; name a file, or - for standard output",
            ));
        }
        draft_beside(&path).map_err(|cause| unwritable(&path, &cause))?;
        Ok(Self::File(path))
    }

    pub fn is_stdout(&self) -> bool {
        matches!(self, Self::Stdout)
    }

    pub fn write(&self, contents: &[u8]) -> Result<()> {
        match self {
            Self::Stdout => to_stdout(io::stdout().write_all(contents)),
            Self::File(path) => replace(path, contents).map_err(|cause| unwritable(path, &cause)),
        }
    }

    pub fn write_json(&self, value: &impl serde::Serialize) -> Result<()> {
        let mut json = serde_json::to_vec(value).map_err(|cause| Error::Input(cause.to_string()))?;
        json.push(b'\n');
        self.write(&json)
    }
}

/// Prints text for people, without its colours unless standard output is a terminal.
pub(crate) fn print(text: &str) -> Result<()> {
    to_stdout(anstream::stdout().write_all(text.as_bytes()))
}

/// A reader that stops early, as `head` does, is no failure.
fn to_stdout(written: io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Input(format!("can't write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::Builder::new()
        .prefix(".warpwatch")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = draft_beside(path)?;
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::in_file(
        path,
        format!("can't be written ({}); choose a folder that exists and is writable", cause.kind()),
    )
}
