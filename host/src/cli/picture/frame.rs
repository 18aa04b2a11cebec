//! A frame with its numbered ROIs, coloured by status.

use beadvox::io::ListedRoi;
use beadvox::tracking::{Localization, Status};
use plotters::prelude::*;

use super::panel::{BOTTOM_MARGIN_PX, LEFT_MARGIN_PX, Panel};
use super::shades::Shades;
use super::{FONT, LEGEND_WIDTH_PX, PALETTE, Picture, legend};
use crate::cli::Outcome;

pub fn draw(
    title: &str,
    pixels: &[f32],
    width: usize,
    roi_size: [usize; 2],
    beads: &[(ListedRoi, Localization)],
) -> Outcome<Picture> {
    let height = pixels.len() / width;
    // Small frames are magnified by a whole factor, and huge ones shrunk.
    let longest = width.max(height) as f64;
    let scale = (1000.0 / longest).round().max(1.0).min(3000.0 / longest);
    let [width_px, height_px] = [width, height].map(|length| ((length as f64 * scale).ceil() as i32).max(2));
    let panel = Panel { left: LEFT_MARGIN_PX, top: 40, width: width_px, height: height_px };

    // The first colour is for `ok`. Beyond the palette, statuses share its last.
    let mut statuses = vec![Status::OK];
    for (_, row) in beads {
        statuses.extend((!statuses.contains(&row.status)).then_some(row.status));
    }
    let colour_of = |status| {
        PALETTE[statuses.iter().take_while(|&&other| other != status).count().min(PALETTE.len() - 1)]
    };
    let count = |status| beads.iter().filter(|(_, row)| row.status == status).count();
    let entries = statuses.iter().map(|&status| (format!("{} {status}", count(status)), colour_of(status)));
    let remark = if beads.iter().any(|(roi, _)| roi.clump) { "; * is in a clump" } else { "" };

    Picture::new(panel.right() + LEGEND_WIDTH_PX, panel.bottom().max(200) + BOTTOM_MARGIN_PX, |canvas| {
        legend(canvas, (panel.right(), panel.top), entries)?;
        let (x, y) = (-0.5..width as f64 - 0.5, height as f64 - 0.5..-0.5);
        let chart =
            panel.chart(canvas, &format!("{title}{remark}"), ("x (px)", x.clone()), ("y (px)", y.clone()))?;
        let value = |row, column| pixels[row * width + column];
        Shades::spanning(pixels.iter().copied()).draw(canvas, panel, [height, width], value)?;
        // As the tracker does, a ROI is moved inside the frame.
        let start = |start: i32, room: usize| f64::from(start.clamp(0, room as i32)) - 0.5;
        let corner = |roi: &ListedRoi| {
            chart.backend_coord(&(start(roi.left, width - roi_size[0]), start(roi.top, height - roi_size[1])))
        };
        let [across, down] = roi_size.map(|length| (length as f64 * scale) as i32 - 2);
        for (roi, row) in beads {
            let ((left, top), colour) = (corner(roi), colour_of(row.status));
            for inset in 0..2 {
                let corners = [(left + inset, top + inset), (left + across - inset, top + down - inset)];
                canvas.draw(&Rectangle::new(corners, colour))?;
            }
            if x.contains(&row.x) && (y.end..y.start).contains(&row.y) {
                let centre = chart.backend_coord(&(row.x, row.y));
                canvas.draw(&Circle::new(centre, 4, WHITE.filled()))?;
                canvas.draw(&Circle::new(centre, 3, colour.filled()))?;
            }
        }
        for (roi, row) in beads {
            let label = format!("{}{} {:.16}", roi.bead, if roi.clump { "*" } else { "" }, roi.name);
            let ((left, top), style) = (corner(roi), FONT.into_font().color(&WHITE));
            let right = left + 6 + canvas.estimate_text_size(label.trim_end(), &style)?.0 as i32;
            canvas.draw(&Rectangle::new([(left, top), (right, top + 20)], colour_of(row.status).filled()))?;
            canvas.draw_text(&label, &style, (left + 3, top + 4))?;
        }
        Ok(())
    })
}
