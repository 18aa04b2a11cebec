//! One bead's Z table, with its bad planes and its usable range, and the model of its images.

use std::ops::RangeInclusive;

use beadvox::tracking::ZTable;
use plotters::prelude::*;

use super::panel::{BOTTOM_MARGIN_PX, LEFT_MARGIN_PX, Panel, between};
use super::shades::{BAR_WIDTH_PX, Shades};
use super::{Canvas, PALETTE, Picture, legend, write};
use crate::cli::Outcome;

const PROFILES: Panel = Panel { left: LEFT_MARGIN_PX, top: 94, width: 720, height: 560 };

const IMAGE_PX: i32 = 220;
const IMAGE_GAP_PX: i32 = 24;

pub fn draw(table: &ZTable, bead: usize) -> Outcome<Picture> {
    let report = table.report(bead)?;
    let modelled = report.images.and(report.usable_range);
    let images_top = PROFILES.bottom() + BOTTOM_MARGIN_PX;
    let height_px = images_top + if modelled.is_some() { 2 * (IMAGE_PX + 2 * IMAGE_GAP_PX) } else { 0 };
    Picture::new(PROFILES.right() + BAR_WIDTH_PX, height_px, |canvas| {
        draw_profiles(canvas, table, bead)?;
        modelled.clone().map_or(Ok(()), |range| draw_images(canvas, table, bead, range, images_top))
    })
}

/// The model at three heights, and below those its residual.
fn draw_images(
    canvas: &Canvas,
    table: &ZTable,
    bead: usize,
    range: RangeInclusive<f64>,
    top: i32,
) -> Outcome {
    let draw_image =
        |[column, row]: [i32; 2], title: &str, side: usize, values: &[f32]| -> Outcome<(Shades, Panel)> {
            let left = PROFILES.left + column * (IMAGE_PX + IMAGE_GAP_PX);
            let top = top + row * (IMAGE_PX + 2 * IMAGE_GAP_PX) + 3 * IMAGE_GAP_PX / 2;
            let (panel, shades) = (
                Panel { left, top, width: IMAGE_PX, height: IMAGE_PX },
                Shades::spanning(values.iter().copied()),
            );
            write(canvas, (left, top - IMAGE_GAP_PX), title)?;
            shades.draw(canvas, panel, [side; 2], |y, x| values[y * side + x])?;
            Ok((shades, panel))
        };
    for (column, share) in (0..).zip([0.1, 0.5, 0.9]) {
        let z = range.start() + share * (range.end() - range.start());
        let image = table.model_image(bead, z)?;
        draw_image([column, 0], &format!("Model at z = {z:.3e}"), image.side, &image.values)?;
        if column == 0 {
            let title = "RMS residual over all planes, as a share of the contrast";
            let (shades, panel) = draw_image([0, 1], title, image.side, &image.residuals)?;
            shades.draw_bar(canvas, panel)?;
        }
    }
    Ok(())
}

fn draw_profiles(canvas: &Canvas, table: &ZTable, bead: usize) -> Outcome {
    let report = table.report(bead)?;
    let (rings, planes) = (table.rings(), table.stage_positions().len());
    let own = table.select(&[bead])?;
    let profiles = own.profiles();
    let z_of = |plane: usize| table.stage_positions()[plane] * table.focal_shift();
    let [first, last] = [0, planes - 1].map(z_of);
    let margin = (last - first).abs() / (2 * (planes - 1)) as f64;
    let (bottom, top) = (first.min(last) - margin, first.max(last) + margin);

    let [good, bad] = [PALETTE[0], PALETTE[1]];
    let bad_count = crate::cli::console::counted(report.bad_planes.len(), "bad plane");
    legend(canvas, (PROFILES.left - 20, 12), [("ends of the usable range".into(), good), (bad_count, bad)])?;
    let title = format!("Normalised radial profiles of bead {bead}");
    let x = -0.5..rings as f64 - 0.5;
    let y_label = format!("z ({:.24})", table.unit());
    let mut chart = PROFILES.chart(
        canvas,
        &title,
        ("ring, from the centre outward", x.clone()),
        (&y_label, between(bottom, top)),
    )?;

    // The planes may be unevenly spaced, so each row of pixels takes the nearest.
    let nearest_plane = |row: i32| {
        let z = top - (top - bottom) * (f64::from(row) + 0.5) / f64::from(PROFILES.height);
        (0..planes).min_by(|&a, &b| (z_of(a) - z).abs().total_cmp(&(z_of(b) - z).abs())).unwrap_or(0)
    };
    let rows: Vec<_> = (0..PROFILES.height).map(nearest_plane).collect();
    let shades = Shades::spanning(profiles.iter().copied());
    shades.draw(canvas, PROFILES, [rows.len(), rings], |row, ring| profiles[rows[row] * rings + ring])?;
    shades.draw_bar(canvas, PROFILES)?;
    let ends = report.usable_range.iter().flat_map(|range| [(*range.start(), good), (*range.end(), good)]);
    for (z, colour) in ends.chain(report.bad_planes.iter().map(|&plane| (z_of(plane), bad))) {
        chart.draw_series(LineSeries::new([(x.start, z), (x.end, z)], colour.stroke_width(3)))?;
    }
    Ok(())
}
