//! Two kinds of chart, drawn as SVG by plotters. They know nothing of results.

mod axis;
mod canvas;
mod ink;
mod plot;
mod rows;

pub(super) use axis::{Axis, Unit};
pub(super) use canvas::Svg;
pub(super) use ink::{Ink, stylesheet};
pub(super) use plot::{Mark, Plot, Series};
pub(super) use rows::{Row, Rows, Shape};
