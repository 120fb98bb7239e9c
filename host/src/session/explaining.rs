//! The last stage: finds the causes of comparisons that have been timed.

use std::path::Path;
use std::time::Instant;

use super::Session;
use super::lab::WorkerLab;
use super::questions::{self, Question};
use crate::base::output::Output;
use crate::base::progress::Progress;
use crate::base::units::Micros;
use crate::base::{builtin, interrupt};
use crate::explain::{self, CandidateProfile, Chip, Lab, LaunchTimes, PairToExplain, ProfiledLaunch, Rates};
use crate::plan::{Comparison, Launch, LaunchShape};
use crate::results::{self, Kernel, Occupancy};

/// Names a folder that gets all that was measured for each explanation. The tests' recordings come from it.
const EVIDENCE_FOLDER: &str = "WARPWATCH_EVIDENCE";

/// One launch of one of a question's kernels.
struct Examined<'a> {
    candidate: usize,
    index: usize,
    plan: &'a Comparison,
    launch: Launch,
    occupancy: Option<&'a Occupancy>,
}

fn timetable(kernel: &Kernel, seen: &[LaunchShape], is_in_graph: bool) -> LaunchTimes {
    let net = kernel.net_us.unwrap_or_default();
    let launches = match kernel.launches[..] {
        _ if !is_in_graph || kernel.grid.is_none() => None,
        [] => Some(vec![(kernel.name.clone(), net)]),
        _ => kernel
            .launches
            .iter()
            .map(|launch| Some((launch.short_name().to_owned(), launch.net_us?)))
            .collect(),
    };
    LaunchTimes {
        net,
        launches: launches.unwrap_or_default(),
        given: seen.iter().map(|each| each.given_bytes).collect(),
    }
}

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
            let evidence = self.gather(&question, plans, measured, first);
            let has_traffic = |each: &CandidateProfile| {
                each.is_counted() || each.timetable.given.iter().flatten().count() > 1
            };
            if self.rates.is_none() && evidence.iter().any(has_traffic) {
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

    /// `first` is the place of the first of these comparisons among the session's.
    fn gather(
        &mut self,
        question: &Question,
        plans: &[Comparison],
        measured: &[results::Comparison],
        first: usize,
    ) -> Vec<CandidateProfile> {
        let Some(device) = self.device.clone() else { return Vec::new() };
        let mut profiles = Vec::new();
        let mut examined = Vec::new();
        for (candidate, at) in question.kernels.iter().enumerate() {
            let plan = &plans[at.comparison];
            let kernel = &measured[at.comparison].kernels[at.kernel];
            let outcome = &self.outcomes[first + at.comparison];
            let launches =
                plan.kernels[at.kernel].launch.by_each_launch(&outcome.kernels[at.kernel].launches);
            // Times that hold the host's can't be set against a what-if's.
            let is_in_graph = outcome.kernels.iter().all(|each| each.unrecordable.is_none());
            let timetable = timetable(kernel, &outcome.kernels[at.kernel].launches, is_in_graph);
            for index in timetable.worth_examining() {
                let occupancy =
                    kernel.launches.get(index).map_or(&kernel.occupancy, |launch| &launch.occupancy);
                examined.push(Examined {
                    candidate,
                    index,
                    plan,
                    launch: launches[index].clone(),
                    occupancy: occupancy.as_ref(),
                });
            }
            profiles.push(CandidateProfile { name: kernel.name.clone(), timetable, examined: Vec::new() });
        }
        let mut rivalries = Vec::new();
        for &PairToExplain { slower, faster } in &question.rivalries {
            let find = |candidate, index| {
                examined.iter().position(|each| (each.candidate, each.index) == (candidate, index))
            };
            let pairs = profiles[slower].timetable.paired_with(&profiles[faster].timetable).into_iter();
            rivalries.extend(pairs.filter_map(|(own, rival)| {
                Some(PairToExplain { slower: find(slower, own)?, faster: find(faster, rival)? })
            }));
        }

        let code = self.code_of(examined.iter().map(|each| &each.launch));
        let mut kernels = Vec::new();
        for Examined { candidate, index, plan, launch, occupancy } in &examined {
            let CandidateProfile { name, timetable, .. } = &profiles[*candidate];
            let net = timetable.launches[*index].1;
            kernels.push(ProfiledLaunch {
                plan,
                launch,
                name,
                occupancy: *occupancy,
                net,
                rest: timetable.net - net,
                origin: code.origin(launch),
                facts: code.facts(launch),
                subject: code.subject(launch, &plan.buffers, net),
            });
        }
        let slowest = Micros(profiles.iter().map(|each| each.timetable.net.0).fold(0.0, f64::max));
        let cache = self.settings.cache;
        let evidence =
            explain::gather(&mut WorkerLab::new(self, slowest), &kernels, &rivalries, &device, cache);
        for (each, evidence) in examined.iter().zip(evidence) {
            profiles[each.candidate].examined.push((each.index, evidence));
        }
        profiles
    }

    /// Without them there are no limits, and the what-ifs stand alone.
    fn measure_rates(&mut self) -> Option<Rates> {
        self.measure_peaks();
        let device = self.device.clone()?;
        let mut lab = WorkerLab::new(self, Micros(0.0));
        let module = lab.load(builtin::rates());
        Rates::measure(&mut lab, module, &device).ok()
    }

    fn record(&self, profiles: &[CandidateProfile], name: &str) {
        if let Some(folder) = std::env::var_os(EVIDENCE_FOLDER) {
            let evidence: Vec<_> = profiles.iter().filter_map(CandidateProfile::main).collect();
            let file = format!("{}.json", name.replace(|c: char| !c.is_alphanumeric(), "-"));
            let recording = serde_json::json!({ "rates": self.rates, "kernels": evidence });
            Output::open(&Path::new(&folder).join(file)).and_then(|file| file.write_json(&recording)).ok();
        }
    }
}
