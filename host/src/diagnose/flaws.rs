//! Puts what the checks found against a kernel into words.

use indexmap::IndexMap;

use super::{Case, Seen, difference};
use crate::base::advice::is_for_python;
use crate::base::text::{count, in_backticks};
use crate::check::{Conflict, Flaw, InputSet, Racers, Side, Stray, Unwritten, Weakness};
use crate::results::{Finding, Level, Place};

/// One finding of each kind, from its most telling flaw.
pub(super) fn findings(case: &Case, seen: &Seen) -> Vec<Finding> {
    let flaws = &seen.outcome.flaws;
    let has_cause = flaws
        .iter()
        .any(|flaw| matches!(flaw, Flaw::ReadsUnwritten(_) | Flaw::Races { changes_output: true, .. }));
    let mut telling = IndexMap::<_, &Flaw>::new();
    for flaw in flaws.iter().filter(|flaw| !matches!(flaw, Flaw::Weak(_))) {
        let best = telling.entry(flaw.code()).or_insert(flaw);
        if (flaw.is_fault(), place(flaw).is_some()) > (best.is_fault(), place(best).is_some()) {
            *best = flaw;
        }
    }
    let finding = |flaw: &Flaw| Finding {
        level: if flaw.is_fault() { Level::Fault } else { Level::Warning },
        place: place(flaw).cloned(),
        ..Finding::new(flaw.code(), seen.subject.name, message(case, flaw))
    };
    telling
        .into_values()
        .filter(|flaw| !(has_cause && matches!(flaw, Flaw::GoesWrong(_))))
        .map(finding)
        .collect()
}

fn place(flaw: &Flaw) -> Option<&Place> {
    match flaw {
        Flaw::Strays(stray) => Some(&stray.place),
        Flaw::ReadsUnwritten(Unwritten::Shared(place)) => place.as_ref(),
        Flaw::Races { conflict, .. } => Some(&conflict.other),
        _ => None,
    }
}

fn message(case: &Case, flaw: &Flaw) -> String {
    match flaw {
        Flaw::WritesGuard { buffer, side, nearest, furthest, may_go_on } => {
            let reach = match (nearest, furthest) {
                (1, 1) => "the element just".to_owned(),
                _ if nearest == furthest => format!("{nearest} elements"),
                _ => format!("from {nearest} to {furthest} elements"),
            };
            let further = if *may_go_on { ", and may go on into other memory" } else { "" };
            format!("It writes {reach} {} {buffer}{further}. Check its bounds against the buffer's length.", beyond(*side))
        }
        Flaw::ReadsGuard(culprit) => {
            let place = culprit.as_ref().map_or("outside its buffers".into(), |(buffer, side)| format!("{} {buffer}", beyond(*side)));
            format!("Its output changes with the bytes {place}, so it reads them. Check its bounds against the buffer's length.")
        }
        Flaw::Strays(stray) => stray_access(stray),
        Flaw::ReadsUnwritten(memory) => unwritten(case, memory),
        Flaw::Races { conflict, changes_output } => race(conflict, *changes_output),
        Flaw::Unjoined => "It returns while work that it put on another stream is still running, so whatever follows it may \
                           read its output unfinished. Make the caller's stream wait for that one."
            .into(),
        Flaw::Rejected => "The predicate refuses its result.".into(),
        Flaw::GoesWrong(output) => format!(
            "It passed before it was timed, and not afterwards, so its time may be that of other work. {} Look for a \
             variable that outlives a launch.",
            difference::plainly(case, output)
        ),
        Flaw::Stops(reason) => format!("It ran while it was timed, and stopped on the same inputs afterwards: {reason}."),
        Flaw::Remembers => "After one launch on other inputs, it gives another output for the stated ones. Look for a \
                            variable that outlives a launch."
            .into(),
        Flaw::Replays => "Given new inputs at the same addresses, it gave its old output, which should have changed. It \
                          replays an answer, or never reads those inputs."
            .into(),
        Flaw::Lags => "On new inputs, its first launch gives another output than its second, so it uses what the launch \
                       before left behind."
            .into(),
        Flaw::Skips { checked, repeated } => format!(
            "A launch that has to produce the output takes {checked}, and one that is repeated takes {repeated}. So \
             the launches that were timed leave work out."
        ),
        Flaw::SkipsLaunches(kernels) => format!(
            "Called again on the same inputs, it leaves out {} that it launched the first time. So the calls that were \
             timed reuse a result.",
            count(*kernels as u32, "kernel")
        ),
        Flaw::Differs { inputs, stated: true, output } => {
            format!("The kernels differ on {}. {}", in_words(*inputs), difference::between_kernels(case, output))
        }
        Flaw::Differs { inputs, output, .. } => format!(
            "The kernels agree on the stated inputs, and not on {}. {} {}",
            in_words(*inputs),
            difference::plainly(case, output),
            way_out(case, *inputs)
        ),
        Flaw::Crashes { inputs, reason } => {
            format!("It crashed or timed out on {}: {reason}. {}", in_words(*inputs), way_out(case, *inputs))
        }
        Flaw::Weak(weakness) => weak(weakness, ""),
    }
}

/// How to say that the real inputs are never like these.
fn way_out(case: &Case, inputs: InputSet) -> String {
    let cure = match case.subjects[0].work {
        _ if matches!(inputs, InputSet::Started | InputSet::Moved) => "this does no harm",
        work if work.survives_fault() && inputs == InputSet::Reseeded => "fill them from a data file",
        work if work.survives_fault() => "state their range, as in `fill = { random = [0, 1] }`",
        work if work.is_closure() => "state their range, as in `.input(&x).domain(0.0..1.0)`",
        _ => "state their range, as in `domain={\"x\": (0, 1)}`, or pass `any_floats=False`",
    };
    format!("If the real inputs are never like that, {cure}.")
}

fn beyond(side: Side) -> &'static str {
    if side == Side::Before { "before the start of" } else { "past the end of" }
}

fn quoted(place: &Place) -> String {
    place.text.as_ref().map_or(place.to_string(), |text| format!("{place}, {}", in_backticks(text)))
}

fn stray_access(Stray { place, writes, array, side, bytes, block, thread }: &Stray) -> String {
    let index = |&[x, y, z]: &[u32; 3]| match (y, z) {
        (0, 0) => x.to_string(),
        (_, 0) => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    };
    format!(
        "At {}, thread {} of block {} {} {bytes} {} {} {array}. Check its bounds against the array's length.",
        quoted(place),
        index(thread),
        index(block),
        if *writes { "writes" } else { "reads" },
        if *bytes == 1 { "byte" } else { "bytes" },
        beyond(*side)
    )
}

fn unwritten(case: &Case, memory: &Unwritten) -> String {
    match memory {
        Unwritten::Shared(place) => format!(
            "{} shared memory that it hasn't written, and its output changes with what is there. Set every element \
             that is read: shared memory doesn't start as zeros.",
            place.as_ref().map_or("It reads".into(), |place| format!("At {}, it reads", quoted(place)))
        ),
        Unwritten::Outputs => {
            "Its output depends on what the output buffer held before. If it is meant to add to it, \
                               give the buffer a fill, such as 0, or name it `in_place` in Rust."
                .into()
        }
        Unwritten::Scratch(buffer) => format!(
            "Its output depends on {buffer}, which it doesn't write and which has no fill. Each launch finds it zeroed, \
             whatever another kernel left there."
        ),
        Unwritten::LeftBy(other) => format!(
            "On new inputs its output changes once {} has run on them, so it reads what that kernel leaves behind.",
            case.subjects[*other].name
        ),
    }
}

fn race(conflict: &Conflict, changes_output: bool) -> String {
    let Conflict { write, other, both_write, is_shared, racers, .. } = conflict;
    let (first, second, between, cure) = match racers {
        Racers::Copy => (
            "An asynchronous copy",
            "a thread",
            " before the copy has been waited for",
            "Wait for it first, with `cp.async.wait_group` or on its `mbarrier`: a barrier alone doesn't.",
        ),
        Racers::Launches => (
            "One launch",
            "the next",
            " before it has waited for that launch",
            "Put `cudaGridDependencySynchronize()` first.",
        ),
        Racers::Warps => (
            "One warp",
            "another",
            ", with no barrier between them",
            "Put `__syncthreads()` between the two.",
        ),
        Racers::UnfencedBlocks => (
            "One block",
            "another",
            ", with no fence between the write and the flag or atomic that follows it",
            "Put `__threadfence()` after the write, or use atomics for both.",
        ),
        Racers::Blocks => {
            ("One block", "another", "", "Use atomics or another buffer, or split the kernel in two.")
        }
        Racers::Threads => (
            "One thread",
            "another of its warp",
            ", and a warp's threads needn't run in step",
            "Put `__syncwarp()` between the two.",
        ),
    };
    format!(
        "{first} writes {} memory at {}, and {second} {} the same address at {}{between}. {} {cure}",
        if *is_shared { "shared" } else { "global" },
        quoted(write),
        if *both_write { "writes" } else { "reads" },
        if write == other { "the same line".into() } else { quoted(other) },
        match changes_output {
            true => "The output changes with their order.",
            false => "No output changed in this run, which is luck.",
        }
    )
}

/// `buffer` is the output that it concerns, if any.
pub(super) fn weak(weakness: &Weakness, buffer: &str) -> String {
    match weakness {
        Weakness::Constant => format!(
            "Every element of {buffer} is the same, so agreeing on it proves little. Use inputs and arguments that make it vary."
        ),
        Weakness::PassesZeros => {
            format!("The stated tolerance would accept zeros for {buffer}. Give each output an `atol` of its own, or leave the tolerance out.")
        }
        Weakness::IgnoresInputs => "The output stays the same on new inputs, so agreeing on it proves little.".into(),
        Weakness::StartsAsExpected => format!(
            "{buffer} holds its answer before the launch, so a kernel that leaves it alone would pass. Start it with other values."
        ),
        Weakness::Varies => "Its output changes from launch to launch, so it can't be held to an earlier one.".into(),
        Weakness::UnsetConstant(name) => {
            format!("It reads the constant {name}, which nothing sets, so it is zero. Give it a value in `symbols`.")
        }
        Weakness::OtherUpdate(name) if is_for_python() => format!(
            "The baseline writes {name}, which isn't an output, and this function leaves other values there. If that is \
             part of the job, name it in `outputs`. If not, name it in `scratch`."
        ),
        Weakness::OtherUpdate(name) => format!(
            "The baseline writes {name}, which isn't an output, and this kernel leaves other values there. If that is part \
             of the job, mark it `output = true`, or `in_place` in Rust. If not, mark it `scratch = true`, or `scratch`."
        ),
        Weakness::OnlyItself => {
            "The same launch is on both sides, so its output is compared only with itself. Give `expected` data.".into()
        }
    }
}

fn in_words(inputs: InputSet) -> &'static str {
    match inputs {
        InputSet::Reseeded => "inputs from another seed",
        InputSet::Moved => "its inputs in another order",
        InputSet::Ends => "inputs that are near zero except at both ends",
        InputSet::Middle => "inputs that are near zero except in the middle",
        InputSet::Exact => "inputs whose sums are exact",
        InputSet::Signed => "inputs of both signs",
        InputSet::Negative => "inputs that are all negative",
        InputSet::Large => "inputs some 200 times as large",
        InputSet::Varied => "inputs that vary where the stated ones are constant",
        InputSet::AllBits => "integers that use all of their bits",
        InputSet::Started => "an output that doesn't start at zero",
    }
}
