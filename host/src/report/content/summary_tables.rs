//! Tables and lists that say much in little room, for every kind of report.

use indexmap::{IndexMap, IndexSet};

use super::launches;
use super::standings::{Standing, rank_of};
use super::wording::{PairLabel, Unranked, brief, counters, labelled, some_of};
use crate::base::advice;
use crate::base::units::{Micros, Rate, figures};
use crate::results::{Check, Comparison, ConditionName, Kernel, Resource, Table, Throughput, swept};
use crate::stats::entries::{Entry, entries};

const TIME: &str = "time";
const EAGER: &str = "eager";
const SUSTAINED: &str = "sustained";
const GRAPH: &str = "graph";
const BATCH: &str = "in a batch";
const HOST: &str = "host";
const WARPS: &str = "warps";
/// With no GPU, the SMs that share the grid aren't known.
const WARPS_THAT_FIT: &str = "warps that fit";
const LIMIT: &str = "nearest limit";
const REGISTERS: &str = "registers";
/// Each in a small unit and in a large one.
const BANDWIDTH: [&str; 2] = ["GB/s (of peak)", "TB/s (of peak)"];
const ARITHMETIC: [&str; 2] = ["GFLOP/s (of peak)", "TFLOP/s (of peak)"];
/// The columns that a narrow table can do without, the least telling first.
#[rustfmt::skip]
pub(crate) const DISPENSABLE: [&str; 14] = [
    TIME, REGISTERS, WARPS, WARPS_THAT_FIT, HOST, BATCH, BANDWIDTH[0], BANDWIDTH[1], LIMIT, ARITHMETIC[0],
    ARITHMETIC[1], SUSTAINED, EAGER, GRAPH,
];
const MEANINGS: [(&str, &str); 15] = [
    (RANK, "tied can't be told from the best"),
    (GRAPH, "net time on the GPU"),
    (EAGER, "a call in an ordinary loop, with the host's time"),
    (SUSTAINED, "a call once the clock has settled"),
    ("verdict", "against the baseline"),
    (BATCH, "net, among launches back to back"),
    (HOST, "the CPU's time to launch it"),
    (BANDWIDTH[0], "a copy is 100%"),
    (BANDWIDTH[1], "a copy is 100%"),
    (ARITHMETIC[0], "of this GPU's measured rate"),
    (ARITHMETIC[1], "of this GPU's measured rate"),
    (LIMIT, "the busiest unit"),
    (WARPS, "resident on an SM"),
    (WARPS_THAT_FIT, "on an SM, if the grid is large enough"),
    (REGISTERS, "for each thread"),
];
/// A lone comparison's are defined by its method, with its own launch overhead.
const OF_A_SWEEP: [(&str, &str); 2] = [(TIME, "one launch"), ("net", "less an empty kernel's time")];
const KERNEL: &str = "kernel";
pub(crate) const RANK: &str = "rank";

/// A row's cells under their columns' names.
type Cells = Vec<(&'static str, Option<String>)>;

/// A sentence for each pair of kernels in a sweep, which counts its verdicts.
pub(crate) fn tallies(group: &[&Comparison]) -> Vec<String> {
    let mut verdicts = IndexMap::<_, IndexMap<_, usize>>::new();
    let pairs = group.iter().flat_map(|each| each.pairs.iter().map(move |pair| (each, pair)));
    for (comparison, pair) in pairs.filter(|(each, pair)| !each.is_untimed(pair)) {
        let counts = verdicts.entry((&pair.candidate, &pair.baseline)).or_default();
        *counts.entry(PairLabel::of(comparison, pair)).or_default() += 1;
    }
    let sentence = |((candidate, baseline), counts): (_, IndexMap<PairLabel, _>)| {
        let counts = counts.iter().map(|(label, count)| format!("{} in {count}", label.predicate()));
        format!(
            "Against {baseline}, {candidate} is {} of {} configurations.",
            some_of(counts, ", "),
            group.len()
        )
    };
    verdicts.into_iter().map(sentence).collect()
}

/// Each different note once, and a lone comparison's counters.
pub(crate) fn notes(group: &[&Comparison]) -> IndexSet<String> {
    let counted =
        group.iter().filter(|_| group.len() == 1).flat_map(|only| &only.kernels).filter_map(|kernel| {
            Some(format!("counters ({}): {}", kernel.name, counters(kernel.counters.as_ref()?)))
        });
    let listed = group.iter().filter(|_| group.len() == 1).flat_map(|only| launches::in_brief(only));
    listed
        .chain(counted)
        .chain(group.iter().flat_map(|comparison| comparison.notes.iter().cloned()))
        .chain(group.iter().flat_map(|comparison| uncounted(comparison)))
        .collect()
}

/// What has no counts, and then what the counts leave out.
fn uncounted(comparison: &Comparison) -> impl Iterator<Item = String> {
    let wholly = sharing(comparison, |kernel| kernel.not_counted.as_slice()).map(|(kernels, why)| {
        format!("{kernels}: not counted, since {why}. Most costs can't be measured without counts.")
    });
    let partly = sharing(comparison, |kernel| kernel.counts.as_ref().map_or(&[], |counts| &counts.uncounted))
        .map(|(kernels, what)| format!("The counts of {kernels} leave out {what}."));
    wholly.chain(partly)
}

/// Kernels with the same reasons share a note. Gives their names, and those reasons.
fn sharing(
    comparison: &Comparison,
    reasons: fn(&Kernel) -> &[String],
) -> impl Iterator<Item = (String, String)> {
    let mut by_reasons = IndexMap::<_, Vec<_>>::new();
    for kernel in comparison.kernels.iter().filter(|kernel| !reasons(kernel).is_empty()) {
        by_reasons.entry(reasons(kernel)).or_default().push(&kernel.name);
    }
    by_reasons.into_iter().map(|(reasons, kernels)| (some_of(kernels, ", "), some_of(reasons, "; ")))
}

/// What was measured of each kernel of one comparison or of a sweep.
pub(crate) fn times(group: &[&Comparison], standings: &[Standing], most: usize) -> Table {
    let rates = RateColumn::both(|| group.iter().flat_map(|each| &each.kernels));
    let in_sweep = group.len() > 1;
    let table =
        tabulate(group, most, |comparison, kernel| measured(comparison, kernel, standings, &rates, in_sweep));
    match group.first().and_then(|first| first.net_of) {
        _ if !in_sweep => table,
        Some(condition) => {
            table.defining(&[OF_A_SWEEP[0], ("net", &format!("a call {}", condition.setting()))])
        }
        None => table.defining(&OF_A_SWEEP),
    }
}

/// A column of throughputs, in the unit that suits the highest.
struct RateColumn {
    name: &'static str,
    of: fn(&Kernel) -> Option<Throughput>,
    size: f64,
}

impl RateColumn {
    fn both<'k, K: Iterator<Item = &'k Kernel>>(kernels: impl Fn() -> K) -> [Self; 2] {
        let column = |rate: Rate, names: [&'static str; 2], of: fn(&Kernel) -> Option<Throughput>| {
            let highest = kernels().filter_map(of).map(|it| it.giga_per_s).fold(0.0, f64::max);
            let (_, size) = rate.unit(highest);
            Self { name: names[usize::from(size > 1.0)], of, size }
        };
        [
            column(Rate::Bytes, BANDWIDTH, |it| it.bandwidth),
            column(Rate::Flops, ARITHMETIC, |it| it.arithmetic),
        ]
    }

    fn cell(&self, kernel: &Kernel) -> (&'static str, Option<String>) {
        let in_words = |rate: Throughput| {
            let share = rate.share_in_words().map(|share| format!(" ({share})")).unwrap_or_default();
            figures(rate.giga_per_s / self.size) + &share
        };
        (self.name, (self.of)(kernel).map(in_words))
    }
}

/// How each would be launched.
pub(crate) fn planned(group: &[&Comparison], most: usize) -> Table {
    let mut resident = group.iter().flat_map(|each| &each.kernels).flat_map(|kernel| &kernel.occupancy);
    let is_achieved = resident.any(|it| it.achieved_warps_per_sm.is_some());
    tabulate(group, most, |comparison, kernel| {
        let launches = Some(kernel.launches.len()).filter(|&launches| launches > 1);
        let registers = kernel.code.as_ref().and_then(|code| code.registers);
        vec![
            ("launches", launches.map(|count| count.to_string())),
            ("blocks", kernel.grid.map(|grid| grid.to_string())),
            ("threads", kernel.block.map(|block| block.to_string())),
            (REGISTERS, registers.map(|count| count.to_string())),
            (if is_achieved { WARPS } else { WARPS_THAT_FIT }, warps(kernel)),
            ("check", Unranked::of(comparison, kernel).map(|why| why.to_string())),
        ]
    })
}

/// A row for each kernel. Past `most` rows the fastest of each problem are kept, and the table's title says so.
fn tabulate(group: &[&Comparison], most: usize, cells: impl Fn(&Comparison, &Kernel) -> Cells) -> Table {
    // A row holds a check and a verdict too, so it is a repeat only if its baseline is.
    let mut rows = entries(group, |comparison, kernel| {
        let pair = comparison.pair(&kernel.name);
        let baseline = pair.and_then(|pair| comparison.kernel(&pair.baseline));
        (
            Unranked::of(comparison, kernel),
            baseline.map(|baseline| &baseline.launch_key),
            pair.map(|pair| pair.regression),
        )
    });
    let count = rows.len();
    let mut title = String::new();
    if count > most {
        let mut problems = IndexMap::<_, Vec<_>>::new();
        for row in rows.drain(..) {
            problems.entry(row.comparison.problem_setting()).or_default().push(row);
        }
        let share = (most / problems.len()).max(1);
        let rank = |row: &Entry| {
            row.kernel.net_us.filter(|_| row.comparison.competes(row.kernel)).map_or(f64::MAX, |net| net.0)
        };
        for rivals in problems.values_mut() {
            rivals.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
            rows.extend(rivals.drain(..).take(share.min(most - rows.len())));
        }
        title = match problems.len() {
            _ if rows.iter().all(|row| row.kernel.net_us.is_none()) => {
                format!("{} of {count} rows", rows.len())
            }
            1 => format!("The {most} fastest of {count} rows"),
            _ => format!("{} of {count} rows, the fastest for each problem", rows.len()),
        } + &format!("; {} holds them all.", advice::export("csv"));
    }
    let swept = swept(group.iter().copied());
    let named = rows.iter().map(|Entry { comparison, kernel, ignores, .. }| {
        let value =
            |name| if ignores.contains(&name) { Some("any".into()) } else { comparison.value_of(name) };
        let own = [(KERNEL, Some(labelled(kernel)))]
            .into_iter()
            .chain(swept.iter().map(|&name| (name, value(name))));
        own.chain(cells(comparison, kernel)).collect()
    });
    Table { title, ..without_empty_columns(named.collect()) }.defining(&MEANINGS)
}

fn measured(
    comparison: &Comparison,
    kernel: &Kernel,
    standings: &[Standing],
    rates: &[RateColumn; 2],
    in_sweep: bool,
) -> Cells {
    let time = |time: Option<Micros>| time.map(|time| time.to_string());
    let verdict = comparison.pair(&kernel.name).filter(|_| in_sweep).map(|pair| brief(comparison, pair));
    let others = comparison.other_conditions();
    let under = |name| time(comparison.time_under(&kernel.name, name).filter(|_| others.contains(&name)));
    let limit = kernel.limits.first().filter(|_| !in_sweep);
    let flaw = Unranked::of(comparison, kernel).filter(|_| kernel.check != Check::Mismatch);
    vec![
        (RANK, rank_of(standings, comparison, kernel).map(|rank| rank.to_string())),
        (TIME, time(kernel.time_us)),
        ("net", time(kernel.net_us)),
        (GRAPH, under(ConditionName::Graph)),
        (EAGER, under(ConditionName::Eager)),
        (SUSTAINED, under(ConditionName::Sustained)),
        ("verdict", verdict),
        (BATCH, time(kernel.batch_net_us).filter(|_| !in_sweep)),
        (HOST, time(kernel.host_us).filter(|_| !in_sweep)),
        rates[0].cell(kernel),
        rates[1].cell(kernel),
        (LIMIT, limit.map(|limit| format!("{} {:.0}%", short_name(limit.resource), 100.0 * limit.share))),
        (WARPS, warps(kernel)),
        ("check", Some(flaw.map_or(kernel.check.to_string(), |why| why.to_string()))),
    ]
}

fn short_name(resource: Resource) -> String {
    match resource {
        Resource::Dram | Resource::L2 | Resource::L1 | Resource::Fp32 | Resource::Fp16 | Resource::Fp64 => {
            resource.word().to_uppercase()
        }
        _ => resource.word().replace('-', " "),
    }
}

fn warps(kernel: &Kernel) -> Option<String> {
    let resident = kernel.occupancy.as_ref()?;
    Some(format!("{}/{}", resident.resident_warps(), resident.max_warps))
}

pub(super) fn without_empty_columns(rows: Vec<Vec<(&str, Option<String>)>>) -> Table {
    let Some(first) = rows.first() else { return Table::default() };
    let shown: Vec<_> = (0..first.len()).filter(|&at| rows.iter().any(|row| row[at].1.is_some())).collect();
    let filled = |(name, cell): &(&str, Option<String>)| {
        cell.clone().unwrap_or_else(|| if *name == RANK { "" } else { "-" }.into())
    };
    Table::new(
        "",
        shown.iter().map(|&at| first[at].0.to_owned()).collect(),
        rows.iter().map(|row| shown.iter().map(|&at| filled(&row[at])).collect()).collect(),
    )
}

/// Whether a column holds figures, which are set flush right.
pub(crate) fn is_numeric(table: &Table, column: usize) -> bool {
    let mut cells = table.rows.iter().filter_map(|row| row.get(column));
    column > 0
        && cells.all(|cell| {
            cell.is_empty()
                || cell == "any"
                || cell.starts_with(|c: char| c.is_ascii_digit() || "+-".contains(c))
        })
}
