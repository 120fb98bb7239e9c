//! Comparisons of functions that launch their work through a framework, as Python's do. The Python package is built on
//! this module.
//!
//! Each function is warmed up and recorded once. What it returns is checked against what the first returns. Where it
//! can name its kernels' PTX, they get every check and measured causes, as a bench file's do.

use std::collections::HashSet;
use std::time::Duration;

use super::Gpu;
pub use crate::base::element::Element;
use crate::base::error::{Error, Result};
use crate::base::open_enum::Known;
use crate::base::units::Micros;
pub use crate::gpu::enqueued_so_far;
use crate::measure::Settings;
use crate::plan::Tolerance;
pub use crate::plan::{Array, Callable, Code, Domain, Hazards, Precision};
use crate::results::{Allowances, Cache, ConditionName, Labels, Params, Results};
use crate::session::callables::{self, Callables, Entry, Lent, Role};

/// Far more than can be told apart in one comparison.
const MOST_CALLABLES: usize = 256;

/// What can be chosen about a comparison. Each is the command's flag, or the bench file's key, of the same name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What L2 holds when a timed launch starts.
    pub cache: Cache,
    /// The one condition that decides the verdicts. With none, all that apply do.
    pub judge: Option<ConditionName>,
    /// The share by which two times may differ and still be called the same.
    pub margin: f64,
    /// Sampling stops here even if the verdict isn't settled.
    pub max_time: Duration,
    /// Repeats the order of an earlier run's launches.
    pub seed: u32,
    /// The share by which a candidate may be slower before its pair is marked as a regression.
    pub fail_if_slower: Option<f64>,
    /// Whether causes are measured.
    pub explain: bool,
    /// With neither this nor `atol`, the tolerance follows each output's type and scale.
    pub rtol: Option<f64>,
    /// An element passes when `|got - baseline| <= atol + rtol * |baseline|`.
    pub atol: Option<f64>,
    /// The bytes that one call moves, for throughput.
    pub bytes: Option<f64>,
    /// The operations that one call does, for throughput.
    pub flops: Option<f64>,
    /// Each candidate is judged against the one before it, rather than the first.
    pub against_previous: bool,
    /// The functions are safe on any finite floats in their arguments, so wider ones are tried even where that can't be
    /// shown to be safe.
    pub any_floats: bool,
    /// The numbers that tell this comparison from the others of a sweep.
    pub params: Params,
    /// The words that do.
    pub labels: Labels,
    allowed: Allowances,
}

impl Default for Options {
    fn default() -> Self {
        let Settings { cache, margin, max_time, seed, .. } = Settings::default();
        Self {
            cache,
            judge: None,
            margin,
            max_time,
            seed,
            fail_if_slower: None,
            explain: true,
            rtol: None,
            atol: None,
            bytes: None,
            flops: None,
            against_previous: false,
            any_floats: false,
            params: Params::new(),
            labels: Labels::new(),
            allowed: Allowances::default(),
        }
    }
}

impl Options {
    /// Sets `cache` by the word that the command's flag takes.
    ///
    /// # Errors
    /// If there is no such word.
    pub fn set_cache(&mut self, word: &str) -> Result<()> {
        self.cache = chosen("cache", word, Cache::KNOWN)?;
        Ok(())
    }

    /// Sets `judge` by the word that the command's flag takes.
    ///
    /// # Errors
    /// If there is no such word.
    pub fn set_judge(&mut self, word: &str) -> Result<()> {
        self.judge = Some(chosen("judge", word, ConditionName::KNOWN)?);
        Ok(())
    }

    /// Makes warnings of the faults with this code.
    ///
    /// # Errors
    /// If there is no such fault.
    pub fn allow(&mut self, code: &str) -> Result<()> {
        self.allowed = self.allowed.and(Allowances::of(code)?);
        Ok(())
    }

    /// # Errors
    /// If a number is out of its range.
    pub fn validate(&self) -> Result<()> {
        let Self { margin, fail_if_slower, rtol, atol, bytes, flops, .. } = *self;
        let shares = [("margin", Some(margin)), ("fail_if_slower", fail_if_slower)];
        let sizes = [("rtol", rtol), ("atol", atol), ("bytes", bytes), ("flops", flops)];
        let shares =
            shares.map(|(name, value)| (name, value, 1.0, "a share from 0 to 1, such as 0.02 for 2%"));
        let sizes = sizes.map(|(name, value)| (name, value, f64::MAX, "a number that isn't negative"));
        for (name, value, most, wanted) in shares.into_iter().chain(sizes) {
            if let Some(value) = value.filter(|value| !(0.0..=most).contains(value)) {
                return Err(Error::Input(format!("{name} is {value}; give {wanted}")));
            }
        }
        Ok(())
    }

    fn settings(&self) -> Settings {
        let Self { cache, judge, margin, seed, allowed, .. } = *self;
        let max_time = self.max_time.min(Duration::from_secs(u32::MAX.into()));
        Settings {
            cache,
            judge,
            margin,
            seed,
            max_time,
            allowed,
            threshold: self.fail_if_slower.map(|share| 1.0 + share),
        }
    }
}

fn chosen<T: Copy>(option: &str, word: &str, all: &[Known<T>]) -> Result<T> {
    let known = all.iter().find(|each| each.word.eq_ignore_ascii_case(word.trim()));
    let words = || Vec::from_iter(all.iter().map(|each| each.word)).join(", ");
    Ok(known.ok_or_else(|| Error::Input(format!("{option} is {word:?}; give one of {}", words())))?.value)
}

/// Functions that do the same job, and the arrays that they share. Those arrays are as they were afterwards.
#[must_use = "nothing is measured until `run_on` is called"]
pub struct Contest(Callables);

impl Contest {
    /// One with no functions yet.
    pub fn new(name: impl Into<String>) -> Self {
        let mut callables = Callables::default();
        callables.problem.name = name.into();
        Self(callables)
    }

    /// Adds a function. The first is the baseline. One that isn't `checked` is meant to give other output.
    pub fn callable(&mut self, name: impl Into<String>, callable: impl Callable + 'static, checked: bool) {
        self.0.entries.push(Entry { name: name.into(), callable: Box::new(callable), is_checked: checked });
    }

    /// An array that every function is given.
    pub fn argument(&mut self, name: impl Into<String>, array: Array) {
        self.0.lent.push(Lent { name: name.into(), array, role: Role::Argument, reached_by: None });
    }

    /// An array that every function writes. It is poisoned first, unless the baseline is seen to read it.
    pub fn output(&mut self, name: impl Into<String>, array: Array) {
        self.0.lent.push(Lent { name: name.into(), array, role: Role::Output, reached_by: None });
    }

    /// An array that the function that was added last may use by itself, such as a module's weights.
    pub fn reached(&mut self, name: impl Into<String>, array: Array) {
        let reached_by = self.0.entries.len().checked_sub(1);
        self.0.lent.push(Lent { name: name.into(), array, role: Role::Reached, reached_by });
    }

    /// Says which other values an array may be tried with. The last statement about it holds.
    pub fn domain(&mut self, array: Array, domain: Domain) {
        self.0.statements.domains.push((array, domain));
    }

    /// An array that the baseline writes, and whose contents afterwards don't count.
    pub fn scratch(&mut self, array: Array) {
        self.0.statements.scratch.push(array);
    }

    /// The tolerance of one output, by its name, or by its place or key in the result.
    pub fn tolerance(&mut self, output: impl Into<String>, rtol: Option<f64>, atol: Option<f64>) {
        self.0.statements.tolerances.push((output.into(), Tolerance { rtol, atol }));
    }

    /// What the output of that name must hold, or else the next output in order.
    pub fn expected(&mut self, name: impl Into<String>, array: Array) {
        self.0.statements.expected.push((name.into(), array));
    }

    /// Leaves what the functions return to [`Callable::is_accepted`].
    pub fn judge_by_predicate(&mut self) {
        self.0.statements.has_predicate = true;
    }

    /// Asked often. Once it gives true, the comparison ends with [`Error::Interrupted`].
    pub fn interrupt_if(&mut self, is_interrupted: impl Fn() -> bool + 'static) {
        self.0.is_interrupted = Some(Box::new(is_interrupted));
    }

    /// Checks, times and explains the functions, in this process.
    ///
    /// # Errors
    /// If the baseline can't be called, or a kernel faults. Any other function that fails only has an invalid pair.
    pub fn run_on(self, gpu: &mut Gpu, options: &Options) -> Result<Results> {
        let Self(mut callables) = self;
        options.validate()?;
        let names: HashSet<_> = callables.entries.iter().map(|entry| &entry.name).collect();
        if !(1..=MOST_CALLABLES).contains(&names.len()) || names.len() < callables.entries.len() {
            let problem =
                format!("a comparison takes 1 to {MOST_CALLABLES} functions, each with a different name");
            return Err(Error::Input(problem));
        }
        let problem = &mut callables.problem;
        problem.tolerance = Tolerance { rtol: options.rtol, atol: options.atol };
        problem.risks_faults = options.any_floats;
        problem.bytes = options.bytes;
        problem.flops = options.flops;
        problem.params.clone_from(&options.params);
        problem.problem.clone_from(&options.params);
        problem.labels.clone_from(&options.labels);
        problem.problem_labels.clone_from(&options.labels);
        callables.is_ladder = options.against_previous;
        callables.statements.usual_domain = if options.any_floats { Domain::AnyFloats } else { Domain::Open };
        callables.explains = options.explain;
        callables.settings = options.settings();
        gpu.in_session(|session| callables::compare(session, callables))
    }
}

/// One function's times, each less the time of an empty kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Times {
    /// The estimate that a comparison would give, which outliers don't move.
    pub typical: Micros,
    /// In the order in which they were taken.
    pub samples: Vec<Micros>,
    /// Why it was timed outside a graph, with the host's time included.
    pub unrecordable: Option<String>,
}

/// Times one function, with no checks, until its time is known to within the margin.
///
/// # Errors
/// If it can't be called, or a kernel faults.
pub fn time(
    gpu: &mut Gpu,
    callable: impl Callable + 'static,
    options: &Options,
    is_interrupted: impl Fn() -> bool + 'static,
) -> Result<Times> {
    options.validate()?;
    let (timing, unrecordable) = gpu.in_session(|session| {
        callables::time(session, Box::new(callable), options.settings(), Some(Box::new(is_interrupted)))
    })?;
    let floor = timing.series(&timing.floor).time;
    let samples = &timing.kernels[0].samples;
    Ok(Times {
        typical: timing.series(samples).time - floor,
        samples: samples.iter().map(|&sample| sample - floor).collect(),
        unrecordable: unrecordable.map(|why| why.to_string()),
    })
}
