//! Each answer in two sentences: what is so, and which kernel wins, by how much and why.

use super::{Experiment, bank_conflicts, block_size, dead_code, launch_order};
use crate::results::{Comparison, Pair, gain};

pub(super) type Summary = Option<[String; 2]>;

/// `measured` has all of the experiment's comparisons. None if they weren't timed.
pub(super) fn of(experiment: Experiment, measured: &[Comparison]) -> Summary {
    match experiment {
        Experiment::LaunchOrder => launch_order::summary(measured),
        Experiment::DeadCode => dead_code::summary(measured),
        Experiment::BankConflicts => bank_conflicts::summary(measured),
        Experiment::BlockSize => block_size::summary(measured),
    }
}

/// A timed pair with its winner first, and its main cause.
pub(super) fn contest(pair: &Pair) -> Option<String> {
    let ratio = pair.ratio?;
    let claim = match pair.faster_and_slower().zip(gain(ratio.min(ratio.recip()))) {
        Some(([faster, slower], by)) if pair.named_conditions().is_empty() => {
            format!("{faster} is {by} than {slower}")
        }
        _ => pair.claim(),
    };
    let cause = pair.causes.first().map(|cause| format!(": {}", cause.gist()));
    Some(format!("{claim}{}.", cause.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Results;

    #[test]
    fn each_summary_of_the_saved_run_names_a_winner_and_no_control() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/h100/results.json");
        let saved: Results = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        for experiment in Experiment::ALL {
            let mut measured = saved.comparisons.clone();
            measured.retain(|each| each.experiment.as_deref() == Some(experiment.name()));
            let summary = of(experiment, &measured).unwrap().join(" ");
            assert!(summary.contains(" faster than ") && !summary.contains("_only"), "{summary}");
        }
    }
}
