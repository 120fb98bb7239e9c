//! What is worth explaining in a run.

use indexmap::IndexMap;

use crate::explain::PairToExplain;
use crate::results::{Comparison, Contender, Verdict, swept};

/// Explaining takes about a second each time, so a long sweep gets it for only so many problems.
const MOST_QUESTIONS: usize = 4;
const MOST_KERNELS: usize = 8;

/// A kernel among the comparisons of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Located {
    pub comparison: usize,
    pub kernel: usize,
}

/// Kernels that are explained together.
#[derive(Debug, PartialEq)]
pub(crate) struct Question {
    /// The comparison whose pairs are explained: in a sweep, the winner's.
    pub home: usize,
    pub kernels: Vec<Located>,
    pub pairs: Vec<PairToExplain>,
}

/// Regressions come first, and then each problem's best configuration, from the last problem back.
pub(crate) fn worth_asking(measured: &[&Comparison], margin: f64) -> Vec<Question> {
    let mut problems = IndexMap::<_, Vec<Located>>::new();
    for (comparison, each) in measured.iter().enumerate() {
        let ranked =
            (0..each.kernels.len()).filter(|&kernel| each.ranked_time(&each.kernels[kernel]).is_some());
        let problem = problems.entry((&each.name, each.problem_setting())).or_default();
        problem.extend(ranked.map(|kernel| Located { comparison, kernel }));
    }
    let time = |at: &Located| measured[at.comparison].kernels[at.kernel].net_us.unwrap_or_default().0;
    let has_regression = |&at: &usize| measured[at].pairs.iter().any(|pair| pair.regression);
    let regressions = (0..measured.len()).filter(has_regression).map(|at| Question::about(measured, at));
    let winners = problems.values().rev().filter_map(|field| {
        let kernel = |at: &Located| &measured[at.comparison].kernels[at.kernel];
        let rivals = || field.iter().filter(|at| !kernel(at).other_output);
        let Some(&best) = rivals().min_by(|a, b| time(a).total_cmp(&time(b))) else {
            return field.first().map(|at| Question::about(measured, at.comparison));
        };
        let first = *rivals().next()?;
        // If the winner's configuration launches it too, the pairs there say the same.
        let is_repeated = measured[best.comparison].repeats(measured[first.comparison], &kernel(&first).name);
        let mut question = Question::about(measured, best.comparison);
        if first.comparison != best.comparison
            && !is_repeated
            && time(&first) > (1.0 + 2.0 * margin) * time(&best)
        {
            question.add_pair(first, best);
        }
        Some(question)
    });
    let mut questions: Vec<Question> = Vec::new();
    for question in regressions.chain(winners) {
        if questions.len() < MOST_QUESTIONS && questions.iter().all(|asked| asked.home != question.home) {
            questions.push(question);
        }
    }
    questions
}

/// The configurations that a sweep's answer rests on.
pub(crate) fn deciding(measured: &[&Comparison], margin: f64) -> Vec<usize> {
    worth_asking(measured, margin).iter().map(|question| question.home).collect()
}

impl Question {
    /// Of many kernels, the regressions and the quickest are taken, each with its baseline.
    fn about(measured: &[&Comparison], home: usize) -> Self {
        let comparison = &measured[home];
        let mut question = Self { home, kernels: Vec::new(), pairs: Vec::new() };
        let locate = |name: &str| {
            let kernel = comparison.kernels.iter().position(|kernel| kernel.name == name)?;
            Some(Located { comparison: home, kernel })
        };
        let mut pairs: Vec<_> = comparison.pairs.iter().collect();
        pairs.sort_by(|a, b| {
            b.regression.cmp(&a.regression).then(a.ratio.unwrap_or(0.0).total_cmp(&b.ratio.unwrap_or(0.0)))
        });
        for pair in pairs {
            match (pair.gpu_verdict(), locate(&pair.baseline), locate(&pair.candidate)) {
                _ if question.kernels.len() >= MOST_KERNELS => break,
                (Verdict::Faster, Some(baseline), Some(candidate)) => question.add_pair(baseline, candidate),
                (Verdict::Slower, Some(baseline), Some(candidate)) => question.add_pair(candidate, baseline),
                _ => {}
            }
        }
        for (kernel, each) in comparison.kernels.iter().enumerate() {
            if comparison.ranked_time(each).is_some() && question.kernels.len() < MOST_KERNELS {
                question.add(Located { comparison: home, kernel });
            }
        }
        question
    }

    fn add(&mut self, kernel: Located) -> usize {
        self.kernels.iter().position(|&known| known == kernel).unwrap_or_else(|| {
            self.kernels.push(kernel);
            self.kernels.len() - 1
        })
    }

    fn add_pair(&mut self, slower: Located, faster: Located) {
        let pair = PairToExplain { slower: self.add(slower), faster: self.add(faster) };
        self.pairs.push(pair);
    }
}

/// One of two kernels, with the choices and parameters that tell their configurations apart.
pub(crate) fn contender(at: Located, both: [Located; 2], measured: &[&Comparison]) -> Contender {
    let differing = swept(both.map(|each| measured[each.comparison]));
    let comparison = &measured[at.comparison];
    comparison.contender(&comparison.kernels[at.kernel], &differing)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Micros;
    use crate::results::{Check, Kernel};

    fn configuration(n: f64, block: f64, net_us: f64) -> Comparison {
        Comparison {
            params: [("n".into(), n), ("block".into(), block)].into(),
            problem: [("n".into(), n)].into(),
            kernels: vec![Kernel { net_us: Some(Micros(net_us)), check: Check::Ok, ..Kernel::default() }],
            ..Comparison::default()
        }
    }

    #[test]
    fn a_sweeps_winner_is_set_against_its_first_configuration_unless_they_tie() {
        let sweep = |first_us| {
            [
                configuration(8.0, 32.0, first_us),
                configuration(8.0, 64.0, 10.0),
                configuration(8.0, 128.0, 12.0),
            ]
        };
        let [question] = &worth_asking(&sweep(30.0).each_ref(), 0.01)[..] else {
            panic!("there is one problem")
        };
        let [PairToExplain { slower, faster }] = question.pairs[..] else { panic!("{question:?}") };
        assert_eq!([slower, faster].map(|side| question.kernels[side].comparison), [0, 1]);
        assert_eq!(worth_asking(&sweep(10.1).each_ref(), 0.01)[0].pairs, []);
    }

    #[test]
    fn a_long_sweep_is_explained_at_its_last_problems_and_a_wrong_kernel_never() {
        let mut sweep: Vec<_> = (0..9).map(|n| configuration(n.into(), 64.0, 10.0)).collect();
        sweep[7].kernels[0].check = Check::Mismatch;
        assert_eq!(
            Vec::from_iter(worth_asking(&Vec::from_iter(&sweep), 0.01).iter().map(|question| question.home)),
            [8, 6, 5, 4]
        );
    }
}
