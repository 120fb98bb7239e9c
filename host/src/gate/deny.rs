//! Findings that fail a run because the user said that they should.

use indexmap::{IndexMap, IndexSet};

use crate::base::error::{Error, Result};
use crate::code::{CODE_FINDINGS, Shape};
use crate::plan::{Comparison, Launch};
use crate::results::{CheckName, CheckResult, FindingCode, Kernel, Level, Results};
use crate::session::Session;

impl Results {
    /// Makes sure that this finding would have been made, had a candidate deserved it.
    ///
    /// # Errors
    /// If one of them couldn't be checked for it.
    pub fn ensure_decided(&self, code: FindingCode) -> Result<()> {
        for comparison in &self.comparisons {
            let is_candidate =
                |kernel: &&Kernel| comparison.pairs.is_empty() || comparison.pair(&kernel.name).is_some();
            let timed = comparison.kernels.iter().filter(|kernel| comparison.ranked_time(kernel).is_some());
            for kernel in timed.filter(is_candidate) {
                if let Some(why) = why_undecided(code, kernel) {
                    let name = &kernel.name;
                    return Err(Error::Input(format!(
                        "{code} is denied, and can't be decided for {name}: {why}"
                    )));
                }
            }
        }
        Ok(())
    }
}

fn why_undecided(code: FindingCode, kernel: &Kernel) -> Option<&str> {
    if kernel.other_output {
        return None;
    }
    let was_left_out = |result| {
        result == CheckResult::NotRun || code == FindingCode::Race && result == CheckResult::NotApplicable
    };
    match CheckName::of(code).and_then(|name| kernel.check_of(name)) {
        Some(check) if was_left_out(check.result) => check.why.as_deref(),
        _ => (CODE_FINDINGS.contains(&code) && kernel.code.is_none()).then_some("its code isn't known"),
    }
}

#[derive(Default)]
pub(crate) struct Denied(pub Vec<FindingCode>);

impl Denied {
    /// Refuses a run that couldn't show one of the findings, since it would pass whatever the kernels do.
    pub fn ensure_decidable(&self, plans: &[Comparison], session: &Session, is_dry_run: bool) -> Result<()> {
        let undecided = |code, why| Err(Error::Input(format!("--deny {code} can't be decided {why}")));
        for &code in &self.0 {
            if code == FindingCode::WrongBytes && !session.options.explains {
                return undecided(code, "with --no-explain; leave one of them out".to_owned());
            }
            if !CODE_FINDINGS.contains(&code) {
                if is_dry_run {
                    return undecided(code, "by a dry run; run it on a GPU".to_owned());
                }
                continue;
            }
            for kernel in plans.iter().flat_map(|plan| &plan.kernels).filter(|kernel| kernel.runs()) {
                let lacks = |launch: &Launch| {
                    session
                        .code
                        .facts(launch)
                        .map_or(Some("its code"), |facts| facts.undecided(code, Some(&Shape::of(launch))))
                };
                // A host function may launch a library's kernels.
                let of_call = kernel.work.has_host_code().then_some("knowing what it launches");
                if let Some(lacking) = of_call.or_else(|| kernel.work.listed().iter().find_map(lacks)) {
                    return undecided(
                        code,
                        format!("for {} without {lacking}; see `warpwatch doctor`", kernel.name),
                    );
                }
            }
        }
        Ok(())
    }

    /// The same for a run that has ended, which tells what each candidate could be checked for.
    pub fn ensure_decided(&self, results: &Results) -> Result<()> {
        self.0.iter().try_for_each(|&code| results.ensure_decided(code))
    }

    pub(super) fn found_in<'a>(
        &self,
        results: &'a Results,
        is_exempt: impl Fn(&str) -> bool,
    ) -> IndexMap<FindingCode, IndexSet<&'a str>> {
        let mut found = IndexMap::<_, IndexSet<_>>::new();
        for finding in results.comparisons.iter().flat_map(|comparison| &comparison.findings) {
            let kernel = finding.kernel.as_deref();
            // An unchanged kernel is compared with itself, which is no weakness of the bench file's.
            let is_unchanged = finding.code == FindingCode::WeakCheck && finding.level == Level::Note;
            if self.0.contains(&finding.code) && !is_unchanged && !kernel.is_some_and(&is_exempt) {
                found.entry(finding.code).or_default().extend(kernel);
            }
        }
        found
    }
}
