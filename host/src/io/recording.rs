//! Streaming the frames of a recording.

use std::fmt;
use std::path::{Path, PathBuf};

use super::images::{ImageFile, Packed, Plane, Request, unpadded};
use super::sample::ByteOrder;
use super::source::Source;
use super::{LengthUnit, SampleType, Selection};
use crate::device::Workers;
use crate::error::ensure;
use crate::tracking::{FrameLayout, PixelFormat};
use crate::{Device, Result};

/// How frames lie in a file that does not say so itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawLayout {
    /// The size, format and row stride of each frame.
    pub frame: FrameLayout,
    /// What precedes the first frame's pixels.
    pub header_bytes: u64,
    /// What lies between the pixels of one frame and those of the next.
    pub gap_bytes: u32,
    /// Whether `u16` and `f32` pixels have their highest byte first.
    pub big_endian: bool,
    /// Whether rows of packed 12-bit pixels follow each other without padding, so that at an odd width every other
    /// one starts within a byte. They are read into rows of the stride in `frame`.
    pub unpadded_rows: bool,
}

impl RawLayout {
    /// Little-endian frames with nothing before or between them.
    pub fn new(frame: FrameLayout) -> Self {
        Self { frame, header_bytes: 0, gap_bytes: 0, big_endian: false, unpadded_rows: false }
    }
}

/// Frames on disk, read a few at a time, so that they need not fit in memory.
///
/// Pixels other than `u8` and `u16` come as `f32`. Only arrays whose frames are not stored one after another are
/// held in memory whole. A compressed file is checked from end to end when it is opened, and is held whole if
/// it is read far out of order.
///
/// ```no_run
/// use beadvox::io::{Recording, Selection};
/// use beadvox::tracking::Frames;
///
/// let mut recording = Recording::open_selected("movie.tif", Selection::default(), &beadvox::Device::cpu())?;
/// let layout = recording.layout();
/// let mut buffer = vec![0; 64 * layout.frame_bytes()];
/// while let count @ 1.. = recording.read(&mut buffer)? {
///     let frames = Frames::from_bytes(layout, &buffer[..count * layout.frame_bytes()])?;
///     // Track them.
/// }
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct Recording {
    path: PathBuf,
    stack: ImageFile,
    layout: FrameLayout,
    /// The type as which the stack is read.
    sample_type: SampleType,
    device: Device,
    next_frame: usize,
    is_raw: bool,
}

/// The frames into which planes are read, and the type of their pixels.
fn frames_of(plane: Plane) -> Result<(FrameLayout, SampleType)> {
    let (format, sample_type) = match plane.sample_type {
        SampleType::U8 => (PixelFormat::U8, SampleType::U8),
        SampleType::U16 => (PixelFormat::U16, SampleType::U16),
        _ => (PixelFormat::F32, SampleType::F32),
    };
    Ok((FrameLayout::new(format, plane.width, plane.height)?, sample_type))
}

impl Recording {
    /// Opens an NPY, TIFF, PNG, JPEG or MRC file, or a folder of frames or of a data set's parts, in the order that their
    /// names or the folder's `order.txt` give. The host threads of `device` will do the reading.
    ///
    /// Of several stage positions or channels it reads the selected one, or else the first, with a
    /// [warning](Self::warnings). It is an error if the file does not have what is selected.
    pub fn open_selected(path: impl AsRef<Path>, selection: Selection, device: &Device) -> Result<Self> {
        // Threads would ask for a compressed file's frames out of order.
        let device =
            if Source::is_compressed(path.as_ref()) { &device.clone().with_threads(1)? } else { device };
        Self::new(path.as_ref(), device, |path, workers| {
            let stack = ImageFile::open_for(path, Request { selection, is_movie: true })?
                .with_planes_along_z(workers)?;
            frames_of(stack.plane).map(|(layout, sample_type)| (layout, sample_type, stack))
        })
    }

    /// Overrules the file on whether its 8-bit pixels are signed, as for a
    /// [`VolumeFile`](super::VolumeFile::with_signed_bytes). Other types and raw files are not affected.
    pub fn with_signed_bytes(mut self, signed: bool) -> Result<Self> {
        if self.stored_type().is_some_and(|stored| stored.size_bytes() == 1) {
            self.stack.plane.sample_type = if signed { SampleType::I8 } else { SampleType::U8 };
            (self.layout, self.sample_type) = frames_of(self.stack.plane)?;
        }
        Ok(self)
    }

    /// Opens a file of bare pixels. Its length gives the number of frames.
    pub fn open_raw(path: impl AsRef<Path>, raw: &RawLayout, device: &Device) -> Result<Self> {
        Self::new(path.as_ref(), device, |path, _| {
            ensure!(
                !Source::is_compressed(path),
                Unsupported,
                "raw pixels cannot be compressed; decompress it first"
            );
            if raw.unpadded_rows {
                return Ok((raw.frame, SampleType::U8, unpadded::open(Source::open(path)?, raw)?));
            }
            let sample_type = match (raw.frame.format(), raw.big_endian) {
                (PixelFormat::U16, true) => SampleType::U16,
                (PixelFormat::F32, true) => SampleType::F32,
                _ => SampleType::U8,
            };
            let (stride, size) = (raw.frame.row_stride_bytes(), sample_type.size_bytes());
            ensure!(
                stride.is_multiple_of(size),
                Unsupported,
                "big-endian rows cannot be {stride} bytes apart"
            );
            let plane = Plane::new(raw.frame.height() as u64, (stride / size) as u64, sample_type)?;
            let packed = Packed::new(Source::open(path)?, raw.header_bytes, plane, ByteOrder::Big);
            Ok((raw.frame, sample_type, packed.with_gap(raw.gap_bytes).until_the_end()))
        })
        .map(|recording| Self { is_raw: true, ..recording })
    }

    fn new(
        path: &Path,
        device: &Device,
        open: impl FnOnce(&Path, &Workers) -> Result<(FrameLayout, SampleType, ImageFile)>,
    ) -> Result<Self> {
        let opened = open(path, device.workers()).and_then(|opened| {
            let (.., stack) = &opened;
            if stack.count == 0 { stack.check_complete().map(|()| opened) } else { Ok(opened) }
        });
        let (layout, sample_type, stack) = opened.map_err(|error| error.context(path.display()))?;
        Ok(Self {
            path: path.into(),
            stack,
            layout,
            sample_type,
            device: device.clone(),
            next_frame: 0,
            is_raw: false,
        })
    }

    /// The layout in which frames are read.
    pub fn layout(&self) -> FrameLayout {
        self.layout
    }

    /// The type of the pixels in the file, unless it is raw. A tracker sees only the layout's format, so
    /// tell it the [highest value](Self::highest_value) as its saturation level.
    pub fn stored_type(&self) -> Option<SampleType> {
        (!self.is_raw).then_some(self.stack.plane.sample_type)
    }

    /// The highest value that the file can store, where that is less than the layout's format can hold.
    pub fn highest_value(&self) -> Option<u32> {
        match self.stored_type()? {
            SampleType::I8 => Some(i8::MAX as u32),
            SampleType::I16 => Some(i16::MAX as u32),
            _ => self.stack.acquisition.packed_bits.map(|bits| (1 << bits) - 1),
        }
    }

    /// The width and the height of a pixel, if the file states them with a unit.
    pub fn pixel_size_nm(&self) -> Option<[f64; 2]> {
        let [_, height, width] = self.stack.geometry.spacing;
        let nanometres = self.stack.geometry.unit?.in_units_of(LengthUnit::Nanometre);
        Some([width * nanometres, height * nanometres])
    }

    /// The frame rate, if the file states it.
    pub fn frame_rate_hz(&self) -> Option<f64> {
        self.stack.acquisition.frame_interval_s.map(f64::recip)
    }

    /// The number of frames, not counting one that is cut short.
    pub fn frame_count(&self) -> usize {
        self.stack.count
    }

    /// The recording's own number for the frame at this index. The two differ after frames that the files show to be missing.
    /// Beyond the end, the numbers count on.
    pub fn frame_number(&self, index: usize) -> u64 {
        let numbers = &self.stack.acquisition.frame_numbers;
        let after_last = |&last: &u64| last.saturating_add(1).saturating_add((index - numbers.len()) as u64);
        numbers.get(index).copied().or_else(|| numbers.last().map(after_last)).unwrap_or(index as u64)
    }

    /// The index of the first frame with this number or a later one.
    pub fn index_of_frame(&self, number: u64) -> usize {
        let numbers = &self.stack.acquisition.frame_numbers;
        let beyond_end = number.saturating_sub(self.frame_number(numbers.len()));
        numbers
            .partition_point(|&own| own < number)
            .saturating_add(beyond_end.try_into().unwrap_or(usize::MAX))
    }

    /// The time stamp of each frame, if the file has them.
    pub fn frame_times_s(&self) -> Option<&[f64]> {
        Some(&self.stack.acquisition.frame_times_s[..]).filter(|times| !times.is_empty())
    }

    /// What is odd about the file, but does not keep it from being read.
    pub fn warnings(&self) -> &[String] {
        &self.stack.warnings
    }

    /// Whether one of the [`warnings`](Self::warnings) is that no stage position or channel was chosen.
    pub(crate) fn is_unchosen_movie(&self, warning: &str) -> bool {
        warning.ends_with(super::images::NOT_CHOSEN)
    }

    /// How many frames must be read at once for all its threads to have work.
    pub(crate) fn frames_to_share(&self) -> usize {
        if self.stack.is_read_in_rows() { 1 } else { self.device.threads() }
    }

    /// Makes the frame at this index the next one to be read.
    pub fn seek(&mut self, frame: usize) {
        self.next_frame = frame.min(self.stack.count);
    }

    /// Reads the next frames into the start of `buffer`, as many as fit, and returns their number: 0 at the end.
    ///
    /// # Errors
    /// An error comes only once every good frame before it has been returned. So a recording that is cut short
    /// gives all its whole frames, and then [`Truncated`](crate::ErrorKind::Truncated) in place of the end.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let (len, frame_bytes, first) = (buffer.len(), self.layout.frame_bytes(), self.next_frame);
        ensure!(len >= frame_bytes, Mismatch, "a buffer of {len} bytes cannot hold a frame of {frame_bytes}");
        let read = match (len / frame_bytes).min(self.stack.count - first) {
            0 => self.stack.check_complete().map(|()| 0),
            count => match self.stack.read(
                first,
                self.sample_type,
                &mut buffer[..count * frame_bytes],
                self.device.workers(),
            ) {
                Ok(()) => Ok(count),
                Err((0, error)) => Err(error),
                Err((good, _)) => Ok(good),
            },
        };
        read.inspect(|count| self.next_frame += count).map_err(|error| error.context(self.path.display()))
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({}, {} frames, {:?})", self.path.display(), self.frame_count(), self.layout)
    }
}
