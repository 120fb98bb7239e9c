//! A bench file's host functions, built by a C++ compiler in nvcc's place.

use super::bench_files::compare_on;
use super::program::{LEN, PTX};
use super::*;

const NVCC: &str = r#"
for word; do
    case $word in
    --version) echo "Cuda compilation tools, release 13.0, V13.0.1"; exit;;
    --help) echo "'sm_90'"; exit;;
    *.cu) source=$word;;
    esac
    if [ "$before" = -o ]; then output=$word; fi
    before=$word
done
exec c++ -std=c++17 -shared -fPIC -include "$GPU_LOG.h" -x c++ "$source" -o "$output"
"#;

/// These functions of hosts.cu, each with its time on the GPU, against a kernel of 20 µs.
fn compare(functions: &[(&str, u32)]) -> Results {
    let machine = Machine::new();
    machine.script("tools/bin/nvcc", NVCC);
    let header = format!("{}static const char PTX[] = R\"ptx({PTX})ptx\";\n", include_str!("runtime.h"));
    fs::write(machine.file("loaded.h"), header).unwrap();
    fs::write(machine.file("hosts.cu"), include_str!("hosts.cu")).unwrap();
    let call = |&(name, us)| {
        (name, format!("source = 'hosts.cu'\ncall = '{name}'\nargs = ['x', 'y', 'u32:{LEN}', 'u32:{us}']"))
    };
    let tools = machine.file("tools");
    compare_on(&machine.with("WARPWATCH_CUDA", tools), &Vec::from_iter(functions.iter().map(call)), &[]).1
}

#[test]
fn a_host_function_is_recorded_checked_and_timed_as_a_launch_is() {
    let results = compare(&[("doubles", 10), ("triples", 10), ("throws", 10), ("dawdles", 10)]);
    assert_verdicts(&results, &[Verdict::Faster, Verdict::Invalid, Verdict::Invalid, Verdict::Depends]);
    finding(&results, "triples", FindingCode::OutputsDiffer);
    assert_has(finding(&results, "throws", FindingCode::Failed), "the shapes don't match");
    let doubles = &results.comparisons[0].kernels[1];
    assert!((doubles.net_us.unwrap().0 - 10.0).abs() < 0.1, "{results}");
}

#[test]
fn one_that_no_graph_can_hold_is_timed_with_all_of_its_work() {
    let results = compare(&[("waits", 30), ("waits_or_exits", 40), ("uses_its_own_stream", 50)]);
    assert_verdicts(&results, &[Verdict::Slower; 3]);
    // In an eager loop a launch takes 1.5 µs to start, and the host's 1 µs shows after each wait.
    assert_net_us(&results, &[21.5, 32.5, 42.5, 51.5]);
}
