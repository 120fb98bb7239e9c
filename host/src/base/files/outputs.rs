//! All the outputs of one command, kept apart from each other and from its inputs.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::output::{Output, folder_of};

/// One file, whatever the spelling or the link that leads to it.
#[derive(Clone, PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
    /// A file that doesn't exist yet is this name in the folder that has the inode.
    name: Option<OsString>,
}

impl Identity {
    /// None for a terminal, a socket or /dev/null, where writing loses nothing.
    fn of(metadata: io::Result<Metadata>) -> Option<Self> {
        let metadata = metadata.ok()?;
        let kind = metadata.file_type();
        let identity = Self { device: metadata.dev(), inode: metadata.ino(), name: None };
        (!kind.is_char_device() && !kind.is_socket()).then_some(identity)
    }

    fn of_descriptor(descriptor: BorrowedFd) -> Option<Self> {
        Self::of(descriptor.try_clone_to_owned().and_then(|copy| File::from(copy).metadata()))
    }

    fn of_stdout() -> Option<Self> {
        Self::of_descriptor(io::stdout().as_fd())
    }

    fn of_output(output: &Output) -> Option<Self> {
        match output {
            Output::Stdout => Self::of_stdout(),
            Output::Descriptor(_, file) => Self::of(file.metadata()),
            Output::File(path) if !path.exists() => Some(Self {
                name: Some(path.file_name()?.to_owned()),
                ..Self::of(folder_of(path).metadata())?
            }),
            Output::Stream(path) | Output::File(path) => Self::of(path.metadata()),
        }
    }
}

#[derive(Default)]
pub(crate) struct Outputs {
    /// Each file that a flag writes to.
    claimed: Vec<(&'static str, Identity)>,
    /// The flag that has taken standard output.
    on_stdout: Option<&'static str>,
}

impl Outputs {
    /// Opens the destination that `flag` names, unless something else writes there.
    pub fn open(&mut self, flag: &'static str, path: &Path) -> Result<Output> {
        let output = Output::open(path)?;
        let shared = |other: &str, place: &dyn std::fmt::Display| {
            Err(Error::Input(format!("{other} and {flag} both write to {place}; give each its own file")))
        };
        if output.is_stdout()
            && let Some(other) = self.on_stdout.replace(flag)
        {
            return shared(other, &"standard output");
        }
        let Some(identity) = Identity::of_output(&output) else { return Ok(output) };
        if let Some(other) = self.flag_of(&identity) {
            return shared(other, &path.display());
        }
        // Replacing a file that is being logged to would lose the log, and all that is yet to be printed.
        let standard = [
            ("standard output", Identity::of_stdout()),
            ("standard error", Identity::of_descriptor(io::stderr().as_fd())),
        ];
        if output.is_file()
            && let Some((other, _)) = standard.iter().find(|(_, file)| file.as_ref() == Some(&identity))
        {
            return shared(other, &path.display());
        }
        self.claimed.push((flag, identity));
        Ok(output)
    }

    pub fn optional(&mut self, flag: &'static str, path: Option<&Path>) -> Result<Option<Output>> {
        path.map(|path| self.open(flag, path)).transpose()
    }

    /// Whether a flag has taken standard output, so that nothing is to be printed there for people.
    pub fn take_stdout(&self) -> bool {
        self.on_stdout.is_some()
    }

    /// Refuses to write to any of the files that the command reads.
    pub fn spare(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let stdout = Identity::of_stdout();
        for input in inputs {
            let input = input.as_ref();
            let Some(identity) = Identity::of(input.metadata()) else { continue };
            if stdout.as_ref() == Some(&identity) {
                let problem = "standard output goes to this file, which is an input; redirect it to another";
                return Err(Error::in_file(input, problem));
            }
            if let Some(flag) = self.flag_of(&identity) {
                let cure = "name another, and rename that afterwards if it is meant to take this one's place";
                return Err(Error::in_file(
                    input,
                    format!("{flag} would overwrite this file, which is an input; {cure}"),
                ));
            }
        }
        Ok(())
    }

    fn flag_of(&self, file: &Identity) -> Option<&'static str> {
        self.claimed.iter().find(|(_, identity)| identity == file).map(|(flag, _)| *flag)
    }
}
