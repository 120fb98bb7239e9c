//! The comparisons in tests/cases, each of which misleads a careless benchmark.

use warpwatch::results::Check::*;
use warpwatch::results::FindingCode::*;
use warpwatch::results::Verdict;

use super::*;

fn case(name: &str, status: i32) -> Comparison {
    compare(Path::new(&format!("tests/cases/{name}.toml")), &["--timeout", "2"], status).comparisons.remove(0)
}

#[test]
#[ignore = "needs a GPU"]
fn twins_are_the_same() {
    let twins = case("twins", 0);
    assert_eq!((twins.pairs[0].verdict, checks(&twins)), (Verdict::Same, vec![Ok, Ok]));
    assert!(
        !twins.findings.iter().any(|finding| [DeadCode, WorkNotScaling, LaunchBound].contains(&finding.code))
    );
}

#[test]
#[ignore = "needs a GPU"]
fn skipped_work_is_invalid_rather_than_faster() {
    for (name, kernel, code) in
        [("dropped-result", "churn_dropped", DeadCode), ("half-done", "churn_half", OutputsDiffer)]
    {
        let comparison = case(name, 1);
        found(&comparison, kernel, code);
        assert_eq!((comparison.pairs[0].verdict, comparison.pairs[0].ratio), (Verdict::Invalid, None));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn each_trap_gets_its_finding() {
    found(&case("folded-loop", 0), "root_repeated", WorkNotScaling);
    assert!(found(&case("fits-cache", 0), "scale", CacheSensitive).contains("µs warm and"));
    let light = case("one-block", 0);
    for kernel in &light.kernels {
        found(&light, &kernel.name, LaunchBound);
        assert!(kernel.batch_net_us.is_some());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_input_that_is_overwritten_is_restored() {
    // Run on its own output, the kernel would take as long as one that only touches the data.
    let (restored, touching) = (case("in-place", 0), case("fits-cache", 0));
    assert!(restored.kernels[0].net_us.unwrap() / touching.kernels[0].net_us.unwrap() > 10.0);
}

#[test]
#[ignore = "needs a GPU"]
fn a_bank_conflict_is_the_first_reason() {
    let flips = case("bank-conflict", 0);
    assert!(
        found(&flips, "flip_plain", BankConflict).contains("32")
            && flips.finding("flip_padded", BankConflict).is_none()
    );
    assert_eq!(flips.pairs[0].verdict, Verdict::Faster);
    assert!(flips.pairs[0].causes[0].message.contains("bank conflict"), "{:?}", flips.pairs[0]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_fault_or_a_hang_loses_only_its_own_kernel() {
    for (name, kernel, reason) in
        [("stray-write", "scale_stray", "illegal"), ("stuck", "scale_stuck", "timed out")]
    {
        let comparison = case(name, 3);
        assert!(found(&comparison, kernel, FindingCode::Failed).contains(reason));
        assert!(comparison.kernels[0].time_us.is_some() && comparison.kernels[1].check == Check::Failed);
    }
}
