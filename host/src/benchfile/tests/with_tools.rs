use std::fs;

use super::{Folder, Options, Tools, edited, fixtures, load, options};

const DOCS: &str = include_str!("../../../../docs/bench-file.md");

fn reduction(params: &str, keys: &str) -> String {
    let edits = [("n = 1024", params), ("kernels.ptx", "kernels.cu"), (", \"u32:n\"", "")];
    edited(&edits) + keys
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn every_example_in_the_docs_loads() {
    let folder = Folder::new();
    for name in ["x.npy", "y.npy"] {
        folder.write_npy(name, ("<f4", "False", "32,"), &[1; 128]);
    }
    let examples: Vec<&str> =
        DOCS.split("```toml").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(examples.len(), 6);
    for example in examples {
        assert_eq!(folder.load(example).warnings, [""; 0]);
    }
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn every_case_but_the_oversized_block_loads() {
    let paths = fs::read_dir(fixtures().join("cases")).unwrap().map(|file| file.unwrap().path());
    let cases: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "toml")).collect();
    assert!(cases.len() > 10);
    for path in cases.iter().filter(|path| !path.ends_with("block-too-big.toml")) {
        let bench = load(path, &options(), &Tools::default()).unwrap();
        let comparison = &bench.comparisons[0];
        // Its kernels each sum other data, so it has no output to check.
        let warnings = usize::from(path.ends_with("kept-in-l2.toml"));
        assert_eq!(bench.warnings.len(), warnings, "{:?}", bench.warnings);
        assert!(
            comparison
                .kernels
                .iter()
                .all(|kernel| kernel.reduced_work.is_some() == comparison.work.is_some())
        );
    }
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn an_instance_that_does_not_compile_is_refused_alone() {
    let (folder, text) = (Folder::new(), reduction("n = 1024\nb = [16, 64, 128]", "entry = 'reduce<b>'"));
    let bench = folder.load(&text);
    let kernels: Vec<_> = bench.comparisons.iter().map(|comparison| &comparison.kernels[0]).collect();
    assert!(
        kernels[0].left_out.as_ref().unwrap().to_string().contains("a block must hold a warp"),
        "{kernels:?}"
    );
    assert!(
        kernels[1].work.listed()[0].entry.contains("Li64E")
            && kernels[2].work.listed()[0].entry.contains("Li128E")
    );

    let shard = folder.load_with(&text, &Options { shard: Some((2, 2)), ..options() }).unwrap();
    assert_eq!((shard.comparisons.len(), shard.comparisons[0].peers.len()), (1, 3));
    folder.refuses(
        &reduction("n = 1024", "entry = 'reduce<16>'"),
        &["bench.toml:11:", "a block must hold a warp"],
    );
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn defines_includes_and_flags_reach_the_compiler() {
    let folder = Folder::new();
    fs::create_dir(folder.0.path().join("headers")).unwrap();
    folder.write("headers/check.h", "static_assert(sizeof(REAL) == 8 && FLAG == PER_THREAD / 2);");
    folder.write("checked.cu", "#include <check.h>\n#include \"kernels.cu\"");
    let top = "work = 'w'\ninclude = 'headers'\ndefines = { REAL = 'double', PER_THREAD = 1 }\n";
    let keys = "entry = 'reduce<256>'\ndefines = { PER_THREAD = '2 * w' }\nflags = ['-DFLAG={w}']";
    let bench = folder
        .load(&(top.to_owned() + &reduction("n = 1024\nw = 8", keys).replace("kernels.cu", "checked.cu")));
    let kernel = &bench.comparisons[0].kernels[0];
    let reduced_work = &kernel.reduced_work.as_ref().unwrap().work.listed()[0];
    assert!(
        reduced_work.module != kernel.work.listed()[0].module
            && bench.modules.contains_key(&reduced_work.module)
    );
}

#[test]
#[ignore = "needs the CUDA tools: cargo xtask setup"]
fn a_buffer_of_another_float_type_than_the_kernels_is_warned_of() {
    let warnings =
        |element| Folder::new().load(&edited(&[("kernels.ptx", "kernels.cu"), ("f32", element)])).warnings;
    let [warning] = &warnings("f16")[..] else { panic!("one warning was expected") };
    assert!(warning.contains("but `x` holds f16") && warning.contains("type = \"f32\""), "{warning}");
    assert_eq!(warnings("u32"), [""; 0]);
}
