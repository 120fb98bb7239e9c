//! Rust sources, whose code must be that of their contents now.

use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use crate::assert_refused;
use crate::support::inspect;

/// With a time of modification from before any build, as `mv`, `tar` and an older checkout leave one.
fn write_as_old(root: &Path, name: &str, text: &str) {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
}

#[track_caller]
fn assert_stores(source: &Path, value: u32) {
    let outcome = inspect(false, &["--ptx", source.to_str().unwrap()]);
    assert!(
        outcome.stdout.contains(&format!("], {value}\n")),
        "no {value}: {}{}",
        outcome.stdout,
        outcome.stderr
    );
}

#[test]
#[ignore = "builds core for the GPU"]
fn each_checkout_and_each_replaced_file_gets_its_own_code() {
    let kernels = "[package]\nname = 'kernels'\nedition = '2024'\n[workspace]\n[dependencies]\n\
        cuda_std = { package = 'warpwatch-device', version = '0.1' }\nhelper = { path = 'helper' }\n";
    let root = "mod part;\n#[cuda_std::kernel]\npub unsafe fn k(out: *mut u32) {\n\
        unsafe { *out = 7000 + helper::VALUE + part::VALUE + include!(\"../../outside.rs\") }\n}\n";
    let checkouts = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
    let [first, second] = checkouts.each_ref().map(|folder| folder.path());
    for (checkout, outside) in [(first, "1"), (second, "2")] {
        write_as_old(checkout, "kernels/Cargo.toml", kernels);
        write_as_old(checkout, "kernels/src/lib.rs", root);
        write_as_old(checkout, "kernels/src/part.rs", "pub const VALUE: u32 = 10;");
        write_as_old(checkout, "kernels/helper/Cargo.toml", "[package]\nname = 'helper'\nedition = '2024'\n");
        write_as_old(checkout, "kernels/helper/src/lib.rs", "pub const VALUE: u32 = 100;");
        write_as_old(checkout, "outside.rs", outside);
    }
    assert_stores(&first.join("kernels"), 7111);
    assert_stores(&second.join("kernels"), 7112);
    let changes = [
        ("kernels/src/part.rs", "pub const VALUE: u32 = 20;", 7121),
        ("kernels/helper/src/lib.rs", "pub const VALUE: u32 = 200;", 7221),
        ("outside.rs", "3", 7223),
    ];
    for (file, text, value) in changes {
        write_as_old(first, file, text);
        assert_stores(&first.join("kernels"), value);
    }
}

#[test]
#[ignore = "builds core for the GPU"]
fn a_file_that_an_older_one_replaces_is_built_again() {
    let folder = tempfile::tempdir().unwrap();
    for value in [7001, 7002, 7003] {
        let kernel = format!("#[warpwatch_device::kernel]\npub fn k(out: &mut u32) {{ *out = {value} }}");
        write_as_old(folder.path(), "k.rs", &kernel);
        assert_stores(&folder.path().join("k.rs"), value);
    }
}

#[test]
fn a_crate_on_the_real_cuda_std_is_told_which_line_to_change() {
    let folder = tempfile::tempdir().unwrap();
    write_as_old(folder.path(), "Cargo.toml", "[package]\nname = 'k'\n[dependencies]\ncuda_std = '0.2'\n");
    let advice =
        ["Cargo.toml depends on cuda_std", "cuda_std = { package = \"warpwatch-device\"", "not from NVVM"];
    assert_refused(inspect(false, &[folder.path().to_str().unwrap()]), &advice);
}
