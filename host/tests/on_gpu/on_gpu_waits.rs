//! No rewrite hangs a kernel whose blocks wait for each other.

use std::time::{Duration, Instant};

use cust::device::{Device, DeviceAttribute};

use super::*;

/// Against `plain`, in a grid that fills the GPU.
fn compared(entry: &str) -> Comparison {
    cust::init(cust::CudaFlags::empty()).unwrap();
    let ask = |attribute| Device::get_device(0).unwrap().get_attribute(attribute).unwrap();
    let grid =
        ask(DeviceAttribute::MultiprocessorCount) * ask(DeviceAttribute::MaxThreadsPerMultiprocessor) / 256;
    let folder = Folder::new();
    folder.write("kernels.cu", include_str!("waits.cu"));
    let head = with_x_and_y(1 << 22) + "flags = { type = 'u32', len = 64 }\n";
    let keys = format!("grid = {grid}\nblock = 256\nargs = ['x', 'y', 'flags', 'u32:n', 'u32:0']");
    let results = compare(&folder.bench(&head, &[("plain", &keys), (entry, &keys)]), &[], 0);
    results.comparisons.into_iter().next().unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn a_lock_and_a_grid_barrier_are_checked_and_counted() {
    for entry in ["locked", "grid_barrier"] {
        let comparison = compared(entry);
        assert_eq!(checks(&comparison), [Check::Ok; 2], "{entry}");
        assert!(comparison.kernels[1].counts.is_some(), "{entry}: {:?}", comparison.kernels[1].not_counted);
        assert!(!format!("{:?}", comparison.notes).contains("stopped"), "{entry}: {:?}", comparison.notes);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_wait_that_is_not_recognised_takes_the_way_out_and_blames_no_kernel() {
    let start = Instant::now();
    let comparison = compared("hidden_barrier");
    let notes = format!("{:?} {:?}", comparison.notes, comparison.findings);
    assert!(!checks(&comparison).contains(&Check::Mismatch), "{:#?}", comparison.findings);
    assert!(notes.contains("was stopped") && !notes.contains("still running"), "{notes}");
    assert!(start.elapsed() < Duration::from_secs(60), "{:?}", start.elapsed());
}
