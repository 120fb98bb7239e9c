//! How the library records closures, and what it keeps safe while it times them.

use std::cell::Cell;

use cust::error::CudaResult;
use cust::prelude::*;
use warpwatch::results::{ConditionName, Limiter, Verdict};
use warpwatch::{Bench, Bytes, Dim3, Gpu};

use super::*;

/// About 20 µs.
const CYCLES: u32 = 40_000;
const FLOATS: usize = 1 << 22;

fn timing_module() -> Module {
    Module::from_ptx(include_str!("../../ptx/timing.ptx"), &[]).unwrap()
}

fn filled(value: f32) -> DeviceBuffer<f32> {
    DeviceBuffer::from_slice(&vec![value; FLOATS]).unwrap()
}

/// An output that is the same everywhere would count as unchecked.
fn varied() -> DeviceBuffer<f32> {
    DeviceBuffer::from_slice(&Vec::from_iter((0..FLOATS).map(|index| index as f32))).unwrap()
}

fn launch_spin(spin: &Function, cycles: u32, stream: &Stream) -> CudaResult<()> {
    // SAFETY: the kernel touches no memory.
    unsafe { launch!(spin<<<1, 32, 0, stream>>>(cycles)) }
}

fn launch_copy(
    copy: &Function,
    from: &DeviceBuffer<f32>,
    to: &DeviceBuffer<f32>,
    stream: &Stream,
) -> CudaResult<()> {
    let blocks = (from.len().min(to.len()) / 4 / 256) as u32;
    // SAFETY: both buffers hold four floats for each thread.
    unsafe { launch!(copy<<<blocks, 256, 0, stream>>>(from.as_device_ptr(), to.as_device_ptr())) }
}

/// The second kernel does twice the work of the first.
#[track_caller]
fn assert_twice_as_slow(results: &Results) {
    let pair = &results.comparisons[0].pairs[0];
    assert_eq!(pair.verdict, Verdict::Slower, "{results}");
    assert!((1.8..2.2).contains(&pair.ratio.unwrap()), "{results}");
}

#[test]
#[ignore = "needs a GPU, with a driver for CUDA 12.4 or later"]
fn a_closure_is_timed_as_a_graph_and_in_an_eager_loop() {
    let _context = cust::quick_init().unwrap();
    let module = timing_module();
    let spin = module.get_function("spin").unwrap();
    let results = Bench::new("spins")
        .kernel("short", |stream| launch_spin(&spin, CYCLES, stream))
        .kernel("long", |stream| launch_spin(&spin, 2 * CYCLES, stream))
        .run()
        .unwrap();
    assert_twice_as_slow(&results);
    let pair = &results.comparisons[0].pairs[0];
    for name in [ConditionName::Graph, ConditionName::Eager] {
        assert!((1.7..2.2).contains(&pair.condition(name).unwrap().ratio.unwrap()), "{results}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_closure_that_rotates_its_buffers_is_called_for_every_sample() {
    let _context = cust::quick_init().unwrap();
    let module = timing_module();
    let copy = module.get_function("copy_vectors").unwrap();
    let ring = [varied(), varied(), varied()];
    let y = filled(0.0);
    let calls = Cell::new(0usize);
    let results = Bench::new("copies")
        .kernel("fixed", |stream| launch_copy(&copy, &ring[0], &y, stream))
        .kernel("rotating", |stream| {
            calls.set(calls.get() + 1);
            launch_copy(&copy, &ring[calls.get() % ring.len()], &y, stream)
        })
        .output(&y)
        .run()
        .unwrap();
    let copies = &results.comparisons[0];
    assert_eq!(checks(copies), [Check::Ok, Check::Ok]);
    assert!(calls.get() > copies.kernels[1].samples_us.len(), "{} calls", calls.get());
    // Neither finds its input in L2, so it hardly matters which buffer is read.
    assert!((0.8..1.25).contains(&copies.pairs[0].ratio.unwrap()), "{results}");
}

#[test]
#[ignore = "needs a GPU, with a driver for CUDA 12.4 or later"]
fn a_closure_has_the_shapes_and_occupancy_of_its_launches() {
    const SHARED: u32 = 40 << 10;
    let _context = cust::quick_init().unwrap();
    let module = timing_module();
    let spin = module.get_function("spin").unwrap();
    let cycles = CYCLES;
    // SAFETY: the kernel touches no memory.
    let wide = |stream: &Stream| unsafe { launch!(spin<<<(6, 2), (16, 4), SHARED, stream>>>(cycles)) };
    let results = Bench::new("shapes")
        .kernel("single", wide)
        .kernel("sequence", |stream| launch_spin(&spin, CYCLES, stream).and_then(|()| wide(stream)))
        .run()
        .unwrap();

    // A sequence is described by its launch with the most threads.
    let kernels = &results.comparisons[0].kernels;
    for kernel in kernels {
        assert_eq!(kernel.grid, Some(Dim3::xy(6, 2)));
        assert_eq!(kernel.block, Some(Dim3::xy(16, 4)));
        assert_eq!(kernel.dynamic_shared_bytes, Bytes(SHARED.into()));
        let occupancy = kernel.occupancy.as_ref().unwrap();
        let blocks = spin.max_active_blocks_per_multiprocessor(64u32.into(), SHARED as usize).unwrap();
        assert_eq!(occupancy.blocks_per_sm, blocks);
        assert_eq!(occupancy.warps_per_sm, 2 * blocks);
        assert_eq!(occupancy.limiter, Limiter::SharedMemory);
    }
    assert!(kernels[0].launches.is_empty());
    let launches = &kernels[1].launches;
    let listed: Vec<_> = launches.iter().map(|launch| (launch.name.as_deref(), launch.block)).collect();
    assert_eq!(listed, [(Some("spin"), Dim3::x(32)), (Some("spin"), Dim3::xy(16, 4))]);
    assert!(launches.iter().all(|launch| launch.occupancy.is_some()));
}

#[test]
#[ignore = "needs a GPU"]
fn an_input_that_a_closure_overwrites_is_restored() {
    let _context = cust::quick_init().unwrap();
    let module = timing_module();
    let copy = module.get_function("copy_vectors").unwrap();
    let x = varied();
    let y = filled(0.0);
    let junk = filled(-7.0);
    let results = Bench::new("copies")
        .kernel("before", |stream| launch_copy(&copy, &x, &y, stream))
        .kernel("clobbering", |stream| {
            launch_copy(&copy, &x, &y, stream)?;
            launch_copy(&copy, &junk, &x, stream)
        })
        .kernel("after", |stream| launch_copy(&copy, &x, &y, stream))
        .input(&x)
        .output(&y)
        .run()
        .unwrap();
    assert_eq!(checks(&results.comparisons[0]), [Check::Ok; 3], "{results}");
    assert!(results.to_string().contains("input 1"), "{results}");
    // `y` holds what the last timed launch read.
    for buffer in [&x, &y] {
        assert!(buffer.as_host_vec().unwrap() == varied().as_host_vec().unwrap());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_handle_serves_one_comparison_after_another() {
    let context = cust::quick_init().unwrap();
    let module = timing_module();
    let spin = module.get_function("spin").unwrap();
    let mut gpu = Gpu::new(&context).unwrap();
    for cycles in [CYCLES, 3 * CYCLES] {
        let results = Bench::new("spins")
            .kernel("short", |stream| launch_spin(&spin, cycles, stream))
            .kernel("long", |stream| launch_spin(&spin, 2 * cycles, stream))
            .run_on(&mut gpu)
            .unwrap();
        assert_twice_as_slow(&results);
        assert_eq!(results.device.as_ref().unwrap().name, gpu.device().name);

        // A recording that fails must leave the handle's streams fit for the next comparison.
        let waiting = Bench::new("waits").kernel("waiting", |stream| stream.synchronize());
        assert!(waiting.run_on(&mut gpu).is_err());
    }

    // The caller's context outlives the handle, and is still current.
    drop(gpu);
    assert_eq!(filled(2.0).as_host_vec().unwrap()[0], 2.0);
}
