//! PNG images, as stacks of one plane.

use std::io::Cursor;

use ::png::{BitDepth, Decoder, DecodingError, Reader, Transformations};

use super::colour::Colours;
use super::selection::Request;
use super::{ImageFile, MAX_COMPRESSION_RATIO, Plane, Storage};
use crate::error::{ensure, error};
use crate::io::SampleType;
use crate::io::limits::MAX_PLANE_BYTES;
use crate::io::sample::ByteOrder;
use crate::io::source::{Source, zeroed};
use crate::{Error, Result};

struct Png {
    bytes: Vec<u8>,
    colours: Colours,
}

pub(super) fn open(mut source: Source, request: Request) -> Result<ImageFile> {
    let bytes = source.start(2 * MAX_PLANE_BYTES)?;
    let reader = reader(&bytes)?;
    let (width, height) = reader.info().size();
    let sample_type =
        if reader.output_color_type().1 == BitDepth::Sixteen { SampleType::U16 } else { SampleType::U8 };
    let plane = Plane::new(height.into(), width.into(), sample_type)?;
    let stored_bytes = u64::from(height) * reader.info().raw_row_length() as u64;
    ensure!(
        stored_bytes / MAX_COMPRESSION_RATIO <= bytes.len() as u64,
        Truncated,
        "the file is truncated: {} bytes cannot hold an image of {plane}",
        bytes.len()
    );
    ensure!(!reader.info().is_animated(), Unsupported, "this is an animated PNG; save one file per frame");
    let colours = Colours::new(reader.output_color_type().0.samples(), request)?;
    drop(reader);
    let mut stack = ImageFile::new(plane, 1, Png { bytes, colours });
    stack.acquisition.is_in_colour = colours.is_in_colour();
    Ok(stack)
}

fn reader(bytes: &[u8]) -> Result<Reader<Cursor<&[u8]>>> {
    let mut decoder = Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder.read_info().map_err(describe)
}

impl Storage for Png {
    fn read(&self, plane: Plane, _: usize, samples: &mut [u8]) -> Result<()> {
        let decode = |pixels: &mut [u8]| -> Result<()> {
            reader(&self.bytes)?.next_frame(pixels).map_err(describe)?;
            plane.sample_type.reorder(pixels, ByteOrder::Big);
            Ok(())
        };
        if self.colours.samples_per_pixel == 1 {
            return decode(samples);
        }
        let mut pixels = zeroed(samples.len() as u64 * self.colours.samples_per_pixel as u64)?;
        decode(&mut pixels)?;
        self.colours.reduce(&pixels, plane.sample_type, samples)
    }
}

fn describe(cause: DecodingError) -> Error {
    match cause {
        DecodingError::IoError(_) => error!(Truncated, "the file is truncated: it ends within the image"),
        DecodingError::LimitsExceeded => error!(LimitExceeded, "the PNG image is too large"),
        other => error!(Malformed, "the PNG image is damaged: {other}"),
    }
}
