//! Arrays that Python lends to us, and those that we hand to it. Neither is copied.

use std::ops::Range;
use std::sync::Arc;

use beadvox::Stream;
use beadvox::tracking::{DeviceFramesView, FrameLayout, Frames, PixelFormat, Roi};
use beadvox::volume::{VolumeView, VolumeViewMut};
use bytemuck::Pod;
use numpy::{IntoPyArray, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::device::Chooser;
use crate::dlpack;
use crate::failure::{Failure, Outcome, ensure};

pub trait Element: Pod + numpy::Element {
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
    owner: Arc<Py<PyAny>>,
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
    pub fn on_host(array: Bound<PyUntypedArray>) -> Outcome<Self> {
        let element = array.dtype();
        ensure!(array.is_c_contiguous(), "the array is not contiguous");
        ensure!(element.is_native_byteorder() != Some(false), "the array has another byte order");
        // SAFETY: the pointer is that of a live array, and we hold the GIL.
        let raw = unsafe { &*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr()) };
        Ok(Self {
            address: raw.data as usize,
            shape: array.shape().into(),
            element: format!("{}{}", char::from(element.kind()), element.itemsize()),
            is_writable: raw.flags & numpy::npyffi::NPY_ARRAY_WRITEABLE != 0,
            stream: None,
            owner: Arc::new(array.into_any().unbind()),
        })
    }

    /// The capsule was made for the stream of `gpu`.
    #[staticmethod]
    fn on_gpu(capsule: Bound<PyCapsule>, gpu: &Chooser) -> Outcome<Self> {
        let dlpack::Tensor { address, shape, element } = dlpack::read(&capsule)?;
        let stream = Some(gpu.open(capsule.py())?.default_stream());
        Ok(Self {
            owner: Arc::new(capsule.into_any().unbind()),
            address,
            shape,
            element,
            is_writable: true,
            stream,
        })
    }
}

impl Array {
    /// A new array of NumPy's, whose values are not set. NumPy asks for large pages, which makes filling it much faster.
    pub fn empty<T: Element>(py: Python, shape: &[usize]) -> Outcome<Self> {
        Self::on_host(
            py.import("numpy")?.call_method1("empty", (shape, T::NAME))?.cast_into().map_err(PyErr::from)?,
        )
    }

    pub fn to_python(&self, py: Python) -> Py<PyAny> {
        self.owner.clone_ref(py)
    }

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

    /// # Safety
    /// Nothing else uses the array meanwhile, as holds for one from [`empty`](Self::empty) that Python has not been given.
    pub unsafe fn values_mut<T: Element>(&mut self) -> Outcome<&mut [T]> {
        ensure!(self.is_writable, "the array is read-only");
        match self.values::<T>()?.len() {
            0 => Ok(&mut []),
            // SAFETY: the owner keeps this many aligned values alive, and they are ours alone.
            len => Ok(unsafe { std::slice::from_raw_parts_mut(self.start()?, len) }),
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

/// Values of ours, which become a flat array of NumPy's.
pub struct NewArray<T>(pub Vec<T>);

impl<'py, T: Element> IntoPyObject<'py> for NewArray<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = std::convert::Infallible;

    fn into_pyobject(self, py: Python<'py>) -> Result<Self::Output, Self::Error> {
        Ok(self.0.into_pyarray(py).into_any())
    }
}
