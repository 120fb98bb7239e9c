//! What a tool turned out to read, and where it looked. Its output holds for as long as none of that changes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::units::Bytes;

/// Compilers and libraries are larger, and hashing them would take a tenth of a second on every run.
const LARGEST_HASHED: Bytes = Bytes(1 << 20);

/// Paths are kept as the tool spelt them, so that a link or a relative path is followed anew at each use.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Dependencies {
    pub headers: Vec<PathBuf>,
    /// Libraries, objects and other sources.
    pub linked: Vec<PathBuf>,
    /// The compiler's own parts.
    pub tools: Vec<PathBuf>,
    /// The programs that it ran, which `PATH` may later lead to others of.
    pub programs: BTreeSet<String>,
    /// Where it searched for headers and libraries.
    pub folders: BTreeSet<PathBuf>,
    /// Each part of each name that it may have searched for.
    pub names: BTreeSet<String>,
    /// It read more than could be found out.
    pub is_incomplete: bool,
}

impl Dependencies {
    /// `folders` is the search path.
    #[cfg(feature = "cli")]
    pub fn of_headers(headers: Vec<PathBuf>, mut folders: BTreeSet<PathBuf>) -> Self {
        use crate::base::output::folder_of;
        use crate::toolchain::inputs::{directives, header_names};

        let parts = |path: &Path| Vec::from_iter(path.iter().map(|part| part.to_string_lossy().into_owned()));
        let search_path = folders.clone();
        let mut names = BTreeSet::new();
        for header in &headers {
            names.extend(parts(header));
            folders.insert(folder_of(header).to_owned());
            let directives = directives(&String::from_utf8_lossy(&fs::read(header).unwrap_or_default()));
            // These add what `__has_include` didn't find, and the names of links that the compiler resolved.
            let includes = directives.iter().filter(|directive| directive.contains("include"));
            for name in includes.flat_map(|directive| header_names(directive)) {
                names.extend(parts(name.as_ref()));
                if let Some((above, _)) = name.rsplit_once("../") {
                    let starts = search_path.iter().map(PathBuf::as_path).chain([folder_of(header)]);
                    folders.extend(starts.map(|start| start.join(above).join("..")));
                }
            }
        }
        Self { headers, folders, names, ..Self::default() }
    }

    /// Changes whenever running the tool again might give something else.
    pub(super) fn state(&self) -> u64 {
        let files: Vec<_> = self.files().map(|path| version_of(path)).collect();
        let program =
            |name| which::which(name).ok().map(|path| (version_of(&path), path.canonicalize().ok()));
        let programs: Vec<_> = self.programs.iter().map(program).collect();
        xxh3_64(format!("{files:?} {programs:?} {:?}", self.findable()).as_bytes())
    }

    /// False too if that can't be known, or a file is gone.
    pub(super) fn unchanged_since(&self, start: SystemTime) -> bool {
        let is_older = |file: std::io::Result<fs::Metadata>| {
            let changed = file.map(|file| Duration::new(file.ctime() as u64, file.ctime_nsec() as u32));
            changed.is_ok_and(|changed| SystemTime::UNIX_EPOCH + changed <= start)
        };
        let findable = self.findable();
        let mut files = self.files().chain(findable.keys().filter(|path| path.is_file()));
        !self.is_incomplete
            && files.all(|path| is_older(path.metadata()) && is_older(path.symlink_metadata()))
    }

    /// A hash of the headers and libraries that is the same wherever they lie.
    pub fn contents(&self) -> u64 {
        let hash = |path| fs::read(path).map(|bytes| xxh3_64(&bytes)).ok();
        let hashes: BTreeSet<_> = self.headers.iter().chain(&self.linked).map(hash).collect();
        xxh3_64(format!("{hashes:?}").as_bytes())
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.headers.iter().chain(&self.linked).chain(&self.tools)
    }

    /// All that one of the names could find from one of the folders, with where it leads if it is a link or a
    /// folder. A new file that would shadow one that was read shows here. Listing a few folders is far quicker than
    /// trying each name in each.
    fn findable(&self) -> BTreeMap<PathBuf, Option<PathBuf>> {
        let mut found = BTreeMap::new();
        let mut listed = HashSet::new();
        let mut pending = self.folders.clone();
        while let Some(folder) = pending.pop_first() {
            let Ok(real) = folder.canonicalize() else { continue };
            found.insert(folder, Some(real.clone()));
            if !listed.insert(real.clone()) {
                continue;
            }
            let entries = fs::read_dir(real).into_iter().flatten().flatten();
            for entry in entries.filter(|entry| self.names.contains(&*entry.file_name().to_string_lossy())) {
                if entry.file_type().is_ok_and(|kind| kind.is_file()) {
                    found.insert(entry.path(), None);
                } else {
                    pending.insert(entry.path());
                }
            }
        }
        found
    }
}

/// A hash of the contents. A large file is known instead by its inode and the time of its last change, which, unlike
/// the time of modification, nothing can set back.
pub(super) fn version_of(path: &Path) -> Option<u64> {
    let file = fs::metadata(path).ok().filter(|file| file.is_file())?;
    if file.len() <= LARGEST_HASHED.0 {
        return Some(xxh3_64(&fs::read(path).ok()?));
    }
    let identity = (file.ino(), file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec());
    Some(xxh3_64(format!("{identity:?}").as_bytes()))
}
