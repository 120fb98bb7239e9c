//! What is left after something goes wrong.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
#[ignore = "needs a GPU"]
fn a_crash_in_the_middle_of_sampling_is_traced_to_its_kernel() {
    let results = compare(
        &Folder::new().bench(&with_x_and_y(1 << 20), &[("plain", XY), ("late_crash", XY), ("times<2>", XY)]),
        &[],
        3,
    );
    assert_eq!(checks(&results.comparisons[0]), [Check::Ok, Check::Failed, Check::Ok]);
    assert!(results.comparisons[0].pairs[1].ratio.is_some());
}

#[test]
#[ignore = "needs a GPU"]
fn running_out_of_memory_loses_one_configuration() {
    let head = format!("[params]\nn = [4096, '2^36', 8192]\n{X_AND_Y}");
    let results = compare(&Folder::new().bench(&head, &[("plain", XY)]), &[], 3);
    assert!(found(&results.comparisons[1], "plain", FindingCode::Failed).contains("out of memory"));
    assert!([0, 2].iter().all(|&index| results.comparisons[index].kernels[0].time_us.is_some()));
}

/// The process ids of the workers that `parent` has started.
fn workers_of(parent: u32) -> Vec<PathBuf> {
    let is_worker = |process: &PathBuf| {
        let read = |file| std::fs::read_to_string(process.join(file)).unwrap_or_default();
        read("cmdline").contains("\0worker\0") && read("status").contains(&format!("PPid:\t{parent}\n"))
    };
    std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(is_worker).collect()
}

/// Signals a comparison while its second kernel hangs. Returns its output, and whether a worker outlived it.
fn signalled(signal: Signal) -> (Output, bool) {
    let child = warpwatch()
        .args(["compare", "tests/cases/stuck.toml", "--json", "-"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    std::thread::sleep(Duration::from_secs(6));
    let workers = workers_of(child.id());
    assert_eq!(workers.len(), 1);
    kill_process(Pid::from_child(&child), signal).unwrap();
    let output = child.wait_with_output().unwrap();
    std::thread::sleep(Duration::from_secs(1));
    (output, std::fs::read(workers[0].join("cmdline")).is_ok_and(|words| !words.is_empty()))
}

#[test]
#[ignore = "needs a GPU"]
fn ctrl_c_on_a_hung_kernel_still_reports_the_other() {
    let (output, outlived) = signalled(Signal::INT);
    let results = results_of(&output, 130);
    assert!(results.interrupted && !outlived && results.comparisons[0].kernels[0].time_us.is_some());
    assert!(found(&results.comparisons[0], "scale_stuck", FindingCode::Failed).contains("interrupted"));
}

#[test]
#[ignore = "needs a GPU"]
fn a_killed_parent_takes_its_worker_along() {
    assert!(!signalled(Signal::KILL).1);
}
