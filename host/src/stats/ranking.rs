//! Names the best of many, with those that can't be told from it.

use indexmap::IndexMap;

use super::entries::{Entry, contenders, hopefuls};
use super::{ERROR_RATE, critical_value};
use crate::base::units::Micros;
use crate::results::{Comparison, ConditionName, Contender, Kernel, Ranking, Reversal, swept};

/// Configurations are timed one after another rather than interleaved, so drift between them doesn't cancel.
const DRIFT_SHARE: f64 = 0.005;
/// The same for eager and sustained times, which follow the host's load and the card's temperature too.
const LOOP_DRIFT_SHARE: f64 = 0.05;

/// One ranking for each problem that has several configurations, or more than two kernels.
/// Different models of GPU never compete.
pub(crate) fn rank<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>, margin: f64) -> Vec<Ranking> {
    problems(comparisons).filter_map(|group| rank_problem(&group, margin)).collect()
}

/// For each problem, the configuration that would be the best if it passed its checks.
pub(crate) fn leaders<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>) -> Vec<&'a Comparison> {
    let sweeps = problems(comparisons).filter(|group| group.len() > 1 || group[0].kernels.len() > 2);
    sweeps.filter_map(|group| Some(hopefuls(&group).first()?.comparison)).collect()
}

fn problems<'a>(
    comparisons: impl IntoIterator<Item = &'a Comparison>,
) -> impl Iterator<Item = Vec<&'a Comparison>> {
    let mut problems = IndexMap::<_, Vec<&Comparison>>::new();
    for comparison in comparisons.into_iter().filter(|comparison| comparison.experiment.is_none()) {
        let key = (&comparison.name, comparison.problem_setting(), comparison.cache);
        problems.entry((comparison.model(), key)).or_default().push(comparison);
    }
    problems.into_values()
}

fn rank_problem(group: &[&Comparison], margin: f64) -> Option<Ranking> {
    let field = contenders(group);
    // Two kernels in one configuration already have their verdict.
    if field.len() < if group.len() == 1 { 3 } else { 2 } {
        return None;
    }
    let Entry { comparison: home, kernel: best, .. } = field[0];
    let best_time = best.net_us?;
    // The data chose the best, so the error rate is shared among all pairs, not just the best's.
    let miss = ERROR_RATE / (field.len() * (field.len() - 1) / 2) as f64;
    let error = |kernel: &Kernel| kernel.net_error_us.unwrap_or_default().0;
    let tied = |&&Entry { comparison, kernel, .. }: &&Entry| {
        let time = kernel.net_us.unwrap_or_default();
        let rounds = kernel.samples_us.len().min(best.samples_us.len());
        let drift = if std::ptr::eq(comparison, home) { 0.0 } else { DRIFT_SHARE * best_time.0 };
        let reach = critical_value(rounds, miss) * error(kernel).hypot(error(best)) + drift;
        (time - best_time).0 <= reach.max(margin * best_time.0)
    };
    let swept = swept(group.iter().copied());
    let contender = |entry: &Entry| entry.comparison.contender(entry.kernel, &entry.follows(&swept));
    let reversal = |condition| {
        let (fastest, net_us, best_us) = faster_under(condition, &field, margin)?;
        Some(Reversal { condition, fastest: Contender { net_us, ..contender(fastest) }, best_us })
    };
    // Whoever named a judge has said which loop counts.
    let is_judged = home.pairs.iter().any(|pair| pair.judged_by.is_some());
    Some(Ranking {
        name: home.name.clone(),
        device: home.model().map(str::to_owned),
        problem: home.problem.clone(),
        problem_labels: home.problem_labels.clone(),
        contenders: field.len(),
        best: contender(&field[0]),
        unchecked: !field[0].is_checked,
        tied: field[1..].iter().filter(tied).map(contender).collect(),
        reversals: home.other_conditions().into_iter().filter(|_| !is_judged).filter_map(reversal).collect(),
    })
}

/// The fastest of those that surely beat the field's first under a condition, with its time and the first's.
fn faster_under<'f, 'a>(
    condition: ConditionName,
    field: &'f [Entry<'a>],
    margin: f64,
) -> Option<(&'f Entry<'a>, Micros, Micros)> {
    // A candidate's interval holds its baseline's error too.
    let timed = |Entry { comparison, kernel, .. }: &Entry| {
        let time = comparison.time_under(&kernel.name, condition)?;
        let judged = comparison.pair(&kernel.name).and_then(|pair| pair.condition(condition));
        let range = judged.and_then(|it| Some((it.baseline_us?, it.interval?)));
        Some((time, range.map_or([time; 2], |(baseline, ends)| ends.map(|ratio| baseline * ratio))))
    };
    let (best, [best_low, _]) = timed(&field[0])?;
    let beats = |rival: &'f Entry<'a>| {
        let (time, [_, high]) = timed(rival)?;
        let drift = if std::ptr::eq(rival.comparison, field[0].comparison) { 0.0 } else { LOOP_DRIFT_SHARE };
        (high * (1.0 + drift) < best_low && time * (1.0 + margin) < best).then_some((rival, time, best))
    };
    field[1..].iter().filter_map(beats).min_by(|a, b| a.1.0.total_cmp(&b.1.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Check;

    fn configuration(n: f64, block: f64, net: f64, check: Check) -> Comparison {
        let kernel = Kernel {
            net_us: Some(Micros(net)),
            net_error_us: Some(Micros(0.1)),
            samples_us: vec![Micros(net); 100],
            check,
            ..Kernel::default()
        };
        Comparison {
            params: [("n".into(), n), ("block".into(), block)].into(),
            problem: [("n".into(), n)].into(),
            kernels: vec![kernel],
            ..Comparison::default()
        }
    }

    #[test]
    fn wrong_outputs_and_other_problems_do_not_compete() {
        let sweep = [
            configuration(8.0, 32.0, 1.0, Check::Mismatch),
            configuration(8.0, 64.0, 10.2, Check::Ok),
            configuration(8.0, 128.0, 10.0, Check::Ok),
            configuration(8.0, 256.0, 12.0, Check::Ok),
            configuration(1.0, 64.0, 2.0, Check::Ok),
        ];
        let [ranking] = &rank(&sweep, 0.01)[..] else { panic!("one problem has several configurations") };
        assert_eq!((ranking.contenders, ranking.best.setting()), (3, "block = 128".into()));
        assert_eq!(ranking.tied.iter().map(|each| each.params["block"]).collect::<Vec<_>>(), [64.0]);
    }

    #[test]
    fn a_larger_field_needs_a_larger_gap() {
        let ties_among = |size: u32| {
            let net = |block| [10.0, 10.5].get(block as usize).copied().unwrap_or(50.0);
            let field: Vec<_> =
                (0..size).map(|block| configuration(8.0, block.into(), net(block), Check::Ok)).collect();
            rank(&field, 0.01)[0].tied.len()
        };
        assert_eq!((ties_among(2), ties_among(200)), (0, 1));
    }
}
