//! Whether the kernels that an answer names are right, and what that rests on. A fault speaks for itself.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::wording::{Unranked, listed};
use crate::results::{
    Check, CheckName, CheckReport, CheckResult, Comparison, FindingCode, Kernel, Results, Verdict,
};

/// What the checks say of one or more kernels.
pub(crate) struct Assurance {
    /// Every check that applies was made, and passed.
    pub is_checked: bool,
    pub message: String,
}

impl Assurance {
    pub fn label(&self) -> &'static str {
        if self.is_checked { "checked" } else { "unchecked" }
    }
}

/// A kernel, under the name that the answer has for it.
pub(crate) type Subject<'a> = (String, &'a Comparison, &'a Kernel);

/// Of the kernels in a comparison's verdicts, or of its only one.
pub(crate) fn of_comparison(results: &Results, comparison: &Comparison) -> Vec<Assurance> {
    let valid = comparison.pairs.iter().filter(|pair| pair.verdict != Verdict::Invalid);
    let judged: HashSet<_> = valid.flat_map(|pair| [&pair.baseline, &pair.candidate]).collect();
    let kernels =
        comparison.kernels.iter().filter(|it| comparison.pairs.is_empty() || judged.contains(&it.name));
    let subjects = Vec::from_iter(kernels.map(|kernel| (kernel.name.clone(), comparison, kernel)));
    let all = match subjects.len() {
        count if count < comparison.kernels.len() => None,
        0 | 1 => None,
        2 => Some("both".to_owned()),
        count => Some(format!("all {count}")),
    };
    let mut assurances = assurances(subjects, all.as_deref());
    let mut lifted =
        results.programs.iter().flat_map(|program| &program.kernels).flat_map(|it| &it.comparison);
    if let [kernel] = &comparison.kernels[..]
        && with_result(kernel, CheckResult::NotRun).all(|check| check.name != CheckName::Outputs)
        && lifted.any(|name| *name == comparison.name)
    {
        for each in &mut assurances {
            each.message += " Its outputs are held to the program's own, which shows that they repeat, not that they are right.";
        }
    }
    assurances
}

/// Those of which the same is true share a sentence. `all` is what to call them if that is every one.
pub(crate) fn assurances(subjects: Vec<Subject>, all: Option<&str>) -> Vec<Assurance> {
    let count = subjects.len();
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for (name, comparison, kernel) in subjects {
        if kernel.net_us.is_some() && Unranked::of(comparison, kernel).is_none() {
            let is_checked = kernel.check == Check::Ok;
            let predicate = if is_checked { passed(kernel) } else { missed(comparison, kernel) };
            alike.entry((is_checked, predicate)).or_default().push(name);
        }
    }
    alike.sort_by(|a, _, b, _| a.0.cmp(&b.0));
    let checked_alike = alike.keys().filter(|(is_checked, _)| *is_checked).count();
    let assurance = |((is_checked, predicate), names): ((bool, String), Vec<String>)| {
        let subject = match all {
            Some(all) if names.len() == count => all.to_owned(),
            Some(_) if is_checked && checked_alike == 1 && names.len() > 2 => {
                format!("the other {}", names.len())
            }
            _ => listed(&names, "and"),
        };
        Assurance { is_checked, message: format!("{subject} {predicate}.") }
    };
    alike.into_iter().map(assurance).collect()
}

fn with_result(kernel: &Kernel, result: CheckResult) -> impl Iterator<Item = &CheckReport> {
    kernel.checks.iter().filter(move |check| check.result == result)
}

fn names(kernel: &Kernel, result: CheckResult, joint: &str) -> Option<String> {
    let name = |check: &CheckReport| {
        let name = match check.name {
            CheckName::Inputs => "wider inputs".to_owned(),
            name => name.to_string().replace('-', " "),
        };
        if result == CheckResult::Passed && check.why.is_some() { name + " (in part)" } else { name }
    };
    let names = Vec::from_iter(with_result(kernel, result).map(name));
    (!names.is_empty()).then(|| listed(&names, joint))
}

fn passed(kernel: &Kernel) -> String {
    // Older results list no checks.
    let passed = names(kernel, CheckResult::Passed, "and").unwrap_or("outputs".into());
    match names(kernel, CheckResult::NotApplicable, "or") {
        Some(others) => format!("passed on {passed}. No check of {others} applies"),
        None => format!("passed on {passed}"),
    }
}

fn missed(comparison: &Comparison, kernel: &Kernel) -> String {
    let mut clauses = Vec::new();
    clauses.extend(
        names(kernel, CheckResult::Failed, "and").map(|it| format!("failed on {it}, which was allowed")),
    );
    if let Some(missed) = names(kernel, CheckResult::NotRun, "or") {
        let has_warning = comparison.finding(&kernel.name, FindingCode::Unchecked).is_some();
        let why = with_result(kernel, CheckResult::NotRun).find_map(|check| check.why.as_ref());
        let why = why.filter(|_| !has_warning).map(|why| format!(" ({why})")).unwrap_or_default();
        clauses.push(format!("had no check of {missed}{why}"));
    }
    if clauses.is_empty() {
        clauses.push("had less than a full check".into());
    }
    clauses.extend(names(kernel, CheckResult::Passed, "and").map(|it| format!("passed on {it}")));
    clauses.join(", and ")
}
