//! The command, on kernels that compute.

use warpwatch::results::Check;

use super::program::{CYCLES_PER_US, LEN, PTX};
use super::*;

/// A launch of `scale`, as a bench file has it.
fn scale(to: &str, len: u32, factor: u32, us: u32) -> String {
    let args = format!("'x', '{to}', 'u32:{len}', 'u32:1', 'f32:{factor}', 'u32:{}'", us * CYCLES_PER_US);
    format!("source = 'kernels.ptx'\nentry = 'scale'\ngrid = 2\nblock = 256\nargs = [{args}]")
}

/// One thread of a kernel that has no output.
pub fn alone(entry: &str, args: &str) -> String {
    format!("source = 'kernels.ptx'\nentry = '{entry}'\ngrid = 1\nblock = 1\nargs = [{args}]\ncheck = false")
}

/// The exit status and the results, of these kernels against one that doubles `x` into `y` in 20 µs.
#[track_caller]
pub fn compare_on(machine: &Machine, kernels: &[(&str, String)], flags: &[&str]) -> (i32, Results) {
    let mut text = format!(
        "[buffers]\nx = {{ type = 'f32', len = {LEN}, fill = 'random' }}\ny = {{ type = 'f32', len = {LEN}, output = true }}\n"
    );
    for (name, launch) in [("usual", scale("y", LEN, 2, 20))].iter().chain(kernels) {
        text += &format!("[[kernel]]\nname = '{name}'\n{launch}\n");
    }
    fs::write(machine.file("kernels.ptx"), PTX).unwrap();
    fs::write(machine.file("bench.toml"), text).unwrap();
    let bench = machine.file("bench.toml").display().to_string();
    let output = machine.run(&[&["compare", &bench, "--json", "-"], flags].concat());
    let results = serde_json::from_slice(&output.stdout);
    (
        output.status.code().unwrap(),
        results.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr))),
    )
}

#[test]
fn known_durations_give_their_verdicts_in_every_state_of_the_cache() {
    let kernels = [("quick", scale("y", LEN, 2, 10)), ("slow", scale("y", LEN, 2, 21))];
    for cache in ["cold", "warm", "rotate"] {
        let (status, results) = compare_on(&Machine::new(), &kernels, &["--cache", cache, "--no-explain"]);
        assert_verdicts(&results, &[Verdict::Faster, Verdict::Slower]);
        assert_net_us(&results, &[20.0, 10.0, 21.0]);
        assert_eq!(status, 0);
    }
}

#[test]
fn wrong_kernels_are_invalid_and_spoil_nothing_for_the_next() {
    let kernels = [
        ("triples", scale("y", LEN, 3, 10)),
        ("strays", scale("y", LEN + 1, 2, 10)),
        ("writes its input", scale("x", LEN, 2, 10)),
        ("quick", scale("y", LEN, 2, 10)),
    ];
    let (status, results) = compare_on(&Machine::new(), &kernels, &[]);
    assert_verdicts(&results, &[Verdict::Invalid, Verdict::Invalid, Verdict::Invalid, Verdict::Faster]);
    finding(&results, "triples", FindingCode::OutputsDiffer);
    finding(&results, "strays", FindingCode::OutOfBounds);
    assert_eq!(status, 1);
}

#[test]
fn a_kernel_that_writes_far_past_its_buffer_is_not_timed() {
    let overruns = scale("y", LEN + 1024, 2, 10).replace("grid = 2", "grid = 6");
    let kernels = [("overruns", overruns), ("quick", scale("y", LEN, 2, 10))];
    let (status, results) = compare_on(&Machine::new(), &kernels, &[]);
    assert_verdicts(&results, &[Verdict::Invalid, Verdict::Faster]);
    assert_has(finding(&results, "overruns", FindingCode::OutOfBounds), "may go on into other memory");
    assert_eq!((status, results.comparisons[0].kernels[1].time_us), (1, None));
}

#[test]
fn a_fault_or_a_hang_loses_only_its_own_kernel() {
    let kernels = [
        ("faults", scale("y", LEN, 2, 10).replace("'y'", "'u64:8'")),
        ("hangs", alone("never_ends", "")),
        ("faults while it is timed", alone("faults_late", "")),
        ("quick", scale("y", LEN, 2, 10)),
    ];
    let (status, results) = compare_on(&Machine::new(), &kernels, &["--timeout", "2s", "--no-explain"]);
    assert_verdicts(&results, &[Verdict::Invalid, Verdict::Invalid, Verdict::Invalid, Verdict::Faster]);
    for kernel in ["faults", "faults while it is timed"] {
        assert_has(finding(&results, kernel, FindingCode::Failed), "ILLEGAL_ADDRESS");
    }
    assert_eq!(results.comparisons[0].kernels[2].check, Check::Failed, "{results}");
    assert_eq!(status, 3);
}

#[test]
fn a_gpu_that_stalls_in_one_trial_gives_no_kernel_a_fault() {
    let machine = Machine::new();
    let stall = machine.file("stall");
    fs::write(&stall, "").unwrap();
    let kernels = [("quick", scale("y", LEN, 2, 10))];
    let (status, results) = compare_on(&machine.with("GPU_STALL", &stall), &kernels, &["--no-explain"]);
    assert_verdicts(&results, &[Verdict::Faster]);
    assert_has(finding(&results, "usual", FindingCode::Unchecked), "past its time limit in one trial");
    assert_eq!(status, 0);
}

#[test]
fn a_configuration_that_gives_other_output_is_a_fault_in_every_shard_unless_it_is_another_problem() {
    let machine = Machine::new();
    fs::write(machine.file("kernels.ptx"), PTX).unwrap();
    let run = |head: &str, flags: &[&str]| {
        let text = format!(
            "{head}\n[params]\nus = [20, 10]\nfactor = [2, 1]\n[buffers]\n\
             x = {{ type = 'f32', len = {LEN}, fill = 'random' }}\ny = {{ type = 'f32', len = {LEN}, output = true }}\n\
             [[kernel]]\nsource = 'kernels.ptx'\nentry = 'scale'\ngrid = 2\nblock = 256\n\
             args = ['x', 'y', 'u32:{LEN}', 'u32:1', 'f32:factor', 'u32:us * factor * {CYCLES_PER_US}']"
        );
        fs::write(machine.file("bench.toml"), text).unwrap();
        let bench = machine.file("bench.toml").display().to_string();
        let output = machine.run(&[&["compare", &bench, "--no-explain", "--json", "-"], flags].concat());
        let results: Results = serde_json::from_slice(&output.stdout).unwrap();
        let checks = Vec::from_iter(results.comparisons.iter().map(|each| each.kernels[0].check));
        (output.status.code().unwrap(), checks, results)
    };
    let (status, checks, results) = run("", &[]);
    assert_eq!((status, checks), (1, [Check::Ok, Check::Mismatch].repeat(2)), "{results}");
    assert_has(&results.comparisons[1].findings[0].message, "its own output with us = 20, factor = 2");
    assert_eq!(results.rankings[0].best.params["factor"], 2.0);
    assert_eq!(run("", &["--shard", "1/2"]).1, [Check::Ok; 2]);
    assert_eq!(run("", &["--shard", "2/2"]).1, [Check::Mismatch; 2]);
    let (status, checks, results) = run("problem = ['factor']", &[]);
    assert_eq!((status, checks, results.rankings.len()), (0, vec![Check::Ok; 4], 2));
}

#[test]
fn a_first_configuration_that_the_others_outvote_is_a_fault_and_never_the_best() {
    let machine = Machine::new();
    fs::write(machine.file("kernels.ptx"), PTX).unwrap();
    // The three configurations with `tile = 1` give half the output, and are the quickest.
    let text = format!(
        "[params]\ntile = [1, 2, 3, 4]\nus = [10, 12, 14]\n[buffers]\n\
         x = {{ type = 'f32', len = {LEN}, fill = 'random' }}\ny = {{ type = 'f32', len = {LEN}, output = true }}\n\
         [[kernel]]\nsource = 'kernels.ptx'\nentry = 'scale'\ngrid = 2\nblock = 256\n\
         args = ['x', 'y', 'u32:{LEN}', 'u32:1', 'f32:min(tile, 2)', 'u32:us * tile * {CYCLES_PER_US}']"
    );
    fs::write(machine.file("bench.toml"), text).unwrap();
    let bench = machine.file("bench.toml").display().to_string();
    for flags in [&[][..], &["--shard", "1/2"], &["--shard", "2/2"]] {
        let output = machine.run(&[&["compare", &bench, "--no-explain", "--json", "-"], flags].concat());
        let results: Results = serde_json::from_slice(&output.stdout).unwrap();
        for each in &results.comparisons {
            let expected = if each.params["tile"] == 1.0 { Check::Mismatch } else { Check::Unchecked };
            assert_eq!(each.kernels[0].check, expected, "{results}");
        }
        let ranking = &results.rankings[0];
        assert!(ranking.unchecked && ranking.best.params["tile"] == 2.0, "{results}");
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn an_unmarked_buffer_that_the_baseline_writes_is_compared_unless_it_is_scratch() {
    let machine = Machine::new();
    fs::write(machine.file("kernels.ptx"), PTX).unwrap();
    // Each launch is what it reads, what it writes and its factor.
    let checks = |extra: &str, kernels: [[(&str, &str, u32); 2]; 2]| {
        let mut text = format!(
            "[buffers]\nx = {{ type = 'f32', len = {LEN}, fill = 'random' }}\n\
             y = {{ type = 'f32', len = {LEN}, output = true }}\nextra = {{ type = 'f32', len = {LEN}{extra} }}\n"
        );
        for (name, launches) in ["baseline", "rival"].into_iter().zip(kernels) {
            let launch = |(from, to, factor)| {
                let args = format!("'{from}', '{to}', 'u32:{LEN}', 'u32:1', 'f32:{factor}', 'u32:19800'");
                format!("{{ entry = 'scale', grid = 2, block = 256, args = [{args}] }}")
            };
            let launches = launches.map(launch).join(", ");
            text +=
                &format!("[[kernel]]\nname = '{name}'\nsource = 'kernels.ptx'\nlaunches = [{launches}]\n");
        }
        fs::write(machine.file("bench.toml"), text).unwrap();
        let results =
            machine.results(&["compare", machine.file("bench.toml").to_str().unwrap(), "--no-explain"]);
        Vec::from_iter(results.comparisons[0].kernels.iter().map(|kernel| kernel.check))
    };
    let beside = |factor| [("x", "y", 2), ("x", "extra", factor)];
    for fill in ["", ", fill = 'random'"] {
        assert_eq!(checks(fill, [beside(2), [("x", "extra", 2), ("x", "y", 2)]]), [Check::Ok; 2]);
        assert_eq!(checks(fill, [beside(2), beside(3)]), [Check::Ok, Check::Unchecked]);
        assert_eq!(checks(&format!("{fill}, scratch = true"), [beside(2), beside(3)]), [Check::Ok; 2]);
        assert_eq!(checks(fill, [beside(2), [("x", "y", 1), ("x", "y", 2)]]), [Check::Ok; 2]);
    }
    let through = |first, then| [("x", "extra", first), ("extra", "y", then)];
    assert_eq!(checks("", [through(1, 2), through(2, 1)]), [Check::Ok; 2]);
}

#[test]
fn an_unchecked_candidate_fails_a_gate_unless_that_is_allowed() {
    // Two that agree with each other outvote the baseline, which proves nothing.
    let kernels = [("a", scale("y", LEN, 3, 20)), ("b", scale("y", LEN, 3, 10))];
    let status = |flags: &[&str]| {
        let always = ["--no-explain", "--allow", "outputs-differ"];
        compare_on(&Machine::new(), &kernels, &[&always, flags].concat()).0
    };
    assert_eq!(status(&[]), 0);
    assert_eq!(status(&["--fail-if-slower", "2%"]), 1);
    assert_eq!(status(&["--fail-if-slower", "2%", "--allow", "unchecked"]), 0);
}
