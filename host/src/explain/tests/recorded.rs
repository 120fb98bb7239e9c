//! Causes from what an H100 measured of the pairs in tests/causes. `WARPWATCH_EVIDENCE=FOLDER` records a pair.

use std::path::Path;

use serde::Deserialize;

use crate::base::units::Micros;
use crate::explain::evidence::Variant;
use crate::explain::profile::Pipe;
use crate::explain::{Chip, Evidence, HARMLESS, Rates, unexplained};
use crate::results::{self, Cause, CauseCode, Resource};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/causes");

#[derive(Deserialize)]
pub(crate) struct Recording {
    rates: Rates,
    /// The slower first.
    pub kernels: [Evidence; 2],
}

impl Recording {
    pub fn of(name: &str) -> Self {
        let path = Path::new(FOLDER).join(format!("recorded/{name}.json"));
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
    }

    pub fn chip(&self) -> Chip<'_> {
        Chip { sms: self.rates.sms, rates: Some(&self.rates) }
    }

    fn causes(&self) -> Vec<Cause> {
        self.chip().causes_within_gap(
            &self.kernels[0],
            &self.kernels[1],
            self.kernels[0].net - self.kernels[1].net,
        )
    }
}

#[cfg(feature = "cli")]
#[test]
fn every_pair_gets_its_cause_and_its_line_first_and_no_decoy_matters() {
    #[derive(Deserialize)]
    struct Expected {
        codes: Vec<CauseCode>,
        #[serde(default)]
        lines: Vec<String>,
    }
    let expected = std::fs::read_to_string(Path::new(FOLDER).join("expected.toml")).unwrap();
    for (name, Expected { codes, lines }) in
        toml::from_str::<std::collections::BTreeMap<String, _>>(&expected).unwrap()
    {
        let causes = Recording::of(&name).causes();
        let [first, rest @ ..] = &causes[..] else { panic!("{name} has no cause") };
        assert!(codes.contains(&first.code) && first.share > Some(0.7), "{name}: {causes:#?}");
        let text = first.place.as_ref().and_then(|place| place.text.as_deref()).unwrap_or_default();
        assert!(lines.is_empty() || lines.iter().any(|line| text.contains(line)), "{name}: {text}");
        let mut tried_fixes = rest.iter().filter(|cause| cause.predicted_us.is_some());
        assert!(tried_fixes.all(|cause| cause.share < Some(HARMLESS)), "{name}: {causes:#?}");
    }
}

#[test]
fn a_lone_kernel_gets_its_fix_and_a_sound_one_only_its_bound() {
    let columns = Recording::of("columns");
    let [by_columns, by_rows] = &columns.kernels;
    let cause = &columns.chip().causes(by_columns)[0];
    assert!(cause.message.contains("% of its time: uncoalesced access at causes.cu:7, `y[at] = 2.0f * x[at]`. A warp touches 32 sectors per request instead of 4."), "{cause:#?}");
    assert_eq!(columns.chip().limits(by_rows)[0].resource, Resource::Dram);
    assert!(columns.chip().causes(by_rows).iter().all(|cause| cause.share < Some(0.2)));
}

#[test]
fn a_lone_kernels_waits_are_measured_though_they_reach_no_limit() {
    let mut waiting = Recording::of("waiting");
    waiting.rates.load_latency = waiting.rates.load_latency * 0.4;
    let kernel = &waiting.kernels[0];
    let waits =
        waiting.chip().limits(kernel).into_iter().find(|limit| limit.resource == Resource::LoadLatency);
    let waits = waits.unwrap().share;
    let cause = &waiting.chip().causes(kernel)[0];
    assert_eq!((cause.code, cause.evidence), (CauseCode::Latency, results::Evidence::WhatIf));
    assert!(
        waits < 0.5 && cause.share > Some(0.2) && cause.share <= Some(waits + 1e-9),
        "{waits} {cause:#?}"
    );
}

#[test]
fn a_what_if_that_did_other_work_gives_way_to_the_limit() {
    let mut table = Recording::of("table");
    assert_eq!(table.causes()[0].evidence, results::Evidence::WhatIf);
    table.kernels[0].what_ifs.iter_mut().for_each(|timed| timed.did_other_work = true);
    let cause = &table.causes()[0];
    assert_eq!(
        (cause.code, cause.evidence, cause.predicted_us),
        (CauseCode::BankConflict, results::Evidence::Limit, None)
    );
}

#[test]
fn a_what_if_that_is_held_back_gives_way_only_to_saturated_shared_memory() {
    let mut table = Recording::of("table");
    for timed in table.kernels[0].what_ifs.iter_mut().filter(|timed| timed.change == Variant::ConflictFree) {
        timed.variant = timed.original * 0.7;
    }
    let conflict = |table: &Recording| {
        let cause = table.causes().into_iter().find(|cause| cause.code == CauseCode::BankConflict).unwrap();
        (cause.evidence, cause.share > Some(0.9))
    };
    assert_eq!(conflict(&table), (results::Evidence::Limit, true));
    table.rates.shared_wavefronts *= 1.5;
    assert_eq!(conflict(&table), (results::Evidence::WhatIf, false));
}

#[test]
fn doubles_are_named_while_their_pipe_is_half_as_busy_as_the_busiest() {
    let first_cause = |more_instructions: f64| {
        let mut pair = Recording::of("decoy-fp64");
        let issue = pair.rates.issue;
        let kernel = &mut pair.kernels[0];
        let line = &mut kernel.profile.as_mut().unwrap().lines[0];
        *line.instructions.entry(Pipe::Fp32).or_default() += more_instructions * issue * kernel.net.0;
        line.working_lanes = 32.0 * line.total();
        kernel.net = kernel.net * (1.0 + more_instructions);
        pair.causes()[0].code
    };
    assert_eq!([1.0, 3.0].map(first_cause), [CauseCode::Fp64, CauseCode::Instructions]);
}

#[test]
fn a_placebo_that_gains_as_much_leaves_no_cause() {
    let mut columns = Recording::of("columns");
    for timed in columns.kernels[0].what_ifs.iter_mut().filter(|timed| timed.change == Variant::Coalesced) {
        timed.variant = timed.original * 0.8;
        timed.placebo = Some(timed.variant);
    }
    assert!(unexplained(&columns.causes()) > 0.99);
}

#[test]
fn a_gap_between_equal_counts_is_unexplained() {
    for name in ["columns", "table", "waiting", "rereading"] {
        let mut twins = Recording::of(name);
        twins.kernels[1] = twins.kernels[0].clone();
        twins.kernels[0].net = twins.kernels[0].net + Micros(100.0);
        for timed in &mut twins.kernels[0].what_ifs {
            for time in [&mut timed.original, &mut timed.variant].into_iter().chain(&mut timed.placebo) {
                *time = *time + Micros(if timed.change == Variant::EmptyGrid { 0.0 } else { 100.0 });
            }
        }
        assert!(unexplained(&twins.causes()) > 0.95, "{name}: {:#?}", twins.causes());
    }
}
