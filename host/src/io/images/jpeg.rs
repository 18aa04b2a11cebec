//! JPEG images, as stacks of one plane.

use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::colour::Colours;
use super::selection::Request;
use super::{ImageFile, MAX_COMPRESSION_RATIO, Plane, Storage};
use crate::error::{ensure, error};
use crate::io::SampleType;
use crate::io::limits::MAX_PLANE_BYTES;
use crate::io::source::{Source, zeroed};
use crate::{Error, Result};

const START_OF_SCAN: [u8; 2] = [0xff, 0xda];
const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];

struct Jpeg {
    bytes: Vec<u8>,
    colours: Colours,
}

pub(super) fn open(mut source: Source, request: Request) -> Result<ImageFile> {
    let bytes = source.start(MAX_PLANE_BYTES)?;
    // A decoder makes up the rows that are missing.
    let last_marker = bytes.windows(2).rfind(|&pair| pair == START_OF_SCAN || pair == END_OF_IMAGE);
    ensure!(last_marker == Some(&END_OF_IMAGE), Truncated, "the file is truncated: it ends within the image");
    let mut header = decoder(&bytes, ColorSpace::Luma);
    header.decode_headers().map_err(describe)?;
    let info = header.info().ok_or_else(|| error!(Malformed, "the JPEG image has no header"))?;
    let plane = Plane::new(info.height.into(), info.width.into(), SampleType::U8)?;
    let size_bytes = bytes.len() as u64;
    ensure!(
        plane.size_bytes() as u64 / MAX_COMPRESSION_RATIO <= size_bytes,
        Malformed,
        "{size_bytes} bytes cannot hold an image of {plane}"
    );
    let is_in_colour = info.components >= 3;
    // Most colour images store their grey values apart, and more finely than the colours.
    let is_grey_stored = !is_in_colour
        || request.selection.channel.is_none() && header.input_colorspace() == Some(ColorSpace::YCbCr);
    let colours = Colours::new(if is_grey_stored { 1 } else { 3 }, request)?;
    drop(header);
    let mut stack = ImageFile::new(plane, 1, Jpeg { bytes, colours });
    stack.acquisition.is_in_colour = is_in_colour;
    Ok(stack)
}

fn decoder(bytes: &[u8], output: ColorSpace) -> JpegDecoder<ZCursor<&[u8]>> {
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_out_colorspace(output);
    JpegDecoder::new_with_options(ZCursor::new(bytes), options)
}

impl Storage for Jpeg {
    fn read(&self, plane: Plane, _: usize, samples: &mut [u8]) -> Result<()> {
        if !self.colours.is_in_colour() {
            return decoder(&self.bytes, ColorSpace::Luma).decode_into(samples).map_err(describe);
        }
        let mut pixels = zeroed(3 * samples.len() as u64)?;
        decoder(&self.bytes, ColorSpace::RGB).decode_into(&mut pixels).map_err(describe)?;
        self.colours.reduce(&pixels, plane.sample_type, samples)
    }
}

fn describe(cause: DecodeErrors) -> Error {
    error!(Malformed, "the JPEG image is damaged, or of a rare kind: {}", cause.to_string().trim())
}
