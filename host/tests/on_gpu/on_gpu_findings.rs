//! Findings that no file in tests/cases shows.

use warpwatch::results::FindingCode::*;

use super::*;

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_empties_the_cache_is_an_order_effect() {
    let head = format!(
        "{}far = {{ type = 'f32', len = '2^25', fill = 'random' }}\naway = {{ type = 'f32', len = '2^25', output = true }}",
        with_x_and_y(1 << 20)
    );
    let small = ("copy4", "name = 'small'\ngrid = 'n / 1024'\nblock = 256\nargs = ['x', 'y']");
    let large = ("copy4", "name = 'large'\ngrid = '2^15'\nblock = 256\nargs = ['far', 'away']");
    let bench = Folder::new();
    let bench = bench.bench(&head, &[small, large]);
    assert!(
        found(&compare(&bench, &["--cache", "warm"], 0).comparisons[0], "small", OrderEffect)
            .contains("after large")
    );
    assert!(compare(&bench, &[], 0).comparisons[0].finding("small", OrderEffect).is_none());
}

#[test]
#[ignore = "needs a GPU"]
fn overstated_work_and_zeros_are_noticed() {
    let head =
        format!("bytes = '80 * n'\nflops = '1e4 * n'\n{}", with_x_and_y(1 << 24).replace("\"random\"", "0"));
    let results = compare(&Folder::new().bench(&head, &[("plain", XY)]), &[], 0);
    let codes = results.comparisons[0].findings.iter().map(|finding| finding.code);
    let codes: Vec<_> = codes.filter(|&code| code != WritesCached).collect();
    assert_eq!(codes, [WeakCheck, Unchecked, AbovePeak, AbovePeak, ZeroInput, ColdStart, WrongBytes]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_that_leaves_the_chip_idle_is_noticed() {
    let [small, large] = [1024, 1 << 20].map(|n| {
        let kernels = [("by_shared", "args = ['x', 'y']\nshared_bytes = 90000")];
        compare(&Folder::new().bench(&with_x_and_y(n), &kernels), &[], 0).comparisons.remove(0)
    });
    assert!(found(&large, "by_shared", Occupancy).contains("shared memory"));
    assert!(found(&small, "by_shared", PartialWave).contains("work for 4 of"));
    // Four blocks gain nothing from room for more.
    assert!(small.finding("by_shared", Occupancy).is_none());
}

#[test]
#[ignore = "needs a GPU and permission to read its counters"]
fn counters_confirm_a_bank_conflict() {
    let flips =
        compare(Path::new("tests/cases/bank-conflict.toml"), &["--counters"], 0).comparisons.remove(0);
    let conflicts = |index: usize| {
        flips.kernels[index]
            .counters
            .as_ref()
            .unwrap_or_else(|| panic!("{:?}", flips.notes))
            .bank_conflicts
            .unwrap()
    };
    assert!(conflicts(0) > 10.0 * conflicts(1));
    assert!(flips.pairs[0].causes[0].message.contains("bank conflict"), "{:?}", flips.pairs[0]);
}

#[test]
#[ignore = "needs a GPU"]
fn doctor_measures_the_card() {
    let output = warpwatch().args(["doctor", "--json", "-"]).output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let number = |pointer| {
        report
            .pointer(pointer)
            .and_then(|value| value.as_f64())
            .unwrap_or_else(|| panic!("{pointer} in {report}"))
    };
    assert!(number("/floor_us") > 0.0, "{report}");
    // Cards run a little above the most that they report: an H100 at 1,995 MHz or more, against 1,980.
    assert!(number("/sm_clock_mhz") <= number("/device/max_sm_clock_mhz") * 1.1, "{report}");
    assert!(number("/device/peaks/copy_gb_per_s") < number("/device/memory_limit_gb_per_s"));
}
