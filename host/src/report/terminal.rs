//! The report for a terminal.

use std::fmt;

use super::outline::{Group, Topic, topics};
use super::summary_tables::{self, Remark};
use super::why::{self, Account};
use super::wording::{best, method, notices, outcome, provenance, subject, title};
use crate::base::text::{heading, inert, paragraph, table};
use crate::results::{Answer, Check, Comparison, Results};

const MOST_ROWS: usize = 40;

/// The report, with terminal styles.
pub(crate) fn styled(results: &Results) -> String {
    let mut page = paragraph("", &provenance(results));
    page.extend(notices(results).iter().map(|notice| paragraph("! ", notice)));
    for topic in topics(results) {
        match topic {
            Topic::Experiment(answer, groups) => page += &experiment(answer, &groups),
            Topic::Bench(group, rankings) => {
                if group.is_long() {
                    page += &sweep(&group);
                } else {
                    let all = &group.comparisons;
                    page.extend((0..all.len()).map(|index| section(all[index], &all[..index])));
                }
                for ranking in rankings.iter().take(MOST_ROWS) {
                    page += &format!("\n{}", paragraph("", &best(ranking)));
                }
            }
        }
    }
    page
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", anstream::adapter::strip_str(&styled(&why::abridged(self))))
    }
}

fn experiment(answer: &Answer, groups: &[Group]) -> String {
    let mut page = format!("\n{}", heading(&format!("{}: {}", subject(answer), answer.question)));
    page += "\n";
    page.extend(answer.sentences.iter().map(|sentence| paragraph("- ", sentence)));
    for evidence in &answer.tables {
        page += &format!(
            "\n{}{}",
            paragraph("", &evidence.title),
            table(&evidence.header, evidence.rows.clone())
        );
    }
    let own = || groups.iter().flat_map(|group| group.comparisons.iter().copied());
    page += "\n";
    page.extend(summary_tables::alarms(own()).iter().map(|alarm| paragraph("! ", &alarm.to_string())));
    let checked = own().flat_map(|each| &each.kernels).filter(|kernel| kernel.check == Check::Ok).count();
    page + &format!("{checked} outputs match their CPU references.\n")
}

fn section(comparison: &Comparison, earlier: &[&Comparison]) -> String {
    let mut page = format!("\n{}", heading(&title(comparison)));
    for pair in &comparison.pairs {
        page += &paragraph("", &format!("{}: {pair}.", outcome(pair)));
        page.extend(why::reasons(pair).iter().map(|reason| paragraph("  - ", reason)));
        let diff = pair.code_diff.iter().flat_map(|diff| diff.lines());
        page.extend(diff.map(|line| format!("    {}\n", inert(line))));
    }
    page += &accounts(why::win(comparison).into_iter().chain(why::kernels(comparison)));
    let times = summary_tables::times(&[comparison], usize::MAX);
    page += &format!("\n{}", table(&times.header, times.rows));
    page.extend(method(comparison).map(|method| format!(" {method}\n")));
    page + &remarks(&summary_tables::new_remarks(comparison, earlier), &[comparison])
}

fn sweep(group: &Group) -> String {
    let mut page = format!("\n{}", heading(&group.title()));
    page.extend(
        summary_tables::tallies(&group.comparisons).iter().take(MOST_ROWS).map(|tally| paragraph("", tally)),
    );
    page += &accounts(why::of_sweep(&group.comparisons));
    let times = summary_tables::times(&group.comparisons, MOST_ROWS);
    if !times.title.is_empty() {
        page += &paragraph("", &times.title);
    }
    page + &table(&times.header, times.rows)
        + &remarks(&summary_tables::remarks(&group.comparisons), &group.comparisons)
}

fn accounts(accounts: impl IntoIterator<Item = Account>) -> String {
    let lines = |account: Account| {
        paragraph("", &account.claim)
            + &account.reasons.iter().map(|reason| paragraph("  - ", reason)).collect::<String>()
    };
    accounts.into_iter().map(lines).collect()
}

fn remarks(remarks: &[Remark], group: &[&Comparison]) -> String {
    let mut page = "\n".to_owned();
    page.extend(remarks.iter().map(|remark| paragraph("! ", &remark.to_string())));
    page.extend(summary_tables::notes(group).iter().take(MOST_ROWS).map(|note| paragraph("  ", note)));
    page
}
