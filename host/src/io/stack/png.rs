//! PNG images, as stacks of one plane.

use std::io::Cursor;

use ::png::{BitDepth, Decoder, DecodingError, Reader, Transformations};

use super::{MAX_COMPRESSION_RATIO, Plane, Stack, Storage, keep_grey};
use crate::error::{ensure, error};
use crate::io::SampleType;
use crate::io::limits::MAX_PLANE_BYTES;
use crate::io::sample::ByteOrder;
use crate::io::source::{Source, zeroed};
use crate::{Error, Result};

struct Png(Vec<u8>);

pub(super) fn open(mut source: Source) -> Result<Stack> {
    let png = Png(source.start(2 * MAX_PLANE_BYTES)?);
    let reader = png.reader()?;
    let (width, height) = reader.info().size();
    let sample_type =
        if reader.output_color_type().1 == BitDepth::Sixteen { SampleType::U16 } else { SampleType::U8 };
    let plane = Plane::new(height.into(), width.into(), sample_type)?;
    let stored_bytes = u64::from(height) * reader.info().raw_row_length() as u64;
    ensure!(
        stored_bytes / MAX_COMPRESSION_RATIO <= png.0.len() as u64,
        Truncated,
        "the file is truncated: {} bytes cannot hold an image of {plane}",
        png.0.len()
    );
    ensure!(!reader.info().is_animated(), Unsupported, "this is an animated PNG; save one file per frame");
    drop(reader);
    Ok(Stack::new(plane, 1, png))
}

impl Png {
    fn reader(&self) -> Result<Reader<Cursor<&[u8]>>> {
        let mut decoder = Decoder::new(Cursor::new(&self.0[..]));
        decoder.set_transformations(Transformations::EXPAND);
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        decoder.read_info().map_err(describe)
    }
}

impl Storage for Png {
    fn read(&self, plane: Plane, _: usize, samples: &mut [u8]) -> Result<()> {
        let mut reader = self.reader()?;
        match reader.output_color_type().0.samples() {
            1 => reader.next_frame(samples).map(|_| ()).map_err(describe)?,
            channels => {
                let mut pixels = zeroed(samples.len() as u64 * channels as u64)?;
                reader.next_frame(&mut pixels).map_err(describe)?;
                keep_grey(&pixels, channels, plane.sample_type, samples)?;
            }
        }
        plane.sample_type.reorder(samples, ByteOrder::Big);
        Ok(())
    }
}

fn describe(cause: DecodingError) -> Error {
    match cause {
        DecodingError::IoError(_) => error!(Truncated, "the file is truncated: it ends within the image"),
        DecodingError::LimitsExceeded => error!(LimitExceeded, "the PNG image is too large"),
        other => error!(Malformed, "the PNG image is damaged: {other}"),
    }
}
