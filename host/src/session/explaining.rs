//! The last stage: finds the causes of comparisons that have been timed.

use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

use super::Session;
use super::lab::WorkerLab;
use super::questions::{self, Question};
use crate::base::module::Image;
use crate::base::output::Output;
use crate::base::progress::Progress;
use crate::base::units::Micros;
use crate::base::{builtin, interrupt};
use crate::explain::{self, Chip, Contestant, Evidence, Lab, Rates};
use crate::instrument::Subject;
use crate::plan::Comparison;
use crate::ptx;
use crate::results;

/// Names a folder that gets all that was measured for each explanation. The tests' recordings come from it.
const EVIDENCE_FOLDER: &str = "WARPWATCH_EVIDENCE";

impl Session {
    /// Explains the comparisons that were measured last, whose plans these are. Returns them, or none if
    /// nothing is explained.
    pub fn explain(&mut self, plans: &[Comparison], progress: &dyn Progress) -> &[results::Comparison] {
        if !self.explains || self.device.is_none() {
            return &[];
        }
        let mut all = std::mem::take(&mut self.comparisons);
        let first = all.len().saturating_sub(plans.len());
        let measured = &mut all[first..];
        for question in questions::worth_asking(measured, self.settings.margin) {
            if interrupt::presses() > 0 {
                break;
            }
            let start = Instant::now();
            let home = &plans[question.home];
            progress.announce(&format!("explaining {} {}", home.name, home.setting()));
            let evidence = self.gather(&question, plans, measured);
            if self.rates.is_none() && evidence.iter().any(|each| each.counts().is_some()) {
                self.rates = self.measure_rates();
            }
            self.record(&evidence, &home.name);
            if let Some(device) = self.device.as_ref().filter(|_| interrupt::presses() == 0) {
                let chip = Chip { sms: device.sms, rates: self.rates.as_ref() };
                question.answer(&evidence, chip, device, home.bytes, measured);
                measured[question.home].explain_s = Some(start.elapsed().as_secs_f64());
            }
        }
        self.comparisons = all;
        &self.comparisons[first..]
    }

    fn gather(
        &mut self,
        question: &Question,
        plans: &[Comparison],
        measured: &[results::Comparison],
    ) -> Vec<Evidence> {
        let Some(device) = self.device.clone() else { return Vec::new() };
        let launches =
            || question.kernels.iter().map(|each| &plans[each.comparison].kernels[each.kernel].launch);
        let modules: HashMap<_, _> =
            launches().map(|launch| (launch.module, self.modules[&launch.module].clone())).collect();
        let facts: HashMap<_, _> =
            modules.keys().filter_map(|id| Some((id, self.facts.get(id)?.clone()))).collect();
        let parsed = modules.iter().filter_map(|(id, module)| match &module.image {
            Image::Ptx(text) => Some((id, (text, ptx::parse(text).ok()?))),
            Image::Binary(_) => None,
        });
        let parsed: HashMap<_, _> = parsed.collect();
        let contestant = |each: &questions::Located| {
            let plan = &plans[each.comparison];
            let launch = &plan.kernels[each.kernel].launch;
            let measured = &measured[each.comparison].kernels[each.kernel];
            Contestant {
                plan,
                candidate: each.kernel,
                measured,
                net: measured.net_us.unwrap_or_default(),
                origin: &modules[&launch.module].origin,
                facts: facts.get(&launch.module).and_then(|facts| facts.find(&launch.entry).ok()),
                subject: parsed.get(&launch.module).map(|(text, ptx)| Subject {
                    text,
                    ptx,
                    launch,
                    buffers: &plan.buffers,
                }),
            }
        };
        let kernels: Vec<_> = question.kernels.iter().map(contestant).collect();
        let slowest = Micros(kernels.iter().map(|kernel| kernel.net.0).fold(0.0, f64::max));
        let cache = self.settings.cache;
        explain::gather(&mut WorkerLab::new(self, slowest), &kernels, &question.rivalries, &device, cache)
    }

    /// Without them there are no limits, and the what-ifs stand alone.
    fn measure_rates(&mut self) -> Option<Rates> {
        self.measure_peaks();
        let device = self.device.clone()?;
        let mut lab = WorkerLab::new(self, Micros(0.0));
        let module = lab.load(builtin::rates());
        Rates::measure(&mut lab, module, &device).ok()
    }

    fn record(&self, evidence: &[Evidence], name: &str) {
        if let Some(folder) = std::env::var_os(EVIDENCE_FOLDER) {
            let file = format!("{}.json", name.replace(|c: char| !c.is_alphanumeric(), "-"));
            let recording = serde_json::json!({ "rates": self.rates, "kernels": evidence });
            Output::open(&Path::new(&folder).join(file)).and_then(|file| file.write_json(&recording)).ok();
        }
    }
}
