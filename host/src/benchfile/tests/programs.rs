//! Lists of launches, host functions, launch attributes and offsets.

use super::*;

const ONE_LAUNCH: &str = "grid = \"n / 256\"\nblock = 256\nargs = [\"x\", \"y\", \"u32:n\"]";

/// `SCALE`'s buffers, and one kernel of tests/programs/hosts.cu with these keys.
fn of_hosts(keys: &str) -> String {
    let source = format!("source = {:?}", fixtures().join("programs/hosts.cu"));
    edited(&[("name = \"scale\"\nsource = \"kernels.ptx\"", &source), (ONE_LAUNCH, keys)])
}

#[test]
fn launches_inherit_their_source_and_keep_their_order() {
    let step =
        |grid, args| format!("{{ entry = 'scale', grid = {grid}, block = 256, args = [{args}, 'u32:256'] }}");
    let list = format!(
        "launches = [{}, {}]",
        step(1, "'x', 'y'"),
        step(3, "'x + 256', { buffer = 'y', offset = 'n / 4' }")
    );
    let whole = work(&edited(&[(ONE_LAUNCH, &list)]));
    let [first, second] = whole.listed() else { panic!("{whole:?}") };
    assert_eq!([first, second].map(|each| each.grid.count()), [1, 3]);
    let inside = |buffer: &str| Value(vec![Part::Inside { buffer: buffer.into(), offset: 1024 }]);
    assert_eq!(second.args[..2], [inside("x"), inside("y")]);
    refused(
        &edited(&[("block = 256", &format!("block = 256\n{list}"))]),
        &["`grid` can have no effect", "move it into each"],
    );
    refused(&edited(&[(ONE_LAUNCH, "launches = []")]), &["this list has 0 launches"]);
    refused(&edited(&[("[\"x\",", "[\"x + n + 1\",")]), &["the offset is 1025", "the limit is 1024"]);
}

#[test]
fn a_cluster_has_to_fit_its_grid_and_the_chip() {
    let with = |keys: &str| edited(&[("block = 256", &format!("block = 256\n{keys}"))]);
    let launch = launch(&with("cluster = 2\ncooperative = true"));
    assert_eq!((launch.cluster.map(|cluster| cluster.count()), launch.cooperative), (Some(2), true));
    refused(&with("cluster = 3"), &["doesn't divide into clusters of 3"]);
    refused(&with("cluster = [4, 8]"), &["a cluster of 32 blocks", "limit of 16"]);
    refused(&edited(&[(ONE_LAUNCH, "call = 'scale'")]), &["only a .cu source has host functions"]);
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn with_tools_a_kernel_that_lacks_what_it_needs_is_refused_by_name() {
    let launching =
        |entry, args| of_hosts(&format!("entry = '{entry}'\ngrid = 4\nblock = 256\nargs = ['x', 'y'{args}]"));
    refused(&launching("through_partner", ""), &["`through_partner` needs a cluster"]);
    refused(&launching("after_grid_barrier", ", 'i32:n'"), &["cooperative = true"]);
    refused(&launching("staged", ""), &["`staged` uses dynamic shared memory"]);
    let mapped =
        launching("by_tensor_map", "").replace("programs/hosts.cu", "../../examples/tensor-map/transpose.cu");
    refused(&mapped, &["copies through a tensor map", "`call`"]);
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn with_tools_the_compiler_checks_a_calls_arguments() {
    let calling = |function: &str, args: &str| of_hosts(&format!("call = '{function}'\nargs = [{args}]"));
    let work = work(&calling("lib::sized<n / 4>", "'x', 'y', 'u32:n', 'stream'"));
    let Work::HostCall(call) = work else { panic!("{work:?}") };
    assert_eq!((&*call.function, call.args.len(), call.code.is_some()), ("lib::sized<256>", 3, true));
    loaded(&calling("vectors", "'x', 'y + 4', 'i32:n'"));
    refused(
        &calling("plain", "'x', 'y'"),
        &["bench.toml:", "`plain` can't be called with these arguments", "too few"],
    );
    refused(&calling("plain", "'x', 'y', 'f32:0.5'"), &["`plain` can't be called with these arguments"]);
    refused(
        &calling("plain", "'x', 'y', 'i32:n'").replacen("f32", "i32", 1),
        &["can't be called", "const float"],
    );
    refused(&calling("plane", "'x'"), &["there is no host function `plane`"]);
    refused(&calling("fused", "'x', 'y'"), &["`fused` is a kernel"]);
}
