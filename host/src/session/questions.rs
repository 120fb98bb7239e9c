//! What is worth explaining in a run, and where the answers go.

use indexmap::{IndexMap, IndexSet};

use crate::diagnose::explained;
use crate::explain::{self, Chip, Evidence, Rivalry};
use crate::results::{Comparison, Contender, Device, Kernel, Pair, Verdict, Win, describe, swept};

/// Explaining takes about a second each time, so a long sweep gets it for only so many problems.
const MOST_QUESTIONS: usize = 4;
const MOST_KERNELS: usize = 8;

/// A kernel among the comparisons of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Located {
    pub comparison: usize,
    pub kernel: usize,
}

/// Kernels that are explained together.
#[derive(Debug, PartialEq)]
pub(super) struct Question {
    /// The comparison whose pairs are explained: in a sweep, the winner's.
    pub home: usize,
    pub kernels: Vec<Located>,
    pub rivalries: Vec<Rivalry>,
}

/// Regressions come first, and then each problem's best configuration, from the last problem back.
pub(super) fn worth_asking(measured: &[Comparison], margin: f64) -> Vec<Question> {
    let mut problems = IndexMap::<_, Vec<Located>>::new();
    for (comparison, each) in measured.iter().enumerate() {
        let ranked =
            (0..each.kernels.len()).filter(|&kernel| each.ranked_time(&each.kernels[kernel]).is_some());
        let problem = problems.entry((&each.name, describe(&each.problem))).or_default();
        problem.extend(ranked.map(|kernel| Located { comparison, kernel }));
    }
    let time = |at: &Located| measured[at.comparison].kernels[at.kernel].net_us.unwrap_or_default().0;
    let has_regression = |&at: &usize| measured[at].pairs.iter().any(|pair| pair.regression);
    let regressions = (0..measured.len()).filter(has_regression).map(|at| Question::about(measured, at));
    let winners = problems.values().rev().filter_map(|field| {
        let best = *field.iter().min_by(|a, b| time(a).total_cmp(&time(b)))?;
        let first = field[0];
        let mut question = Question::about(measured, best.comparison);
        if first.comparison != best.comparison && time(&first) > (1.0 + 2.0 * margin) * time(&best) {
            question.add_rivalry(first, best);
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

impl Question {
    /// Of many kernels, the regressions and the quickest are taken, each with its baseline.
    fn about(measured: &[Comparison], home: usize) -> Self {
        let comparison = &measured[home];
        let mut question = Self { home, kernels: Vec::new(), rivalries: Vec::new() };
        let locate = |name: &str| {
            let kernel = comparison.kernels.iter().position(|kernel| kernel.name == name)?;
            Some(Located { comparison: home, kernel })
        };
        let mut pairs: Vec<_> = comparison.pairs.iter().collect();
        pairs.sort_by(|a, b| {
            b.regression.cmp(&a.regression).then(a.ratio.unwrap_or(0.0).total_cmp(&b.ratio.unwrap_or(0.0)))
        });
        for pair in pairs {
            match (pair.verdict, locate(&pair.baseline), locate(&pair.candidate)) {
                _ if question.kernels.len() >= MOST_KERNELS => break,
                (Verdict::Faster, Some(baseline), Some(candidate)) => {
                    question.add_rivalry(baseline, candidate)
                }
                (Verdict::Slower, Some(baseline), Some(candidate)) => {
                    question.add_rivalry(candidate, baseline)
                }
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

    fn add_rivalry(&mut self, slower: Located, faster: Located) {
        let rivalry = Rivalry { slower: self.add(slower), faster: self.add(faster) };
        self.rivalries.push(rivalry);
    }

    /// `evidence` has an entry for each of the question's kernels.
    pub fn answer(
        &self,
        evidence: &[Evidence],
        chip: Chip,
        device: &Device,
        stated_bytes: Option<f64>,
        measured: &mut [Comparison],
    ) {
        for (at, evidence) in self.kernels.iter().zip(evidence) {
            explained::add_own(&mut measured[at.comparison], at.kernel, evidence, chip, device);
        }
        for &Rivalry { slower, faster } in &self.rivalries {
            let sides = [slower, faster].map(|side| (self.kernels[side], &evidence[side]));
            if self.kernels[slower].comparison == self.home {
                answer_pair(sides, chip, &mut measured[self.home]);
            } else if !sides
                .iter()
                .any(|(at, evidence)| explained::is_disturbed(&measured[at.comparison], evidence))
            {
                measured[self.home].win = Some(win(sides, chip, measured));
            }
        }
        self.kernels
            .iter()
            .map(|at| at.comparison)
            .collect::<IndexSet<_>>()
            .into_iter()
            .for_each(|at| explained::weigh_findings(&mut measured[at]));
        if let Some(stated) = stated_bytes {
            let at_home = self.kernels.iter().zip(evidence).filter(|(at, _)| at.comparison == self.home);
            explained::check_bytes(
                &mut measured[self.home],
                stated,
                &at_home.map(|(at, evidence)| (at.kernel, evidence)).collect::<Vec<_>>(),
            );
        }
    }
}

/// Each side is a kernel with its evidence, the slower first.
fn answer_pair(sides: [(Located, &Evidence); 2], chip: Chip, comparison: &mut Comparison) {
    let causes =
        explained::gap_causes(sides.map(|(at, evidence)| (&comparison.kernels[at.kernel], evidence)), chip);
    let names = sides.map(|(_, evidence)| &evidence.name);
    let is_theirs = |pair: &&mut Pair| names.contains(&&pair.baseline) && names.contains(&&pair.candidate);
    if let Some(pair) = comparison.pairs.iter_mut().find(is_theirs) {
        explained::add_to_pair(
            pair,
            causes,
            sides.iter().all(|(_, evidence)| evidence.counts().is_some()) && sides[0].1.is_measurable(),
        );
    }
}

/// The two may be one kernel, so the messages tell them apart by their parameters.
fn win(sides: [(Located, &Evidence); 2], chip: Chip, measured: &[Comparison]) -> Win {
    let differing = swept(sides.map(|(at, _)| &measured[at.comparison]));
    let params = |at: Located| measured[at.comparison].params_among(&differing);
    let labelled = sides.map(|(at, evidence)| {
        let name = format!("{} ({})", evidence.name, describe(&params(at)));
        (
            Kernel { name: name.clone(), ..measured[at.comparison].kernels[at.kernel].clone() },
            Evidence { name, ..evidence.clone() },
        )
    });
    let [(first, baseline), (_, best)] = sides;
    let mut causes =
        explained::gap_causes(labelled.each_ref().map(|(kernel, evidence)| (kernel, evidence)), chip);
    causes.iter_mut().for_each(|cause| cause.kernel.clone_from(&baseline.name));
    Win {
        kernel: best.name.clone(),
        baseline: Contender { kernel: baseline.name.clone(), params: params(first), net_us: baseline.net },
        unexplained: Some(explain::unexplained(&causes)),
        causes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Micros;
    use crate::results::Check;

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
        let [question] = &worth_asking(&sweep(30.0), 0.01)[..] else { panic!("there is one problem") };
        let [Rivalry { slower, faster }] = question.rivalries[..] else { panic!("{question:?}") };
        assert_eq!([slower, faster].map(|side| question.kernels[side].comparison), [0, 1]);
        assert_eq!(worth_asking(&sweep(10.1), 0.01)[0].rivalries, []);
    }

    #[test]
    fn a_long_sweep_is_explained_at_its_last_problems_and_a_wrong_kernel_never() {
        let mut sweep: Vec<_> = (0..9).map(|n| configuration(n.into(), 64.0, 10.0)).collect();
        sweep[7].kernels[0].check = Check::Mismatch;
        assert_eq!(
            Vec::from_iter(worth_asking(&sweep, 0.01).iter().map(|question| question.home)),
            [8, 6, 5, 4]
        );
    }
}
