//! The launches with probes: one that counts, one that times the SMs, and one that times the warps' laps.

use rayon::prelude::*;

use super::count::Counting;
use super::machine::Positions;
use crate::code::{Language, Places};
use crate::explain::ProfiledLaunch;
use crate::explain::evidence::{Evidence, LapTimes, NotCounted};
use crate::explain::lab::Lab;
use crate::instrument::laps::{self, Course};
use crate::instrument::timeline::{self, Timeline};
use crate::instrument::way_out::{self, Pace};
use crate::instrument::{Rewritten, Subject};
use crate::results::{Cache, Device};

struct Probes<'a> {
    subject: Subject<'a>,
    counting: Result<Counting, NotCounted>,
    timeline: Rewritten,
    laps: Option<(Course, Rewritten)>,
}

/// Evidence for each of `kernels`, with no what-ifs yet.
pub(super) fn all(
    lab: &mut dyn Lab,
    kernels: &[ProfiledLaunch],
    device: &Device,
    cache: Cache,
) -> Vec<Evidence> {
    let probes: Vec<_> = kernels.par_iter().map(|kernel| Probes::of(kernel, device.sms)).collect();
    let to_assemble = probes.iter().flatten().flat_map(|probes| {
        let counting = probes.counting.iter().map(|counting| &counting.rewritten);
        let all = counting.chain([&probes.timeline]).chain(probes.laps.iter().map(|(_, laps)| laps));
        all.map(|probed| (probes.subject.launch.entry.as_str(), probed))
    });
    lab.prepare(&to_assemble.collect::<Vec<_>>());

    let run = |(kernel, probes): (&ProfiledLaunch, Option<Probes>)| {
        let fits_cache =
            kernel.plan.footprint(&kernel.candidate.work).is_some_and(|size| size <= device.l2_bytes);
        let unprobed = Evidence {
            name: kernel.name.to_owned(),
            net: kernel.net,
            grid: kernel.launch.grid,
            block: kernel.launch.block,
            occupancy: kernel.occupancy.cloned(),
            registers: kernel.facts.and_then(|facts| facts.registers),
            language: kernel.subject.map(language).unwrap_or_default(),
            clock_mhz: kernel.clock_mhz,
            wgmma_serialised: kernel.facts.and_then(|facts| facts.wgmma_serialised.clone()),
            is_warm: cache == Cache::Warm && fits_cache,
            profile: Err(NotCounted::NoPtx),
            timeline: None,
            laps: None,
            wave_bytes: None,
            what_ifs: Vec::new(),
        };
        match probes {
            Some(probes) => probes.run(lab, kernel, unprobed),
            None => unprobed,
        }
    };
    kernels.iter().zip(probes).map(run).collect()
}

impl<'a> Probes<'a> {
    fn of(kernel: &ProfiledLaunch<'a>, sms: u32) -> Option<Self> {
        let subject = kernel.subject?;
        let on_an_sm = subject.launch.grid.count().div_ceil(sms.into());
        let resident =
            kernel.occupancy.map_or(1, |resident| u64::from(resident.blocks_per_sm).min(on_an_sm) as u32);
        let laps = Course::of(subject).map(|course| {
            let probed = laps::probe(subject, &course, resident);
            (course, probed)
        });
        Some(Self {
            subject,
            counting: Counting::new(kernel, subject, sms),
            timeline: timeline::probe(subject),
            laps,
        })
    }

    fn run(self, lab: &mut dyn Lab, kernel: &ProfiledLaunch, unprobed: Evidence) -> Evidence {
        let code = self.subject.reachable();
        let places = Places::of(&code, kernel.origin, |source| {
            lab.source_line(kernel.launch.module, &source.file, source.line)
        });
        let mut words_of = |probed: &Rewritten, cache| {
            let words = lab.probe(kernel, kernel.launch, probed, Pace::Kept, cache).ok()?.words;
            (!way_out::was_taken(&words)).then_some(words)
        };
        let timeline = words_of(&self.timeline, Cache::Warm).and_then(|words| Timeline::read(&words));
        let laps = self.laps.as_ref().and_then(|(course, probed)| {
            let as_timed = if unprobed.is_warm { Cache::Warm } else { Cache::Cold };
            let roles = laps::read(self.subject, course, &words_of(probed, as_timed)?)?;
            let place_at = |byte| places.in_source(code.instructions().find(|each| each.span.start == byte)?);
            let laps = course.laps.iter().map(|(lap, first)| (lap.clone(), place_at(*first))).collect();
            Some(LapTimes { laps, roles })
        });
        let positions = Positions { places: &places, course: self.laps.as_ref().map(|(course, _)| course) };
        let profile = self.counting.and_then(|counting| counting.run(lab, kernel, &positions));
        Evidence { profile, timeline, laps, ..unprobed }
    }
}

fn language(subject: Subject) -> Language {
    Language::of(&subject.code(), subject.text.contains(".reqntid"))
}
