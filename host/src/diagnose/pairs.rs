//! The verdict on a pair, and what was seen that could explain it.

use super::{Case, Seen, clock};
use crate::code;
use crate::results::{Cache, Check, Counters, Finding, FindingCode, Pair, Verdict};
use crate::units::{Bytes, Micros};

/// Another process's time slices fall inside too many launches of a kernel that is longer than this.
const SAFE_WHEN_SHARED: Micros = Micros(100.0);
const MOST_REASONS: usize = 5;

pub(super) fn judge(case: &Case, baseline: &Seen, candidate: &Seen, findings: &[Finding]) -> Pair {
    let mut pair = Pair {
        baseline: baseline.subject.name.to_owned(),
        candidate: candidate.subject.name.to_owned(),
        ratio: None,
        interval: None,
        verdict: Verdict::Invalid,
        reasons: [baseline, candidate].into_iter().filter_map(|side| disqualified(side, findings)).collect(),
        regression: false,
        code_diff: None,
    };
    if !pair.reasons.is_empty() {
        return pair;
    }
    pair.verdict = Verdict::Unclear;
    let (Some(timing), Some(a), Some(b)) = (&case.outcome.timing, &baseline.net, &candidate.net) else {
        pair.reasons.push("nothing was timed".into());
        return pair;
    };
    let ratio = case.settings.rule(timing.pairs).judge(a, b);
    (pair.ratio, pair.interval) = ratio.bounded.unzip();
    if clock::is_shared(timing) && (a.time() > SAFE_WHEN_SHARED || b.time() > SAFE_WHEN_SHARED) {
        pair.reasons.push("another process's work falls inside launches as long as these".into());
        return pair;
    }
    pair.verdict = ratio.verdict;
    pair.regression =
        case.settings.threshold.zip(pair.interval).is_some_and(|(threshold, [low, _])| low > threshold);
    pair.reasons = match ratio.verdict {
        Verdict::Faster | Verdict::Slower => differences(case, baseline, candidate, findings),
        _ if ratio.bounded.is_none() => {
            vec![format!("{} can't be told from an empty kernel; give it more work", pair.baseline)]
        }
        Verdict::Unclear if ratio.settled => {
            vec!["the difference is too small for the timer to place it within the margin or beyond".into()]
        }
        Verdict::Unclear => {
            vec!["the interval was still too wide when sampling stopped; raise --max-time or --margin".into()]
        }
        _ => same_code(baseline, candidate)
            .then(|| "the machine code is identical".into())
            .into_iter()
            .collect(),
    };
    pair
}

fn has(side: &Seen, code: FindingCode, findings: &[Finding]) -> bool {
    findings
        .iter()
        .any(|finding| finding.code == code && finding.kernel.as_deref() == Some(side.subject.name))
}

fn disqualified(side: &Seen, findings: &[Finding]) -> Option<String> {
    let why = match side.kernel.check {
        Check::Failed if side.kernel.refused => "can't launch",
        Check::Failed => "failed",
        _ if has(side, FindingCode::DeadCode, findings) => "is dead code",
        Check::Mismatch => "gave wrong output",
        Check::Ok | Check::Unchecked => return None,
    };
    Some(format!("{} {why}", side.subject.name))
}

fn same_code(a: &Seen, b: &Seen) -> bool {
    let fingerprint = |side: &Seen| side.kernel.code.as_ref()?.fingerprint.clone();
    fingerprint(a).is_some() && fingerprint(a) == fingerprint(b)
}

/// What differs, the weightiest first. The weights only set the order.
fn differences(case: &Case, a: &Seen, b: &Seen, findings: &[Finding]) -> Vec<String> {
    let mut seen: Vec<(f64, String)> = Vec::new();
    if let Some((a, b)) = a.kernel.code.as_ref().zip(b.kernel.code.as_ref()) {
        seen.extend(
            code::differences(a, b).into_iter().map(|difference| (difference.weight, difference.text)),
        );
    }
    if let Some((a, b)) = a.kernel.occupancy.as_ref().zip(b.kernel.occupancy.as_ref()) {
        let text = format!("resident warps on an SM: {} → {}", a.warps_per_sm, b.warps_per_sm);
        seen.push((1.2 * gap(a.warps_per_sm.into(), b.warps_per_sm.into()), text));
        let text = format!("resident blocks on an SM: {} → {}", a.blocks_per_sm, b.blocks_per_sm);
        seen.push((0.5 * gap(a.blocks_per_sm.into(), b.blocks_per_sm.into()), text));
    }
    if let Some((a, b)) = a.subject.plan.zip(b.subject.plan).map(|(a, b)| (&a.launch, &b.launch)) {
        if (a.grid, a.block) != (b.grid, b.block) {
            let text =
                format!("launch: {} blocks of {} threads → {} of {}", a.grid, a.block, b.grid, b.block);
            seen.push((0.2 + 0.4 * gap(a.grid.count() as f64, b.grid.count() as f64), text));
        }
        if (&a.args, &a.symbols) != (&b.args, &b.symbols) {
            seen.push((0.3, "the kernels are given different arguments".into()));
        }
    }
    for (code, what) in [
        (FindingCode::PartialWave, "leaves much of the chip idle"),
        (FindingCode::DebugBuild, "is a debug build"),
    ] {
        if let [only] = [a, b].into_iter().filter(|side| has(side, code, findings)).collect::<Vec<_>>()[..] {
            seen.push((0.95, format!("only {} {what}", only.subject.name)));
        }
    }
    seen.extend(cache_control(case, a, b));
    seen.extend(
        a.kernel
            .counters
            .as_ref()
            .zip(b.kernel.counters.as_ref())
            .into_iter()
            .flat_map(|(a, b)| counted(a, b)),
    );
    let weightiest = seen.iter().fold(0.0, |most, &(weight, _)| weight.max(most));
    seen.retain(|&(weight, _)| weight > weightiest / 20.0);
    seen.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut reasons: Vec<_> = seen.into_iter().take(MOST_REASONS).map(|(_, text)| text).collect();
    if reasons.is_empty() {
        let looked = if a.kernel.code.is_some() {
            "no difference was seen in the code or the launch"
        } else {
            "the code couldn't be seen"
        };
        reasons.push(format!("the cause was not found: {looked}"));
    } else if same_code(a, b) {
        reasons.push("the machine code is identical".into());
    }
    reasons
}

/// How far apart two amounts are, from 0 to 1.
fn gap(a: f64, b: f64) -> f64 {
    if a == b { 0.0 } else { (a - b).abs() / a.max(b) }
}

/// A difference that goes away in the other cache state comes from how the kernels use memory.
fn cache_control(case: &Case, a: &Seen, b: &Seen) -> Option<(f64, String)> {
    let (measured, control) =
        (b.kernel.net_us? - a.kernel.net_us?, b.kernel.other_cache_net_us? - a.kernel.other_cache_net_us?);
    let other = if case.settings.cache == Cache::Cold { Cache::Warm } else { Cache::Cold };
    let is_telling = measured.0.abs() > 0.5 && control / measured < 0.25;
    is_telling.then(|| (0.9, format!("the difference of {measured} becomes {control} with a {other} cache")))
}

fn counted(a: &Counters, b: &Counters) -> Vec<(f64, String)> {
    let mut seen = Vec::new();
    // `least` is the smallest amount that could matter.
    let mut figure = |name: &str, [a, b]: [Option<f64>; 2], least: f64, show: &dyn Fn(f64) -> String| {
        if let Some((a, b)) = a.zip(b).filter(|&(a, b)| gap(a, b) > 0.2 && a.max(b) >= least) {
            seen.push((gap(a, b), format!("counted {name}: {} → {}", show(a), show(b))));
        }
    };
    let traffic = |side: &Counters| Some((side.dram_read_bytes?.0 + side.dram_written_bytes?.0) as f64);
    figure("bank conflicts", [a, b].map(|side| side.bank_conflicts), 1e4, &|count| count.to_string());
    figure("DRAM traffic", [a, b].map(traffic), 1e6, &|bytes| Bytes(bytes as u64).to_string());
    figure("occupancy", [a, b].map(|side| side.achieved_occupancy_percent), 0.0, &|percent| {
        format!("{percent:.0}%")
    });
    let longest: indexmap::IndexSet<_> =
        [a, b].into_iter().filter_map(|side| side.stall_cycles.keys().next()).collect();
    for reason in longest {
        let cycles = [a, b].map(|side| side.stall_cycles.get(reason).copied().or(Some(0.0)));
        figure(&format!("stall cycles an instruction on {reason}"), cycles, 1.0, &|cycles| {
            format!("{cycles:.1}")
        });
    }
    seen
}
