//! Causes from what a GPU measured of the pairs in tests/causes. `WARPWATCH_EVIDENCE=FOLDER` records a pair.

use std::path::Path;

use serde::Deserialize;

use crate::base::units::Micros;
use crate::explain::evidence::{NotCounted, Variant};
use crate::explain::profile::{Operation, Pipe, Site, Space};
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
        self.chip().causes_of_gap(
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
        assert!(codes.contains(&first.code) && first.share > Some(0.5), "{name}: {causes:#?}");
        assert!(
            causes.iter().filter_map(|cause| cause.share).sum::<f64>() <= 1.0 + 1e-9,
            "{name}: {causes:#?}"
        );
        let text = first.place.as_ref().and_then(|place| place.text.as_deref()).unwrap_or_default();
        assert!(lines.is_empty() || lines.iter().any(|line| text.contains(line)), "{name}: {text}");
        let mut tried_fixes = rest.iter().filter(|cause| cause.predicted_us.is_some());
        assert!(tried_fixes.all(|cause| cause.share < Some(HARMLESS)), "{name}: {causes:#?}");
    }
}

#[test]
fn a_lone_kernel_gets_its_fix_and_its_line_and_a_sound_one_its_bound() {
    let columns = Recording::of("columns");
    let chip = columns.chip();
    let [by_columns, by_rows] = &columns.kernels;
    let cause = &chip.causes(by_columns, by_columns.net)[0];
    let said =
        "% of its time: uncoalesced access at causes.cu:7, `y[at] = 2.0f * x[at]`. A warp touches 32 sectors";
    assert!(cause.message.contains(said), "{cause:#?}");
    assert_eq!(chip.account(by_columns).unwrap().lines[0].place.line, 7);
    // With an element for each thread, the launching of blocks is about as near a limit.
    assert!(chip.limits(by_rows)[..2].iter().any(|limit| limit.resource == Resource::Dram));
    assert!(chip.causes(by_rows, by_rows.net).iter().all(|cause| cause.code != CauseCode::Uncoalesced));
}

#[test]
fn with_no_counts_only_a_timed_wait_has_a_line() {
    let mut pair = Recording::of("retries");
    pair.kernels[0].profile = Err(NotCounted::OtherOutputs);
    let account = pair.chip().account(&pair.kernels[0]).unwrap();
    assert!(account.lines[0].place.text.as_ref().unwrap().contains("atomicAdd"));
    assert!(
        account
            .waits
            .iter()
            .all(|wait| wait.place.is_none() == (wait.kind == results::WaitKind::Instructions))
    );
}

#[test]
fn threads_that_the_timeline_lacks_wait_for_their_atomics_if_spreading_those_gains() {
    let at_the_atomic = |running: f64, uncontended: f64| {
        let mut pair = Recording::of("decoy-atomic-contention");
        let kernel = &mut pair.kernels[0];
        // The laps see only the loads, as when each warp's atomic enters the queue at once.
        kernel.laps.as_mut().unwrap().roles[0].cycles[2..].fill(0.0);
        kernel.timeline.as_mut().unwrap().threads = running * f64::from(pair.rates.sms * 2048);
        kernel.what_ifs[0].variant = kernel.net * uncontended;
        let lines = pair.chip().account(&pair.kernels[0]).unwrap().lines;
        assert!(lines.iter().map(|line| line.share).sum::<f64>() <= 1.0 + 1e-9);
        let is_atomic = |text: &String| text.contains("atomicAdd");
        lines.iter().find(|line| line.place.text.iter().any(is_atomic)).map_or(0.0, |line| line.share)
    };
    let shares = [at_the_atomic(0.3, 0.1), at_the_atomic(1.0, 0.1), at_the_atomic(0.3, 0.95)];
    assert!((0.55..0.75).contains(&shares[0]) && shares[1..] == [0.0; 2], "{shares:?}");
}

#[test]
fn instructions_are_not_said_to_wait_for_each_other_for_longer_than_any_takes() {
    let is_said = |instructions: f64| {
        let mut pair = Recording::of("misaligned");
        let lines = pair.kernels.iter_mut().flat_map(|kernel| &mut kernel.profile.as_mut().unwrap().lines);
        lines.flat_map(|line| line.instructions.values_mut()).for_each(|count| *count *= instructions);
        pair.causes().iter().any(|cause| cause.message.contains("wait for each other"))
    };
    assert_eq!([1.0, 0.1].map(is_said), [true, false]);
}

#[test]
fn no_unit_is_said_to_be_busy_for_longer_than_its_kernel_runs() {
    let mut table = Recording::of("table");
    let is_shown = |table: &Recording| {
        let units = table.chip().account(&table.kernels[0]).unwrap().units;
        assert!(units.iter().all(|unit| unit.busy_us < table.kernels[0].net), "{units:?}");
        units.iter().any(|unit| unit.resource == Resource::SharedMemory)
    };
    assert!(is_shown(&table));
    table.rates.shared_wavefronts /= 2.0;
    assert!(!is_shown(&table));
}

#[test]
fn copies_that_land_while_wgmma_reads_shared_memory_add_no_time_to_it() {
    let busy = |landing: f64| {
        let mut pair = Recording::of("masked-products");
        let profile = pair.kernels[0].profile.as_mut().unwrap();
        let wavefronts = 100.0 * pair.rates.shared_wavefronts;
        profile.lines[0].tensor_shared_bytes = 128.0 * wavefronts;
        let load = profile.global_loads().next().unwrap().clone();
        let units = landing * wavefronts;
        profile.sites.push(Site { space: Space::Shared, operation: Operation::Store, units, ..load });
        let units = pair.chip().account(&pair.kernels[0]).unwrap().units;
        units.iter().find(|unit| unit.resource == Resource::SharedMemory).unwrap().busy_us
    };
    assert_eq!(busy(0.5), busy(0.0));
    assert!(busy(1.5) > busy(0.0));
}

#[test]
fn a_what_if_that_did_other_work_gives_way_to_the_account() {
    let mut table = Recording::of("table");
    assert_eq!(table.causes()[0].evidence, results::Evidence::WhatIf);
    table.kernels[0].what_ifs.iter_mut().for_each(|timed| timed.did_other_work = true);
    let cause = &table.causes()[0];
    assert_eq!(
        (cause.code, cause.evidence, cause.predicted_us),
        (CauseCode::BankConflict, results::Evidence::Account, None)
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
    assert_eq!(conflict(&table), (results::Evidence::Account, true));
    table.rates.shared_wavefronts *= 1.5;
    assert_eq!(conflict(&table), (results::Evidence::WhatIf, false));
}

#[test]
fn doubles_are_named_until_other_instructions_take_longer() {
    let first_cause = |more_instructions: f64| {
        let mut pair = Recording::of("decoy-fp64");
        let issue = pair.rates.issue;
        let kernel = &mut pair.kernels[0];
        let line = &mut kernel.profile.as_mut().unwrap().lines[0];
        *line.instructions.entry(Pipe::Fp32).or_default() += more_instructions * issue * kernel.net.0;
        line.working_lanes = 32.0 * line.total();
        kernel.net = kernel.net * more_instructions.max(1.0);
        pair.causes()[0].code
    };
    assert_eq!([0.5, 3.0].map(first_cause), [CauseCode::Fp64, CauseCode::Instructions]);
}

#[test]
fn a_placebo_that_gains_as_much_gives_the_what_if_no_share() {
    let mut columns = Recording::of("columns");
    for timed in columns.kernels[0].what_ifs.iter_mut().filter(|timed| timed.change == Variant::Coalesced) {
        timed.variant = timed.original * 0.8;
        timed.placebo = Some(timed.variant);
    }
    let cause = columns.causes().into_iter().find(|cause| cause.code == CauseCode::Uncoalesced).unwrap();
    assert!(cause.share < Some(0.01), "{cause:#?}");
}

#[test]
fn a_rival_held_to_as_few_warps_proves_low_occupancy_with_no_counts() {
    let mut pair = Recording::of("decoy-occupancy");
    for kernel in &mut pair.kernels {
        kernel.profile = Err(NotCounted::NoPtx);
        kernel.laps = None;
        kernel.timeline = None;
        kernel.what_ifs.retain(|timed| matches!(timed.change, Variant::LimitedOccupancy { .. }));
    }
    let cause = &pair.causes()[0];
    assert_eq!((cause.code, cause.evidence), (CauseCode::Occupancy, results::Evidence::WhatIf));
    pair.kernels[1].what_ifs.clear();
    assert_eq!(pair.causes(), []);
}

/// The slower kernel twice, and one of them 100 µs slower still.
fn twins(name: &str) -> Recording {
    let mut twins = Recording::of(name);
    twins.kernels[0].laps = None;
    twins.kernels[1] = twins.kernels[0].clone();
    twins.kernels[0].net = twins.kernels[0].net + Micros(100.0);
    for timed in &mut twins.kernels[0].what_ifs {
        for time in [&mut timed.original, &mut timed.variant].into_iter().chain(&mut timed.placebo) {
            *time = *time + Micros(if timed.change == Variant::EmptyGrid { 0.0 } else { 100.0 });
        }
    }
    twins
}

#[test]
fn a_gap_between_equal_counts_is_unexplained() {
    for name in ["columns", "table", "waiting", "rereading"] {
        let causes = twins(name).causes();
        assert!(unexplained(&causes) > 0.95, "{name}: {causes:#?}");
    }
}

#[test]
fn the_same_work_in_another_order_is_blamed_only_if_its_waves_share_less() {
    let first_cause = |wave_bytes: [f64; 2]| {
        let mut twins = twins("rereading");
        twins.kernels.iter_mut().zip(wave_bytes).for_each(|(kernel, bytes)| kernel.wave_bytes = Some(bytes));
        twins.causes().into_iter().find(|cause| cause.share > Some(0.5)).map(|cause| cause.code)
    };
    assert_eq!([[13e7, 5e7], [5e7, 5e7]].map(first_cause), [Some(CauseCode::L2Misses), None]);
}

#[test]
fn a_gain_from_hits_is_not_put_down_to_misses_if_the_rival_waits_less_even_so() {
    let blames_misses = |with_hits: f64| {
        let mut slabs = Recording::of("slabs");
        for timed in slabs.kernels[0].what_ifs.iter_mut().filter(|timed| timed.change == Variant::FromL2) {
            timed.variant = timed.original * with_hits;
        }
        slabs.causes().iter().any(|cause| cause.code == CauseCode::L2Misses)
    };
    assert_eq!([0.5, 0.75].map(blames_misses), [true, false]);
}

#[test]
fn a_lower_clock_takes_its_part_of_the_gap() {
    let mut twins = twins("remainder");
    let [slower, faster] = &mut twins.kernels;
    faster.clock_mhz = Some(1900.0);
    slower.clock_mhz = Some(1900.0 * (faster.net / slower.net));
    let cause = &twins.causes()[0];
    assert!(cause.code == CauseCode::Clock && cause.share > Some(0.99), "{cause:#?}");
}
