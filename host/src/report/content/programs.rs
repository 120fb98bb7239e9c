//! Where a program's GPU time went, what each fix would gain it, and how programs compare in all.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::costs::{Costs, MOST_SIDES};
use super::wording::{brief, some_of};
use crate::base::advice;
use crate::base::text::{count, shortened};
use crate::base::units::Micros;
use crate::code::demangle;
use crate::results::{
    Check, Comparison, Gain, Program, ProgramFindingCode, ProgramKernel, Results, Table, gain, short_name,
};

const MOST_ROWS: usize = 12;
/// A kernel with more shapes than this has one row for all that weren't chosen.
const MOST_SHAPES: usize = 3;
const LONGEST_ARGUMENTS: usize = 32;
const LONGEST_COMMAND: usize = 200;
/// A smaller part of a program's GPU time is not worth a line.
const LEAST_GAIN: f64 = 0.02;
/// More would push the kernels off the first screen.
const MOST_GAINS: usize = 3;
const MEANINGS: [(&str, &str); 3] = [
    ("share", "of the time in all kernels"),
    ("each", "a typical launch"),
    ("replay", "how the lifted launch's result compared with the program's own"),
];

/// One program, or several against each other, ready to show.
#[derive(Default)]
pub(crate) struct Overview {
    pub title: String,
    pub summary: String,
    /// That a program failed, or that its figures are incomplete or fail the gate.
    pub alarms: Vec<String>,
    /// What matters more than any one kernel.
    pub findings: Vec<String>,
    pub tables: Vec<Table>,
    /// What was left out, and why.
    pub remarks: Vec<String>,
    pub gains: Vec<String>,
}

/// What leads a report, and what follows its comparisons.
pub(crate) fn overviews(results: &Results) -> (Option<Overview>, Vec<Overview>) {
    let lifted = results.comparisons.iter().map(|each| (each.name.as_str(), each)).collect();
    let mut all =
        results.programs.chunk_by(|_, next| next.is_rival).flat_map(|rivals| of_rivals(rivals, &lifted));
    (all.next(), all.collect())
}

/// The comparisons, by name.
type Lifted<'a> = HashMap<&'a str, &'a Comparison>;

fn comparison_of<'a>(kernel: &ProgramKernel, lifted: &Lifted<'a>) -> Option<&'a Comparison> {
    lifted.get(kernel.comparison.as_deref()?).copied()
}

/// Several programs lead with what changed between them.
fn of_rivals(programs: &[Program], lifted: &Lifted) -> Vec<Overview> {
    let mut all = of_each(programs, lifted);
    let totals = totals(programs, lifted);
    if totals.is_empty() {
        return all;
    }
    let names = Vec::from_iter(programs.iter().map(|program| program.name.as_str()));
    let alarms = names.iter().zip(&mut all).flat_map(|(name, each)| {
        std::mem::take(&mut each.alarms).into_iter().map(move |finding| format!("In {name}, {finding}"))
    });
    let changes = Overview {
        title: format!("{} against {}", some_of(&names[1..], ", "), names[0]),
        summary: totals.join(" "),
        alarms: alarms.collect(),
        tables: vec![changes(programs, lifted)],
        ..Overview::default()
    };
    all.insert(0, changes);
    all
}

/// Each kernel's time in each program. Kernels that were paired share a row, with their verdict.
fn changes(programs: &[Program], lifted: &Lifted) -> Table {
    let programs = &programs[..programs.len().min(MOST_SIDES)];
    let mut costs = Costs::new(programs.iter().map(|program| program.name.as_str()).collect());
    let mut verdicts = HashMap::new();
    let mut labels = HashMap::new();
    for (side, program) in programs.iter().enumerate() {
        let judged: HashSet<_> =
            program.kernels.iter().filter(|it| it.comparison.is_some()).map(|it| &it.symbol).collect();
        for kernel in &program.kernels {
            let comparison = comparison_of(kernel, lifted);
            // A verdict is about one shape, so the other shapes' time stands apart from it.
            let label = match comparison {
                Some(Comparison { name, .. }) => {
                    // Two instances of a template may have one short name, and each has its own verdict.
                    let short = Some(label(kernel))
                        .filter(|short| name.contains("<…>") && !verdicts.contains_key(short));
                    labels.entry(name).or_insert_with(|| short.unwrap_or_else(|| name.clone())).clone()
                }
                None if judged.contains(&kernel.symbol) => label(kernel) + " (other shapes)",
                None => label(kernel),
            };
            if let Some(comparison) = comparison {
                let briefs = comparison.pairs.iter().map(|pair| match pair.unchecked[..] {
                    [] => brief(comparison, pair),
                    _ => brief(comparison, pair) + " (unchecked)",
                });
                verdicts.entry(label.clone()).or_insert_with(|| some_of(briefs, "; "));
            }
            costs.add(label, side, kernel.total_us, kernel.calls);
        }
    }
    let mut table = costs.table("", "kernel");
    if !verdicts.is_empty() {
        table.header.push("verdict".into());
        table.rows.iter_mut().for_each(|row| row.push(verdicts.remove(&row[0]).unwrap_or_default()));
    }
    table.defining(&[("verdict", "of one launch of each, checked and timed side by side")])
}

/// A name that has lost its template's arguments gets back the one that tells it apart.
fn label(kernel: &ProgramKernel) -> String {
    match kernel.name.ends_with("<…>") {
        true => short_name(&demangle(&kernel.symbol)).to_owned(),
        false => kernel.name.clone(),
    }
}

/// Instances of one template that have the same label gain the words in which their arguments differ.
fn label_among(kernel: &ProgramKernel, all: &[&ProgramKernel]) -> String {
    let words = |kernel: &ProgramKernel| {
        let name = demangle(&kernel.symbol);
        let words = name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        Vec::from_iter(words.map(str::to_owned))
    };
    let name = label(kernel);
    let namesakes = Vec::from_iter(all.iter().filter(|other| label(other) == name).map(|other| words(other)));
    let differs = |(at, word): &(usize, String)| namesakes.iter().any(|other| other.get(*at) != Some(word));
    let own: IndexSet<_> =
        words(kernel).into_iter().enumerate().filter(differs).map(|(_, word)| word).collect();
    match Vec::from_iter(own).join(", ") {
        own if own.is_empty() => name,
        own => format!("{name} [{}]", shortened(&own, LONGEST_ARGUMENTS)),
    }
}

fn of_each(programs: &[Program], lifted: &Lifted) -> Vec<Overview> {
    let overview = |program: &Program| {
        let (kernels, rest) = kernel_table(program);
        let findings = |wanted: bool| {
            use ProgramFindingCode::*;
            let own = program
                .findings
                .iter()
                .filter(|it| matches!(it.code, Failed | Incomplete | NoKernels | Regression) == wanted);
            own.map(|finding| format!("{}: {}", finding.code, finding.message)).collect()
        };
        Overview {
            title: shortened(&program.command.join(" "), LONGEST_COMMAND),
            summary: summary(program),
            alarms: findings(true),
            findings: findings(false),
            tables: [kernels, copy_table(program)]
                .into_iter()
                .filter(|table| !table.rows.is_empty())
                .collect(),
            remarks: rest.into_iter().chain(not_lifted(program)).collect(),
            gains: gains(program, lifted),
        }
    };
    programs.iter().map(overview).collect()
}

/// Each later program's kernel time against the first's.
fn totals(programs: &[Program], lifted: &Lifted) -> Vec<String> {
    let Some((first, others)) = programs.split_first() else { return Vec::new() };
    let doubt = |program: &Program| {
        let mut compared =
            program.kernels.iter().filter_map(|it| comparison_of(it, lifted)?.kernel(&program.name));
        if program.exit_status != 0 {
            Some(format!("{} failed", program.name))
        } else if program.is_incomplete() {
            Some(format!("the trace of {} is cut short", program.name))
        } else {
            let is_wrong = compared.any(|kernel| matches!(kernel.check, Check::Mismatch | Check::Failed));
            is_wrong.then(|| "a kernel failed its checks".to_owned())
        }
    };
    let of_first = doubt(first);
    let sentence = |other: &Program| {
        let ending = match doubt(other).or(of_first.clone()) {
            Some(why) => format!(". That counts for nothing, since {why}"),
            None => {
                gain(other.kernel_us / first.kernel_us).map(|gain| format!(": {gain}")).unwrap_or_default()
            }
        };
        format!(
            "Total GPU time in kernels, from one run of each: {} in {}, against {} in {}{ending}.",
            other.kernel_us, other.name, first.kernel_us, first.name,
        )
    };
    others.iter().filter(|other| other.kernel_us.0 > 0.0 && first.kernel_us.0 > 0.0).map(sentence).collect()
}

fn summary(program: &Program) -> String {
    let Program { wall_us, kernel_us, span_us, idle_us, .. } = program;
    match program.kernels.iter().fold(0u64, |sum, kernel| sum.saturating_add(kernel.calls)) {
        0 => format!("It ran for {wall_us}."),
        launches => format!(
            "It ran for {wall_us}, and its {} took {kernel_us}. The GPU was idle for {idle_us} of the {span_us} from its \
             first kernel to its last.",
            count(launches.try_into().unwrap_or(u32::MAX), "launch")
        ),
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn table(header: &[&str], rows: Vec<Vec<String>>) -> Table {
    Table::new("", header.iter().map(|&name| name.to_owned()).collect(), rows).defining(&MEANINGS)
}

fn is_chosen(kernel: &ProgramKernel) -> bool {
    kernel.proof.is_some() || kernel.not_lifted.is_some()
}

/// With a sentence on the rows that are left out.
fn kernel_table(program: &Program) -> (Table, Option<String>) {
    let mut families = IndexMap::<_, Vec<_>>::new();
    for kernel in &program.kernels {
        families.entry(&kernel.symbol).or_default().push(kernel);
    }
    let mut groups = Vec::new();
    for shapes in families.into_values() {
        let is_folded = shapes.len() > MOST_SHAPES;
        let (apart, folded): (Vec<_>, Vec<_>) =
            shapes.into_iter().partition(|kernel| !is_folded || is_chosen(kernel));
        groups.extend(
            apart.into_iter().map(|kernel| vec![kernel]).chain([folded]).filter(|group| !group.is_empty()),
        );
    }
    let share = |group: &[&ProgramKernel]| group.iter().map(|kernel| kernel.share).sum::<f64>();
    groups.sort_by(|a, b| share(b).total_cmp(&share(a)));
    let (shown, rest): (Vec<_>, Vec<_>) =
        groups.into_iter().enumerate().partition(|(at, group)| *at < MOST_ROWS || is_chosen(group[0]));
    let listed = Vec::from_iter(shown.iter().map(|(_, group)| group[0]));
    let row = |(_, group): (usize, Vec<&ProgramKernel>)| {
        let first = group[0];
        let [typical, launch] = match group.len() {
            1 => [first.typical_us.to_string(), format!("{} × {}", first.grid, first.block)],
            shapes if program.kernels.iter().any(|each| each.symbol == first.symbol && is_chosen(each)) => {
                [String::new(), format!("{shapes} other shapes")]
            }
            shapes => [String::new(), format!("{shapes} shapes")],
        };
        let replay = first
            .proof
            .map(|proof| proof.to_string())
            .or(first.not_lifted.as_ref().map(|_| "not lifted".into()));
        vec![
            label_among(first, &listed),
            percent(share(&group)),
            Micros(group.iter().map(|kernel| kernel.total_us.0).sum()).to_string(),
            group.iter().fold(0u64, |sum, kernel| sum.saturating_add(kernel.calls)).to_string(),
            typical,
            launch,
            replay.unwrap_or_default(),
        ]
    };
    let header = ["kernel", "share", "total", "calls", "each", "grid × block", "replay"];
    // With nothing chosen, the last column would be empty.
    let columns = header.len() - usize::from(!program.kernels.iter().any(is_chosen));
    let rows = shown.into_iter().map(|each| row(each)[..columns].to_vec());
    let left_out = Vec::from_iter(rest.into_iter().flat_map(|(_, group)| group));
    let sentence = format!(
        "{} more take {}; {} lists them.",
        left_out.len(),
        percent(share(&left_out)),
        advice::export("json")
    );
    (table(&header[..columns], rows.collect()), Some(sentence).filter(|_| !left_out.is_empty()))
}

fn copy_table(program: &Program) -> Table {
    let rows = program.copies.iter().take(MOST_ROWS).map(|copies| {
        let kind = format!("{}{}", copies.kind, if copies.pageable { ", pageable" } else { "" });
        vec![kind, copies.total_us.to_string(), copies.calls.to_string(), copies.bytes.to_string()]
    });
    table(&["copies", "total", "calls", "size"], rows.collect())
}

/// Kernels with the same reason share a sentence.
fn not_lifted(program: &Program) -> Vec<String> {
    let mut names = IndexMap::<_, Vec<_>>::new();
    for kernel in &program.kernels {
        if let Some(why) = &kernel.not_lifted {
            names.entry(&why.message).or_default().push(label(kernel));
        }
    }
    names
        .into_iter()
        .map(|(why, names)| format!("Not lifted: {}, since {why}.", some_of(names, ", ")))
        .collect()
}

fn gains(program: &Program, lifted: &Lifted) -> Vec<String> {
    let all = program.kernels.iter().flat_map(|kernel| kernel.gains.iter().map(move |gain| (kernel, gain)));
    let mut all = Vec::from_iter(all.filter(|(_, gain)| gain.share >= LEAST_GAIN));
    all.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
    let sentence = |(kernel, gain): (&ProgramKernel, &Gain)| {
        let comparison = comparison_of(kernel, lifted)?;
        let own = comparison.kernel(&program.name).or(comparison.kernels.first())?;
        // Both lists have the largest first, and a kernel may have a cost in several places.
        let earlier = kernel.gains.iter().take_while(|&it| !std::ptr::eq(it, gain));
        let nth = earlier.filter(|it| it.code == gain.code).count();
        let cause = own.causes.iter().filter(|cause| cause.code == gain.code).nth(nth)?;
        let place = cause.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        Some(format!(
            "{:.0}% of the program's kernel time, {}: {} in {}{place}.",
            100.0 * gain.share,
            gain.saved_us,
            cause.name.clone().unwrap_or_else(|| cause.code.to_string()),
            label(kernel)
        ))
    };
    all.into_iter().filter_map(sentence).take(MOST_GAINS).collect()
}
