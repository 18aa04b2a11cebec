//! Images in shades of grey.

use plotters::prelude::*;

use super::panel::{Panel, between, tick_text};
use super::{Canvas, FONT};
use crate::cli::Outcome;

/// The room that a [bar](Shades::draw_bar) needs.
pub const BAR_WIDTH_PX: i32 = 140;

const INVALID: RGBColor = RGBColor(220, 40, 160);

/// The values that are drawn black and white.
#[derive(Clone, Copy)]
pub struct Shades {
    black: f64,
    white: f64,
}

impl Shades {
    /// Spans the values, but for the outermost thousandth at each end unless nothing else varies.
    pub fn spanning(values: impl IntoIterator<Item = f32>) -> Self {
        let mut values: Vec<_> = values.into_iter().filter(|value| value.is_finite()).collect();
        let Some(last) = values.len().checked_sub(1) else { return Self { black: -1.0, white: 1.0 } };
        let mut ranked = |rank| f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1);
        let outliers = if ranked(last / 1000) < ranked(last - last / 1000) { last / 1000 } else { 0 };
        let span = between(ranked(outliers), ranked(last - outliers));
        Self { black: span.start, white: span.end }
    }

    fn colour(self, value: f64) -> RGBColor {
        let grey = (255.0 * (value - self.black) / (self.white - self.black)) as u8;
        if value.is_finite() { RGBColor(grey, grey, grey) } else { INVALID }
    }

    /// Fills a panel with `rows` by `columns` values, row 0 at the top. Those in one pixel are averaged.
    pub fn draw(
        self,
        canvas: &Canvas,
        panel: Panel,
        [rows, columns]: [usize; 2],
        value: impl Fn(usize, usize) -> f32,
    ) -> Outcome {
        let covered = |pixel: i32, pixels: i32, cells: usize| {
            let [start, end] = [pixel, pixel + 1].map(|edge| edge as usize * cells / pixels as usize);
            start..end.max(start + 1)
        };
        for (x, y) in (0..panel.height).flat_map(|y| (0..panel.width).map(move |x| (x, y))) {
            let (across, down) = (covered(x, panel.width, columns), covered(y, panel.height, rows));
            let count = across.len() * down.len();
            let cells = down.flat_map(|row| across.clone().map(move |column| (row, column)));
            let sum: f64 = cells.map(|(row, column)| f64::from(value(row, column))).sum();
            canvas.draw_pixel((panel.left + x, panel.top + y), &self.colour(sum / count as f64))?;
        }
        Ok(())
    }

    /// Explains the shades to the right of a panel.
    pub fn draw_bar(self, canvas: &Canvas, panel: Panel) -> Outcome {
        let bar = Panel { left: panel.right() + 16, width: 14, ..panel };
        let scale_px = BAR_WIDTH_PX - 30;
        let area = canvas.clone().shrink((bar.left, bar.top), (bar.width + scale_px, bar.height));
        let range = self.black..self.white;
        let mut chart = ChartBuilder::on(&area)
            .right_y_label_area_size(scale_px)
            .build_cartesian_2d(0.0..1.0, range.clone())?;
        (chart.configure_mesh().disable_mesh().label_style(FONT))
            .y_labels((bar.height as usize / 30).clamp(2, 12))
            .y_label_formatter(&|value| format!("  {}", tick_text(range.clone())(value)))
            .draw()?;
        Self { black: 255.0, white: 0.0 }.draw(canvas, bar, [256, 1], |row, _| row as f32)
    }
}
