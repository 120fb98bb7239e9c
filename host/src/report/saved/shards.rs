//! Which parts of a split sweep are here, and where their configurations belong.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::read::Saved;
use crate::report::content::wording::some_of;

/// A note for each sweep that lacks a shard.
pub(super) fn missing(files: &[Saved]) -> Vec<String> {
    let mut sweeps = IndexMap::<_, BTreeSet<u32>>::new();
    for Saved { results, .. } in files {
        let Some([part, parts]) = results.shard else { continue };
        let name = results.comparisons.first().map(|comparison| comparison.name.as_str());
        sweeps.entry((name, parts)).or_default().insert(part);
    }
    let note = |(&(name, parts), own): (&(Option<&str>, u32), &BTreeSet<u32>)| {
        // A shard that was dealt no configuration doesn't say which sweep it is of.
        let here: BTreeSet<_> = own.iter().chain(sweeps.get(&(None, parts)).into_iter().flatten()).collect();
        let count = parts as usize - here.len();
        let absent = some_of((1..=parts).filter(|part| !here.contains(part)).take(8), ", ");
        let (name, which) = match count {
            0 => return None,
            1 => (name?, format!("Shard {absent} of {parts} is")),
            2..=8 => (name?, format!("Shards {absent} of {parts} are")),
            _ => (name?, format!("Shards {absent} and {} more of {parts} are", count - 8)),
        };
        Some(format!("{which} missing from {name}, so the best here may not be the best of the sweep."))
    };
    sweeps.iter().filter_map(note).collect()
}

/// The place in the whole sweep of a shard's `index`th configuration. They were dealt round-robin.
pub(super) fn place(index: usize, [part, parts]: [u32; 2]) -> u64 {
    index as u64 * u64::from(parts) + u64::from(part)
}
