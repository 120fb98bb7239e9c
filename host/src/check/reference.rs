//! Which candidate the others are held to, where there is no expected data.

use super::{CandidateChecks, Checker, Memory, differs_only_from};
use crate::base::error::Result;
use crate::plan::{Comparison, Work};

/// Each challenge to the reference launches every candidate again.
const MOST_CHALLENGES: usize = 3;

/// The first sound output in a buffer, which later candidates are held to.
pub(super) struct FirstOutput<S> {
    pub(super) candidate: usize,
    pub(super) contents: S,
}

/// Every candidate checked once, in some order.
pub(super) struct Round<S> {
    pub(super) candidates: Vec<Option<CandidateChecks>>,
    /// For each buffer.
    pub(super) firsts: Vec<Option<FirstOutput<S>>>,
}

impl<S> Round<S> {
    fn is_sound(&self, candidate: usize) -> bool {
        let checks = self.candidates[candidate].as_ref();
        checks.is_some_and(|checks| checks.outputs.iter().all(|output| output.wrong == 0))
    }

    fn dissents(&self, candidate: usize) -> bool {
        self.candidates[candidate].as_ref().is_some_and(|checks| differs_only_from(&checks.outputs).is_some())
    }

    /// First launches are kept, and so is any failing that is more than a difference, which may not recur.
    fn take_outputs_of(&mut self, other: &mut Self) {
        for index in 0..self.candidates.len() {
            if (self.is_sound(index) || self.dissents(index))
                && let (Some(own), Some(new)) = (&mut self.candidates[index], &other.candidates[index])
            {
                own.outputs.clone_from(&new.outputs);
            }
        }
        std::mem::swap(&mut self.firsts, &mut other.firsts);
    }
}

impl<S> Checker<S> {
    pub(super) fn round<W: Work>(
        &mut self,
        memory: &mut impl Memory<Snapshot = S>,
        comparison: &Comparison<W>,
        order: &[usize],
    ) -> Result<Round<S>> {
        let mut firsts: Vec<_> = self.buffers.iter().map(|_| None).collect();
        let mut candidates = vec![None; comparison.kernels.len()];
        for &index in order {
            candidates[index] = Some(self.check_candidate(memory, comparison, index, &mut firsts)?);
        }
        Ok(Round { candidates, firsts })
    }

    /// Where more candidates agree with each other than with the first, one of those becomes the reference.
    pub(super) fn side_with_majority<W: Work>(
        &mut self,
        memory: &mut impl Memory<Snapshot = S>,
        comparison: &Comparison<W>,
        running: &[usize],
        round: &mut Round<S>,
    ) -> Result<()> {
        let mut dissenters: Vec<_> = running.iter().copied().filter(|&index| round.dissents(index)).collect();
        for _ in 0..MOST_CHALLENGES {
            let [challenger, _, ..] = dissenters[..] else { break };
            let mut order = running.to_vec();
            order.sort_by_key(|&index| index != challenger);
            let mut rival = self.round(memory, comparison, &order)?;
            let only_in = |this: &Round<S>, other: &Round<S>| {
                running.iter().filter(|&&index| this.is_sound(index) && !other.is_sound(index)).count()
            };
            // If nobody lost, outputs vary between launches, and the difference that was seen must stand.
            if (1..only_in(&rival, round)).contains(&only_in(round, &rival)) {
                round.take_outputs_of(&mut rival);
            }
            dissenters
                .retain(|&index| index != challenger && !rival.is_sound(index) && !round.is_sound(index));
        }
        Ok(())
    }
}
