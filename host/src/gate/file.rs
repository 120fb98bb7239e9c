//! A baseline's file: results, with the kernels under `stored`.

use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::format_1::Stored;
use crate::base::error::Result;
use crate::base::input::{self, Unreadable};
use crate::base::output::Output;
use crate::base::units::Bytes;
use crate::results::{FORMAT, Results};

const LARGEST: Bytes = Bytes(1 << 30);
const HOW_TO_MAKE_ONE: &str = "make a baseline with `warpwatch compare --save-baseline`";

#[derive(Debug, thiserror::Error)]
pub(super) enum NoBaseline {
    #[error("{0}; {HOW_TO_MAKE_ONE}")]
    Unreadable(#[from] Unreadable),
    #[error("this is cut short: {0}; {HOW_TO_MAKE_ONE}")]
    CutShort(serde_json::Error),
    #[error("this is not a baseline: {0}; {HOW_TO_MAKE_ONE}")]
    Malformed(serde_json::Error),
    #[error("this is format {0}, and this warpwatch reads up to {FORMAT}; upgrade it")]
    LaterFormat(u32),
    #[error("this holds results, but no compiled kernels; {HOW_TO_MAKE_ONE}")]
    OnlyResults,
}

impl From<serde_json::Error> for NoBaseline {
    fn from(cause: serde_json::Error) -> Self {
        if cause.is_eof() { Self::CutShort(cause) } else { Self::Malformed(cause) }
    }
}

pub(super) struct BaselineFile {
    pub stored: Stored,
    /// One part of a split sweep saved it.
    pub is_of_a_shard: bool,
}

pub(super) fn write(output: &Output, baseline: &Baseline, results: &Results) -> Result<()> {
    #[derive(Serialize)]
    struct Saved<'a> {
        #[serde(flatten)]
        results: &'a Results,
        stored: Stored,
    }
    output.write_json(&Saved { results, stored: baseline.into() })
}

pub(super) fn read(path: &Path) -> Result<BaselineFile, NoBaseline> {
    #[derive(Deserialize)]
    struct Saved<T> {
        format: u32,
        shard: Option<IgnoredAny>,
        stored: Option<T>,
    }
    let json = input::read(path, LARGEST)?;
    // A later format may store its kernels in any way.
    let Saved::<IgnoredAny> { format, .. } = serde_json::from_slice(&json)?;
    if format > FORMAT {
        return Err(NoBaseline::LaterFormat(format));
    }
    let Saved::<Stored> { stored, shard, .. } = serde_json::from_slice(&json)?;
    Ok(BaselineFile { stored: stored.ok_or(NoBaseline::OnlyResults)?, is_of_a_shard: shard.is_some() })
}
