//! Rotation: launches back to back over copies of the buffers, as in a program that streams through its data.
//!
//! A cold launch finds L2 clean and leaves it dirty, so it is spared some of its writes. After a lead-in of launches
//! on other copies, it finds as many dirty lines as it leaves.

use super::controls::LONG;
use super::{Settings, TimedCandidate, Timer, Timing, sampling, targets};
use crate::base::error::Result;
use crate::base::units::{Bytes, Micros};
use crate::results::Cache;

/// Each is a node in every sample's graph.
const MOST_COPIES: u64 = 16;
/// The stand-in alone reads up to 0.6 µs low on an H100, which is lost in a kernel longer than this. Copies would
/// multiply such a kernel's time.
const LONGEST_ON_COPIES: Micros = Micros(250.0);
/// Writes that take less than this, or than this share of a kernel's time, get no control run.
const LEAST_WRITES: Micros = Micros(0.25);
const LEAST_SHARE: f64 = 0.05;
const CONTROL_ROUNDS: usize = 10;

/// The sizes of the buffers that a candidate is given, and of those among them that it writes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    pub given: Bytes,
    pub written: Bytes,
    /// It may also touch memory that wasn't named.
    pub is_partial: bool,
}

impl Traffic {
    /// A candidate whose buffers aren't known is taken for a copy.
    pub fn written_share(self) -> f64 {
        match self.given.0 {
            0 if self.is_partial => 0.5,
            given => self.written.0 as f64 / given.max(1) as f64,
        }
    }

    /// Zero where the bus's rate isn't known.
    pub fn cached_writes(self, l2: Bytes, bus_gb_per_s: f64) -> Micros {
        let held = self.written.0.min(l2.0) as f64;
        Micros(if bus_gb_per_s > 0.0 { held / bus_gb_per_s / 1e3 } else { 0.0 })
    }
}

/// What runs before each of a candidate's timed launches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LeadIn {
    /// It is launched once on each.
    pub copies: usize,
    /// The copies don't overflow L2, so a helper kernel that writes as large a share of its bytes goes first.
    pub has_stand_in: bool,
}

impl LeadIn {
    pub const STAND_IN_ALONE: Self = Self { copies: 0, has_stand_in: true };

    /// `launch` is about what one launch takes.
    pub fn new(traffic: Traffic, l2: Bytes, launch: Micros) -> Self {
        if traffic.given.0 == 0 || launch > LONGEST_ON_COPIES {
            return Self::STAND_IN_ALONE;
        }
        // On an H100, going through L2 only once reads up to 2% low.
        let needed = (l2.0 * 3 / 2).div_ceil(traffic.given.0).max(1);
        Self { copies: needed.min(MOST_COPIES) as usize, has_stand_in: needed > MOST_COPIES }
    }
}

/// A few rotating rounds after a cold run. None if no kernel's writes could matter.
pub(super) fn control(
    timer: &mut impl Timer,
    candidates: &[TimedCandidate],
    timing: &Timing,
    settings: &Settings,
) -> Result<Option<Timing>> {
    let nets = Vec::from_iter(timing.nets().iter().map(|net| net.time()));
    let chosen = worth_rotating(candidates, &nets);
    // So few samples can't be cleared of another process's pauses.
    if settings.cache != Cache::Cold || chosen.is_empty() || timing.is_shared() {
        return Ok(None);
    }
    let settings = Settings { cache: Cache::Rotate, ..*settings };
    let control = sampling::sample_rounds(timer, &chosen, &targets(&chosen), CONTROL_ROUNDS, &settings)?;
    Ok(Some(control))
}

fn worth_rotating(candidates: &[TimedCandidate], nets: &[Micros]) -> Vec<TimedCandidate> {
    let all = || candidates.iter().zip(nets);
    let writers = all().filter(|(each, net)| each.cached_writes.0 > LEAST_WRITES.0.max(net.0 * LEAST_SHARE));
    let writers = Vec::from_iter(writers.map(|(writer, _)| writer));
    let is_concerned = |each: &TimedCandidate| {
        writers.iter().any(|writer| {
            [Some(each.kernel), each.against].contains(&Some(writer.kernel))
                || writer.against == Some(each.kernel)
        })
    };
    all().filter(|(each, net)| **net < LONG && is_concerned(each)).map(|(each, _)| *each).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const L2: Bytes = Bytes(50 << 20);

    #[test]
    fn copies_overflow_l2_or_a_stand_in_does() {
        let lead_in = |mib: u64| {
            let LeadIn { copies, has_stand_in } = LeadIn::new(
                Traffic { given: Bytes(mib << 20), written: Bytes(0), ..Traffic::default() },
                L2,
                Micros(20.0),
            );
            (copies, has_stand_in)
        };
        assert_eq!(
            [4096, 32, 8, 2, 0].map(lead_in),
            [(1, false), (3, false), (10, false), (16, true), (0, true)]
        );
        let small = Traffic { given: Bytes(1 << 20), ..Traffic::default() };
        assert_eq!(LeadIn::new(small, L2, Micros(675e3)), LeadIn::STAND_IN_ALONE);
    }

    #[test]
    fn only_writers_and_their_short_partners_are_rotated() {
        let chosen = |all: &[(Option<usize>, f64, f64)]| {
            let candidate = |(kernel, &(against, writes_us, _)): (usize, &(_, f64, f64))| TimedCandidate {
                kernel,
                against,
                cached_writes: Micros(writes_us),
                ..TimedCandidate::default()
            };
            let candidates = Vec::from_iter(all.iter().enumerate().map(candidate));
            let nets = Vec::from_iter(all.iter().map(|&(.., net_us)| Micros(net_us)));
            Vec::from_iter(worth_rotating(&candidates, &nets).iter().map(|each| each.kernel))
        };
        assert_eq!(chosen(&[(None, 15.0, 700.0), (None, 0.1, 0.5)]), [0; 0]);
        assert_eq!(chosen(&[(None, 0.0, 30.0), (Some(0), 10.0, 18.0), (Some(0), 0.0, 20.0)]), [0, 1]);
        assert_eq!(chosen(&[(None, 10.0, 18.0), (Some(0), 10.0, 900.0), (Some(0), 10.0, 9e3)]), [0, 1]);
    }
}
