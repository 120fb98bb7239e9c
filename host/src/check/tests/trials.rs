//! Every check in turn, on floats.

use super::*;
use crate::base::error::Error;
use crate::plan::{CallerFunction, FunctionKind, Hazards, Work};
use crate::results::{Allowances, CheckName, FindingCode, Place};

const LEN: usize = 256;
/// Enough terms that the tolerance hides one.
const TERMS: usize = 1 << 15;
const RANDOM: Fill = Fill::Random { low: 0.0, high: 1.0 };

impl Device {
    /// With its guards, so that element 0 is at [`GUARD`].
    fn floats(&mut self, buffer: usize) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.buffers[buffer])
    }

    fn x(&mut self) -> Vec<f32> {
        let all = self.floats(X);
        all[GUARD..all.len() - GUARD].to_vec()
    }

    fn write(&mut self, values: impl IntoIterator<Item = f32>) {
        self.floats(Y)[GUARD..].iter_mut().zip(values).for_each(|(y, value)| *y = value);
    }
}

fn each(function: fn(f32) -> f32) -> Function {
    Function::new(move |device| {
        let x = device.x();
        device.write(x.into_iter().map(function));
    })
}

fn total(function: impl Fn(&[f32], usize) -> f32 + 'static) -> Function {
    Function::new(move |device| {
        let sum = function(&device.x(), device.launches);
        device.write([sum]);
    })
}

fn exact_sum(terms: &[f32]) -> f32 {
    terms.iter().map(|&term| f64::from(term)).sum::<f64>() as f32
}

fn doubles() -> Function {
    each(|x| 2.0 * x)
}

/// Doubles, and then does more.
fn doubles_and(more: impl Fn(&mut Device) + 'static) -> Function {
    Function::new(move |device| {
        doubles().0(device);
        more(device);
    })
}

/// Each element less the largest, which is sought from `start`.
fn largest_from(start: f32) -> Function {
    Function::new(move |device| {
        let x = device.x();
        let largest = x.iter().copied().fold(start, f32::max);
        device.write(x.iter().map(|x| x - largest));
    })
}

fn maps(fill: Fill, kernels: impl IntoIterator<Item = Function>) -> Plain {
    let x = build::input("x", Element::F32, LEN as u64, fill);
    Plain::of([x, build::output("y", Element::F32, LEN as u64)], kernels)
}

fn sums(fill: Fill, kernels: impl IntoIterator<Item = Function>) -> Plain {
    Plain::of(
        [build::input("x", Element::F32, TERMS as u64, fill), build::output("y", Element::F32, 1)],
        kernels,
    )
}

struct InPlace<'a>(Checking<'a, Plain>);

impl Verifier for InPlace<'_> {
    fn attempt(&mut self, trial: Trial, candidates: &[usize]) -> Result<Attempt> {
        self.0.attempt(trial, candidates).map(Attempt::Ended)
    }

    fn differs_when_reloaded(&mut self, _: usize) -> Result<bool> {
        Ok(false)
    }

    fn sanitizable(&self, _: usize) -> (Vec<usize>, Option<Gap>) {
        (Vec::new(), Some(Gap::NoPtx))
    }

    fn sanitize(&mut self, _: usize) -> Result<Result<ProbeReport, Gap>> {
        unreachable!("it has no PTX")
    }

    fn change(&mut self, _: usize, _: Rewrite) -> Result<Change> {
        unreachable!("it has no PTX")
    }
}

/// Each candidate's state after the quick checks, ten launches as if timed, and the trials.
fn verified(mut memory: Plain) -> Vec<CheckState> {
    let mut checker = memory.checker();
    let plan = memory.plan.clone();
    let checks = memory.checked_by(&mut checker);
    let mut states = Vec::new();
    for (candidate, mut seen) in checks.candidates.into_iter().flatten().enumerate() {
        let sampled = (0..10).map(|_| memory.launch(candidate, Way::Timed).unwrap()).last();
        let passed = seen.outputs[0].wrong == 0;
        let mut checking = Checking::new(&mut checker, &mut memory, &plan);
        checking.tidy().unwrap();
        if passed {
            checking.after_timing(candidate, sampled, &mut seen).unwrap();
        }
        seen.flaws.extend(seen.outputs[0].weakness.clone().map(Flaw::Weak));
        let CandidateChecks { varies, flaws, .. } = seen;
        states.push(CheckState {
            runs: true,
            passed,
            is_whole: true,
            varies,
            is_comparable: true,
            flaws,
            ..CheckState::default()
        });
    }
    let before = memory.checksum(X).unwrap();
    verify(&mut InPlace(Checking::new(&mut checker, &mut memory, &plan)), &mut states).unwrap();
    assert_eq!(memory.checksum(X).unwrap(), before, "the inputs are set back");
    states
}

/// The first flaw of the last candidate. The others must have passed with none.
#[track_caller]
fn flaw(memory: Plain) -> Option<Flaw> {
    let mut states = verified(memory);
    let last = states.pop().unwrap();
    assert!(states.iter().all(|other| other.passed && other.flaws.is_empty()), "{states:?}");
    assert!(last.passed || !last.flaws.is_empty(), "it fails on the stated inputs");
    last.flaws.into_iter().next()
}

/// The inputs on which the last candidate differs, and whether the fills allow them.
#[track_caller]
fn differs_on(memory: Plain) -> (InputSet, bool) {
    match flaw(memory) {
        Some(Flaw::Differs { inputs, stated, .. }) => (inputs, stated),
        other => panic!("{other:?}"),
    }
}

#[test]
fn right_kernels_pass_every_trial() {
    assert_eq!(flaw(maps(RANDOM, [doubles(), each(|x| x + x)])), None);
    let signed = Fill::Random { low: -1.0, high: 1.0 };
    assert_eq!(
        flaw(maps(signed.clone(), [each(f32::ln), each(|x| x.log2() * std::f32::consts::LN_2)])),
        None
    );
    let cancels = [each(|x| x.mul_add(3.3, -1.0)), each(|x| x * 3.3 - 1.0)];
    assert_eq!(flaw(maps(Fill::Normal { mean: 0.0, deviation: 1.0 }, cancels)), None);
    for fill in [RANDOM, signed] {
        let in_any_order = total(|x, launch| x.iter().cycle().skip(launch * 997 % TERMS).take(TERMS).sum());
        assert_eq!(flaw(sums(fill, [total(|x, _| exact_sum(x)), in_any_order])), None);
    }
}

#[test]
fn a_sum_that_cancels_is_judged_by_the_size_of_its_terms() {
    let less_the_mean =
        |sum: fn(&[f32]) -> f32| total(move |x, _| sum(&Vec::from_iter(x.iter().map(|term| term - 0.499))));
    let checks = sums(RANDOM, [less_the_mean(exact_sum), less_the_mean(|x| exact_sum(x) + 0.3)]).checked();
    assert_eq!(checks.candidates[1].as_ref().unwrap().outputs[0].wrong, 0);
}

/// 256 rows of attention in `bf16`, each over 256 scores and values. `between` rounds the intermediate results.
fn attention(between: fn(f32) -> f32, keys: usize) -> Function {
    Function::new(move |device| {
        let x = device.x();
        let (scores, values) = x.split_at(LEN * LEN);
        let row = |(scores, values): (&[f32], &[f32])| {
            let weights = Vec::from_iter(scores[..keys].iter().map(|score| between(1.3 * score).exp()));
            let total: f32 = weights.iter().sum();
            let sum = weights.iter().zip(values).map(|(weight, value)| between(weight / total) * value).sum();
            half::bf16::from_f32(sum).to_bits()
        };
        let y: &mut [u16] = bytemuck::cast_slice_mut(&mut device.buffers[Y][GUARD..]);
        y.iter_mut().zip(scores.chunks(LEN).zip(values.chunks(LEN))).for_each(|(y, each)| *y = row(each));
    })
}

#[test]
fn halves_may_be_rounded_between_steps_and_may_not_drop_a_term() {
    let wrong = |rival, rtol| {
        let x = build::input(
            "x",
            Element::F32,
            (2 * LEN * LEN) as u64,
            Fill::Normal { mean: 0.0, deviation: 1.0 },
        );
        let y = build::output("y", Element::Bf16, LEN as u64);
        let mut memory = Plain::of([x, y], [attention(|exact| exact, LEN), rival]);
        memory.plan.tolerance.rtol = rtol;
        memory.checked().candidates.remove(1).unwrap().outputs[0].wrong
    };
    let rounded = || attention(|exact| half::bf16::from_f32(exact).to_f32(), LEN);
    assert!(wrong(rounded(), Some(0.02)) > 0);
    assert_eq!(wrong(rounded(), None), 0);
    assert!(wrong(attention(|exact| exact, LEN - 1), None) > 0);
}

#[test]
fn nan_that_another_process_leaves_does_not_hide_a_read_of_shared_memory() {
    for spoilt in 1..60 {
        let reads_shared = doubles_and(move |device| {
            let shared = if device.launches == spoilt { f32::NAN } else { f32::from_bits(device.shared) };
            device.floats(Y)[GUARD..GUARD + LEN].iter_mut().for_each(|y| *y += shared);
        });
        let flaws = verified(maps(RANDOM, [reads_shared])).remove(0).flaws;
        assert!(flaws.contains(&Flaw::ReadsUnwritten(Unwritten::Shared(None))), "{spoilt}: {flaws:?}");
    }
}

#[test]
fn a_stray_nan_does_not_hide_a_read_of_shared_memory() {
    let reads_shared = doubles_and(|device| {
        let (shared, launch) = (f32::from_bits(device.shared), device.launches);
        device.variable.extend(Some(shared).filter(|shared| shared.is_nan()));
        let has_met_nan = !device.variable.is_empty();
        let y = &mut device.floats(Y)[GUARD..GUARD + LEN];
        y.iter_mut().for_each(|y| *y += shared);
        y[launch % LEN] += if has_met_nan { f32::NAN } else { 0.0 };
    });
    let found = flaw(maps(RANDOM, [doubles(), reads_shared]));
    assert_eq!(found, Some(Flaw::ReadsUnwritten(Unwritten::Shared(None))));
}

#[test]
fn the_default_tolerance_follows_the_scale_and_a_stated_one_does_not() {
    let wrong = |kernels: [Function; 2], atol| {
        let mut memory = maps(RANDOM, kernels);
        memory.plan.tolerance.atol = atol;
        memory.checked().candidates.remove(1).unwrap().outputs.remove(0)
    };
    let tiny = || [each(|x| x * 1e-8), each(|_| 0.0)];
    assert_eq!(wrong(tiny(), None).wrong, LEN as u64);
    assert_eq!(wrong(tiny(), Some(1e-6)).weakness, Some(Weakness::PassesZeros));
    assert!(wrong([each(|x| x), each(|x| half::f16::from_f32(x).to_f32())], None).wrong > 0);
    let masked =
        [each(|x| if x < 0.6 { -1e30 } else { x }), each(|x| if x < 0.6 { -1e30 } else { 1.01 * x })];
    assert!(wrong(masked, None).wrong > 0);
}

#[test]
fn guards_show_writes_and_the_reads_that_matter() {
    let writes = |at: usize| flaw(maps(RANDOM, [doubles_and(move |device| device.floats(Y)[at] = 0.0)]));
    let written = |side, distance| {
        let may_go_on = distance == GUARD as u64;
        Some(Flaw::WritesGuard { buffer: "y".into(), side, nearest: distance, furthest: distance, may_go_on })
    };
    assert_eq!(writes(0), written(Side::Before, GUARD as u64));
    assert_eq!([writes(GUARD + LEN), writes(GUARD - 2)], [written(Side::After, 1), written(Side::Before, 2)]);
    let reads = doubles_and(|device| device.floats(Y)[GUARD] += device.floats(X)[GUARD - 1].max(0.0));
    assert_eq!(
        flaw(maps(RANDOM, [doubles(), reads])),
        Some(Flaw::ReadsGuard(Some(("x".into(), Side::Before))))
    );
}

#[test]
fn memory_that_it_did_not_write_is_named() {
    let adds_shared = doubles_and(|device| device.floats(Y)[GUARD] += f32::from_bits(device.shared));
    assert_eq!(flaw(maps(RANDOM, [adds_shared])), Some(Flaw::ReadsUnwritten(Unwritten::Shared(None))));
    let accumulates = Function::new(|device| {
        let sums: Vec<_> = device.x().iter().zip(&device.floats(Y)[GUARD..]).map(|(x, y)| x + y).collect();
        device.write(sums);
    });
    let flaws = verified(maps(RANDOM, [accumulates])).remove(0).flaws;
    assert!(flaws.contains(&Flaw::ReadsUnwritten(Unwritten::Outputs)), "{flaws:?}");
    let leaves = doubles_and(|device| device.variable = device.x());
    let borrows = Function::new(|device| device.write(device.variable.clone().into_iter().map(|x| 2.0 * x)));
    assert_eq!(flaw(maps(RANDOM, [leaves, borrows])), Some(Flaw::ReadsUnwritten(Unwritten::LeftBy(0))));
}

#[test]
fn a_kernel_that_depends_on_earlier_launches_is_stateful() {
    let tires = || {
        doubles_and(|device| {
            if device.launches > 6 {
                device.write([0.0; LEN])
            }
        })
    };
    assert!(matches!(flaw(maps(RANDOM, [doubles(), tires()])), Some(Flaw::GoesWrong(_))));
    assert!(matches!(flaw(maps(RANDOM, [tires()])), Some(Flaw::GoesWrong(_))));
    let replays = || {
        Function::new(|device| {
            if device.variable.is_empty() {
                device.variable = device.x();
            }
            device.write(device.variable.clone().into_iter().map(|x| 2.0 * x));
        })
    };
    for fill in [RANDOM, Fill::Existing] {
        assert_eq!(flaw(maps(fill, [doubles(), replays()])), Some(Flaw::Replays));
    }
    assert_eq!(flaw(maps(RANDOM, [replays()])), Some(Flaw::Weak(Weakness::IgnoresInputs)));
    let keeps_the_largest = Function::new(|device| {
        let x = device.x();
        device.variable.resize(LEN, 0.0);
        device.variable.iter_mut().zip(x).for_each(|(largest, x)| *largest = largest.max(x));
        device.write(device.variable.clone());
    });
    assert_eq!(flaw(maps(RANDOM, [keeps_the_largest])), Some(Flaw::Remembers));
    let remembers = doubles_and(|device| {
        let x = device.x();
        if std::mem::replace(&mut device.variable, x.clone()) == x {
            device.micros = 5.0;
        }
    });
    assert!(matches!(flaw(maps(RANDOM, [remembers.clone()])), Some(Flaw::Skips { .. })));
    let mut shared = maps(RANDOM, [remembers]);
    shared.device.is_used_by_others = true;
    assert_eq!(flaw(shared), None);
}

#[test]
fn a_kernel_that_is_slower_alone_than_in_a_burst_leaves_no_work_out() {
    let slow_from = |launches: usize| {
        doubles_and(move |device| device.micros = if device.launches >= launches { 80.0 } else { 30.0 })
    };
    // Whichever launch is the first after the timed ones.
    for launches in 10..20 {
        let flaws = verified(maps(RANDOM, [slow_from(launches)])).remove(0).flaws;
        assert!(flaws.is_empty(), "{launches}: {flaws:?}");
    }
}

#[test]
fn a_function_that_launches_less_for_inputs_that_it_has_seen_is_found_on_a_shared_gpu_too() {
    let launching = |kernels: [usize; 2]| {
        let function = doubles_and(move |device| {
            let x = device.x();
            let is_known = std::mem::replace(&mut device.variable, x.clone()) == x;
            device.kernels = Some(kernels[usize::from(is_known)]);
        });
        let mut shared = maps(RANDOM, [function]);
        shared.device.is_used_by_others = true;
        flaw(shared)
    };
    assert_eq!(launching([4, 3]), Some(Flaw::SkipsLaunches(1)));
    assert_eq!(launching([4, 4]), None);
}

#[test]
fn a_kernel_that_goes_wrong_beside_one_that_writes_out_of_bounds_is_only_unchecked() {
    let spoilt = doubles_and(|device| device.floats(Y)[GUARD] += f32::from(device.launches > 8));
    let overruns = doubles_and(|device| device.floats(Y)[GUARD + LEN] = 1.0);
    let alone = verified(maps(RANDOM, [spoilt.clone(), doubles()])).remove(0);
    assert!(matches!(alone.flaws[..], [Flaw::GoesWrong(_)]), "{alone:?}");
    let beside = verified(maps(RANDOM, [spoilt, overruns])).remove(0);
    assert_eq!(beside.flaws, []);
    assert!(beside.parts.contains(&(CheckName::State, Some(Gap::RivalWritesOutside))));
}

#[test]
fn a_lone_output_in_any_order_is_no_fault() {
    let shuffles = Function::new(|device| {
        let x = device.x();
        device.write(x.into_iter().cycle().skip(device.launches).take(LEN));
    });
    assert_eq!(flaw(maps(RANDOM, [shuffles])), None);
}

#[test]
fn every_term_of_a_sum_counts() {
    let without = |term: usize| [total(|x, _| exact_sum(x)), total(move |x, _| exact_sum(x) - x[term])];
    assert_eq!(differs_on(sums(RANDOM, without(TERMS - 1))), (InputSet::Ends, true));
    assert_eq!(differs_on(sums(RANDOM, without(12_345))), (InputSet::Exact, true));
    let [right, wrong] = without(0);
    let states = verified(sums(RANDOM, [wrong, right.clone(), right]));
    assert_eq!(Vec::from_iter(states.iter().map(|state| state.flaws.len())), [1, 0, 0]);
    assert_eq!(differs_on(sums(Fill::Existing, without(0))), (InputSet::Ends, false));
}

#[test]
fn wider_inputs_count_unless_a_domain_is_stated() {
    let relu = || [each(|x| x.max(0.0)), each(|x| x)];
    for fill in [RANDOM, Fill::Existing] {
        assert_eq!(differs_on(maps(fill.clone(), relu())), (InputSet::Signed, false));
        assert!(flaw(maps(fill.clone(), relu())).unwrap().is_fault());
        for domain in [Domain::AsFilled, Domain::Range(0.0, 1.0), Domain::Weights] {
            let mut memory = maps(fill.clone(), relu());
            memory.plan.buffers[X].domain = domain;
            assert_eq!(flaw(memory), None);
        }
    }
    let mut memory = maps(Fill::Random { low: -1.0, high: 1.0 }, [f32::MIN, 0.0].map(largest_from));
    memory.plan.buffers[X].domain = Domain::AsFilled;
    assert_eq!(differs_on(memory), (InputSet::Negative, true));
    // The reference has no finite answers there.
    assert_eq!(flaw(maps(RANDOM, [each(f32::sqrt), each(|x| x.abs().sqrt())])), None);
    let ones = Fill::Ramp { start: 1.0, step: 0.0 };
    let by_place = |power| {
        Function::new(move |device| {
            let x = device.x();
            device.write(x.iter().zip(0u8..=255).map(|(x, at)| x.powi(power) * f32::from(at)));
        })
    };
    assert_eq!(differs_on(maps(ones, [by_place(1), by_place(0)])), (InputSet::Varied, false));

    let [steady, overflows] = [each(|x| 1.0 / (1.0 + (-x).exp())), each(|x| x.exp() / (1.0 + x.exp()))];
    assert_eq!(differs_on(maps(RANDOM, [steady, overflows])), (InputSet::Large, false));

    let adds = Function::new(|device| {
        let sums: Vec<_> =
            device.x().iter().zip(&device.floats(Y)[GUARD..]).map(|(x, y)| 2.0 * x + y).collect();
        device.write(sums);
    });
    let mut memory = maps(RANDOM, [adds, doubles()]);
    memory.plan.buffers[Y].fill = Some(Fill::Ramp { start: 0.0, step: 0.0 });
    assert_eq!(differs_on(memory), (InputSet::Started, false));
}

#[test]
fn wider_inputs_are_not_tried_where_they_could_cost_a_caller_its_context() {
    let inputs = |risks_faults| {
        let mut memory = maps(Fill::Existing, [each(|x| x.max(0.0)), each(|x| x)]);
        let function = CallerFunction::new(0, vec!["x".into(), "y".into()], FunctionKind::Framework);
        let work = Work::Function(CallerFunction { hazards: Hazards::unknown(), ..function });
        memory.plan.kernels.iter_mut().for_each(|kernel| kernel.work = work.clone());
        memory.plan.risks_faults = risks_faults;
        let CheckState { flaws, parts, .. } = verified(memory).remove(1);
        (flaws.len(), parts.iter().any(|(_, gap)| matches!(gap, Some(Gap::Unsafe(_)))))
    };
    assert_eq!([inputs(false), inputs(true)], [(0, true), (1, false)]);
}

/// Why the second of two kernels that write integers passes, or how many of its elements fail.
fn integers(kernels: [Function; 2]) -> Result<Option<Tolerated>, u64> {
    let mut memory = maps(RANDOM, kernels);
    memory.plan.buffers[Y].element = Element::U32;
    let output = memory.checked().candidates.remove(1).unwrap().outputs.remove(0);
    if output.wrong == 0 { Ok(output.tolerated) } else { Err(output.wrong) }
}

#[test]
fn a_rounding_that_tips_either_way_passes_and_a_wrong_integer_does_not() {
    // The first element lies exactly on a step, and each kernel takes it to another side.
    let steps = |bias: f32| {
        Function::new(move |device| {
            let x = device.x();
            if device.variable.is_empty() {
                device.variable.push(x[0]);
            }
            let edge = device.variable[0];
            device.write(x.iter().map(|x| f32::from_bits((((x - edge + bias) * 8.0).floor() + 9.0) as u32)));
        })
    };
    assert_eq!(integers([steps(0.0), steps(-1e-9)]), Ok(Some(Tolerated::Ties { elements: 1 })));
    assert!(integers([steps(0.0), steps(-0.01)]).is_err());
}

#[test]
fn tf32_passes_only_where_the_reference_may_use_it() {
    let with_mantissa = |bits: u32| {
        let step = 1 << (23 - bits);
        let rounded = move |x: f32| f32::from_bits((x.to_bits() + step / 2) & !(step - 1));
        Function::new(move |device| {
            let x = device.x();
            device.write(x.into_iter().map(|x| 2.0 * rounded(x)));
        })
    };
    let passes = |bits, is_allowed: bool| {
        let mut memory = maps(RANDOM, [doubles(), with_mantissa(bits)]);
        memory.precisions.push((Precision::Double, doubles()));
        memory.precisions.extend(is_allowed.then(|| (Precision::Tf32, with_mantissa(10))));
        let rival = verified(memory).remove(1);
        rival.passed && rival.flaws.is_empty()
    };
    assert_eq!([passes(10, true), passes(10, false), passes(7, true)], [true, false, false]);
}

#[test]
fn another_order_passes_only_where_the_references_own_varies() {
    let rotated = |by: fn(usize) -> usize| {
        Function::new(move |device| {
            let first = by(device.launches);
            device.write((0..LEN).map(|at| f32::from_bits(((at + first) % LEN) as u32)));
        })
    };
    assert_eq!(integers([rotated(|launch| launch), rotated(|_| 100)]), Ok(Some(Tolerated::AnyOrder)));
    assert_eq!(integers([rotated(|_| 0), rotated(|_| 100)]), Err(LEN as u64));
}

/// The probes see one conflict, and the second candidate crashes in one trial.
struct Scripted {
    may_be_ordered: bool,
    change: Change,
    fatal: Trial,
    /// The probes see it too, and the first candidate's output follows what shared memory holds.
    unwritten_read: Option<Place>,
}

impl Verifier for Scripted {
    fn attempt(&mut self, trial: Trial, candidates: &[usize]) -> Result<Attempt, Error> {
        let crashes = trial == self.fatal && candidates.contains(&1);
        Ok(if crashes {
            Attempt::Stopped { candidate: 1, reason: String::new(), timed_out: false }
        } else {
            let follows = trial == Trial::Disturb(Disturbance::SharedMemory) && self.unwritten_read.is_some();
            let flaw = Disturbance::SharedMemory.flaw().filter(|_| follows);
            Attempt::Ended(Ok(Vec::from_iter(flaw.map(|flaw| (0, flaw)))))
        })
    }

    fn differs_when_reloaded(&mut self, _: usize) -> Result<bool> {
        Ok(false)
    }

    fn sanitizable(&self, candidate: usize) -> (Vec<usize>, Option<Gap>) {
        (vec![candidate], None)
    }

    fn sanitize(&mut self, candidate: usize) -> Result<Result<ProbeReport, Gap>> {
        let place = Place { file: String::new(), line: 1, text: None };
        let conflict = Conflict {
            write: place.clone(),
            other: place,
            both_write: false,
            is_shared: true,
            racers: Racers::Warps,
            may_be_ordered: self.may_be_ordered,
        };
        let unwritten_reads = Vec::from_iter(self.unwritten_read.clone());
        let report = ProbeReport { conflicts: vec![conflict], unwritten_reads, ..ProbeReport::default() };
        Ok(if candidate == 0 { Ok(report) } else { Err(Gap::ProbesStopped) })
    }

    fn change(&mut self, _: usize, _: Rewrite) -> Result<Change> {
        Ok(self.change)
    }
}

/// Its one candidate times out so often in the trial of shared memory, and its probes, if any, report this.
struct Lone(u32, Option<ProbeReport>);

impl Verifier for Lone {
    fn attempt(&mut self, trial: Trial, _: &[usize]) -> Result<Attempt> {
        if trial != Trial::Disturb(Disturbance::SharedMemory) || self.0 == 0 {
            return Ok(Attempt::Ended(Ok(Vec::new())));
        }
        self.0 -= 1;
        Ok(Attempt::Stopped { candidate: 0, reason: String::new(), timed_out: true })
    }

    fn differs_when_reloaded(&mut self, _: usize) -> Result<bool> {
        Ok(false)
    }

    fn sanitizable(&self, _: usize) -> (Vec<usize>, Option<Gap>) {
        (Vec::from_iter(self.1.as_ref().map(|_| 0)), None)
    }

    fn sanitize(&mut self, _: usize) -> Result<Result<ProbeReport, Gap>> {
        Ok(self.1.clone().ok_or(Gap::NoPtx))
    }

    fn change(&mut self, _: usize, _: Rewrite) -> Result<Change> {
        unreachable!("its probes see no conflict")
    }
}

#[test]
fn a_store_into_a_guard_that_the_kernel_leaves_alone_is_no_fault() {
    let outcome = |would_mark_a_guard, flaws| {
        let stray = Stray {
            place: Place { file: String::new(), line: 1, text: None },
            writes: true,
            array: "y".into(),
            side: Side::After,
            bytes: 4,
            block: [0; 3],
            thread: [0; 3],
        };
        let report = ProbeReport { strays: vec![stray], would_mark_a_guard, ..ProbeReport::default() };
        let mut states = [CheckState { runs: true, passed: true, flaws, ..CheckState::default() }];
        verify(&mut Lone(0, Some(report)), &mut states).unwrap();
        let is_unchecked = states[0].parts.contains(&(CheckName::Bounds, Some(Gap::OnlyProbesStrayed)));
        (states[0].flaws.iter().any(|flaw| matches!(flaw, Flaw::Strays(_))), is_unchecked)
    };
    let marked = Flaw::WritesGuard {
        buffer: "y".into(),
        side: Side::After,
        nearest: 1,
        furthest: 1,
        may_go_on: false,
    };
    assert_eq!(outcome(true, Vec::new()), (false, true));
    assert_eq!([outcome(true, vec![marked]), outcome(false, Vec::new())], [(true, false); 2]);
}

#[test]
fn a_trial_that_times_out_is_a_fault_only_if_it_does_so_again() {
    let outcome = |times| {
        let mut states = [CheckState { runs: true, passed: true, ..CheckState::default() }];
        verify(&mut Lone(times, None), &mut states).unwrap();
        let is_unchecked =
            states[0].parts.contains(&(CheckName::UninitialisedReads, Some(Gap::TimedOutOnce)));
        (states[0].flaws.len(), is_unchecked)
    };
    assert_eq!([0, 1, 2].map(outcome), [(0, false), (0, true), (1, false)]);
}

#[test]
fn a_race_is_a_fault_if_nothing_can_have_ordered_it_or_the_output_changes() {
    let states = |may_be_ordered, change| {
        // With that fault allowed, the first stays the reference.
        let allowed = Allowances::of("race").unwrap();
        let sound =
            CheckState { runs: true, passed: true, is_comparable: true, allowed, ..CheckState::default() };
        let mut states = [sound.clone(), sound];
        verify(
            &mut Scripted {
                may_be_ordered,
                change,
                fatal: Trial::Inputs(InputSet::Negative),
                unwritten_read: None,
            },
            &mut states,
        )
        .unwrap();
        states
    };
    let faults = |may_be_ordered, change| {
        states(may_be_ordered, change)
            .map(|each| each.flaws.iter().find(|flaw| flaw.is_fault()).map(Flaw::code))
    };
    let both = [Some(FindingCode::Race), Some(FindingCode::InputSensitive)];
    assert_eq!([faults(false, Change::None), faults(true, Change::Follows)], [both; 2]);
    assert_eq!(faults(true, Change::Anyway)[0], None);
    assert!(states(true, Change::None)[1].parts.contains(&(CheckName::Races, Some(Gap::ProbesStopped))));
}

#[test]
fn a_read_of_shared_memory_that_only_a_trial_proves_has_the_probes_line() {
    let place = Place { file: "sums.cu".into(), line: 88, text: None };
    let mut states = [CheckState { runs: true, passed: true, ..CheckState::default() }];
    let mut verifier = Scripted {
        may_be_ordered: true,
        change: Change::Anyway,
        fatal: Trial::State,
        unwritten_read: Some(place.clone()),
    };
    verify(&mut verifier, &mut states).unwrap();
    assert_eq!(states[0].flaws, [Flaw::ReadsUnwritten(Unwritten::Shared(Some(place)))]);
}

#[test]
fn a_crash_on_new_inputs_is_no_fault_if_those_were_a_data_file_shuffled() {
    let is_fault = |has_fixed_inputs| {
        let sound = CheckState { runs: true, passed: true, has_fixed_inputs, ..CheckState::default() };
        let mut states = [sound.clone(), sound];
        verify(
            &mut Scripted {
                may_be_ordered: true,
                change: Change::None,
                fatal: Trial::State,
                unwritten_read: None,
            },
            &mut states,
        )
        .unwrap();
        states[1].flaws[0].is_fault()
    };
    assert_eq!([false, true].map(is_fault), [true, false]);
}
