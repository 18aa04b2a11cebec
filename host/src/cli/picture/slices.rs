//! Three orthogonal slices through the middle of volumes.

use beadvox::io::LengthUnit;
use beadvox::volume::Volume;

use super::axis::Axis;
use super::canvas::{BLACK, Canvas, Rectangle};
use super::plot::{BOTTOM_MARGIN, COLOUR_BAR_WIDTH, LEFT_MARGIN, Plot, Shades};

const PANEL_PX: i32 = 420;
/// A thinner panel is stretched.
const LEAST_PANEL_PX: i32 = 120;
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

    fn extents(&self) -> [f64; 3] {
        [0, 1, 2].map(|axis| self.shape[axis] as f64 * self.spacing[axis])
    }

    fn shades(&self) -> Shades {
        Shades::spanning(self.values.iter().flatten().copied())
    }
}

/// One row for each volume, to scale. With `same_shades`, all rows take those of the first.
pub fn draw(volumes: &[Slices], unit: Option<LengthUnit>, same_shades: bool) -> Canvas {
    let lengths_px = |slices: &Slices| {
        let longest = slices.extents().into_iter().fold(0.0, f64::max);
        slices.extents().map(|extent| ((extent / longest * f64::from(PANEL_PX)) as i32).max(LEAST_PANEL_PX))
    };
    let [z_px, y_px, x_px] =
        [0, 1, 2].map(|axis| volumes.iter().map(|slices| lengths_px(slices)[axis]).max().unwrap_or(0));
    let (column_px, row_px) = (LEFT_MARGIN + x_px, 66 + z_px.max(y_px) + BOTTOM_MARGIN);
    let width = 2 * column_px + LEFT_MARGIN + y_px + COLOUR_BAR_WIDTH;
    let mut canvas = Canvas::new(width, volumes.len() as i32 * row_px);
    for (slices, row) in volumes.iter().zip(0..) {
        let Slices { caption, shape, spacing, origin, values } = slices;
        let shades = if same_shades { volumes[0].shades() } else { slices.shades() };
        canvas.text(12, row * row_px + 10, caption, BLACK);
        let (extents, lengths_px) = (slices.extents(), lengths_px(slices));
        let label = |axis: usize| unit.map_or(NAMES[axis].into(), |unit| format!("{} ({unit})", NAMES[axis]));
        let start = |axis: usize| origin[axis] - spacing[axis] / 2.0;
        for (across, [down, right]) in [[1, 2], [0, 2], [0, 1]].into_iter().enumerate() {
            let (left, top) = (across as i32 * column_px + LEFT_MARGIN, row * row_px + 66);
            let area = Rectangle { left, top, width: lengths_px[right], height: lengths_px[down] };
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
