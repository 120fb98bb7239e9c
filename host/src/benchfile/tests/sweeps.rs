use super::{Folder, Options, SCALE, bytes, calling, edited, loaded, options, refused};
use crate::base::units::Dim3;
use crate::benchfile::Bench;
use crate::plan::{Part, Tolerance};

fn over_blocks(params: &str) -> String {
    edited(&[("block = 256", "block = 'block'"), ("n / 256", "n / block"), ("n = 1024", params)])
}

fn values(bench: &Bench, param: &str) -> Vec<f64> {
    bench.comparisons.iter().map(|comparison| comparison.params[param]).collect()
}

fn refusals(bench: &Bench) -> Vec<&str> {
    bench
        .comparisons
        .iter()
        .map(|comparison| match &comparison.kernels[0].left_out {
            Some(crate::plan::Failure::Refused(limit)) => limit.as_str(),
            _ => "",
        })
        .collect()
}

#[test]
fn a_plain_file_is_one_comparison() {
    let second = "[[kernel]]\nname = 'b'\nentry = 'scale'\nsource = './kernels.ptx'\ngrid = [2, 4]\nblock = 128\nargs = ['x', 'y', 'u32:n']";
    let bench = loaded(&format!("bytes = '8 * n'\nrtol = 1e-3\n{SCALE}{second}"));
    let [comparison] = &bench.comparisons[..] else { panic!("{bench:?}") };
    assert_eq!((&*comparison.name, comparison.bytes), ("bench", Some(8192.0)));
    assert_eq!(comparison.tolerance, Tolerance { rtol: Some(1e-3), atol: None });
    let kernels: Vec<_> =
        comparison.kernels.iter().map(|it| (&*it.name, it.against, it.work.listed()[0].grid)).collect();
    assert_eq!(kernels, [("scale", None, Dim3::x(4)), ("b", Some(0), Dim3::xy(2, 4))]);
    assert_eq!(bench.modules.keys().collect::<Vec<_>>(), [&comparison.kernels[1].work.listed()[0].module]);
}

#[test]
fn lists_are_swept_in_file_order() {
    let bench = loaded(&over_blocks("side = [32, 64]\nn = 'side^2'\nblock = [128, 256, 512]"));
    assert_eq!(values(&bench, "n"), [1024.0, 1024.0, 1024.0, 4096.0, 4096.0, 4096.0]);
    assert_eq!(values(&bench, "block"), [128.0, 256.0, 512.0, 128.0, 256.0, 512.0]);
    assert_eq!(bench.comparisons[4].kernels[0].work.listed()[0].grid, Dim3::x(16));
    assert_eq!(bench.comparisons[4].problem.iter().collect::<Vec<_>>(), [(&"side".to_owned(), &64.0)]);
}

#[test]
fn partial_results_are_no_part_of_the_problem() {
    let text = over_blocks("n = 1024\nblock = [128, 256]").replace("\"n\", output", "'n / block', output");
    assert!(loaded(&text).comparisons[0].problem.is_empty());
}

#[test]
fn a_configuration_that_cannot_launch_is_refused_alone() {
    let bench = loaded(&over_blocks("n = 4096\nblock = [96, 256, 2048]"));
    let [uneven, "", large] = refusals(&bench)[..] else { panic!("{bench:?}") };
    assert!(uneven.contains("must be whole") && large.contains("limit of 1024"));

    let bounded = |params| {
        calling("bounded", "['y']")
            .replace("block = 256", "block = 'b'\nshared_bytes = 's'")
            .replace("n = 1024", params)
    };
    let bench = loaded(&bounded("n = 1024\nb = [256, 512]\ns = [190000, 200000]"));
    let ["", shared, bounds, _] = refusals(&bench)[..] else { panic!("{bench:?}") };
    assert!(shared.contains("240000 bytes of shared memory") && bounds.contains("launch bounds of 256"));
    refused(&bounded("n = 1024\nb = [512, 1024]\ns = 0"), &["launch bounds", "none of the 2 configurations"]);
}

#[test]
fn a_launch_that_breaks_a_limit_is_an_error_outside_a_sweep() {
    refused(&edited(&[("block = 256", "block = [64, 32]")]), &["2048 threads", "1024", "bench.toml:13:9"]);
    refused(&edited(&[("block = 256", "block = [1, 1, 128]")]), &["the limit is 64"]);
    refused(&edited(&[("\"n / 256\"", "[1, 65536]")]), &["`grid` along y is 65536, but the limit is 65535"]);
    refused(&edited(&[("\"n / 256\"", "0")]), &["at least 1"]);
    refused(&format!("{SCALE}shared_bytes = 300000"), &["sm_90's limit of 232448"]);
}

#[test]
fn overrides_and_shards_choose_configurations() {
    let (folder, text) = (Folder::new(), over_blocks("n = 4096\nblock = 256"));
    let overrides = vec![("block".to_owned(), ["32", "64", "2_048", "128"].map(String::from).into())];
    let shard = |part, parts| {
        folder.load_with(&text, &Options { overrides: overrides.clone(), shard: Some((part, parts)) })
    };
    assert_eq!(values(&shard(1, 3).unwrap(), "block"), [32.0, 128.0]);
    assert!(refusals(&shard(3, 3).unwrap())[0].contains("2048"));
    assert!(shard(5, 5).unwrap().warnings[0].contains("none of the 4 configurations"));
    assert!(shard(0, 3).unwrap_err().to_string().contains("counted from 1"));

    let misspelt = Options { overrides: vec![("blok".to_owned(), vec!["1".into()])], ..options() };
    assert!(folder.load_with(&text, &misspelt).unwrap_err().to_string().contains("did you mean `block`?"));
}

#[test]
fn a_thousand_configurations_share_one_module() {
    let ten = "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]";
    let text = edited(&[("n = 1024", &format!("a = {ten}\nb = {ten}\nc = {ten}\nn = '256 * a * b * c'"))]);
    let bench = loaded(&format!("work = 'n'\n{text}"));
    assert_eq!((bench.comparisons.len(), bench.modules.len()), (1000, 1));
    assert_eq!(bench.comparisons.iter().filter(|it| it.kernels[0].reduced_work.is_some()).count(), 999);
}

#[test]
fn work_is_lowered_to_a_value_that_keeps_counts_whole() {
    for (blocks, lowered) in [(8, 2), (6, 3), (7, 3), (1009, 504)] {
        let bench = loaded(&format!("work = 'n'\n{}", edited(&[("1024", &(256 * blocks).to_string())])));
        let reduced_work = bench.comparisons[0].kernels[0].reduced_work.as_ref().unwrap();
        assert_eq!(
            (reduced_work.amount, reduced_work.work.listed()[0].grid),
            ((256 * lowered).into(), Dim3::x(lowered))
        );
        assert_eq!(reduced_work.work.listed()[0].args[2], bytes((256 * lowered).to_le_bytes()));
    }
}

#[test]
fn derived_params_and_slices_follow_the_work() {
    let text =
        calling("rustc_slice", "[{ slice = 'y' }, 'u32:1']").replace("n = 1024", "n = 'side^2'\nside = 64");
    let bench = loaded(&format!("work = 'side'\n{text}"));
    let reduced_work = bench.comparisons[0].kernels[0].reduced_work.as_ref().unwrap();
    assert_eq!(reduced_work.work.listed()[0].args[0].0[1], Part::Bytes(256u64.to_le_bytes().into()));
    assert_eq!(bench.comparisons[0].buffers[1].len, 4096);
}

#[test]
fn work_that_cannot_be_lowered_gets_a_warning() {
    let cases = [
        ("n = 1024\nw = 8", "is the same with less `w`"),
        ("n = 'w'\nw = 256", "isn't valid"),
        ("n = '8192 / w'\nw = 8", "isn't valid"),
    ];
    for (params, phrase) in cases {
        let bench = loaded(&format!("work = 'w'\n{}", edited(&[("n = 1024", params)])));
        assert!(bench.comparisons[0].kernels[0].reduced_work.is_none());
        assert!(bench.warnings[0].contains(phrase), "{:?}", bench.warnings);
    }
}
