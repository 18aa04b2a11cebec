//! The traces of beads, and their Allan deviations.

use beadvox::tracking::allan_deviation;
use plotters::prelude::*;

use super::panel::{BOTTOM_MARGIN_PX, LEFT_MARGIN_PX, Panel, around, decades_around};
use super::{Canvas, LEGEND_WIDTH_PX, PALETTE, Picture, legend, write};
use crate::cli::Outcome;

/// The most beads that one picture can tell apart.
pub const MAX_BEADS: usize = PALETTE.len();

const HEADING_PX: i32 = 64;

/// One bead's x, y and z by frame, with NaN where they are not to be trusted.
pub struct Series {
    pub name: String,
    pub rows: Vec<(u64, [f64; 3])>,
}

impl Series {
    fn along(&self, axis: usize) -> impl Iterator<Item = (u64, f64)> + Clone {
        self.rows.iter().map(move |(frame, position)| (*frame, position[axis]))
    }

    /// The frames, and how far the bead is in each from where it starts.
    fn moves(&self, axis: usize) -> Vec<(f64, f64)> {
        let start = self.along(axis).map(|(_, value)| value).find(|value| value.is_finite()).unwrap_or(0.0);
        self.along(axis).map(|(frame, value)| (frame as f64, value - start)).collect()
    }
}

/// What the pictures of a trace share.
pub struct Curves<'a> {
    pub caption: &'a str,
    pub beads: &'a [Series],
    pub z_unit: &'a str,
}

impl Curves<'_> {
    /// The number, name and unit of each axis that has values. x and y are always there.
    fn axes(&self) -> Vec<(usize, &'static str, &str)> {
        let has_z = self.beads.iter().flat_map(|bead| bead.along(2)).any(|(_, z)| z.is_finite());
        [(0, "x", "px"), (1, "y", "px"), (2, "z", self.z_unit)][..2 + usize::from(has_z)].to_vec()
    }

    /// A picture with the caption above and the legend beside what `paint` draws.
    fn picture(
        &self,
        width_px: i32,
        height_px: i32,
        paint: impl FnOnce(&Canvas) -> Outcome,
    ) -> Outcome<Picture> {
        Picture::new(width_px + LEGEND_WIDTH_PX, HEADING_PX + height_px, |canvas| {
            write(canvas, (LEFT_MARGIN_PX, 10), self.caption)?;
            legend(
                canvas,
                (width_px, HEADING_PX),
                self.beads.iter().map(|bead| bead.name.clone()).zip(PALETTE),
            )?;
            paint(canvas)
        })
    }

    /// x, y and z against the frame, each from where it starts.
    pub fn traces(&self) -> Outcome<Picture> {
        let axes = self.axes();
        let first = Panel { left: LEFT_MARGIN_PX, top: HEADING_PX, width: 1100, height: 220 };
        let row_px = first.height + BOTTOM_MARGIN_PX + 6;
        self.picture(first.right(), axes.len() as i32 * row_px, |canvas| {
            for (axis, name, unit) in axes {
                let moves: Vec<_> = self.beads.iter().map(|bead| bead.moves(axis)).collect();
                let x = ("frame", around(moves.iter().flatten().map(|point| point.0)));
                let y_label = format!("{name} - start ({unit})");
                let y = (y_label.as_str(), around(moves.iter().flatten().map(|point| point.1)));
                let panel = Panel { top: first.top + axis as i32 * row_px, ..first };
                let mut chart = panel.chart(canvas, "", x, y)?;
                for (points, colour) in moves.iter().zip(PALETTE) {
                    let points_per_pixel = points.len().div_ceil(panel.width as usize);
                    for unbroken in points.split(|point| !point.1.is_finite()) {
                        let outline = unbroken.chunks(points_per_pixel.max(1)).flat_map(lowest_and_highest);
                        chart.draw_series(LineSeries::new(outline, colour))?;
                    }
                }
            }
            Ok(())
        })
    }

    /// The Allan deviation of x, y and z. With a frame rate the times are in seconds.
    pub fn allan_deviations(&self, frame_rate_hz: Option<f64>) -> Outcome<Picture> {
        let (axes, side_px) = (self.axes(), 380);
        let column_px = LEFT_MARGIN_PX + side_px;
        let time_label =
            if frame_rate_hz.is_some() { "averaging time (s)" } else { "averaging time (frames)" };
        self.picture(axes.len() as i32 * column_px, side_px + BOTTOM_MARGIN_PX, |canvas| {
            for (axis, name, unit) in axes {
                let curve = |bead: &Series| {
                    // The longest windows fit into the recording too seldom to mean much.
                    let points = allan_deviation(bead.along(axis))?
                        .into_iter()
                        .filter(|point| point.pairs as u64 >= point.window_frames && point.deviation > 0.0);
                    Ok(points
                        .map(|point| {
                            (point.window_frames as f64 / frame_rate_hz.unwrap_or(1.0), point.deviation)
                        })
                        .collect())
                };
                let curves: Vec<Vec<_>> = self.beads.iter().map(curve).collect::<beadvox::Result<_>>()?;
                let x = (time_label, decades_around(curves.iter().flatten().map(|point| point.0)));
                let y_label = format!("Allan deviation ({unit})");
                let y = (y_label.as_str(), decades_around(curves.iter().flatten().map(|point| point.1)));
                let title = if curves.iter().all(Vec::is_empty) {
                    &format!("{name}: too few good frames")
                } else {
                    name
                };
                let left = LEFT_MARGIN_PX + axis as i32 * column_px;
                let mut chart = Panel { left, top: HEADING_PX, width: side_px, height: side_px }
                    .chart(canvas, title, x, y)?;
                for (points, colour) in curves.into_iter().zip(PALETTE) {
                    chart.draw_series(LineSeries::new(points, colour.filled()).point_size(4))?;
                }
            }
            Ok(())
        })
    }
}

/// All that shows of points which share a column of pixels. There must be at least one.
fn lowest_and_highest(points: &[(f64, f64)]) -> [(f64, f64); 2] {
    points.iter().fold([points[0]; 2], |[lowest, highest], &point| {
        [if point.1 < lowest.1 { point } else { lowest }, if point.1 > highest.1 { point } else { highest }]
    })
}
