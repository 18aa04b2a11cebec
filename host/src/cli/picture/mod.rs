//! Pictures as PNG, drawn by `plotters` with a built-in font.

pub mod backgrounds;
pub mod curves;
pub mod frame;
pub mod fsc;
mod panel;
mod shades;
pub mod slices;
pub mod z_table;

use std::path::Path;

use beadvox::io::write_atomically;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::cli::Outcome;

/// Okabe and Ito's colours, which stay apart with any colour vision.
const PALETTE: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];
const FONT: (&str, u32) = ("sans-serif", 19);

/// A picture while it is drawn.
type Canvas<'a> = DrawingArea<BitMapBackend<'a>, Shift>;

pub struct Picture {
    size_px: (u32, u32),
    rgb: Vec<u8>,
}

impl Picture {
    /// What `paint` draws on white.
    fn new(width_px: i32, height_px: i32, paint: impl FnOnce(&Canvas) -> Outcome) -> Outcome<Self> {
        plotters::style::register_font(FONT.0, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| "the built-in font is damaged")?;
        let size_px = (width_px as u32, height_px as u32);
        let mut rgb = vec![u8::MAX; 3 * width_px as usize * height_px as usize];
        paint(&BitMapBackend::with_buffer(&mut rgb, size_px).into_drawing_area())?;
        Ok(Self { size_px, rgb })
    }

    pub fn save(&self, path: &Path) -> Outcome {
        Ok(write_atomically(path, |file| {
            let mut encoder = png::Encoder::new(file, self.size_px.0, self.size_px.1);
            encoder.set_color(png::ColorType::Rgb);
            let written = encoder.write_header().and_then(|mut writer| {
                writer.write_image_data(&self.rgb)?;
                writer.finish()
            });
            Ok(written.map_err(std::io::Error::from)?)
        })?)
    }
}

/// Text with its top left corner at a pixel.
fn write(canvas: &Canvas, corner: (i32, i32), text: &str) -> Outcome {
    Ok(canvas.draw_text(text, &FONT.into(), corner)?)
}

/// The room for a [`legend`].
const LEGEND_WIDTH_PX: i32 = 400;

/// Coloured names, one below the other from a top left corner.
fn legend(
    canvas: &Canvas,
    (left, top): (i32, i32),
    entries: impl IntoIterator<Item = (String, RGBColor)>,
) -> Outcome {
    for ((name, colour), top) in entries.into_iter().zip((top..).step_by(26)) {
        canvas.draw(&Rectangle::new([(left + 20, top), (left + 34, top + 14)], colour.filled()))?;
        write(canvas, (left + 42, top), &name)?;
    }
    Ok(())
}
