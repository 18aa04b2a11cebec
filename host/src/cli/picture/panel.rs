//! A chart at a fixed place in a picture, and the ranges of its axes.

use std::ops::Range;

use plotters::coord::combinators::WithKeyPoints;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use super::{Canvas, FONT, write};
use crate::cli::Outcome;

/// The room that a panel's axes need to its left and below it.
pub const LEFT_MARGIN_PX: i32 = 124;
pub const BOTTOM_MARGIN_PX: i32 = 60;

pub type Chart<'a, 'b, X, Y> = ChartContext<'a, BitMapBackend<'b>, Cartesian2d<X, Y>>;

/// The pixels within a chart's axes.
#[derive(Clone, Copy)]
pub struct Panel {
    pub left: i32,
    pub top: i32,
    pub width: i32,
    pub height: i32,
}

impl Panel {
    pub fn right(self) -> i32 {
        self.left + self.width
    }

    pub fn bottom(self) -> i32 {
        self.top + self.height
    }

    /// Draws a title, a grid, and two axes that are given by their labels and ranges.
    pub fn chart<'a, 'b, X, Y>(
        self,
        canvas: &Canvas<'b>,
        title: &str,
        (x_label, x): (&str, X),
        (y_label, y): (&str, Y),
    ) -> Outcome<Chart<'a, 'b, X::CoordDescType, Y::CoordDescType>>
    where
        X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        write(canvas, (self.left, self.top - 24), title)?;
        // An axis has its label at the very edge of its room.
        let [left_px, bottom_px] = [LEFT_MARGIN_PX - 20, BOTTOM_MARGIN_PX - 8];
        let area = canvas
            .clone()
            .shrink((self.left - left_px, self.top), (left_px + self.width, self.height + bottom_px));
        let mut chart = ChartBuilder::on(&area)
            .x_label_area_size(bottom_px)
            .y_label_area_size(left_px)
            .build_cartesian_2d(x, y)?;
        let (x_text, y_text) = (tick_text(chart.x_range()), tick_text(chart.y_range()));
        (chart.configure_mesh().max_light_lines(0).label_style(FONT))
            .x_desc(x_label)
            .x_labels((self.width as usize / 70).clamp(2, 12))
            .x_label_formatter(&x_text)
            .y_desc(y_label)
            .y_labels((self.height as usize / 30).clamp(2, 12))
            .y_label_formatter(&y_text)
            .draw()?;
        Ok(chart)
    }
}

/// Writes the ticks of an axis in any unit, without the errors of rounding.
pub fn tick_text(range: Range<f64>) -> impl Fn(&f64) -> String {
    move |&value| {
        let is_zero = range.start * range.end <= 0.0 && value.abs() < 1e-6 * (range.end - range.start).abs();
        let value: f64 = if is_zero { 0.0 } else { format!("{value:.11e}").parse().unwrap_or(value) };
        if is_zero || (1e-4..1e7).contains(&value.abs()) { format!("{value}") } else { format!("{value:e}") }
    }
}

/// A range between two values, which is widened if they are too close for ticks.
pub fn between(start: f64, end: f64) -> Range<f64> {
    let widening = if (end - start).abs() > 1e-9 * end.abs() { 0.0 } else { 1.0_f64.max(1e-3 * end.abs()) };
    if (end - start).is_finite() { start - widening..end + widening } else { -1.0..1.0 }
}

/// A range with room for the finite ones among `values`.
pub fn around(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let finite = values.into_iter().filter(|value| value.is_finite()).map(|value| (value, value));
    let (low, high) = finite.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let margin = 0.03 * (high - low);
    between(low - margin, high + margin)
}

/// A logarithmic range of at least one decade, with room for the positive ones among `values`.
pub fn decades_around(values: impl IntoIterator<Item = f64>) -> WithKeyPoints<LogCoord<f64>> {
    let Range { start, end } = around(values.into_iter().map(f64::log10));
    let widening = (1.0 - (end - start)).max(0.0) / 2.0;
    let [low, high] = [start - widening, end + widening].map(|exponent| exponent.clamp(-300.0, 300.0));
    let range = 10_f64.powf(low)..10_f64.powf(high);
    let digits = if high - low < 2.5 { &[1.0, 2.0, 5.0][..] } else { &[1.0] };
    let decades = (low.floor() as i32..=high as i32).step_by(1 + (high - low) as usize / 6);
    let ticks = decades.flat_map(|decade| digits.iter().map(move |digit| digit * 10_f64.powi(decade)));
    range.clone().log_scale().with_key_points(ticks.filter(|tick| range.contains(tick)).collect())
}
