//! What the compilers made in earlier runs, kept in the user's cache folder by all that it was made from.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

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
    pub read: Vec<PathBuf>,
}

/// The first line of an entry. The outputs follow it.
#[derive(Serialize, Deserialize)]
struct Header {
    /// Each with the hash of its contents.
    read: Vec<(PathBuf, Option<u64>)>,
    lengths: Vec<usize>,
    hash: u64,
}

impl Key {
    /// A tool is known by its file, which is quicker to ask than its version.
    pub fn of_tool(tool: &Path) -> Self {
        let file = fs::metadata(tool).map(|file| (file.len(), file.mtime(), file.mtime_nsec())).ok();
        Self::default().with(format!("{} {tool:?} {file:?}", env!("CARGO_PKG_VERSION")))
    }

    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update(&part.as_ref().len().to_le_bytes());
        self.0.update(part.as_ref());
        self
    }

    pub fn with_files(self, paths: &[PathBuf]) -> Self {
        paths.iter().fold(self, |key, path| key.with(format!("{path:?} {:?}", hash_of(path))))
    }

    /// Failures aren't kept.
    pub fn get_or<const COUNT: usize, E>(
        self,
        make: impl FnOnce() -> Result<Made<COUNT>, E>,
    ) -> Result<[Vec<u8>; COUNT], E> {
        self.get_in(dirs::cache_dir().map(|cache| cache.join("warpwatch/compiled")).as_deref(), make)
    }

    fn get_in<const COUNT: usize, E>(
        self,
        folder: Option<&Path>,
        make: impl FnOnce() -> Result<Made<COUNT>, E>,
    ) -> Result<[Vec<u8>; COUNT], E> {
        let key = self.0.digest128();
        let name = format!("{key:032x}");
        if let Some(outputs) = folder.and_then(|folder| stored(&folder.join(&name))) {
            return Ok(outputs);
        }
        let made = make()?;
        // A cache that can't be written costs only time.
        if let Some(folder) =
            folder.filter(|folder| store(folder, &name, &made).is_ok() && key.is_multiple_of(SWEEP_EVERY))
        {
            make_room(folder, ROOM);
        }
        Ok(made.outputs)
    }
}

impl<const COUNT: usize> From<[Vec<u8>; COUNT]> for Made<COUNT> {
    fn from(outputs: [Vec<u8>; COUNT]) -> Self {
        Self { outputs, read: Vec::new() }
    }
}

fn hash_of(path: &Path) -> Option<u64> {
    fs::metadata(path)
        .ok()
        .filter(|file| file.is_file())
        .and_then(|_| fs::read(path).ok())
        .map(|bytes| xxh3_64(&bytes))
}

/// None if it is missing, damaged, or made from files that have changed since.
fn stored<const COUNT: usize>(path: &Path) -> Option<[Vec<u8>; COUNT]> {
    let entry = fs::read(path).ok()?;
    let (line, mut rest) = entry.split_at(entry.iter().position(|&byte| byte == b'\n')? + 1);
    let header: Header = serde_json::from_slice(line).ok()?;
    if header.hash != xxh3_64(rest) || header.read.iter().any(|(path, hash)| hash_of(path) != *hash) {
        return None;
    }
    File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
    let outputs = header.lengths.iter().map(|&length| rest.split_off(..length).map(<[u8]>::to_vec));
    outputs.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn store<const COUNT: usize>(folder: &Path, name: &str, made: &Made<COUNT>) -> std::io::Result<()> {
    let contents = made.outputs.concat();
    let header = Header {
        read: made.read.iter().map(|path| (path.clone(), hash_of(path))).collect(),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_used_only_while_it_is_whole_and_what_it_read_is_unchanged() {
        let home = tempfile::tempdir().unwrap();
        let [folder, header] = ["cache", "a.h"].map(|name| home.path().join(name));
        let get = |recipe: &str, output: &str| {
            let make = || Ok::<_, ()>(Made { outputs: [output.into(), vec![0]], read: vec![header.clone()] });
            String::from_utf8(Key::default().with(recipe).get_in(Some(&folder), make).unwrap()[0].clone())
                .unwrap()
        };
        assert_eq!([get("a", "first"), get("a", "second")], ["first"; 2]);
        fs::write(&header, "changed").unwrap();
        assert_eq!([get("a", "third"), get("a", "fourth")], ["third"; 2]);
        let entry = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        let whole = fs::read(&entry).unwrap();
        fs::write(&entry, &whole[..whole.len() - 1]).unwrap();
        assert_eq!([get("a", "fifth"), get("b", "other")], ["fifth", "other"]);
        make_room(&folder, Bytes(whole.len() as u64 + 10));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
