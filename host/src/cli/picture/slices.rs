//! Three orthogonal slices through the middle of volumes.

use beadvox::io::LengthUnit;
use beadvox::volume::Volume;

use super::panel::{BOTTOM_MARGIN_PX, LEFT_MARGIN_PX, Panel, between};
use super::shades::{BAR_WIDTH_PX, Shades};
use super::{Picture, write};
use crate::cli::Outcome;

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
pub fn draw(volumes: &[Slices], unit: Option<LengthUnit>, same_shades: bool) -> Outcome<Picture> {
    let lengths_px = |slices: &Slices| {
        let longest = slices.extents().into_iter().fold(0.0, f64::max);
        slices.extents().map(|extent| ((extent / longest * f64::from(PANEL_PX)) as i32).max(LEAST_PANEL_PX))
    };
    let [z_px, y_px, x_px] =
        [0, 1, 2].map(|axis| volumes.iter().map(|slices| lengths_px(slices)[axis]).max().unwrap_or(0));
    let (column_px, row_px) = (LEFT_MARGIN_PX + x_px, 66 + z_px.max(y_px) + BOTTOM_MARGIN_PX);
    let width_px = 2 * column_px + LEFT_MARGIN_PX + y_px + BAR_WIDTH_PX;
    let label = |axis: usize| unit.map_or(NAMES[axis].into(), |unit| format!("{} ({unit})", NAMES[axis]));
    Picture::new(width_px, volumes.len() as i32 * row_px, |canvas| {
        for (slices, row) in volumes.iter().zip(0..) {
            let Slices { caption, shape, spacing, origin, values } = slices;
            let shades = if same_shades { volumes[0].shades() } else { slices.shades() };
            write(canvas, (12, row * row_px + 10), caption)?;
            let (extents, lengths_px) = (slices.extents(), lengths_px(slices));
            let start = |axis: usize| origin[axis] - spacing[axis] / 2.0;
            for (across, [down, right]) in [[1, 2], [0, 2], [0, 1]].into_iter().enumerate() {
                let (left, top) = (across as i32 * column_px + LEFT_MARGIN_PX, row * row_px + 66);
                let panel = Panel { left, top, width: lengths_px[right], height: lengths_px[down] };
                let x = between(start(right), start(right) + extents[right]);
                let y = between(start(down) + extents[down], start(down));
                let title = format!("{} index {}", NAMES[across], shape[across] / 2);
                panel.chart(canvas, &title, (&label(right), x), (&label(down), y))?;
                let value = |row, column| values[across][row * shape[right] + column];
                shades.draw(canvas, panel, [shape[down], shape[right]], value)?;
                if across == 2 {
                    shades.draw_bar(canvas, panel)?;
                }
            }
        }
        Ok(())
    })
}
