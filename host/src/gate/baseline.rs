//! The kernels that a baseline holds, in today's types.

use crate::base::module::Modules;
use crate::base::params::{Labels, Params};
use crate::benchfile::Bench;
use crate::plan::{Comparison, Work};

/// Follows a stored kernel's name in the results.
pub(super) const SUFFIX: &str = " (baseline)";

pub(super) struct Baseline {
    pub modules: Modules,
    pub configurations: Vec<Configuration>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Configuration {
    pub params: Params,
    pub labels: Labels,
    /// Such as `x: 1024 f32`. The stored launches are in bounds only on buffers like these.
    pub buffers: Vec<String>,
    pub kernels: Vec<StoredKernel>,
}

#[derive(Debug, PartialEq)]
pub(super) struct StoredKernel {
    pub name: String,
    pub work: Work,
}

impl Baseline {
    pub fn of(bench: &Bench) -> Self {
        let configuration = |plan: &Comparison| {
            let running = plan.kernels.iter().filter(|kernel| kernel.runs());
            let kernels =
                running.map(|kernel| StoredKernel { name: kernel.name.clone(), work: kernel.work.clone() });
            Configuration {
                params: plan.params.clone(),
                labels: plan.labels.clone(),
                buffers: buffers_of(plan).collect(),
                kernels: kernels.collect(),
            }
        };
        Self {
            modules: bench.modules.clone(),
            configurations: bench.comparisons.iter().map(configuration).collect(),
        }
    }
}

pub(super) fn buffers_of(plan: &Comparison) -> impl Iterator<Item = String> {
    plan.buffers.iter().map(|buffer| format!("{}: {} {}", buffer.name, buffer.len, buffer.element.name()))
}
