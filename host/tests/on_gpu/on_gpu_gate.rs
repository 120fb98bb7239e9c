use warpwatch::results::Verdict;

use super::*;

#[test]
#[ignore = "needs a GPU"]
fn the_gate_passes_unchanged_code_and_shows_what_made_it_slower() {
    let folder = Folder::new();
    let bench = |rounds: u32| {
        folder
            .bench(&with_x_and_y(1 << 20), &[("settle", &format!("{XY}\ndefines = {{ ROUNDS = {rounds} }}"))])
    };
    let baseline = folder.0.path().join("baseline.json").display().to_string();
    compare(&bench(2000), &["--save-baseline", &baseline], 0);
    let gate = |rounds, flags: &[&str], status| {
        compare(
            &bench(rounds),
            &[&["--baseline", &baseline, "--fail-if-slower", "2%"], flags].concat(),
            status,
        )
        .comparisons
        .remove(0)
        .pairs
        .remove(0)
    };
    assert_eq!(gate(2000, &[], 0).verdict, Verdict::Same);
    // Its output is a constant, which vouches for no change.
    assert_eq!(gate(1000, &[], 1).unchecked.len(), 2);
    assert_eq!(gate(1000, &["--allow", "unchecked"], 0).verdict, Verdict::Faster);
    let slower = gate(3000, &["--allow", "unchecked"], 1);
    assert!(slower.regression && slower.code_diff.unwrap().contains("\n+"));
}
