//! Results as text and as files, in the command's own formats.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::output::Output;
use crate::report::{bencher, csv, html, markdown, nvbench, saved, terminal, why};
use crate::results::Results;
use crate::stats;

/// Each is what the command's flag of the same name writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The terminal's report, with no colour.
    Text,
    /// All of the results, which [`Results::open`] reads.
    Json,
    /// One self-contained page.
    Html,
    /// For a pull request.
    Markdown,
    /// A row for each kernel.
    Csv,
    /// Bencher's metric format.
    Bencher,
    /// For nvbench's compare scripts.
    Nvbench,
}

/// How results are shown to people.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// With notes, every kernel's warnings, minor causes and each kernel's own causes.
    pub verbose: bool,
    /// They were read from a file, and a page says so.
    pub saved: bool,
}

impl Results {
    /// Reads a file that was saved as JSON, or merges several.
    ///
    /// # Errors
    /// If a file can't be read, or holds no results.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        saved::open(paths)
    }

    /// Adds the comparisons of a later run on the same GPU, as further configurations of a sweep.
    pub fn append(&mut self, later: Self) {
        let notes = Vec::from_iter(later.notes.into_iter().filter(|note| !self.notes.contains(note)));
        self.notes.extend(notes);
        self.device = later.device.or(self.device.take());
        self.comparisons.extend(later.comparisons);
        self.listings.extend(later.listings);
        self.rankings = stats::rank(&self.comparisons, self.margin);
    }

    /// Every format is UTF-8.
    ///
    /// # Errors
    /// If they can't be written as JSON.
    pub fn export(&self, format: Format, view: View) -> Result<Vec<u8>> {
        let shown = || if view.verbose { Cow::Borrowed(self) } else { why::abridged(self) };
        Ok(match format {
            Format::Text => anstream::adapter::strip_str(&self.styled(view)).to_string().into(),
            Format::Json => json(self)?,
            Format::Html => html::page(&shown(), view.saved).into(),
            Format::Markdown => markdown::comment(&shown()).into(),
            Format::Csv => csv::table(self),
            Format::Bencher => json(&bencher::metrics(self))?,
            Format::Nvbench => json(&nvbench::document(self))?,
        })
    }

    /// The terminal's report, with its colours.
    pub(crate) fn styled(&self, view: View) -> String {
        if view.verbose { terminal::verbose(self) } else { terminal::styled(self) }
    }

    /// The file appears whole or not at all.
    ///
    /// # Errors
    /// If it can't be written.
    pub fn save(&self, path: &Path, format: Format, view: View) -> Result<()> {
        Output::open(path)?.write(&self.export(format, view)?)
    }
}

fn json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let mut json = serde_json::to_vec(value).map_err(|cause| Error::Input(cause.to_string()))?;
    json.push(b'\n');
    Ok(json)
}
