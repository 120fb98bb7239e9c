//! The whole measuring loop on scripted clocks, where the truth is known.

use std::time::Duration;

use gpu_kernels::between_ticks::{Reading, time_of_arrival, wait_for_tick};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::results::Verdict;
use crate::stats::Ratio;

const FLOOR_US: f64 = 1.5;
const OVERHEAD_US: f64 = 30.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Script {
    /// True net times.
    pub kernels: [f64; 2],
    /// What each kernel takes longer when it rotates.
    pub cached_writes_us: [f64; 2],
    /// The standard deviation of a sample, as a share of the first kernel's time.
    pub noise: f64,
    pub tick_us: f64,
    /// Spans are timed by the stamps for a coarse timer.
    pub between_ticks: bool,
    /// The share of samples that are delayed by up to 100 µs.
    pub outliers: f64,
    /// What the clock multiplies net times by, at a moment in µs.
    pub slowness: fn(f64) -> f64,
    /// The cycles that a reading of the clock gains if it comes straight after a launch.
    pub overshoot_cycles: f64,
    pub pauses: Pauses,
}

/// What another process takes of the GPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pauses {
    /// Of our own work, give or take a tenth.
    pub every_us: f64,
    pub lasting_us: f64,
    pub count: usize,
}

pub(crate) const QUIET: Script = Script {
    kernels: [10.0, 10.0],
    cached_writes_us: [0.0; 2],
    noise: 0.01,
    tick_us: 0.032,
    between_ticks: false,
    outliers: 0.0,
    slowness: |_| 1.0,
    overshoot_cycles: 0.0,
    pauses: Pauses { every_us: 0.0, lasting_us: 0.0, count: 0 },
};

const SCRIPTS: [(&str, Script); 7] = [
    ("quiet", QUIET),
    ("drift", Script { slowness: |at| 1.0 + at * 1e-5, ..QUIET }),
    ("steps", Script { slowness: |at| if at % 2900.0 < 1900.0 { 1.0 } else { 1.05 }, ..QUIET }),
    ("outliers", Script { outliers: 0.1, ..QUIET }),
    ("coarse timer", Script { tick_us: 1.024, noise: 0.001, ..QUIET }),
    ("between ticks", Script { tick_us: 1.024, between_ticks: true, ..QUIET }),
    (
        "everything",
        Script {
            outliers: 0.05,
            tick_us: 0.5,
            slowness: |at| 1.0 + at * 1e-6 + (at / 5e3).floor() % 2.0 * 0.03,
            ..QUIET
        },
    ),
];

struct Scripted {
    script: Script,
    random: StdRng,
    now_us: f64,
    launched: Vec<Target>,
    has_just_launched: bool,
    until_pause_us: f64,
}

impl Scripted {
    fn new(script: Script, seed: u32) -> Self {
        let mut random = StdRng::seed_from_u64(!u64::from(seed));
        let now_us = random.random_range(0.0..3000.0);
        let until_pause_us = script.pauses.every_us * now_us / 3000.0;
        Self { script, now_us, random, launched: Vec::new(), has_just_launched: false, until_pause_us }
    }

    /// Does this much work, and gives the time that pauses added to it.
    fn work(&mut self, work_us: f64) -> f64 {
        let pauses = &mut self.script.pauses;
        let mut paused_us = 0.0;
        self.until_pause_us -= work_us;
        while self.until_pause_us < 0.0 && pauses.count > 0 {
            pauses.count -= 1;
            paused_us += pauses.lasting_us;
            self.until_pause_us += pauses.every_us * self.random.random_range(0.9..1.1);
        }
        self.now_us += work_us + paused_us;
        paused_us
    }

    fn span(&mut self, span: TimedSpan, cache: Cache) -> Micros {
        let Script { kernels, noise, tick_us, outliers, slowness, .. } = self.script;
        let net = match span.target {
            Target::Floor => 0.0,
            Target::Kernel(kernel) if cache == Cache::Rotate => {
                kernels[kernel] + self.script.cached_writes_us[kernel]
            }
            Target::Kernel(kernel) => kernels[kernel],
            Target::ReducedWork(kernel) => kernels[kernel] / 4.0,
        };
        let bell = (0..3).map(|_| self.random.random_range(-1.0..1.0)).sum::<f64>();
        let delay =
            if self.random.random_bool(outliers) { self.random.random_range(0.0..100.0) } else { 0.0 };
        let took = (FLOOR_US + net * slowness(self.now_us)) * f64::from(span.launches)
            + bell * noise * kernels[0]
            + delay;
        let took = took + self.work(took);
        self.work(OVERHEAD_US);
        self.launched.push(span.target);
        self.has_just_launched = true;
        let phase = self.random.random::<f64>();
        if self.script.between_ticks {
            return between_ticks(took, tick_us, phase);
        }
        Micros((took / tick_us + phase).floor() * tick_us)
    }
}

/// What the real stamps make of a span, at 1.41 GHz and 45 ns to a turn of their loop.
fn between_ticks(took_us: f64, tick_us: f64, phase: f64) -> Micros {
    let tick_ns = tick_us * 1e3;
    let now_ns = std::cell::Cell::new(phase * tick_ns);
    let read = || {
        let at_ns = now_ns.replace(now_ns.get() + 45.0);
        Reading { cycles: (at_ns * 1.41) as u32, ns: ((at_ns / tick_ns).floor() * tick_ns).round() as u64 }
    };
    let start_ns = wait_for_tick(read);
    now_ns.set(now_ns.get() + took_us * 1e3);
    Micros(time_of_arrival(read).saturating_sub(start_ns) as f64 / 1e3)
}

impl Timer for Scripted {
    fn time(&mut self, spans: &[TimedSpan], cache: Cache) -> Result<Vec<Micros>> {
        Ok(spans.iter().map(|&span| self.span(span, cache)).collect())
    }

    fn probe_clock(&mut self, duration: Micros) -> Result<ClockProbe> {
        let paused_us = self.work(duration.0).min(self.script.pauses.lasting_us);
        let timer_tick = Micros(self.script.tick_us);
        let tick = if self.script.between_ticks { Micros(QUIET.tick_us) } else { timer_tick };
        let gained =
            if std::mem::take(&mut self.has_just_launched) { self.script.overshoot_cycles } else { 0.0 };
        let mhz = 2000.0 / (self.script.slowness)(self.now_us) + gained / duration.0;
        Ok(ClockProbe { mhz, tick, timer_tick, longest_pause: timer_tick + Micros(paused_us) })
    }

    fn now(&self) -> Duration {
        Duration::from_secs_f64(self.now_us / 1e6)
    }

    fn interrupted(&self) -> bool {
        false
    }
}

pub(crate) fn settings(seed: u32) -> Settings {
    Settings { seed, max_time: Duration::from_millis(100), ..Settings::default() }
}

/// With every control run.
pub(crate) fn timing(script: Script, settings: &Settings) -> Timing {
    let cached_writes = Micros(15.0);
    let first = TimedCandidate {
        has_reduced_work: true,
        fits_cache: true,
        cached_writes,
        ..TimedCandidate::default()
    };
    let candidates = [first, TimedCandidate { kernel: 1, against: Some(0), ..first }];
    measure(&mut Scripted::new(script, settings.seed), &candidates, settings).unwrap()
}

fn run(script: Script, settings: Settings) -> (Ratio, Timing, Scripted) {
    let candidates = [
        TimedCandidate::default(),
        TimedCandidate { kernel: 1, against: Some(0), ..TimedCandidate::default() },
    ];
    let mut timer = Scripted::new(script, settings.seed);
    let timing = measure(&mut timer, &candidates, &settings).unwrap();
    let nets = timing.nets();
    (settings.rule(1).judge(&nets[0], &nets[1]), timing, timer)
}

const TRIALS: u32 = 200;

/// The share of trials in which `holds` is true of the ratio.
fn share(script: Script, ratio: f64, holds: impl Fn(&Ratio) -> bool) -> f64 {
    let script = Script { kernels: [script.kernels[0], script.kernels[0] * ratio], ..script };
    (0..TRIALS).filter(|&seed| holds(&run(script, settings(seed)).0)).count() as f64 / f64::from(TRIALS)
}

#[test]
fn intervals_hold_the_true_ratio_whenever_sampling_stops() {
    for (name, script) in SCRIPTS {
        // 1.01 lies on the margin, where sampling goes on the longest and looks the most often.
        for truth in [1.01, 0.5] {
            let held = share(script, truth, |seen| {
                seen.bounded.is_some_and(|(_, [low, high])| (low..=high).contains(&truth))
            });
            assert!(held >= 0.95, "{name}: {held} of the intervals hold {truth}");
        }
    }
}

#[test]
fn equal_kernels_are_seldom_told_apart() {
    for (name, script) in SCRIPTS {
        let wrong = share(script, 1.0, |seen| matches!(seen.verdict, Verdict::Faster | Verdict::Slower));
        assert!(wrong <= 0.01, "{name}: {wrong} were called different");
    }
    assert!(share(QUIET, 1.0, |seen| seen.verdict == Verdict::Same) >= 0.95);
}

#[test]
fn kernels_of_a_microsecond_are_the_same_only_if_they_are_within_the_margin() {
    // 20 ns of noise, as on an H100.
    let short = Script { kernels: [1.0; 2], noise: 0.02, ..QUIET };
    let same = |ratio| share(short, ratio, |seen| seen.verdict == Verdict::Same);
    assert!(same(1.003) >= 0.99, "{}", same(1.003));
    assert!(same(1.02) <= 0.01, "{}", same(1.02));
}

#[test]
fn a_pair_that_is_nearly_shown_to_be_the_same_gets_more_time() {
    // 100 ns of noise, as when 2 MiB rotate.
    let short = Script { kernels: [1.8; 2], noise: 0.055, ..QUIET };
    let runs = Vec::from_iter((0..20).map(|seed| run(short, settings(seed))));
    let longest = runs.iter().map(|(_, timing, _)| timing.wall.as_millis()).max().unwrap();
    assert!(runs.iter().all(|(ratio, ..)| ratio.verdict == Verdict::Same));
    assert!((135..535).contains(&longest), "{longest} ms");
}

#[test]
fn a_two_percent_difference_is_found() {
    for (name, script) in SCRIPTS {
        let found = share(script, 1.02, |seen| seen.verdict == Verdict::Slower);
        assert!(found >= 0.95, "{name}: {found} were found");
    }
}

#[test]
fn a_gate_samples_until_its_threshold_is_outside_the_interval() {
    for seed in 0..20 {
        let (ratio, ..) = run(
            Script { kernels: [10.0, 10.26], ..QUIET },
            Settings { threshold: Some(1.02), ..settings(seed) },
        );
        assert!(ratio.bounded.unwrap().1[0] > 1.02, "{ratio:?}");
    }
}

#[test]
fn a_seed_repeats_the_order() {
    let order = |seed| run(Script { noise: 0.0, ..QUIET }, settings(seed)).2.launched;
    assert_eq!(order(7), order(7));
    assert_ne!(order(7), order(8));
}

#[test]
fn hopeless_noise_ends_unclear_at_the_time_limit() {
    let (ratio, timing, _) = run(Script { noise: 0.3, ..QUIET }, settings(1));
    assert_eq!(ratio.verdict, Verdict::Unclear);
    assert!((100..135).contains(&timing.wall.as_millis()), "{:?}", timing.wall);
}

#[test]
fn sampling_waits_for_a_clock_that_is_still_rising() {
    let rising = Script { slowness: |at| (3.0 - at / 8000.0).max(1.0), ..QUIET };
    let net = run(rising, settings(1)).1.nets()[0].time();
    assert!((net.0 - 10.0).abs() < 0.15, "{net}");
}

#[test]
fn kernels_at_the_floor_have_no_ratio() {
    let (ratio, ..) = run(Script { kernels: [0.0, 0.0], ..QUIET }, settings(1));
    assert!(ratio.bounded.is_none() && ratio.verdict == Verdict::Unclear, "{ratio:?}");
}

#[test]
fn controls_give_the_net_time_of_one_launch() {
    let candidate = TimedCandidate { has_reduced_work: true, repeatable: true, ..TimedCandidate::default() };
    let timing =
        measure(&mut Scripted::new(Script { kernels: [2.0, 0.0], ..QUIET }, 1), &[candidate], &settings(1))
            .unwrap();
    let KernelTiming { reduced_work, batched, other_cache, .. } = timing.kernels[0];
    assert!(
        (reduced_work.unwrap().0 - 0.5).abs() < 0.05 && (batched.unwrap().0 - 2.0).abs() < 0.01,
        "{timing:?}"
    );
    assert_eq!(other_cache, None);
}
