//! Which trials a comparison gets once it has been timed, in what order, and what a crash in one means.

use serde::{Deserialize, Serialize};

use super::{Change, Checking, Conflict, Disturbance, Flaw, InputSet, Memory, Stray, Unwritten, Weakness};
use crate::base::error::Result;
use crate::results::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Trial {
    /// One launch of each, so that buffers that are new learn which inputs need restoring.
    Settle,
    Disturb(Disturbance),
    State,
    Inputs(InputSet),
}

/// What a rewritten kernel can be made to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rewrite {
    DelayWarps,
    PoisonUnwritten,
}

/// Runs trials somewhere that may survive a crash.
pub(crate) trait Verifier {
    fn attempt(&mut self, trial: Trial, candidates: &[usize]) -> Result<Attempt>;

    /// Whether a newly loaded copy of the candidate gives another output on new inputs.
    fn differs_when_reloaded(&mut self, _candidate: usize) -> Result<bool> {
        Ok(false)
    }

    /// Those of a candidate's launches that can be given probes, by numbers of the verifier's own.
    fn sanitizable(&self, _candidate: usize) -> Vec<usize> {
        Vec::new()
    }

    /// Runs the candidate with probes on that launch's accesses. None if that fails.
    fn sanitize(&mut self, _launch: usize) -> Result<Option<ProbeReport>> {
        Ok(None)
    }

    /// Only for a launch that was sanitized. A crash counts as a change.
    fn change(&mut self, _launch: usize, _rewrite: Rewrite) -> Result<Change> {
        Ok(Change::None)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Attempt {
    Found(Vec<(usize, Flaw)>),
    /// This candidate crashed or hung.
    Stopped {
        candidate: usize,
        reason: String,
    },
}

/// What the probes saw.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProbeReport {
    pub strays: Vec<Stray>,
    /// The likeliest first.
    pub conflicts: Vec<Conflict>,
    /// Reads of shared memory that nothing had written.
    pub unwritten_reads: Vec<Place>,
    /// It takes the results of atomics, so its output may be in any order.
    pub has_tickets: bool,
}

/// How a candidate came through the quick checks.
#[derive(Clone, Debug, Default)]
pub(crate) struct CheckState {
    /// It ran to its end, and has outputs to check.
    pub runs: bool,
    pub crashed: bool,
    pub passed: bool,
    /// It left no element unwritten.
    pub is_whole: bool,
    pub varies: bool,
    /// It should give the same outputs as the others.
    pub is_comparable: bool,
    pub flaws: Vec<Flaw>,
}

impl CheckState {
    fn is_blameless(&self) -> bool {
        !self.flaws.iter().any(Flaw::is_fault)
    }

    /// A kernel that goes wrong later may do so because of a race, which is the better thing to name.
    fn lacks_a_cause(&self) -> bool {
        !self.flaws.iter().any(|flaw| flaw.is_fault() && !matches!(flaw, Flaw::GoesWrong(_)))
    }

    fn takes_part_in(&self, trial: Trial) -> bool {
        let is_sound = self.passed && self.is_blameless();
        let has_warning =
            self.flaws.iter().any(|flaw| matches!(flaw, Flaw::Differs { .. } | Flaw::Crashes { .. }));
        self.runs
            && match trial {
                Trial::Settle => true,
                Trial::Disturb(Disturbance::Guards | Disturbance::SharedMemory) => self.lacks_a_cause(),
                Trial::Disturb(Disturbance::Outputs) => self.lacks_a_cause() && self.is_whole && self.varies,
                Trial::Disturb(Disturbance::Scratch) => self.lacks_a_cause() && !self.passed,
                Trial::State => is_sound && !self.varies && !has_warning,
                Trial::Inputs(_) => is_sound && self.is_comparable && !has_warning,
            }
    }
}

/// Faults that lie in one kernel come first, then inputs that the fills allow, and then wider ones.
const TRIALS: [Trial; 14] = [
    Trial::Settle,
    Trial::Disturb(Disturbance::Guards),
    Trial::Disturb(Disturbance::SharedMemory),
    Trial::Disturb(Disturbance::Outputs),
    Trial::Disturb(Disturbance::Scratch),
    Trial::State,
    Trial::Inputs(InputSet::Reseeded),
    Trial::Inputs(InputSet::Moved),
    Trial::Inputs(InputSet::Ends),
    Trial::Inputs(InputSet::Exact),
    Trial::Inputs(InputSet::Signed),
    Trial::Inputs(InputSet::Negative),
    Trial::Inputs(InputSet::Large),
    Trial::Inputs(InputSet::Started),
];

/// Adds to each candidate's flaws.
pub(crate) fn verify(verifier: &mut impl Verifier, states: &mut [CheckState]) -> Result<()> {
    for (candidate, state) in states.iter_mut().enumerate() {
        for launch in verifier.sanitizable(candidate) {
            sanitize(verifier, launch, state)?;
        }
    }
    for trial in TRIALS {
        run(verifier, trial, states)?;
    }
    for (candidate, state) in states.iter_mut().enumerate() {
        if state.flaws.contains(&Flaw::Weak(Weakness::IgnoresInputs))
            && verifier.differs_when_reloaded(candidate)?
        {
            state.flaws.push(Flaw::Replays);
        }
    }
    Ok(())
}

/// Whether two sound configurations of one kernel also agree on other inputs that the fills allow.
pub(crate) fn agree_within_fills(verifier: &mut impl Verifier) -> Result<bool> {
    let sound = CheckState { runs: true, passed: true, is_comparable: true, ..CheckState::default() };
    let mut pair = [sound.clone(), sound];
    run(verifier, Trial::Settle, &mut pair)?;
    for set in [InputSet::Reseeded, InputSet::Ends, InputSet::Exact] {
        run(verifier, Trial::Inputs(set), &mut pair)?;
    }
    Ok(pair.iter().all(CheckState::is_blameless))
}

fn run(verifier: &mut impl Verifier, trial: Trial, states: &mut [CheckState]) -> Result<()> {
    let candidates: Vec<_> = (0..states.len()).filter(|&at| states[at].takes_part_in(trial)).collect();
    if candidates.is_empty() {
        return Ok(());
    }
    match verifier.attempt(trial, &candidates)? {
        Attempt::Found(flaws) => {
            flaws.into_iter().for_each(|(candidate, flaw)| states[candidate].flaws.push(flaw))
        }
        Attempt::Stopped { candidate, reason } => {
            states[candidate].flaws.extend(match trial {
                Trial::Settle => Some(Flaw::Stops(reason)),
                Trial::Disturb(disturbance) => disturbance.flaw(),
                Trial::State => Some(Flaw::Crashes { inputs: InputSet::Reseeded, reason }),
                Trial::Inputs(inputs) => Some(Flaw::Crashes { inputs, reason }),
            });
            // The others get their turn without it, on new buffers.
            states[candidate].runs = false;
            run(verifier, Trial::Settle, states)?;
            run(verifier, trial, states)?;
        }
    }
    Ok(())
}

/// What the probes see is a suspicion. It becomes a fault when acting on it changes the output.
fn sanitize(verifier: &mut impl Verifier, launch: usize, state: &mut CheckState) -> Result<()> {
    let Some(seen) = verifier.sanitize(launch)? else { return Ok(()) };
    let has_strayed = !seen.strays.is_empty();
    state.flaws.extend(seen.strays.into_iter().map(Flaw::Strays));
    // The probes skipped the stray accesses, so the rest of that launch means little.
    if has_strayed || !state.runs {
        return Ok(());
    }
    if let Some(conflict) = seen.conflicts.into_iter().next() {
        let changes_output = match verifier.change(launch, Rewrite::DelayWarps)? {
            Change::None => false,
            Change::Follows => !(seen.has_tickets && conflict.may_be_ordered),
            Change::Anyway => !seen.has_tickets && !conflict.may_be_ordered,
        };
        if changes_output || !conflict.may_be_ordered {
            state.flaws.push(Flaw::Races { conflict, changes_output });
        }
    }
    if let Some(read) = seen.unwritten_reads.into_iter().next()
        && state.lacks_a_cause()
        && verifier.change(launch, Rewrite::PoisonUnwritten)? == Change::Follows
    {
        state.flaws.push(Flaw::ReadsUnwritten(Unwritten::Shared(Some(read))));
    }
    Ok(())
}

impl<M: Memory> Checking<'_, M> {
    /// Leaves the inputs as they are stated.
    pub fn attempt(&mut self, trial: Trial, candidates: &[usize]) -> Result<Vec<(usize, Flaw)>> {
        self.checker.forget_outputs();
        let mut found = Vec::new();
        for &candidate in candidates {
            let flaws = match trial {
                Trial::Settle => self.run(candidate).and_then(|()| self.tidy()).map(|()| Vec::new())?,
                Trial::Disturb(disturbance) => self.try_disturbance(disturbance, candidate)?,
                Trial::State => Vec::from_iter(self.try_state(candidate, candidates)?),
                // The candidates take this one together.
                Trial::Inputs(set) => {
                    found = self.try_inputs(set, candidates)?;
                    break;
                }
            };
            found.extend(flaws.into_iter().map(|flaw| (candidate, flaw)));
        }
        self.tidy().map(|()| found)
    }
}
