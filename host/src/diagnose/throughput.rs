//! The stated work over a kernel's time, against the GPU's peaks.

use super::{Case, Subject};
use crate::base::units::Micros;
use crate::results::{Peaks, Throughput};

pub(super) fn bandwidth(case: &Case, net: Micros) -> Option<Throughput> {
    Some(of(case.comparison.bytes?, net, peaks(case).map(|peaks| peaks.copy_gb_per_s)))
}

pub(super) fn arithmetic(case: &Case, _subject: &Subject, net: Micros) -> Option<Throughput> {
    Some(of(case.comparison.flops?, net, peaks(case).map(|peaks| peaks.fp32_gflop_per_s)))
}

fn peaks(case: &Case) -> Option<Peaks> {
    case.device?.peaks
}

fn of(work: f64, net: Micros, peak: Option<f64>) -> Throughput {
    let giga_per_s = work / net.0 / 1e3;
    Throughput { giga_per_s, share_of_peak: peak.map(|peak| giga_per_s / peak) }
}
