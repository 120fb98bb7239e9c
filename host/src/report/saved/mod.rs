//! Opens saved results, and brings several files together.

mod merge;
mod read;
mod shards;

use std::path::PathBuf;

use crate::base::error::{Error, Result};
use crate::base::units::Bytes;
use crate::results::Results;

/// For all the files of one report together. docs/reports.md lists the limits.
const MOST_BYTES: Bytes = Bytes(1 << 30);
const MOST_FILES: usize = 10_000;

/// One file's results.
struct Saved {
    /// What notes call the file.
    name: String,
    results: Results,
}

pub(crate) fn open(paths: &[PathBuf]) -> Result<Results> {
    if paths.len() > MOST_FILES {
        return Err(Error::Input(format!("a report takes at most {MOST_FILES} files; merge them in stages")));
    }
    let mut room = MOST_BYTES;
    let mut files = Vec::new();
    for path in paths {
        files.push(Saved { name: path.display().to_string(), results: read::read(path, &mut room)? });
    }
    Ok(match <[Saved; 1]>::try_from(files) {
        Ok([only]) => only.results,
        Err(files) => merge::merge(files),
    })
}
