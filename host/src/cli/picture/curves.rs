//! The traces of beads, and their Allan deviations.

use beadvox::tracking::allan_deviation;

use super::axis::Axis;
use super::canvas::{Canvas, Colour, PALETTE, Rectangle};
use super::plot::{BOTTOM_MARGIN, LEFT_MARGIN, Plot};

/// The most beads that one picture can tell apart.
pub const MAX_BEADS: usize = PALETTE.len();

const HEADING_PX: i32 = 84;

/// One bead's x, y and z by frame, with NaN where they are not to be trusted.
pub struct Series {
    pub name: String,
    pub rows: Vec<(u64, [f64; 3])>,
}

impl Series {
    fn along(&self, axis: usize) -> impl Iterator<Item = (u64, f64)> + Clone {
        self.rows.iter().map(move |(frame, position)| (*frame, position[axis]))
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

    fn canvas(&self, width: i32, height: i32) -> Canvas {
        let mut canvas = Canvas::new(width, HEADING_PX + height);
        canvas.text(LEFT_MARGIN, 10, self.caption, super::canvas::BLACK);
        let names: Vec<(String, Colour)> =
            self.beads.iter().map(|bead| bead.name.clone()).zip(PALETTE).collect();
        canvas.legend(LEFT_MARGIN, 34, 2, &names);
        canvas
    }

    /// x, y and z against the frame, each from where it starts.
    pub fn traces(&self) -> Canvas {
        let (axes, width, height) = (self.axes(), 1100, 220);
        let row_px = height + BOTTOM_MARGIN + 6;
        let mut canvas = self.canvas(LEFT_MARGIN + width + 40, axes.len() as i32 * row_px);
        let frames = Axis::around(
            "frame",
            self.beads.iter().flat_map(|bead| bead.along(0)).map(|(frame, _)| frame as f64),
        );
        for (axis, name, unit) in axes {
            let moves = self.beads.iter().map(|bead| {
                let start =
                    bead.along(axis).map(|(_, value)| value).find(|value| value.is_finite()).unwrap_or(0.0);
                bead.along(axis).map(move |(frame, value)| (frame as f64, value - start))
            });
            let y = Axis::around(
                format!("{name} - start ({unit})"),
                moves.clone().flatten().map(|(_, value)| value),
            );
            let area = Rectangle { left: LEFT_MARGIN, top: HEADING_PX + axis as i32 * row_px, width, height };
            let mut plot = Plot::new(&mut canvas, area, "", frames.clone(), y);
            moves.zip(PALETTE).for_each(|(points, colour)| plot.curve(points, 1.3, colour));
        }
        canvas
    }

    /// The Allan deviation of x, y and z. With a frame rate the times are in seconds.
    pub fn allan_deviations(&self, frame_rate_hz: Option<f64>) -> beadvox::Result<Canvas> {
        let (axes, side) = (self.axes(), 380);
        let mut canvas =
            self.canvas(axes.len() as i32 * (LEFT_MARGIN + side) + 40, 20 + side + BOTTOM_MARGIN);
        let time_label =
            if frame_rate_hz.is_some() { "averaging time (s)" } else { "averaging time (frames)" };
        for (axis, name, unit) in axes {
            let curve = |bead: &Series| {
                // The longest windows fit into the recording too seldom to mean much.
                let points = allan_deviation(bead.along(axis))?
                    .into_iter()
                    .filter(|point| point.pairs as u64 >= point.window_frames);
                Ok(points
                    .map(|point| (point.window_frames as f64 / frame_rate_hz.unwrap_or(1.0), point.deviation))
                    .collect())
            };
            let curves: Vec<Vec<_>> = self.beads.iter().map(curve).collect::<beadvox::Result<_>>()?;
            let x = Axis::logarithmic(time_label, curves.iter().flatten().map(|point| point.0));
            let y = Axis::logarithmic(
                format!("Allan deviation ({unit})"),
                curves.iter().flatten().map(|point| point.1),
            );
            let left = LEFT_MARGIN + axis as i32 * (LEFT_MARGIN + side);
            let title =
                if curves.iter().all(Vec::is_empty) { &format!("{name}: too few good frames") } else { name };
            let mut plot = Plot::new(
                &mut canvas,
                Rectangle { left, top: HEADING_PX + 20, width: side, height: side },
                title,
                x,
                y,
            );
            for (points, colour) in curves.into_iter().zip(PALETTE) {
                points.iter().for_each(|&point| plot.curve([point], 7.0, colour));
                plot.curve(points, 1.8, colour);
            }
        }
        Ok(canvas)
    }
}
