use std::fs;

use super::{Folder, SCALE, edited, loaded, refused};
use crate::base::element::Element;
use crate::plan::{Domain, Fill};

fn with_x(table: &str) -> String {
    edited(&[("{ type = \"f32\", len = \"n\", fill = \"random\" }", &format!("{{ {table} }}"))])
}

fn with_fill(element: &str, fill: &str) -> String {
    with_x(&format!("type = '{element}', len = 'n', fill = {fill}"))
}

/// The type and bytes that `x` is filled with.
#[track_caller]
fn contents(folder: &Folder, table: &str) -> (Element, Vec<u8>) {
    let bench = folder.load(&with_x(table));
    let buffer = &bench.comparisons[0].buffers[0];
    let Some(Fill::Data(data)) = &buffer.fill else { panic!("{buffer:?}") };
    (
        buffer.element,
        fs::read(&data.path).unwrap()[data.offset as usize..][..buffer.size().0 as usize].to_vec(),
    )
}

#[test]
fn fills_are_read() {
    let cases = [
        ("f32", "'Random'", Fill::Random { low: 0.0, high: 1.0 }),
        ("i8", "'random'", Fill::Random { low: 0.0, high: 100.0 }),
        ("u8", "{ random = [1, 256] }", Fill::Random { low: 1.0, high: 256.0 }),
        ("f16", "'1 / n'", Fill::Ramp { start: 1.0 / 1024.0, step: 0.0 }),
        ("u64", "0xffff_ffff_ffff_ffff", Fill::Ramp { start: u64::MAX as f64, step: 0.0 }),
        ("u32", "'ramp'", Fill::Ramp { start: 0.0, step: 1.0 }),
        ("u32", "{ ramp = ['n - 1', -1] }", Fill::Ramp { start: 1023.0, step: -1.0 }),
    ];
    for (element, fill, expected) in cases {
        assert_eq!(loaded(&with_fill(element, fill)).comparisons[0].buffers[0].fill, Some(expected));
    }
}

#[test]
fn a_fill_must_suit_its_type() {
    let cases = [
        ("u8", "'ramp'", "this ramp ends at 1023, which u8 can't hold"),
        ("u8", "{ random = [0, 257] }", "the limit is 256"),
        ("f32", "{ random = [1, 1] }", "must be above 1"),
        ("f32", "{ random = 1 }", "[low, high]"),
        ("i32", "0.5", "must be whole"),
        ("u64", "9007199254740993", "exact only up to 2^53"),
        ("f32", "nan", "must be finite"),
        ("f32", "'randon'", "did you mean `random`?"),
        ("f32", "'absent.npy'", "absent.npy: can't be read"),
        ("f32", "'.'", "not a plain file"),
    ];
    for (element, fill, phrase) in cases {
        refused(&with_fill(element, fill), &["bench.toml:6:", phrase]);
    }
}

#[test]
fn an_npy_file_gives_the_type_and_length_and_is_used_in_place() {
    let folder = Folder::new();
    folder.write_npy("a.npy", ("<i2", "False", "2, 2"), &[1, 0, 2, 0, 3, 0, 4, 0]);
    assert_eq!(contents(&folder, "fill = 'a.npy'"), (Element::I16, vec![1, 0, 2, 0, 3, 0, 4, 0]));
    let bench = folder.load(&with_x("output = true, expected = 'a.npy'"));
    assert!(bench.comparisons[0].buffers[0].expected.as_ref().unwrap().path.ends_with("a.npy"));
    assert_eq!(bench._scratch.path().read_dir().unwrap().count(), 0);
    folder.refuses(&with_x("len = 5, fill = 'a.npy'"), &["holds 4 elements, but `x` has 5"]);
    folder.refuses(&with_x("expected = 'a.npy'"), &["add `output = true`"]);
}

#[test]
fn an_npy_file_is_converted_where_no_value_is_lost() {
    let folder = Folder::new();
    folder.write_npy("big.npy", (">i2", "True", "2,"), &[1, 2, 0xff, 0xfe]);
    assert_eq!(contents(&folder, "fill = 'big.npy'").1, [2, 1, 0xfe, 0xff]);
    assert_eq!(
        contents(&folder, "type = 'i32', fill = 'big.npy'").1,
        [258i32, -2].map(i32::to_le_bytes).concat()
    );
    folder.refuses(&with_x("type = 'u16', fill = 'big.npy'"), &["element 1 is -2"]);

    folder.write_npy("wide.npy", ("<f8", "False", "2,"), &[0.1, 1e6].map(f64::to_le_bytes).concat());
    assert_eq!(
        contents(&folder, "type = 'f32', fill = 'wide.npy'").1,
        [0.1, 1e6].map(f32::to_le_bytes).concat()
    );
    folder.refuses(&with_x("type = 'f16', fill = 'wide.npy'"), &["element 1 is 1000000"]);
    folder.refuses(&with_x("type = 'i32', fill = 'wide.npy'"), &["element 0 is 0.1"]);
}

#[test]
fn an_unusable_npy_file_is_explained() {
    let folder = Folder::new();
    let cases = [
        (("<u1", "True", "2, 4"), "Fortran order"),
        (("<f4", "False", "3,"), "cut short, at 2 of 3 elements"),
        (("<c8", "False", "1,"), "its dtype is '<c8'"),
        (("<f4", "False", "0,"), "no elements"),
        (("<f4", "Maybe", "1,"), "header is damaged"),
        (("<f4", "False", "4611686018427387905, 4"), "cut short"),
    ];
    for (header, phrase) in cases {
        folder.write_npy("a.npy", header, &[0; 8]);
        folder.refuses(&with_x("fill = 'a.npy'"), &["a.npy", phrase]);
    }
}

#[test]
fn a_raw_file_needs_a_type() {
    let folder = Folder::new();
    folder.write("a.bin", [1, 2, 3, 4, 5, 6]);
    assert_eq!(contents(&folder, "type = 'bf16', fill = 'a.bin'"), (Element::Bf16, vec![1, 2, 3, 4, 5, 6]));
    folder.refuses(&with_x("fill = 'a.bin'"), &["`type` is missing"]);
    folder.refuses(&with_x("type = 'f32', fill = 'a.bin'"), &["6 bytes are not a whole number of f32"]);
}

#[test]
fn doubtful_buffers_get_a_warning() {
    let cases = [
        (with_fill("f32", "0"), "bench.toml:6: buffer `x` is an input of all zeros"),
        (edited(&[("[\"x\",", "[\"y\",")]), "bench.toml:6: buffer `x` is used by no kernel"),
        (edited(&[("true", "false")]), "no buffer is an output"),
    ];
    for (text, phrase) in cases {
        let warnings = loaded(&text).warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(phrase), "{warnings:?}");
    }
    assert!(loaded(SCALE).warnings.is_empty());
    assert!(loaded(&edited(&[("output", "fill = 0, output")])).warnings.is_empty());
}

#[test]
fn raw_bytes_come_only_from_bin_and_raw_files() {
    let folder = Folder::new();
    for name in ["a.BIN", "a.raw", "a.Raw"] {
        folder.write(name, "1,2\n");
        assert_eq!(contents(&folder, &format!("type = 'f32', fill = '{name}'")).1, b"1,2\n");
    }
    let others = [
        ("a.CSV", "this is text"),
        ("a.txt", "this is text"),
        ("a.safetensors", "named arrays"),
        ("a.npy.gz", "compressed"),
        ("a.dat", ".bin or .raw"),
        ("bare", ".bin or .raw"),
    ];
    for (name, cause) in others {
        folder.write(name, "1,2\n");
        for key in ["fill", "output = true, len = 1, expected"] {
            folder.refuses(&with_x(&format!("type = 'f32', {key} = '{name}'")), &[name, cause]);
        }
    }
    folder.write_npy("array.bin", ("<f4", "False", "1,"), &[0; 4]);
    folder.refuses(&with_x("type = 'f32', fill = 'array.bin'"), &["a NumPy array", "end its name in .npy"]);
}

#[test]
fn only_a_fill_in_braces_states_a_domain() {
    let domain = |fill| loaded(&with_fill("f32", fill)).comparisons[0].buffers[0].domain;
    assert_eq!(["'random'", "'normal'", "1"].map(domain), [Domain::Open; 3]);
    assert_eq!(["{ random = [0, 1] }", "{ ramp = [1, 0] }"].map(domain), [Domain::AsFilled; 2]);
}

#[test]
fn an_output_may_have_its_own_tolerance() {
    let text =
        format!("rtol = 0.5\natol = 0.25\n{}", edited(&[("output = true", "output = true, atol = 2")]));
    let tolerance = loaded(&text).comparisons[0].tolerance_of(1);
    assert_eq!((tolerance.rtol, tolerance.atol), (Some(0.5), Some(2.0)));
    refused(&with_x("type = 'f32', len = 'n', atol = 1"), &["only an output has `atol`"]);
    refused(&edited(&[("output = true", "output = true, rtol = -1")]), &["can't be negative"]);
    refused(&format!("problem = ['m']\n{SCALE}"), &["param `m`"]);
}
