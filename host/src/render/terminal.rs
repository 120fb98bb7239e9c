//! The report for a terminal.

use std::fmt;

use crate::results::{
    Answer, Check, Comparison, Counters, FindingCode, Kernel, Ranking, Results, Throughput, describe, swept,
};
use crate::text::{heading, paragraph, table};
use crate::units::{Bytes, Micros, figures};

/// Past this many configurations, a sweep is one table rather than a section for each.
const MOST_SECTIONS: usize = 3;
const MOST_ROWS: usize = 40;

/// The report, with terminal styles.
pub(crate) fn styled(results: &Results) -> String {
    let mut page = paragraph("", &provenance(results));
    let (experiments, own): (Vec<_>, Vec<_>) =
        results.comparisons.iter().partition(|each| each.experiment.is_some());
    for answer in &results.answers {
        page += &experiment(answer, &experiments);
    }
    for group in own.chunk_by(|a, b| a.name == b.name) {
        if group.len() > MOST_SECTIONS {
            page += &sweep(group);
        } else {
            page.extend(group.iter().map(|comparison| section(comparison)));
        }
    }
    for ranking in results.rankings.iter().take(MOST_ROWS) {
        page += &format!("\n{}", paragraph("", &best(ranking)));
    }
    if results.interrupted {
        page += "\nThe run was interrupted. This is what had been measured.\n";
    }
    page
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", anstream::adapter::strip_str(&styled(self)))
    }
}

/// Where the figures come from, in a sentence.
pub(crate) fn provenance(results: &Results) -> String {
    let Some(device) = &results.device else {
        return "No GPU: nothing was timed. The kernels ran on the CPU at small sizes, to check their outputs.".into();
    };
    let driver = device.driver.as_ref().map(|driver| format!("driver {driver}, ")).unwrap_or_default();
    format!("Measured on {} ({driver}CUDA {}), seed {}.", device.name, device.cuda, results.seed)
}

/// A ranking, in a sentence or two.
pub(crate) fn best(ranking: &Ranking) -> String {
    const MOST_NAMED: usize = 8;
    let named = |each: &crate::results::Contender| match describe(&each.params) {
        params if params.is_empty() => format!("{} ({})", each.kernel, each.net_us),
        params => format!("{} with {params} ({})", each.kernel, each.net_us),
    };
    let mut tied: Vec<_> = ranking.tied.iter().take(MOST_NAMED).map(named).collect();
    tied.extend(
        (ranking.tied.len() > MOST_NAMED).then(|| format!("and {} more", ranking.tied.len() - MOST_NAMED)),
    );
    let problem = if ranking.problem.is_empty() {
        String::new()
    } else {
        format!(" at {}", describe(&ranking.problem))
    };
    let rest = if tied.is_empty() {
        "Every other is slower.".to_owned()
    } else {
        format!("These can't be told from it: {}.", tied.join("; "))
    };
    format!("Best of {}{problem}: {}. {rest}", ranking.contenders, named(&ranking.best))
}

fn experiment(answer: &Answer, comparisons: &[&Comparison]) -> String {
    let mut page = format!("\n{}", heading(&format!("{}: {}", answer.experiment, answer.question)));
    page += &format!("\n{}", paragraph("", &answer.sentences.join(" ")));
    for evidence in &answer.tables {
        page += &format!(
            "\n{}{}",
            paragraph("", &evidence.title),
            table(&evidence.header, evidence.rows.clone())
        );
    }
    let own = comparisons.iter().filter(|each| each.experiment.as_ref() == Some(&answer.experiment));
    let alarming = [FindingCode::Failed, FindingCode::OutputsDiffer, FindingCode::Noisy];
    let mut checked = 0;
    page += "\n";
    for comparison in own {
        checked += comparison.kernels.iter().filter(|kernel| kernel.check == Check::Ok).count();
        for finding in comparison.findings.iter().filter(|finding| alarming.contains(&finding.code)) {
            let subject = finding.kernel.as_ref().unwrap_or(&comparison.name);
            page += &paragraph("! ", &format!("{} ({subject}): {}", finding.code, finding.message));
        }
    }
    page + &format!("{checked} outputs match their CPU references.\n")
}

fn section(comparison: &Comparison) -> String {
    let mut page = format!("\n{}", heading(&title(comparison)));
    for pair in &comparison.pairs {
        page += &paragraph(
            "",
            &format!(
                "{}: {pair}.",
                if pair.regression { "regression".into() } else { pair.verdict.to_string() }
            ),
        );
        page.extend(pair.reasons.iter().map(|reason| paragraph("  - ", reason)));
        let diff = pair.code_diff.iter().flat_map(|diff| diff.lines());
        page.extend(diff.map(|line| format!("    {}\n", crate::text::inert(line))));
    }
    page += &format!(
        "\n{}",
        kernels(&[], comparison.kernels.iter().map(|kernel| (comparison, kernel)).collect())
    );
    if let (Some(floor), Some(wall)) = (comparison.floor_us, comparison.wall_s) {
        let (rounds, cache) = (comparison.floor_samples_us.len(), comparison.cache);
        page += &format!(
            " Net is the time less the floor of {floor}. {rounds} rounds, {cache} cache, {:.0} ms.\n",
            wall * 1e3
        );
    }
    page += "\n";
    for finding in &comparison.findings {
        let subject = finding.kernel.as_ref().map(|kernel| format!(" ({kernel})")).unwrap_or_default();
        page += &paragraph("! ", &format!("{}{subject}: {}", finding.code, finding.message));
    }
    for kernel in &comparison.kernels {
        page.extend(
            kernel
                .counters
                .iter()
                .map(|seen| paragraph("  ", &format!("counters ({}): {}", kernel.name, counters(seen)))),
        );
    }
    page.extend(comparison.notes.iter().map(|note| paragraph("  ", note)));
    page
}

/// A comparison's name, with its parameters.
pub(crate) fn title(comparison: &Comparison) -> String {
    match describe(&comparison.params) {
        params if params.is_empty() => comparison.name.clone(),
        params => format!("{} ({params})", comparison.name),
    }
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

fn sweep(group: &[&Comparison]) -> String {
    let swept = swept(group.iter().copied());
    let mut rows: Vec<_> =
        group.iter().flat_map(|&each| each.kernels.iter().map(move |kernel| (each, kernel))).collect();
    let mut page = format!("\n{}", heading(&format!("{}: {} configurations", group[0].name, group.len())));
    if rows.len() > MOST_ROWS {
        let rank = |&(comparison, kernel): &(&Comparison, &Kernel)| {
            comparison.ranked_time(kernel).map_or(f64::MAX, |net| net.0)
        };
        rows.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        page += &format!("The {MOST_ROWS} fastest of {} rows; --json and --csv hold them all.\n", rows.len());
        rows.truncate(MOST_ROWS);
    }
    page += &kernels(&swept, rows);
    page += "\n";

    // Every kernel that didn't run is listed. Any other finding is shown once, with a count.
    let mut grouped = indexmap::IndexMap::<_, (String, usize)>::new();
    for (index, comparison) in group.iter().enumerate() {
        let at = describe(&comparison.params_among(&swept));
        for finding in &comparison.findings {
            let subject = finding.kernel.as_ref().map(|kernel| format!("{kernel}, ")).unwrap_or_default();
            let own = (finding.code <= FindingCode::OutputsDiffer).then_some(index);
            let line = || (format!("{} ({subject}{at}): {}", finding.code, finding.message), 0);
            grouped.entry((finding.code, own, &finding.kernel)).or_insert_with(line).1 += 1;
        }
        for pair in comparison.pairs.iter().filter(|pair| pair.regression) {
            page += &paragraph("! ", &format!("regression ({at}): {pair}. {}", pair.reasons.join("; ")));
        }
    }
    grouped.sort_keys();
    for (line, count) in grouped.into_values() {
        let more = if count > 1 { format!(" [and in {} more]", count - 1) } else { String::new() };
        page += &paragraph("! ", &(line + &more));
    }
    let notes: indexmap::IndexSet<_> = group.iter().flat_map(|comparison| &comparison.notes).collect();
    page.extend(notes.into_iter().take(MOST_ROWS).map(|note| paragraph("  ", note)));
    page
}

/// A row for each kernel, without the columns that would be empty.
fn kernels(swept: &[&str], rows: Vec<(&Comparison, &Kernel)>) -> String {
    let time = |time: Option<Micros>| time.map(|time| time.to_string());
    let rate = |rate: Option<Throughput>| {
        let share = rate?.share_of_peak.map(|share| format!(" ({:.0}%)", share * 100.0)).unwrap_or_default();
        Some(figures(rate?.giga_per_s) + &share)
    };
    let cells = rows.into_iter().map(|(comparison, kernel)| {
        let params = swept.iter().map(|&name| comparison.params.get(name).map(f64::to_string));
        let pair = comparison.pair(&kernel.name).filter(|_| !swept.is_empty());
        let warps = kernel
            .occupancy
            .as_ref()
            .map(|resident| format!("{}/{}", resident.warps_per_sm, resident.max_warps));
        let own = [
            Some(kernel.name.clone()),
            time(kernel.time_us),
            time(kernel.net_us),
            time(kernel.batch_net_us).filter(|_| swept.is_empty()),
            rate(kernel.bandwidth),
            rate(kernel.arithmetic),
            warps,
            pair.map(|pair| {
                format!(
                    "{} {}",
                    pair.verdict,
                    pair.ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default()
                )
            }),
            Some(kernel.check.to_string()),
        ];
        params.chain(own).collect::<Vec<_>>()
    });
    let cells: Vec<_> = cells.collect();
    let fixed = [
        "kernel",
        "time",
        "net",
        "in a batch",
        "GB/s (of peak)",
        "GFLOP/s (of FP32)",
        "warps",
        "verdict",
        "check",
    ];
    let (shown, header): (Vec<_>, Vec<&str>) = swept
        .iter()
        .chain(&fixed)
        .enumerate()
        .filter(|&(column, _)| cells.iter().any(|row| row[column].is_some()))
        .unzip();
    table(
        &header,
        cells
            .iter()
            .map(|row| shown.iter().map(|&column| row[column].clone().unwrap_or("-".into())).collect()),
    )
}
