//! A frame with its numbered ROIs, coloured by status.

use beadvox::io::ListedRoi;
use beadvox::tracking::{Localization, Status};

use super::axis::Axis;
use super::canvas::{Canvas, PALETTE, Rectangle, TEXT_HEIGHT, WHITE, text_width};
use super::plot::{BOTTOM_MARGIN, LEFT_MARGIN, Plot, Shades};

pub fn draw(
    title: &str,
    pixels: &[f32],
    width: usize,
    roi_size: [usize; 2],
    beads: &[(ListedRoi, Localization)],
) -> Canvas {
    let height = pixels.len() / width;
    // Small frames are magnified by a whole factor, and huge ones shrunk.
    let longest = width.max(height) as f64;
    let scale = (1000.0 / longest).round().max(1.0).min(3000.0 / longest);
    let [width_px, height_px] = [width, height].map(|length| (length as f64 * scale).ceil() as i32);
    let area = Rectangle { left: LEFT_MARGIN, top: 76, width: width_px, height: height_px };
    let mut canvas = Canvas::new(area.right().max(640) + 40, area.bottom() + BOTTOM_MARGIN);

    // The first colour is for `ok`. Beyond the palette, statuses share its last.
    let mut statuses = vec![Status::OK];
    for (_, row) in beads {
        statuses.extend((!statuses.contains(&row.status)).then_some(row.status));
    }
    let colour_of = |status| {
        PALETTE[statuses.iter().take_while(|&&other| other != status).count().min(PALETTE.len() - 1)]
    };
    let count = |status| beads.iter().filter(|(_, row)| row.status == status).count();
    let legend = statuses.iter().map(|&status| (format!("{} {status}", count(status)), colour_of(status)));
    canvas.legend(LEFT_MARGIN, 8, 2, &legend.collect::<Vec<_>>());
    let title = &if beads.iter().any(|(roi, _)| roi.clump) {
        format!("{title}; * is in a clump")
    } else {
        title.into()
    };

    let (x, y) = (
        Axis::between("x (px)", -0.5, width as f64 - 0.5),
        Axis::between("y (px)", height as f64 - 0.5, -0.5),
    );
    let mut plot = Plot::new(&mut canvas, area, title, x, y);
    plot.image(
        [height, width],
        |row, column| pixels[row * width + column],
        Shades::spanning(pixels.iter().copied()),
    );
    let mut labels = Vec::new();
    for (roi, row) in beads {
        let colour = colour_of(row.status);
        // As the tracker does, a ROI is moved inside the frame.
        let start = |start: i32, room: usize| f64::from(start.clamp(0, room as i32)) - 0.5;
        let (left, top) =
            plot.position((start(roi.left, width - roi_size[0]), start(roi.top, height - roi_size[1])));
        let [width, height] = roi_size.map(|length| (length as f64 * scale) as i32 - 4);
        let inside = Rectangle { left: left as i32 + 2, top: top as i32 + 2, width, height };
        plot.canvas.outline(inside, 2, colour);
        if row.x.is_finite() && (0.0..longest).contains(&row.x.max(row.y)) && row.x.min(row.y) >= 0.0 {
            plot.curve([(row.x, row.y)], 6.0, WHITE);
            plot.curve([(row.x, row.y)], 4.0, colour);
        }
        let label = format!("{}{} {:.16}", roi.bead, if roi.clump { "*" } else { "" }, roi.name);
        labels.push((inside.left, inside.top, label, colour));
    }
    for (left, top, text, colour) in labels {
        let width = text_width(text.trim_end()) + 4;
        let left = left.min(area.right() + 36 - width);
        canvas.fill(Rectangle { left, top, width, height: TEXT_HEIGHT }, colour);
        canvas.text(left + 2, top, &text, WHITE);
    }
    canvas
}
