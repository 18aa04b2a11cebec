//! The options that say how to read a recording.

use std::ops::Range;
use std::path::Path;

use beadvox::Device;
use beadvox::io::{RawLayout, Recording, SampleType, TraceSettings};
use beadvox::tracking::{FrameLayout, PixelFormat};
use clap::{Args, ValueEnum};

use crate::console::{counted, fail, warn_about};
use crate::{Outcome, values};

#[derive(Args)]
#[group(id = "source")]
#[command(next_help_heading = "Recording")]
pub struct Options {
    /// Only the frames from A up to but not including B, counted from 0
    #[arg(long, value_name = "A:B", value_parser = values::range)]
    frames: Option<Range<usize>>,
    /// How to read 8-bit pixels, in place of what the file says
    #[arg(long, conflicts_with = "raw_size")]
    bytes: Option<values::Bytes>,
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
    pub fn open(
        &self,
        path: &Path,
        settings: &mut TraceSettings,
        device: &Device,
    ) -> Outcome<(Recording, Range<usize>)> {
        if let Some(([width, height], format)) = self.raw_size.zip(self.raw_format) {
            use PixelFormat::*;
            let frame =
                FrameLayout::new([U8, U16, F32, Mono12p, Mono12Packed][format as usize], width, height)?;
            let mut raw = RawLayout::new(
                self.raw_stride.map_or(Ok(frame), |stride| frame.with_row_stride_bytes(stride))?,
            );
            (raw.header_bytes, raw.gap_bytes) = (self.raw_header.unwrap_or(0), self.raw_gap.unwrap_or(0));
            raw.big_endian = self.raw_big_endian;
            settings.raw_layout = Some(raw);
        }
        // A stored layout is not for a file that describes itself.
        if self.raw_size.is_none() {
            settings.raw_layout.take_if(|_| Recording::open(path, device).is_ok());
        }
        settings.signed_bytes =
            self.bytes.map(|bytes| bytes == values::Bytes::Signed).or(settings.signed_bytes);
        let recording = match &settings.raw_layout {
            Some(raw) => Recording::open_raw(path, raw, device)?,
            None => Recording::open(path, device).map_err(|error| match error.to_string() {
                message if message.ends_with("give their layout") => {
                    message + " with --raw-size and --raw-format"
                }
                message => message,
            })?,
        };
        let recording =
            settings.signed_bytes.into_iter().try_fold(recording, Recording::with_signed_bytes)?;
        warn_about(path, recording.warnings());
        let automatic = settings.tracker.entries().contains(&("saturation_level", "auto".into()));
        match recording.stored_type().filter(|_| automatic) {
            Some(SampleType::I8) => settings.tracker.set("saturation_level", &i8::MAX.to_string())?,
            Some(SampleType::I16) => settings.tracker.set("saturation_level", &i16::MAX.to_string())?,
            _ => {}
        }
        let frames = self.frames.clone().unwrap_or(0..usize::MAX);
        if self.frames.is_some() && frames.start >= recording.frame_count() {
            fail!(
                "{} has {}, and so no frame {}",
                path.display(),
                counted(recording.frame_count(), "frame"),
                frames.start
            );
        }
        Ok((recording, frames))
    }
}
