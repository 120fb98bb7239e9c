//! Where results go: standard output, a device or a pipe, or a file that appears whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, OFlags, XattrFlags};
use tempfile::NamedTempFile;

use crate::base::error::{Error, Result};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;
/// Where Linux keeps a file's access control list, and the largest that such an attribute can be.
const ACL: &str = "system.posix_acl_access";
const LARGEST_ACL: usize = 1 << 16;
const GROUP_BITS: u32 = 0o070;

/// A destination that was found writable before any work began.
#[derive(Debug)]
pub(crate) enum Output {
    Stdout,
    /// One that the caller opened, such as /dev/fd/3. It is written where it stands, even if it leads to a file.
    Descriptor(PathBuf, File),
    /// A device or a named pipe. It is opened only to be written, since opening a pipe waits for its reader.
    Stream(PathBuf),
    File(PathBuf),
}

impl Output {
    /// Checks that `path` can be written, and leaves nothing behind. `-` is standard output.
    /// A command that reads files opens its outputs through [`Outputs`](super::outputs::Outputs).
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout);
        }
        // Links are followed one by one: a target is replaced rather than its link, but a descriptor's never is.
        let mut target = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Ok(next) = target.read_link() else { return Self::named(target) };
            match Holder::of(&target) {
                Some(Holder::Own(1)) => return Ok(Self::Stdout),
                Some(Holder::Own(number)) => return Self::inherited(path, number),
                Some(Holder::Another) => return Self::stream(target),
                None => target = target.with_file_name(next),
            }
        }
        Err(Error::in_file(path, "this link leads round in a circle; name a file"))
    }

    fn named(path: PathBuf) -> Result<Self> {
        let kind = path.metadata().map(|metadata| metadata.file_type());
        let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        match kind {
            Ok(kind) if kind.is_char_device() || kind.is_block_device() || kind.is_fifo() => {
                Self::stream(path)
            }
            _ if is_folder || kind.is_ok_and(|kind| !kind.is_file()) => Err(Error::in_file(
                &path,
                "this is not a plain file, a device or a pipe; name a file, or - for standard output",
            )),
            _ => {
                draft_beside(&path).map_err(|cause| unwritable(&path, &cause))?;
                Ok(Self::File(path))
            }
        }
    }

    fn stream(path: PathBuf) -> Result<Self> {
        rustix::fs::access(&path, Access::WRITE_OK).map_err(|cause| closed(&path, &cause.into()))?;
        Ok(Self::Stream(path))
    }

    fn inherited(path: &Path, number: RawFd) -> Result<Self> {
        // SAFETY: /proc has just listed this descriptor, and outputs are opened before any other thread starts.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        if !rustix::fs::fcntl_getfl(descriptor)
            .is_ok_and(|flags| flags.intersects(OFlags::WRONLY | OFlags::RDWR))
        {
            return Err(Error::in_file(path, "this is open only for reading; redirect it with > or >>"));
        }
        let copy = descriptor.try_clone_to_owned().map_err(|cause| closed(path, &cause))?;
        Ok(Self::Descriptor(path.to_owned(), copy.into()))
    }

    pub fn is_stdout(&self) -> bool {
        matches!(self, Self::Stdout)
    }

    /// Whether each write replaces the last, rather than adding to it.
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    pub fn write(&self, contents: &[u8]) -> Result<()> {
        let (path, written) = match self {
            Self::Stdout => {
                return to_stdout(io::stdout().write_all(contents).and_then(|()| io::stdout().flush()));
            }
            Self::File(path) => return replace(path, contents).map_err(|cause| unwritable(path, &cause)),
            Self::Descriptor(path, file) => (path, (&*file).write_all(contents)),
            Self::Stream(path) => {
                (path, File::options().append(true).open(path).and_then(|mut file| file.write_all(contents)))
            }
        };
        unless_reader_left(written).map_err(|cause| closed(path, &cause))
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

/// Whose open file a link in /proc/PID/fd stands for.
enum Holder {
    Own(RawFd),
    Another,
}

impl Holder {
    fn of(link: &Path) -> Option<Self> {
        let number = link.file_name()?.to_str()?.parse().ok()?;
        let folder = folder_of(link).canonicalize().ok()?;
        let is_own = Path::new("/proc/self").canonicalize().is_ok_and(|own| folder.starts_with(own));
        let holder = if is_own { Self::Own(number) } else { Self::Another };
        (folder.starts_with("/proc") && folder.ends_with("fd")).then_some(holder)
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A reader that stops early, as `head` does, is no failure.
fn unless_reader_left(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|cause| if cause.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) })
}

fn to_stdout(written: io::Result<()>) -> Result<()> {
    unless_reader_left(written)
        .map_err(|cause| Error::Input(format!("can't write to standard output: {cause}")))
}

fn closed(path: &Path, cause: &io::Error) -> Error {
    Error::in_file(path, format!("can't be written ({}); name a file instead", cause.kind()))
}

/// One that is to replace a file starts private, since whoever opens it early could read it later.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let mode = if path.exists() { 0o600 } else { 0o666 };
    tempfile::Builder::new()
        .prefix(".warpwatch")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder_of(path))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = draft_beside(path)?;
    draft.write_all(contents)?;
    copy_access(path, draft.as_file());
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// Lets those read the draft who could read the file, and nobody else. Where a step is refused, as on a file
/// system with no owners, the draft stays the more private.
fn copy_access(path: &Path, draft: &File) {
    let Ok(old) = path.metadata() else { return };
    let has_group = fchown(draft, None, Some(old.gid())).is_ok();
    let mut acl = vec![0; LARGEST_ACL];
    let has_acl = match rustix::fs::getxattr(path, ACL, &mut acl[..]) {
        Ok(len) => has_group && rustix::fs::fsetxattr(draft, ACL, &acl[..len], XattrFlags::empty()).is_ok(),
        // The folder may have given the draft a list that the file didn't have.
        Err(_) => {
            rustix::fs::fremovexattr(draft, ACL).ok();
            true
        }
    };
    let withheld = if has_group && has_acl { 0 } else { GROUP_BITS };
    draft.set_permissions(Permissions::from_mode(old.mode() & 0o777 & !withheld)).ok();
    // Only root may give a file away.
    fchown(draft, Some(old.uid()), None).ok();
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::in_file(
        path,
        format!("can't be written ({}); choose a folder that exists and is writable", cause.kind()),
    )
}
