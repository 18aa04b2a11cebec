//! Computes each voxel of a volume from its index.

use beadvox_gpu::Kernel;
use beadvox_gpu::volume::generate::{GenerateParams, VoxelFunction, address_of};
use beadvox_gpu::volume::layout::{HostMemory, Walk};
use beadvox_gpu::volume::mask::{
    DrawSphere, FindSeeds, Seeds, SoftenDistances, Softened, Sphere, Spread, SpreadDistances,
};
use beadvox_gpu::volume::resize::{AverageBlocks, BlockMean, ResizeSpectrum, ResizedSpectrum};

use super::tuning::CPU_RUN;
use super::{covering, for_each_run, host_slice, host_slice_mut};
use crate::Result;
use crate::volume::region::Region;

/// A function with its kernel and its CPU code.
pub trait Generator: VoxelFunction {
    type Kernel: Kernel<Params = GenerateParams<Self>>;

    /// Fills at most [`CPU_RUN`] voxels of a row, from `first` on.
    ///
    /// # Safety
    /// They lie in the target, and the sources are live host memory that is not being written.
    #[inline(always)]
    unsafe fn fill(&self, [slice, y, left]: [u32; 3], values: &mut [Self::Value]) {
        // A local copy, which the compiler knows apart from the values.
        let function = *self;
        for (step, value) in values.iter_mut().enumerate() {
            // SAFETY: the voxel is one of those that the caller vouches for.
            *value = unsafe { function.at(HostMemory, [slice, y, left + step as u32]) };
        }
    }
}

/// Fills `target` on its stream.
///
/// # Safety
/// The function was made for the target's shape and type, and reads only the `sources`, which are apart from it.
pub unsafe fn generate<F: Generator>(function: F, sources: &[&Region], target: &Region) -> Result<()> {
    let (stream, rows) = (&target.stream, target.rows());
    sources.iter().try_for_each(|source| source.acquire_for_reading(stream))?;
    target.acquire_for_writing(stream)?;
    if stream.device().is_gpu() {
        let walk = Walk::new(target.lengths(), 1);
        // SAFETY: all regions are acquired, and each voxel has a thread.
        return unsafe {
            stream.launch::<F::Kernel>(covering(&walk, 1), &GenerateParams { walk, target: rows, function })
        };
    }
    for_each_run(
        stream.device(),
        &Walk::new(target.lengths(), CPU_RUN as u64),
        || (),
        #[inline(always)]
        |(), run| {
            // SAFETY: the run lies in the target and belongs to this task, and the sources are on the CPU too.
            unsafe {
                let values = host_slice_mut(rows.at(run, size_of::<F::Value>()), run.len as usize);
                function.fill([run.slice as u32, run.y as u32, run.x as u32], values);
            }
        },
    );
    Ok(())
}

impl Generator for ResizedSpectrum {
    type Kernel = ResizeSpectrum;
}

impl Generator for Sphere {
    type Kernel = DrawSphere;
}

impl Generator for Seeds {
    type Kernel = FindSeeds;
}

impl Generator for Softened {
    type Kernel = SoftenDistances;
}

impl Generator for BlockMean {
    type Kernel = AverageBlocks;

    /// Goes through the source row by row.
    #[inline(always)]
    unsafe fn fill(&self, first: [u32; 3], values: &mut [f32]) {
        let ([front, top, left], [depth, height, width]) = (self.corner(first), self.block);
        let mut sums = [0f64; CPU_RUN];
        for z in front..front + depth {
            for y in top..top + height {
                // SAFETY: the blocks of these voxels lie in the source.
                let row = unsafe {
                    host_slice::<f32>(address_of(self.source, [z, y, left]), values.len() * width as usize)
                };
                for (sum, block) in sums.iter_mut().zip(row.chunks_exact(width as usize)) {
                    *sum = block.iter().fold(*sum, |sum, &value| sum + f64::from(value));
                }
            }
        }
        values.iter_mut().zip(sums).for_each(|(value, sum)| *value = self.mean(sum));
    }
}

impl Generator for Spread {
    type Kernel = SpreadDistances;

    /// Takes one offset at a time for the whole run, which vectorises.
    #[inline(always)]
    unsafe fn fill(&self, first @ [slice, y, left]: [u32; 3], values: &mut [f32]) {
        let (own, count) = (address_of(self.source, first), values.len());
        let [before_first, after_first] = self.room(first);
        let [before_last, _] = self.room([slice, y, left + count as u32 - 1]);
        let lower = |values: &mut [f32], address: u64, offset: u32| {
            // SAFETY: each call below takes only those voxels that have a neighbour at its offset.
            let others = unsafe { host_slice::<f32>(address, values.len()) };
            let added = self.squared_distance(offset);
            for (value, other) in values.iter_mut().zip(others) {
                *value = if other + added < *value { other + added } else { *value };
            }
        };
        values.fill(f32::INFINITY);
        // Only along x do the voxels of a run differ in their room.
        let is_along_x = self.axis == 2;
        for offset in 0..=before_last {
            let skipped = offset.saturating_sub(before_first) as usize;
            lower(
                &mut values[skipped..],
                own + 4 * skipped as u64 - u64::from(offset) * self.pitch_bytes,
                offset,
            );
        }
        for offset in 1..=after_first {
            let taken = if is_along_x {
                count.min((self.length.value as u32 - left - offset) as usize)
            } else {
                count
            };
            lower(&mut values[..taken], own + u64::from(offset) * self.pitch_bytes, offset);
        }
    }
}
