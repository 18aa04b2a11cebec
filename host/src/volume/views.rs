//! Volumes that borrow their voxels: from another volume, a slice, or a foreign pointer.

use beadvox_gpu::{VolumeMut, VolumeRef};

use super::array::{host_region, voxel_bytes};
use super::region::Region;
use super::{Access, Volume, VolumeView, VolumeViewMut, Voxel, Writable};
use crate::error::ensure;
use crate::{Result, Stream};

impl<T: Voxel, A: Access> Volume<T, A> {
    /// The whole volume, without a copy.
    pub fn view(&self) -> VolumeView<'_, T> {
        Volume::from_region(self.region.clone())
    }

    /// The box of `shape` whose first voxel is `start`, without a copy.
    pub fn view_box(&self, start: [usize; 3], shape: [usize; 3]) -> Result<VolumeView<'_, T>> {
        self.region.part(start, shape).map(Volume::from_region)
    }

    /// The image at depth `z`, without a copy.
    pub fn view_slice(&self, z: usize) -> Result<VolumeView<'_, T>> {
        self.view_box([z, 0, 0], [1, self.shape()[1], self.shape()[2]])
    }

    /// The address of the first voxel, for foreign work that reads the volume on its [stream](Self::stream).
    ///
    /// Ask again for each piece of work: the call orders it after earlier writes on other streams.
    pub fn as_ptr(&self) -> Result<*const T> {
        self.region.acquire_for_reading(self.stream())?;
        Ok(self.region.address as *const T)
    }

    /// The volume as an argument of the next [launch](crate::KernelLaunch) of your own kernel on `stream`.
    ///
    /// Ask again for each launch: the call orders it after earlier work on other streams, and makes the volume
    /// wait for it before it is freed.
    pub fn kernel_view(&self, stream: &Stream) -> Result<VolumeRef<T>> {
        self.region.acquire_for_reading(stream)?;
        Ok(VolumeRef::new(self.region.rows(), self.region.lengths()))
    }
}

impl<T: Voxel, A: Writable> Volume<T, A> {
    /// The writable form of [`view`](Self::view).
    pub fn view_mut(&mut self) -> VolumeViewMut<'_, T> {
        Volume::from_region(self.region.clone())
    }

    /// The writable form of [`view_box`](Self::view_box).
    pub fn view_box_mut(&mut self, start: [usize; 3], shape: [usize; 3]) -> Result<VolumeViewMut<'_, T>> {
        self.region.part(start, shape).map(Volume::from_region)
    }

    /// The writable form of [`view_slice`](Self::view_slice).
    pub fn view_slice_mut(&mut self, z: usize) -> Result<VolumeViewMut<'_, T>> {
        self.view_box_mut([z, 0, 0], [1, self.shape()[1], self.shape()[2]])
    }

    /// The writable form of [`as_ptr`](Self::as_ptr).
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        self.region.acquire_for_writing(self.stream())?;
        Ok(self.region.address as *mut T)
    }

    /// The writable form of [`kernel_view`](Self::kernel_view).
    pub fn kernel_view_mut(&mut self, stream: &Stream) -> Result<VolumeMut<T>> {
        self.region.acquire_for_writing(stream)?;
        Ok(VolumeMut::new(self.region.rows(), self.region.lengths()))
    }
}

fn foreign_region<T>(on: Stream, start: *const T, shape: [usize; 3], pitches: [usize; 2]) -> Result<Region> {
    let [slice_bytes, row_bytes] = pitches.map(|pitch| pitch as u64);
    let region = Region::packed_at(on, start as u64, voxel_bytes::<T>(), 1, shape)?;
    let alignment = align_of::<T>();
    ensure!(
        !start.is_null() && (start.addr() | pitches[0] | pitches[1]).is_multiple_of(alignment),
        InvalidInput,
        "the pointer {start:p} is null, or it or the pitches {pitches:?} are not multiples of {alignment}"
    );
    ensure!(
        row_bytes >= region.row_bytes()
            && slice_bytes >= row_bytes.saturating_mul(shape[1] as u64)
            && slice_bytes.saturating_mul(shape[0] as u64) <= isize::MAX as u64,
        Mismatch,
        "slice and row pitches of {pitches:?} bytes do not suit the shape {shape:?}"
    );
    Ok(region.with_pitches(row_bytes, slice_bytes))
}

impl<'a, T: Voxel> VolumeView<'a, T> {
    /// A volume on the CPU that borrows `values`, in which x runs fastest.
    pub fn from_slice(shape: [usize; 3], values: &'a [T]) -> Result<Self> {
        host_region(shape, values.as_ptr(), values.len()).map(Self::from_region)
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
        foreign_region(on.into(), start, shape, pitches_bytes).map(Self::from_region)
    }
}

impl<'a, T: Voxel> VolumeViewMut<'a, T> {
    /// The writable form of [`VolumeView::from_slice`].
    pub fn from_mut_slice(shape: [usize; 3], values: &'a mut [T]) -> Result<Self> {
        host_region(shape, values.as_mut_ptr(), values.len()).map(Self::from_region)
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
        foreign_region(on.into(), start, shape, pitches_bytes).map(Self::from_region)
    }
}
