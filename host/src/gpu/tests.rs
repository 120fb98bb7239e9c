//! What only a real GPU can confirm about the parts beneath the commands.

#[path = "../../../gpu-kernels/device/tests/tangent/mod.rs"]
mod tangent;

use cust::context::Context;
use cust::stream::{Stream, StreamFlags};

use super::driver::device;
use super::launch::Program;
use super::memory::Memory;
use crate::base::builtin;
use crate::base::module::{Image, Module};
use crate::base::units::Dim3;
use crate::code::{self, Shape};
use crate::toolchain::Tools;

#[test]
#[ignore = "needs a GPU"]
fn on_gpu_tan_is_within_two_ulp_over_the_whole_range() {
    let _context = Context::new(device::find(0).unwrap()).unwrap();
    let program = Program::load(&builtin::support()).unwrap();
    let angles = tangent::hard_angles(6_000_000);
    let values = Memory::holding(bytemuck::cast_slice(&angles)).unwrap();
    let args = [values.region().address, values.region().address, angles.len() as u64];
    let call = program.function("tan_each").unwrap().call(
        Dim3::x(angles.len().div_ceil(256) as u32),
        Dim3::x(256),
        &args,
    );
    call.launch(&Stream::new(StreamFlags::DEFAULT, None).unwrap()).unwrap();
    let mut tangents = vec![0; angles.len()];
    values.region().read_into(&mut tangents).unwrap();
    angles
        .into_iter()
        .zip(tangents)
        .for_each(|(x, bits)| tangent::assert_within_two_ulp(x, f64::from_bits(bits)));
}

/// A kernel that holds `live` values at once, and uses this much static shared memory and this many barriers.
fn hungry_kernel(name: &str, live: u32, shared: u32, barriers: u32) -> String {
    let each = |line: &dyn Fn(u32) -> String, count| (0..count).map(line).collect::<String>();
    let loads = each(&|i| format!("ld.volatile.global.u32 %r{i}, [%p+{}];\n", 4 * i), live);
    let stores = each(&|i| format!("st.volatile.global.u32 [%p+{}], %r{i};\n", 4 * i), live);
    let waits = each(&|i| format!("bar.sync {i};\n"), barriers);
    let tile = if shared == 0 {
        String::new()
    } else {
        format!(".shared .b8 tile[{shared}];\nst.volatile.shared.u8 [tile], %r0;\n")
    };
    format!(
        ".visible .entry {name}(.param .u64 p)\n{{\n.reg .u32 %r<{live}>;\n.reg .u64 %p;\nld.param.u64 %p, [p];\n{loads}{tile}{waits}{stores}ret;\n}}\n"
    )
}

#[test]
#[ignore = "needs a GPU and the CUDA tools"]
fn on_gpu_occupancy_agrees_with_the_driver() {
    let handle = device::find(0).unwrap();
    let _context = Context::new(handle).unwrap();
    let device = device::describe(handle).unwrap();
    let mut ptx = ".version 7.0\n.target sm_75\n.address_size 64\n".to_owned();
    for live in [1, 20, 29, 36, 45, 60, 68, 90, 124, 160, 240] {
        for (shared, barriers) in [(0, 0), (1, 1), (4100, 3), (20_000, 1), (48 << 10, 1), (0, 16)] {
            ptx += &hungry_kernel(&format!("k_{live}_{shared}_{barriers}"), live, shared, barriers);
        }
    }
    let module = Module::new("the sweep", Image::Ptx(ptx));
    let program = Program::load(&module).unwrap();
    let facts = code::read(&module, device.arch(), &Tools::find()).unwrap();
    // Sizes on both sides of each point where one block fewer fits.
    let edges = (1..=32).map(|blocks| (device.shared_bytes_per_sm.0 as u32 / blocks - 1024) / 128 * 128);
    let dynamic_sizes: Vec<_> = edges.flat_map(|edge| [edge, edge + 1]).chain([0, 1]).collect();
    let mut cases = 0;
    let mut wrong = Vec::new();
    for kernel in &facts.kernels {
        let function = program.function(&kernel.symbol).unwrap();
        let resources = kernel.resources().expect("ptxas is installed");
        for threads in (32..=1024).step_by(32).chain([1, 33, 100, 1000]) {
            for &dynamic_shared in &dynamic_sizes {
                let shape = Shape { block: Dim3::x(threads), dynamic_shared };
                let broken_limit =
                    function.admit(shape.block, dynamic_shared, device.shared_bytes_per_block).unwrap();
                let driver = match broken_limit {
                    None => function.residency(shape.block, dynamic_shared).unwrap().blocks_per_sm,
                    Some(_) => 0,
                };
                let ours = code::occupancy(device.arch(), resources, &shape);
                cases += 1;
                wrong.extend((driver != ours.blocks_per_sm).then_some((
                    resources,
                    shape,
                    driver,
                    ours.blocks_per_sm,
                )));
            }
        }
    }
    println!("{cases} cases");
    assert!(
        wrong.is_empty(),
        "{} of {cases} differ, such as {:?}",
        wrong.len(),
        &wrong[..wrong.len().min(8)]
    );
}
