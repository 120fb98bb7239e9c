//! What was seen to differ between two kernels, the likeliest cause first. Measured causes replace these.

use super::{Case, Seen};
use crate::base::units::Micros;
use crate::code::{self, Difference};
use crate::results::{Finding, FindingCode};

const MOST_REASONS: usize = 5;
/// A difference that favours the slower kernel keeps this share of its weight.
const WRONG_WAY: f64 = 0.2;
/// One that has less than this share of the first's weight isn't listed.
const NEGLIGIBLE: f64 = 0.05;

// The weights only order the list. They are on the scale of `code::differences`, where 1 is a likely cause.
const RESIDENT_WARPS: f64 = 1.2;
const RESIDENT_BLOCKS: f64 = 0.5;
const LAUNCH_SHAPE: f64 = 0.2;
const BLOCK_COUNT: f64 = 0.4;
const ARGUMENTS: f64 = 0.3;
const OWN_FINDING: f64 = 0.95;
const CACHE_STATE: f64 = 0.9;

/// A smaller gap is lost in the error of a short control run.
const LEAST_GAP: Micros = Micros(0.5);
/// A gap that shrinks to this share of itself has gone.
const GONE: f64 = 0.25;

pub(super) fn ranked(case: &Case, a: &Seen, b: &Seen, findings: &[Finding]) -> Vec<String> {
    let mut seen = in_launch(a, b, findings);
    if let Some((a, b)) = a.kernel.code.as_ref().zip(b.kernel.code.as_ref()) {
        seen.extend(code::differences(a, b));
    }
    seen.extend(cache_control(case, a, b));
    // A cost that the faster kernel bears can't be why it is faster.
    let b_is_slower = b.kernel.gpu_net_us() > a.kernel.gpu_net_us();
    for difference in seen.iter_mut().filter(|difference| difference.burdens_b == Some(!b_is_slower)) {
        difference.weight *= WRONG_WAY;
    }
    seen.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let least = seen.first().map_or(0.0, |weightiest| weightiest.weight * NEGLIGIBLE);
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
            ("warps", RESIDENT_WARPS, a.warps_per_sm, b.warps_per_sm),
            ("blocks", RESIDENT_BLOCKS, a.blocks_per_sm, b.blocks_per_sm),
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
        add(LAUNCH_SHAPE + BLOCK_COUNT * gap(a.grid.count() as f64, b.grid.count() as f64), None, text);
    }
    if let Some((a, b)) = a.subject.work.only_launch().zip(b.subject.work.only_launch())
        && (&a.args, &a.symbols) != (&b.args, &b.symbols)
    {
        add(ARGUMENTS, None, "the kernels are given different arguments".into());
    }
    for (code, what) in [
        (FindingCode::PartialWave, "leaves much of the chip idle"),
        (FindingCode::DebugBuild, "is a debug build"),
    ] {
        let in_b = has(b, code, findings);
        if has(a, code, findings) != in_b {
            add(OWN_FINDING, Some(in_b), format!("only {} {what}", if in_b { b } else { a }.subject.name));
        }
    }
    seen
}

/// A difference that goes away in the other cache state comes from how the kernels use memory.
fn cache_control(case: &Case, a: &Seen, b: &Seen) -> Option<Difference> {
    let measured = b.kernel.gpu_net_us()? - a.kernel.gpu_net_us()?;
    let control = b.kernel.other_cache_net_us? - a.kernel.other_cache_net_us?;
    let other = case.settings.cache.other();
    let text = format!("the difference of {measured} becomes {control} with a {other} cache");
    (measured.0.abs() > LEAST_GAP.0 && control / measured < GONE).then_some(Difference {
        text,
        weight: CACHE_STATE,
        burdens_b: None,
    })
}

pub(super) fn has(side: &Seen, code: FindingCode, findings: &[Finding]) -> bool {
    findings
        .iter()
        .any(|finding| finding.code == code && finding.kernel.as_deref() == Some(side.subject.name))
}

/// Whether every launch of one has the machine code of the other's launch in the same place.
pub(super) fn same_code(a: &Seen, b: &Seen) -> bool {
    let fingerprints = |side: &Seen| -> Option<Vec<_>> {
        side.subject.facts_by_launch.iter().map(|facts| (*facts)?.summary(None).fingerprint).collect()
    };
    fingerprints(a).is_some_and(|own| !own.is_empty() && Some(own) == fingerprints(b))
}
