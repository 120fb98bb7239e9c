//! The regression gate, from saving a baseline to the exit status.

use warpwatch::results::UnpairedCode;

use super::program::{CYCLES_PER_US, LEN, PTX};
use super::*;

/// A kernel that doubles `x` into `y`. Its block is an expression.
fn scale(name: &str, block: &str, us: u32) -> String {
    let args = format!("'x', 'y', 'u32:{LEN}', 'u32:1', 'f32:2', 'u32:{}'", us * CYCLES_PER_US);
    format!(
        "[[kernel]]\nname = '{name}'\nsource = 'kernels.ptx'\nentry = 'scale'\ngrid = 2\nblock = '{block}'\nargs = [{args}]\n"
    )
}

/// A machine that has saved a baseline of `a` and `b`, at 20 µs each, with `n` of 1 and 2.
struct Gated(Machine);

impl Gated {
    fn new() -> Self {
        let gated = Self(Machine::new());
        let source = gated.0.file("kernels.cu").display().to_string();
        fs::write(gated.0.file("kernels.ptx"), format!("{PTX}.file 1 \"{source}\"\n")).unwrap();
        assert_eq!(
            gated.compare(&[scale("a", "256", 20), scale("b", "256", 20)], "--save-baseline", &[]).0,
            0
        );
        gated
    }

    #[track_caller]
    fn compare(&self, kernels: &[String], role: &str, flags: &[&str]) -> (i32, Results) {
        let buffers = format!(
            "x = {{ type = 'f32', len = {LEN}, fill = 'random' }}\ny = {{ type = 'f32', len = {LEN}, output = true }}"
        );
        let text = format!("[params]\nn = [1, 2]\n[buffers]\n{buffers}\n{}", kernels.concat());
        fs::write(self.0.file("bench.toml"), text).unwrap();
        let [bench, baseline] =
            ["bench.toml", "baseline.json"].map(|name| self.0.file(name).display().to_string());
        let words =
            ["compare", &bench, role, &baseline, "--fail-if-slower", "2%", "--no-explain", "--json", "-"];
        let output = self.0.run(&[&words, flags].concat());
        let results = serde_json::from_slice(&output.stdout);
        let results = results.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        (output.status.code().unwrap(), results)
    }

    /// The exit status with `a` as it was and this beside it, and each unpaired kernel's name, `n` and code.
    #[track_caller]
    fn judge(&self, second: String, flags: &[&str]) -> (i32, Vec<(String, f64, UnpairedCode)>) {
        let (status, results) = self.compare(&[scale("a", "256", 20), second], "--baseline", flags);
        assert_eq!(results.to_string().contains("Not gated"), !results.unpaired.is_empty(), "{results}");
        (status, results.unpaired.into_iter().map(|it| (it.kernel, it.params["n"], it.code)).collect())
    }
}

#[test]
fn a_baseline_names_no_folder_and_no_unused_kernel_and_still_judges() {
    let gated = Gated::new();
    let saved = fs::read_to_string(gated.0.file("baseline.json")).unwrap();
    assert!(PTX.contains("never_ends") && !saved.contains("never_ends"));
    assert!(!saved.contains(gated.0.folder.path().to_str().unwrap()));
    assert_eq!(gated.judge(scale("b", "256", 20), &[]), (0, vec![]));
    // With today's code changed, it is the stored code that runs.
    fs::write(gated.0.file("kernels.ptx"), PTX.replace("%r<9>", "%r<10>")).unwrap();
    assert_eq!(gated.judge(scale("b", "256", 20), &[]), (0, vec![]));
    assert_eq!(gated.judge(scale("b", "256", 21), &[]), (1, vec![]));
}

#[test]
fn a_stored_kernel_with_no_partner_fails_unless_that_is_allowed() {
    use UnpairedCode::*;
    let gated = Gated::new();
    let lost = |kernel: &str, n, code| (kernel.to_owned(), n, code);
    let cases = [
        (scale("renamed", "256", 56), &[][..], vec![lost("b", 1.0, NoKernel), lost("b", 2.0, NoKernel)]),
        (scale("b", "256 + 1024 * (n - 1)", 20), &[], vec![lost("b", 2.0, Refused)]),
        (
            scale("b", "256", 20),
            &["--set", "n=1"],
            vec![lost("a", 2.0, NoConfiguration), lost("b", 2.0, NoConfiguration)],
        ),
    ];
    for (second, flags, unpaired) in cases {
        assert_eq!(gated.judge(second.clone(), flags), (1, unpaired.clone()));
        assert_eq!(gated.judge(second, &[flags, &["--allow-unpaired"]].concat()), (0, unpaired));
    }
}

#[test]
fn a_shard_answers_for_its_own_configurations_and_for_those_that_no_shard_has() {
    let gated = Gated::new();
    let same = || scale("b", "256", 20);
    assert_eq!(gated.judge(same(), &["--shard", "2/2"]), (0, vec![]));
    let (status, unpaired) = gated.judge(same(), &["--shard", "2/2", "--set", "n=1,3"]);
    assert_eq!((status, Vec::from_iter(unpaired.iter().map(|lost| lost.1))), (1, vec![2.0, 2.0]));
}
