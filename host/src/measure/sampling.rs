//! Takes rounds in a random, balanced order, and looks at them on a fixed schedule.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::warm_up::CLOCK_READING;
use super::{KernelTiming, Settings, TELLING_PAUSE, Target, TimedCandidate, TimedSpan, Timer, Timing};
use crate::base::error::Result;
use crate::base::units::Micros;
use crate::results::ClockReading;
use crate::stats::{LOOKS, Ratio};

/// Even past the time limit: fewer give no useful interval.
const FEWEST_ROUNDS: usize = 6;
/// Quick kernels take this many before the first look, since a variance from a handful is easily fooled.
const USUAL_ROUNDS: usize = 20;
/// A pair that is nearly shown to be the same gets this many times `--max-time` more. At 2 µs the margin is 20 ns, and a
/// second of rotating samples gives an interval of about that.
const OVERTIME: u32 = 4;
/// The host hears from the GPU at least this often, so that limits and Ctrl-C take effect.
const LONGEST_STRETCH: Duration = Duration::from_millis(50);
/// Longer than the time slice that the driver gives each process, so that another user shows as a pause.
pub(crate) const CONTENTION_PROBE: Micros = Micros(3000.0);
const CONTENTION_PROBE_EVERY: Duration = Duration::from_millis(100);
const DOUBTFUL_RISE: f64 = 0.01;
const SECOND_READING: Micros = Micros(400.0);

/// The rounds at which sampling may stop: half as many again each time, and always even.
fn looks() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(FEWEST_ROUNDS), |rounds| Some((rounds * 3 / 2).next_multiple_of(2)))
        .take(LOOKS)
}

pub(super) fn sample(
    timer: &mut impl Timer,
    candidates: &[TimedCandidate],
    targets: &[Target],
    round_cost: Duration,
    settings: &Settings,
) -> Result<Timing> {
    let mut deadline = timer.now() + settings.max_time;
    let latest = deadline + settings.max_time * OVERTIME;
    let rounds_in = |span: Duration| (span.as_secs_f64() / round_cost.as_secs_f64().max(1e-6)) as usize;
    let first_look = rounds_in(LONGEST_STRETCH).min(USUAL_ROUNDS);
    let mut sampler = Sampler::new(candidates, targets, settings);
    sampler.read_clock(timer)?;
    for look in looks().filter(|&look| look >= first_look) {
        while let missing @ 1.. = look - sampler.timing.floor.len() {
            let stretch = LONGEST_STRETCH.min(deadline.saturating_sub(timer.now()));
            let rounds = rounds_in(stretch).next_multiple_of(2).clamp(2, missing);
            sampler.take(timer, targets, rounds, settings)?;
            sampler.read_clock(timer)?;
            if timer.interrupted() || timer.now() >= deadline && sampler.timing.floor.len() >= FEWEST_ROUNDS {
                sampler.timing.probe_for_sharing(timer)?;
                let (ratios, _) = judged(&sampler.timing, candidates, settings);
                if timer.interrupted() || timer.now() >= latest || !ratios.iter().any(|it| it.is_nearly_same)
                {
                    return Ok(sampler.timing);
                }
                deadline = latest;
            }
        }
        sampler.timing.probe_for_sharing(timer)?;
        let (ratios, are_precise) = judged(&sampler.timing, candidates, settings);
        if are_precise && ratios.iter().all(|ratio| ratio.settled) {
            break;
        }
    }
    Ok(sampler.timing)
}

/// Takes pairs of rounds until `max_time` has passed, or there are as many as a first look would have.
pub(super) fn sample_briefly(
    timer: &mut impl Timer,
    candidates: &[TimedCandidate],
    targets: &[Target],
    settings: &Settings,
) -> Result<Timing> {
    let deadline = timer.now() + settings.max_time;
    let mut sampler = Sampler::new(candidates, targets, settings);
    sampler.read_clock(timer)?;
    loop {
        sampler.take(timer, targets, 2, settings)?;
        if timer.now() >= deadline || timer.interrupted() || sampler.timing.floor.len() >= USUAL_ROUNDS {
            return Ok(sampler.timing);
        }
    }
}

/// An even number of rounds, whatever they show.
pub(super) fn sample_rounds(
    timer: &mut impl Timer,
    candidates: &[TimedCandidate],
    targets: &[Target],
    rounds: usize,
    settings: &Settings,
) -> Result<Timing> {
    let mut sampler = Sampler::new(candidates, targets, settings);
    sampler.read_clock(timer)?;
    sampler.take(timer, targets, rounds, settings)?;
    Ok(sampler.timing)
}

struct Sampler {
    random: StdRng,
    last: Target,
    next_contention_probe: Duration,
    timing: Timing,
}

impl Sampler {
    fn new(candidates: &[TimedCandidate], targets: &[Target], settings: &Settings) -> Self {
        Self {
            random: StdRng::seed_from_u64(settings.seed.into()),
            last: targets[targets.len() - 1],
            next_contention_probe: Duration::ZERO,
            timing: Timing {
                kernels: candidates
                    .iter()
                    .map(|candidate| KernelTiming { kernel: candidate.kernel, ..Default::default() })
                    .collect(),
                pairs: candidates.iter().filter(|candidate| candidate.against.is_some()).count(),
                ..Timing::default()
            },
        }
    }

    fn take(
        &mut self,
        timer: &mut impl Timer,
        targets: &[Target],
        rounds: usize,
        settings: &Settings,
    ) -> Result<()> {
        let mut spans = Vec::new();
        for _ in 0..rounds / 2 {
            // A shuffle and then its mirror image give every arm the same mean position, which cancels drift.
            let mut order = targets.to_vec();
            order.shuffle(&mut self.random);
            spans.extend(order.iter().chain(order.iter().rev()).map(|&target| TimedSpan::from(target)));
        }
        for (span, time) in spans.iter().zip(timer.time(&spans, settings.cache)?) {
            let after = std::mem::replace(&mut self.last, span.target);
            match self.timing.kernels.iter_mut().find(|timed| Target::Kernel(timed.kernel) == span.target) {
                Some(timed) => {
                    timed.samples.push(time + timed.restored);
                    timed.after.push(after);
                }
                None => self.timing.floor.push(time),
            }
        }
        self.timing.hidden = timer.hidden();
        self.timing.restore_hidden();
        Ok(())
    }

    fn read_clock(&mut self, timer: &mut impl Timer) -> Result<()> {
        // A sweep's short comparisons share one probe, which would otherwise be a quarter of their time.
        let probe_is_due = timer.now() >= self.next_contention_probe
            && timer.since_quiet().is_none_or(|since| since >= CONTENTION_PROBE_EVERY);
        let seen = self.timing.probe(timer, if probe_is_due { CONTENTION_PROBE } else { CLOCK_READING })?;
        if probe_is_due {
            self.next_contention_probe = timer.now() + CONTENTION_PROBE_EVERY;
            if seen.longest_pause < TELLING_PAUSE {
                timer.found_quiet();
            }
        }
        if probe_is_due || self.timing.clock.is_empty() {
            self.timing.tick = seen.tick;
            self.timing.timer_tick = seen.timer_tick;
        }
        // An H100 overshoots for a moment when its load changes, so a rise gets a second look.
        // So do cycles that were counted across a pause, which mean nothing.
        let has_risen =
            self.timing.clock.last().is_some_and(|last| seen.mhz > last.mhz * (1.0 + DOUBTFUL_RISE));
        let is_doubtful = has_risen || seen.longest_pause >= TELLING_PAUSE;
        let mhz = if is_doubtful { self.timing.probe(timer, SECOND_READING)?.mhz } else { seen.mhz };
        self.timing.clock.push(ClockReading { round: self.timing.floor.len(), mhz });
        Ok(())
    }
}

/// Each pair's ratio, and whether every kernel that is in no pair has been timed well enough.
fn judged(timing: &Timing, candidates: &[TimedCandidate], settings: &Settings) -> (Vec<Ratio>, bool) {
    let rule = settings.rule(timing.pairs);
    let nets = timing.nets();
    let (mut ratios, mut are_precise) = (Vec::new(), true);
    for (candidate, net) in candidates.iter().zip(&nets) {
        match candidates.iter().position(|baseline| Some(baseline.kernel) == candidate.against) {
            Some(baseline) => ratios.push(rule.judge(&nets[baseline], net)),
            None if candidates.iter().any(|other| other.against == Some(candidate.kernel)) => {}
            None => are_precise &= rule.is_precise(net),
        }
    }
    (ratios, are_precise)
}
