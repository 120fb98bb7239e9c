//! Whether the GPU itself held still.

use super::Case;
use crate::measure::{TELLING_PAUSE, Timing};
use crate::results::{Finding, FindingCode};

const CLOCK_SWING: f64 = 0.03;

pub(super) fn is_shared(timing: &Timing) -> bool {
    timing.longest_pause > TELLING_PAUSE
}

pub(super) fn findings(case: &Case) -> Vec<Finding> {
    let Some(timing) = &case.outcome.timing else { return Vec::new() };
    let mut findings = Vec::new();
    if is_shared(timing) {
        let message = format!(
            "Something else is using the GPU: it was taken away for {} at a stretch. `warpwatch doctor` lists its users.",
            timing.longest_pause
        );
        findings.push(Finding::general(FindingCode::Noisy, message));
    }
    let readings = || timing.clock.iter().map(|reading| reading.mhz);
    let (lowest, highest) = (readings().fold(f64::MAX, f64::min), readings().fold(0.0, f64::max));
    if highest > lowest * (1.0 + CLOCK_SWING) {
        let message = format!(
            "The SM clock moved between {lowest:.0} and {highest:.0} MHz. The kernels were interleaved, so their ratio \
             suffers less than their times do. Check the card's power and temperature."
        );
        findings.push(Finding::general(FindingCode::Throttled, message));
    }
    findings
}
