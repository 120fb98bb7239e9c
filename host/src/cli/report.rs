//! `warpwatch report`.

use std::path::PathBuf;

use super::exports::ExportArgs;
use crate::base::error::{Result, Status};
use crate::base::outputs::Outputs;
use crate::report::{Origin, saved};

/// Show saved results, merge shards, or turn them into another format. Needs no GPU
#[derive(clap::Args)]
pub(super) struct Args {
    /// Files saved by `run --json` or `compare --json`
    #[arg(required = true, value_name = "RESULTS.json")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    exports: ExportArgs,
}

pub(super) fn run(args: Args) -> Result<Status> {
    let exports = args.exports.open(Outputs::default())?;
    exports.spare(&args.files)?;
    exports.deliver(&saved::open(&args.files)?, Origin::Saved)?;
    Ok(Status::Done)
}
