//! Opens saved results, and brings several files together.

mod merge;
mod read;
mod shards;

use std::path::PathBuf;

pub(crate) use self::read::MOST_BYTES;
use self::read::Saved;
use crate::base::error::{Error, Result};
use crate::base::text::inert;
use crate::results::Results;

const MOST_FILES: usize = 10_000;

pub(crate) fn open(paths: &[PathBuf]) -> Result<Results> {
    if paths.len() > MOST_FILES {
        return Err(Error::Input(format!("a report takes at most {MOST_FILES} files; merge them in stages")));
    }
    let mut room = MOST_BYTES;
    let mut files = Vec::new();
    for path in paths {
        files.push(
            read::read(path, &mut room)
                .map_err(|problem| Error::in_file(path, inert(&problem.to_string())))?,
        );
    }
    Ok(match <[Saved; 1]>::try_from(files) {
        Ok([only]) => only.results,
        Err(files) => merge::merge(files),
    })
}
