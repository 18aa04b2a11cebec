//! A kernel that computes each voxel of a volume from its index.

use bytemuck::Pod;

use super::layout::{Memory, Pitched, ReadOnly, Walk, item_index};
use crate::Thread;

/// The value of a voxel, from its index and from volumes other than the target.
pub trait VoxelFunction: Copy + Sync {
    type Value: Pod;

    /// The index is (slice, y, x), where slices count on through the layers of a stack.
    ///
    /// # Safety
    /// The index lies in the target that the function was made for, and its sources are live and not being written.
    unsafe fn at(&self, memory: impl Memory, index: [u32; 3]) -> Self::Value;
}

/// The walk is over single voxels, one for each thread.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GenerateParams<F> {
    pub walk: Walk,
    pub target: Pitched,
    pub function: F,
}

#[inline(always)]
pub(super) unsafe fn generate<F: VoxelFunction>(thread: impl Thread, params: &GenerateParams<F>) {
    let run = params.walk.run(item_index(thread, 0, 1));
    if run.len > 0 {
        // SAFETY: the voxel lies in the target and belongs to this thread, and the sources are other volumes.
        unsafe {
            let value = params.function.at(ReadOnly(thread), [run.slice as u32, run.y as u32, run.x as u32]);
            thread.store_global(params.target.at(run, size_of::<F::Value>()), value);
        }
    }
}

/// The address of a voxel of `f32`.
#[inline(always)]
pub fn address_of(volume: Pitched, [slice, y, x]: [u32; 3]) -> u64 {
    volume.row(slice.into(), y.into()) + 4 * u64::from(x)
}
