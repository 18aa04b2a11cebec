//! Kernels that fill a texture, and a volume with samples of one.

use core::ops::Range;

use super::texture::TextureRef;
use crate::Thread;
use crate::kernel::builtin_kernel;
use crate::math::fma;
use crate::volume::layout::{Divisor, Pitched, Walk, item_index};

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

    /// The slices, of the first `depth`, beyond which the column (y, x) lies outside a volume of these lengths.
    #[inline(always)]
    pub fn crossing(&self, [y, x]: [u32; 2], depth: u32, lengths: [f32; 3]) -> Range<u32> {
        /// In voxels of the source: more than half a voxel and the rounding of a position.
        const MARGIN: f32 = 1.0;
        let (start, mut first, mut end) = (self.position([0, y, x]), 0f32, depth as f32);
        unrolled!(for axis in 0..3 {
            // A step of zero gives infinities, which leave all of the range or none.
            let step = self.matrix[axis][0];
            let (at_low, at_high) =
                ((-MARGIN - start[axis]) / step, (lengths[axis] + MARGIN - start[axis]) / step);
            first = first.max(at_low.min(at_high));
            end = end.min(at_low.max(at_high) + 1.0);
        });
        first as u32..end as u32
    }
}

/// What a projection takes to lie around the volume: a slab of one value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Background {
    pub value: f32,
    /// The samples along a ray, in the volume and in the slab together.
    pub thickness: u32,
}

impl Background {
    /// A ray's total, from the sum and the number of its samples in the volume.
    #[inline(always)]
    pub fn complete(self, sum: f64, count: u32) -> f32 {
        let rest = f64::from(self.thickness) - f64::from(count);
        (if rest == 0.0 { sum } else { sum + rest * f64::from(self.value) }) as f32
    }
}

/// The columns of a block, one for each of its threads. They lie close together, for the texture cache.
pub const BRICK_WIDTH: u32 = 16;
pub const BRICK_HEIGHT: u32 = 16;

/// The y and x of a thread's column. A warp covers 8×4 columns, in squares of four lanes.
#[inline(always)]
pub fn place_in_brick(index: u32) -> [u32; 2] {
    [index >> 1 & 1 | index >> 3 & 2 | index >> 4 & 12, index & 1 | index >> 1 & 6 | index >> 2 & 8]
}

/// A shape, cut into bricks with one block for each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bricks {
    per_row: Divisor,
    per_column: Divisor,
    shape: [u32; 3],
    depth: u32,
}

impl Bricks {
    pub fn new(shape: [u32; 3], depth: u32) -> Self {
        let count = |length: u32, brick: u32| Divisor::new(length.div_ceil(brick).into());
        Self {
            per_row: count(shape[2], BRICK_WIDTH),
            per_column: count(shape[1], BRICK_HEIGHT),
            shape,
            depth,
        }
    }

    pub fn count(&self) -> u64 {
        self.per_row.value * self.per_column.value * u64::from(self.shape[0].div_ceil(self.depth))
    }

    /// The first and the last voxel of the block's brick, which may reach beyond the shape.
    #[inline(always)]
    pub(super) fn corners(&self, thread: impl Thread) -> [[u32; 3]; 2] {
        let (rest, brick_x) = self.per_row.divide_small(thread.block_index()[0]);
        let (brick_z, brick_y) = self.per_column.divide_small(rest);
        let [z, y, x] = [brick_z * self.depth, brick_y * BRICK_HEIGHT, brick_x * BRICK_WIDTH];
        [[z, y, x], [z + self.depth - 1, y + BRICK_HEIGHT - 1, x + BRICK_WIDTH - 1]]
    }

    /// The thread's first voxel.
    #[inline(always)]
    pub(super) fn column_start(&self, thread: impl Thread) -> Option<[u32; 3]> {
        let ([front, top, left], [row, column]) = (self.corners(thread)[0], place_in_brick(thread.index()));
        let (y, x) = (top + row, left + column);
        (y < self.shape[1] && x < self.shape[2]).then_some([front, y, x])
    }

    #[inline(always)]
    pub(super) fn column_end(&self, first: u32) -> u32 {
        (first + self.depth).min(self.shape[0])
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ResampleParams {
    pub texture: TextureRef,
    pub target: Pitched,
    /// For a projection, they have the whole depth of the sum.
    pub bricks: Bricks,
    pub pull: Pull,
    /// For a projection only. Its texture has a constant border of zero.
    pub background: Background,
}

/// Samples that a thread has in flight.
const BATCH: usize = 4;

/// Calls `take` with each slice of the range, and the sample there in the column (y, x).
#[inline(always)]
unsafe fn sample_column<const CUBIC: bool>(
    thread: impl Thread,
    texture: TextureRef,
    pull: &Pull,
    slices: Range<u32>,
    [y, x]: [u32; 2],
    mut take: impl FnMut(u32, f32),
) {
    if CUBIC {
        // One sample has enough fetches in flight.
        for z in slices {
            // SAFETY: the texture is live and cubic, and any position is allowed.
            take(z, unsafe { texture.sample_spline(thread, pull.position([z, y, x])) });
        }
        return;
    }
    let mut first = slices.start;
    while first < slices.end {
        let mut values = [0.0; BATCH];
        unrolled!(for index in 0..BATCH {
            // SAFETY: the texture is live, and any position is allowed.
            values[index] =
                unsafe { texture.sample_cell(thread, pull.position([first + index as u32, y, x])) };
        });
        unrolled!(for index in 0..BATCH {
            if first + (index as u32) < slices.end {
                take(first + index as u32, values[index]);
            }
        });
        first += BATCH as u32;
    }
}

#[inline(always)]
unsafe fn resample<const CUBIC: bool>(thread: impl Thread, params: &ResampleParams) {
    let Some([first, y, x]) = params.bricks.column_start(thread) else { return };
    let (end, start) = (params.bricks.column_end(first), params.target.row(0, y.into()) + 4 * u64::from(x));
    // SAFETY: the texture is live, and the column lies in the target and belongs to this thread.
    params.texture.specialized::<CUBIC>(
        #[inline(always)]
        |texture| unsafe {
            sample_column::<CUBIC>(thread, texture, &params.pull, first..end, [y, x], |z, value| {
                thread.store_global(start + u64::from(z) * params.target.slice_pitch_bytes, value);
            });
        },
    );
}

#[inline(always)]
unsafe fn project<const CUBIC: bool>(thread: impl Thread, params: &ResampleParams) {
    let Some([_, y, x]) = params.bricks.column_start(thread) else { return };
    // SAFETY: the texture is live, and the pixel lies in the target and belongs to this thread.
    params.texture.specialized::<CUBIC>(
        #[inline(always)]
        |texture| unsafe {
            let (mut sum, mut count) = (0.0, 0);
            let slices = params.pull.crossing([y, x], params.bricks.depth, texture.bounds.lengths);
            sample_column::<CUBIC>(thread, texture, &params.pull, slices, [y, x], |z, value| {
                sum += f64::from(value);
                count += u32::from(!texture.bounds.excludes(params.pull.position([z, y, x])));
            });
            let total = params.background.complete(sum, count);
            thread.store_global(params.target.row(0, y.into()) + 4 * u64::from(x), total);
        },
    );
}

/// The blocks are bricks, as for resampling.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LoadParams {
    /// Of a layered texture.
    pub surface: u64,
    pub source: Pitched,
    pub bricks: Bricks,
}

/// Fills a layered texture, faster than the driver's copy does.
#[inline(always)]
unsafe fn load_layers(thread: impl Thread, params: &LoadParams) {
    let Some([mut first, y, x]) = params.bricks.column_start(thread) else { return };
    let end = params.bricks.column_end(first);
    while first < end {
        let mut values = [0.0; BATCH];
        // SAFETY: source and texture have the bricks' shape, and the column belongs to this thread.
        unsafe {
            unrolled!(for index in 0..BATCH {
                let z = (first + index as u32).min(end - 1);
                values[index] =
                    thread.load_constant(params.source.row(z.into(), y.into()) + 4 * u64::from(x));
            });
            unrolled!(for index in 0..BATCH {
                if first + (index as u32) < end {
                    thread.store_texel(params.surface, [first + index as u32, y, x], values[index]);
                }
            });
        }
        first += BATCH as u32;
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
    pub Resample(ResampleParams) = resample::<false>;
    /// A kernel of its own, so that its registers do not slow the others.
    pub ResampleCubic(ResampleParams) = resample::<true>;
    pub LoadLayers(LoadParams) = load_layers;
    pub Project(ResampleParams) = project::<false>;
    pub ProjectCubic(ResampleParams) = project::<true>;
    pub SampleAt(SampleParams) = sample_at;
}
