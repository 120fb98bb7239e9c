//! Comparing and timing. Other Python threads run meanwhile.

use std::time::Duration;

use pyo3::prelude::*;
use warpwatch::callables::{self, Contest, Domain};

use crate::adapter::{Adapter, Escape};
use crate::arrays::Array;
use crate::errors::{InputError, raised};
use crate::gpus::with_gpu;
use crate::results::Results;

/// The `Options` of `_options.py`.
#[derive(FromPyObject)]
pub struct Options {
    cache: String,
    judge: Option<String>,
    margin: f64,
    max_time: f64,
    seed: Option<u32>,
    fail_if_slower: Option<f64>,
    explain: bool,
    rtol: Option<f64>,
    atol: Option<f64>,
    bytes: Option<f64>,
    flops: Option<f64>,
    against_previous: bool,
    any_floats: bool,
    allow: Vec<String>,
    params: Vec<(String, f64)>,
    labels: Vec<(String, String)>,
}

impl Options {
    fn checked(self) -> PyResult<callables::Options> {
        let mut options = callables::Options::default();
        options.set_cache(&self.cache).map_err(raised)?;
        if let Some(judge) = &self.judge {
            options.set_judge(judge).map_err(raised)?;
        }
        let max_time = Duration::try_from_secs_f64(self.max_time).ok().filter(|time| !time.is_zero());
        options.max_time = max_time.ok_or_else(|| {
            InputError::new_err(format!("max_time is {}; give a number of seconds above 0", self.max_time))
        })?;
        self.allow.iter().try_for_each(|code| options.allow(code)).map_err(raised)?;
        options.margin = self.margin;
        options.seed = self.seed.unwrap_or(options.seed);
        options.fail_if_slower = self.fail_if_slower;
        options.explain = self.explain;
        options.rtol = self.rtol;
        options.atol = self.atol;
        options.bytes = self.bytes;
        options.flops = self.flops;
        options.against_previous = self.against_previous;
        options.any_floats = self.any_floats;
        options.params = self.params.into_iter().collect();
        options.labels = self.labels.into_iter().collect();
        options.validate().map_err(raised).map(|()| options)
    }
}

#[pyfunction]
pub fn check_options(options: Options) -> PyResult<()> {
    options.checked().map(drop)
}

type Named = Vec<(String, Array)>;

/// The `Contest` of `_contest.py`.
#[derive(FromPyObject)]
pub struct Entries {
    name: String,
    candidates: Vec<Candidate>,
    arguments: Named,
    outputs: Named,
    statements: Statements,
}

/// The `Statements` of `_statements.py`.
#[derive(FromPyObject)]
struct Statements {
    inputs: Vec<Array>,
    kept: Vec<Array>,
    ranges: Vec<(Array, f64, f64)>,
    scratch: Vec<Array>,
    tolerances: Vec<(String, Option<f64>, Option<f64>)>,
    expected: Named,
    has_predicate: bool,
}

impl Statements {
    fn tell(self, contest: &mut Contest) {
        self.inputs.into_iter().for_each(|array| contest.domain(array.0, Domain::Open));
        self.kept.into_iter().for_each(|array| contest.domain(array.0, Domain::AsFilled));
        self.ranges
            .into_iter()
            .for_each(|(array, low, high)| contest.domain(array.0, Domain::Range(low, high)));
        self.scratch.into_iter().for_each(|array| contest.scratch(array.0));
        self.tolerances.into_iter().for_each(|(output, rtol, atol)| contest.tolerance(output, rtol, atol));
        self.expected.into_iter().for_each(|(name, array)| contest.expected(name, array.0));
        if self.has_predicate {
            contest.judge_by_predicate();
        }
    }
}

#[derive(FromPyObject)]
struct Candidate {
    name: String,
    adapter: Py<PyAny>,
    is_checked: bool,
    reached: Named,
}

#[pyfunction]
pub fn compare(
    py: Python,
    device: u32,
    entries: Entries,
    options: Options,
    poll: Py<PyAny>,
) -> PyResult<Results> {
    let options = options.checked()?;
    py.detach(|| {
        let escape = Escape::default();
        let mut contest = Contest::new(entries.name);
        for (name, array) in entries.arguments {
            contest.argument(name, array.0);
        }
        for (name, array) in entries.outputs {
            contest.output(name, array.0);
        }
        for Candidate { name, adapter, is_checked, reached } in entries.candidates {
            contest.callable(name, Adapter { object: adapter, escape: escape.clone() }, is_checked);
            for (name, array) in reached {
                contest.reached(name, array.0);
            }
        }
        entries.statements.tell(&mut contest);
        contest.interrupt_if(escape.interruption(poll));
        escape.or(with_gpu(device, |gpu| contest.run_on(gpu, &options))).map(Results)
    })
}

/// Gives each sample in microseconds, and why there was no graph.
#[pyfunction]
pub fn time(
    py: Python,
    device: u32,
    adapter: Py<PyAny>,
    options: Options,
    poll: Py<PyAny>,
) -> PyResult<(Vec<f64>, Option<String>)> {
    let options = options.checked()?;
    py.detach(|| {
        let escape = Escape::default();
        let adapter = Adapter { object: adapter, escape: escape.clone() };
        let is_interrupted = escape.interruption(poll);
        let times =
            escape.or(with_gpu(device, |gpu| callables::time(gpu, adapter, &options, is_interrupted)))?;
        Ok((times.samples.iter().map(|sample| sample.0).collect(), times.unrecordable))
    })
}
