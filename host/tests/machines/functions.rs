//! `warpwatch::callables`, which Python's functions go through: what is found of them, and how they are timed.

use cust::prelude::*;
use warpwatch::callables::{self, Array, Contest, Element, Options};
use warpwatch::results::{Cache, Check};

use super::framework::{Function, *};
use super::program::*;
use super::*;

/// Functions of one argument. The first is the baseline.
pub fn contest<const COUNT: usize>(x: &DeviceSlice<f32>, functions: [(&str, Function); COUNT]) -> Contest {
    let mut contest = Contest::new("doubling");
    contest.argument("x", whole(address(x)));
    for (name, function) in functions {
        contest.callable(name, function, true);
    }
    contest
}

impl Program {
    #[track_caller]
    pub fn compare(&mut self, contest: Contest) -> Results {
        contest.run_on(&mut self.gpu, &Options::default()).unwrap()
    }
}

#[test]
fn results_in_arrays_of_their_own_are_compared_and_timed() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let usual = program.doubling(&x, &x);
        let functions = [
            ("usual", Function::returning(usual)),
            ("quick", Function::returning(Scale { us: 10, ..usual })),
            ("triples", Function::returning(Scale { factor: 3.0, us: 10, ..usual })),
            ("drops the tail", Function::returning(Scale { len: LEN - 1, us: 10, ..usual })),
        ];
        let results = program.compare(contest(&x, functions));
        assert_verdicts(&results, &[Verdict::Faster, Verdict::Invalid, Verdict::Invalid]);
        assert_net_us(&results, &[20.0, 10.0, 10.0, 10.0]);
        assert_eq!(results.comparisons[0].kernels[1].check, Check::Ok, "{results}");
        finding(&results, "triples", FindingCode::OutputsDiffer);
    });
}

#[test]
fn a_result_is_compared_by_its_elements_whatever_its_layout() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let usual = program.doubling(&x, &x);
        let half = u64::from(LEN / 2);
        let viewed = |first: u64, step: i64, launch: Scale| {
            Function::new(move |call| {
                raising(Scale { y: call.fresh, ..launch }.launch(call.stream))?;
                Ok(vec![view(call.fresh + 4 * first, &[(half, step)])])
            })
        };
        let gathered = Function::new(move |call| {
            for at in 0..half {
                let one = Scale { x: usual.x + 8 * at, y: call.fresh + 4 * at, len: 1, us: 0, ..usual };
                raising(one.launch(call.stream))?;
            }
            Ok(vec![view(call.fresh, &[(half, 1)])])
        });
        let functions = [
            ("even", viewed(0, 2, usual)),
            ("even alone", viewed(0, 2, Scale { len: LEN / 2, step: 2, us: 10, ..usual })),
            ("odd", viewed(1, 2, usual)),
            ("even backwards", viewed(2 * half - 2, -2, usual)),
            ("gathered", gathered),
        ];
        let results = program.compare(contest(&x, functions));
        assert_verdicts(&results, &[Verdict::Faster, Verdict::Invalid, Verdict::Invalid, Verdict::Slower]);
    });
}

#[test]
fn a_negated_view_is_compared_by_its_values() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let usual = program.doubling(&x, &x);
        // Even elements stand for real parts, and odd ones for imaginary parts.
        let function = |factors: [f32; 2], negates_real: bool| {
            Function::new(move |call| {
                for (offset, factor) in [0, 4].into_iter().zip(factors) {
                    let half = Scale { len: LEN / 2, step: 2, factor, us: 5, ..usual };
                    raising(
                        Scale { x: usual.x + offset, y: call.fresh + offset, ..half }.launch(call.stream),
                    )?;
                }
                Ok(vec![whole(call.fresh).negated(negates_real, true).unwrap()])
            })
        };
        let functions = [
            ("usual", Function::returning(usual)),
            ("negated", function([-2.0, -2.0], true)),
            ("conjugated", function([2.0, -2.0], false)),
            ("the same bytes", function([2.0, 2.0], true)),
        ];
        let results = program.compare(contest(&x, functions));
        assert_verdicts(&results, &[Verdict::Faster, Verdict::Faster, Verdict::Invalid]);
    });
}

#[test]
fn a_write_past_the_end_of_an_output_or_a_result_is_caught() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let y = floats(0.0);
        let right = program.doubling(&x, &y);
        let strays = Scale { len: LEN + 1, ..right };
        let mut named =
            contest(&x, [("right", Function::launching([right])), ("strays", Function::launching([strays]))]);
        named.output("y", whole(address(&y)));
        let returned =
            contest(&x, [("right", Function::returning(right)), ("strays", Function::returning(strays))]);
        for contest in [named, returned] {
            let results = program.compare(contest);
            assert_verdicts(&results, &[Verdict::Invalid]);
            finding(&results, "strays", FindingCode::OutOfBounds);
        }
    });
}

/// Beside an ordinary function of 20 µs, one that does the same in 40 µs in a way that no graph can hold.
#[track_caller]
fn assert_timed_outside_graphs(program: &mut Program, why: &str, function: impl Fn(Scale) -> Function) {
    let x = floats(1.0);
    let usual = program.doubling(&x, &x);
    let slow = Scale { us: 40, ..usual };
    let functions = [
        ("usual", Function::returning(usual)),
        ("slow", function(slow)),
        ("wrong", function(Scale { factor: 3.0, ..usual })),
    ];
    let results = program.compare(contest(&x, functions));
    assert_verdicts(&results, &[Verdict::Slower, Verdict::Invalid]);
    // It is an eager loop's, with 1.5 µs for a launch and up to 1 µs for each call of the driver.
    let slow = results.comparisons[0].kernels[1].net_us.unwrap();
    assert!((41.4..43.6).contains(&slow.0), "{results}");
    assert_has(&results.to_string().split_whitespace().collect::<Vec<_>>().join(" "), why);
    assert_untouched(&x, 1.0);
}

#[test]
fn a_function_that_waits_is_timed_outside_a_graph() {
    Machine::new().hosts(|program| {
        assert_timed_outside_graphs(program, "outside", |launch| {
            Function::new(move |call| {
                raising(Scale { y: call.fresh, ..launch }.launch(call.stream))?;
                raising(driver("cuCtxSynchronize", &[])).map(|()| vec![whole(call.fresh)])
            })
        });
    });
}

#[test]
fn so_is_one_whose_result_comes_back_to_the_host() {
    Machine::new().hosts(|program| {
        assert_timed_outside_graphs(program, "outside", |launch| {
            Function::new(move |call| {
                let mut bytes = vec![0; 4 * LEN as usize];
                raising(Scale { y: call.fresh, ..launch }.launch(call.stream))?;
                raising(driver(
                    "cuMemcpyDtoH_v2",
                    &[bytes.as_mut_ptr() as u64, call.fresh, bytes.len() as u64],
                ))?;
                Ok(vec![Array::on_host(Element::F32, bytes)])
            })
        });
    });
}

#[test]
fn so_is_one_that_does_its_real_work_on_a_stream_of_its_own() {
    Machine::new().hosts(|program| {
        assert_timed_outside_graphs(program, "stream", |launch| {
            let own = Stream::new(StreamFlags::NON_BLOCKING, None).unwrap();
            let between = floats(0.0);
            Function::new(move |call| {
                // A graph would hold the copy alone.
                raising(Scale { y: address(&between), ..launch }.launch(own.as_inner()))?;
                let copy = [call.fresh, address(&between), 4 * u64::from(LEN), call.stream as u64];
                raising(driver("cuMemcpyDtoDAsync_v2", &copy)).map(|()| vec![whole(call.fresh)])
            })
        });
    });
}

#[test]
fn so_is_one_that_uploads_from_a_local_variable() {
    Machine::new().hosts(|program| {
        assert_timed_outside_graphs(program, "copies host memory", |launch| {
            let argument = floats(0.0);
            Function::new(move |call| {
                let local = [1.0f32];
                raising(driver(
                    "cuMemcpyHtoDAsync_v2",
                    &[address(&argument), local.as_ptr() as u64, 4, call.stream as u64],
                ))?;
                raising(Scale { y: call.fresh, ..launch }.launch(call.stream))
                    .map(|()| vec![whole(call.fresh)])
            })
        });
    });
}

#[test]
fn a_remembered_result_never_wins() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let kept = floats(0.0);
        let usual = program.doubling(&x, &kept);
        usual.launch(std::ptr::null_mut()).unwrap();
        let remembers = Function::new(move |_| Ok(vec![whole(usual.y)]));
        let results =
            program.compare(contest(&x, [("usual", Function::returning(usual)), ("remembers", remembers)]));
        assert_verdicts(&results, &[Verdict::Invalid]);
        finding(&results, "remembers", FindingCode::UnrecordedWork);
    });
}

#[test]
fn a_fault_ends_the_comparison_and_names_the_function() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let right = program.doubling(&x, &x);
        let functions = [
            ("right", Function::returning(right)),
            ("reads null", Function::returning(Scale { x: 0, ..right })),
        ];
        let error = contest(&x, functions).run_on(&mut program.gpu, &Options::default()).unwrap_err();
        assert_eq!(error.driver_code(), Some(700), "{error}");
        assert_has(&error.to_string(), "reads null");
    });
}

#[test]
fn rotation_moves_a_functions_result_with_its_arguments() {
    const L2_BYTES: usize = 16 << 10;
    Machine::new().with("GPU_ATTRIBUTE_38", L2_BYTES.to_string()).hosts(|program| {
        let x = floats(1.0);
        let usual = program.doubling(&x, &x);
        let mut options = Options::default();
        options.cache = Cache::Rotate;
        let places = launches_during(|| {
            let contest = contest(&x, [("usual", Function::returning(usual))]);
            assert_net_us(&contest.run_on(&mut program.gpu, &options).unwrap(), &[20.0]);
        });
        let on_copies = places.iter().filter(|ran| ran.x != usual.x);
        let results = std::collections::BTreeSet::from_iter(on_copies.map(|ran| ran.y));
        assert!(results.len() * 2 * 4 * LEN as usize > L2_BYTES, "{places:x?}");
    });
}

#[test]
fn one_function_is_timed_with_no_checks() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let function = Function::returning(program.doubling(&x, &x));
        let times = callables::time(&mut program.gpu, function, &Options::default(), || false).unwrap();
        assert!((times.typical.0 - 20.0).abs() < 0.1 && times.unrecordable.is_none(), "{times:?}");
    });
}

#[test]
fn only_a_function_that_names_its_ptx_has_its_kernel_replaced_by_rewritten_ones() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let usual = program.doubling(&x, &x);
        for has_ptx in [false, true] {
            let function = |us| Function::returning(Scale { us, ..usual }).with_ptx(has_ptx);
            let launches = launches_during(|| {
                let results = program.compare(contest(&x, [("usual", function(20)), ("slow", function(40))]));
                assert_verdicts(&results, &[Verdict::Slower]);
                assert_eq!(results.comparisons[0].kernels[1].code.is_some(), has_ptx, "{results}");
            });
            assert_eq!(launches.iter().any(|ran| ran.function != usual.function as u64), has_ptx);
            assert_untouched(&x, 1.0);
        }
    });
}
