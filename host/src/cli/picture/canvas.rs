//! An RGB image with lines and text, saved as PNG.

use std::path::Path;

use beadvox::io::write_atomically;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

pub type Colour = [u8; 3];

pub const BLACK: Colour = [20, 20, 20];
pub const GREY: Colour = [225, 225, 225];
pub const WHITE: Colour = [255, 255, 255];
/// Okabe and Ito's colours, which stay apart with any colour vision.
pub const PALETTE: [Colour; 6] =
    [[0, 114, 178], [213, 94, 0], [0, 158, 115], [204, 121, 167], [230, 159, 0], [86, 180, 233]];

const FONT: RasterHeight = RasterHeight::Size20;
pub const TEXT_HEIGHT: i32 = FONT.val() as i32;
const LETTER_WIDTH: i32 = get_raster_width(FontWeight::Regular, FONT) as i32;

pub fn text_width(text: &str) -> i32 {
    text.chars().count() as i32 * LETTER_WIDTH
}

#[derive(Clone, Copy)]
pub struct Rectangle {
    pub left: i32,
    pub top: i32,
    pub width: i32,
    pub height: i32,
}

impl Rectangle {
    pub fn right(self) -> i32 {
        self.left + self.width
    }

    pub fn bottom(self) -> i32 {
        self.top + self.height
    }

    pub fn pixels(self) -> impl Iterator<Item = (i32, i32)> {
        (self.top..self.bottom()).flat_map(move |y| (self.left..self.right()).map(move |x| (x, y)))
    }
}

pub struct Canvas {
    width: i32,
    height: i32,
    pixels: Vec<Colour>,
}

impl Canvas {
    pub fn new(width: i32, height: i32) -> Self {
        Self { width, height, pixels: vec![WHITE; (width * height) as usize] }
    }

    /// Mixes a share `opacity` of `colour` into a pixel, if it is on the canvas.
    pub fn blend(&mut self, x: i32, y: i32, colour: Colour, opacity: f64) {
        if (0..self.width).contains(&x) && (0..self.height).contains(&y) {
            for (old, new) in self.pixels[(y * self.width + x) as usize].iter_mut().zip(colour) {
                *old = (f64::from(*old) * (1.0 - opacity) + f64::from(new) * opacity).round() as u8;
            }
        }
    }

    pub fn fill(&mut self, area: Rectangle, colour: Colour) {
        area.pixels().for_each(|(x, y)| self.blend(x, y, colour, 1.0));
    }

    /// A border just outside `area`.
    pub fn outline(&mut self, area: Rectangle, thickness: i32, colour: Colour) {
        let (left, top, width) = (area.left - thickness, area.top - thickness, area.width + 2 * thickness);
        for top in [top, area.bottom()] {
            self.fill(Rectangle { left, top, width, height: thickness }, colour);
        }
        for left in [left, area.right()] {
            self.fill(Rectangle { left, width: thickness, ..area }, colour);
        }
    }

    /// A smooth line with round ends between two points on the canvas.
    pub fn line(&mut self, from: (f64, f64), to: (f64, f64), thickness: f64, colour: Colour) {
        let (dx, dy) = (to.0 - from.0, to.1 - from.1);
        let margin = thickness.ceil() as i32;
        let bounds = Rectangle {
            left: from.0.min(to.0) as i32 - margin,
            top: from.1.min(to.1) as i32 - margin,
            width: dx.abs() as i32 + 2 * margin + 2,
            height: dy.abs() as i32 + 2 * margin + 2,
        };
        for (x, y) in bounds.pixels() {
            let (px, py) = (f64::from(x) + 0.5 - from.0, f64::from(y) + 0.5 - from.1);
            let along = ((px * dx + py * dy) / (dx * dx + dy * dy).max(1e-12)).clamp(0.0, 1.0);
            let opacity = 0.5 * thickness + 0.5 - (px - along * dx).hypot(py - along * dy);
            if opacity > 0.0 {
                self.blend(x, y, colour, opacity.min(1.0));
            }
        }
    }

    /// Text with its top left corner at a point. A letter that the font lacks becomes `?`.
    pub fn text(&mut self, left: i32, top: i32, text: &str, colour: Colour) {
        glyph_pixels(text, |x, y, opacity| self.blend(left + x, top + y, colour, opacity));
    }

    /// Text that runs upward from its bottom left corner.
    pub fn text_upward(&mut self, left: i32, bottom: i32, text: &str, colour: Colour) {
        glyph_pixels(text, |x, y, opacity| self.blend(left + y, bottom - x, colour, opacity));
    }

    /// Coloured names in rows from a point. Those that find no room in `rows` are left out.
    pub fn legend(&mut self, left: i32, top: i32, rows: i32, entries: &[(String, Colour)]) {
        let (mut x, mut row) = (left, 0);
        for (name, colour) in entries {
            if x > left && x + 20 + text_width(name) > self.width {
                (x, row) = (left, row + 1);
            }
            if row < rows {
                let y = top + row * TEXT_HEIGHT;
                self.fill(Rectangle { left: x, top: y + 4, width: 12, height: 12 }, *colour);
                self.text(x + 18, y, name, BLACK);
            }
            x += 40 + text_width(name);
        }
    }

    pub fn save(&self, path: &Path) -> beadvox::Result<()> {
        write_atomically(path, |file| {
            let mut encoder = png::Encoder::new(file, self.width as u32, self.height as u32);
            encoder.set_color(png::ColorType::Rgb);
            let written = encoder.write_header().and_then(|mut writer| {
                writer.write_image_data(self.pixels.as_flattened())?;
                writer.finish()
            });
            Ok(written.map_err(std::io::Error::from)?)
        })
    }
}

fn glyph_pixels(text: &str, mut draw: impl FnMut(i32, i32, f64)) {
    let raster = |letter| get_raster(letter, FontWeight::Regular, FONT);
    for (glyph, index) in text.chars().filter_map(|letter| raster(letter).or_else(|| raster('?'))).zip(0..) {
        for (row, y) in glyph.rows().zip(0..) {
            for (&ink, x) in row.iter().zip(index * LETTER_WIDTH..) {
                draw(x, y, f64::from(ink) / 255.0);
            }
        }
    }
}
