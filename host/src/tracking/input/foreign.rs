//! Frames in GPU memory that the host program owns.

use std::fmt;
use std::marker::PhantomData;

use crate::tracking::frames::{DeviceFrames, Storage};
use crate::tracking::{FrameLayout, Frames};
use crate::{Result, Stream};

/// Frames that a frame grabber, CuPy, PyTorch or your own kernel has put in a GPU's memory. They are tracked where
/// they are.
///
/// Each call of a tracker first waits, on the GPU, for the work that is queued on the view's stream. When it
/// returns, the memory may be written again. So one view serves a buffer that is filled over and over.
///
/// ```no_run
/// use beadvox::tracking::{DeviceFramesView, FrameLayout, PixelFormat, Roi, Settings, Tracker};
/// use beadvox::{Device, DeviceChoice, Stream};
///
/// # let (grabber_stream, pixels, pitch_bytes) = (std::ptr::null_mut(), std::ptr::null(), 2048);
/// let device = Device::open(DeviceChoice::Cuda(0))?;
/// let layout = FrameLayout::new(PixelFormat::U8, 2000, 1000)?.with_row_stride_bytes(pitch_bytes)?;
/// // SAFETY: the grabber keeps its stream and its buffer of ten frames until the program ends.
/// let view = unsafe {
///     let stream = Stream::from_raw(&device, grabber_stream)?;
///     DeviceFramesView::from_raw_parts(&stream, layout, pixels, 10 * layout.frame_bytes())?
/// };
/// let mut beads = Vec::new();
/// Tracker::new(&device, &Settings::new(64, 64))?.track_frames(&view.frames(), &[Roi::new(110, 60)], &mut beads)?;
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct DeviceFramesView<'a> {
    frames: DeviceFrames,
    memory: PhantomData<&'a [u8]>,
}

impl<'a> DeviceFramesView<'a> {
    /// The frames in `size_bytes` from the device pointer `start` on, which are written by work on the stream `on`.
    /// The layout holds their pitch. The padding of the very last row may be missing, and no alignment is needed.
    ///
    /// # Safety
    /// The memory stays allocated for `'a`. While a call is tracking it, nothing writes it but the work that was
    /// queued on the stream before that call.
    ///
    /// # Errors
    /// `InvalidInput` if the bytes do not lie in one allocation of a GPU. `Mismatch` if that is another GPU than
    /// the stream's, or they are not whole frames. `Unsupported` on the CPU.
    pub unsafe fn from_raw_parts(
        on: impl Into<Stream>,
        layout: FrameLayout,
        start: *const u8,
        size_bytes: usize,
    ) -> Result<Self> {
        let stream = on.into();
        let device = stream.device().clone();
        let count = Frames::count_in(layout, size_bytes)?;
        // An empty array of CuPy, PyTorch or `cust` has a null pointer.
        if size_bytes > 0 {
            device.driver().check_device_memory(start as u64, size_bytes as u64)?;
        }
        let storage = Storage::Foreign { writer: stream, address: start as u64, size_bytes };
        Ok(Self { frames: DeviceFrames { layout, count, device, storage }, memory: PhantomData })
    }

    /// The frames in a buffer of `cust`, which are written by work on the stream `on`.
    ///
    /// # Errors
    /// As for [`from_raw_parts`](Self::from_raw_parts), and `Mismatch` if the layout has another format than `P`.
    /// Bytes can hold any format.
    #[cfg(feature = "cust")]
    pub fn from_cust<P: crate::tracking::Pixel + cust::memory::DeviceCopy>(
        on: impl Into<Stream>,
        layout: FrameLayout,
        buffer: &'a cust::memory::DeviceBuffer<P>,
    ) -> Result<Self> {
        let format = layout.format();
        let suits = P::FORMAT == format || P::FORMAT == crate::tracking::PixelFormat::U8;
        crate::error::ensure!(suits, Mismatch, "the layout's pixels are {format:?}, not {:?}", P::FORMAT);
        let start = buffer.as_device_ptr().as_raw() as *const u8;
        // SAFETY: the borrow keeps the buffer allocated. Writing it takes `&mut` or an unsafe launch.
        unsafe { Self::from_raw_parts(on, layout, start, buffer.len() * size_of::<P>()) }
    }

    /// The frames, for a tracker on the same device.
    pub fn frames(&self) -> Frames<'_> {
        self.frames.frames()
    }
}

impl fmt::Debug for DeviceFramesView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.frames.fmt(f)
    }
}
