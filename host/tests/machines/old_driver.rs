//! A driver that is older than the toolkit, or than warpwatch.

use super::*;

fn ptx_of_cuda_13() -> String {
    include_str!("../../ptx/timing.ptx").replace(".version 6.3", ".version 9.0")
}

#[test]
fn ptx_that_is_too_new_is_loaded_as_the_newest_that_the_driver_knows() {
    // PTX didn't move on with every release: CUDA 12.6 has 8.5.
    let machine = Machine::new().with("GPU_CUDA", "12060").with("GPU_PTX", "85");
    let results = machine.results(&["compare", &machine.bench("new.ptx", &ptx_of_cuda_13()), "--no-explain"]);
    assert!((results.comparisons[0].kernels[0].net_us.unwrap().0 - 20.0).abs() < 0.05);
    assert!(machine.has_loaded("PTX 8.5"));
}

#[test]
fn ptx_that_will_not_load_either_way_names_the_cure() {
    let machine = Machine::new().with("GPU_CUDA", "12040").with("GPU_PTX", "70");
    let said = machine.says(&["compare", &machine.bench("new.ptx", &ptx_of_cuda_13())]);
    assert_has(&said, "newer than this driver, which is for CUDA 12.4; update the driver");
}

#[test]
fn a_driver_from_before_470_is_refused() {
    let said = Machine::new().with("GPU_CUDA", "11020").says(&["compare", KNOWN]);
    assert_has(&said, "is for CUDA 11.2, and graphs need 11.4; update it to release 470");
}

#[test]
fn a_missing_symbol_is_reported_as_that() {
    let said = Machine::new().without("cuGraphUpload").says(&["compare", KNOWN]);
    assert_has(&said, "this driver has no cuGraphUpload; update it");
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn with_tools_a_cu_file_is_timed_as_the_machine_code_that_is_shown() {
    let machine = Machine::new().with_real_tools();
    let results = machine.results(&["compare", &machine.bench("spin.cu", SPIN), "--no-explain"]);
    assert!(machine.has_loaded("cubin") && !machine.has_loaded("PTX 9.0"));
    assert_eq!(results.notes, [""; 0]);
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn with_tools_a_cu_file_runs_on_a_driver_of_the_major_version_before() {
    let machine = Machine::new().with_real_tools().with("GPU_CUDA", "12040").with("GPU_PTX", "84");
    let machine = machine.with("GPU_REFUSES_CUBINS", "1");
    let results = machine.results(&["compare", &machine.bench("spin.cu", SPIN)]);
    assert!(results.comparisons[0].kernels[0].net_us.is_some() && machine.has_loaded("PTX 8.4"));
    // Nor did a rewritten kernel fail to load.
    assert!(!format!("{:?}", results.comparisons[0].notes).contains("loading"), "{results}");
    assert_has(&results.notes[0], "the SASS shown may not be what was timed");
    assert_has(&machine.says(&["doctor"]), "is CUDA 13.0, and the driver is for CUDA 12.4");
}
