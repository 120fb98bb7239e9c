//! What the HTML page holds. `.ci/browser-check` tests how it looks.

use serde_json::{Value, json};

use crate::made_up::{self, AWKWARD_NAMES};
use crate::{assert_says, export};

/// The kind and the markup of each picture.
fn pictures(page: &str) -> Vec<(&str, &str)> {
    let figures = page.split("data-kind=\"").skip(1).map(|rest| rest.split_once("</figure>").unwrap().0);
    figures.map(|figure| figure.split_once('"').unwrap()).collect()
}

fn kinds(page: &str) -> Vec<&str> {
    pictures(page).into_iter().map(|(kind, _)| kind).collect()
}

/// Ten sizes, by ten blocks, by ten unrollings. The grid follows from the first two.
fn thousand_configurations() -> Value {
    made_up::results((0..1000u32).map(|index| {
        let (n, block, unroll) = (1000 << (index / 100), 32 * (index / 10 % 10 + 1), index % 10);
        let mut each = made_up::block(block);
        each["params"] = json!({ "n": n, "block": block, "unroll": unroll, "grid": n / block });
        each["problem"] = json!({ "n": n });
        each["work"] = json!("n");
        each
    }))
}

#[test]
fn the_answer_comes_before_the_pictures() {
    let page = export(made_up::two_kernels(), "html");
    assert_says(&page[..page.find("<svg").unwrap()], "new is 2.00× faster than old");
    assert_says(&page, "shows saved results");
    assert_eq!(kinds(&page), ["ratios", "distribution", "launches"]);
}

#[test]
fn a_sweep_over_sizes_starts_with_a_count_of_its_verdicts() {
    let size = |n: u32| {
        let kernels = [made_up::kernel("old", 25.0), made_up::kernel("new", f64::from(n * 10))];
        made_up::comparison("scale", json!({ "n": n }), &kernels)
    };
    let page = export(made_up::results((1..=5).map(size)), "html");
    let answer = "Against old, new is faster in 2, slower in 3 of 5 configurations.";
    assert_says(&page[..page.find("<svg").unwrap()], answer);
}

#[test]
fn names_add_no_markup() {
    let tags = |name| {
        let page = export(made_up::named(name), "html");
        ["<", ">", "\""].map(|mark| page.matches(mark).count())
    };
    for name in AWKWARD_NAMES {
        assert_eq!(tags(name), tags("plain"), "{name}");
    }
}

#[test]
fn flawed_kernels_have_no_ratio_and_dead_code_is_labelled() {
    let page = export(made_up::flawed(), "html");
    assert_eq!(kinds(&page), ["distribution", "launches"]);
    for (_, picture) in pictures(&page) {
        assert!(picture.contains("dead (dead code)") && !picture.contains("wrong"), "{picture}");
    }
}

#[test]
fn a_large_sweep_has_a_picture_for_each_free_parameter_on_a_small_page() {
    let page = export(thousand_configurations(), "html");
    assert_eq!(kinds(&page)[..5], ["fastest", "scaling", "occupancy", "parameter", "distribution"]);
    assert_says(pictures(&page)[0].1, "of 100 at n = 512000");
    assert_says(pictures(&page)[1].1, "Held at block = 96, unroll = 0.");
    assert_eq!(page.matches(">512000</td>").count(), 20, "each size has its share of the table");
    assert!(page.len() < 1 << 20, "{} bytes", page.len());
}
