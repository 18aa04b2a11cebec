//! Volumes in memory that someone else allocated, and their voxels as others see them.

use beadvox_gpu::{StackMut, StackRef, VolumeMut, VolumeRef};

use super::array::{host_layout, voxel_bytes};
use super::{Array, Layout};
use crate::error::ensure;
use crate::volume::{Access, Stack, Volume, VolumeView, VolumeViewMut, Voxel, Writable};
use crate::{Result, Stream};

impl<T: Voxel, A: Access> Volume<T, A> {
    /// The voxels, if they are on the CPU with no gaps between rows. An owned CPU volume always is.
    pub fn as_slice(&self) -> Option<&[T]> {
        // SAFETY: the voxels are packed host memory, which the borrow keeps alive and unchanged.
        (self.is_host_slice()).then(|| unsafe {
            std::slice::from_raw_parts(self.voxels.address as *const T, self.voxel_count())
        })
    }

    fn is_host_slice(&self) -> bool {
        !self.device().is_gpu() && self.voxels.is_packed()
    }

    /// The address of the first voxel, for foreign work that reads the volume on its [stream](Self::stream).
    ///
    /// Ask again for each piece of work: the call orders it after earlier writes on other streams.
    pub fn as_ptr(&self) -> Result<*const T> {
        self.voxels.acquire_for_reading(self.stream())?;
        Ok(self.voxels.address as *const T)
    }

    /// The volume as an argument of the next [launch](crate::KernelLaunch) of your own kernel on `stream`.
    ///
    /// Ask again for each launch: the call orders it after earlier work on other streams, and makes the volume
    /// wait for it before it is freed.
    pub fn kernel_view(&self, stream: &Stream) -> Result<VolumeRef<T>> {
        self.voxels.acquire_for_reading(stream)?;
        Ok(VolumeRef::new(self.voxels.rows(), self.voxels.lengths()))
    }
}

impl<T: Voxel, A: Writable> Volume<T, A> {
    /// The writable form of [`as_slice`](Self::as_slice).
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        // SAFETY: the voxels are packed host memory, of which the borrow gives sole use.
        (self.is_host_slice()).then(|| unsafe {
            std::slice::from_raw_parts_mut(self.voxels.address as *mut T, self.voxel_count())
        })
    }

    /// The writable form of [`as_ptr`](Self::as_ptr).
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        self.voxels.acquire_for_writing(self.stream())?;
        Ok(self.voxels.address as *mut T)
    }

    /// The writable form of [`kernel_view`](Self::kernel_view).
    pub fn kernel_view_mut(&mut self, stream: &Stream) -> Result<VolumeMut<T>> {
        self.voxels.acquire_for_writing(stream)?;
        Ok(VolumeMut::new(self.voxels.rows(), self.voxels.lengths()))
    }
}

impl<T: Voxel> Stack<T> {
    fn lengths(&self) -> [u64; 4] {
        let [depth, height, width] = self.shape();
        [self.layers(), depth, height, width].map(|length| length as u64)
    }

    /// The stack as an argument of the next launch on `stream`. See [`Volume::kernel_view`].
    pub fn kernel_view(&self, stream: &Stream) -> Result<StackRef<T>> {
        self.voxels.acquire_for_reading(stream)?;
        Ok(StackRef::new(self.voxels.rows(), self.lengths()))
    }

    /// The writable form of [`kernel_view`](Self::kernel_view).
    pub fn kernel_view_mut(&mut self, stream: &Stream) -> Result<StackMut<T>> {
        self.voxels.acquire_for_writing(stream)?;
        Ok(StackMut::new(self.voxels.rows(), self.lengths()))
    }
}

fn foreign_layout<T>(on: Stream, start: *const T, shape: [usize; 3], pitches: [usize; 2]) -> Result<Layout> {
    let [slice_bytes, row_bytes] = pitches.map(|pitch| pitch as u64);
    let layout = Layout::packed_at(on, start as u64, voxel_bytes::<T>(), 1, shape)?;
    let alignment = align_of::<T>();
    ensure!(
        !start.is_null() && (start.addr() | pitches[0] | pitches[1]).is_multiple_of(alignment),
        InvalidInput,
        "the pointer {start:p} is null, or it or the pitches {pitches:?} are not multiples of {alignment}"
    );
    ensure!(
        row_bytes >= layout.row_bytes()
            && slice_bytes >= row_bytes.saturating_mul(shape[1] as u64)
            && slice_bytes.saturating_mul(shape[0] as u64) <= isize::MAX as u64,
        Mismatch,
        "slice and row pitches of {pitches:?} bytes do not suit the shape {shape:?}"
    );
    Ok(layout.with_pitches(row_bytes, slice_bytes))
}

impl<'a, T: Voxel> VolumeView<'a, T> {
    /// A volume on the CPU that borrows `values`, in which x runs fastest.
    pub fn from_slice(shape: [usize; 3], values: &'a [T]) -> Result<Self> {
        // SAFETY: the slice is borrowed for as long.
        Ok(Self::holding(unsafe { Array::from_layout(host_layout(shape, values.as_ptr(), values.len())?) }))
    }

    /// Borrows memory of the device that someone else allocated. The pitches are those of slices and rows.
    ///
    /// # Safety
    /// `start` leads to initialised voxels in that layout. They stay allocated and unchanged for `'a`, and
    /// until every stream that was given work on them has finished it.
    pub unsafe fn from_raw_parts(
        on: impl Into<Stream>,
        start: *const T,
        shape: [usize; 3],
        pitches_bytes: [usize; 2],
    ) -> Result<Self> {
        // SAFETY: the caller lends the voxels for `'a`, on these terms.
        Ok(Self::holding(unsafe {
            Array::from_layout(foreign_layout(on.into(), start, shape, pitches_bytes)?)
        }))
    }
}

impl<'a, T: Voxel> VolumeViewMut<'a, T> {
    /// The writable form of [`VolumeView::from_slice`].
    pub fn from_mut_slice(shape: [usize; 3], values: &'a mut [T]) -> Result<Self> {
        // SAFETY: the slice is borrowed mutably for as long.
        Ok(Self::holding(unsafe {
            Array::from_layout(host_layout(shape, values.as_mut_ptr(), values.len())?)
        }))
    }

    /// The writable form of [`VolumeView::from_raw_parts`].
    ///
    /// # Safety
    /// As there, and nothing else reads the voxels meanwhile. Work on them is not ordered across streams.
    pub unsafe fn from_raw_parts_mut(
        on: impl Into<Stream>,
        start: *mut T,
        shape: [usize; 3],
        pitches_bytes: [usize; 2],
    ) -> Result<Self> {
        // SAFETY: the caller lends the voxels for `'a`, on these terms.
        Ok(Self::holding(unsafe {
            Array::from_layout(foreign_layout(on.into(), start, shape, pitches_bytes)?)
        }))
    }
}
