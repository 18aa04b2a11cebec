//! The options that say how to read a recording.

use std::ops::Range;
use std::path::Path;

use beadvox::Device;
use beadvox::io::{RawLayout, Recording, TraceSettings};
use beadvox::tracking::{FrameLayout, PixelFormat};
use clap::{Args, ValueEnum};

use crate::cli::console::fail;
use crate::cli::{Outcome, values};

#[derive(Args)]
#[group(id = "source")]
#[command(next_help_heading = "Recording")]
pub struct Options {
    /// Only the frames from A up to but not including B, counted from 0
    #[arg(long, value_name = "A:B", value_parser = values::range)]
    pub frames: Option<Range<usize>>,
    /// How to read 8-bit pixels, in place of what the file says
    #[arg(long, conflicts_with = "raw_size")]
    bytes: Option<values::Bytes>,
    /// The stage position to read of a file that has several, counted from 0
    #[arg(long, value_name = "N", conflicts_with = "raw_size")]
    position: Option<usize>,
    /// The channel to read, counted from 0. In colour, 0, 1 and 2 are red, green and blue [default: grey]
    #[arg(long, value_name = "N", conflicts_with = "raw_size")]
    channel: Option<usize>,
    /// The size of a pixel in the sample, or WxH. A trace then has x_nm, y_nm and z_nm
    #[arg(long, value_name = "NM", value_parser = values::pixel_size)]
    pixel_size: Option<[f64; 2]>,
    /// Read bare pixels, in frames of this size
    #[arg(long, value_name = "WxH", value_parser = values::each::<usize, 2>, requires = "raw_format")]
    raw_size: Option<[usize; 2]>,
    /// The format of those pixels
    #[arg(long, value_name = "FORMAT", requires = "raw_size", ignore_case = true)]
    raw_format: Option<Format>,
    /// The bytes before the first frame
    #[arg(long, value_name = "BYTES", requires = "raw_size")]
    raw_header: Option<u64>,
    /// The bytes between one frame and the next
    #[arg(long, value_name = "BYTES", requires = "raw_size")]
    raw_gap: Option<u32>,
    /// From the start of one row to the start of the next
    #[arg(long, value_name = "BYTES", requires = "raw_size")]
    raw_stride: Option<usize>,
    /// Rows of packed 12-bit pixels follow each other without padding to a whole byte
    #[arg(long, requires = "raw_size", conflicts_with = "raw_stride")]
    raw_unpadded: bool,
    /// The highest byte of a pixel comes first
    #[arg(long, requires = "raw_size")]
    raw_big_endian: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "uint8")]
    U8,
    #[value(alias = "uint16")]
    U16,
    #[value(alias = "float32")]
    F32,
    Mono12p,
    Mono12packed,
}

impl Options {
    /// Enters the options for the recording at `path`.
    pub fn apply(&self, path: &Path, settings: &mut TraceSettings) -> Outcome {
        if let Some(([width, height], format)) = self.raw_size.zip(self.raw_format) {
            use PixelFormat::*;
            let frame =
                FrameLayout::new([U8, U16, F32, Mono12p, Mono12Packed][format as usize], width, height)?;
            let mut raw = RawLayout::new(
                self.raw_stride.map_or(Ok(frame), |stride| frame.with_row_stride_bytes(stride))?,
            );
            (raw.header_bytes, raw.gap_bytes) = (self.raw_header.unwrap_or(0), self.raw_gap.unwrap_or(0));
            raw.big_endian = self.raw_big_endian;
            raw.unpadded_rows =
                self.raw_unpadded || self.raw_stride.is_none() && fits_only_unpadded(path, &raw)?;
            settings.raw_layout = Some(raw);
        }
        // A stored layout is not for a file that describes itself.
        if self.raw_size.is_none() {
            settings
                .raw_layout
                .take_if(|_| Recording::open_selected(path, Default::default(), &Device::cpu()).is_ok());
        }
        settings.signed_bytes =
            self.bytes.map(|bytes| bytes == values::Bytes::Signed).or(settings.signed_bytes);
        settings.pixel_size_nm = self.pixel_size.or(settings.pixel_size_nm);
        settings.selection = settings.selection.with_position(self.position).with_channel(self.channel);
        Ok(())
    }
}

/// Whether packed rows of an odd width lack their padding, by the file's length. Fails if that does not tell.
fn fits_only_unpadded(path: &Path, raw: &RawLayout) -> Outcome<bool> {
    let frame = raw.frame;
    let is_packed = matches!(frame.format(), PixelFormat::Mono12p | PixelFormat::Mono12Packed);
    if !is_packed || frame.width().is_multiple_of(2) {
        return Ok(false);
    }
    // Opening the file names the cause if it has no length.
    let Ok(file) = path.metadata() else { return Ok(false) };
    let body_bytes = file.len().saturating_sub(raw.header_bytes);
    let gap_bytes = u64::from(raw.gap_bytes);
    // The last frame may or may not have a gap after it.
    let fits = |frame_bytes: usize| {
        [body_bytes, body_bytes + gap_bytes]
            .iter()
            .any(|bytes| bytes.is_multiple_of(frame_bytes as u64 + gap_bytes))
    };
    let (padded, unpadded) =
        (fits(frame.frame_bytes()), fits((3 * frame.width() * frame.height()).div_ceil(2)));
    if padded == unpadded {
        fail!(
            "the file's length does not tell whether each row ends on a whole byte; give --raw-stride {} if it does, or else --raw-unpadded",
            frame.row_stride_bytes()
        );
    }
    Ok(unpadded)
}
