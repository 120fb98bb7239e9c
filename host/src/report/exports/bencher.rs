//! Bencher's metric format: each valid kernel's net time, as its `latency` in nanoseconds.

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::base::text::inert;
use crate::base::units::Micros;
use crate::report::content::outline::groups;
use crate::report::content::wording::models;
use crate::results::Results;

pub(crate) fn metrics(results: &Results) -> IndexMap<String, Value> {
    let with_model = models(results).len() > 1;
    let mut metrics = IndexMap::new();
    let mut uses = IndexMap::<String, usize>::new();
    for group in groups(results) {
        for comparison in &group.comparisons {
            let setting = comparison.setting();
            for kernel in &comparison.kernels {
                let mut name = format!("{}/{}", group.key(with_model), kernel.name);
                if !setting.is_empty() {
                    name += &format!("/{setting}");
                }
                let count = *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
                if count > 1 {
                    name += &format!(" #{count}");
                }
                let Some(net) = comparison.ranked_time(kernel) else { continue };
                let mut latency = json!({ "value": nanoseconds(net) });
                if let Some(error) = kernel.net_error_us {
                    latency["lower_value"] = json!(nanoseconds(net - error * 2.0));
                    latency["upper_value"] = json!(nanoseconds(net + error * 2.0));
                }
                let mut measures = json!({ "latency": latency });
                for condition in comparison.other_conditions() {
                    if let Some(time) = comparison.time_under(&kernel.name, condition) {
                        measures[format!("{condition}-latency")] = json!({ "value": nanoseconds(time) });
                    }
                }
                metrics.insert(inert(&name), measures);
            }
        }
    }
    metrics
}

/// A net time at the floor can come out below zero, which is no latency.
fn nanoseconds(time: Micros) -> f64 {
    (time.0 * 1e3).clamp(0.0, f64::MAX)
}
