//! One bead's Z table, with its bad planes and its usable range.

use beadvox::tracking::ZTable;

use super::axis::Axis;
use super::canvas::{Canvas, PALETTE, Rectangle};
use super::plot::{BOTTOM_MARGIN, COLOUR_BAR_WIDTH, LEFT_MARGIN, Plot, Shades};

pub fn draw(table: &ZTable, bead: usize) -> beadvox::Result<Canvas> {
    let report = table.report(bead)?;
    let (rings, planes) = (table.rings(), table.stage_positions().len());
    let profiles = &table.profiles()[bead * planes * rings..][..planes * rings];
    let z_of = |plane: usize| table.stage_positions()[plane] * table.focal_shift();
    let [first, last] = [0, planes - 1].map(z_of);
    let margin = (last - first).abs() / (2 * (planes - 1)) as f64;
    let (bottom, top) = (first.min(last) - margin, first.max(last) + margin);

    let area = Rectangle { left: LEFT_MARGIN, top: 64, width: 720, height: 560 };
    let mut canvas = Canvas::new(area.right() + COLOUR_BAR_WIDTH, area.bottom() + BOTTOM_MARGIN);
    let [good, bad] = [PALETTE[0], PALETTE[1]];
    let bad_count = crate::console::counted(report.bad_planes.len(), "bad plane");
    canvas.legend(LEFT_MARGIN, 12, 1, &[("ends of the usable range".into(), good), (bad_count, bad)]);
    let x = Axis::between("ring, from the centre outward", -0.5, rings as f64 - 0.5);
    let y = Axis::between(format!("z ({:.24})", table.unit()), bottom, top);
    let mut plot = Plot::new(&mut canvas, area, &format!("Normalised radial profiles of bead {bead}"), x, y);

    // The planes may be unevenly spaced, so each row of pixels takes the nearest.
    let nearest_plane = |row: i32| {
        let z = top - (top - bottom) * (f64::from(row) + 0.5) / f64::from(area.height);
        (0..planes).min_by(|&a, &b| (z_of(a) - z).abs().total_cmp(&(z_of(b) - z).abs())).unwrap_or(0)
    };
    let rows: Vec<_> = (0..area.height).map(nearest_plane).collect();
    let shades = Shades::spanning(profiles.iter().copied());
    plot.image([rows.len(), rings], |row, ring| profiles[rows[row] * rings + ring], shades);
    plot.colour_bar(shades);
    let ends = report.usable_range.iter().flat_map(|range| [(*range.start(), good), (*range.end(), good)]);
    for (z, colour) in ends.chain(report.bad_planes.iter().map(|&plane| (z_of(plane), bad))) {
        plot.curve([(-0.5, z), (rings as f64 - 0.5, z)], 3.0, colour);
    }
    Ok(canvas)
}
