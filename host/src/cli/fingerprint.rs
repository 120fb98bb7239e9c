//! Hashes what a run of a bench file follows from, so that two different runs are never joined into one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::base::module::{Image, Module};
use crate::benchfile::Bench;
use crate::measure::Settings;
use crate::results::Fingerprint;
use crate::session::Session;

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
    // Inputs are found in no fixed order, and their folder may have another path on another machine.
    let named_hash = |path: &PathBuf| Some((path.file_name()?.to_owned(), of_file(path).ok()?));
    let inputs: BTreeSet<_> = given.inputs.iter().filter_map(named_hash).collect();
    // A host library holds the names of nvcc's temporary files. Its sources are among the inputs.
    let is_reproducible = |module: &&Arc<Module>| !matches!(module.image, Image::Library(_));
    let code: BTreeSet<_> =
        bench.modules.values().filter(is_reproducible).map(|module| module.id.to_string()).collect();
    let settings = (
        env!("CARGO_PKG_VERSION"),
        Settings { seed: 0, ..session.settings },
        given.seed,
        given.overrides,
        session.timeout(),
        session.counters,
        session.arch.to_string(),
    );
    Fingerprint { bench: hash(&text), inputs: hash(&inputs), code: hash(&code), settings: hash(&settings) }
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
