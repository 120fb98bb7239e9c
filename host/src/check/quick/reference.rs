//! Which candidate the others are held to, where there is no expected data.

use super::candidate::CandidateChecks;
use crate::base::error::Result;
use crate::check::{Against, Checking, Flaw, Held, Memory, OutputCheck, differs_only_from};

/// Each challenge to the reference launches every candidate again.
const MOST_CHALLENGES: usize = 3;

/// Every candidate checked once, in some order.
pub(super) struct Round<S> {
    pub(super) candidates: Vec<Option<CandidateChecks>>,
    /// For each buffer, the first sound output in it.
    pub(super) firsts: Vec<Option<Held<S>>>,
}

impl<S> Round<S> {
    fn is_sound(&self, candidate: usize) -> bool {
        let checks = self.candidates[candidate].as_ref();
        checks.is_some_and(|checks| checks.outputs.iter().all(|output| output.wrong == 0))
    }

    fn only_differs(&self, candidate: usize) -> bool {
        self.candidates[candidate].as_ref().is_some_and(|checks| differs_only_from(&checks.outputs).is_some())
    }

    /// First launches are kept, and so are the outputs of the candidates that aren't `chosen`.
    fn take_outputs_of(&mut self, other: &mut Self, chosen: &[usize]) {
        for &index in chosen {
            if let (Some(own), Some(new)) = (&mut self.candidates[index], &other.candidates[index]) {
                own.outputs.clone_from(&new.outputs);
                own.varies = new.varies;
            }
        }
        std::mem::swap(&mut self.firsts, &mut other.firsts);
    }
}

impl<M: Memory> Checking<'_, M> {
    pub(super) fn settled_round(&mut self, running: &[usize]) -> Result<Round<M::Snapshot>> {
        let mut round = self.round(running)?;
        self.allow_for_rounding(running, &mut round)?;
        self.look_again(running, &mut round)?;
        self.side_with_majority(running, &mut round)?;
        Ok(round)
    }

    /// Lets differences pass that are no mistake, and hears the caller's predicate on results that don't differ.
    fn look_again(&mut self, running: &[usize], round: &mut Round<M::Snapshot>) -> Result<()> {
        let mut baseline = None;
        for &index in running {
            let Some(checks) = round.candidates[index].as_mut().filter(|it| !it.outputs.is_empty()) else {
                continue;
            };
            let has_predicate =
                |output: &&OutputCheck| self.plan.buffers[self.buffer_of(output)].has_predicate;
            let mut judged = checks.outputs.iter().filter(has_predicate);
            if judged.clone().all(|output| output.wrong == 0)
                && let Some(&OutputCheck { against: Against::Kernel(reference), .. }) = judged.next()
                && !self.is_accepted(reference, index)?
            {
                checks.flaws.push(Flaw::Rejected);
            }
            self.tolerate(index, &mut checks.outputs)?;
            self.tolerate_against_expected(&mut checks.outputs, baseline.as_deref());
            baseline.get_or_insert_with(|| checks.outputs.clone());
        }
        Ok(())
    }

    fn round(&mut self, order: &[usize]) -> Result<Round<M::Snapshot>> {
        let mut firsts: Vec<_> = self.checker.buffers.iter().map(|_| None).collect();
        let mut candidates = vec![None; self.plan.kernels.len()];
        for &index in order {
            candidates[index] = Some(self.check_candidate(index, &mut firsts)?);
        }
        Ok(Round { candidates, firsts })
    }

    /// Where the default tolerance refused something small, rounding is measured and the round is made again.
    fn allow_for_rounding(&mut self, running: &[usize], round: &mut Round<M::Snapshot>) -> Result<()> {
        let is_in_doubt = |index: &usize| {
            round.candidates[*index].as_ref().is_some_and(|checks| {
                let mut failing = checks.outputs.iter().filter(|output| output.wrong > 0).peekable();
                let has_cause = failing.peek().is_some() || checks.may_vary_by_rounding;
                has_cause && failing.all(|output| self.may_be_rounding(output))
            })
        };
        let doubted: Vec<_> = running.iter().copied().filter(is_in_doubt).collect();
        if doubted.is_empty() {
            return Ok(());
        }
        let again: Vec<_> = running
            .iter()
            .copied()
            .filter(|index| round.is_sound(*index) || doubted.contains(index))
            .collect();
        let mut measured = vec![again[0]];
        measured.extend(doubted.iter().filter(|&&index| index != again[0]));
        // Its snapshots are needed for the measuring.
        round.firsts.fill_with(|| None);
        self.measure_rounding(&measured)?;
        let mut second = self.round(&again)?;
        round.take_outputs_of(&mut second, &again);
        Ok(())
    }

    /// Where more candidates agree with each other than with the first, one of those becomes the reference.
    fn side_with_majority(&mut self, running: &[usize], round: &mut Round<M::Snapshot>) -> Result<()> {
        let mut outliers: Vec<_> =
            running.iter().copied().filter(|&index| round.only_differs(index)).collect();
        // A better answer has sided with the reference already.
        let outputs = round.candidates.iter().flatten().flat_map(|checks| &checks.outputs);
        if outputs.into_iter().any(|output| output.errors.is_some()) {
            return Ok(());
        }
        for _ in 0..MOST_CHALLENGES {
            let [challenger, _, ..] = outliers[..] else { break };
            let mut order = running.to_vec();
            order.sort_by_key(|&index| index != challenger);
            // A round takes two snapshots of each output, and the device is asked for no more.
            for first in round.firsts.iter_mut().flatten() {
                self.memory.move_to_host(&mut first.contents)?;
            }
            let mut rival = self.round(&order)?;
            let only_in = |this: &Round<_>, other: &Round<_>| {
                running.iter().filter(|&&index| this.is_sound(index) && !other.is_sound(index)).count()
            };
            // If nobody lost, outputs vary between launches, and the difference that was seen must stand.
            if (1..only_in(&rival, round)).contains(&only_in(round, &rival)) {
                // Any failing that is more than a difference may not recur, so it is kept.
                order.retain(|&index| round.is_sound(index) || round.only_differs(index));
                round.take_outputs_of(&mut rival, &order);
            }
            outliers.retain(|&index| index != challenger && !rival.is_sound(index) && !round.is_sound(index));
        }
        Ok(())
    }
}
