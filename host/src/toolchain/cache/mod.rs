//! What the compilers made in earlier runs, kept in the user's cache folder by all that it was made from.

mod dependencies;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

pub(super) use self::dependencies::Dependencies;
use self::dependencies::version_of;
use crate::base::units::Bytes;

/// Past this, what has gone unused the longest is removed.
const ROOM: Bytes = Bytes(2 << 30);
/// The folder is looked over once in so many writes.
const SWEEP_EVERY: u128 = 32;

/// All that is known to decide a tool's output before it runs.
#[derive(Default)]
pub(super) struct Key(Xxh3);

/// A tool's outputs, and the files that it turned out to read.
pub(super) struct Made<const COUNT: usize> {
    pub outputs: [Vec<u8>; COUNT],
    pub read: Dependencies,
}

/// The first line of an entry. The outputs follow it.
#[derive(Serialize, Deserialize)]
struct Header {
    read: Dependencies,
    /// Of what was read, when it was.
    state: u64,
    lengths: Vec<usize>,
    hash: u64,
}

impl Key {
    /// A tool is known by its file, which is quicker to ask than its version.
    pub fn of_tool(tool: &Path) -> Self {
        Self::default().with(env!("CARGO_PKG_VERSION")).with_files(&[tool.to_owned()])
    }

    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update(&part.as_ref().len().to_le_bytes());
        self.0.update(part.as_ref());
        self
    }

    pub fn with_files(self, paths: &[PathBuf]) -> Self {
        paths.iter().fold(self, |key, path| key.with(format!("{path:?} {:?}", version_of(path))))
    }

    /// The outputs alone.
    pub fn get_or<const COUNT: usize, E>(
        self,
        make: impl FnOnce() -> Result<Made<COUNT>, E>,
    ) -> Result<[Vec<u8>; COUNT], E> {
        Ok(self.entry_or(make)?.outputs)
    }

    /// Failures aren't kept.
    pub fn entry_or<const COUNT: usize, E>(
        self,
        make: impl FnOnce() -> Result<Made<COUNT>, E>,
    ) -> Result<Made<COUNT>, E> {
        self.entry_in(dirs::cache_dir().map(|cache| cache.join("warpwatch/compiled")).as_deref(), make)
    }

    fn entry_in<const COUNT: usize, E>(
        self,
        folder: Option<&Path>,
        make: impl FnOnce() -> Result<Made<COUNT>, E>,
    ) -> Result<Made<COUNT>, E> {
        let Some(folder) = folder else { return make() };
        let key = self.0.digest128();
        let name = format!("{key:032x}");
        if let Some(made) = stored(&folder.join(&name)) {
            return Ok(made);
        }
        let start = SystemTime::now();
        let made = make()?;
        let state = made.read.state();
        // Of a file that was saved while the tool ran, it may have read either version.
        let is_settled = made.read.unchanged_since(start);
        // A cache that can't be written costs only time.
        if is_settled && store(folder, &name, &made, state).is_ok() && key.is_multiple_of(SWEEP_EVERY) {
            make_room(folder, ROOM);
        }
        Ok(made)
    }
}

impl<const COUNT: usize> From<[Vec<u8>; COUNT]> for Made<COUNT> {
    fn from(outputs: [Vec<u8>; COUNT]) -> Self {
        Self { outputs, read: Dependencies::default() }
    }
}

/// None if it is missing, damaged, or made from files that have changed since.
fn stored<const COUNT: usize>(path: &Path) -> Option<Made<COUNT>> {
    let entry = fs::read(path).ok()?;
    let (line, mut rest) = entry.split_at(entry.iter().position(|&byte| byte == b'\n')? + 1);
    let header: Header = serde_json::from_slice(line).ok()?;
    if header.hash != xxh3_64(rest) || header.state != header.read.state() {
        return None;
    }
    File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
    let outputs = header.lengths.iter().map(|&length| rest.split_off(..length).map(<[u8]>::to_vec));
    Some(Made { outputs: outputs.collect::<Option<Vec<_>>>()?.try_into().ok()?, read: header.read })
}

fn store<const COUNT: usize>(
    folder: &Path,
    name: &str,
    made: &Made<COUNT>,
    state: u64,
) -> std::io::Result<()> {
    let contents = made.outputs.concat();
    let header = Header {
        read: made.read.clone(),
        state,
        lengths: made.outputs.iter().map(Vec::len).collect(),
        hash: xxh3_64(&contents),
    };
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[serde_json::to_vec(&header)?, b"\n".into(), contents].concat())?;
    Ok(file.persist(folder.join(name)).map(drop)?)
}

fn make_room(folder: &Path, room: Bytes) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> =
        entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    entries.sort_by_key(|(file, _)| std::cmp::Reverse(file.modified().ok()));
    let mut taken = 0;
    for (file, path) in entries {
        taken += file.len();
        if taken > room.0 {
            fs::remove_file(path).ok();
        }
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests;
