//! Writes that stay in L2, and the rotation that pays for them.

use cust::prelude::*;
use warpwatch::results::{Cache, Verdict};
use warpwatch::{Bench, Gpu};

use super::*;

const ROTATE: [&str; 3] = ["--cache", "rotate", "--no-explain"];
const COLD: [&str; 3] = ["--cache", "cold", "--no-explain"];
const MIB_OF_FLOATS: usize = 1 << 18;

fn nets(comparison: &Comparison) -> Vec<f64> {
    comparison.kernels.iter().map(|kernel| kernel.net_us.unwrap().0).collect()
}

/// The source stays where it is, so that what was compiled for one test serves the next.
fn compared(floats: usize, kernels: &[&str], flags: &[&str]) -> Comparison {
    let source = Path::new("tests/on_gpu/rotation.cu").canonicalize().unwrap();
    let kernels: String =
        kernels.iter().map(|keys| format!("\n[[kernel]]\nsource = {source:?}\n{keys}\n")).collect();
    let folder = Folder::new();
    compare(&folder.write("bench.toml", with_x_and_y(floats as u64) + &kernels), flags, 0)
        .comparisons
        .remove(0)
}

#[test]
#[ignore = "needs a GPU"]
fn rotation_agrees_with_a_loop_over_a_pool() {
    const LAUNCHES: usize = 128;
    const POOL: usize = 512 * MIB_OF_FLOATS;
    let context = cust::quick_init().unwrap();
    let mut gpu = Gpu::new(&context).unwrap();
    let module = Module::from_ptx(include_str!("../../ptx/timing.ptx"), &[]).unwrap();
    let [copy, empty] = ["copy_vectors", "empty"].map(|name| module.get_function(name).unwrap());
    let varied =
        |len: usize| DeviceBuffer::from_slice(&Vec::from_iter((0..len).map(|at| at as f32))).unwrap();
    let pools = [varied(POOL), DeviceBuffer::zeroed(POOL).unwrap()];
    let mut errors = Vec::new();
    for mib in [4, 16, 32, 128] {
        let floats = mib * MIB_OF_FLOATS;
        let launch_copy = |[from, to]: &[DeviceBuffer<f32>; 2], first: usize, stream: &Stream| {
            let [from, to] = [from, to].map(|buffer| buffer.as_device_ptr().wrapping_add(first));
            // SAFETY: both buffers hold four floats for each thread, from `first` on.
            unsafe { launch!(copy<<<(floats / 1024) as u32, 256, 0, stream>>>(from, to)) }
        };
        let looped = Bench::new("loop")
            .kernel("copies", |stream| {
                (0..LAUNCHES).try_for_each(|at| launch_copy(&pools, at * floats % POOL, stream))
            })
            .kernel("empty", |stream| {
                // SAFETY: the kernel touches no memory.
                (0..LAUNCHES).try_for_each(|_| unsafe { launch!(empty<<<1, 1, 0, stream>>>()) })
            })
            .cache(Cache::Warm);
        let looped = nets(&looped.run_on(&mut gpu).unwrap().comparisons[0]);
        let each = (looped[0] - looped[1]) / LAUNCHES as f64;

        let own = [varied(floats), varied(floats)];
        let bench = || Bench::new("copy").kernel("copy", |stream| launch_copy(&own, 0, stream));
        let mut net =
            |bench: Bench, cache| nets(&bench.cache(cache).run_on(&mut gpu).unwrap().comparisons[0])[0];
        let cold = net(bench(), Cache::Cold);
        let on_copies = net(bench().input(&own[0]).output(&own[1]), Cache::Rotate);
        let stood_in = net(bench(), Cache::Rotate);
        println!(
            "{mib} MiB: {each:.2} µs in a loop, {on_copies:.2} on copies, {stood_in:.2} stood in, {cold:.2} cold"
        );
        errors.push([on_copies, stood_in].map(|net| net / each - 1.0));
    }
    assert!(
        errors.iter().all(|[on_copies, stood_in]| on_copies.abs() < 0.05 && stood_in.abs() < 0.08),
        "{errors:.3?}"
    );
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn every_kind_of_candidate_rotates_alike() {
    let launch = "entry = 'copy4', grid = 'n / 1024', block = 256, args = ['x', 'y']";
    let plain = launch.replace(", grid", "\ngrid").replace(", block", "\nblock").replace(", args", "\nargs");
    let listed = format!("name = 'listed'\nlaunches = [{{ {launch} }}]");
    let call = |function| format!("call = '{function}'\nargs = ['x', 'y', 'i32:n']");
    let called = call("called");
    let kernels = [&plain, &listed, &called].map(String::as_str);
    let floats = 32 * MIB_OF_FLOATS;
    let rotating = compared(floats, &kernels, &ROTATE);
    let cold = compared(floats, &kernels, &COLD);
    println!("{:.2?} µs rotating, and {:.2?} cold", nets(&rotating), nets(&cold));
    assert_eq!(checks(&rotating), [Check::Ok; 3]);
    for (kernel, rotating) in cold.kernels.iter().zip(nets(&rotating)) {
        found(&cold, &kernel.name, FindingCode::WritesCached);
        assert!((kernel.rotating_net_us.unwrap().0 / rotating - 1.0).abs() < 0.03, "{kernel:?}");
        assert!((0.5..50.0).contains(&kernel.host_us.unwrap().0), "{kernel:?}");
    }
    assert!(
        rotating.pairs.iter().all(|pair| (pair.ratio.unwrap() - 1.0).abs() < 0.02),
        "{:?}",
        rotating.pairs
    );
    assert!(cold.pairs.iter().all(|pair| pair.when_rotating.is_none()), "{:?}", cold.pairs);

    let outside_graphs = compared(floats, &[&plain, &call("waiting")], &ROTATE);
    assert!(nets(&outside_graphs)[0] > 1.1 * nets(&cold)[0], "{:?}", nets(&outside_graphs));
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn an_input_that_is_overwritten_is_set_back_on_every_copy() {
    let kernel = "entry = 'negate_once'\ngrid = 'n / 256'\nblock = 256\nargs = ['x', 'y']";
    let twins = [kernel, &format!("name = 'twin'\n{kernel}")];
    let rotating = compared(8 * MIB_OF_FLOATS, &twins, &ROTATE);
    assert_ne!(rotating.pairs[0].verdict, Verdict::Invalid, "{:?}", rotating.findings);
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn a_fill_beats_the_bus_only_with_its_reason() {
    let results = compare(Path::new("tests/cases/write-only.toml"), &COLD, 0);
    let fill = &results.comparisons[0];
    let bus = results.device.as_ref().unwrap().memory_limit_gb_per_s;
    let gb_per_s = |time: Option<warpwatch::Micros>| f64::from(32 << 20) / time.unwrap().0 / 1e3;
    // An H200's bus is quicker than any fill.
    if gb_per_s(fill.kernels[0].net_us) > bus {
        println!("{}", found(fill, "paint", FindingCode::WritesCached));
    }
    assert!(gb_per_s(fill.kernels[0].rotating_net_us) < 1.02 * bus, "{:?}", fill.kernels[0].rotating_net_us);
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn lines_that_ask_to_be_kept_are_cold_too() {
    let kept = compare(Path::new("tests/cases/kept-in-l2.toml"), &COLD, 0).comparisons.remove(0);
    let source = Path::new("tests/on_gpu/rotation.cu").canonicalize().unwrap();
    let input = |name| format!("{name} = {{ type = 'f32', len = 'n', fill = 'random' }}\n");
    let call = |name, share| {
        format!(
            "[[kernel]]\nname = '{name}'\nsource = {source:?}\ncall = 'persisting'\nargs = ['{name}', 'y', 'i32:n', 'f32:{share}']\n"
        )
    };
    let head = "[params]\nn = 2097152\n[buffers]\ny = { type = 'f32', len = 135168 }\n";
    let text = [head.into(), input("plain"), input("kept"), call("plain", 0), call("kept", 1)].concat();
    let windowed = compare(&Folder::new().write("bench.toml", text), &COLD, 0).comparisons.remove(0);
    println!("{:.2?} µs with evict_last, and {:.2?} with a window", nets(&kept), nets(&windowed));
    for pair in kept.pairs.iter().chain(&windowed.pairs) {
        assert!((0.95..1.05).contains(&pair.ratio.unwrap()), "{pair}");
    }
}
