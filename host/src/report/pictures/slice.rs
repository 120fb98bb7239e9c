//! The time along one parameter of a sweep.

use indexmap::{IndexMap, IndexSet};

use super::picture::{Key, Kind, Picture, drawable, keep_first, labelled};
use crate::report::chart::{Axis, Ink, Mark, Plot, Series, Unit};
use crate::report::content::standings::{Standing, rank_of};
use crate::results::{Comparison, Kernel};

const MOST_POINTS: usize = 500;

/// The configurations that differ in one parameter alone, in its order.
pub(super) struct Slice<'a> {
    param: &'a str,
    steps: Vec<(f64, &'a Comparison)>,
    /// The other parameters' values, and the choices' words.
    held: String,
}

impl<'a> Slice<'a> {
    pub fn through(anchor: &Comparison, param: &'a str, params: &[&str], group: &[&'a Comparison]) -> Self {
        let others: Vec<_> = params.iter().copied().filter(|&other| other != param).collect();
        let agrees =
            |each: &&&Comparison| others.iter().all(|&name| each.value_of(name) == anchor.value_of(name));
        let mut steps: Vec<_> =
            group.iter().filter(agrees).filter_map(|&each| Some((*each.params.get(param)?, each))).collect();
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let stride = steps.len().div_ceil(MOST_POINTS).max(1);
        Self {
            param,
            steps: steps.into_iter().step_by(stride).collect(),
            held: anchor.setting_among(&others),
        }
    }

    /// A line for each kernel, with its name. Dead code is dashed.
    fn lines(&self, height: impl Fn(&Kernel) -> Option<f64>) -> Vec<(String, Series)> {
        let mut lines = IndexMap::new();
        for &(x, comparison) in &self.steps {
            for (ink, kernel) in drawable(comparison) {
                let mark = if comparison.ranked_time(kernel).is_some() { Mark::Line } else { Mark::Dashes };
                let line = lines.entry(labelled(comparison, kernel)).or_insert(Series {
                    ink,
                    mark,
                    points: Vec::new(),
                });
                line.points.extend(height(kernel).map(|y| (x, y)));
            }
        }
        lines.into_iter().filter(|(_, line)| !line.points.is_empty()).collect()
    }

    fn kind(&self) -> Kind {
        let blocks = self
            .lines(|kernel| kernel.occupancy.as_ref().and(kernel.block).map(|block| block.count() as f64));
        let is_size = |each: &Comparison| {
            each.work.as_deref() == Some(self.param) || each.problem.contains_key(self.param)
        };
        if blocks.iter().any(|(_, line)| line.points.windows(2).any(|step| step[0].1 != step[1].1)) {
            Kind::Occupancy
        } else if self.steps.iter().any(|(_, each)| is_size(each)) || self.spans(100.0) {
            Kind::Scaling
        } else {
            Kind::Parameter
        }
    }

    /// Whether the last value is at least `factor` times the first, so that a log axis can hold them.
    fn spans(&self, factor: f64) -> bool {
        matches!(self.steps[..], [(first, _), .., (last, _)] if first > 0.0 && last >= factor * first)
    }

    fn x_axis(&self, kind: Kind) -> Axis {
        let values = || self.steps.iter().map(|&(x, _)| x);
        let doubles = self.steps.windows(2).all(|step| step[1].0 >= 1.3 * step[0].0);
        let log = self.spans(2.0) && (kind == Kind::Scaling || doubles) || self.spans(100.0);
        let axis = if log { Axis::log } else { Axis::linear }(Unit::Count, values());
        if self.steps.len() > 32 || log && !doubles { axis } else { axis.ticked_at(values()) }
    }

    pub fn picture(&self, standings: &[Standing]) -> Option<Picture> {
        let kind = self.kind();
        let scaling = kind == Kind::Scaling;
        let mut lines =
            self.lines(|kernel| if scaling { kernel.time_us } else { kernel.net_us }.map(|time| time.0));
        let cut = keep_first(&mut lines, Ink::SERIES);
        let leaders = if scaling { Vec::new() } else { self.leaders(standings) };
        let interest =
            lines.iter().map(|(_, line)| line.points.len()).max().filter(|&points| points > 1)? as f64;
        if scaling {
            let points = self.steps.iter().filter_map(|&(x, each)| Some((x, each.floor_us?.0))).collect();
            lines.push((
                "floor: an empty kernel".into(),
                Series { ink: Ink::Muted, mark: Mark::Trace, points },
            ));
            lines.rotate_right(1);
        }
        if !leaders.is_empty() {
            let name = if leaders.len() == 1 { "the best" } else { "the best, and its ties" };
            lines.push((name.into(), Series { ink: Ink::Text, mark: Mark::Ring, points: leaders }));
        }
        let (legend, series): (_, Vec<_>) =
            lines.into_iter().map(|(name, line)| (Key::new(name, line.ink, line.mark), line)).unzip();
        let times: Vec<_> = series.iter().flat_map(|line| &line.points).map(|&(_, time)| time).collect();
        let (y, y_name) = if scaling {
            (Axis::log(Unit::Micros, times), "time")
        } else {
            (Axis::fitting(Unit::Micros, times), "net time")
        };
        let x = self.x_axis(kind);
        let x_name = Some(self.param.to_owned());
        let time = Plot { x, y, x_name, y_name: y_name.into(), height: 420, series };
        let (subject, reading, panels) = match kind {
            Kind::Occupancy => {
                let below = self.occupancy(&time);
                let above = Plot { x_name: None, height: 260, ..time };
                ("Time and occupancy", self.limiters(), vec![above.svg(), below.svg()])
            }
            Kind::Scaling => {
                let reading = "Times as measured. Near the floor, it is the launch that is being timed.";
                ("Time", reading.into(), vec![time.svg()])
            }
            _ => ("Time", "Lower is faster.".into(), vec![time.svg()]),
        };
        let held = if self.held.is_empty() { String::new() } else { format!(" Held at {}.", self.held) };
        let picture =
            Picture::new(kind, format!("{subject} against {}", self.param), reading + &held + &cut, panels);
        Some(Picture { interest, legend, ..picture })
    }

    /// The points of the best and of those that tie with it.
    fn leaders(&self, standings: &[Standing]) -> Vec<(f64, f64)> {
        let all =
            self.steps.iter().flat_map(|&(x, each)| each.kernels.iter().map(move |kernel| (x, each, kernel)));
        let leading = all.filter(|&(_, each, kernel)| rank_of(standings, each, kernel).is_some());
        leading.filter_map(|(x, _, kernel)| Some((x, kernel.net_us?.0))).collect()
    }

    fn occupancy(&self, above: &Plot) -> Plot {
        let lines = self.lines(|kernel| {
            let resident = kernel.occupancy.as_ref()?;
            Some(100.0 * f64::from(resident.warps_per_sm) / f64::from(resident.max_warps))
        });
        let series: Vec<_> = lines.into_iter().take(Ink::SERIES).map(|(_, line)| line).collect();
        let shares = series.iter().flat_map(|line| &line.points).map(|&(_, share)| share * 1.1);
        Plot {
            x: above.x.clone(),
            y: Axis::linear(Unit::Percent, shares.chain([0.0])).sparse(),
            x_name: above.x_name.clone(),
            y_name: "occupancy".into(),
            height: 130,
            series,
        }
    }

    fn limiters(&self) -> String {
        let kernels = self.steps.iter().flat_map(|(_, each)| drawable(each));
        let limited = kernels
            .filter_map(|(_, kernel)| kernel.occupancy.as_ref())
            .filter(|it| it.warps_per_sm < it.max_warps);
        let limiters: IndexSet<_> = limited.map(|resident| resident.limiter.to_string()).collect();
        let by = if limiters.is_empty() {
            String::new()
        } else {
            format!(", here limited by {}", Vec::from_iter(limiters).join(" or "))
        };
        format!("Occupancy is the share of an SM's warps that are resident{by}.")
    }
}
