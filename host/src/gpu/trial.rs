//! Checks each kernel of a comparison, and then times those that ran.

use std::time::Instant;

use cust::stream::Stream;

use super::arena::Arena;
use super::memory::{Memory, Region};
use super::rig::Rig;
use super::stopwatch::{Arms, Observer, Step, Stopwatch};
use crate::error::Result;
use crate::measure::{self, Arm, Entrant, Settings};
use crate::outcome::{Against, KernelOutcome, Outcome, OutputCheck};
use crate::plan::{Reference, Tolerance};
use crate::results::FirstLaunch;
use crate::units::{Bytes, Micros};

type Enqueue<'a> = Box<dyn FnMut(&Stream) -> Result<()> + 'a>;

/// Something to launch: a kernel of a plan, or a library user's closure.
pub(super) struct Launcher<'a> {
    pub launch: Enqueue<'a>,
    /// Variables, and what each is set to before a launch.
    pub symbols: Vec<(Region, Memory)>,
}

/// A kernel that is loaded and ready.
pub(super) struct Competitor<'a> {
    pub launcher: Launcher<'a>,
    pub lighter: Option<Launcher<'a>>,
    pub against: Option<usize>,
    /// The arena's outputs that it must write.
    pub outputs: Vec<usize>,
    pub reference: Reference,
    /// The size of the buffers that it uses, where that is known.
    pub footprint: Option<Bytes>,
    /// The compile and load times, if this is the kernel's first use.
    pub loading: Option<FirstLaunch>,
}

pub(super) struct Trial<'a, 'b> {
    pub rig: &'a Rig,
    pub arena: &'a mut Arena,
    /// None for a kernel that is out of the running.
    pub competitors: Vec<Option<Competitor<'b>>>,
    pub tolerance: Tolerance,
    pub l2: Bytes,
    pub observer: &'a dyn Observer,
}

/// For each of the arena's buffers, the first sound output and the kernel that gave it.
type References = Vec<Option<(usize, Memory)>>;

impl Trial<'_, '_> {
    /// Launches each kernel and checks its outputs. `outcome` has an entry for each.
    pub fn check(&mut self, outcome: &mut Outcome) -> Result<()> {
        let mut references: References = self.arena.buffers.iter().map(|_| None).collect();
        for (index, kernel) in outcome.kernels.iter_mut().enumerate() {
            self.check_one(index, kernel, &references)?;
            if kernel.is_sound() {
                for (slot, held) in references.iter_mut().zip(&self.arena.buffers) {
                    let is_own = |output: &OutputCheck| {
                        output.buffer == held.spec.name && output.against == Against::Itself
                    };
                    if kernel.outputs.iter().any(is_own) {
                        *slot = Some((index, Memory::copy_of(held.live, &self.rig.stream)?));
                    }
                }
            }
        }
        for (held, reference) in self.arena.buffers.iter_mut().zip(references) {
            let Some((_, now)) = reference else { continue };
            if let Some(earlier) = &held.earlier {
                let (element, addresses) =
                    (held.spec.element, [now.region().address, 0, earlier.region().address]);
                let tally =
                    self.rig.compare(addresses, element, held.spec.len, self.tolerance.of(element))?;
                outcome.differs_from_earlier |= tally.wrong > 0;
            } else {
                held.earlier = Some(now);
            }
        }
        outcome.rewritten = self.arena.names(|held| held.is_rewritten_input());
        outcome.zero_inputs = self.arena.names(|held| held.is_zero_input());
        Ok(())
    }

    fn check_one(&mut self, index: usize, kernel: &mut KernelOutcome, references: &References) -> Result<()> {
        let Some(competitor) = &self.competitors[index] else { return Ok(()) };
        let (outputs, reference, loading) =
            (competitor.outputs.clone(), competitor.reference.clone(), competitor.loading);
        let launch_us = self.launch_on_poison(Arm::Kernel(index), 0)?;
        self.arena.protect_inputs(self.rig)?;
        // Any integer could be a true result, so only a second launch on other poison shows what is unwritten.
        let keep_first_pass = |&output: &usize| {
            let held = &self.arena.buffers[output];
            let is_needed = held.is_poisoned() && !held.spec.element.is_float();
            is_needed.then(|| Memory::copy_of(held.live, &self.rig.stream)).transpose()
        };
        let first_passes = outputs.iter().map(keep_first_pass).collect::<Result<Vec<_>>>()?;
        let later_us = self.launch_on_poison(Arm::Kernel(index), 1)?;
        kernel.first_launch = loading.map(|loading| FirstLaunch { launch_us, later_us, ..loading });

        for (output, first_pass) in outputs.into_iter().zip(first_passes) {
            let held = &self.arena.buffers[output];
            let own = if let Reference::Own(data) = &reference { Some(held.uploaded(data)?) } else { None };
            let reference = match (own.as_ref().map(Memory::region).or(held.expected()), &references[output])
            {
                (Some(expected), _) => (expected, Against::Expected),
                (None, Some((kernel, output))) => (output.region(), Against::Kernel(*kernel)),
                (None, None) => (held.live, Against::Itself),
            };
            kernel.outputs.push(held.compare(
                reference,
                first_pass.as_ref().map(Memory::region),
                self.tolerance,
                self.rig,
            )?);
        }
        Ok(())
    }

    /// One launch and the wait for it, by the host's clock.
    pub fn launch_on_poison(&mut self, arm: Arm, pass: usize) -> Result<Micros> {
        let rig = self.rig;
        self.arena.poison(pass)?;
        self.reset(arm, &rig.stream)?;
        rig.wait()?;
        self.observer.step(Step::Launching(arm));
        let start = Instant::now();
        self.launch(arm, &rig.stream)?;
        rig.wait()?;
        let took = start.elapsed();
        self.observer.step(Step::Preparing);
        Ok(took.into())
    }

    pub fn time(&mut self, outcome: &mut Outcome, settings: &Settings, one_at_a_time: bool) -> Result<()> {
        let sound = |kernel: usize| outcome.kernels[kernel].is_sound();
        let entrant = |(kernel, competitor): (usize, &Option<Competitor>)| {
            let competitor = competitor.as_ref()?;
            Some(Entrant {
                kernel,
                against: competitor.against.filter(|&baseline| sound(baseline) && sound(kernel)),
                has_lighter: competitor.lighter.is_some(),
                fits_cache: competitor.footprint.is_none_or(|size| size.0 > 0 && size <= self.l2),
                repeatable: !self.arena.needs_restoring() && competitor.launcher.symbols.is_empty(),
            })
        };
        let entrants: Vec<_> = self.competitors.iter().enumerate().filter_map(entrant).collect();
        for entrant in entrants.iter().filter(|entrant| entrant.has_lighter) {
            self.launch_on_poison(Arm::Lighter(entrant.kernel), 0)?;
        }
        if !entrants.is_empty() {
            let (rig, observer) = (self.rig, self.observer);
            let mut stopwatch = Stopwatch::new(rig, self, observer, one_at_a_time)?;
            rig.steady()?;
            outcome.timing = Some(measure::measure(&mut stopwatch, &entrants, settings)?);
        }
        Ok(())
    }
}

impl Arms for Trial<'_, '_> {
    fn reset(&self, arm: Arm, stream: &Stream) -> Result<()> {
        let launcher = match arm {
            Arm::Floor => None,
            Arm::Kernel(index) => self.competitors[index].as_ref().map(|competitor| &competitor.launcher),
            Arm::Lighter(index) => {
                self.competitors[index].as_ref().and_then(|competitor| competitor.lighter.as_ref())
            }
        };
        for (variable, contents) in launcher.iter().flat_map(|launcher| &launcher.symbols) {
            variable.copy_from(contents.region(), stream)?;
        }
        self.arena.restore(stream)
    }

    fn launch(&mut self, arm: Arm, stream: &Stream) -> Result<()> {
        let launcher = match arm {
            Arm::Floor => None,
            Arm::Kernel(index) => self.competitors[index].as_mut().map(|competitor| &mut competitor.launcher),
            Arm::Lighter(index) => {
                self.competitors[index].as_mut().and_then(|competitor| competitor.lighter.as_mut())
            }
        };
        launcher.map_or(Ok(()), |launcher| (launcher.launch)(stream))
    }
}
