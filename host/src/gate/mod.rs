//! The regression gate. A baseline holds compiled kernels, which run again beside today's: a stored time would
//! say as much about the runner and the card's temperature as about the code.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::module::Module;
use crate::base::output::Output;
use crate::base::units::Bytes;
use crate::benchfile::Bench;
use crate::code;
use crate::plan::{Candidate, Comparison, Launch, Reference};
use crate::results::{self, FORMAT, Params, Results, Verdict, describe};
use crate::session::Session;

const SUFFIX: &str = " (baseline)";
const LARGEST: Bytes = Bytes(1 << 30);
const MOST_DIFF_LINES: usize = 60;

/// What a baseline file holds under `stored`, beside the results.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    #[serde(skip)]
    path: PathBuf,
    modules: Vec<Arc<Module>>,
    configurations: Vec<Configuration>,
}

#[derive(Serialize, Deserialize)]
struct Configuration {
    params: Params,
    /// Such as `x: 1024 f32`. The stored launches are in bounds only on buffers like these.
    buffers: Vec<String>,
    kernels: Vec<StoredKernel>,
}

#[derive(Serialize, Deserialize)]
struct StoredKernel {
    name: String,
    launch: Launch,
}

fn buffers_of(plan: &Comparison) -> Vec<String> {
    plan.buffers
        .iter()
        .map(|buffer| format!("{}: {} {}", buffer.name, buffer.len, buffer.element.name()))
        .collect()
}

pub(crate) fn save(output: &Output, bench: &Bench, results: &Results) -> Result<()> {
    #[derive(Serialize)]
    struct Saved<'a> {
        #[serde(flatten)]
        results: &'a Results,
        stored: Stored,
    }
    output.write_json(&Saved { results, stored: Stored::of(bench) })
}

impl Stored {
    fn of(bench: &Bench) -> Self {
        let configuration = |plan: &Comparison| {
            let running = plan.kernels.iter().filter(|kernel| kernel.refused.is_none());
            let kernels = running
                .map(|kernel| StoredKernel { name: kernel.name.clone(), launch: kernel.launch.clone() });
            Configuration {
                params: plan.params.clone(),
                buffers: buffers_of(plan),
                kernels: kernels.collect(),
            }
        };
        let (modules, configurations) =
            (bench.modules.values().cloned().collect(), bench.comparisons.iter().map(configuration));
        Self { path: PathBuf::new(), modules, configurations: configurations.collect() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Saved {
            format: u32,
            stored: Option<serde_json::Value>,
        }
        let refuse = |problem: String| {
            Error::in_file(
                path,
                format!("{problem}; make a baseline with `warpwatch compare --save-baseline`"),
            )
        };
        let mut text = String::new();
        let read = File::open(path).and_then(|file| file.take(LARGEST.0 + 1).read_to_string(&mut text));
        if read.map_err(|cause| refuse(format!("can't be read: {cause}")))? as u64 > LARGEST.0 {
            return Err(refuse(format!("a baseline is at most {LARGEST}")));
        }
        let damaged = |cause: serde_json::Error| {
            refuse(format!(
                "this is {}: {cause}",
                if cause.is_eof() { "cut short" } else { "not a baseline" }
            ))
        };
        let Saved { format, stored } =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(damaged)?;
        if format > FORMAT {
            return Err(Error::in_file(
                path,
                format!("this is format {format}, and this warpwatch reads up to {FORMAT}; upgrade it"),
            ));
        }
        let stored = stored.ok_or_else(|| refuse("this holds results, but no compiled kernels".into()))?;
        Ok(Self { path: path.to_owned(), ..serde_json::from_value(stored).map_err(damaged)? })
    }

    pub fn modules(&self) -> Vec<Arc<Module>> {
        self.modules.clone()
    }

    /// Puts the stored kernels ahead of today's in each comparison, and pairs each with its namesake.
    pub fn interleave(&self, plans: &mut [Comparison]) -> Result<()> {
        let alone = plans.len() == 1 && self.configurations.len() == 1;
        let mut paired = false;
        for plan in plans.iter_mut() {
            // With no sweep, a changed parameter such as the block size is part of what is being judged.
            let stored = self.configurations.iter().find(|stored| alone || stored.params == plan.params);
            let runs_today = |old: &&StoredKernel| plan.kernels.iter().any(|new| new.name == old.name);
            let old: Vec<_> = stored.iter().flat_map(|stored| &stored.kernels).filter(runs_today).collect();
            if let Some(gone) = stored
                .iter()
                .flat_map(|stored| &stored.buffers)
                .find(|&buffer| !buffers_of(plan).contains(buffer))
            {
                let problem = format!(
                    "its kernels need the buffer `{gone}`, which today's run ({}) lacks",
                    describe(&plan.params)
                );
                return Err(Error::in_file(
                    &self.path,
                    format!("{problem}; go back to those sizes, or save a new baseline"),
                ));
            }
            paired |= !old.is_empty();
            plan.kernels
                .iter_mut()
                .for_each(|new| new.against = old.iter().position(|old| old.name == new.name));
            plan.kernels.splice(0..0, old.into_iter().map(StoredKernel::revived));
        }
        if paired || plans.is_empty() {
            return Ok(());
        }
        Err(Error::in_file(
            &self.path,
            "no stored kernel has the name and the parameters of one of today's; save a new baseline",
        ))
    }
}

impl StoredKernel {
    fn revived(&self) -> Candidate {
        let (name, launch) = (format!("{}{SUFFIX}", self.name), self.launch.clone());
        Candidate {
            name,
            launch,
            reduced_work: None,
            reference: Reference::Shared,
            against: None,
            refused: None,
        }
    }
}

/// For each of today's kernels, its name and how its listing differs from the stored one's, if that was stored.
pub(crate) fn code_changes(plan: &Comparison, session: &Session) -> Vec<(String, Option<String>)> {
    let listings =
        |kernel: &Candidate| session.facts(&kernel.launch).map(|facts| facts.listings()).unwrap_or_default();
    let change = |old: &Candidate, new: &Candidate| {
        let ((old_ptx, old_sass), (new_ptx, new_sass)) = (listings(old), listings(new));
        let diff =
            old_sass.zip(new_sass).or(old_ptx.zip(new_ptx)).map(|(old, new)| code::listing_diff(&old, &new));
        crate::base::text::first_lines(
            diff.unwrap_or_default(),
            MOST_DIFF_LINES,
            "`warpwatch inspect --diff`",
        )
    };
    let today = plan.kernels.iter().filter(|kernel| !kernel.name.ends_with(SUFFIX));
    today.map(|new| (new.name.clone(), new.against.map(|old| change(&plan.kernels[old], new)))).collect()
}

pub(crate) fn annotate(comparison: &mut results::Comparison, changes: Vec<(String, Option<String>)>) {
    for (name, change) in changes {
        match comparison.pairs.iter_mut().find(|pair| pair.candidate == name) {
            Some(pair) => {
                pair.code_diff = change.filter(|diff| !diff.is_empty() && pair.verdict != Verdict::Same)
            }
            None => comparison
                .notes
                .push(format!("The baseline has no {name} in this configuration, so it isn't gated.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::element::Element;
    use crate::base::units::Dim3;
    use crate::plan::build;

    fn bench(names: &[&str], len: u64) -> Bench {
        let module = Arc::new(crate::base::builtin::launch_order());
        let kernel = |name: &&str| {
            build::kernel(
                name,
                build::launch(module.id, name, Dim3::x(4), Dim3::x(64), vec![build::address("y")]),
            )
        };
        let plan =
            build::comparison("gate", vec![build::output("y", Element::F32, len)], names.iter().map(kernel));
        let _scratch = tempfile::tempdir().unwrap();
        Bench {
            comparisons: vec![plan],
            modules: [(module.id, module.clone())].into(),
            warnings: Vec::new(),
            _scratch,
        }
    }

    fn saved_and_read(bench: &Bench) -> Stored {
        let path = bench._scratch.path().join("baseline.json");
        save(&Output::open(&path).unwrap(), bench, &Results { format: FORMAT, ..Results::default() })
            .unwrap();
        Stored::read(&path).unwrap()
    }

    #[test]
    fn each_kernel_is_paired_with_its_stored_namesake() {
        let mut today = bench(&["new", "b", "a"], 256).comparisons;
        saved_and_read(&bench(&["a", "gone", "b"], 256)).interleave(&mut today).unwrap();
        let kernels: Vec<_> =
            today[0].kernels.iter().map(|kernel| (kernel.name.as_str(), kernel.against)).collect();
        assert_eq!(
            kernels,
            [("a (baseline)", None), ("b (baseline)", None), ("new", None), ("b", Some(1)), ("a", Some(0))]
        );
    }

    #[test]
    fn a_gate_that_would_judge_nothing_or_run_out_of_bounds_is_refused() {
        let stored = saved_and_read(&bench(&["a"], 256));
        let refusal =
            |names, len| stored.interleave(&mut bench(names, len).comparisons).unwrap_err().to_string();
        assert!(refusal(&["b"], 256).contains("no stored kernel has the name"));
        assert!(refusal(&["a"], 128).contains("need the buffer `y: 256 f32`"));
    }
}
