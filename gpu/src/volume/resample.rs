//! Kernels that fill a volume with samples of a texture.

use super::layout::{Divisor, Pitched, Walk, item_index};
use super::texture::TextureRef;
use crate::Thread;
use crate::kernel::builtin_kernel;
use crate::math::fma;

/// From a voxel of the target to its position in the source, both as (z, y, x).
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pull {
    pub matrix: [[f32; 3]; 3],
    /// This voxel of the target comes from `source_anchor`.
    pub target_anchor: [i32; 3],
    pub source_anchor: [f32; 3],
}

impl Pull {
    #[inline(always)]
    pub fn position(&self, voxel: [u32; 3]) -> [f32; 3] {
        let offset = |axis: usize| (voxel[axis] as i32 - self.target_anchor[axis]) as f32;
        let (z, y, x) = (offset(0), offset(1), offset(2));
        let along =
            |[of_z, of_y, of_x]: [f32; 3], start: f32| fma(of_z, z, fma(of_y, y, fma(of_x, x, start)));
        let (matrix, start) = (self.matrix, self.source_anchor);
        [along(matrix[0], start[0]), along(matrix[1], start[1]), along(matrix[2], start[2])]
    }
}

/// The columns of a block, one for each of its threads. They lie close together, for the texture cache.
pub const BRICK_WIDTH: u32 = 16;
pub const BRICK_HEIGHT: u32 = 16;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ResampleParams {
    pub texture: TextureRef,
    pub target: Pitched,
    pub bricks_per_row: Divisor,
    pub bricks_per_column: Divisor,
    /// For a projection, the depth is that of the sum.
    pub shape: [u32; 3],
    pub brick_depth: u32,
    pub pull: Pull,
}

/// The thread's first voxel. A warp covers 8×4 columns, in squares of four lanes.
#[inline(always)]
fn column_start(thread: impl Thread, params: &ResampleParams) -> Option<[u32; 3]> {
    let (rest, brick_x) = params.bricks_per_row.divide(thread.block_index()[0].into());
    let (brick_z, brick_y) = params.bricks_per_column.divide(rest);
    let index = thread.index();
    let x = brick_x as u32 * BRICK_WIDTH + (index & 1 | index >> 1 & 6 | index >> 2 & 8);
    let y = brick_y as u32 * BRICK_HEIGHT + (index >> 1 & 1 | index >> 3 & 2 | index >> 4 & 12);
    (y < params.shape[1] && x < params.shape[2]).then_some([brick_z as u32 * params.brick_depth, y, x])
}

#[inline(always)]
unsafe fn resample(thread: impl Thread, params: &ResampleParams) {
    let Some([first, y, x]) = column_start(thread, params) else { return };
    let mut address = params.target.row(first.into(), y.into()) + 4 * u64::from(x);
    for z in first..(first + params.brick_depth).min(params.shape[0]) {
        // SAFETY: the texture is live, and the voxel lies in the target and belongs to this thread.
        unsafe {
            thread.store_global(address, params.texture.sample(thread, params.pull.position([z, y, x])))
        }
        address += params.target.slice_pitch_bytes;
    }
}

/// The grid has one brick along z.
#[inline(always)]
unsafe fn project(thread: impl Thread, params: &ResampleParams) {
    let Some([_, y, x]) = column_start(thread, params) else { return };
    let mut sum = 0.0;
    // SAFETY: the texture is live, and the pixel lies in the target and belongs to this thread.
    unsafe {
        for z in 0..params.shape[0] {
            sum += f64::from(params.texture.sample(thread, params.pull.position([z, y, x])));
        }
        thread.store_global(params.target.row(0, y.into()) + 4 * u64::from(x), sum as f32);
    }
}

/// The walk is over single voxels, one for each thread.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SampleParams {
    pub texture: TextureRef,
    pub walk: Walk,
    pub positions: Pitched,
    pub target: Pitched,
}

#[inline(always)]
unsafe fn sample_at(thread: impl Thread, params: &SampleParams) {
    let run = params.walk.run(item_index(thread, 0, 1));
    if run.len > 0 {
        // SAFETY: both volumes have the walk's shape, and the texture is live.
        unsafe {
            let position = thread.load_constant(params.positions.at(run, 12));
            thread.store_global(params.target.at(run, 4), params.texture.sample(thread, position));
        }
    }
}

builtin_kernel! {
    pub Resample(ResampleParams) = resample;
    pub Project(ResampleParams) = project;
    pub SampleAt(SampleParams) = sample_at;
}
