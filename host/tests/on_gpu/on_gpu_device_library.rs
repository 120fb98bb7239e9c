//! The kernels of gpu-kernels/samples, which the CPU executor runs too.

#[path = "../../../gpu-kernels/device/tests/accuracy/mod.rs"]
mod accuracy;

use std::process::Command;

use cust::memory::DeviceCopy;
use cust::prelude::*;

const CONFORMANCE: &str = include_str!("conformance.ptx");
/// Set in the process that runs the kernels that print.
const CHILD: &str = "WARPWATCH_TEST_CHILD";

fn open(ptx: &str) -> (Module, Stream, Context) {
    let context = cust::quick_init().unwrap();
    let module = Module::from_ptx(ptx, &[]).unwrap();
    (module, Stream::new(StreamFlags::DEFAULT, None).unwrap(), context)
}

#[test]
#[ignore = "needs a GPU"]
fn threads_warps_atomics_memory_and_halves_pass_their_own_checks() {
    let (module, stream, _context) = &open(CONFORMANCE);
    let numbers = DeviceBuffer::<u32>::zeroed(768).unwrap();
    let totals = DeviceBuffer::<u64>::zeroed(8).unwrap();
    // SAFETY: each launch is the one that its kernel asks for. The first leaves the ramp that `check_memory` reads.
    unsafe {
        launch!(module.check_threads<<<(2, 3, 2), (8, 4, 2), 0, stream>>>(numbers.as_device_ptr())).unwrap();
        launch!(module.check_warps<<<2, 64, 0, stream>>>()).unwrap();
        launch!(module.check_memory<<<9, 64, 256, stream>>>(numbers.as_device_ptr())).unwrap();
        launch!(module.check_halves<<<64, 256, 0, stream>>>()).unwrap();
        launch!(module.check_atomics<<<1000, 64, 0, stream>>>(totals.as_device_ptr())).unwrap();
    }
    stream.synchronize().unwrap();
    assert!(numbers.as_host_vec().unwrap().into_iter().eq(0..768));
    assert_eq!(totals.as_host_vec().unwrap()[0], 1);
}

/// Each pair's result.
fn apply<T: DeviceCopy + Default>(
    module: &Module,
    stream: &Stream,
    entry: &str,
    pairs: &[[T; 2]],
    number: usize,
) -> Vec<T> {
    let buffer = DeviceBuffer::from_slice(pairs.as_flattened()).unwrap();
    let kernel = module.get_function(entry).unwrap();
    // SAFETY: the buffer holds that many pairs.
    unsafe {
        launch!(kernel<<<256, 256, 0, stream>>>(buffer.as_device_ptr(), pairs.len() as u32, number as u32))
    }
    .unwrap();
    stream.synchronize().unwrap();
    buffer.as_host_vec().unwrap().into_iter().step_by(2).collect()
}

#[test]
#[ignore = "needs a GPU"]
fn every_function_is_within_cudas_bound() {
    let (module, stream, _context) = &open(CONFORMANCE);
    let singles =
        Vec::from_iter(accuracy::arguments(300_000, true).into_iter().map(|pair| pair.map(|x| x as f32)));
    let doubles = accuracy::arguments(1000, false);
    for (number, function) in accuracy::FUNCTIONS.iter().enumerate() {
        for (&pair, got) in singles.iter().zip(apply(module, stream, "apply_f32", &singles, number)) {
            function.check_single(pair, got);
        }
        for (&pair, got) in doubles.iter().zip(apply(module, stream, "apply_f64", &doubles, number)) {
            function.check_double(pair, got);
        }
    }
}

/// The driver prints past the harness, and a failed assertion ends the context, so this runs itself as a child.
#[test]
#[ignore = "needs a GPU"]
fn printing_and_a_failed_assertion_reach_the_terminal() {
    if std::env::var_os(CHILD).is_some() {
        let (module, stream, _context) = &open(include_str!("printing.ptx"));
        // SAFETY: neither kernel touches memory.
        unsafe {
            launch!(module.greet<<<2, 32, 0, stream>>>(26.25f32)).unwrap();
            launch!(module.fail<<<1, 1, 0, stream>>>(42u32)).unwrap();
            stream.synchronize().unwrap();
            launch!(module.fail<<<1, 1, 0, stream>>>(41u32)).unwrap();
        }
        assert_eq!(stream.synchronize(), Err(cust::error::CudaError::AssertError));
        return;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output =
        child.args(["--ignored", "printing_and_a_failed_assertion"]).env(CHILD, "1").output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{text}");
    assert!(
        text.contains(&format!("100% of  32 threads: 26.25, 26.25, 0x1a\n{}\n", ".".repeat(300))),
        "{text}"
    );
    assert!(text.contains("printing.rs:") && text.contains("41 == 42: in thread 0"), "{text}");
}
