//! However a comparison of functions ends, the caller's arrays are as they were.

use std::cell::Cell;
use std::rc::Rc;

use cust::prelude::*;
use warpwatch::Error;
use warpwatch::callables::{Contest, Options};

use super::framework::{Function, *};
use super::functions::contest;
use super::program::*;
use super::*;

/// An array in each role, all of which the functions write.
struct Arrays {
    x: DeviceBuffer<f32>,
    y: DeviceBuffer<f32>,
    /// Every other element of it is updated in place.
    strided: DeviceBuffer<f32>,
    /// No argument, as a module's running statistics aren't.
    state: DeviceBuffer<f32>,
}

impl Arrays {
    fn new() -> Self {
        Self { x: floats(1.0), y: floats(2.0), strided: floats(3.0), state: floats(4.0) }
    }

    fn launches(&self, program: &Program) -> [Scale; 4] {
        let Self { x, y, strided, state } = self;
        [
            program.doubling(x, y),
            Scale { len: LEN / 2, step: 2, ..program.doubling(strided, strided) },
            program.doubling(state, state),
            program.doubling(x, x),
        ]
    }

    /// Of `other` against a function that makes [`Self::launches`].
    fn contest(&self, program: &Program, other: Function) -> Contest {
        let mut contest = contest(&self.x, []);
        contest.output("y", whole(address(&self.y)));
        contest.output("strided", view(address(&self.strided), &[(u64::from(LEN / 2), 2)]));
        for (name, function) in [("right", Function::launching(self.launches(program))), ("other", other)] {
            contest.callable(name, function, true);
            contest.reached("state", whole(address(&self.state)));
        }
        contest
    }

    /// A right function that fails, after its launches, at its call of this number and at all later ones.
    fn failing(&self, program: &Program, from: u32, error: Error, calls: &Rc<Cell<u32>>) -> Function {
        let launches = self.launches(program);
        let calls = calls.clone();
        calls.set(0);
        Function::new(move |call| {
            launches.iter().try_for_each(|launch| raising(launch.launch(call.stream)))?;
            if calls.replace(calls.get() + 1) >= from { Err(error.clone()) } else { Ok(Vec::new()) }
        })
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_untouched(&self.x, 1.0);
        assert_untouched(&self.y, 2.0);
        assert_untouched(&self.strided, 3.0);
        assert_untouched(&self.state, 4.0);
    }
}

/// The first few of `0..count`, and then ever fewer, and the last.
fn some_below(count: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(0), |at| Some(at + 1 + at / 3))
        .take_while(move |&at| at < count - 1)
        .chain([count - 1])
}

#[test]
fn after_a_right_function_and_after_a_wrong_one() {
    Machine::new().hosts(|program| {
        let arrays = Arrays::new();
        let [y, strided, state, x] = arrays.launches(program);
        let free = free_bytes();
        for (launches, verdict) in [
            ([y, strided, state, x], Verdict::Same),
            ([Scale { factor: f32::NAN, ..y }, strided, state, x], Verdict::Invalid),
            ([y, Scale { factor: 3.0, ..strided }, state, x], Verdict::Invalid),
            // It also writes the elements between the view's.
            ([y, Scale { len: LEN - 1, step: 1, ..strided }, state, x], Verdict::Invalid),
        ] {
            assert_verdicts(
                &program.compare(arrays.contest(program, Function::launching(launches))),
                &[verdict],
            );
            arrays.assert_untouched();
            assert_eq!(free_bytes(), free);
        }
    });
}

#[test]
fn after_an_exception_in_any_call() {
    Machine::new().hosts(|program| {
        let arrays = Arrays::new();
        let calls = Rc::default();
        program.compare(arrays.contest(program, arrays.failing(program, u32::MAX, exception(), &calls)));
        for from in some_below(calls.get()) {
            let contest = arrays.contest(program, arrays.failing(program, from, exception(), &calls));
            let results = program.compare(contest);
            assert_verdicts(&results, &[Verdict::Invalid]);
            assert_has(finding(&results, "other", FindingCode::Failed), "it raised RuntimeError");
            arrays.assert_untouched();
        }
    });
}

#[test]
fn after_an_exception_in_the_baseline() {
    Machine::new().hosts(|program| {
        let arrays = Arrays::new();
        let raises = arrays.failing(program, 0, exception(), &Rc::default());
        let mut contest = contest(&arrays.x, [("raises", raises)]);
        for array in [&arrays.y, &arrays.strided, &arrays.state] {
            contest.reached("state", whole(address(array)));
        }
        let error = contest.run_on(&mut program.gpu, &Options::default()).unwrap_err();
        assert_has(&error.to_string(), "it raised RuntimeError");
        arrays.assert_untouched();
    });
}

#[test]
fn after_ctrl_c_in_any_call() {
    Machine::new().hosts(|program| {
        let arrays = Arrays::new();
        let calls = Rc::default();
        program.compare(arrays.contest(program, arrays.failing(program, u32::MAX, exception(), &calls)));
        for from in some_below(calls.get()) {
            let contest = arrays.contest(program, arrays.failing(program, from, Error::Interrupted, &calls));
            let ended = contest.run_on(&mut program.gpu, &Options::default());
            assert_eq!(
                matches!(ended, Err(Error::Interrupted)),
                calls.get() > from,
                "call {from}: {ended:?}"
            );
            arrays.assert_untouched();
        }
    });
}

#[test]
fn after_ctrl_c_between_calls() {
    Machine::new().hosts(|program| {
        let arrays = Arrays::new();
        let asked = Rc::new(Cell::new(0));
        let mut interrupted_from = |from: u32| {
            let mut contest = arrays.contest(program, Function::launching(arrays.launches(program)));
            let counter = asked.clone();
            counter.set(0);
            contest.interrupt_if(move || counter.replace(counter.get() + 1) >= from);
            let ended = contest.run_on(&mut program.gpu, &Options::default());
            assert_eq!(matches!(ended, Err(Error::Interrupted)), asked.get() > from, "at {from}: {ended:?}");
            arrays.assert_untouched();
            asked.get()
        };
        for from in some_below(interrupted_from(u32::MAX)) {
            interrupted_from(from);
        }
    });
}

#[test]
fn after_a_function_has_returned_an_array_that_the_caller_keeps() {
    Machine::new().hosts(|program| {
        let x = floats(1.0);
        let kept = floats(0.0);
        let usual = program.doubling(&x, &kept);
        let into_kept =
            Function::new(move |call| raising(usual.launch(call.stream)).map(|()| vec![whole(usual.y)]));
        let mut contest = contest(&x, [("fresh", Function::returning(usual)), ("kept", into_kept)]);
        contest.reached("kept", whole(address(&kept)));
        assert_verdicts(&program.compare(contest), &[Verdict::Same]);
        assert_untouched(&x, 1.0);
        assert_untouched(&kept, 0.0);
    });
}
