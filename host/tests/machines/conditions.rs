//! Verdicts in a graph, in an eager loop and in a sustained run.

use cust::prelude::*;
use warpwatch::Bench;
use warpwatch::callables::Options;
use warpwatch::results::{Cache, CauseCode, ConditionName, Pair};

use super::framework::{Function, *};
use super::functions::contest;
use super::program::*;
use super::*;

const GRAPH: ConditionName = ConditionName::Graph;
const EAGER: ConditionName = ConditionName::Eager;
const SUSTAINED: ConditionName = ConditionName::Sustained;

/// Each condition of the only pair, with the baseline's and the candidate's time in it.
#[track_caller]
fn assert_conditions<'a>(results: &'a Results, expected: &[(ConditionName, [f64; 2])]) -> &'a Pair {
    let pair = &results.comparisons[0].pairs[0];
    assert!(
        pair.conditions.iter().map(|each| each.name).eq(expected.iter().map(|(name, _)| *name)),
        "{results}"
    );
    for (condition, (_, expected_us)) in pair.conditions.iter().zip(expected) {
        for (time, expected) in [condition.baseline_us, condition.candidate_us].into_iter().zip(expected_us) {
            assert!((time.unwrap().0 / expected - 1.0).abs() < 0.005, "{condition:?}");
        }
    }
    pair
}

#[test]
fn a_function_that_is_quicker_on_the_gpu_and_slower_on_the_host_depends() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let usual = program.doubling(&x, &x);
        let mut compare = |options: &Options| {
            let dawdles = Function::new(move |call| {
                raising(driver("spend_host_ns", &[49_000]))?;
                raising(Scale { y: call.fresh, us: 10, ..usual }.launch(call.stream))
                    .map(|()| vec![whole(call.fresh)])
            });
            let contest = contest(&x, [("usual", Function::returning(usual)), ("dawdles", dawdles)]);
            contest.run_on(&mut program.gpu, options).unwrap()
        };
        let mut options = Options::default();
        options.fail_if_slower = Some(0.02);
        let results = compare(&options);
        // A loop pays 1.5 µs for each launch on the GPU, or 1 µs on the host.
        let pair = assert_conditions(&results, &[(GRAPH, [20.0, 10.0]), (EAGER, [21.5, 50.0])]);
        assert_eq!((pair.verdict, pair.regression), (Verdict::Depends, true));
        assert_eq!(results.comparisons[0].cache, Cache::Rotate);

        for (judge, verdict) in [(GRAPH, Verdict::Faster), (EAGER, Verdict::Slower)] {
            options.judge = Some(judge);
            let results = compare(&options);
            assert_verdicts(&results, &[verdict]);
            assert_eq!(results.comparisons[0].pairs[0].regression, verdict == Verdict::Slower);
        }
    });
}

#[test]
fn host_time_that_the_gpus_work_hides_changes_no_verdict() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let y = floats(0.0);
        let usual = program.doubling(&x, &y);
        let results = Bench::new("doubling")
            .kernel("usual", usual.closure())
            .kernel("quick", |stream| {
                driver("spend_host_ns", &[8000]).and(Scale { us: 10, ..usual }.closure()(stream))
            })
            .input(&x)
            .output(&y)
            .run_on(&mut program.gpu)
            .unwrap();
        let pair = assert_conditions(&results, &[(GRAPH, [20.0, 10.0]), (EAGER, [21.5, 11.5])]);
        assert_eq!(pair.verdict, Verdict::Faster);
    });
}

#[test]
fn a_kernel_under_which_the_clock_falls_is_also_timed_in_a_sustained_run() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let cool = Scale { us: 2000, len: 0, ..program.doubling(&x, &x) };
        let hot = program.module.get_function("hot").unwrap();
        // 1,900 µs at first, at 1,800 MHz, and 2,443 µs at the 1,400 MHz that it settles to.
        let cycles = 3_420_000u32;
        // SAFETY: it touches no memory.
        let hot = |stream: &Stream| unsafe { launch!(hot<<<1, 32, 0, stream>>>(cycles)) };
        let bench = || Bench::new("power").kernel("cool", cool.closure());

        let results = bench().kernel("hot", hot).run_on(&mut program.gpu).unwrap();
        let burst = [2000.0, 1900.0];
        let pair =
            assert_conditions(&results, &[(GRAPH, burst), (EAGER, burst), (SUSTAINED, [2000.0, 2443.0])]);
        assert_eq!(pair.verdict, Verdict::Depends);
        let clock_mhz = results.comparisons[0].kernels[1].clock_mhz.unwrap();
        assert!((clock_mhz - 1800.0).abs() < 5.0, "{clock_mhz}");

        // Other pairs pay nothing for it.
        let results =
            bench().kernel("quick", Scale { us: 1900, ..cool }.closure()).run_on(&mut program.gpu).unwrap();
        assert_eq!(assert_conditions(&results, &[(GRAPH, burst), (EAGER, burst)]).verdict, Verdict::Faster);
    });
}

#[test]
fn programmatic_launches_keep_their_overlap_and_their_own_times() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let between = floats(0.0);
        let y = floats(0.0);
        let first = Scale { us: 2, ..program.doubling(&x, &between) };
        let second = Scale { us: 3, ..program.doubling(&between, &y) };
        let both = |overlaps| {
            move |stream: &Stream| first.closure()(stream).and(Scale { overlaps, ..second }.closure()(stream))
        };
        let bench = Bench::new("quadrupling").kernel("serial", both(false)).kernel("overlapping", both(true));
        let results = bench.input(&x).output(&y).run_on(&mut program.gpu).unwrap();
        assert_verdicts(&results, &[Verdict::Faster]);
        assert_net_us(&results, &[6.5, 5.0]);
        let launches = results.comparisons[0].kernels[1].launches.iter();
        assert_eq!(
            Vec::from_iter(launches.map(|launch| launch.net_us.map(|net| net.0.round()))),
            [Some(2.0), Some(3.0)]
        );
        let causes = &results.comparisons[0].pairs[0].causes;
        assert!(causes.iter().any(|cause| cause.code == CauseCode::Overlap), "{results}");
    });
}
