//! Tests the timer on the user's own card, with kernels whose true times are known.

use serde::Serialize;

use crate::base::builtin;
use crate::base::element::Element;
use crate::base::error::{Error, Result};
use crate::base::module::ModuleId;
use crate::base::progress::Progress;
use crate::base::units::{Dim3, Micros};
use crate::plan::build::{self, address, number};
use crate::plan::{Candidate, Comparison, Fill};
use crate::results::{self, Verdict};
use crate::session::Session;

const KNOWN_US: [f64; 7] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0];
const KNOWN_REPEATS: usize = 11;
/// Each is compared with itself [`REPEATS`] times as a light kernel, and as often as a memory-bound one.
const SELF_US: [f64; 10] = [2.0, 3.0, 5.0, 8.0, 13.0, 20.0, 35.0, 60.0, 110.0, 200.0];
const REPEATS: usize = 25;
const DIFFERENCES: usize = 200;
pub(crate) const STEPS: usize = KNOWN_US.len() * KNOWN_REPEATS + 2 * SELF_US.len() * REPEATS + DIFFERENCES;

#[derive(Serialize)]
pub(crate) struct Calibration {
    pub known: Vec<Known>,
    pub against_itself: Vec<Series>,
    /// A true difference of 2% at 20 µs.
    pub two_percent: Series,
}

/// A kernel that spins for a number of cycles.
#[derive(Serialize)]
pub(crate) struct Known {
    /// Its cycles over the clock that was measured beside it.
    pub true_us: Micros,
    pub time_us: Micros,
    pub net_us: Micros,
}

impl Known {
    fn error(&self) -> Micros {
        self.net_us - self.true_us
    }
}

/// One comparison, repeated with other seeds.
#[derive(Default, Serialize)]
pub(crate) struct Series {
    pub kernel: String,
    /// The baseline's mean.
    pub net_us: Micros,
    pub comparisons: usize,
    pub same: usize,
    pub faster: usize,
    pub slower: usize,
    pub median_wall_s: f64,
    pub longest_wall_s: f64,
}

/// One target, and how the card did.
#[derive(Serialize)]
pub(crate) struct Target {
    pub check: &'static str,
    pub target: &'static str,
    pub measured: String,
    pub met: bool,
}

struct Calibrator<'a> {
    session: &'a mut Session,
    progress: &'a dyn Progress,
    module: ModuleId,
    mhz: f64,
}

pub(crate) fn calibrate(
    session: &mut Session,
    mhz: f64,
    copy_gb_per_s: f64,
    progress: &dyn Progress,
) -> Result<Calibration> {
    let module = session.code.add_unread(builtin::timing());
    let mut calibrator = Calibrator { session, progress, module, mhz };
    let known = KNOWN_US.iter().map(|&duration| calibrator.known(Micros(duration))).collect::<Result<_>>()?;
    let mut against_itself = Vec::new();
    for duration in SELF_US.map(Micros) {
        against_itself.push(calibrator.repeat(&calibrator.spins([duration; 2]), REPEATS)?);
        against_itself.push(calibrator.repeat(&calibrator.copies(duration, copy_gb_per_s), REPEATS)?);
    }
    let two_percent = calibrator.repeat(&calibrator.spins([20.0, 20.4].map(Micros)), DIFFERENCES)?;
    Ok(Calibration { known, against_itself, two_percent })
}

impl Calibrator<'_> {
    fn cycles(&self, duration: Micros) -> u32 {
        (duration.0 * self.mhz).round() as u32
    }

    fn spins<const COUNT: usize>(&self, durations: [Micros; COUNT]) -> Comparison {
        let spin = |(name, duration): (&str, Micros)| {
            build::kernel(
                name,
                build::launch(
                    self.module,
                    "spin",
                    Dim3::x(1),
                    Dim3::x(32),
                    vec![number(self.cycles(duration))],
                ),
            )
        };
        build::comparison("light", Vec::new(), ["a", "b"].into_iter().zip(durations).map(spin))
    }

    /// Two copies of a kernel that moves memory for about this long.
    fn copies(&self, duration: Micros, copy_gb_per_s: f64) -> Comparison {
        const BLOCK: u32 = 256;
        let blocks = (duration.0 * copy_gb_per_s * 1e3 / f64::from(2 * 16 * BLOCK)).ceil() as u32;
        let floats = u64::from(blocks) * u64::from(4 * BLOCK);
        let from = build::input("from", Element::F32, floats, Fill::Random { low: 0.0, high: 1.0 });
        let launch = build::launch(
            self.module,
            "copy_vectors",
            Dim3::x(blocks),
            Dim3::x(BLOCK),
            vec![address("from"), address("to")],
        );
        let copy = |name| -> Candidate { build::kernel(name, launch.clone()) };
        build::comparison(
            "memory-bound",
            vec![from, build::output("to", Element::F32, floats)],
            ["a", "b"].map(copy),
        )
    }

    /// The results, and the baseline's raw and net time.
    fn examine(&mut self, comparison: &Comparison) -> Result<(results::Comparison, Micros, Micros)> {
        self.session.options.settings.seed = self.session.options.settings.seed.wrapping_add(1);
        let seen = self.session.examine(comparison)?;
        self.progress.advance();
        let why =
            || Error::gpu(seen.findings.first().map(|finding| finding.message.clone()).unwrap_or_default());
        let (time, net) = seen.kernels[0].time_us.zip(seen.kernels[0].net_us).ok_or_else(why)?;
        Ok((seen, time, net))
    }

    /// The measurement with the median error, so that what shows is the timer's bias rather than its noise or a
    /// stray reading of the clock.
    fn known(&mut self, duration: Micros) -> Result<Known> {
        let mut all = Vec::new();
        for _ in 0..KNOWN_REPEATS {
            let (seen, time_us, net_us) = self.examine(&self.spins([duration]))?;
            let mhz = seen.sm_clock.first().map_or(self.mhz, |longest_reading| longest_reading.mhz);
            all.push(Known { true_us: Micros(f64::from(self.cycles(duration)) / mhz), time_us, net_us });
        }
        all.sort_by(|a, b| a.error().0.total_cmp(&b.error().0));
        Ok(all.swap_remove(KNOWN_REPEATS / 2))
    }

    fn repeat(&mut self, comparison: &Comparison, comparisons: usize) -> Result<Series> {
        let all = (0..comparisons).map(|_| self.examine(comparison)).collect::<Result<Vec<_>>>()?;
        let called = |verdict| all.iter().filter(|(seen, ..)| seen.pairs[0].verdict == verdict).count();
        let mut walls: Vec<_> = all.iter().filter_map(|(seen, ..)| seen.wall_s).collect();
        walls.sort_by(f64::total_cmp);
        Ok(Series {
            kernel: comparison.name.clone(),
            net_us: Micros(all.iter().map(|(.., net)| net.0).sum::<f64>() / comparisons as f64),
            comparisons,
            same: called(Verdict::Same),
            faster: called(Verdict::Faster),
            slower: called(Verdict::Slower),
            median_wall_s: walls[walls.len() / 2],
            longest_wall_s: walls[walls.len() - 1],
        })
    }
}

impl Calibration {
    pub fn targets(&self) -> Vec<Target> {
        let error = |known: &Known| known.error().0.abs();
        let sum = |count: fn(&Series) -> usize| self.against_itself.iter().map(count).sum::<usize>();
        let all = sum(|each| each.comparisons);
        let same = sum(|each| each.same);
        let different = sum(|each| each.faster + each.slower);
        let Series { slower: found, comparisons: tried, .. } = self.two_percent;
        vec![
            Target {
                check: "kernels of known duration, 1 to 100 µs",
                target: "within 0.05 µs or 0.1%",
                measured: format!(
                    "largest error {}",
                    Micros(self.known.iter().map(error).fold(0.0, f64::max))
                ),
                met: self.known.iter().all(|known| error(known) <= (0.001 * known.true_us.0).max(0.05)),
            },
            Target {
                check: "a kernel against itself, 2 to 200 µs",
                target: "at most 1% different, at least 95% same",
                measured: format!("{different} different, {same} same, of {all}"),
                met: different * 100 <= all && same * 100 >= all * 95,
            },
            Target {
                check: "a true 2% difference at 20 µs",
                target: "at least 95% found",
                measured: format!("{found} of {tried} found"),
                met: found * 100 >= tried * 95,
            },
        ]
    }
}
