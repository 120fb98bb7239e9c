//! Small files that ask for a great deal.

use std::time::{Duration, Instant};

use super::{Folder, Options, SCALE, edited, options};

fn joined(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

/// Params that make `hundreds` × 100 configurations.
fn swept(hundreds: usize) -> String {
    let list = |count| joined(count, |value| format!("{value},"));
    format!("n = 1024\na = [{}]\nb = [{}]\n", list(hundreds), list(100))
}

fn more_kernels(count: usize) -> String {
    joined(count, |index| {
        format!("[[kernel]]\nname='k{index}'\nentry='scale'\nsource='kernels.cu'\ngrid=1\nblock=1\n")
    })
}

#[track_caller]
fn refused_at_once(folder: &Folder, text: &str, phrases: &[&str]) {
    let start = Instant::now();
    folder.refuses(text, phrases);
    assert!(start.elapsed() < Duration::from_secs(10), "{:?}", start.elapsed());
}

#[test]
fn many_params_in_many_configurations_are_refused_and_the_shard_that_is_suggested_loads() {
    let folder = Folder::new();
    let text = edited(&[("n = 1024", &(swept(200) + &joined(990, |index| format!("p{index}=1\n"))))]);
    refused_at_once(&folder, &text, &["20000 configurations × 1008 values is above 3000000", "--shard 1/7"]);
    let part = |parts| Options { shard: Some((1, parts)), ..options() };
    let read = |parts| super::BenchFile::read(&folder.write("bench.toml", &text), &part(parts));
    assert!(read(6).is_err() && read(7).is_ok());
}

#[test]
fn whatever_else_multiplies_is_counted_too() {
    let folder = Folder::new();
    let sweep = |hundreds, text: &str| text.replace("n = 1024", &swept(hundreds));
    let with_args = |args: String| edited(&[("\"x\", ", &args)]);
    let long_name = "k".repeat(400_000);
    let buffers = joined(150, |index| format!("b{index}={{type='u8',len=1}}\n"));
    let cases = [
        sweep(200, &with_args("'x',".repeat(2000))),
        sweep(200, &with_args("{struct='u8:0',align=4096},".repeat(10))),
        sweep(200, &edited(&[("[buffers]\n", &format!("[buffers]\n{buffers}"))])),
        sweep(1, &format!("flags=[{}]\n{SCALE}{}", "'-G',".repeat(100), more_kernels(900))),
        sweep(1, &(SCALE.replace("\"scale\"", &format!("'{long_name}'")) + &more_kernels(100))),
    ];
    for text in cases {
        refused_at_once(&folder, &text, &["this sweep is too large", "values is above 3000000"]);
    }
    let unswept = format!("flags=[{}]\n{SCALE}{}", "'-G',".repeat(20_000), more_kernels(900));
    refused_at_once(&folder, &unswept, &["values; the limit is 3000000", "count for every kernel"]);
}

#[test]
fn a_npy_header_is_bounded_before_it_is_parsed() {
    let folder = Folder::new();
    let text = edited(&[("\"random\"", "'x.npy'")]);
    // Closing brackets in quotes must not hide the depth.
    let hidden = "(')',".repeat(10);
    for shape in ["(".repeat(30), "[".repeat(20) + &"]".repeat(20), "{".repeat(30), hidden] {
        folder.write_npy("x.npy", ("<f4", "False", &shape), &[]);
        refused_at_once(&folder, &text, &["x.npy", "brackets"]);
    }
    folder.write("x.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{");
    refused_at_once(&folder, &text, &["header is damaged", "too long"]);
}
