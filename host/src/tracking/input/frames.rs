//! Borrowed frames, on the host or on a device.

use std::fmt;

use crate::device::Buffer;
use crate::error::{ensure, error};
use crate::tracking::{FrameLayout, Pixel};
use crate::{Device, Result, Stream};

/// Any number of frames, one after the other. Pixels in a [`PinnedBuffer`](crate::PinnedBuffer) reach a GPU
/// with no copy on the host.
///
/// ```
/// use beadvox::tracking::{FrameLayout, Frames, PixelFormat};
///
/// let layout = FrameLayout::new(PixelFormat::Mono12p, 2, 1)?;
/// assert_eq!(Frames::from_bytes(layout, &[0x12, 0x34, 0x56])?.values(0)?, [0x412 as f32, 0x563 as f32]);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Frames<'a> {
    layout: FrameLayout,
    count: usize,
    pub(crate) memory: Memory<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Memory<'a> {
    Host(&'a [u8]),
    Device(&'a DeviceFrames),
}

impl<'a> Memory<'a> {
    pub fn host_bytes(self) -> Result<&'a [u8]> {
        match self {
            Self::Host(bytes) => Ok(bytes),
            Self::Device(frames) => {
                Err(error!(Mismatch, "the frames are on {}, but are needed on the host", frames.device))
            }
        }
    }
}

impl<'a> Frames<'a> {
    /// Frames with no padding. The length of `pixels` gives their number.
    pub fn new<P: Pixel>(pixels: &'a [P], width: usize, height: usize) -> Result<Self> {
        let (layout, len) = (FrameLayout::new(P::FORMAT, width, height)?, pixels.len());
        let whole = len.is_multiple_of(width * height);
        ensure!(whole, Mismatch, "{len} pixels are not a whole number of images of {width}×{height}");
        Self::from_bytes(layout, bytemuck::cast_slice(pixels))
    }

    /// Frames in any layout. The padding of the very last row may be missing.
    pub fn from_bytes(layout: FrameLayout, bytes: &'a [u8]) -> Result<Self> {
        Ok(Self { layout, count: Self::count_in(layout, bytes.len())?, memory: Memory::Host(bytes) })
    }

    /// The number of frames in `len` bytes.
    pub(in crate::tracking) fn count_in(layout: FrameLayout, len: usize) -> Result<usize> {
        let frame_bytes = layout.frame_bytes();
        let missing_bytes = (frame_bytes - len % frame_bytes) % frame_bytes;
        let whole = missing_bytes <= layout.row_stride_bytes() - layout.row_bytes();
        ensure!(whole, Mismatch, "{len} bytes are not a whole number of frames of {frame_bytes} bytes");
        Ok(len.div_ceil(frame_bytes))
    }

    /// The layout of each frame.
    pub fn layout(&self) -> FrameLayout {
        self.layout
    }

    /// The number of frames.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no frames.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Some of the frames, which must be on the host.
    pub fn part(&self, frames: std::ops::Range<usize>) -> Result<Self> {
        let is_inside = frames.start <= frames.end && frames.end <= self.count;
        ensure!(is_inside, InvalidInput, "there are no frames {frames:?} among {}", self.count);
        let bytes = self.host_bytes()?;
        let [start, end] =
            [frames.start, frames.end].map(|frame| bytes.len().min(frame * self.layout.frame_bytes()));
        Self::from_bytes(self.layout, &bytes[start..end])
    }

    /// The pixel values of one frame on the host, row by row.
    pub fn values(&self, frame: usize) -> Result<Vec<f32>> {
        let layout = self.layout;
        let rows = self.bytes_of(frame)?.chunks(layout.row_stride_bytes());
        let (width, height) = (layout.width(), layout.height());
        let mut values = bytemuck::try_zeroed_vec(width * height)
            .map_err(|()| error!(OutOfMemory, "no memory for the values of a frame of {width}×{height}"))?;
        for (values, row) in values.chunks_mut(layout.width()).zip(rows) {
            layout.format().convert(row, 0, values);
        }
        Ok(values)
    }

    /// The bytes on the host, from one frame on.
    pub(crate) fn bytes_of(&self, frame: usize) -> Result<&'a [u8]> {
        ensure!(frame < self.count, InvalidInput, "there is no frame {frame} among {}", self.count);
        Ok(&self.host_bytes()?[frame * self.layout.frame_bytes()..])
    }

    pub(crate) fn host_bytes(&self) -> Result<&'a [u8]> {
        self.memory.host_bytes()
    }
}

impl fmt::Debug for Frames<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frames")
            .field("layout", &self.layout)
            .field("len", &self.count)
            .finish_non_exhaustive()
    }
}

/// Frames kept in a GPU's memory, to be tracked more than once.
pub struct DeviceFrames {
    pub(in crate::tracking) layout: FrameLayout,
    pub(in crate::tracking) count: usize,
    pub(crate) device: Device,
    pub(in crate::tracking) storage: Storage,
}

pub(in crate::tracking) enum Storage {
    /// In whole words.
    Own(Buffer),
    /// The host program's, which work on `writer` may have changed since the last call.
    Foreign { writer: Stream, address: u64, size_bytes: usize },
}

impl DeviceFrames {
    /// Copies `frames` to the GPU `device`.
    pub fn upload(device: &Device, frames: &Frames) -> Result<Self> {
        ensure!(
            device.is_gpu(),
            Unsupported,
            "the CPU tracks frames where they are; only a GPU needs an upload"
        );
        let (bytes, stream) = (frames.host_bytes()?, device.default_stream());
        let buffer = Buffer::new(device, bytes.len().next_multiple_of(4) as u64)?;
        buffer.zero(&stream)?;
        buffer.write(&stream, bytes)?;
        Ok(Self {
            layout: frames.layout,
            count: frames.count,
            device: device.clone(),
            storage: Storage::Own(buffer),
        })
    }

    /// The device pointer to the first frame, for reading. The upload is complete.
    pub fn as_ptr(&self) -> *const u8 {
        match &self.storage {
            Storage::Own(buffer) => buffer.address() as *const u8,
            Storage::Foreign { address, .. } => *address as *const u8,
        }
    }

    /// The frames, for a tracker on the same GPU.
    pub fn frames(&self) -> Frames<'_> {
        Frames { layout: self.layout, count: self.count, memory: Memory::Device(self) }
    }
}

impl fmt::Debug for DeviceFrames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} on {}", self.frames(), self.device)
    }
}
