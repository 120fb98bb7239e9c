//! nvbench's JSON, version 1.0.0. A comparison is a benchmark whose axes are the kernel, the choices and the parameters.
//!
//! Times are as measured, with the floor in them, because nvbench's own are.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use statrs::statistics::{Data, OrderStatistics, Statistics};

use crate::base::text::inert;
use crate::report::content::outline::{Group, groups};
use crate::report::content::wording::{Unranked, models};
use crate::results::{Comparison, Device, Kernel, Results};

const KERNEL_AXIS: &str = "Kernel";

pub(crate) fn document(results: &Results) -> Value {
    let mut devices = IndexMap::new();
    for device in results.device.iter().chain(results.comparisons.iter().flat_map(|each| &each.device)) {
        devices.entry(device.name.as_str()).or_insert(device);
    }
    let with_model = models(results).len() > 1;
    let groups = if devices.is_empty() { Vec::new() } else { groups(results) };
    let benchmarks = groups.iter().enumerate().map(|(index, group)| {
        let device = group.first().model().and_then(|model| devices.get_index_of(model)).unwrap_or(0);
        benchmark(index, &group.key(with_model), group, device)
    });
    json!({
        "meta": { "version": {
            "json": { "major": 1, "minor": 0, "patch": 0, "string": "1.0.0" },
            "warpwatch": { "string": env!("CARGO_PKG_VERSION") },
        } },
        "devices": devices.values().enumerate().map(|(id, each)| device(id, each)).collect::<Vec<_>>(),
        "benchmarks": benchmarks.collect::<Vec<_>>(),
    })
}

/// Only what all cards of a model share: the scripts refuse files whose devices differ in anything.
fn device(id: usize, device: &Device) -> Value {
    let [major, minor] = device.compute_capability.map(u64::from);
    json!({
        "id": id,
        "name": inert(&device.name),
        "sm_version": major * 100 + minor * 10,
        "number_of_sms": device.sms,
        "sm_default_clock_rate": (device.typical_sm_clock_mhz.unwrap_or(device.max_sm_clock_mhz) * 1e6) as u64,
        "l2_cache_size": device.l2_bytes,
        "global_memory_bus_bandwidth": (device.memory_limit_gb_per_s * 1e9) as u64,
    })
}

fn benchmark(index: usize, name: &str, group: &Group, device: usize) -> Value {
    // The scripts round a float64 axis to five figures, so whole numbers go on an int64 one.
    let mut types = IndexMap::from([(KERNEL_AXIS, "string")]);
    types.extend(
        group.comparisons.iter().flat_map(|each| each.labels.keys()).map(|name| (name.as_str(), "string")),
    );
    for (param, value) in group.comparisons.iter().flat_map(|each| &each.params) {
        let kind = types.entry(param).or_insert("int64");
        if *kind == "int64" && (value.fract() != 0.0 || value.abs() > 1e18) {
            *kind = "float64";
        }
    }
    let mut values = IndexMap::<&str, IndexSet<String>>::new();
    let mut states = Vec::new();
    for comparison in &group.comparisons {
        for kernel in &comparison.kernels {
            let params = comparison.params.iter().map(|(param, value)| (param.as_str(), value.to_string()));
            let words = comparison.labels.iter().map(|(choice, word)| (choice.as_str(), inert(word)));
            let place: Vec<_> =
                [(KERNEL_AXIS, inert(&kernel.name))].into_iter().chain(words).chain(params).collect();
            let label: String =
                place.iter().map(|(axis, value)| format!(" {}={value}", inert(axis))).collect();
            let place = place.into_iter().map(|(axis, value)| {
                values.entry(axis).or_default().insert(value.clone());
                json!({ "name": inert(axis), "type": types[axis], "value": value })
            });
            let skipped = Unranked::of(comparison, kernel).map(|why| why.to_string());
            let skipped = skipped.or(kernel.time_us.is_none().then(|| "not timed".into()));
            states.push(json!({
                "name": format!("Device={device}{label}"),
                "device": device,
                "type_config_index": 0,
                "axis_values": place.collect::<Vec<_>>(),
                "summaries": if skipped.is_none() { summaries(comparison, kernel) } else { Vec::new() },
                "is_skipped": skipped.is_some(),
                "skip_reason": skipped,
            }));
        }
    }
    let axes = values.iter().map(|(name, values)| {
        let values =
            values.iter().map(|value| json!({ "input_string": value, "description": "", "value": value }));
        json!({ "name": inert(name), "type": types[name], "flags": "", "values": values.collect::<Vec<_>>() })
    });
    json!({
        "name": inert(name),
        "index": index,
        "devices": [device],
        "axes": axes.collect::<Vec<_>>(),
        "states": states,
    })
}

fn summaries(comparison: &Comparison, kernel: &Kernel) -> Vec<Value> {
    let mean = kernel.time_us.unwrap_or_default().0 / 1e6;
    let seconds: Vec<_> = kernel.samples_us.iter().map(|sample| sample.0 / 1e6).collect();
    let mut ordered = Data::new(seconds.clone());
    let [min, q1, median, q3, max] = [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| ordered.quantile(share));
    let deviation = seconds.iter().std_dev();
    let hertz = comparison.sm_clock.iter().map(|reading| reading.mhz * 1e6).mean();
    let figures = [
        ("time/gpu/mean", "duration", mean),
        ("time/gpu/stdev/absolute", "duration", deviation),
        ("time/gpu/stdev/relative", "percentage", deviation / mean),
        ("time/gpu/min", "duration", min),
        ("time/gpu/q1", "duration", q1),
        ("time/gpu/median", "duration", median),
        ("time/gpu/q3", "duration", q3),
        ("time/gpu/max", "duration", max),
        ("time/gpu/iqr/absolute", "duration", q3 - q1),
        ("time/gpu/iqr/relative", "percentage", (q3 - q1) / median),
        ("sm_clock_rate/mean", "frequency", hertz),
        (
            "bw/global/bytes_per_second",
            "byte_rate",
            kernel.bandwidth.map_or(f64::NAN, |it| it.giga_per_s * 1e9),
        ),
    ];
    let summary = |tag: &str, hint: &str, kind: &str, value: String| {
        let data = json!([{ "name": "value", "type": kind, "value": value }]);
        json!({ "tag": format!("nv/cold/{tag}"), "name": tag, "hint": hint, "data": data })
    };
    let known = figures.into_iter().filter(|(_, _, value)| value.is_finite());
    let known = known.map(|(tag, hint, value)| summary(tag, hint, "float64", format!("{value:e}")));
    let others = comparison.other_conditions().into_iter().filter_map(|condition| {
        let time = comparison.time_under(&kernel.name, condition)?;
        let mut own =
            summary(&format!("time/{condition}"), "duration", "float64", format!("{:e}", time.0 / 1e6));
        own["tag"] = json!(format!("warpwatch/time/{condition}"));
        Some(own)
    });
    known
        .chain([summary("sample_size", "sample_size", "int64", seconds.len().to_string())])
        .chain(others)
        .collect()
}
