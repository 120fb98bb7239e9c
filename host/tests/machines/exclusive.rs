//! A GPU in exclusive-process mode.

use super::*;

pub fn machine() -> Machine {
    let machine = Machine::new().with("GPU_ATTRIBUTE_20", "3");
    let lock = machine.file("lock");
    machine.with("GPU_LOCK", lock)
}

#[test]
fn an_experiment_gets_its_fresh_process() {
    // Its kernels compute nothing here, so the exit status says that their outputs are wrong.
    let output = machine().run(&["run", "dead-code", "--iterations", "4", "--no-explain", "--json", "-"]);
    let results: Results = serde_json::from_slice(&output.stdout).unwrap();
    assert!(results.device.unwrap().exclusive);
    let careless = results.answers[0].tables.iter().find(|table| table.title.contains("identical copies"));
    assert_eq!(careless.unwrap().rows.len(), 4);
}

#[test]
fn a_gpu_that_another_process_holds_is_reported_as_that() {
    let machine = machine();
    let holder = fs::File::create(machine.file("lock")).unwrap();
    holder.lock().unwrap();
    assert_has(&machine.says(&["compare", KNOWN]), "exclusive-process mode, with another process on it");
}
