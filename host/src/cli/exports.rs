//! The flags that save results, shared by every command that has them.

use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::output::{self, Output};
use crate::report::{Origin, bencher, csv, html, markdown, nvbench, terminal};
use crate::results::Results;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Output (a PATH of - is standard output)")]
pub struct ExportArgs {
    /// Save the results as JSON, which `warpwatch report` opens
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Write one self-contained web page, with charts
    #[arg(long, value_name = "PATH")]
    html: Option<PathBuf>,
    /// Write Markdown for a pull request
    #[arg(long, value_name = "PATH")]
    markdown: Option<PathBuf>,
    /// Write CSV, with a row for each kernel
    #[arg(long, value_name = "PATH")]
    csv: Option<PathBuf>,
    /// Write Bencher's metric format
    #[arg(long, value_name = "PATH")]
    bencher: Option<PathBuf>,
    /// Write nvbench's JSON, for its compare scripts
    #[arg(long, value_name = "PATH")]
    nvbench: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Json,
    Html,
    Markdown,
    Csv,
    Bencher,
    Nvbench,
}

struct Export {
    flag: &'static str,
    format: Format,
    output: Output,
    /// The same for every spelling of one file. None for standard output.
    file: Option<PathBuf>,
}

/// Destinations that were found writable before any measuring began.
pub struct Exports {
    exports: Vec<Export>,
    origin: Origin,
}

impl ExportArgs {
    pub fn open(&self) -> Result<Exports> {
        // JSON comes first, since every other format can be made again from it.
        let asked = [
            ("--json", Format::Json, &self.json),
            ("--html", Format::Html, &self.html),
            ("--markdown", Format::Markdown, &self.markdown),
            ("--csv", Format::Csv, &self.csv),
            ("--bencher", Format::Bencher, &self.bencher),
            ("--nvbench", Format::Nvbench, &self.nvbench),
        ];
        let mut exports: Vec<Export> = Vec::new();
        for (flag, format, path) in asked {
            let Some(path) = path else { continue };
            let output = Output::open(path)?;
            let file = (!output.is_stdout()).then(|| identity(path));
            if let Some(Export { flag: other, .. }) = exports.iter().find(|other| other.file == file) {
                let place =
                    if file.is_some() { path.display().to_string() } else { "standard output".into() };
                return Err(Error::Input(format!(
                    "{other} and {flag} both write to {place}; give each its own file"
                )));
            }
            exports.push(Export { flag, format, output, file });
        }
        Ok(Exports { exports, origin: Origin::Measured })
    }

    /// For results that are read from `inputs`, which only `--json` may replace.
    pub fn open_for_saved(&self, inputs: &[PathBuf]) -> Result<Exports> {
        let Exports { exports, .. } = self.open()?;
        for input in inputs {
            let file = Some(identity(input));
            if let Some(export) = exports.iter().find(|each| each.format != Format::Json && each.file == file)
            {
                return Err(overwrites(export.flag, input));
            }
        }
        Ok(Exports { exports, origin: Origin::Saved })
    }
}

impl Exports {
    /// Refuses to write over a file that the command needs.
    pub fn spare(&self, path: &Path) -> Result<()> {
        match self.exports.iter().find(|export| export.file == Some(identity(path))) {
            Some(export) => Err(overwrites(export.flag, path)),
            None => Ok(()),
        }
    }

    /// Writes every export, and the terminal report unless an export has taken standard output.
    /// One that fails doesn't stop the others.
    pub fn deliver(&self, results: &Results) -> Result<()> {
        // Files go first: a pager on standard output may never read to the end.
        let (files, piped): (Vec<_>, Vec<_>) = self.exports.iter().partition(|export| export.file.is_some());
        let mut outcomes: Vec<_> =
            files.iter().chain(&piped).map(|export| export.write(results, self.origin)).collect();
        if piped.is_empty() {
            outcomes.push(output::print(&terminal::styled(results)));
        }
        let failures: Vec<_> =
            outcomes.into_iter().filter_map(Result::err).map(|it| it.to_string()).collect();
        if failures.is_empty() { Ok(()) } else { Err(Error::Input(failures.join("\n"))) }
    }
}

impl Export {
    fn write(&self, results: &Results, origin: Origin) -> Result<()> {
        match self.format {
            Format::Json => self.output.write_json(results),
            Format::Html => self.output.write(html::page(results, origin).as_bytes()),
            Format::Markdown => self.output.write(markdown::comment(results).as_bytes()),
            Format::Csv => self.output.write(&csv::table(results)),
            Format::Bencher => self.output.write_json(&bencher::metrics(results)),
            Format::Nvbench => self.output.write_json(&nvbench::document(results)),
        }
    }
}

pub fn overwrites(flag: &str, path: &Path) -> Error {
    Error::in_file(path, format!("{flag} would overwrite this file; name another"))
}

/// The path without links or dots. The file itself need not exist yet.
pub fn identity(path: &Path) -> PathBuf {
    let by_folder = || Some(Path::new(".").join(path).parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(by_folder).unwrap_or_else(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_vanishes_during_the_run_loses_only_its_own_export() {
        let (kept, lost) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (json, csv) = (lost.path().join("results.json"), kept.path().join("results.csv"));
        let exports = ExportArgs { json: Some(json), csv: Some(csv.clone()), ..ExportArgs::default() };
        let exports = exports.open().unwrap();
        drop(lost);
        let message = exports.deliver(&Results::default()).unwrap_err().to_string();
        assert!(message.contains("results.json: can't be written"), "{message}");
        assert!(std::fs::read_to_string(csv).unwrap().starts_with("device,"));
    }
}
