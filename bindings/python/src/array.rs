//! Arrays that Python lends to us, and those that we hand to it. Neither is copied.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use beadvox::Stream;
use beadvox::tracking::{DeviceFramesView, FrameLayout, Frames, PixelFormat, Roi};
use beadvox::volume::{VolumeView, VolumeViewMut};
use bytemuck::Pod;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::device::Device;
use crate::dlpack;
use crate::failure::{Failure, Outcome, ensure};

pub trait Element: Pod + Send + Sync {
    /// As NumPy writes it without the byte order.
    const NAME: &str;
}

macro_rules! elements {
    ($($type:ty = $name:literal),+) => {$(
        impl Element for $type {
            const NAME: &str = $name;
        }
    )+};
}

elements!(
    u8 = "u1",
    i8 = "i1",
    u16 = "u2",
    i16 = "i2",
    u32 = "u4",
    i32 = "i4",
    u64 = "u8",
    f32 = "f4",
    f64 = "f8"
);

/// A borrowed array in C order, on the host or on a GPU. As with NumPy's own functions, the caller must not change it
/// from another thread during a call.
#[pyclass(frozen)]
#[derive(Clone)]
pub struct Array {
    /// Keeps the memory allocated.
    _owner: Arc<Py<PyAny>>,
    address: usize,
    pub shape: Vec<usize>,
    pub element: String,
    is_writable: bool,
    /// On a GPU, the stream that waits for the array's writers.
    stream: Option<Stream>,
}

#[pymethods]
impl Array {
    #[staticmethod]
    fn on_host(array: Bound<PyAny>) -> Outcome<Self> {
        let interface = array.getattr("__array_interface__")?;
        ensure!(interface.get_item("strides")?.is_none(), "the array is not contiguous");
        let (address, is_read_only): (usize, bool) = interface.get_item("data")?.extract()?;
        let type_text: String = interface.get_item("typestr")?.extract()?;
        Ok(Self {
            address,
            shape: interface.get_item("shape")?.extract()?,
            element: type_text.trim_start_matches(['<', '|']).into(),
            is_writable: !is_read_only,
            stream: None,
            _owner: Arc::new(array.unbind()),
        })
    }

    /// The capsule was made for the stream of `device`.
    #[staticmethod]
    fn on_gpu(capsule: Bound<PyCapsule>, device: &Device) -> Outcome<Self> {
        let dlpack::Tensor { address, shape, element } = dlpack::read(&capsule)?;
        let stream = Some(device.0.default_stream());
        Ok(Self {
            _owner: Arc::new(capsule.into_any().unbind()),
            address,
            shape,
            element,
            is_writable: true,
            stream,
        })
    }
}

impl Array {
    pub fn is_on_gpu(&self) -> bool {
        self.stream.is_some()
    }

    fn start<T: Element>(&self) -> Outcome<*mut T> {
        ensure!(self.element == T::NAME, "the array has the type {}, and not {}", self.element, T::NAME);
        let start = self.address as *mut T;
        ensure!(start.is_aligned(), "the array is not aligned");
        Ok(start)
    }

    pub fn values<T: Element>(&self) -> Outcome<&[T]> {
        ensure!(!self.is_on_gpu(), "the array is on a GPU, but is needed on the host");
        match self.shape.iter().product() {
            0 => Ok(&[]),
            // SAFETY: the owner keeps this many aligned values alive, one after the other.
            len => Ok(unsafe { std::slice::from_raw_parts(self.start()?, len) }),
        }
    }

    /// Each row is a ROI's left, top and bead.
    pub fn rois(&self) -> Outcome<Vec<Roi>> {
        let rows = self.values::<i32>()?.as_chunks().0;
        Ok(rows.iter().map(|&[left, top, bead]| Roi::new(left, top).with_bead(bead as u32)).collect())
    }

    pub fn three_axes(&self) -> Outcome<[usize; 3]> {
        self.shape[..].try_into().map_err(|_| Failure::of_input("the array must have three axes"))
    }

    pub fn layout(&self) -> Outcome<FrameLayout> {
        let [_, height, width] = self.three_axes()?;
        Ok(FrameLayout::new(pixel_format(&self.element)?, width, height)?)
    }

    /// The bytes of frames on the host.
    pub fn frame_bytes(&self) -> Outcome<&[u8]> {
        Ok(match self.layout()?.format() {
            PixelFormat::U16 => bytemuck::cast_slice(self.values::<u16>()?),
            PixelFormat::F32 => bytemuck::cast_slice(self.values::<f32>()?),
            _ => self.values()?,
        })
    }

    pub fn with_frames<T>(&self, work: impl FnOnce(&Frames) -> Outcome<T>) -> Outcome<T> {
        self.with_some_frames(0..self.three_axes()?[0], work)
    }

    pub fn with_some_frames<T>(
        &self,
        frames: Range<usize>,
        work: impl FnOnce(&Frames) -> Outcome<T>,
    ) -> Outcome<T> {
        let layout = self.layout()?;
        assert!(frames.end <= self.shape[0]);
        let bytes = frames.start * layout.frame_bytes()..frames.end * layout.frame_bytes();
        let Some(stream) = &self.stream else {
            return work(&Frames::from_bytes(layout, &self.frame_bytes()?[bytes])?);
        };
        let start = (self.address + bytes.start) as *const u8;
        // SAFETY: these bytes lie in the array, which its owner keeps, and whose writers the stream waits for.
        work(&unsafe { DeviceFramesView::from_raw_parts(stream, layout, start, bytes.len()) }?.frames())
    }

    /// Where a volume in this array is worked on, and its pitches.
    fn placement<T>(&self, host: &beadvox::Device) -> Outcome<(Stream, [usize; 2])> {
        let [_, height, width] = self.three_axes()?;
        let stream = self.stream.clone().unwrap_or_else(|| host.default_stream());
        Ok((stream, [height * width * size_of::<T>(), width * size_of::<T>()]))
    }

    /// `host` is the CPU, for an array that is there.
    ///
    /// # Safety
    /// The array lives until the stream has finished all work on the view.
    pub unsafe fn volume<T: Element>(&self, host: &beadvox::Device) -> Outcome<VolumeView<'_, T>> {
        let (stream, pitches) = self.placement::<T>(host)?;
        // SAFETY: the owner keeps the voxels, in this layout.
        Ok(unsafe { VolumeView::from_raw_parts(stream, self.start()?, self.three_axes()?, pitches) }?)
    }

    /// # Safety
    /// As for [`volume`](Self::volume), and nothing else uses the array meanwhile.
    pub unsafe fn volume_mut(&self, host: &beadvox::Device) -> Outcome<VolumeViewMut<'_, f32>> {
        ensure!(self.is_writable, "the array is read-only");
        let (stream, pitches) = self.placement::<f32>(host)?;
        // SAFETY: the owner keeps the voxels, in this layout, and they are ours alone.
        Ok(unsafe { VolumeViewMut::from_raw_parts_mut(stream, self.start()?, self.three_axes()?, pitches) }?)
    }
}

pub fn pixel_format(element: &str) -> Outcome<PixelFormat> {
    match element {
        u8::NAME => Ok(PixelFormat::U8),
        u16::NAME => Ok(PixelFormat::U16),
        f32::NAME => Ok(PixelFormat::F32),
        _ => Err(Failure::of_input(format!("pixels are uint8, uint16 or float32, and not {element}"))),
    }
}

/// Values of ours, which `numpy.asarray` takes as a flat array and keeps alive.
#[pyclass(frozen)]
pub struct NewArray {
    _values: Box<dyn Any + Send + Sync>,
    address: usize,
    len: usize,
    element: &'static str,
}

impl<T: Element> From<Vec<T>> for NewArray {
    fn from(mut values: Vec<T>) -> Self {
        Self {
            address: values.as_mut_ptr() as usize,
            len: values.len(),
            element: T::NAME,
            _values: Box::new(values),
        }
    }
}

#[pymethods]
impl NewArray {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("data", (self.address, false))?;
        interface.set_item("shape", (self.len,))?;
        interface.set_item("typestr", format!("<{}", self.element))?;
        Ok(interface)
    }
}
