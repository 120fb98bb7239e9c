//! The flags that save results, shared by every command that has them.

use std::path::PathBuf;

use crate::error::Result;
use crate::output::{self, Output};
use crate::results::Results;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Output")]
pub struct ExportArgs {
    /// Save the results as JSON; - is standard output
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
}

/// Destinations that were found writable before any measuring began.
pub struct Exports {
    json: Option<Output>,
}

impl ExportArgs {
    pub fn open(&self) -> Result<Exports> {
        Ok(Exports { json: self.json.as_deref().map(Output::open).transpose()? })
    }
}

impl Exports {
    /// Writes every export, and the terminal report unless an export has taken standard output.
    pub fn deliver(&self, results: &Results) -> Result<()> {
        if !self.json.as_ref().is_some_and(Output::is_stdout) {
            output::print(&crate::render::terminal::styled(results))?;
        }
        self.json.iter().try_for_each(|json| json.write_json(results))
    }
}
