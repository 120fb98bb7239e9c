//! What was seen to differ between two kernels, the likeliest cause first. Measured causes replace these.

use super::pairs::{has, same_code};
use super::{Case, Seen};
use crate::code::{self, Difference};
use crate::results::{Finding, FindingCode};

const MOST_REASONS: usize = 5;

pub(super) fn ranked(case: &Case, a: &Seen, b: &Seen, findings: &[Finding]) -> Vec<String> {
    let mut seen = in_launch(a, b, findings);
    seen.extend(
        a.kernel
            .code
            .as_ref()
            .zip(b.kernel.code.as_ref())
            .into_iter()
            .flat_map(|(a, b)| code::differences(a, b)),
    );
    seen.extend(cache_control(case, a, b));
    // A cost that the faster kernel bears can't be why it is faster.
    let b_is_slower = b.kernel.net_us > a.kernel.net_us;
    for difference in seen.iter_mut().filter(|difference| difference.burdens_b == Some(!b_is_slower)) {
        difference.weight /= 5.0;
    }
    seen.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let least = seen.first().map_or(0.0, |weightiest| weightiest.weight / 20.0);
    let is_explained =
        seen.iter().any(|difference| difference.weight > least && difference.burdens_b != Some(!b_is_slower));
    let notable = seen.into_iter().filter(|difference| difference.weight > least);
    let mut reasons: Vec<_> = notable.take(MOST_REASONS).map(|difference| difference.text).collect();
    if reasons.is_empty() {
        let looked = if a.kernel.code.is_some() {
            "no difference was seen in the code or the launch"
        } else {
            "the code couldn't be seen"
        };
        reasons.push(format!("the cause was not found: {looked}"));
    } else if !is_explained {
        reasons.insert(0, "the cause was not found, as what follows would favour the slower kernel".into());
    } else if same_code(a, b) {
        reasons.push("the machine code is identical".into());
    }
    reasons
}

/// How far apart two amounts are, from 0 to 1.
fn gap(a: f64, b: f64) -> f64 {
    if a == b { 0.0 } else { (a - b).abs() / a.max(b) }
}

fn in_launch(a: &Seen, b: &Seen, findings: &[Finding]) -> Vec<Difference> {
    let mut seen = Vec::new();
    let mut add = |weight, burdens_b, text| seen.push(Difference { text, weight, burdens_b });
    if let Some((a, b)) = a.kernel.occupancy.as_ref().zip(b.kernel.occupancy.as_ref()) {
        let resident = [
            ("warps", 1.2, a.warps_per_sm, b.warps_per_sm),
            ("blocks", 0.5, a.blocks_per_sm, b.blocks_per_sm),
        ];
        for (what, weight, a, b) in resident {
            add(
                weight * gap(a.into(), b.into()),
                Some(b < a),
                format!("resident {what} on an SM: {a} → {b}"),
            );
        }
    }
    if let Some((a, b)) = a.outcome.main_launch().zip(b.outcome.main_launch())
        && (a.grid, a.block) != (b.grid, b.block)
    {
        let text = format!("grid and block: {} of {} → {} of {}", a.grid, a.block, b.grid, b.block);
        add(0.2 + 0.4 * gap(a.grid.count() as f64, b.grid.count() as f64), None, text);
    }
    if let Some((a, b)) = a.subject.work.only_launch().zip(b.subject.work.only_launch())
        && (&a.args, &a.symbols) != (&b.args, &b.symbols)
    {
        add(0.3, None, "the kernels are given different arguments".into());
    }
    for (code, what) in [
        (FindingCode::PartialWave, "leaves much of the chip idle"),
        (FindingCode::DebugBuild, "is a debug build"),
    ] {
        let in_b = has(b, code, findings);
        if has(a, code, findings) != in_b {
            add(0.95, Some(in_b), format!("only {} {what}", if in_b { b } else { a }.subject.name));
        }
    }
    seen
}

/// A difference that goes away in the other cache state comes from how the kernels use memory.
fn cache_control(case: &Case, a: &Seen, b: &Seen) -> Option<Difference> {
    let (measured, control) =
        (b.kernel.net_us? - a.kernel.net_us?, b.kernel.other_cache_net_us? - a.kernel.other_cache_net_us?);
    let other = case.settings.cache.other();
    let text = format!("the difference of {measured} becomes {control} with a {other} cache");
    (measured.0.abs() > 0.5 && control / measured < 0.25).then_some(Difference {
        text,
        weight: 0.9,
        burdens_b: None,
    })
}
