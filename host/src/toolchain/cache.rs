//! Machine code that ptxas made in earlier runs, kept by its content in the user's cache folder.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::binutils::scratch;
use super::tools::{Tools, run};
use crate::base::arch::Arch;
use crate::base::module::Image;

/// Each kernel has one place among this many, where it displaces any other. So the cache needs no cleaning.
const PLACES: u128 = 4096;

impl Tools {
    /// One kernel of a module, as machine code. With no ptxas, or one that refuses, it is left to the driver.
    pub fn assemble_kernel(&self, ptx: &str, entry: &str, arch: Arch) -> Image {
        let assembled = self.program("ptxas").and_then(|ptxas| {
            let arch = arch.with_features_of(crate::ptx::target(ptx).unwrap_or(arch));
            let program = fs::metadata(&ptxas).ok()?;
            let recipe =
                format!("{} {} {} {arch} {entry}\n{ptx}", ptxas.display(), program.len(), program.mtime());
            let folder = dirs::cache_dir().map(|cache| cache.join("warpwatch/kernels"));
            cached(folder.as_deref(), &recipe, || assemble(&ptxas, ptx, entry, arch))
        });
        assembled.map_or_else(|| Image::Ptx(ptx.to_owned()), Image::Binary)
    }
}

fn assemble(ptxas: &Path, ptx: &str, entry: &str, arch: Arch) -> Option<Vec<u8>> {
    let folder = scratch("in.ptx", ptx.as_bytes()).ok()?;
    let arguments = [&format!("-arch={arch}"), &format!("--entry={entry}"), "in.ptx", "-o", "out.cubin"];
    run(Command::new(ptxas).current_dir(&folder).args(arguments)).ok()?;
    fs::read(folder.path().join("out.cubin")).ok()
}

/// A file starts with the hashes of its recipe and of its contents, so one that is another's, or is only half
/// written, is made again.
fn cached(folder: Option<&Path>, recipe: &str, make: impl FnOnce() -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    let key = xxh3_128(recipe.as_bytes());
    let header = |contents: &[u8]| [&key.to_le_bytes()[..], &xxh3_64(contents).to_le_bytes()].concat();
    let path: Option<PathBuf> = folder.map(|folder| folder.join(format!("{:03x}", key % PLACES)));
    let stored = path.as_ref().and_then(|path| fs::read(path).ok()).unwrap_or_default();
    if let Some((start, contents)) = stored.split_at_checked(header(&[]).len())
        && start == header(contents)
    {
        return Some(contents.to_vec());
    }
    let made = make()?;
    if let Some((folder, path)) = folder.zip(path) {
        // A cache that can't be written costs only time.
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(path, [header(&made), made.clone()].concat()))
            .ok();
    }
    Some(made)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_file_of_the_same_recipe_is_used() {
        let folder = tempfile::tempdir().unwrap();
        let get = |recipe, made: &str| cached(Some(folder.path()), recipe, || Some(made.into())).unwrap();
        assert_eq!([get("a", "first"), get("a", "second")], [b"first"; 2]);
        let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        let whole = fs::read(&file).unwrap();
        fs::write(&file, &whole[..whole.len() - 1]).unwrap();
        assert_eq!([get("a", "third"), get("b", "other")], [b"third", b"other"]);
    }
}
