//! A panel with two axes, in which curves or an image are drawn.

use super::axis::Axis;
use super::canvas::{BLACK, Canvas, Colour, GREY, Rectangle, TEXT_HEIGHT, text_width};

/// The room that a panel needs to its left and below it, and a colour bar to its right.
pub const LEFT_MARGIN: i32 = 112;
pub const BOTTOM_MARGIN: i32 = 60;
pub const COLOUR_BAR_WIDTH: i32 = 130;

const INVALID: Colour = [220, 40, 160];

pub struct Plot<'a> {
    pub canvas: &'a mut Canvas,
    area: Rectangle,
    x: Axis,
    y: Axis,
}

impl<'a> Plot<'a> {
    /// Draws the axes and the grid around and in `area`, with a title above.
    pub fn new(canvas: &'a mut Canvas, area: Rectangle, title: &str, x: Axis, y: Axis) -> Self {
        let plot = Self { canvas, area, x, y };
        for (value, text) in plot.x.ticks(area.width, true) {
            let left = plot.position((value, 1.0)).0 as i32;
            plot.canvas.fill(Rectangle { left, width: 1, ..area }, GREY);
            plot.canvas.fill(Rectangle { left, top: area.bottom(), width: 1, height: 6 }, BLACK);
            plot.canvas.text(left - text_width(&text) / 2, area.bottom() + 8, &text, BLACK);
        }
        let mut widest = 0;
        for (value, text) in plot.y.ticks(area.height, false) {
            let top = plot.position((1.0, value)).1 as i32;
            widest = widest.max(text_width(&text));
            plot.canvas.fill(Rectangle { top, height: 1, ..area }, GREY);
            plot.canvas.fill(Rectangle { left: area.left - 6, top, width: 6, height: 1 }, BLACK);
            plot.canvas.text(area.left - 10 - text_width(&text), top - TEXT_HEIGHT / 2, &text, BLACK);
        }
        let (x_label, y_label) = (&plot.x.label, &plot.y.label);
        plot.canvas.outline(area, 1, BLACK);
        plot.canvas.text(area.left, area.top - TEXT_HEIGHT - 4, title, BLACK);
        plot.canvas.text(
            area.left + (area.width - text_width(x_label)) / 2,
            area.bottom() + 30,
            x_label,
            BLACK,
        );
        let y_label_bottom = area.top + (area.height + text_width(y_label)) / 2;
        plot.canvas.text_upward(area.left - widest - TEXT_HEIGHT - 16, y_label_bottom, y_label, BLACK);
        plot
    }

    /// Where a point lies on the canvas.
    pub fn position(&self, (x, y): (f64, f64)) -> (f64, f64) {
        let Rectangle { left, width, height, .. } = self.area;
        let (left, bottom) = (f64::from(left), f64::from(self.area.bottom()));
        (left + self.x.share(x) * f64::from(width), bottom - self.y.share(y) * f64::from(height))
    }

    /// Joins points that lie within the axes. One that is not finite leaves a gap.
    pub fn curve(&mut self, points: impl IntoIterator<Item = (f64, f64)>, thickness: f64, colour: Colour) {
        // The last point, and the span that is already drawn in its column of pixels.
        let mut last = None::<((f64, f64), [f64; 2])>;
        for point in points {
            let (x, y) = self.position(point);
            last = match last {
                _ if !(x.is_finite() && y.is_finite()) => None,
                Some(((last_x, _), [top, bottom])) if last_x as i32 == x as i32 => {
                    if !(top..=bottom).contains(&y) {
                        self.canvas.line((x, y.clamp(top, bottom)), (x, y), thickness, colour);
                    }
                    Some(((x, y), [top.min(y), bottom.max(y)]))
                }
                _ => {
                    self.canvas.line(last.map_or((x, y), |(point, _)| point), (x, y), thickness, colour);
                    Some(((x, y), [y, y]))
                }
            };
        }
    }

    /// Fills the panel with `columns` by `rows` values, row 0 at the top. Those in one pixel are averaged.
    pub fn image(
        &mut self,
        [rows, columns]: [usize; 2],
        value: impl Fn(usize, usize) -> f32,
        shades: Shades,
    ) {
        let covered = |pixel: i32, pixels: i32, cells: usize| {
            let [start, end] = [pixel, pixel + 1].map(|edge| edge as usize * cells / pixels as usize);
            start..end.max(start + 1)
        };
        let area = self.area;
        for (x, y) in area.pixels() {
            let (across, down) =
                (covered(x - area.left, area.width, columns), covered(y - area.top, area.height, rows));
            let count = across.len() * down.len();
            let cells = down.flat_map(|row| across.clone().map(move |column| (row, column)));
            let sum: f64 = cells.map(|(row, column)| f64::from(value(row, column))).sum();
            self.canvas.blend(x, y, shades.colour(sum / count as f64), 1.0);
        }
    }

    /// Explains the shades to the right of the panel.
    pub fn colour_bar(&mut self, shades: Shades) {
        let bar = Rectangle { left: self.area.right() + 16, width: 14, ..self.area };
        let scale = Axis::between("", shades.black, shades.white);
        for (x, y) in bar.pixels() {
            self.canvas.blend(x, y, BLACK, f64::from(y - bar.top) / f64::from(bar.height));
        }
        self.canvas.outline(bar, 1, BLACK);
        for (value, text) in scale.ticks(bar.height, false) {
            let top = bar.bottom() - (scale.share(value) * f64::from(bar.height)) as i32;
            self.canvas.fill(Rectangle { left: bar.right(), top, width: 5, height: 1 }, BLACK);
            self.canvas.text(bar.right() + 8, top - TEXT_HEIGHT / 2, &text, BLACK);
        }
    }
}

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
        let last = values.len().saturating_sub(1);
        let mut ranked = |rank| {
            if values.is_empty() {
                0.0
            } else {
                f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
            }
        };
        let spans =
            [last / 1000, 0].map(|skipped| Self { black: ranked(skipped), white: ranked(last - skipped) });
        let flat = Self { black: spans[1].black - 1.0, white: spans[1].black + 1.0 };
        spans.into_iter().find(|span| span.white > span.black).unwrap_or(flat)
    }

    fn colour(self, value: f64) -> Colour {
        if value.is_finite() {
            [(255.0 * (value - self.black) / (self.white - self.black)) as u8; 3]
        } else {
            INVALID
        }
    }
}
