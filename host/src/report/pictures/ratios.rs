//! Each pair's ratio, with its interval.

use super::picture::{Kind, MOST_ROWS, Picture, keep_first};
use crate::report::chart::{Axis, Ink, Row, Rows, Shape, Unit};
use crate::report::content::wording::{Unranked, brief, is_control};
use crate::results::{Comparison, Condition, Pair, Verdict};

pub(super) fn ratios(comparison: &Comparison, margin: f64) -> Option<Picture> {
    let is_sound =
        |name: &str| comparison.kernel(name).is_none_or(|kernel| Unranked::of(comparison, kernel).is_none());
    let valid = comparison.pairs.iter().filter(|pair| match pair.verdict {
        Verdict::Faster | Verdict::Slower | Verdict::Depends => {
            is_sound(&pair.baseline) && is_sound(&pair.candidate)
        }
        Verdict::Same | Verdict::Unclear => true,
        _ => false,
    });
    // A pair has a row for each condition that its verdict names, or else one of its own.
    let mut pairs = Vec::new();
    for pair in valid {
        let named = pair.named_conditions();
        if named.is_empty() {
            pairs.extend(whisker(pair.ratio, pair.interval).map(|whisker| (pair, None, whisker)));
        }
        pairs.extend(
            named.into_iter().filter_map(|it| Some((pair, Some(it), whisker(it.ratio, it.interval)?))),
        );
    }
    let cut = keep_first(&mut pairs, MOST_ROWS);
    let baseline = &pairs.first()?.0.baseline;
    let one_baseline = pairs.iter().all(|(pair, ..)| pair.baseline == *baseline);
    let row = |&(pair, condition, whisker): &(&Pair, Option<&Condition>, [f64; 3])| {
        let over = if one_baseline { String::new() } else { format!(" ÷ {}", pair.baseline) };
        let under = condition.map(|it| format!(" ({})", it.name)).unwrap_or_default();
        Row {
            label: format!("{}{over}{under}", pair.candidate),
            figure: match condition {
                Some(condition) if !is_control(comparison, pair) => condition.brief(),
                _ => brief(comparison, pair),
            },
            ink: match condition.map_or(pair.verdict, |it| it.verdict) {
                _ if is_control(comparison, pair) => Ink::Muted,
                Verdict::Faster => Ink::Good,
                Verdict::Slower => Ink::Bad,
                Verdict::Same => Ink::Series(0),
                _ => Ink::Muted,
            },
            shape: Shape::Interval(whisker),
        }
    };
    let ends: Vec<_> = pairs.iter().flat_map(|&(.., whisker)| whisker).collect();
    let room = [1.0 - 2.0 * margin, 1.0 + 2.0 * margin];
    // Near the floor a ratio can fall to zero, where a log axis can't follow. A whisker just runs to the edge.
    let axis = if pairs.iter().all(|(.., [_, ratio, _])| *ratio > 0.0) { Axis::log } else { Axis::linear };
    let chart = Rows {
        x: axis(Unit::Ratio, ends.into_iter().chain(room)),
        x_name: "← faster · time ratio · slower →".into(),
        reference: Some([1.0 - margin, 1.0, 1.0 + margin]),
        rows: pairs.iter().map(row).collect(),
    };
    let title = if one_baseline { format!("Time relative to {baseline}") } else { "Ratios of time".into() };
    let caption = format!(
        "Whiskers hold the true ratio with 95% confidence. Within {:.1}% of the line counts as the same.{cut}",
        margin * 100.0
    );
    Some(Picture {
        // Of those that compare several kernels, the first is the one that was asked about.
        interest: pairs.len().min(2) as f64,
        ..Picture::new(Kind::Ratios, title, caption, vec![chart.svg()])
    })
}

fn whisker(ratio: Option<f64>, interval: Option<[f64; 2]>) -> Option<[f64; 3]> {
    let [low, high] = interval?;
    Some([low, ratio?, high])
}
