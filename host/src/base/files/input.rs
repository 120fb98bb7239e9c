//! Reads a user's file, which may be of any size and may have come from any editor.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::base::units::Bytes;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("can't be read ({0})")]
    Io(#[from] io::Error),
    #[error("this file is larger than the limit of {0}")]
    TooLarge(Bytes),
}

/// A file of at most `most` bytes, less any byte-order mark.
pub(crate) fn read(path: &Path, most: Bytes) -> Result<Vec<u8>, Unreadable> {
    let file = File::open(path)?;
    if file.metadata()?.len() > most.0 {
        return Err(Unreadable::TooLarge(most));
    }
    // A pipe has no length to check beforehand.
    let mut bytes = Vec::new();
    if file.take(most.0 + 1).read_to_end(&mut bytes)? as u64 > most.0 {
        return Err(Unreadable::TooLarge(most));
    }
    bytes.drain(..bytes.len() - without_bom(&bytes).len());
    Ok(bytes)
}

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_dropped_and_the_limit_holds_for_files_and_streams() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}{}").unwrap();
        assert_eq!(read(file.path(), Bytes(5)).unwrap(), b"{}");
        for path in [file.path(), Path::new("/dev/zero")] {
            assert!(matches!(read(path, Bytes(4)), Err(Unreadable::TooLarge(Bytes(4)))));
        }
    }
}
