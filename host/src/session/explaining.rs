//! The last stage: finds the causes of a comparison that has been timed.

use std::collections::HashMap;

use super::Session;
use super::lab::WorkerLab;
use crate::base::module::Image;
use crate::base::units::Micros;
use crate::explain::{self, Contestant};
use crate::instrument::Subject;
use crate::plan::Comparison;
use crate::ptx;
use crate::results;

impl Session {
    pub fn explain(&mut self, plan: &Comparison, measured: &mut results::Comparison) {
        let modules = self.modules.clone();
        let facts = self.facts.clone();
        let mut parsed = HashMap::new();
        for launch in plan.launches() {
            if let Image::Ptx(text) = &modules[&launch.module].image {
                parsed.entry(launch.module).or_insert_with(|| Some((text, ptx::parse(text).ok()?)));
            }
        }
        let contestant = |candidate: usize| {
            let launch = &plan.kernels[candidate].launch;
            let code = parsed.get(&launch.module).and_then(Option::as_ref);
            Some(Contestant {
                candidate,
                name: &plan.kernels[candidate].name,
                net: measured.ranked_time(&measured.kernels[candidate])?,
                launch,
                facts: facts.get(&launch.module).and_then(|facts| facts.find(&launch.entry).ok()),
                subject: code.map(|(text, ptx)| Subject { text, ptx, launch, buffers: &plan.buffers }),
            })
        };
        let kernels: Vec<_> = (0..plan.kernels.len()).filter_map(contestant).collect();
        let slowest = Micros(kernels.iter().map(|kernel| kernel.net.0).fold(0.0, f64::max));
        let evidence = explain::gather(&mut WorkerLab::new(self, plan, slowest), &kernels);
        if let Some(folder) = std::env::var_os("WARPWATCH_EVIDENCE") {
            let path = std::path::Path::new(&folder).join(format!("{}.json", plan.name));
            crate::base::output::Output::open(&path).and_then(|file| file.write_json(&evidence)).ok();
        }
    }
}
