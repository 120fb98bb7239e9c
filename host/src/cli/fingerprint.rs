//! Hashes what a run of a bench file follows from, so that two different runs are never joined into one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::base::module::{Image, Module};
use crate::base::output::folder_of;
use crate::benchfile::Bench;
use crate::measure::Settings;
use crate::results::Fingerprint;
use crate::session::Session;
use crate::toolchain::inputs_of_library;

/// What the command was given, beyond its session's settings.
pub struct Given<'a> {
    pub bench: &'a Path,
    pub inputs: &'a [PathBuf],
    pub overrides: &'a [(String, Vec<String>)],
    /// None if the seed was left to chance.
    pub seed: Option<u32>,
}

pub fn of(given: &Given, bench: &Bench, session: &Session) -> Fingerprint {
    // A bench file that came through a pipe can't be read again, so it is like no other.
    let text = of_file(given.bench).unwrap_or_else(|_| rand::random());
    let identity = |module: &Arc<Module>| match &module.image {
        Image::Library(library) => format!("{:?}", inputs_of_library(library)),
        _ => module.id.to_string(),
    };
    let code: BTreeSet<_> = bench.modules.values().map(identity).collect();
    let settings = (
        env!("CARGO_PKG_VERSION"),
        Settings { seed: 0, ..session.options.settings },
        given.seed,
        given.overrides,
        session.gpu.timeout(),
        session.options.counters,
        session.code.arch.to_string(),
    );
    Fingerprint {
        bench: hash(&text),
        inputs: of_inputs(given.inputs),
        code: hash(&code),
        settings: hash(&settings),
    }
}

/// Their folder may have another path on another machine. Their order by path tells two of one name apart.
fn of_inputs(inputs: &[PathBuf]) -> String {
    let placed = |path: &PathBuf| Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?));
    let paths: BTreeSet<_> = inputs.iter().filter_map(placed).collect();
    hash(&Vec::from_iter(paths.iter().filter_map(|path| Some((path.file_name()?, of_file(path).ok()?)))))
}

fn hash(value: &impl serde::Serialize) -> String {
    format!("{:016x}", xxh3_64(&serde_json::to_vec(value).expect("plain data can be written as JSON")))
}

fn of_file(path: &Path) -> io::Result<u64> {
    if !path.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut reader = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut hasher = Xxh3::new();
    while let piece @ [_, ..] = reader.fill_buf()? {
        let len = piece.len();
        hasher.update(piece);
        reader.consume(len);
    }
    Ok(hasher.digest())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn inputs_may_move_together_but_not_change_places() {
        let of = |contents: [&str; 2]| {
            let home = tempfile::tempdir().unwrap();
            let paths = ["old/k.ptx", "new/k.ptx"].map(|name| home.path().join(name));
            for (path, text) in paths.iter().zip(contents) {
                fs::create_dir(folder_of(path)).unwrap();
                fs::write(path, text).unwrap();
            }
            of_inputs(&paths)
        };
        assert_eq!(of(["a", "b"]), of(["a", "b"]));
        assert_ne!(of(["a", "b"]), of(["b", "a"]));
    }
}
