//! Which configurations a file has, which of them a run takes, and how many it may.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;

use crate::base::error::{Error, Result};
use crate::benchfile::spec::space::Space;
use crate::benchfile::spec::{Outline, Spec};
use crate::benchfile::syntax::diagnostic::{BenchText, Checked, Diagnostic};
use crate::benchfile::syntax::limits::{MAX_LAUNCHES, MAX_SWEEP_SIZE, MAX_VALUES};

const SHORTEN: &str = "shorten the lists in [params]";

#[derive(Clone, Copy)]
pub(crate) struct Configuration {
    /// Its place among the `specs`.
    pub spec: usize,
    /// Which combination of the params' values it has.
    pub params: usize,
}

pub(crate) struct Configurations {
    /// The file as it reads with each combination of words. There is at least one.
    pub specs: Vec<Spec>,
    /// Those that meet `require`.
    pub all: Vec<Configuration>,
    /// This run's share of them.
    pub chosen: Vec<Configuration>,
}

impl Configurations {
    /// Takes part I of N, counted from 1. Configurations are dealt round-robin.
    pub fn choose(
        outline: &Outline,
        space: Space,
        file: &BenchText,
        shard: Option<(u32, u32)>,
        scratch: &Path,
    ) -> Result<Self> {
        let (part, parts) = shard.unwrap_or((1, 1));
        if !(1..=parts).contains(&part) {
            return Err(Error::Input(format!(
                "there is no shard {part} of {parts}; they are counted from 1"
            )));
        }
        let space = Arc::new(space);
        let located = |mistake| file.error(mistake);
        let too_large = |rule: String, cure: &str| {
            located(Diagnostic::at(&space.last_list(), format!("this sweep is too large: {rule}")).help(cure))
        };
        let shorten = if space.choices.0.is_empty() { SHORTEN } else { &format!("{SHORTEN} and [choices]") };
        let values = outline.values_per_configuration(&space).map_err(located)?;
        if space.size() > 1 && space.size().saturating_mul(outline.kernels().max(1)) > MAX_LAUNCHES {
            return Err(too_large(
                format!("configurations × kernels may be at most {MAX_LAUNCHES}"),
                shorten,
            ));
        }
        if space.size().saturating_mul(file.text.len()) as u64 > MAX_SWEEP_SIZE.0 {
            let rule = format!("configurations × the file's size may be at most {MAX_SWEEP_SIZE}");
            return Err(too_large(rule, shorten));
        }
        let (combinations, all) = required(&space).map_err(located)?;
        if combinations.len() * values > MAX_VALUES {
            let count = combinations.len();
            let rule = format!("{count} combinations of words × {values} values is above {MAX_VALUES}");
            return Err(too_large(rule, "shorten the lists in [choices]"));
        }
        let chosen: Vec<_> = all.iter().copied().skip(part as usize - 1).step_by(parts as usize).collect();
        if chosen.len() * values > MAX_VALUES {
            let rule = format!("{} configurations × {values} values is above {MAX_VALUES}", chosen.len());
            let enough = all.len().div_ceil(MAX_VALUES / values);
            return Err(too_large(
                rule,
                &format!("{shorten}, or run it in parts, from --shard 1/{enough} on"),
            ));
        }
        let specs = combinations.into_iter().map(|(of_problem, of_code)| {
            outline.spec(&space, space.choices.labels(of_problem, of_code), file, scratch)
        });
        Ok(Self { specs: specs.collect::<Checked<_>>().map_err(located)?, all, chosen })
    }
}

/// Combinations of words: of the choices that change the problem, and of the others.
type Combinations = IndexSet<(usize, usize)>;

/// The configurations that meet `require`, and the words that they have. Choices of code vary fastest, so that
/// buffers are kept from one configuration to the next.
fn required(space: &Space) -> Checked<(Combinations, Vec<Configuration>)> {
    let mut combinations = Combinations::new();
    let mut all = Vec::new();
    let mut unmet = None;
    for of_problem in 0..space.choices.combinations(true) {
        for params in 0..space.params.configurations() {
            let values = space.has_conditions().then(|| space.params.unchecked_values(params));
            for of_code in 0..space.choices.combinations(false) {
                let failed = values
                    .as_ref()
                    .and_then(|values| space.unmet(values, &space.choices.labels(of_problem, of_code)));
                match failed {
                    Some(span) => unmet = Some(span),
                    None => {
                        let spec = combinations.insert_full((of_problem, of_code)).0;
                        all.push(Configuration { spec, params });
                    }
                }
            }
        }
    }
    match unmet.filter(|_| all.is_empty()) {
        Some(span) => Err(Diagnostic::at(span, "no configuration meets `require`")
            .note(format!("of {} tried, the last fails this condition", space.size()))
            .help("loosen the conditions, or give the params other values")),
        None => Ok((combinations, all)),
    }
}
