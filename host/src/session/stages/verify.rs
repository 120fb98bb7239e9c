//! The second stage: every check, for the configurations whose results have to stand.

use std::collections::HashSet;
use std::time::Instant;

use super::resources::{Measured, Resources};
use super::verifier::{CandidateLaunch, GpuVerifier};
use crate::base::error::{Error, Result};
use crate::base::units::Micros;
use crate::check::{self, CheckState};
use crate::diagnose::Note;
use crate::plan::{Candidate, Comparison};
use crate::results::{self, Level, Verdict};
use crate::stats;

/// This many configurations, spread over a sweep, get every check whether or not they win.
const SPREAD: usize = 32;
/// Of one candidate's launches.
const MOST_SANITIZED: usize = 16;

/// Verifies the configuration `at` among those of one run.
pub(crate) fn verify(
    resources: &mut Resources,
    plans: &[Comparison],
    measured: &mut [Measured],
    at: usize,
) -> Result<()> {
    let start = Instant::now();
    let plan = &plans[at];
    let peer = peer_of(plans, measured, at);
    let Measured { results, outcome: Some(outcome) } = &mut measured[at] else { return Ok(()) };
    let mut states = outcome.check_states(plan);
    let times = results.kernels.iter().filter_map(|kernel| kernel.time_us);
    let slowest = Micros(times.fold(0.0, |slowest, time| time.0.max(slowest)));
    let launches = |candidate: usize| {
        let all = plan.kernels[candidate].work.launches(&outcome.kernels[candidate].launches).into_iter();
        all.take(MOST_SANITIZED).enumerate().map(move |(index, launch)| CandidateLaunch {
            candidate,
            index,
            launch,
        })
    };
    let wanted = (0..states.len()).filter(|&index| states[index].runs || states[index].crashed);
    let wanted = wanted.flat_map(launches).collect();
    let mut verifier = GpuVerifier::new(resources, plan, wanted, slowest);
    let mut verified = check::verify(&mut verifier, &mut states);
    verifier.notes.dedup();
    outcome.notes.append(&mut verifier.notes);
    if verifier.ran_out {
        outcome.notes.push(Note::ChecksOutOfTime);
    }
    if let (Some(peer), [own], [CheckState { passed: true, flaws, .. }]) =
        (peer, &plan.kernels[..], &states[..])
        && flaws.is_empty()
        && peer.work != own.work
    {
        let pair = plan.with_candidates(vec![peer.clone(), own.clone()]);
        let mut verifier = GpuVerifier::new(resources, &pair, Vec::new(), slowest);
        verified = verified
            .and_then(|()| check::agree_within_fills(&mut verifier))
            .map(|agree| outcome.buffers.differs_from_earlier |= !agree);
    }
    match verified {
        Err(Error::Interrupted) => return Err(Error::Interrupted),
        Err(cause) => outcome.notes.push(Note::ChecksCutShort(cause)),
        Ok(()) => {}
    }
    outcome.take_flaws(states);
    let mut again = resources.diagnose(plan, outcome);
    again.keep_attachments_of(std::mem::take(results));
    *results = results::Comparison { check_s: Some(start.elapsed().as_secs_f64()), ..again };
    Ok(())
}

/// A lone kernel has no rival to be held to, but may have a peer: itself in the first configuration of its problem.
fn peer_of<'a>(plans: &'a [Comparison], measured: &[Measured], at: usize) -> Option<&'a Candidate> {
    let own = &measured[at].results;
    let is_peer = |&other: &usize| {
        let peer = &measured[other].results;
        (&peer.problem, &peer.problem_labels) == (&own.problem, &own.problem_labels)
            && plans[other].buffers == plans[at].buffers
            && matches!(&peer.kernels[..], [only] if peer.ranked_time(only).is_some())
    };
    (0..at).find(is_peer).map(|other| &plans[other].kernels[0])
}

/// The configurations that need verifying before these results can stand.
pub(crate) fn due(measured: &[Measured], verified: &HashSet<usize>, margin: f64) -> Vec<usize> {
    let measured: Vec<_> = measured.iter().map(|each| &each.results).collect();
    let faults = |at: &usize| measured[*at].findings.iter().filter(|finding| finding.level == Level::Fault);
    let suspects: HashSet<_> =
        verified.iter().flat_map(faults).filter_map(|finding| finding.kernel.as_ref()).collect();
    let rankings = stats::rank(measured.iter().copied(), margin);
    let last = measured.len().saturating_sub(1);
    let is_due = |&at: &usize| {
        let each = &measured[at];
        let is_in_spread = (0..SPREAD).any(|step| step * last / (SPREAD - 1) == at);
        let wins = rankings.iter().any(|ranking| {
            let is_best = |kernel: &results::Kernel| {
                kernel.name == ranking.best.kernel && kernel.net_us == Some(ranking.best.net_us)
            };
            ranking.problem == each.problem && each.kernels.iter().any(is_best)
        });
        let favours_a_suspect = each.pairs.iter().any(|pair| match pair.verdict {
            Verdict::Faster => suspects.contains(&pair.candidate),
            Verdict::Slower => suspects.contains(&pair.baseline),
            Verdict::Depends => suspects.contains(&pair.candidate) || suspects.contains(&pair.baseline),
            _ => false,
        });
        !verified.contains(&at) && (is_in_spread || wins || favours_a_suspect)
    };
    (0..measured.len()).filter(is_due).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Check, Finding, FindingCode, Kernel};

    fn sweep(configurations: usize) -> Vec<Measured> {
        let configuration = |block: usize| results::Comparison {
            params: [("block".into(), block as f64)].into(),
            kernels: vec![Kernel {
                net_us: Some(Micros(10.0 + block.abs_diff(101) as f64)),
                ..Kernel::default()
            }],
            ..results::Comparison::default()
        };
        (0..configurations).map(|block| Measured { results: configuration(block), outcome: None }).collect()
    }

    #[test]
    fn a_short_sweep_is_verified_whole_and_a_long_one_until_its_winner_stands() {
        assert_eq!(due(&sweep(SPREAD), &HashSet::new(), 0.01), Vec::from_iter(0..SPREAD));
        let mut long = sweep(1000);
        let mut verified = HashSet::from_iter(due(&long, &HashSet::new(), 0.01));
        assert!(verified.len() == SPREAD + 1 && verified.contains(&101));
        long[101].results.kernels[0].check = Check::Mismatch;
        long[101].results.findings.push(Finding::new(FindingCode::Race, "", ""));
        assert_eq!(due(&long, &verified, 0.01), [100, 102]);
        verified.extend([100, 102]);
        assert_eq!(due(&long, &verified, 0.01), [0; 0]);
    }
}
