//! Findings and verdicts from outcomes that are written by hand.

use super::*;
use crate::base::element::Element;
use crate::base::module::ModuleId;
use crate::base::units::{Dim3, Micros};
use crate::check::{Against, Difference, Flaw, Gap, OutputCheck, Pattern, Sample};
use crate::measure::{Target, Timing};
use crate::plan::ReducedWork;
use crate::plan::Residency;
use crate::plan::build::{self, address};
use crate::results::{
    Allowances, Cache, Check, CheckName, CheckResult, ClockReading, FindingCode, Level, Verdict,
};

const FLOOR: f64 = 1.5;
const ROUNDS: usize = 40;

/// Kernels `a` and `b`, of these net times, which fill an H100 and show nothing odd.
struct Scene {
    plan: plan::Comparison,
    outcome: Outcome,
    cache: Cache,
    allowed: Allowances,
}

impl Scene {
    fn new(nets: [f64; 2]) -> Self {
        let launch = |name| {
            build::launch(ModuleId::default(), name, Dim3::x(132 * 8), Dim3::x(256), vec![address("y")])
        };
        let buffers = vec![build::output("y", Element::F32, 1 << 20)];
        let plan =
            build::comparison("scene", buffers, ["a", "b"].map(|name| build::kernel(name, launch(name))));
        let samples =
            |net: f64| (0..ROUNDS).map(|round| Micros(FLOOR + net + (round % 3) as f64 * 0.01)).collect();
        let timed = |kernel: usize| KernelTiming {
            kernel,
            samples: samples(nets[kernel]),
            after: [Target::Floor, Target::Kernel(1 - kernel)].repeat(ROUNDS / 2),
            ..KernelTiming::default()
        };
        let timing = Timing {
            floor: samples(0.0),
            kernels: vec![timed(0), timed(1)],
            tick: Micros(0.032),
            pairs: 1,
            ..Timing::default()
        };
        let residency = Some(Residency { registers: 32, static_shared: 0, blocks_per_sm: 8 });
        let launches = vec![plan::LaunchShape { residency, ..plan.kernels[0].work.listed()[0].shape() }];
        let kernels = vec![KernelOutcome { launches, ..KernelOutcome::passed() }; 2];
        Self {
            plan,
            outcome: Outcome { kernels, timing: Some(timing), ..Outcome::default() },
            cache: Cache::Cold,
            allowed: Allowances::default(),
        }
    }

    fn timing(&mut self) -> &mut Timing {
        self.outcome.timing.as_mut().unwrap()
    }

    fn diagnosed(&self) -> Comparison {
        let device = Device {
            compute_capability: [9, 0],
            sms: 132,
            l2_bytes: Bytes(50 << 20),
            memory_limit_gb_per_s: 3352.0,
            ..Device::default()
        };
        let subjects = Subject::all_of(&self.plan);
        let settings = Settings { cache: self.cache, allowed: self.allowed, ..Settings::default() };
        diagnose(&Case {
            comparison: &self.plan,
            subjects: &subjects,
            outcome: &self.outcome,
            device: Some(&device),
            arch: device.arch(),
            settings: &settings,
            is_gated: false,
        })
    }

    /// The message of the only finding, which has this code.
    fn only(&self, code: FindingCode) -> String {
        match &self.diagnosed().findings[..] {
            [finding] if finding.code == code => finding.message.clone(),
            other => panic!("expected only {code}, and found {other:#?}"),
        }
    }
}

#[test]
fn a_plain_difference_has_no_finding_and_no_invented_cause() {
    let results = Scene::new([80.0, 40.0]).diagnosed();
    assert_eq!((results.findings.len(), results.pairs[0].verdict), (0, Verdict::Faster));
    assert!((results.pairs[0].ratio.unwrap() - 0.5).abs() < 1e-9);
    assert_eq!(results.pairs[0].reasons, [""; 0]);
}

#[test]
fn an_unchecked_baseline_gets_a_verdict_and_a_note() {
    let mut scene = Scene::new([20.0, 10.0]);
    scene.plan.kernels[0].reference = plan::Reference::Nothing;
    let seen = scene.diagnosed();
    assert_eq!((seen.kernels[0].check, seen.pairs[0].verdict), (Check::Unchecked, Verdict::Faster));
    assert!(seen.notes[0].contains("wasn't checked") && !seen.competes(&seen.kernels[0]));
}

#[test]
fn the_cure_for_an_input_of_zeros_suits_where_it_came_from() {
    let mut scene = Scene::new([20.0, 10.0]);
    scene.outcome.zero_inputs = vec!["y".into()];
    assert!(scene.only(FindingCode::ZeroInput).contains("Give it a fill"));
    scene.plan.buffers[0].fill = Some(plan::Fill::Existing);
    assert!(scene.only(FindingCode::ZeroInput).contains("Put real or random values"));
    scene.plan.buffers[0].domain = plan::Domain::Recorded;
    assert!(scene.only(FindingCode::ZeroInput).contains("Run the programs"));
    scene.plan.kernels.pop();
    assert!(scene.diagnosed().findings.iter().all(|finding| finding.code != FindingCode::ZeroInput));
}

/// The last `wrong` of 512 elements differ.
fn last_differ(wrong: u64, against: Against) -> OutputCheck {
    let sample = Sample { index: 512 - wrong, expected: Some("1.5".into()), got: Some("2.5".into()) };
    OutputCheck {
        buffer: "y".into(),
        len: 512,
        against,
        wrong,
        first_wrong: 512 - wrong,
        largest_error: 1.0,
        difference: Difference { samples: vec![sample], pattern: Some(Pattern::Last), rounding_atol: None },
        ..OutputCheck::default()
    }
}

#[test]
fn of_two_that_differ_neither_is_called_wrong() {
    let mut scene = Scene::new([80.0, 40.0]);
    scene.outcome.kernels[1].outputs.push(last_differ(3, Against::Kernel(0)));
    assert_eq!(
        scene.only(FindingCode::OutputsDiffer),
        "3 of the 512 elements of y differ from a's: the last 3. y[509] is 2.5, not 1.5. The largest error is 1. \
         Either may be the right one: expected data would tell."
    );
    assert_eq!(scene.diagnosed().pairs[0].reasons, ["b and a give different outputs"]);
}

#[test]
fn a_baseline_that_the_others_agree_against_is_the_odd_one_out() {
    let mut scene = Scene::new([80.0, 40.0]);
    scene.plan.kernels.push(plan::Candidate { name: "c".into(), ..scene.plan.kernels[1].clone() });
    scene.outcome.kernels.push(scene.outcome.kernels[1].clone());
    scene.outcome.kernels[0].outputs.push(last_differ(3, Against::Kernel(1)));
    scene.outcome.kernels[2].outputs.push(last_differ(0, Against::Kernel(1)));
    scene.outcome.kernels[1].outputs.push(last_differ(0, Against::Itself));
    let seen = scene.diagnosed();
    assert!(
        seen.finding("a", FindingCode::OutputsDiffer)
            .unwrap()
            .message
            .ends_with("odd one out: b and c agree.")
    );
    let checks = Vec::from_iter(seen.kernels.iter().map(|kernel| kernel.check));
    assert_eq!(checks, [Check::Mismatch, Check::Unchecked, Check::Unchecked], "a vote makes nobody ok");
}

#[test]
fn a_check_that_could_not_run_is_listed_and_told_in_the_verdict() {
    let mut scene = Scene::new([80.0, 40.0]);
    scene.outcome.kernels[0].parts.as_mut().unwrap()[1] = (CheckName::Races, Some(Gap::NoPtx));
    scene.outcome.kernels[1].parts.as_mut().unwrap().push((CheckName::Races, Some(Gap::ProbesStopped)));
    assert!(
        scene.only(FindingCode::Unchecked).starts_with("It wasn't checked for races: its copy with probes")
    );
    let seen = scene.diagnosed();
    let races = |kernel: &Kernel| (kernel.check, kernel.check_of(CheckName::Races).unwrap().result);
    assert_eq!(races(&seen.kernels[0]), (Check::Ok, CheckResult::NotApplicable));
    assert_eq!(races(&seen.kernels[1]), (Check::Unchecked, CheckResult::NotRun));
    assert!(seen.pairs[0].small_print().ends_with("but b is unchecked"));
    assert!(!seen.vouches_for(&seen.kernels[1]) && seen.unchecked_candidates().eq(["b"]));

    scene.allowed = Allowances::of("Unchecked").unwrap();
    let seen = scene.diagnosed();
    assert!(seen.vouches_for(&seen.kernels[1]) && seen.unchecked_candidates().next().is_none());
}

#[test]
fn an_allowed_fault_is_a_warning_that_the_report_owns_up_to() {
    let mut scene = Scene::new([80.0, 40.0]);
    scene.outcome.kernels[1].flaws.push(Flaw::Unjoined);
    assert_eq!(scene.diagnosed().pairs[0].reasons, ["b has a race"]);
    scene.allowed = Allowances::of("race").unwrap();
    scene.outcome.kernels[1].allowed = scene.allowed;
    let seen = scene.diagnosed();
    assert_eq!((seen.pairs[0].verdict, seen.findings[0].level), (Verdict::Faster, Level::Warning));
    assert!(
        seen.notes[0].ends_with("--allow was given for race in b.") && seen.kernels[1].check != Check::Ok
    );
}

#[test]
fn a_written_input_is_a_warning_on_the_kernel_that_writes_it() {
    let mut scene = Scene::new([80.0, 40.0]);
    scene.outcome.kernels[1].changed_inputs.push("x".into());
    assert!(scene.only(FindingCode::InputChanged).starts_with("It writes x,"));
    let results = scene.diagnosed();
    assert_eq!(
        (results.findings[0].kernel.as_deref(), results.pairs[0].verdict),
        (Some("b"), Verdict::Faster)
    );
}

#[test]
fn wrong_output_makes_a_pair_invalid_however_fast() {
    let mut scene = Scene::new([80.0, 40.0]);
    scene.outcome.kernels[1]
        .outputs
        .push(OutputCheck { unwritten: 256, ..last_differ(256, Against::Kernel(0)) });
    assert!(
        scene
            .only(FindingCode::OutputsDiffer)
            .ends_with("256 were never written; if that is meant, give the buffer a fill.")
    );
    let results = scene.diagnosed();
    assert_eq!(
        (results.kernels[1].check, results.pairs[0].verdict, results.pairs[0].ratio),
        (Check::Mismatch, Verdict::Invalid, None)
    );
}

#[test]
fn a_kernel_under_the_floor_is_told_how_much_work_it_needs() {
    assert!(Scene::new([0.55, 20.0]).only(FindingCode::LaunchBound).contains("At least 25× the work"));
}

#[test]
fn only_a_time_that_stays_put_is_not_scaling() {
    let mut scene = Scene::new([60.0, 60.0]);
    (scene.plan.work, scene.plan.params) = (Some("rounds".into()), [("rounds".into(), 2000.0)].into());
    for (kernel, net) in [(0, 30.0), (1, 59.0)] {
        scene.plan.kernels[kernel].reduced_work =
            Some(ReducedWork { amount: 500.0, work: scene.plan.kernels[kernel].work.clone() });
        scene.timing().kernels[kernel].reduced_work = Some(Micros(net));
    }
    assert!(scene.only(FindingCode::WorkNotScaling).starts_with("It takes 59.00 µs with rounds = 500"));
}

#[test]
fn data_that_fits_gets_both_times() {
    let mut scene = Scene::new([8.0, 8.0]);
    scene.timing().kernels[0].other_cache = Some(Micros(5.0));
    assert!(
        scene
            .only(FindingCode::CacheSensitive)
            .contains("4 MiB of data fits L2: it takes 5.000 µs warm and 8.000 µs cold")
    );
}

#[test]
fn a_control_says_nothing_where_every_sample_may_hold_a_pause() {
    let is_sensitive = |net: f64| {
        let mut scene = Scene::new([net; 2]);
        scene.timing().kernels[0].other_cache = Some(Micros(net / 2.0));
        scene.timing().longest_pause = Micros(2200.0);
        scene.diagnosed().findings.iter().any(|finding| finding.code == FindingCode::CacheSensitive)
    };
    assert_eq!([8.0, 800.0].map(is_sensitive), [true, false]);
}

#[test]
fn a_time_that_follows_the_kernel_before_is_an_order_effect() {
    let mut scene = Scene::new([8.0, 8.0]);
    scene.timing().kernels[0].samples.iter_mut().skip(1).step_by(2).for_each(|sample| sample.0 += 2.0);
    assert!(scene.only(FindingCode::OrderEffect).contains("after an empty kernel, and 11.51 µs after b"));
}

#[test]
fn throughput_is_above_peak_only_beyond_what_l2_explains() {
    let mut scene = Scene::new([10.0, 40.0]);
    scene.plan.bytes = Some(36e6);
    assert!(scene.only(FindingCode::WritesCached).contains("3.600 TB/s are more than"));
    scene.plan.bytes = Some(80e6);
    assert!(scene.only(FindingCode::AbovePeak).contains("8.000 TB/s"));
}

#[test]
fn a_steady_stream_never_shows_more_than_the_bus_carries() {
    let mut scene = Scene::new([10.0, 40.0]);
    scene.cache = Cache::Rotate;
    scene.plan.bytes = Some(36e6);
    let rate = scene.diagnosed().kernels[0].bandwidth.unwrap().giga_per_s;
    assert!((rate - 36e3 / 11.5).abs() < 10.0, "{rate}");
}

#[test]
fn a_block_too_many_is_a_partial_wave() {
    let mut scene = Scene::new([80.0, 80.0]);
    scene.outcome.kernels[1].launches[0].grid = Dim3::x(132 * 8 + 1);
    assert!(scene.only(FindingCode::PartialWave).contains("2 waves of 1056, and the last has only 1"));
}

#[test]
fn few_resident_warps_are_found_and_not_guessed_to_be_the_cause() {
    let mut scene = Scene::new([80.0, 160.0]);
    scene.outcome.kernels[1].launches[0].residency =
        Some(Residency { registers: 128, static_shared: 0, blocks_per_sm: 2 });
    assert!(scene.only(FindingCode::Occupancy).contains("limited by registers"));
    assert_eq!(scene.diagnosed().pairs[0].reasons, [""; 0]);
}

#[test]
fn a_grid_that_leaves_room_on_every_sm_is_not_limited_by_occupancy() {
    let mut scene = Scene::new([80.0, 160.0]);
    let launch = &mut scene.outcome.kernels[1].launches[0];
    launch.residency = Some(Residency { registers: 128, static_shared: 0, blocks_per_sm: 2 });
    launch.grid = Dim3::x(1);
    assert!(scene.only(FindingCode::PartialWave).contains("1 of the 132 SMs"));
}

#[test]
fn a_shared_gpu_gives_no_verdict_on_long_kernels() {
    let mut scene = Scene::new([800.0, 400.0]);
    scene.timing().longest_pause = Micros(2200.0);
    assert!(scene.only(FindingCode::Noisy).contains("2200 µs"));
    assert_eq!(scene.diagnosed().pairs[0].verdict, Verdict::Unclear);
}

#[test]
fn a_moving_clock_is_throttling() {
    let mut scene = Scene::new([80.0, 80.0]);
    scene.timing().clock =
        vec![ClockReading { round: 0, mhz: 1980.0 }, ClockReading { round: 40, mhz: 1700.0 }];
    assert!(scene.only(FindingCode::Throttled).contains("between 1700 and 1980 MHz"));
}
