//! Puts what explaining found into a comparison's results, and weighs its findings again by it.

use crate::base::units::{Bytes, Micros};
use crate::explain::{self, CandidateProfile, Chip, Evidence, HARMLESS};
use crate::results::{
    self, Cause, CauseCode, Comparison, Device, Finding, FindingCode, Kernel, Level, Pair, Throughput, Whole,
};

/// More warps can do little for a kernel that keeps a unit this busy.
const AT_LIMIT: f64 = 0.7;
/// A stated `bytes` may leave out a little, such as a table or a halo.
const BYTES_TOLERANCE: f64 = 0.1;
/// Another process's time slices fall inside too many what-ifs of a kernel that is longer than this.
const SAFE_WHEN_SHARED: Micros = Micros(100.0);

/// Another process's work is in its times, so they say nothing of its own costs. Its counts still hold.
pub(crate) fn is_disturbed(comparison: &Comparison, kernel: &CandidateProfile) -> bool {
    kernel.timetable.net > SAFE_WHEN_SHARED
        && comparison.findings.iter().any(|finding| finding.code == FindingCode::Noisy)
}

/// Gives a kernel its causes, and the counts and limits of its longest launch.
pub(crate) fn add_own(
    comparison: &mut Comparison,
    index: usize,
    profile: &CandidateProfile,
    chip: Chip,
    device: &Device,
) {
    let Some(evidence) = profile.main() else { return };
    let is_steady = !is_disturbed(comparison, profile);
    let kernel = &mut comparison.kernels[index];
    kernel.counts = explain::counts(evidence, chip.sms).map(Box::new);
    if is_steady {
        kernel.limits = chip.limits(evidence);
        kernel.causes = profile.causes(chip);
        kernel.account = chip.account(evidence).map(Box::new);
    }
    if kernel.bandwidth.is_none()
        && profile.only().is_some()
        && evidence.is_measurable()
        && explain::requested_bytes(evidence).is_some()
    {
        let giga_per_s =
            distinct_bytes(kernel).filter(|&bytes| bytes > 0.0).map(|bytes| bytes / evidence.net.0 / 1e3);
        let of_peak = |rate: f64| device.peaks.map(|peaks| rate / peaks.copy_gb_per_s);
        kernel.bandwidth = giga_per_s.map(|giga_per_s| Throughput {
            giga_per_s,
            share_of_peak: of_peak(giga_per_s),
            peak: None,
        });
    }
    if let Err(why) = &evidence.profile {
        kernel.not_counted = Some(why.to_string());
    }
    super::writes::account_for_rate(comparison, index, device);
}

/// Launches that overlap are timed one by one, so what the overlap saves comes off the gap first.
pub(crate) fn gap_causes([slower, faster]: [(&Kernel, &CandidateProfile); 2], chip: Chip) -> Vec<Cause> {
    let overlap = lacking_overlap(slower.0, faster.0, slower.1.timetable.net - faster.1.timetable.net);
    let left = 1.0 - overlap.as_ref().and_then(|overlap| overlap.share).unwrap_or(0.0);
    let mut causes = slower.1.causes_of_gap(faster.1, chip, left);
    if let Some(overlap) = overlap {
        causes.insert(causes.partition_point(|cause| cause.share > overlap.share), overlap);
    }
    causes
}

/// What the faster kernel loses once each of its launches waits for the end of the last, less what the slower one does.
fn lacking_overlap(slower: &Kernel, faster: &Kernel, gap: Micros) -> Option<Cause> {
    let saved = |kernel: &Kernel| Some(kernel.serialised_net_us? - kernel.graph_net_us.or(kernel.net_us)?);
    let share = (saved(faster)? - saved(slower).unwrap_or_default()) / gap;
    let cause = Cause {
        share: Some(share.min(1.0)),
        evidence: results::Evidence::WhatIf,
        observed: Some(format!("The launches of {} start before the last has ended.", faster.name)),
        measured: Some(format!("Kept from that, it takes {}.", faster.serialised_net_us?)),
        cure: Some(
            "Launch with programmatic stream serialization, and call cudaGridDependencySynchronize() only before the \
             first read of the last launch's output."
                .into(),
        ),
        ..Cause::new(CauseCode::Overlap, &slower.name, "launches that don't overlap")
    };
    (share >= HARMLESS).then(|| cause.worded(Whole::Gap))
}

/// With no cause, a pair that was counted and is long enough to take apart says so. Any other keeps what was seen
/// to differ.
pub(crate) fn add_to_pair(pair: &mut Pair, causes: Vec<Cause>, was_examined: bool) {
    if !causes.is_empty() || was_examined {
        pair.reasons.clear();
        pair.unexplained = Some(explain::unexplained(&causes));
    }
    pair.causes = causes;
}

/// A cost that was measured to be harmless is no warning.
pub(crate) fn weigh_findings(comparison: &mut Comparison) {
    let Comparison { findings, kernels, pairs, .. } = comparison;
    for finding in findings {
        let kernel = kernels
            .iter()
            .find(|kernel| finding.kernel.as_ref() == Some(&kernel.name) && !kernel.limits.is_empty());
        let Some((kernel, code)) = kernel.zip(finding.code.measured_by()) else { continue };
        let all = kernel.causes.iter().chain(pairs.iter().flat_map(|pair| &pair.causes));
        let mut causes = all.filter(|cause| cause.code == code && cause.kernel == kernel.name).peekable();
        finding.place = causes.peek().and_then(|cause| cause.place.clone());
        let is_at_limit = kernel.limits.first().is_some_and(|closest| closest.share >= AT_LIMIT);
        let is_costly = |cause: &Cause| {
            cause.share >= Some(HARMLESS)
                && (cause.evidence == results::Evidence::WhatIf
                    || code != CauseCode::Occupancy
                    || !is_at_limit)
        };
        if !causes.any(is_costly) {
            finding.level = Level::Note;
            finding.message += " Here no cost was measured for it.";
        }
    }
}

/// A stated figure may be the distinct bytes or all that are asked for, and need fit only one of the kernels.
pub(crate) fn check_bytes(comparison: &mut Comparison, stated: f64, counted: &[(usize, &Evidence)]) {
    let figures = |&(index, evidence): &(usize, &Evidence)| {
        Some([distinct_bytes(&comparison.kernels[index])?, explain::requested_bytes(evidence)?])
    };
    let Some(figures) = counted.iter().map(figures).collect::<Option<Vec<_>>>() else { return };
    let fits = |bytes: &f64| (stated - bytes).abs() <= BYTES_TOLERANCE * bytes;
    if let Some([distinct, _]) = figures.first().filter(|_| !figures.iter().flatten().any(fits)) {
        let message = format!(
            "`bytes` is {}, and {} was counted to read and write {}. Correct `bytes`, or leave it out to use the count.",
            Bytes(stated as u64),
            counted[0].1.name,
            Bytes(*distinct as u64)
        );
        comparison.findings.push(Finding::general(FindingCode::WrongBytes, message));
    }
}

fn distinct_bytes(kernel: &Kernel) -> Option<f64> {
    kernel.counts.as_ref().map(|counts| (counts.bytes_read.0 + counts.bytes_written.0) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::tests::recorded::Recording;

    /// The slower kernel of a recorded pair, with these findings, after it has been explained.
    fn explained(name: &str, findings: &[FindingCode], stated_bytes: f64) -> Comparison {
        let recording = Recording::of(name);
        let evidence = &recording.kernels[0];
        let mut comparison = Comparison {
            kernels: vec![Kernel { name: evidence.name.clone(), ..Kernel::default() }],
            findings: findings.iter().map(|&code| Finding::new(code, &evidence.name, "")).collect(),
            ..Comparison::default()
        };
        add_own(
            &mut comparison,
            0,
            &CandidateProfile::of(&evidence.name, &[evidence], Default::default()),
            recording.chip(),
            &Device::default(),
        );
        weigh_findings(&mut comparison);
        check_bytes(&mut comparison, stated_bytes, &[(0, evidence)]);
        comparison
    }

    #[test]
    fn a_conflict_is_a_warning_only_where_it_costs() {
        let level = |name| explained(name, &[FindingCode::BankConflict], 0.0).findings[0].level;
        assert_eq!(["decoy-bank-conflict", "decoy-divergence"].map(level), [Level::Warning, Level::Note]);
    }

    #[test]
    fn counted_bytes_give_a_throughput_and_catch_a_wrong_figure() {
        let moved = 8.0 * 8192.0 * 8192.0;
        let [right, halved] = [moved, moved / 2.0].map(|stated| explained("columns", &[], stated));
        assert!(right.findings.is_empty() && right.kernels[0].bandwidth.is_some());
        assert!(
            halved.findings[0]
                .message
                .starts_with("`bytes` is 256 MiB, and down_columns was counted to read and write 512 MiB")
        );
    }

    #[test]
    fn a_pair_with_no_cause_keeps_its_plain_differences_unless_it_was_examined() {
        let without_causes = |was_examined| {
            let pair = serde_json::json!({
                "baseline": "a", "candidate": "b", "verdict": "faster", "reasons": ["fewer registers"]
            });
            let mut pair: Pair = serde_json::from_value(pair).unwrap();
            add_to_pair(&mut pair, Vec::new(), was_examined);
            (pair.reasons.len(), pair.unexplained)
        };
        assert_eq!([false, true].map(without_causes), [(1, None), (0, Some(1.0))]);
    }

    #[test]
    fn on_a_shared_gpu_a_long_kernel_is_counted_and_not_blamed() {
        let kernel = explained("columns", &[FindingCode::Noisy], 0.0).kernels.remove(0);
        assert!(kernel.counts.is_some() && kernel.causes.is_empty() && kernel.limits.is_empty());
    }
}
