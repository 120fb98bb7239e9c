//! CSV: a row for each kernel in each configuration.

use indexmap::IndexSet;

use crate::base::text::inert;
use crate::base::units::Micros;
use crate::report::content::wording::Unranked;
use crate::results::{Comparison, ConditionName, Kernel, Results};

const CONDITION_COLUMNS: [&str; 5] = ["us", "ratio", "ratio_low", "ratio_high", "verdict"];

pub(crate) fn table(results: &Results) -> Vec<u8> {
    const IN_MEMORY: &str = "rows of one length can always be written to memory";
    let params: IndexSet<_> = results.comparisons.iter().flat_map(|each| each.params.keys()).collect();
    let choices: IndexSet<_> = results.comparisons.iter().flat_map(|each| each.labels.keys()).collect();
    let mut writer = csv::Writer::from_writer(Vec::new());
    let names = columns(results, &Comparison::default(), &Kernel::default()).map(|(name, _)| name.to_owned());
    let param_names = params.iter().map(|name| text(&format!("param:{name}")));
    let choice_names = choices.iter().map(|name| text(&format!("label:{name}")));
    let conditions = conditions(results);
    let condition_names =
        conditions.iter().flat_map(|name| CONDITION_COLUMNS.map(|it| text(&format!("{name}:{it}"))));
    let names = names.into_iter().chain(condition_names).chain(param_names).chain(choice_names);
    writer.write_record(names).expect(IN_MEMORY);
    for comparison in &results.comparisons {
        let numbers = params.iter().map(|&name| number(comparison.params.get(name).copied()));
        let words = choices.iter().map(|&name| comparison.labels.get(name).map(|word| text(word)));
        let values: Vec<_> = numbers.chain(words).collect();
        for kernel in &comparison.kernels {
            let own = columns(results, comparison, kernel).map(|(_, cell)| cell);
            let timed = conditions.iter().flat_map(|&name| under(comparison, kernel, name));
            let cells: Vec<_> = own.into_iter().chain(timed).map(Option::unwrap_or_default).collect();
            let values = values.iter().map(|value| value.as_deref().unwrap_or_default());
            writer.write_record(cells.iter().map(String::as_str).chain(values)).expect(IN_MEMORY);
        }
    }
    writer.into_inner().expect(IN_MEMORY)
}

/// None where only one was timed, since the other columns say the same.
fn conditions(results: &Results) -> IndexSet<ConditionName> {
    let others: IndexSet<_> = results.comparisons.iter().flat_map(Comparison::other_conditions).collect();
    if others.is_empty() {
        return others;
    }
    let mains = results.comparisons.iter().map(|each| each.net_of.unwrap_or(ConditionName::Graph));
    mains.chain(others).collect()
}

fn under(comparison: &Comparison, kernel: &Kernel, name: ConditionName) -> [Option<String>; 5] {
    let condition = comparison.pair(&kernel.name).and_then(|pair| pair.condition(name));
    let interval = condition.and_then(|it| it.interval);
    [
        number(comparison.time_under(&kernel.name, name).map(|time| time.0)),
        number(condition.and_then(|it| it.ratio)),
        number(interval.map(|[low, _]| low)),
        number(interval.map(|[_, high]| high)),
        condition.map(|it| it.verdict.to_string()),
    ]
}

fn columns(
    results: &Results,
    comparison: &Comparison,
    kernel: &Kernel,
) -> [(&'static str, Option<String>); 26] {
    let device = comparison.device.as_ref().or(results.device.as_ref());
    let pair = comparison.pair(&kernel.name);
    let interval = pair.and_then(|pair| pair.interval);
    let time = |time: Option<Micros>| number(time.map(|time| time.0));
    let own = |subject: &Option<String>| subject.as_ref().is_none_or(|name| *name == kernel.name);
    let findings = comparison.findings.iter().filter(|finding| own(&finding.kernel));
    let findings: Vec<_> = findings.map(|finding| finding.code.to_string()).collect();
    [
        ("device", device.map(|device| text(&device.name))),
        ("device_uuid", device.map(|device| text(&device.uuid))),
        ("experiment", comparison.experiment.as_deref().map(text)),
        ("comparison", Some(text(&comparison.name))),
        ("kernel", Some(text(&kernel.name))),
        ("check", Some(kernel.check.to_string())),
        ("invalid", Unranked::of(comparison, kernel).map(|why| why.to_string())),
        ("time_us", time(kernel.time_us)),
        ("net_us", time(kernel.net_us)),
        ("net_error_us", time(kernel.net_error_us)),
        ("floor_us", time(comparison.floor_us)),
        ("samples", Some(kernel.samples_us.len().to_string())),
        ("cache", Some(comparison.cache.to_string())),
        ("baseline", pair.map(|pair| text(&pair.baseline))),
        ("ratio", number(pair.and_then(|pair| pair.ratio))),
        ("ratio_low", number(interval.map(|[low, _]| low))),
        ("ratio_high", number(interval.map(|[_, high]| high))),
        ("verdict", pair.map(|pair| pair.verdict.to_string())),
        ("regression", pair.map(|pair| pair.regression.to_string())),
        ("gb_per_s", number(kernel.bandwidth.map(|rate| rate.giga_per_s))),
        ("gflop_per_s", number(kernel.arithmetic.map(|rate| rate.giga_per_s))),
        ("grid_blocks", kernel.grid.map(|grid| grid.count().to_string())),
        ("block_threads", kernel.block.map(|block| block.count().to_string())),
        ("registers", kernel.code.as_ref().and_then(|code| code.registers).map(|count| count.to_string())),
        ("warps_per_sm", kernel.occupancy.as_ref().map(|resident| resident.warps_per_sm.to_string())),
        ("findings", Some(findings.join(" "))),
    ]
}

fn number(value: Option<f64>) -> Option<String> {
    value.map(|value| value.to_string())
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn text(name: &str) -> String {
    let lead = if name.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{lead}{}", inert(name))
}
