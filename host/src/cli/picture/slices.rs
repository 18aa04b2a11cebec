//! Three orthogonal slices through the middle of volumes.

use beadvox::io::LengthUnit;
use beadvox::volume::Volume;

use super::axis::Axis;
use super::canvas::{BLACK, Canvas, Rectangle};
use super::plot::{BOTTOM_MARGIN, COLOUR_BAR_WIDTH, LEFT_MARGIN, Plot, Shades};

const PANEL_PX: i32 = 380;
const NAMES: [&str; 3] = ["z", "y", "x"];

/// The middle slices of a volume across z, y and x.
pub struct Slices {
    caption: String,
    shape: [usize; 3],
    spacing: [f64; 3],
    origin: [f64; 3],
    values: [Vec<f32>; 3],
}

impl Slices {
    pub fn of(volume: &Volume<f32>, caption: String) -> beadvox::Result<Self> {
        let shape = volume.shape();
        let across = |axis: usize| {
            let (mut start, mut size) = ([0; 3], shape);
            (start[axis], size[axis]) = (shape[axis] / 2, 1);
            volume.view_box(start, size)?.to_vec()
        };
        let values = [across(0)?, across(1)?, across(2)?];
        Ok(Self { caption, shape, spacing: volume.spacing(), origin: volume.origin(), values })
    }

    fn shades(&self) -> Shades {
        Shades::spanning(self.values.iter().flatten().copied())
    }
}

/// One row for each volume, to scale. With `same_shades`, all rows take those of the first.
pub fn draw(volumes: &[Slices], unit: Option<LengthUnit>, same_shades: bool) -> Canvas {
    let (column_px, row_px) = (LEFT_MARGIN + PANEL_PX, 66 + PANEL_PX + BOTTOM_MARGIN);
    let mut canvas = Canvas::new(3 * column_px + COLOUR_BAR_WIDTH, volumes.len() as i32 * row_px);
    for (slices, row) in volumes.iter().zip(0..) {
        let Slices { caption, shape, spacing, origin, values } = slices;
        let shades = if same_shades { volumes[0].shades() } else { slices.shades() };
        canvas.text(12, row * row_px + 10, caption, BLACK);
        let extents = [0, 1, 2].map(|axis| shape[axis] as f64 * spacing[axis]);
        let longest = extents.into_iter().fold(0.0, f64::max);
        let length_px = |axis: usize| ((extents[axis] / longest * f64::from(PANEL_PX)) as i32).max(100);
        let label = |axis: usize| unit.map_or(NAMES[axis].into(), |unit| format!("{} ({unit})", NAMES[axis]));
        let start = |axis: usize| origin[axis] - spacing[axis] / 2.0;
        for (across, [down, right]) in [[1, 2], [0, 2], [0, 1]].into_iter().enumerate() {
            let (left, top) = (across as i32 * column_px + LEFT_MARGIN, row * row_px + 66);
            let area = Rectangle { left, top, width: length_px(right), height: length_px(down) };
            let x = Axis::between(label(right), start(right), start(right) + extents[right]);
            let y = Axis::between(label(down), start(down) + extents[down], start(down));
            let title = format!("{} index {}", NAMES[across], shape[across] / 2);
            let mut plot = Plot::new(&mut canvas, area, &title, x, y);
            plot.image(
                [shape[down], shape[right]],
                |row, column| values[across][row * shape[right] + column],
                shades,
            );
            if across == 2 {
                plot.colour_bar(shades);
            }
        }
    }
    canvas
}
