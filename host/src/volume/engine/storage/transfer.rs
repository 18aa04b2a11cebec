//! Copies between the host and a device, and between volumes.

use super::{Array, Layout, Source, Target};
use crate::driver::{Place, Transfer};
use crate::error::{ensure, error};
use crate::volume::engine::acquire_alike;
use crate::volume::engine::remap::copy_within_device;
use crate::volume::{Access, Volume, Voxel, Writable};
use crate::{Pending, PinnedBuffer, Result, Stream};

fn transfer(like: &Layout, from: Place, to: Place) -> Transfer {
    let (rows, slices) = (like.shape[1] as u64, like.slice_count() as u64);
    Transfer { from, to, row_bytes: like.row_bytes(), rows, slices }
}

/// The `len` values at `start`, laid out like a packed `layout`.
fn packed_host_place<T>(layout: &Layout, start: *const T, len: usize) -> Result<Place> {
    let (count, row_bytes) = (layout.voxel_count(), layout.row_bytes());
    ensure!(len == count, Mismatch, "cannot copy between {count} voxels and a buffer of {len}");
    Ok(Place::host(start).pitched(row_bytes, row_bytes * layout.shape[1] as u64))
}

fn upload_of<T>(layout: &Layout, start: *const T, len: usize) -> Result<Transfer> {
    layout.acquire_for_writing(&layout.stream)?;
    Ok(transfer(layout, packed_host_place(layout, start, len)?, layout.place()))
}

fn fetch_of<T>(layout: &Layout, start: *mut T, len: usize) -> Result<Transfer> {
    layout.acquire_for_reading(&layout.stream)?;
    Ok(transfer(layout, layout.place(), packed_host_place(layout, start, len)?))
}

impl<T: Voxel, A: Access> Array<T, A> {
    /// The voxels of all layers. It waits for them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let count = self.voxel_count();
        let mut values = bytemuck::allocation::try_zeroed_vec(count)
            .map_err(|()| error!(OutOfMemory, "cannot allocate host memory for {count} voxels"))?;
        // SAFETY: the vector is new, and as long as the array.
        unsafe { self.stream.copy_and_wait(fetch_of(self, values.as_mut_ptr(), count)?) }?;
        Ok(values)
    }
}

/// Copies between arrays of one shape, on any two devices. It waits if these differ.
pub fn copy<T: Voxel>(source: Source<T>, target: Target<T>) -> Result<()> {
    copy_layouts(&source, &target)
}

/// The two have one size of voxel, and do not overlap.
pub(in crate::volume::engine) fn copy_layouts(source: &Layout, target: &Layout) -> Result<()> {
    target.check_same_shape(source)?;
    if source.device() == target.device() {
        if !(target.device().is_gpu() && source.is_packed() && target.is_packed()) {
            return copy_within_device(source, target);
        }
        acquire_alike(&[source], &[target])?;
        // SAFETY: the layouts have one shape and wait for the stream, and a target never overlaps a source.
        return unsafe { target.stream.copy(transfer(source, source.place(), target.place())) };
    }
    if source.device().is_gpu() && target.device().is_gpu() {
        let host = crate::Device::cpu().default_stream();
        let staged = Layout::zeros(host, source.voxel_bytes, source.layers, source.shape, true)?;
        return copy_layouts(source, &staged).and_then(|()| copy_layouts(&staged, target));
    }
    source.acquire_for_reading(&source.stream)?;
    target.acquire_for_writing(&target.stream)?;
    let stream = if source.device().is_gpu() { &source.stream } else { &target.stream };
    // SAFETY: the layouts are live and have one shape, and a target never overlaps a source.
    unsafe { stream.copy_and_wait(transfer(source, source.place(), target.place())) }
}

impl<T: Voxel, A: Access> Volume<T, A> {
    /// A copy on any device or stream, with the same spacing and origin.
    pub fn to_device(&self, on: impl Into<Stream>) -> Result<Volume<T>> {
        let mut copied = Volume::zeros(on, self.shape())?;
        copied.copy_from(self)?;
        Ok(copied)
    }

    /// The voxels in a new vector. It waits for them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.voxels.to_vec()
    }

    /// Copies the voxels into `values`, and waits for them.
    pub fn read_into(&self, values: &mut [T]) -> Result<()> {
        // SAFETY: the lengths agree, and the borrows keep both sides alive and apart.
        unsafe { self.stream().copy_and_wait(fetch_of(&self.voxels, values.as_mut_ptr(), values.len())?) }
    }

    /// Queues a copy of the voxels into `buffer`, and returns at once.
    pub fn start_fetch(&self, buffer: PinnedBuffer<T>) -> Result<Pending<PinnedBuffer<T>>> {
        Pending::start(self.stream(), buffer, |buffer| {
            // SAFETY: the lengths agree, and both sides wait for the stream before they are used or freed.
            unsafe { self.stream().copy(fetch_of(&self.voxels, buffer.start(), buffer.len())?) }
        })
    }
}

impl<T: Voxel, A: Writable> Volume<T, A> {
    /// Copies the voxels and the placement of a volume of the same shape, on any device.
    ///
    /// Between two devices it waits for the copy.
    pub fn copy_from(&mut self, source: &Volume<T, impl Access>) -> Result<()> {
        copy(source.voxels.source(), self.voxels.target())?;
        self.voxels.set_placement(source.voxels.placement);
        Ok(())
    }

    /// Copies `values` into the volume, and waits.
    pub fn write_from(&mut self, values: &[T]) -> Result<()> {
        // SAFETY: the lengths agree, and the borrows keep both sides alive and apart.
        unsafe { self.stream().copy_and_wait(upload_of(&self.voxels, values.as_ptr(), values.len())?) }
    }

    /// Queues a copy of `buffer` into the volume, and returns at once.
    pub fn start_upload(&mut self, buffer: PinnedBuffer<T>) -> Result<Pending<PinnedBuffer<T>>> {
        Pending::start(self.stream(), buffer, |buffer| {
            // SAFETY: the lengths agree, and both sides wait for the stream before they are used or freed.
            unsafe { self.stream().copy(upload_of(&self.voxels, buffer.start(), buffer.len())?) }
        })
    }
}
