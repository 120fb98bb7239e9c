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
use std::path::{Path, PathBuf};

use self::baseline::Baseline;
pub(crate) use self::deny::Denied;
use crate::base::error::{Error, Result, Status};
use crate::base::output::Output;
use crate::base::text::inert;
use crate::benchfile::Bench;
use crate::plan::Comparison;
use crate::results::{self, Results};
use crate::session::{CodeStore, Session};

/// What a run is judged against, and where its own baseline goes. With neither, it changes nothing.
pub(crate) struct Gate {
    baseline: Option<(PathBuf, Baseline)>,
    save_to: Option<Output>,
    /// The share by which a kernel may be slower.
    allowance: Option<f64>,
    pub denied: Denied,
}

impl Gate {
    pub fn open(baseline: Option<&Path>, save_to: Option<Output>, allowance: Option<f64>) -> Result<Self> {
        let baseline = baseline.map(|path| file::read(path).map(|baseline| (path.to_owned(), baseline)));
        Ok(Self { baseline: baseline.transpose()?, save_to, allowance, denied: Denied::default() })
    }

    /// The comparisons to measure: today's, each with its stored kernels, whose code the session is given.
    pub fn prepare<'a>(&self, bench: &'a Bench, session: &mut Session) -> Result<Cow<'a, [Comparison]>> {
        session.options.settings.threshold = self.allowance.map(|share| 1.0 + share);
        let Some((path, baseline)) = &self.baseline else { return Ok(Cow::Borrowed(&bench.comparisons)) };
        session.options.is_gated = true;
        let mut plans = bench.comparisons.clone();
        let mut signatures =
            signature::Signatures::new(&baseline.modules, session.code.arch, &session.code.tools);
        pairing::interleave(baseline, &mut plans, |launch, buffers| signatures.check(launch, buffers))
            .map_err(|problem| Error::in_file(path, inert(&problem)))?;
        session.code.add(signatures.modules_used());
        Ok(Cow::Owned(plans))
    }

    /// Says how the code of each of a prepared comparison's kernels has changed.
    pub fn annotate(&self, plan: &Comparison, code: &CodeStore, measured: &mut results::Comparison) {
        if self.baseline.is_some() {
            code_changes::annotate(measured, code_changes::of(plan, code));
        }
    }

    /// A stored kernel is no contender, so a gated run ranks nothing.
    pub fn amend(&self, mut results: Results) -> Results {
        if self.baseline.is_some() {
            results.rankings.clear();
            results.comparisons.iter_mut().for_each(|comparison| comparison.win = None);
        }
        results
    }

    /// The exit status of a run of that many configurations.
    pub fn status(&self, results: &Results, configurations: usize) -> Status {
        let by_findings =
            if self.denied.found_in(results).is_empty() { Status::Done } else { Status::Rejected };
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
        file::write(output, &Baseline::of(bench), results).map(|()| None)
    }
}

/// A launch that breaks a limit is a mistake in the file, unless it is part of a sweep whose rest can run.
fn status(results: &Results, configurations: usize) -> Status {
    let kernels = || results.comparisons.iter().flat_map(|comparison| &comparison.kernels);
    let others_can_run =
        results.shard.is_some() || configurations > 1 && kernels().any(|kernel| !kernel.refused);
    let is_mistake = kernels().any(|kernel| kernel.refused) && !others_can_run;
    results.status().max(if is_mistake { Status::BadInput } else { Status::Done })
}
