//! One comparison's results.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cause::Win;
use super::condition::{Cache, ConditionName, Verdict};
use super::finding::{Finding, FindingCode};
use super::kernel::checks::{CheckName, CheckResult};
use super::kernel::{Check, Kernel};
use super::pair::Pair;
use super::ranking::Contender;
use super::run::device::Device;
use crate::base::params::{Labels, Params, describe_with};
use crate::base::units::Micros;

/// Kernels that were timed against each other, in one configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Comparison {
    /// The configurations of a sweep share it.
    pub name: String,
    /// The built-in experiment that it is part of.
    pub experiment: Option<String>,
    /// The card that measured it. Only results that were merged from several cards have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<Device>,
    /// The value of every parameter in this configuration.
    pub params: Params,
    /// The parameters that change what is computed. Configurations compete only where these are equal.
    #[serde(default)]
    pub problem: Params,
    /// The word of every choice in this configuration.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Those of them that change what is computed.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub problem_labels: Labels,
    /// The parameter that run time should grow with.
    pub work: Option<String>,
    /// What the timing took, in seconds, without loading and set-up.
    pub wall_s: Option<f64>,
    /// What the trials after the timing took, in seconds. Without it, a comparison had only the quick checks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check_s: Option<f64>,
    /// What explaining took, in seconds, if it was explained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explain_s: Option<f64>,
    /// What L2 held when each timed launch started.
    #[serde(default = "Cache::unstated")]
    pub cache: Cache,
    /// The condition that its kernels' `net_us` is of, where that isn't `graph`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub net_of: Option<ConditionName>,
    /// An empty kernel, timed in the same rounds.
    pub floor_us: Option<Micros>,
    /// The empty kernel's time in each round.
    #[serde(default)]
    pub floor_samples_us: Vec<Micros>,
    /// How often the GPU's timer ticks. Above 0.1 µs, times are placed between its ticks by counting cycles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timer_tick_us: Option<Micros>,
    /// What an empty kernel's time hides of a real one's on this GPU. It has been added to the kernels' samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden_us: Option<Micros>,
    /// Readings taken during the timing, in order.
    #[serde(default)]
    pub sm_clock: Vec<ClockReading>,
    /// In the order given.
    pub kernels: Vec<Kernel>,
    /// Each candidate against its baseline.
    pub pairs: Vec<Pair>,
    /// Only the configuration that won a sweep has it, and only where no pair says the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub win: Option<Win>,
    /// The most serious first.
    pub findings: Vec<Finding>,
    /// What a reader should know about how this comparison was run.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// The SM clock, read on the GPU between rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClockReading {
    /// How many rounds had been timed. A round launches every kernel once.
    pub round: usize,
    /// The cycles counted over the time that passed.
    pub mhz: f64,
}

impl Comparison {
    /// The kernel of that name.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The pair in which that kernel is the candidate.
    pub fn pair(&self, candidate: &str) -> Option<&Pair> {
        self.pairs.iter().find(|pair| pair.candidate == candidate)
    }

    /// That kernel's finding of one kind.
    pub fn finding(&self, kernel: &str, code: FindingCode) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.code == code && finding.kernel.as_deref() == Some(kernel))
    }

    /// Whether a pair is unclear only because nothing was timed.
    pub(crate) fn is_untimed(&self, pair: &Pair) -> bool {
        let is_timed = self.kernel(&pair.candidate).is_some_and(|kernel| kernel.net_us.is_some());
        pair.verdict == Verdict::Unclear && pair.ratio.is_none() && !is_timed
    }

    /// The conditions that it was timed under, other than the one that `net_us` is of.
    pub(crate) fn other_conditions(&self) -> IndexSet<ConditionName> {
        let of_pairs = self.pairs.iter().flat_map(|pair| &pair.conditions).map(|condition| condition.name);
        let of_kernels = self.kernels.iter().flat_map(Kernel::other_times).map(|(name, _)| name);
        of_pairs
            .chain(of_kernels)
            .filter(|&name| name != self.net_of.unwrap_or(ConditionName::Graph))
            .collect()
    }

    /// One call of a kernel under a condition, if it was timed so.
    pub(crate) fn time_under(&self, kernel: &str, name: ConditionName) -> Option<Micros> {
        let own = self.pair(kernel).and_then(|pair| pair.condition(name)?.candidate_us);
        let mut against = self.pairs.iter().filter(|pair| pair.baseline == kernel);
        let alone = || Some(self.kernel(kernel)?.other_times().find(|&(each, _)| each == name)?.1);
        own.or_else(|| against.find_map(|pair| pair.condition(name)?.baseline_us)).or_else(alone)
    }

    /// A kernel's net time, unless it failed, gave wrong output or is dead code.
    pub(crate) fn ranked_time(&self, kernel: &Kernel) -> Option<Micros> {
        let is_sound = matches!(kernel.check, Check::Ok | Check::Unchecked);
        kernel.net_us.filter(|_| is_sound && !self.is_dead_code(kernel))
    }

    pub(crate) fn is_dead_code(&self, kernel: &Kernel) -> bool {
        self.finding(&kernel.name, FindingCode::DeadCode).is_some_and(|finding| !finding.allowed)
    }

    /// Whether a kernel's checks let it be named the best. Results from before checks were listed don't tell.
    pub(crate) fn vouches_for(&self, kernel: &Kernel) -> bool {
        let is_allowed = self.finding(&kernel.name, FindingCode::Unchecked).is_some_and(|it| it.allowed);
        is_allowed || kernel.checks.iter().all(|check| check.result != CheckResult::NotRun)
    }

    /// Those that are judged in a pair, and that a check couldn't run on, unless the user has allowed that.
    pub(crate) fn unchecked_candidates(&self) -> impl Iterator<Item = &str> {
        let is_unchecked =
            |name: &&str| self.finding(name, FindingCode::Unchecked).is_some_and(|it| !it.allowed);
        self.pairs.iter().map(|pair| pair.candidate.as_str()).filter(is_unchecked)
    }

    /// Whether a kernel has passed the quick checks, and is yet to get the others.
    pub(crate) fn may_vouch_for(&self, kernel: &Kernel) -> bool {
        let outputs = kernel.check_of(CheckName::Outputs);
        self.check_s.is_none() && outputs.is_some_and(|outputs| outputs.result != CheckResult::NotRun)
    }

    /// Whether a kernel may be named the best.
    pub(crate) fn competes(&self, kernel: &Kernel) -> bool {
        !kernel.other_output && !kernel.partial && self.ranked_time(kernel).is_some()
    }

    /// Equal where the configurations of one problem launch a kernel alike. A lone kernel is what its sweep is
    /// about, so each of its configurations counts.
    pub(crate) fn launch_of<'k>(&self, kernel: &'k Kernel) -> Option<(&'k str, &'k str)> {
        Some((kernel.name.as_str(), kernel.launch_key.as_deref().filter(|_| self.kernels.len() > 1)?))
    }

    /// Whether it launches the `other` configuration's kernel just as that does, on the same problem.
    pub(crate) fn repeats(&self, other: &Self, kernel: &str) -> bool {
        let theirs = other.kernel(kernel).and_then(|kernel| other.launch_of(kernel));
        let own = self.kernel(kernel).and_then(|kernel| self.launch_of(kernel));
        own.is_some() && own == theirs && self.has_problem_of(other)
    }

    pub(crate) fn has_problem_of(&self, other: &Self) -> bool {
        self.problem == other.problem && self.problem_labels == other.problem_labels
    }

    /// Takes over what was added to an earlier diagnosis of the same run.
    pub(crate) fn keep_attachments_of(&mut self, earlier: Self) {
        self.kernels.iter_mut().zip(earlier.kernels).for_each(|(kernel, was)| kernel.listing = was.listing);
        self.pairs.iter_mut().zip(earlier.pairs).for_each(|(pair, was)| pair.code_diff = was.code_diff);
        let added: Vec<_> = earlier.notes.into_iter().filter(|note| !self.notes.contains(note)).collect();
        self.notes.extend(added);
    }

    /// The model of GPU, where the results hold several cards.
    pub(crate) fn model(&self) -> Option<&str> {
        self.device.as_ref().map(|device| device.name.as_str())
    }

    /// Its choices and parameters, in words.
    pub(crate) fn setting(&self) -> String {
        describe_with(&self.labels, &self.params)
    }

    /// Those that change what is computed.
    pub(crate) fn problem_setting(&self) -> String {
        describe_with(&self.problem_labels, &self.problem)
    }

    /// Those with these names.
    pub(crate) fn setting_among(&self, names: &[&str]) -> String {
        describe_with(&self.labels_among(names), &self.params_among(names))
    }

    /// A choice's word, or a parameter's value.
    pub(crate) fn value_of(&self, name: &str) -> Option<String> {
        self.labels.get(name).cloned().or_else(|| self.params.get(name).map(f64::to_string))
    }

    /// One of its kernels, with the choices and parameters that have these names.
    pub(crate) fn contender(&self, kernel: &Kernel, names: &[&str]) -> Contender {
        Contender {
            kernel: kernel.name.clone(),
            params: self.params_among(names),
            labels: self.labels_among(names),
            net_us: kernel.net_us.unwrap_or_default(),
        }
    }

    fn labels_among(&self, names: &[&str]) -> Labels {
        let mut labels = self.labels.clone();
        labels.retain(|name, _| names.contains(&name.as_str()));
        labels
    }

    fn params_among(&self, names: &[&str]) -> Params {
        let mut params = self.params.clone();
        params.retain(|name, _| names.contains(&name.as_str()));
        params
    }
}

/// The names of the choices, and then of the parameters, whose values differ between these comparisons.
pub(crate) fn swept<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>) -> Vec<&'a str> {
    let all: Vec<_> = comparisons.into_iter().collect();
    let Some(&first) = all.first() else { return Vec::new() };
    let labels = first
        .labels
        .iter()
        .filter(|&(name, word)| all.iter().any(|other| other.labels.get(name) != Some(word)));
    let params = first
        .params
        .iter()
        .filter(|&(name, value)| all.iter().any(|other| other.params.get(name) != Some(value)));
    labels.map(|(name, _)| &**name).chain(params.map(|(name, _)| &**name)).collect()
}
