//! The regression gate. A baseline holds compiled kernels, which run again beside today's: a stored time would
//! say as much about the runner and the card's temperature as about the code.

mod baseline;
mod code_changes;
mod deny;
mod file;
mod format_1;
mod pairing;
mod signature;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use self::baseline::Baseline;
pub(crate) use self::deny::Denied;
use self::file::BaselineFile;
pub(crate) use self::pairing::Allowed;
use self::pairing::{Key, Pairing, Today};
use self::signature::Signatures;
use crate::base::error::{Error, Result, Status};
use crate::base::output::Output;
use crate::base::text::inert;
use crate::benchfile::{Bench, BenchFile};
use crate::plan::Comparison;
use crate::results::{self, FindingCode, Results};
use crate::session::{CodeStore, Session};

/// What a run is judged against, and where its own baseline goes. With neither, it changes nothing.
#[derive(Default)]
pub(crate) struct Gate {
    /// Until [`Self::prepare`] makes a pairing of it.
    baseline: Option<(PathBuf, BaselineFile)>,
    other_shards: HashSet<Key>,
    pairing: Option<Pairing>,
    save_to: Option<Output>,
    /// The share by which a kernel may be slower.
    allowance: Option<f64>,
    allowed: Allowed,
    pub denied: Denied,
}

impl Gate {
    pub fn new(save_to: Option<Output>, allowance: Option<f64>, allowed: Allowed, denied: Denied) -> Self {
        Self { save_to, allowance, allowed, denied, ..Self::default() }
    }

    /// Reads the baseline that a bench file is to be judged against.
    pub fn read_baseline(&mut self, path: &Path, bench: &BenchFile) -> Result<()> {
        self.baseline = Some((path.to_owned(), file::read(path).map_err(|why| refused(path, why))?));
        self.other_shards =
            bench.other_shards().map(|(params, labels)| pairing::key(&params, labels)).collect();
        Ok(())
    }

    /// The comparisons to measure: today's, each with its stored kernels, whose code the session is given.
    pub fn prepare<'a>(&mut self, bench: &'a Bench, session: &mut Session) -> Result<Cow<'a, [Comparison]>> {
        session.options.settings.threshold = self.allowance.map(|share| 1.0 + share);
        session.options.checks_all = self.is_on() || !self.denied.0.is_empty();
        let Some((path, file)) = self.baseline.take() else { return Ok(Cow::Borrowed(&bench.comparisons)) };
        session.options.is_gated = true;
        let baseline = file.stored.thawed(&baseline::unchanged(bench)).map_err(|why| refused(&path, why))?;
        let mut plans = bench.comparisons.clone();
        let today = Today {
            plans: &mut plans,
            elsewhere: &self.other_shards,
            share_the_baseline: !file.is_of_a_shard,
            allowed: self.allowed,
        };
        let mut signatures = Signatures::new(&baseline.modules, session.code.arch, &session.code.tools);
        let pairing = Pairing::interleave(&baseline, today, &mut signatures);
        self.pairing = Some(pairing.map_err(|why| refused(&path, why))?);
        session.code.add(signatures.modules_used());
        Ok(Cow::Owned(plans))
    }

    /// Says how the code of each of a prepared comparison's kernels has changed.
    pub fn annotate(&self, plan: &Comparison, code: &CodeStore, measured: &mut results::Comparison) {
        if self.pairing.is_some() {
            code_changes::annotate(measured, code_changes::of(plan, code));
        }
    }

    /// Lists the stored kernels that have no partner. A stored kernel is no contender, so a gated run ranks nothing.
    pub fn amend(&self, mut results: Results) -> Results {
        if let Some(pairing) = &self.pairing {
            results.unpaired = pairing.unpaired(&results);
            results.rankings.clear();
            for comparison in &mut results.comparisons {
                comparison.win = None;
            }
        }
        results
    }

    /// Each denied code that was found, with its kernels. What a stored kernel did is no fault of today's.
    pub fn denied_in<'a>(&self, results: &'a Results) -> IndexMap<FindingCode, IndexSet<&'a str>> {
        let is_stored = |name: &str| self.pairing.as_ref().is_some_and(|it| it.stored_names.contains(name));
        let mut found = self.denied.found_in(results, is_stored);
        for comparison in results.comparisons.iter().filter(|_| self.is_on()) {
            for name in comparison.unchecked_candidates().filter(|name| !is_stored(name)) {
                found.entry(FindingCode::Unchecked).or_default().insert(name);
            }
        }
        found
    }

    /// Whether the run is to vouch for its candidates.
    fn is_on(&self) -> bool {
        self.allowance.is_some() || self.baseline.is_some() || self.pairing.is_some()
    }

    /// The exit status of a run of that many configurations.
    pub fn status(&self, results: &Results, configurations: usize) -> Status {
        let by_findings = if self.denied_in(results).is_empty() { Status::Done } else { Status::Rejected };
        status(results, configurations).max(by_findings)
    }

    /// Saves a baseline, if one was asked for and the whole run passed on a GPU. Returns why it didn't.
    pub fn save(&self, bench: &Bench, results: &Results) -> Result<Option<&'static str>> {
        let Some(output) = &self.save_to else { return Ok(None) };
        let configurations = bench.comparisons.len();
        let is_whole = results.device.is_some() && results.comparisons.len() == configurations;
        if !is_whole || self.status(results, configurations) != Status::Done {
            return Ok(Some("The baseline was not saved, since the run didn't pass."));
        }
        file::write(output, &Baseline::of(bench, results), results).map(|()| None)
    }
}

/// The reason may quote names from the file.
fn refused(baseline: &Path, why: impl Display) -> Error {
    Error::in_file(baseline, inert(&why.to_string()))
}

/// A launch that breaks a limit is a mistake in the file, unless it is part of a sweep whose rest can run.
fn status(results: &Results, configurations: usize) -> Status {
    let kernels = || results.comparisons.iter().flat_map(|comparison| &comparison.kernels);
    let others_can_run =
        results.shard.is_some() || configurations > 1 && kernels().any(|kernel| !kernel.refused);
    let is_mistake = kernels().any(|kernel| kernel.refused) && !others_can_run;
    results.status().max(if is_mistake { Status::BadInput } else { Status::Done })
}
