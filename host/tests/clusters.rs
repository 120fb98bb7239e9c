//! A sweep spread over a job array, and a run that goes on from what it saved.

use std::fs;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

const SWEEP: &str = "
[params]
a = [0, 1, 2, 3, 4, 5]
[[kernel]]
name = 'scale'
source = 'k.ptx'
grid = 1
block = 1
args = ['null', 'null', 'u32:a']
";
const COMPARE: &str = "warpwatch compare sweep.toml --dry-run --json saved.json";
const MARK: &str = "This came from the file.";

/// Runs an array's tasks at once, with the variables that Slurm documents.
const SBATCH: &str = r#"
sbatch() {
    local last=
    while [[ $1 == --* ]]; do
        case $1 in
            --array=*) last=${1#*-*-*-} ;;
            --dependency=*) [[ $1 == *afterany:42 ]] || return 1 ;;
        esac
        shift
    done
    [[ $last ]] || { bash "$@" >&2 && echo 43; return; }
    export SLURM_ARRAY_JOB_ID=42 SLURM_ARRAY_TASK_{MIN,STEP}=1 SLURM_ARRAY_TASK_{MAX,COUNT}=$last
    for id in $(seq "$last"); do SLURM_ARRAY_TASK_ID=$id bash "$@" >&2; done
    echo '42;cluster'
}
export -f sbatch
"#;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        let path = folder.0.path();
        fs::write(path.join("sweep.toml"), SWEEP).unwrap();
        fs::write(path.join("k.ptx"), include_str!("benchfile/kernels.ptx")).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_warpwatch"), path.join("warpwatch")).unwrap();
        folder
    }

    /// As a signal leaves it: two configurations are complete, and a third was cut short.
    fn interrupted() -> Self {
        let folder = Self::new();
        folder.run(COMPARE, 0);
        let mut saved = folder.json("saved.json");
        assert_eq!(saved["checkpoint"]["complete"], 6);
        saved["checkpoint"]["complete"] = json!(2);
        saved["interrupted"] = json!(true);
        let comparisons = saved["comparisons"].as_array_mut().unwrap();
        comparisons.truncate(3);
        comparisons.iter_mut().for_each(|each| each["notes"] = json!([MARK]));
        fs::write(folder.0.path().join("saved.json"), saved.to_string()).unwrap();
        folder
    }

    /// Runs bash with no GPU, no CUDA tools and no job around it. Returns its standard error, unwrapped.
    #[track_caller]
    fn run(&self, script: &str, expected: i32) -> String {
        let mut bash = Command::new("bash");
        bash.args(["-c", script]).current_dir(&self.0).env_clear();
        bash.env("PATH", format!("{}:{}", self.0.path().display(), std::env::var("PATH").unwrap()));
        bash.env("CUDA_VISIBLE_DEVICES", "").env("WARPWATCH_CUDA", "");
        let Output { status, stderr, .. } = bash.output().unwrap();
        let said = Vec::from_iter(String::from_utf8_lossy(&stderr).split_whitespace()).join(" ");
        assert_eq!(status.code(), Some(expected), "{script}: {said}");
        said
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.0.path().join(name)).unwrap()).unwrap()
    }

    /// The value of `a` in each configuration that was kept from the file.
    fn kept(&self) -> Vec<f64> {
        let saved = self.json("saved.json");
        let all = saved["comparisons"].as_array().unwrap();
        all.iter().filter(|each| each["notes"][0] == MARK).map(value_of_a).collect()
    }

    #[track_caller]
    fn assert_whole(&self, name: &str) {
        let saved = self.json(name);
        let values: Vec<_> = saved["comparisons"].as_array().unwrap().iter().map(value_of_a).collect();
        assert_eq!(values, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(saved["interrupted"], false);
    }
}

fn value_of_a(comparison: &Value) -> f64 {
    comparison["params"]["a"].as_f64().unwrap()
}

#[test]
fn the_example_spreads_a_sweep_and_joins_it() {
    let folder = Folder::new();
    let submit = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/slurm/submit.sh");
    folder.run(&format!("{SBATCH}\n'{submit}' 4 sweep.toml --dry-run"), 0);
    assert_eq!(folder.json("sweep-42/part-2.json")["shard"], json!([2, 4]));
    folder.assert_whole("sweep-42/results.json");
}

#[test]
fn a_shard_from_slurm_needs_a_job_array() {
    assert!(Folder::new().run(&format!("{COMPARE} --shard slurm"), 2).contains("sbatch --array"));
}

#[test]
fn a_run_keeps_what_was_complete_and_measures_the_rest() {
    for line in [format!("{COMPARE} --resume"), format!("SLURM_RESTART_COUNT=1 {COMPARE}")] {
        let folder = Folder::interrupted();
        let seed = folder.json("saved.json")["seed"].clone();
        assert!(folder.run(&line, 0).contains("2 of the 6 configurations"));
        assert_eq!(folder.kept(), [0.0, 1.0]);
        assert_eq!(folder.json("saved.json")["seed"], seed);
        folder.assert_whole("saved.json");
        assert!(folder.run(&line, 0).contains("6 of the 6 configurations"));
    }
}

#[test]
fn a_first_attempt_starts_afresh() {
    let folder = Folder::interrupted();
    folder.run(&format!("SLURM_RESTART_COUNT=0 {COMPARE}"), 0);
    assert!(folder.kept().is_empty());
    assert!(folder.run(&format!("rm saved.json; {COMPARE} --resume"), 0).contains("holds nothing yet"));
    folder.assert_whole("saved.json");
}

#[test]
fn another_runs_results_are_refused_if_asked_for_and_replaced_after_a_requeue() {
    let changes = [
        ("sed -i 's/block = 1/block = 2/' sweep.toml", "", "the bench file has changed"),
        ("echo >> k.ptx", "", "a source, a data file or the baseline has changed"),
        (":", "--shard 1/2", "it holds the whole sweep, and this is shard 1 of 2"),
        (":", "--cache warm", "the settings"),
        (":", "--set a=0,1", "the settings"),
        (":", "--seed 5", "the settings"),
        (":", "--arch sm_80", "the settings"),
        ("sed -i s/checkpoint/other/ saved.json", "", "doesn't record"),
        ("echo '{}' > saved.json", "", "not results"),
    ];
    for (edit, flags, phrase) in changes {
        let folder = Folder::interrupted();
        folder.run(edit, 0);
        let before = folder.json("saved.json");
        let said = folder.run(&format!("{COMPARE} {flags} --resume"), 2);
        assert!(said.contains(phrase), "{said}");
        assert_eq!(folder.json("saved.json"), before);
        let said = folder.run(&format!("SLURM_RESTART_COUNT=2 {COMPARE} {flags}"), 0);
        assert!(said.contains(phrase) && said.contains("starts afresh"), "{said}");
        assert!(folder.kept().is_empty());
    }
}

#[test]
fn a_task_that_comes_back_to_no_gpu_leaves_its_file_alone() {
    let folder = Folder::interrupted();
    let before = folder.json("saved.json");
    folder.run("SLURM_RESTART_COUNT=1 warpwatch compare sweep.toml --json saved.json", 3);
    assert_eq!(folder.json("saved.json"), before);
}

#[test]
fn resuming_needs_a_file() {
    for flags in ["", "--json -", "--json /dev/null"] {
        let said = Folder::new().run(&format!("warpwatch compare sweep.toml --dry-run --resume {flags}"), 2);
        assert!(said.contains("--json"), "{said}");
    }
}
