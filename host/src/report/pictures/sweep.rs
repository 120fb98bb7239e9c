//! A sweep: its fastest configurations, and which slices through it to draw.

use std::collections::HashSet;

use super::slice::Slice;
use super::{Kind, Picture, drawable};
use crate::report::chart::{Axis, Ink, Row, Rows, Shape, Unit};
use crate::results::{Comparison, Kernel, describe, swept};

const MOST_PARAMETERS: usize = 4;
const MOST_FASTEST: usize = 8;

pub(crate) fn of_sweep(group: &[&Comparison]) -> Vec<Picture> {
    let params = independent(group);
    let (Some(last), false) = (group.last(), params.is_empty()) else { return Vec::new() };
    // Sizes are usually listed upward, and the largest tells the most.
    let rivals: Vec<_> = group.iter().copied().filter(|each| each.problem == last.problem).collect();
    let field = field(&rivals);
    let anchor = field.first().map_or(*last, |&(_, comparison, _)| comparison);
    let ranked = anchor.experiment.is_none() && rivals.len() > 1;
    let mut pictures: Vec<_> = fastest(&field, &params).filter(|_| ranked).into_iter().collect();
    let slices =
        params.iter().take(MOST_PARAMETERS).map(|param| Slice::through(anchor, param, &params, group));
    pictures.extend(slices.filter_map(|slice| slice.picture()));
    pictures
}

/// The swept parameters, less those that follow from the others, as a grid follows from a size and a block.
fn independent<'a>(group: &[&'a Comparison]) -> Vec<&'a str> {
    let combinations = |names: &[&str]| {
        let values = |each: &&Comparison| -> Vec<_> {
            names.iter().map(|&name| each.params.get(name).map(|value| value.to_bits())).collect()
        };
        group.iter().map(values).collect::<HashSet<_>>().len()
    };
    let mut candidates = swept(group.iter().copied());
    candidates.sort_by_cached_key(|&name| (group[0].work.as_deref() != Some(name), combinations(&[name])));
    let (mut kept, mut told_apart) = (Vec::new(), 1);
    for name in candidates {
        kept.push(name);
        match combinations(&kept) {
            count if count > told_apart => told_apart = count,
            _ => drop(kept.pop()),
        }
    }
    kept
}

/// Every kernel that may be ranked, the fastest first.
fn field<'a>(rivals: &[&'a Comparison]) -> Vec<(Ink, &'a Comparison, &'a Kernel)> {
    let all = rivals.iter().flat_map(|&each| drawable(each).map(move |(ink, kernel)| (ink, each, kernel)));
    let mut field: Vec<_> = all.filter(|(_, each, kernel)| each.ranked_time(kernel).is_some()).collect();
    field.sort_by(|a, b| net(a.2).total_cmp(&net(b.2)));
    field
}

fn net(kernel: &Kernel) -> f64 {
    kernel.net_us.unwrap_or_default().0
}

fn fastest(field: &[(Ink, &Comparison, &Kernel)], params: &[&str]) -> Option<Picture> {
    let (shown, &(_, home, best)) = (&field[..field.len().min(MOST_FASTEST)], field.first()?);
    let tuned: Vec<_> = params.iter().copied().filter(|&name| !home.problem.contains_key(name)).collect();
    let one_kernel = field.iter().all(|(_, _, kernel)| kernel.name == best.name);
    let rows = shown.iter().map(|&(ink, comparison, kernel)| {
        let setting = describe(&comparison.params_among(&tuned));
        let label = if one_kernel { setting } else { format!("{}, {setting}", kernel.name) };
        Row {
            label,
            figure: kernel.net_us.unwrap_or_default().to_string(),
            ink,
            shape: Shape::Bar(net(kernel)),
        }
    });
    let x = Axis::linear(Unit::Micros, shown.iter().map(|(_, _, kernel)| net(kernel)).chain([0.0]));
    let chart = Rows { x, x_name: "net time".into(), reference: Some([net(best); 3]), rows: rows.collect() };
    let problem =
        if home.problem.is_empty() { String::new() } else { format!(" at {}", describe(&home.problem)) };
    let caption = format!("The {} fastest of {}{problem}. The line is the best.", shown.len(), field.len());
    Some(Picture::new(Kind::Fastest, "The fastest configurations", caption, vec![chart.svg()]))
}
