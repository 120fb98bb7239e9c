use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::{Folder, SCALE, Tools, edited, fixtures, load, loaded, options, refused};
use crate::base::error::Error;

#[test]
fn a_mistake_is_shown_at_its_line() {
    let folder = Folder::new();
    let error = folder.load_with(&edited(&[("block =", "blokc =")]), &options()).unwrap_err();
    let shown = error.to_string().replace(&folder.0.path().display().to_string(), "");
    let expected = "\
there is no key `blokc`
  --> /bench.toml:13:1
   |
13 | blokc = 256
   | ^^^^^
   |
   = help: did you mean `block`?";
    assert_eq!(shown, expected);
}

#[test]
fn a_misspelling_gets_a_suggestion() {
    let cases = [
        ("[params]", "[param]", "params"),
        ("[[kernel]]", "[[kernels]]", "kernel"),
        ("output", "ouptut", "output"),
        ("\"scale\"", "\"sacle\"", "scale"),
        ("\"y\",", "\"Y\",", "y"),
        ("u32:n", "u32:N", "n"),
        ("f32", "float", "f32"),
        ("kernels.ptx", "kernel.ptx", "kernels.ptx"),
        ("[params]", "work = 'N'\n[params]", "n"),
    ];
    for (old, new, meant) in cases {
        refused(&edited(&[(old, new)]), &[&format!("did you mean `{meant}`?")]);
    }
}

#[test]
fn other_mistakes_name_their_cause() {
    let kernel = &SCALE[SCALE.find("[[kernel]]").unwrap()..];
    let cases = [
        (String::new(), "has no [[kernel]]"),
        (format!("{SCALE}{kernel}"), "an earlier kernel is named `scale` too"),
        (format!("{SCALE}BLOCK = 1"), "one key, in different letter case"),
        (format!("{SCALE}flops = 1"), "belongs at the top of the file"),
        (format!("{SCALE}flags = ['-O3']"), "compiled already"),
        (format!("{SCALE}x = "), "not valid TOML"),
        (edited(&[("block = ", "block =\u{a0}")]), "no-break"),
        (edited(&[("\"f32\"", "“f32”")]), "curly quote"),
        (format!("rtol = -1\n{SCALE}"), "can't be negative"),
        (edited(&[("block = 256\n", "")]), "`block` is missing"),
        (edited(&[("true", "'true'")]), "without quotes"),
        (edited(&[("\"u32:n\"", "1024")]), "this value has no type"),
        (edited(&[("1024", "[]")]), "`n` has no values"),
    ];
    for (text, phrase) in cases {
        refused(&text, &["bench.toml:", phrase]);
    }
}

#[test]
fn a_setting_among_the_params_gets_a_warning() {
    let misplaced = edited(&[("n =", "bytes = '8 * n'\nn =")]);
    assert!(loaded(&misplaced).warnings[0].contains("bench.toml:3: `bytes` is only a param here"));
    assert!(loaded(&format!("bytes = 'bytes'{misplaced}")).warnings.is_empty());
}

#[test]
fn limits_are_enforced() {
    let lists: String = (0..70).map(|index| format!("p{index} = [1, 2]\n")).collect();
    let params: String = (0..1001).map(|index| format!("p{index} = 1\n")).collect();
    refused(&edited(&[("n =", &format!("{lists}n ="))]), &["may be at most 100000"]);
    refused(&edited(&[("n =", &format!("{params}n ="))]), &["the limit is 1000"]);
    let long = format!("#{}\n{}n =", "-".repeat(500_000), &lists[..lists.find("p10").unwrap()]);
    refused(&edited(&[("n =", &long)]), &["may be at most 256 MiB"]);
    refused(&"[[kernel]]\n".repeat(1001), &["the limit is 1000"]);
    refused(&edited(&[("len = \"n\"", "len = 1e15")]), &["a buffer may take at most"]);
    refused(&"#".repeat(2 << 20), &["at most 1 MiB"]);
    refused(&format!("{SCALE}symbols = {}", "[".repeat(100_000)), &["not valid TOML"]);
}

#[test]
fn the_longest_chain_of_params_is_followed() {
    let chain: String = (0..998).map(|index| format!("p{index} = 'p{} + 1'\n", index + 1)).collect();
    let bench = loaded(&edited(&[("n =", &format!("{chain}p998 = 0\nn ="))]));
    assert_eq!(bench.comparisons[0].params["p0"], 998.0);
}

#[test]
fn an_untidy_file_means_the_same() {
    let edits = [
        ("[params]", "[Params]"),
        ("[[kernel]]", "[[KERNEL]]"),
        ("type", "Type"),
        ("f32", "F32"),
        ("u32:n", " U32 : n "),
    ];
    let untidy = format!("\u{feff}{}", edited(&edits).replace("random", "RANDOM").replace('\n', "\r\n\r\n"));
    assert_eq!(format!("{:?}", loaded(&untidy).comparisons), format!("{:?}", loaded(SCALE).comparisons));
    refused(&untidy.replace("block", "blokc"), &["bench.toml:25:1"]);
}

#[test]
fn names_cannot_steer_the_terminal() {
    let text = edited(&[("\"scale\"", "\"\\u001b[2J\"")]);
    let error = Folder::new().load_with(&text, &options()).unwrap_err().to_string();
    assert!(error.contains("[2J") && !error.contains('\u{1b}'), "{error}");
}

#[test]
fn a_broken_limit_is_found_before_any_compiler_is_needed() {
    let error = load(&fixtures().join("cases/block-too-big.toml"), &options(), &Tools::none()).unwrap_err();
    assert!(error.to_string().contains("a block of 2048 threads is above the limit of 1024"), "{error}");
}

const RICH: &str = r#"work = "n"
atol = "1 / n"
[params]
n = [1024, "2 ^ 12"]
b = "min(256, ceil(n / 4))"
[buffers]
x = { type = "f32", len = "n", fill = { random = [-1, 1] } }
y = { type = "u32", len = "n", fill = { ramp = [0, 2] }, output = true }
[[kernel]]
entry = "by_value"
source = "kernels.ptx"
grid = ["n / b", 1]
block = "b"
shared_bytes = 16
args = [[{ slice = "y", len = 4 }, { struct = ["u8:1"], align = 2 }, { texture = "x", width = 8, height = 2 }]]
symbols = { weights = ["f32:1", "f32:2", "f32:3"], bias = "f64:n" }
"#;

const PIECES: [&str; 24] = [
    "",
    "0",
    "-1",
    "0.5",
    "1e308",
    "nan",
    "inf",
    "99999999999999999999",
    "4294967296",
    "n",
    "b",
    "x",
    "é",
    "\u{feff}",
    "\r",
    "\"",
    "[]",
    "{}",
    "<{n}>",
    "true",
    "u8",
    "f16",
    "1979-05-27",
    "\\u0000",
];

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_loads_or_is_explained(edits in prop::collection::vec((any::<Index>(), select(&PIECES[..])), 0..3)) {
        // Numbers are replaced most often, so that many files get past the TOML parser and the keys.
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
        let tokens = RICH.as_bytes().chunk_by(|a, b| is_word(a) == is_word(b));
        let mut tokens: Vec<&str> = tokens.map(|token| str::from_utf8(token).unwrap()).collect();
        let weight = |token: &str| if token.starts_with(|c: char| c.is_ascii_digit()) { 8 } else { 1 + usize::from(is_word(&token.as_bytes()[0])) };
        let places: Vec<usize> = tokens.iter().enumerate().flat_map(|(place, token)| vec![place; weight(token)]).collect();
        for (place, piece) in &edits {
            tokens[*place.get(&places)] = piece;
        }
        match Folder::new().load_with(&tokens.concat(), &options()) {
            Ok(bench) => prop_assert!(bench.comparisons.iter().any(|it| it.kernels[0].runs())),
            Err(Error::Input(message)) => prop_assert!(!edits.is_empty() && message.contains("bench.toml:"), "{message}"),
            Err(other) => prop_assert!(false, "{other}"),
        }
    }
}
