//! The samples themselves: how they spread, and how they went over the run.

use super::picture::{Key, Kind, MOST_ROWS, Picture, drawable, keep_first, labelled};
use crate::base::units::Micros;
use crate::report::chart::{Axis, Ink, Mark, Plot, Row, Rows, Series, Shape, Unit};
use crate::results::{Comparison, FindingCode, Kernel};

const BINS: usize = 48;
/// More points than a chart is wide show nothing more.
const MOST_POINTS: usize = 240;

fn sampled(comparison: &Comparison) -> Vec<(Ink, &Kernel)> {
    drawable(comparison).filter(|(_, kernel)| kernel.samples_us.len() > 1).collect()
}

pub(super) fn distribution(comparison: &Comparison) -> Option<Picture> {
    let mut kernels = sampled(comparison);
    let cut = keep_first(&mut kernels, MOST_ROWS);
    let time = |kernel: &Kernel| kernel.time_us.unwrap_or_default();
    let times = || kernels.iter().map(|(_, kernel)| time(kernel).0);
    // On one axis of time, kernels that lie far apart would each be a single spike.
    let relative = times().reduce(f64::max)? > 1.25 * times().reduce(f64::min)?;
    let sorted = |kernel: &Kernel| {
        let place = |sample: Micros| if relative { (sample / time(kernel) - 1.0) * 100.0 } else { sample.0 };
        let mut values: Vec<_> = kernel.samples_us.iter().copied().map(place).collect();
        values.sort_by(f64::total_cmp);
        values
    };
    let all: Vec<_> = kernels.iter().map(|(_, kernel)| sorted(kernel)).collect();
    let low = all.iter().map(|values| values[values.len() / 50]).reduce(f64::min)?;
    let high = all.iter().map(|values| values[values.len() - 1 - values.len() / 50]).reduce(f64::max)?;
    let width = ((high - low) / (BINS - 1) as f64).max(1e-4);
    let start = low - width / 2.0;
    let mut beyond = 0;
    let rows = kernels.iter().zip(&all).map(|(&(ink, kernel), values)| {
        let mut counts = [0u32; BINS];
        for value in values {
            match counts.get_mut(((value - start) / width) as usize).filter(|_| *value >= start) {
                Some(count) => *count += 1,
                None => beyond += 1,
            }
        }
        let tallest = f64::from(counts.into_iter().max().unwrap_or(1));
        let edge = |bin: usize| start + width * bin as f64;
        let bins = counts.into_iter().enumerate().filter(|&(_, count)| count > 0);
        let bins = bins.map(|(bin, count)| [edge(bin), edge(bin + 1), f64::from(count) / tallest]);
        let label = labelled(comparison, kernel);
        let figure = time(kernel).to_string();
        Row { label, figure, ink, shape: Shape::Histogram(bins.collect()) }
    });
    let (unit, x_name) = if relative {
        (Unit::Percent, "distance from the kernel's own time")
    } else {
        (Unit::Micros, "time")
    };
    let x = Axis::linear(unit, [start, start + width * BINS as f64]);
    let chart = Rows { x, x_name: x_name.into(), reference: None, rows: rows.collect() };
    let count: usize = all.iter().map(Vec::len).sum();
    let outside = if beyond > 0 { format!(", {beyond} of them off the axis") } else { String::new() };
    let caption = format!("{count} launches as measured, with the floor in them{outside}.{cut}");
    let picture = Picture::new(Kind::Distribution, "How the samples spread", caption, vec![chart.svg()]);
    Some(Picture { interest: count as f64, ..picture })
}

pub(super) fn launches(comparison: &Comparison) -> Option<Picture> {
    let mut kernels = sampled(comparison);
    let cut = keep_first(&mut kernels, Ink::SERIES);
    let rounds = kernels.iter().map(|(_, kernel)| kernel.samples_us.len()).max()?;
    // Rings on some kernels alone would make those seem to be the ones with a slow start.
    let has_firsts = kernels.iter().all(|(_, kernel)| kernel.first_launch.is_some());
    let mut series = Vec::new();
    let mut legend = Vec::new();
    for &(ink, kernel) in &kernels {
        let points = kernel.samples_us.iter().enumerate().map(|(round, time)| (round as f64 + 1.0, time.0));
        series.push(Series { ink, mark: Mark::Trace, points: envelope(points.collect()) });
        series.extend(kernel.first_launch.filter(|_| has_firsts).map(|first| Series {
            ink,
            mark: Mark::Ring,
            points: vec![(0.0, first.total().0)],
        }));
        legend.push(Key::new(labelled(comparison, kernel), ink, Mark::Trace));
    }
    let mut caption = "Timed launches in their order, after the warm-up.".to_owned();
    let firsts = if has_firsts { kernels.len() } else { 0 };
    if has_firsts {
        legend.push(Key::new("first launch", Ink::Muted, Mark::Ring));
        caption += " The very first is by the host's clock, with compiling and loading.";
    }
    let x = Axis::linear(Unit::Count, [-1e-3, rounds as f64]).whole();
    let times = series.iter().flat_map(|series| &series.points).map(|&(_, time)| time).collect();
    let clock = clock(comparison, &x);
    let x_name = clock.is_none().then(|| "launch".into());
    let time =
        Plot { x, y: Axis::fitting(Unit::Micros, times), x_name, y_name: "time".into(), height: 280, series };
    let panels = [time].iter().chain(&clock).map(Plot::svg).collect();
    let about_order = [FindingCode::OrderEffect, FindingCode::Throttled];
    let findings = comparison.findings.iter().filter(|finding| about_order.contains(&finding.code)).count();
    let picture = Picture::new(Kind::Launches, "Time by launch number", caption + &cut, panels);
    Some(Picture { interest: (firsts + findings) as f64, legend, ..picture })
}

fn clock(comparison: &Comparison, x: &Axis) -> Option<Plot> {
    let points =
        envelope(comparison.sm_clock.iter().map(|reading| (reading.round as f64, reading.mhz)).collect());
    // With room around it, a steady clock looks steady.
    let range = points.iter().flat_map(|&(_, mhz)| [mhz * 0.96, mhz * 1.04]);
    (!points.is_empty()).then_some(Plot {
        x: x.clone(),
        y: Axis::linear(Unit::Count, range).sparse(),
        x_name: Some("launch".into()),
        y_name: "SM clock, MHz".into(),
        height: 100,
        series: vec![Series { ink: Ink::Muted, mark: Mark::Line, points }],
    })
}

/// Thins a long series to the lowest and the highest point of each stretch, so that no outlier is lost.
fn envelope(points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    if points.len() <= MOST_POINTS {
        return points;
    }
    let by_height = |a: &&(f64, f64), b: &&(f64, f64)| a.1.total_cmp(&b.1);
    let stretches = points.chunks(points.len().div_ceil(MOST_POINTS / 2));
    let extremes =
        stretches.flat_map(|stretch| [stretch.iter().min_by(by_height), stretch.iter().max_by(by_height)]);
    let mut kept: Vec<_> = extremes.flatten().copied().collect();
    kept.sort_by(|a, b| a.0.total_cmp(&b.0));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_an_outlier() {
        let kept = envelope((0..10_000).map(|at| (at.into(), if at == 4321 { 9.0 } else { 1.0 })).collect());
        assert!(kept.len() <= MOST_POINTS && kept.contains(&(4321.0, 9.0)));
    }
}
