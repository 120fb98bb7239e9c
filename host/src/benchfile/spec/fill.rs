//! A buffer's `fill`, where no file gives it.

use super::scalar::{fits_float, float_value, integer_range};
use crate::base::element::Element;
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic};
use crate::benchfile::syntax::document::Node;
use crate::benchfile::syntax::number::{Number, Scope, shown};
use crate::plan::Fill;

/// Random integers stay below this: it fits every type, and a sum of 2^24 of them fits an `i32`.
const RANDOM_INTEGERS_BELOW: f64 = 100.0;

pub(super) const KINDS: [&str; 3] = ["random", "normal", "ramp"];

pub(crate) enum Pattern {
    Random { low: Number, high: Number },
    Normal { mean: Number, deviation: Number },
    Ramp { start: Number, step: Number },
    Constant(Number),
}

impl Pattern {
    /// Whether `text` is a pattern, or meant as one, rather than a file's name.
    pub fn is_written_as(text: &str, node: &Node, params: &[String]) -> bool {
        KINDS.iter().any(|word| word.eq_ignore_ascii_case(text.trim()))
            || Number::parse(text, &node.span, params).is_ok()
    }

    pub fn read(node: &Node, element: Element, params: &[String]) -> Checked<Self> {
        let constant = |value| Number::constant(value, &node.span);
        match node.value.as_str().map(|text| text.trim().to_ascii_lowercase()).as_deref() {
            Some("random") => {
                let high = if element.is_float() { 1.0 } else { RANDOM_INTEGERS_BELOW };
                Ok(Self::Random { low: constant(0.0), high: constant(high) })
            }
            // A param of that name was a constant fill first.
            Some("normal") if Number::read(node, params).is_err() => {
                Ok(Self::Normal { mean: constant(0.0), deviation: constant(1.0) })
            }
            Some("ramp") => Ok(Self::Ramp { start: constant(0.0), step: constant(1.0) }),
            None if node.value.is_table() => {
                let fields = node.fields(&KINDS)?;
                match KINDS.map(|kind| fields.get(kind)) {
                    [Some(range), None, None] => {
                        pair(range, "[low, high]", params).map(|[low, high]| Self::Random { low, high })
                    }
                    [None, Some(curve), None] => pair(curve, "[mean, deviation]", params)
                        .map(|[mean, deviation]| Self::Normal { mean, deviation }),
                    [None, None, Some(line)] => {
                        pair(line, "[start, step]", params).map(|[start, step]| Self::Ramp { start, step })
                    }
                    _ => Err(node.mistake(
                        "expected { random = [low, high] }, { normal = [mean, deviation] } or { ramp = [start, step] }",
                    )),
                }
            }
            _ => Number::read(node, params).map(Self::Constant),
        }
    }

    pub fn params(&self) -> Vec<usize> {
        match self {
            Self::Random { low: a, high: b }
            | Self::Normal { mean: a, deviation: b }
            | Self::Ramp { start: a, step: b } => [a.params(), b.params()].concat(),
            Self::Constant(value) => value.params(),
        }
    }

    pub fn resolve(&self, element: Element, len: u64, scope: &Scope) -> Checked<Fill> {
        let (least, most) = integer_range(element).into_inner();
        let value = |number: &Number, what, range| match element.is_float() {
            true => float_value(element, number, scope, what),
            false => integer_value(number, scope, what, range),
        };
        match self {
            Self::Constant(number) => {
                Ok(Fill::Ramp { start: value(number, "`fill`", least..=most)?, step: 0.0 })
            }
            Self::Random { low, high: end } => {
                let low = value(low, "the low end", least..=most)?;
                let high = value(end, "the high end", least..=most + 1)?;
                if high <= low {
                    return Err(end.wrong(
                        scope,
                        "the high end",
                        &format!("it must be above {}", shown(low)),
                    ));
                }
                Ok(Fill::Random { low, high })
            }
            Self::Normal { mean, .. } if !element.is_float() => {
                let message =
                    format!("a normal fill is for floats, and this buffer holds {}", element.name());
                Err(Diagnostic::at(&mean.span, message).help("use \"random\", or { random = [low, high] }"))
            }
            Self::Normal { mean, deviation: spread } => {
                let mean = float_value(element, mean, scope, "the mean")?;
                let deviation = float_value(element, spread, scope, "the deviation")?;
                if deviation <= 0.0 {
                    return Err(spread.wrong(scope, "the deviation", "it must be above 0"));
                }
                Ok(Fill::Normal { mean, deviation })
            }
            Self::Ramp { start, step: slope } => {
                let start = value(start, "the ramp's start", least..=most)?;
                let step = value(slope, "the ramp's step", least - most..=most - least)?;
                let end = start + step * (len - 1) as f64;
                let fits = if element.is_float() {
                    fits_float(element, end)
                } else {
                    (least..=most).contains(&(end as i128))
                };
                if !fits {
                    let message =
                        format!("this ramp ends at {}, which {} can't hold", shown(end), element.name());
                    return Err(
                        Diagnostic::at(&slope.span, message).help("use a smaller step or a wider type")
                    );
                }
                Ok(Fill::Ramp { start, step })
            }
        }
    }
}

/// A fill is carried as `f64`, which must give the integer back.
fn integer_value(
    number: &Number,
    scope: &Scope,
    what: &str,
    range: std::ops::RangeInclusive<i128>,
) -> Checked<f64> {
    let whole = number.whole(scope, what, range.clone())?;
    if (whole as f64 as i128).min(*range.end()) != whole {
        return Err(number.wrong(scope, what, "a fill is exact only up to 2^53").help("use a .npy file"));
    }
    Ok(whole as f64)
}

fn pair(node: &Node, shape: &str, params: &[String]) -> Checked<[Number; 2]> {
    match node.items().as_slice() {
        [first, second] => Ok([Number::read(first, params)?, Number::read(second, params)?]),
        _ => Err(node.mistake(format!("expected two numbers: {shape}"))),
    }
}
