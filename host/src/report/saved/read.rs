//! Reads one results file, and says what is wrong with one that isn't.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::error::Category;

use super::MOST_BYTES;
use crate::base::error::{Error, Result};
use crate::base::text::inert;
use crate::base::units::Bytes;
use crate::results::{Comparison, FORMAT, Results};

const MOST_COMPARISONS: usize = 200_000;
/// In one comparison, and likewise its pairs.
const MOST_KERNELS: usize = 2_000;
/// In one comparison.
const MOST_FINDINGS: usize = 20_000;
const MOST_PARAM_NAMES: usize = 2_000;

const WHAT_IT_TAKES: &str = "give a file saved by `run --json` or `compare --json`";

/// Enough of any JSON to tell what it is, whatever a later format does to the rest.
#[derive(Deserialize)]
struct Cover {
    format: Option<u64>,
    comparisons: Option<IgnoredAny>,
}

/// Takes the file's size out of `room`.
pub(super) fn read(path: &Path, room: &mut Bytes) -> Result<Results> {
    let bytes = bounded(path, *room)
        .map_err(|cause| Error::in_file(path, format!("can't be read ({}); {WHAT_IT_TAKES}", cause.kind())))?
        .ok_or_else(|| {
            let rule = format!("the files of one report may hold at most {MOST_BYTES}");
            Error::in_file(path, format!("too large: {rule}; report fewer configurations at a time"))
        })?;
    room.0 -= bytes.len() as u64;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    parse(json).map_err(|problem| Error::in_file(path, inert(&problem)))
}

/// None if there is more than `most`. A pipe has no size, so the reading is bounded too.
fn bounded(path: &Path, most: Bytes) -> io::Result<Option<Vec<u8>>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > most.0 {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.take(most.0 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= most.0).then_some(bytes))
}

fn parse(json: &[u8]) -> Result<Results, String> {
    if json.trim_ascii().is_empty() {
        return Err(format!("this file is empty; {WHAT_IT_TAKES}"));
    }
    let cover: Cover = serde_json::from_slice(json).map_err(|cause| match cause.classify() {
        Category::Eof => format!(
            "this file is cut short at line {}, column {}; copy it again, or repeat the run",
            cause.line(),
            cause.column()
        ),
        Category::Data => format!("these are not results; {WHAT_IT_TAKES}"),
        Category::Syntax | Category::Io => format!("this is not JSON ({cause}); {WHAT_IT_TAKES}"),
    })?;
    match cover {
        Cover { format: Some(format), .. } if format > FORMAT.into() => {
            return Err(format!(
                "this file is of format {format}, newer than the format {FORMAT} that this warpwatch reads; \
                 upgrade warpwatch"
            ));
        }
        Cover { format: Some(1..), comparisons: Some(_) } => {}
        _ => {
            return Err(format!(
                "these are not results, which have `format` and `comparisons`; {WHAT_IT_TAKES}"
            ));
        }
    }
    let results = serde_json::from_slice(json).map_err(|cause| {
        format!("these results are damaged: {cause}; repeat the run, or upgrade warpwatch if a later one saved them")
    })?;
    check_counts(&results)?;
    Ok(results)
}

fn check_counts(results: &Results) -> Result<(), String> {
    let most = |count: fn(&Comparison) -> usize| results.comparisons.iter().map(count).max().unwrap_or(0);
    let names: HashSet<_> =
        results.comparisons.iter().flat_map(|each| each.params.keys().chain(each.labels.keys())).collect();
    let counts = [
        ("comparisons", results.comparisons.len(), MOST_COMPARISONS),
        ("kernels in one comparison", most(|each| each.kernels.len()), MOST_KERNELS),
        ("pairs in one comparison", most(|each| each.pairs.len()), MOST_KERNELS),
        ("findings in one comparison", most(|each| each.findings.len()), MOST_FINDINGS),
        ("different parameters", names.len(), MOST_PARAM_NAMES),
    ];
    if let Some((what, count, limit)) = counts.into_iter().find(|(_, count, limit)| count > limit) {
        return Err(format!("too large: {count} {what}, where the limit is {limit}; split the run"));
    }
    match results.shard {
        Some([part, parts]) if !(1..=parts).contains(&part) => {
            Err(format!("these results are damaged: there is no shard {part} of {parts}; repeat the run"))
        }
        _ => Ok(()),
    }
}
