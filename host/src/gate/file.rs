//! A baseline's file: results, with the kernels under `stored`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::format_1::Stored;
use crate::base::error::{Error, Result};
use crate::base::output::Output;
use crate::base::text::inert;
use crate::base::units::Bytes;
use crate::results::{FORMAT, Results};

const LARGEST: Bytes = Bytes(1 << 30);

pub(super) fn write(output: &Output, baseline: &Baseline, results: &Results) -> Result<()> {
    #[derive(Serialize)]
    struct Saved<'a> {
        #[serde(flatten)]
        results: &'a Results,
        stored: Stored,
    }
    output.write_json(&Saved { results, stored: baseline.into() })
}

pub(super) fn read(path: &Path) -> Result<Baseline> {
    #[derive(Deserialize)]
    struct Saved<T> {
        format: u32,
        stored: Option<T>,
    }
    let refuse = |problem: String| {
        let problem = inert(&problem);
        Error::in_file(path, format!("{problem}; make a baseline with `warpwatch compare --save-baseline`"))
    };
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST.0 + 1).read_to_string(&mut text));
    if read.map_err(|cause| refuse(format!("can't be read: {cause}")))? as u64 > LARGEST.0 {
        return Err(refuse(format!("a baseline is at most {LARGEST}")));
    }
    let text = text.trim_start_matches('\u{feff}');
    let damaged = |cause: serde_json::Error| {
        refuse(format!("this is {}: {cause}", if cause.is_eof() { "cut short" } else { "not a baseline" }))
    };
    // A later format may store its kernels in any way.
    let Saved::<IgnoredAny> { format, .. } = serde_json::from_str(text).map_err(damaged)?;
    if format > FORMAT {
        return Err(Error::in_file(
            path,
            format!("this is format {format}, and this warpwatch reads up to {FORMAT}; upgrade it"),
        ));
    }
    let Saved::<Stored> { stored, .. } = serde_json::from_str(text).map_err(damaged)?;
    let stored = stored.ok_or_else(|| refuse("this holds results, but no compiled kernels".into()))?;
    stored.try_into().map_err(refuse)
}
