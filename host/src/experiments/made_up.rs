//! Results that no GPU gave, for testing what the answers make of them.

use crate::base::units::Micros;
use crate::results::{Cause, CauseCode, Check, Comparison, Evidence, Kernel, Pair, Verdict, Whole};

/// Kernels with these net times, each judged against the first.
pub(super) fn timed(kernels: &[(&str, f64)]) -> Comparison {
    let (baseline, baseline_us) = kernels[0];
    let kernel = |&(name, net_us): &(&str, f64)| Kernel {
        name: name.into(),
        net_us: Some(Micros(net_us)),
        time_us: Some(Micros(net_us + 1.5)),
        check: Check::Ok,
        ..Kernel::default()
    };
    let pair = |&(candidate, net_us): &(&str, f64)| Pair {
        ratio: Some(net_us / baseline_us),
        verdict: match net_us / baseline_us {
            ..0.99 => Verdict::Faster,
            1.01.. => Verdict::Slower,
            _ => Verdict::Same,
        },
        ..Pair::new(baseline, candidate)
    };
    Comparison {
        floor_us: Some(Micros(1.5)),
        kernels: kernels.iter().map(kernel).collect(),
        pairs: kernels[1..].iter().map(pair).collect(),
        ..Comparison::default()
    }
}

/// Gives a pair one cause, and leaves the rest unexplained.
pub(super) fn blame(pair: &mut Pair, code: CauseCode, share: f64, name: &str) {
    let cause =
        Cause { share: Some(share), evidence: Evidence::WhatIf, ..Cause::new(code, &pair.candidate, name) };
    pair.causes = vec![cause.worded(Whole::Gap)];
    pair.unexplained = Some(1.0 - share);
}
