use super::{address, bytes, calling, edited, launch, loaded, refused};
use crate::plan::{Contents, Edge, Part, Texture, Value};

#[test]
fn scalars_have_their_types_bytes() {
    let args = r#"["bool:true", "I16:-2", "f16:1.5", "f32:n / 8", "f64:-inf", "u64:18446744073709551613"]"#;
    let expected = [
        bytes([1]),
        bytes([0xfe, 0xff]),
        bytes([0x00, 0x3e]),
        bytes(128f32.to_le_bytes()),
        bytes(f64::NEG_INFINITY.to_le_bytes()),
        bytes((u64::MAX - 2).to_le_bytes()),
    ];
    assert_eq!(launch(&calling("scalars", args)).args, expected);
    assert_eq!(launch(&calling("scalars", &args.replace("f16", "bf16"))).args[2], bytes([0xc0, 0x3f]));
}

#[test]
fn fp8_scalars_go_by_their_usual_names() {
    let with =
        |first: &str| calling("scalars", &format!("['{first}', 'u16:0', 'u16:0', 'f32:0', 'f64:0', 'null']"));
    for name in ["f8e4m3", "E4M3", "fp8_e4m3", "f8_e4m3", "float8_e4m3fn", "__nv_fp8_e4m3"] {
        assert_eq!(launch(&with(&format!("{name}:-448"))).args[0], bytes([0xfe]), "{name}");
    }
    assert_eq!(launch(&with("float8_e5m2:inf")).args[0], bytes([0x7c]));
    refused(&with("e4m3:480"), &["f8e4m3 reaches only ±448"]);
    refused(&with("e4m3:inf"), &["f8e4m3 has no infinity"]);
    refused(&with("float8_e4m3fnuz:1"), &["float8_e4m3fnuz"]);
}

#[test]
fn a_scalar_must_fit_its_type() {
    let cases = [
        ("u32:-1", "at least 0"),
        ("u8:n", "this u8 is 1024 with n = 1024, but the limit is 255"),
        ("i32:1.5", "must be whole"),
        ("f16:70000", "f16 reaches only ±65504"),
        ("bool:2", "the limit is 1"),
        ("u64:2^60 + 1", "exact only up to 2^53"),
        ("int:n", "did you mean `i32`?"),
        ("n", "as in \"u32:n\""),
    ];
    for (arg, phrase) in cases {
        refused(&edited(&[("u32:n", arg)]), &[phrase]);
    }
}

#[test]
fn a_struct_is_laid_out_as_c_does() {
    let pad = |count| vec![0; count];
    let nested = launch(&calling("by_value", r#"[["u8:1", ["u8:2", "x"], "u16:3"]]"#));
    let head = [vec![1], pad(7), vec![2], pad(7)].concat();
    assert_eq!(nested.args[0].0, [Part::Bytes(head), address("x"), Part::Bytes([vec![3], pad(7)].concat())]);

    let aligned = launch(&calling("by_value", r#"[["u8:1", { struct = ["u8:2"], align = 16 }]]"#));
    assert_eq!(aligned.args, [bytes([vec![1], pad(15), vec![2], pad(15)].concat())]);

    let padded = launch(&calling("by_value", r#"[["x", "y", "u32:7"]]"#));
    assert_eq!(padded.args[0].0[2], Part::Bytes([vec![7], pad(15)].concat()));
    refused(&calling("by_value", r#"[["x", "y"]]"#), &["32 bytes", "the 16-byte struct"]);
}

#[test]
fn a_slice_is_one_parameter_or_two() {
    let args = r#"[{ slice = "x" }, "u32:1"]"#;
    let len = 1024u64.to_le_bytes();
    assert_eq!(launch(&calling("rustc_slice", args)).args[0].0, [address("x"), Part::Bytes(len.into())]);
    assert_eq!(
        launch(&calling("split_slice", args)).args,
        [Value(vec![address("x")]), bytes(len), bytes([1, 0, 0, 0])]
    );
    refused(&calling("rustc_slice", r#"["x", "u32:1"]"#), &["{ slice = \"x\" }"]);
    refused(&calling("rustc_slice", r#"[{ slice = "x", len = "n + 1" }, "u32:1"]"#), &["the limit is 1024"]);
}

#[test]
fn arguments_are_checked_against_the_signature() {
    let cases = [
        (r#"["x", "y"]"#, "`scale` takes 3 parameters, but `args` gives 2"),
        (r#"["x", "y", "u32:n", "u32:n"]"#, "`args` gives 4"),
        (r#"["x", "y", "u64:n"]"#, "the 8-byte u64"),
        (r#"["x", "y", "f32:n"]"#, "the 4-byte f32"),
        (r#"["u64:n", "y", "u32:n"]"#, "parameter 1 of `scale` is `pointer`"),
        (r#"["x", "y", "x"]"#, "the 8-byte address of a buffer"),
    ];
    for (args, phrase) in cases {
        refused(&calling("scale", args), &[phrase, "the signature is scale("]);
    }
    refused(
        &calling("scalars", r#"["u8:0", "u16:0", "u16:0", "u32:0", "f64:0", "null"]"#),
        &["parameter 4", "f32"],
    );
}

#[test]
fn tritons_hidden_parameters_are_explained() {
    let triton = |args| calling("triton", args).replace("block = 256", "block = 128");
    refused(&triton(r#"["y", "u32:n"]"#), &["Triton", "\"null\""]);
    assert_eq!(launch(&triton(r#"["y", "u32:n", "null", "NULL"]"#)).args[3], bytes([0; 8]));
    refused(&calling("triton", r#"["y", "u32:n", "null", "null"]"#), &["exactly 128 threads"]);
}

#[test]
fn a_texture_must_fit_its_buffer() {
    let with = |keys: &str| calling("split_slice", &format!("[{{ texture = 'x'{keys} }}, 'y', 'u32:n']"));
    let flat = Texture {
        buffer: "x".to_owned(),
        width: 256,
        height: None,
        channels: 4,
        linear: false,
        normalized: false,
        edge: Edge::Clamp,
    };
    assert_eq!(launch(&with(", channels = 4")).args[0].0, [Part::Texture(flat.clone())]);
    let plane =
        Texture { width: 64, height: Some(16), channels: 1, linear: true, edge: Edge::Border, ..flat };
    let keys = ", width = 64, height = 'n / 64', linear = true, edge = 'Border'";
    assert_eq!(launch(&with(keys)).args[0].0, [Part::Texture(plane)]);

    refused(&with(", width = 64, height = 17"), &["takes 1088 elements, but `x` has 1024"]);
    refused(&with(", channels = 3"), &["1, 2 or 4"]);
    refused(&with(", linear = true"), &["a 1D texture"]);
    refused(&with(", width = 8, height = 8, edge = 'wrap'"), &["normalized = true"]);
    refused(&with("").replacen("f32", "f64", 1), &["holds f64"]);
}

#[test]
fn symbols_are_checked_against_their_variables() {
    let with = |symbols: &str| {
        edited(&[("\nx =", "\nw = { type = 'f32', len = 3, fill = 1 }\nx =")]) + "symbols = " + symbols
    };
    let symbols = launch(&with("{ weights = 'w', bias = 'f64:2' }")).symbols;
    assert_eq!((&*symbols[0].name, &symbols[0].contents), ("weights", &Contents::Buffer("w".to_owned())));
    assert_eq!(symbols[1].contents, Contents::Value(bytes(2f64.to_le_bytes())));

    let short = loaded(&with("{ weights = ['f32:1', 'f32:2'] }"));
    assert!(short.warnings.iter().any(|warning| warning.contains("only the first 8 of the 12 bytes")));
    refused(&with("{ weights = 'x' }"), &["`weights` holds 12 bytes", "4096"]);
    refused(&with("{ bias = 'f32:2' }"), &["`bias` holds 8 bytes"]);
    refused(&with("{ wieghts = 'w' }"), &["did you mean `weights`?"]);
}
