//! Volumes in buffers of the crate `cust`.

use std::sync::Arc;

use ::cust::memory::{DeviceBuffer, DeviceCopy};

use super::array::voxel_bytes;
use super::{Array, Layout};
use crate::device::{Buffer, lent_by};
use crate::error::{ensure, error};
use crate::volume::{Volume, Voxel};
use crate::{Result, Stream};

impl<T: Voxel + DeviceCopy> Volume<T> {
    /// A volume that takes over `buffer`, in which x runs fastest, without a copy. Operations follow the work that
    /// is queued on the stream.
    ///
    /// It is not borrowed, because queued work goes on after a call has returned.
    /// [`into_cust`](Self::into_cust) gives it back.
    ///
    /// # Errors
    /// `Mismatch` if the length does not suit the shape, or the buffer is on another GPU. The buffer is then freed.
    pub fn from_cust(on: impl Into<Stream>, shape: [usize; 3], buffer: DeviceBuffer<T>) -> Result<Self> {
        let address = buffer.as_device_ptr().as_raw();
        let mut layout = Layout::packed_at(on.into(), address, voxel_bytes::<T>(), 1, shape)?;
        let (count, len) = (layout.voxel_count(), buffer.len());
        ensure!(len == count, Mismatch, "the shape {shape:?} has {count} voxels, but the buffer has {len}");
        let size_bytes = (len * size_of::<T>()) as u64;
        // SAFETY: `cust` frees the memory only when its buffer is dropped.
        let borrowed = unsafe { Buffer::borrow(&layout.stream, address, size_bytes, lent_by(buffer)) }?;
        layout.buffer = Some(Arc::new(borrowed));
        // SAFETY: the layout owns the buffer.
        Ok(Self::holding(unsafe { Array::from_layout(layout) }))
    }

    /// Waits for all work on a volume from [`from_cust`](Self::from_cust), and returns its buffer.
    ///
    /// # Errors
    /// `Mismatch` for any other volume. To get its voxels, copy it into one from `from_cust`.
    pub fn into_cust(self) -> Result<DeviceBuffer<T>> {
        let refusal = || error!(Mismatch, "the volume was not made from a buffer of cust");
        let buffer = self.voxels.into_layout().buffer.and_then(Arc::into_inner).ok_or_else(refusal)?;
        Ok(*buffer.into_lender()?.0.downcast().map_err(|_| refusal())?)
    }
}
