use super::{Folder, Options, edited, loaded, options, refused};

fn requiring(conditions: &str) -> String {
    let params = "n = 1024\nb = [0, 1, 2, 3, 4]\nand = 2\nor = 3\nnot = 1";
    format!("require = [{conditions}]\n[choices]\nt = ['f32']\n{}", edited(&[("n = 1024", params)]))
}

#[test]
fn a_configuration_that_fails_a_condition_is_left_out() {
    let cases: [(&str, &[f64]); 9] = [
        ("'b >= 1', 'b < 3'", &[1.0, 2.0]),
        ("'n % b == 0'", &[1.0, 2.0, 4.0]),
        ("'b == 0 or b > 2 AND b != 4'", &[0.0, 3.0]),
        ("'(b == 0 or b > 2) and (b + 1) * 2 <= 8'", &[0.0, 3.0]),
        ("'not (b < 4)'", &[4.0]),
        ("'not not < b'", &[0.0, 1.0]),
        ("'b == and or or == b and not == 1'", &[2.0, 3.0]),
        ("'b * 0.1 * 10 == 3'", &[3.0]),
        ("\"t != 'f32' or b == 1\"", &[1.0]),
    ];
    for (conditions, kept) in cases {
        let bench = loaded(&requiring(conditions));
        assert_eq!(Vec::from_iter(bench.comparisons.iter().map(|it| it.params["b"])), kept, "{conditions}");
    }
}

#[test]
fn shards_are_dealt_from_what_is_left() {
    let options = Options { shard: Some((2, 2)), ..options() };
    let bench = Folder::new().load_with(&requiring("'b % 2 == 0'"), &options).unwrap();
    assert_eq!(Vec::from_iter(bench.comparisons.iter().map(|it| it.params["b"])), [2.0]);
}

#[test]
fn what_is_left_out_is_never_read() {
    let text = edited(&[("n = 1024", "n = 1024\nb = [0, 2]\nper = 'n / b'"), ("kernels.ptx", "{s}.ptx")]);
    let head = "require = \"b > 0 and s == 'kernels'\"\n[choices]\ns = ['missing', 'kernels']";
    assert_eq!(loaded(&format!("{head}{text}")).comparisons.len(), 1);
}

#[test]
fn less_work_meets_the_conditions_too() {
    let bench = loaded(&format!("work = 'n'\n{}", requiring("'n % 512 == 0'")));
    assert_eq!(bench.comparisons[0].kernels[0].reduced_work.as_ref().unwrap().amount, 512.0);
}

#[test]
fn a_bad_condition_is_explained() {
    for (condition, phrase) in [
        ("b > 9", "no configuration meets `require`"),
        ("b", "expected one of < <="),
        ("b = 1", "expected one of < <="),
        ("b < 1 && b > 2", "expected `and` or `or`"),
        ("(bb < 1)", "did you mean `b`?"),
        ("t == 'f33'", "did you mean `f32`?"),
        ("t == f32", "a word in quotes"),
        (&"(".repeat(900), "nested more than 32 deep"),
        (&"not ".repeat(200), "nested more than 32 deep"),
    ] {
        refused(&requiring(&format!("\"{condition}\"")), &["bench.toml:1:12", phrase]);
    }
}
