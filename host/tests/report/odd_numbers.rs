//! No file that opens can make a renderer panic.

use rand::prelude::*;
use serde_json::{Value, json};

use crate::Folder;
use crate::format::{fixture, leaves};

const REALS: [f64; 12] =
    [0.0, -0.0, 1.0, -1.0, 5e-324, 1e-300, 1e-7, 1.0000000001, 1e17, 1e300, f64::MAX, f64::MIN];
const WHOLES: [u32; 5] = [0, 1, 3, 1 << 31, u32::MAX];

/// Replaces a share of the numbers, keeping their type, and cuts some lists short.
fn mangled(random: &mut StdRng, share: f64) -> Value {
    let mut results = fixture();
    // With few values to choose from, whole series come out flat.
    let count = random.random_range(1..=REALS.len());
    let reals: Vec<_> = REALS.sample(random, count).collect();
    for pointer in leaves(&results).iter().filter(|&pointer| pointer != "/format") {
        let value = results.pointer_mut(pointer).unwrap();
        if value.is_number() && random.random_bool(share) {
            *value = if value.is_f64() { json!(reals.choose(random)) } else { json!(WHOLES.choose(random)) };
        }
    }
    for comparison in results["comparisons"].as_array_mut().unwrap() {
        for list in ["/kernels/0/samples_us", "/kernels/1/samples_us", "/sm_clock", "/pairs", "/kernels"] {
            if let Some(Value::Array(items)) =
                comparison.pointer_mut(list).filter(|_| random.random_bool(0.1))
            {
                items.truncate(random.random_range(0..3));
            }
        }
    }
    results
}

#[test]
fn odd_numbers_render_in_every_format() {
    for seed in 0..18 {
        let (mut random, share) = (StdRng::seed_from_u64(seed), [0.02, 0.3, 1.0][seed as usize % 3]);
        let folder = Folder::with(&[mangled(&mut random, share), mangled(&mut random, share)]);
        let output =
            folder.run("1.json 2.json --json j --html h --markdown m --csv c --bencher b --nvbench n");
        assert!(output.status.success(), "seed {seed}: {}", String::from_utf8_lossy(&output.stderr));
        assert!(folder.read("h").contains("<svg") && !folder.read("b").contains("null"), "seed {seed}");
    }
}
