use super::{edited, loaded, refused};

fn with_param(expression: &str) -> String {
    edited(&[("n = 1024", &format!("v = \"{expression}\"\nn = 1024\ne = 5\nE = 6\nPI = 3\nmin_blocks = 2"))])
}

#[test]
fn arithmetic_is_real_and_every_name_is_the_users() {
    let cases = [
        ("7/2", 3.5),
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("100 / 10 / 5 - 1 - 1", 0.0),
        ("-2^2 + 2^3^2 + 2^-1", 508.5),
        ("e * E + PI - min_blocks", 31.0),
        ("e-1 + 1e-1*10 + 0xe-1", 18.0),
        ("CEIL(n / 1000) + floor(-0.5)", 1.0),
        ("min(n, 7, 9) + max(1, (2), -3)", 9.0),
        ("n % 1_000", 24.0),
        ("ceil(0.1 * 3 * 10)", 3.0),
    ];
    for (expression, value) in cases {
        assert_eq!(loaded(&with_param(expression)).comparisons[0].params["v"], value, "{expression}");
    }
}

#[test]
fn a_bad_expression_is_explained() {
    let cases = [
        ("min_block", "did you mean `min_blocks`?"),
        ("ciel(n)", "did you mean `ceil`?"),
        ("1 << 20", "expected an operator at `<< 20`"),
        ("(n", "expected `)` at the end"),
        ("0.5f", "`0.5f` is not a number"),
        ("", "expected a number or a param"),
        ("1 / (n - 1024)", "v is inf with n = 1024, but it must be finite"),
        ("min(0 / 0, 1)", "must be finite"),
        ("v + 1", "`v` depends on itself: v → v"),
        (&"(".repeat(900), "nested more than 32 deep"),
        (&"-".repeat(900), "nested more than 32 deep"),
        (&"2^".repeat(400), "nested more than 32 deep"),
        (&"1+".repeat(100_000), "longer than 1000 characters"),
    ];
    for (expression, phrase) in cases {
        refused(&with_param(expression), &["bench.toml:3:5", phrase]);
    }
}

#[test]
fn a_cycle_is_shown_whole() {
    refused(&edited(&[("n = 1024", "n = 'a'\na = 'b + 1'\nb = 'a'")]), &["a → b → a"]);
}

#[test]
fn a_count_that_is_not_whole_shows_its_values() {
    let phrases = ["`grid` is 3.90625 with n = 1000, but it must be whole", "bench.toml:12:8", "ceil()"];
    refused(&edited(&[("1024", "1000")]), &phrases);
}
