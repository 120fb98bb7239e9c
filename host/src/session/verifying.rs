//! Decides which comparisons of a run get every check, once they have been timed.

use std::collections::HashSet;
use std::time::Instant;

use super::Session;
use super::restoring::Measure;
use super::trials::WorkerVerifier;
use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::base::units::Micros;
use crate::check::{self, CheckState};
use crate::plan::{Candidate, Comparison};
use crate::results::{self, Level, Verdict};
use crate::stats;

/// This many configurations, spread over a sweep, get every check whether or not they win.
const SPREAD: usize = 32;
/// Of one candidate's launches.
const MOST_WATCHED: usize = 16;

impl Session {
    /// Verifies the comparisons that were measured last, whose plans these are: all of a few, and the winners of many.
    /// One that was restored from a file is first measured again, with `measure`.
    pub fn verify(&mut self, plans: &[Comparison], progress: &dyn Progress, measure: Measure) -> Result<()> {
        let first = self.comparisons.len().saturating_sub(plans.len());
        let mut verified = HashSet::new();
        while self.device.is_some() {
            let due = due(&self.comparisons[first..], &verified, self.settings.margin);
            if due.is_empty() {
                break;
            }
            for at in due {
                progress.announce(&format!("checking {} {}", plans[at].name, plans[at].setting()));
                self.ensure_outcome(&plans[at], first + at, measure)?;
                let measured = &self.comparisons[first..];
                let is_peer = |&other: &usize| {
                    let [own, peer] = [at, other].map(|index| &measured[index]);
                    (&peer.problem, &peer.problem_labels) == (&own.problem, &own.problem_labels)
                        && plans[other].buffers == plans[at].buffers
                        && matches!(&peer.kernels[..], [only] if peer.ranked_time(only).is_some())
                };
                let peer = (0..at).find(is_peer).map(|other| &plans[other].kernels[0]);
                self.verify_one(&plans[at], first + at, peer)?;
                verified.insert(at);
            }
        }
        if self.device.is_some() && verified.len() < plans.len() {
            self.comparisons[first].notes.push(format!(
                "{} configurations, the winners among them, had every check. The other {} had the quick ones.",
                verified.len(),
                plans.len() - verified.len()
            ));
        }
        Ok(())
    }

    /// A lone kernel has no rival to be held to, but may have a `peer`: itself in the first configuration.
    fn verify_one(&mut self, plan: &Comparison, at: usize, peer: Option<&Candidate>) -> Result<()> {
        let start = Instant::now();
        let mut outcome = self.outcomes[at].clone();
        let mut standings = outcome.standings(plan);
        let times = self.comparisons[at].kernels.iter().filter_map(|kernel| kernel.time_us);
        let slowest = Micros(times.fold(0.0, |slowest, time| time.0.max(slowest)));
        let wanted = (0..standings.len()).filter(|&index| standings[index].runs || standings[index].crashed);
        let launches = |index: usize| {
            let each = plan.kernels[index].launch.by_each_launch(&outcome.kernels[index].launches);
            each.into_iter().take(MOST_WATCHED).map(move |launch| (index, launch))
        };
        let wanted: Vec<_> = wanted.flat_map(launches).collect();
        let mut verifier = WorkerVerifier::new(self, plan, wanted, slowest);
        let mut verified = check::verify(&mut verifier, &mut standings);
        verifier.notes.dedup();
        outcome.notes.append(&mut verifier.notes);
        if let (Some(peer), [own], [CheckState { passed: true, flaws, .. }]) =
            (peer, &plan.kernels[..], &standings[..])
            && flaws.is_empty()
            && peer.launch != own.launch
        {
            let pair = Comparison { kernels: vec![peer.clone(), own.clone()], ..plan.without_candidates() };
            let mut verifier = WorkerVerifier::new(self, &pair, Vec::new(), slowest);
            verified = verified
                .and_then(|()| check::agree_within_fills(&mut verifier))
                .map(|agree| outcome.buffers.differs_from_earlier |= !agree);
        }
        match verified {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(cause) => outcome.notes.push(format!("Not every check could be made: {cause}.")),
            Ok(()) => {}
        }
        outcome.take_flaws(standings);
        let mut again = self.diagnosed(plan, &outcome);
        again.keep_attachments_of(std::mem::take(&mut self.comparisons[at]));
        self.comparisons[at] = results::Comparison { check_s: Some(start.elapsed().as_secs_f64()), ..again };
        Ok(())
    }
}

/// The configurations that need verifying before these results can stand.
fn due(measured: &[results::Comparison], verified: &HashSet<usize>, margin: f64) -> Vec<usize> {
    let faults = |at: &usize| measured[*at].findings.iter().filter(|finding| finding.level == Level::Fault);
    let suspects: HashSet<_> =
        verified.iter().flat_map(faults).filter_map(|finding| finding.kernel.as_ref()).collect();
    let rankings = stats::rank(measured, margin);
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

    fn sweep(configurations: usize) -> Vec<results::Comparison> {
        let configuration = |block: usize| results::Comparison {
            params: [("block".into(), block as f64)].into(),
            kernels: vec![Kernel {
                net_us: Some(Micros(10.0 + block.abs_diff(101) as f64)),
                ..Kernel::default()
            }],
            ..results::Comparison::default()
        };
        (0..configurations).map(configuration).collect()
    }

    #[test]
    fn a_short_sweep_is_verified_whole_and_a_long_one_until_its_winner_stands() {
        assert_eq!(due(&sweep(SPREAD), &HashSet::new(), 0.01), Vec::from_iter(0..SPREAD));
        let mut long = sweep(1000);
        let mut verified = HashSet::from_iter(due(&long, &HashSet::new(), 0.01));
        assert!(verified.len() == SPREAD + 1 && verified.contains(&101));
        long[101].kernels[0].check = Check::Mismatch;
        long[101].findings.push(Finding::new(FindingCode::Race, "", ""));
        assert_eq!(due(&long, &verified, 0.01), [100, 102]);
        verified.extend([100, 102]);
        assert_eq!(due(&long, &verified, 0.01), [0; 0]);
    }
}
