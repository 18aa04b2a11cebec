//! The means of blocks of voxels.

use beadvox_gpu::portable::drivers::channel::CPU_RUN;
use beadvox_gpu::volume::layout::Walk;
use beadvox_gpu::volume::neighbourhood::binning::BlockMean;

use crate::Result;
use crate::portable::gather;
use crate::volume::engine::{Source, Target, for_each_run, host_slice, host_slice_mut};
use crate::volume::{Border, Interpolation};

/// For each layer on its own.
///
/// # Panics
/// If the source lacks a block of the target.
pub fn block_means(source: Source<f32>, block: [usize; 3], target: Target<f32>) -> Result<()> {
    target.check_same_layers(&source)?;
    assert!((0..3).all(|axis| target.shape[axis] * block[axis] <= source.shape[axis]));
    if target.device().is_gpu() {
        let mean = BlockMean { block: block.map(|length| length as i32) };
        return gather(&mean, source, Interpolation::Nearest, Border::Edge, target);
    }
    source.acquire_for_reading(&target.stream)?;
    target.acquire_for_writing(&target.stream)?;
    let [depth, height, width] = block;
    // Whole rows of the source are added at a time, in the order of `BlockMean`.
    for_each_run(
        target.device(),
        &Walk::new(target.lengths(), CPU_RUN as u64),
        #[inline(always)]
        |run| {
            let (slice, len) = (run.slice as usize, run.len as usize);
            let front = slice / target.shape[0] * source.shape[0] + slice % target.shape[0] * depth;
            let (top, left, mut sums) = (run.y as usize * height, run.x as usize * width, [0f64; CPU_RUN]);
            for z in front..front + depth {
                for y in top..top + height {
                    // SAFETY: the blocks of the run lie in the source, which is borrowed host memory.
                    let row: &[f32] = unsafe { host_slice(source.address_of([z, y, left]), len * width) };
                    for (sum, block) in sums.iter_mut().zip(row.chunks_exact(width)) {
                        *sum = block.iter().fold(*sum, |sum, &value| sum + f64::from(value));
                    }
                }
            }
            // SAFETY: the run lies in the target, and belongs to this task.
            let means: &mut [f32] = unsafe { host_slice_mut(target.rows().at(run, 4), len) };
            for (mean, sum) in means.iter_mut().zip(sums) {
                *mean = (sum / (depth * height * width) as f64) as f32;
            }
        },
    );
    Ok(())
}
