//! The sentences and names that every kind of report shares.

use std::fmt::Display;

use super::outline::models;
use crate::base::units::Bytes;
use crate::results::{
    Answer, Check, Comparison, Contender, Counters, FindingCode, Kernel, Level, Pair, Ranking, Results,
    describe_with,
};

/// Where the figures come from, in a sentence.
pub(crate) fn provenance(results: &Results) -> String {
    let Some(device) = &results.device else {
        return "No GPU was used, so nothing was timed.".into();
    };
    if let [_, _, ..] = models(results)[..] {
        return format!("Measured on {}.", some_of(models(results), ", "));
    }
    let driver = device.driver.as_ref().map(|driver| format!("driver {driver}, ")).unwrap_or_default();
    format!("Measured on {} ({driver}CUDA {}), seed {}.", device.name, device.cuda, results.seed)
}

/// What a reader must know before trusting any figure.
pub(crate) fn notices(results: &Results) -> Vec<String> {
    let shard = results.shard.filter(|&[_, parts]| parts > 1).map(|[part, parts]| {
        format!(
            "This is shard {part} of {parts} alone. Give every shard to `warpwatch report` to rank them all."
        )
    });
    let interrupted = "The run was interrupted. This is what had been measured.";
    let interrupted = results.interrupted.then(|| interrupted.to_owned());
    interrupted.into_iter().chain(shard).chain(results.notes.iter().cloned()).collect()
}

/// The first few items, and how many more there are.
pub(crate) fn some_of(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    const MOST_NAMED: usize = 8;
    let mut items = items.into_iter();
    let mut named: Vec<_> = items.by_ref().take(MOST_NAMED).map(|item| item.to_string()).collect();
    named.extend(Some(items.count()).filter(|&rest| rest > 0).map(|rest| format!("and {rest} more")));
    named.join(separator)
}

/// The end of a title that names its GPU, where the results hold several.
pub(crate) fn on(model: Option<&str>) -> String {
    model.map(|model| format!(" on {model}")).unwrap_or_default()
}

/// An experiment's name, with its GPU.
pub(crate) fn subject(answer: &Answer) -> String {
    answer.experiment.clone() + &on(answer.device.as_deref())
}

/// A comparison's name, with its parameters and its GPU.
pub(crate) fn title(comparison: &Comparison) -> String {
    let named = match comparison.setting() {
        params if params.is_empty() => comparison.name.clone(),
        params => format!("{} ({params})", comparison.name),
    };
    named + &on(comparison.model())
}

/// A kernel, with its parameters and its time.
pub(crate) fn named(contender: &Contender) -> String {
    match contender.setting() {
        params if params.is_empty() => format!("{} ({})", contender.kernel, contender.net_us),
        params => format!("{} with {params} ({})", contender.kernel, contender.net_us),
    }
}

/// A ranking, in a sentence or two.
pub(crate) fn best(ranking: &Ranking) -> String {
    let problem = match describe_with(&ranking.problem_labels, &ranking.problem) {
        problem if problem.is_empty() => problem,
        problem => format!(" at {problem}"),
    };
    let rest = if ranking.tied.is_empty() {
        "Every other is slower.".to_owned()
    } else {
        format!("These can't be told from it: {}.", some_of(ranking.tied.iter().map(named), "; "))
    };
    let model = on(ranking.device.as_deref());
    format!("Best of {}{problem}{model}: {}. {rest}", ranking.contenders, named(&ranking.best))
}

/// A pair's verdict in a word.
pub(crate) fn outcome(pair: &Pair) -> String {
    if pair.regression { "regression".into() } else { pair.verdict.to_string() }
}

/// Why a kernel's time says nothing of its speed, if that is so. Of two that differ, neither is called wrong.
pub(crate) fn flaw(comparison: &Comparison, kernel: &Kernel) -> Option<&'static str> {
    let own = comparison.findings.iter().filter(|finding| finding.kernel.as_ref() == Some(&kernel.name));
    match own.filter(|finding| finding.level == Level::Fault).map(|finding| finding.code).next_back() {
        _ if kernel.check != Check::Mismatch => exported_flaw(comparison, kernel),
        Some(code) if code > FindingCode::DeadCode => Some(code.word()),
        _ => Some("outputs differ"),
    }
}

/// As [`flaw`], in the words that programs read, which never change.
pub(crate) fn exported_flaw(comparison: &Comparison, kernel: &Kernel) -> Option<&'static str> {
    match kernel.check {
        Check::Failed if kernel.refused => Some("refused"),
        Check::Failed => Some("failed"),
        Check::Mismatch => Some("wrong output"),
        Check::Ok | Check::Unchecked => {
            comparison.finding(&kernel.name, FindingCode::DeadCode).map(|_| "dead code")
        }
        _ => Some("unknown check"),
    }
}

/// How a comparison was timed, if it was.
pub(crate) fn method(comparison: &Comparison) -> Option<String> {
    let (floor, wall_ms) = (comparison.floor_us?, comparison.wall_s? * 1e3);
    let (rounds, cache) = (comparison.floor_samples_us.len(), comparison.cache);
    Some(format!(
        "Net is the time less the floor of {floor}. {rounds} rounds, {cache} cache, {wall_ms:.0} ms."
    ))
}

/// Nsight Compute's figures, on a line.
pub(crate) fn counters(seen: &Counters) -> String {
    let stalls: Vec<_> =
        seen.stall_cycles.iter().take(3).map(|(reason, cycles)| format!("{reason} {cycles:.1}")).collect();
    let moved = |bytes: Option<Bytes>, verb| bytes.map(|bytes| format!("{bytes} {verb} DRAM"));
    let parts = [
        seen.bank_conflicts.map(|count| format!("{count} bank conflicts")),
        seen.achieved_occupancy_percent.map(|percent| format!("{percent:.0}% occupancy achieved")),
        moved(seen.dram_read_bytes, "read from"),
        moved(seen.dram_written_bytes, "written to"),
        (!stalls.is_empty()).then(|| format!("stall cycles an instruction: {}", stalls.join(", "))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
