//! Which trials a comparison gets once it has been timed, in what order, and what a crash in one means.

use serde::{Deserialize, Serialize};

use super::{
    Change, Checking, Conflict, Disturbance, Flaw, Gap, InputSet, Memory, Racers, Stray, Tried, Unwritten,
    Weakness,
};
use crate::base::error::Result;
use crate::results::{Allowances, CheckName, CheckResult, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Trial {
    /// One launch of each, so that buffers that are new learn which inputs need restoring.
    Settle,
    Disturb(Disturbance),
    State,
    Inputs(InputSet),
    /// Of a buffer that the baseline writes, though it is no output.
    Update(usize),
}

impl Trial {
    /// Whether a kernel that is right on the stated inputs may well stop in it.
    pub fn is_wider(self) -> bool {
        matches!(self, Self::Inputs(set) if set.is_wider())
    }

    /// The check that it is a part of.
    fn check(self) -> Option<CheckName> {
        Some(match self {
            Self::Settle => return None,
            Self::Disturb(Disturbance::Guards) => CheckName::Bounds,
            Self::Disturb(_) => CheckName::UninitialisedReads,
            Self::State => CheckName::State,
            Self::Inputs(_) => CheckName::Inputs,
            Self::Update(_) => CheckName::Outputs,
        })
    }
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
    fn differs_when_reloaded(&mut self, candidate: usize) -> Result<bool>;

    /// Those of a candidate's launches that can be given probes, by numbers of the verifier's own, and why any others
    /// can't be.
    fn sanitizable(&self, candidate: usize) -> (Vec<usize>, Option<Gap>);

    /// Runs the candidate with probes on that launch's accesses.
    fn sanitize(&mut self, launch: usize) -> Result<Result<ProbeReport, Gap>>;

    /// Only for a launch that was sanitized. A crash counts as a change.
    fn change(&mut self, launch: usize, rewrite: Rewrite) -> Result<Change>;
}

#[derive(Debug)]
pub(crate) enum Attempt {
    Ended(Tried),
    /// This candidate crashed or hung.
    Stopped {
        candidate: usize,
        reason: String,
        timed_out: bool,
    },
}

/// What the probes saw.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProbeReport {
    pub strays: Vec<Stray>,
    /// The kernel itself can't make those without changing a guard.
    pub would_mark_a_guard: bool,
    /// The likeliest first.
    pub conflicts: Vec<Conflict>,
    /// Reads of shared memory that nothing had written.
    pub unwritten_reads: Vec<Place>,
    /// It takes the results of atomics, so its output may be in any order.
    pub has_tickets: bool,
    /// Not every block was followed.
    pub gap: Option<Gap>,
}

/// How a candidate has come through the checks so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct CheckState {
    /// It ran to its end, and has outputs to check.
    pub runs: bool,
    pub crashed: bool,
    pub has_timed_out: bool,
    pub passed: bool,
    /// It left no element unwritten.
    pub is_whole: bool,
    pub varies: bool,
    /// It should give the same outputs as the others.
    pub is_comparable: bool,
    /// Its inputs are all data files or patterns, so new ones are the same values in another order.
    pub has_fixed_inputs: bool,
    pub allowed: Allowances,
    pub flaws: Vec<Flaw>,
    /// Each part of a check that was come to, with what it left out.
    pub parts: Vec<(CheckName, Option<Gap>)>,
    /// The first read of shared memory that the probes found unwritten.
    pub unwritten_read: Option<Place>,
}

impl CheckState {
    /// A trial can show that shared memory matters where the probes' own poison didn't. It then takes their line.
    fn add(&mut self, mut flaw: Flaw) {
        if let Flaw::ReadsUnwritten(Unwritten::Shared(place @ None)) = &mut flaw {
            place.clone_from(&self.unwritten_read);
        }
        self.flaws.push(flaw);
    }

    fn faults(&self) -> impl Iterator<Item = &Flaw> {
        self.flaws.iter().filter(|flaw| flaw.is_fault() && !self.allowed.has(flaw.code()))
    }

    /// A kernel that goes wrong later may do so because of a race, which is the better thing to name.
    fn lacks_a_cause(&self) -> bool {
        self.faults().all(|flaw| matches!(flaw, Flaw::GoesWrong(_)))
    }

    fn takes_part_in(&self, trial: Trial) -> bool {
        let is_sound = self.passed && self.faults().next().is_none();
        let has_differed =
            self.flaws.iter().any(|flaw| matches!(flaw, Flaw::Differs { .. } | Flaw::Crashes { .. }));
        self.runs
            && match trial {
                Trial::Settle => true,
                Trial::Disturb(Disturbance::Guards | Disturbance::SharedMemory) => self.lacks_a_cause(),
                Trial::Disturb(Disturbance::Outputs) => self.lacks_a_cause() && self.is_whole && self.varies,
                Trial::Disturb(Disturbance::Scratch) => self.lacks_a_cause() && !self.passed,
                Trial::State => is_sound && !self.varies && !has_differed,
                Trial::Inputs(_) => is_sound && self.is_comparable && !has_differed,
                Trial::Update(_) => is_sound && self.is_comparable,
            }
    }

    fn note_probes(&mut self, gap: Option<Gap>) {
        // Bounds are checked in every block, and by the guards where there is no PTX.
        let is_missed = gap.as_ref().is_some_and(|gap| gap.result() == CheckResult::NotRun);
        if gap.is_none() || is_missed {
            self.parts.push((CheckName::Bounds, gap.clone()));
        }
        self.parts.push((CheckName::Races, gap));
    }
}

/// Faults that lie in one kernel come first, then inputs that the fills allow, and then wider ones.
const TRIALS: [Trial; 16] = [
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
    Trial::Inputs(InputSet::Varied),
    Trial::Inputs(InputSet::AllBits),
    Trial::Inputs(InputSet::Started),
];

/// Adds to each candidate's flaws, and to the parts of its checks.
pub(crate) fn verify(verifier: &mut impl Verifier, states: &mut [CheckState]) -> Result<()> {
    for (candidate, state) in states.iter_mut().enumerate() {
        let (launches, gap) = verifier.sanitizable(candidate);
        if gap.is_some() {
            state.note_probes(gap);
        }
        for launch in launches {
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
    excuse_neighbours(states);
    Ok(())
}

/// A kernel that writes out of bounds may have spoilt the inputs that the others were timed on.
fn excuse_neighbours(states: &mut [CheckState]) {
    let writes_outside = |state: &CheckState| state.flaws.iter().any(Flaw::writes_out_of_bounds);
    if !states.iter().any(writes_outside) {
        return;
    }
    for state in states.iter_mut().filter(|state| !writes_outside(state)) {
        if state.flaws.extract_if(.., |flaw| matches!(flaw, Flaw::GoesWrong(_))).count() > 0 {
            state.parts.push((CheckName::State, Some(Gap::RivalWritesOutside)));
        }
    }
}

/// Holds the rivals to what the baseline leaves in these buffers.
pub(crate) fn verify_updates(
    verifier: &mut impl Verifier,
    buffers: &[usize],
    states: &mut [CheckState],
) -> Result<()> {
    buffers.iter().try_for_each(|&buffer| run(verifier, Trial::Update(buffer), states))
}

/// What the second of two sound configurations of one kernel does wrong on other inputs that the fills allow.
pub(crate) fn flaws_within_fills(verifier: &mut impl Verifier) -> Result<Vec<Flaw>> {
    let sound = CheckState { runs: true, passed: true, is_comparable: true, ..CheckState::default() };
    let mut pair = [sound.clone(), sound];
    run(verifier, Trial::Settle, &mut pair)?;
    for set in [InputSet::Reseeded, InputSet::Ends, InputSet::Exact] {
        run(verifier, Trial::Inputs(set), &mut pair)?;
    }
    Ok(pair[1].faults().cloned().collect())
}

fn run(verifier: &mut impl Verifier, trial: Trial, states: &mut [CheckState]) -> Result<()> {
    let candidates: Vec<_> = (0..states.len()).filter(|&at| states[at].takes_part_in(trial)).collect();
    if candidates.is_empty() {
        return Ok(());
    }
    match verifier.attempt(trial, &candidates)? {
        Attempt::Ended(tried) => {
            for &candidate in &candidates {
                states[candidate]
                    .parts
                    .extend(trial.check().map(|name| (name, tried.as_ref().err().cloned())));
            }
            for (candidate, flaw) in tried.unwrap_or_default() {
                states[candidate].add(flaw);
            }
        }
        // The reference isn't meant for such inputs, so nothing is.
        Attempt::Stopped { candidate, .. }
            if candidate == candidates[0]
                && matches!(trial, Trial::Inputs(set) if set != InputSet::Reseeded) =>
        {
            run(verifier, Trial::Settle, states)?;
        }
        // Other processes can hold the GPU for longer than a trial's time limit, so a hang has to repeat.
        Attempt::Stopped { candidate, timed_out: true, .. } if !states[candidate].has_timed_out => {
            states[candidate].has_timed_out = true;
            run(verifier, Trial::Settle, states)?;
            run(verifier, trial, states)?;
            let state = &mut states[candidate];
            if state.runs {
                state.parts.push((trial.check().unwrap_or(CheckName::State), Some(Gap::TimedOutOnce)));
            }
        }
        Attempt::Stopped { candidate, reason, .. } => {
            let state = &mut states[candidate];
            let flaw = match trial {
                Trial::Settle | Trial::Update(_) => Some(Flaw::Stops(reason)),
                Trial::Disturb(disturbance) => disturbance.flaw(),
                Trial::State if state.has_fixed_inputs => {
                    Some(Flaw::Crashes { inputs: InputSet::Moved, reason })
                }
                Trial::State => Some(Flaw::Crashes { inputs: InputSet::Reseeded, reason }),
                Trial::Inputs(inputs) => Some(Flaw::Crashes { inputs, reason }),
            };
            flaw.into_iter().for_each(|flaw| state.add(flaw));
            // The others get their turn without it, on new buffers.
            state.runs = false;
            run(verifier, Trial::Settle, states)?;
            run(verifier, trial, states)?;
        }
    }
    Ok(())
}

/// A conflict that nothing can have ordered is a race. Any other, and an unwritten read, is a suspicion until acting on
/// it changes the output.
fn sanitize(verifier: &mut impl Verifier, launch: usize, state: &mut CheckState) -> Result<()> {
    let seen = match verifier.sanitize(launch)? {
        Ok(seen) => seen,
        Err(gap) => {
            state.note_probes(Some(gap));
            return Ok(());
        }
    };
    // Probes can part a warp that the kernel keeps in step, and its addresses are then other than the kernel's.
    let has_marked = state.flaws.iter().any(|flaw| matches!(flaw, Flaw::WritesGuard { .. }));
    if seen.would_mark_a_guard && state.runs && !has_marked {
        state.note_probes(Some(Gap::OnlyProbesStrayed));
        return Ok(());
    }
    state.parts.extend([(CheckName::Bounds, None), (CheckName::Races, seen.gap)]);
    let has_strayed = !seen.strays.is_empty();
    state.flaws.extend(seen.strays.into_iter().map(Flaw::Strays));
    // The probes skipped the stray accesses, so the rest of that launch means little.
    if has_strayed || !state.runs {
        return Ok(());
    }
    let (in_warp, between): (Vec<_>, _) =
        seen.conflicts.into_iter().partition(|it| it.racers == Racers::Threads);
    if let Some(conflict) = between.into_iter().next() {
        let changes_output = match verifier.change(launch, Rewrite::DelayWarps)? {
            Change::None => false,
            Change::Follows => !(seen.has_tickets && conflict.may_be_ordered),
            Change::Anyway => !seen.has_tickets && !conflict.may_be_ordered,
        };
        if changes_output || !conflict.may_be_ordered {
            state.flaws.push(Flaw::Races { conflict, changes_output });
        }
    }
    state
        .flaws
        .extend(in_warp.into_iter().next().map(|conflict| Flaw::Races { conflict, changes_output: false }));
    if let Some(read) = seen.unwritten_reads.into_iter().next() {
        state.unwritten_read.get_or_insert_with(|| read.clone());
        if state.lacks_a_cause() && verifier.change(launch, Rewrite::PoisonUnwritten)? == Change::Follows {
            state.flaws.push(Flaw::ReadsUnwritten(Unwritten::Shared(Some(read))));
        }
    }
    Ok(())
}

impl<M: Memory> Checking<'_, M> {
    /// Leaves the inputs as they are stated.
    pub fn attempt(&mut self, trial: Trial, candidates: &[usize]) -> Result<Tried> {
        self.checker.forget_outputs();
        let mut found = Vec::new();
        for &candidate in candidates {
            let flaws = match trial {
                Trial::Settle => self.run(candidate).and_then(|()| self.tidy()).map(|()| Vec::new())?,
                Trial::Disturb(disturbance) => self.try_disturbance(disturbance, candidate)?,
                Trial::State => Vec::from_iter(self.try_state(candidate, candidates)?),
                // The candidates take these together.
                Trial::Update(buffer) => return self.try_update(buffer, candidates).map(Ok),
                Trial::Inputs(set) => {
                    let tried = self.try_inputs(set, candidates)?;
                    return if tried.is_ok() { self.tidy().map(|()| tried) } else { Ok(tried) };
                }
            };
            found.extend(flaws.into_iter().map(|flaw| (candidate, flaw)));
        }
        self.tidy().map(|()| Ok(found))
    }
}
