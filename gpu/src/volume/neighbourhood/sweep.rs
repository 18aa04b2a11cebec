//! A blur along all three axes in one pass over memory, with the edge repeated.
//!
//! A block sweeps a tile through the slices. Each slice is blurred along y into shared memory, from there along x, and
//! then added to the running sums of the slices around it, which stay in registers.

use crate::kernel::builtin_kernel;
use crate::math::fma;
use crate::volume::inlined;
use crate::volume::layout::{Divisor, Pitched, store_quad};
use crate::{Packet, Shared, SharedLayout, Thread, limit_registers, prefetch};

pub const TILE_WIDTH: u32 = 64;
/// The running sums of a longer blur would not fit in a thread's registers.
pub const MAX_RADIUS: usize = 12;
/// Beyond this radius a block has fewer threads, so that each has more registers.
const MAX_SHORT_RADIUS: usize = 6;

pub const fn tile_height(radius: usize) -> u32 {
    if radius <= MAX_SHORT_RADIUS { 32 } else { 24 }
}

/// One for each four voxels of a tile.
pub const fn threads(radius: usize) -> u32 {
    TILE_WIDTH / 4 * tile_height(radius)
}

/// The values in a row of a tile with its margins.
const fn staged_row(radius: usize) -> u32 {
    TILE_WIDTH + 2 * if radius <= MAX_SHORT_RADIUS { MAX_SHORT_RADIUS } else { MAX_RADIUS } as u32
}

/// The rows of a column that one thread blurs along y. Four such strips keep nearly all threads busy.
const fn strip_rows(radius: usize) -> usize {
    tile_height(radius) as usize / 4
}
const MAX_STRIP: usize = strip_rows(1);
/// How far ahead slices are called into the cache.
const SLICES_AHEAD: u32 = 4;

type Quad = [f32; 4];
/// By the distance from the centre.
type Weights = [f32; MAX_RADIUS + 1];

/// The first tiles have one block each, and the others one for each chunk of slices. A slice of the source spans less than 4 GiB.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SweepParams {
    pub source: Pitched,
    pub target: Pitched,
    pub tiles_per_row: Divisor,
    pub cut_tiles: Divisor,
    /// For z, y and x.
    pub weights: [Weights; 3],
    pub shape: [u32; 3],
    pub whole_tiles: u32,
    pub chunk_depth: u32,
}

/// Two tiles with their margins along x, and their size in bytes. Slices take turns, so that one barrier serves each.
#[inline(always)]
pub fn staged_tiles(radius: usize) -> (Shared<Packet>, u32) {
    let mut layout = SharedLayout::new();
    (layout.array(2 * staged_row(radius) * tile_height(radius) / 4), layout.size_bytes())
}

/// The weighted sum of the `2 RADIUS + 1` values from `first` on.
#[inline(always)]
fn blurred<const RADIUS: usize>(weights: &Weights, values: &[f32], first: usize) -> f32 {
    let mut sum = weights[RADIUS] * values[first];
    for_each_below!(2 * RADIUS, at most 32, before => {
        sum = fma(weights[(before + 1).abs_diff(RADIUS)], values[first + before + 1], sum);
    });
    sum
}

/// Adds a slice to the sums of the slices that it reaches, and returns the one that is complete. Each sum moves up a
/// place as it is added to, so that no index depends on the slice.
#[inline(always)]
fn advance<const RADIUS: usize>(weights: &Weights, sums: &mut [Quad; 2 * MAX_RADIUS], slice: Quad) -> Quad {
    let added = |weight: f32, sum: Quad| [0, 1, 2, 3].map(|lane| fma(weight, slice[lane], sum[lane]));
    let complete = added(weights[RADIUS], sums[0]);
    for_each_below!(2 * RADIUS - 1, at most 32, place => {
        sums[place] = added(weights[(place + 1).abs_diff(RADIUS)], sums[place + 1]);
    });
    sums[2 * RADIUS - 1] = slice.map(|value| weights[RADIUS] * value);
    complete
}

#[inline(always)]
unsafe fn sweep<const RADIUS: usize>(thread: impl Thread, params: &SweepParams) {
    if RADIUS <= MAX_SHORT_RADIUS {
        limit_registers!(128);
    } else {
        limit_registers!(168);
    }
    let (tile_height, staged_row) = (tile_height(RADIUS), staged_row(RADIUS));
    let [depth, height, width] = params.shape;
    let [along_z, along_y, along_x] = &params.weights;
    let block = thread.block_index()[0];
    let (tile, front, chunk_depth) = if block < params.whole_tiles {
        (block, 0, depth)
    } else {
        let (chunk, cut_tile) = params.cut_tiles.divide_small(block - params.whole_tiles);
        (params.whole_tiles + cut_tile, chunk * params.chunk_depth, params.chunk_depth)
    };
    let (tile_y, tile_x) = params.tiles_per_row.divide_small(tile);
    // The tiles at the top come last, like those at the bottom. Both are slower, and so should be among the cut ones.
    let top = if (tile_y + 1) * tile_height < height { (tile_y + 1) * tile_height } else { 0 };
    let left = tile_x * TILE_WIDTH;
    let radius = RADIUS as u32;
    // Places count from the start of the margin.
    let clamped = |place: u32, length: u32| place.saturating_sub(radius).min(length - 1);

    // Along y, a thread takes a strip of one column of the tile and its margins. Some threads are left over.
    let column_count = TILE_WIDTH + 2 * radius;
    let (strip_top, column) =
        (thread.index() / column_count * strip_rows(RADIUS) as u32, thread.index() % column_count);
    let has_strip = strip_top < tile_height;
    let is_inner_tile = top >= radius && top + tile_height + radius <= height;
    let mut strip = [0.0; MAX_STRIP + 2 * MAX_RADIUS];
    let load_strip = inlined(
        #[inline(always)]
        |step: u32, strip: &mut [f32; MAX_STRIP + 2 * MAX_RADIUS]| {
            let start = params.source.row(clamped(front + step, depth).into(), 0)
                + 4 * u64::from(clamped(left + column, width));
            // This adds zero. It keeps the compiler from holding the rows' offsets in registers, of which a long blur has none to spare.
            let zero = if RADIUS > MAX_SHORT_RADIUS { step >> 31 } else { 0 };
            let (top, pitch_bytes) = (top + strip_top + zero, params.source.row_pitch_bytes as u32 + zero);
            // SAFETY: all three indices lie in the source, which is not the target.
            unsafe {
                if RADIUS > MAX_SHORT_RADIUS && is_inner_tile {
                    let start = start + u64::from((top - radius) * pitch_bytes);
                    for_each_below!(strip_rows(RADIUS) + 2 * RADIUS, at most 32, row => {
                        strip[row] = thread.load_constant(start + row as u64 * u64::from(pitch_bytes));
                    });
                } else {
                    for_each_below!(strip_rows(RADIUS) + 2 * RADIUS, at most 32, row => {
                        let offset = clamped(top + row as u32, height) * pitch_bytes;
                        strip[row] = thread.load_constant(start + u64::from(offset));
                    });
                }
            }
        },
    );

    // Along x and z, it takes four neighbours.
    let (row, quad) = (thread.index() / (TILE_WIDTH / 4), thread.index() % (TILE_WIDTH / 4));
    let (y, x) = (top + row, left + 4 * quad);
    let len = if y < height { width.saturating_sub(x).min(4) } else { 0 };
    let mut sums = [[0.0; 4]; 2 * MAX_RADIUS];

    if has_strip {
        load_strip(0, &mut strip);
    }
    for step in 0..chunk_depth.min(depth - front) + 2 * radius {
        let staged = staged_tiles(RADIUS).0.skip(step % 2 * (staged_row * tile_height / 4));
        if has_strip {
            let places = staged.cast::<f32>().skip(strip_top * staged_row + column);
            for_each_below!(strip_rows(RADIUS), at most 32, row => {
                // SAFETY: the place lies in the tile and belongs to this thread. The tile was last read before the
                // previous barrier.
                unsafe { places.set(thread, row as u32 * staged_row, blurred::<RADIUS>(along_y, &strip, row)) };
            });
            // The next slice arrives while this one is worked on.
            load_strip(step + 1, &mut strip);
        }
        if len > 0 {
            // One slice in flight is too little to keep the memory busy.
            let ahead = clamped(front + step + SLICES_AHEAD, depth);
            prefetch(params.source.row(ahead.into(), y.into()) + 4 * u64::from(x));
        }
        thread.sync_block();

        let mut line = [0.0; 4 + 2 * MAX_RADIUS];
        let quads = staged.skip(row * (staged_row / 4) + quad);
        for_each_below!((4 + 2 * RADIUS).div_ceil(4), at most 32, part => {
            // SAFETY: the values lie in the staged row, of which an odd radius leaves the last two unwritten.
            unsafe {
                if 4 * part + 4 <= 4 + 2 * RADIUS {
                    line[4 * part..][..4].copy_from_slice(&quads.get(thread, part as u32).unpack::<Quad>());
                } else {
                    let pair: [f32; 2] = bytemuck::cast(quads.cast::<u64>().get(thread, 2 * part as u32));
                    line[4 * part..][..2].copy_from_slice(&pair);
                }
            }
        });
        let mut in_plane = [0.0; 4];
        unrolled!(for lane in 0..4 {
            in_plane[lane] = blurred::<RADIUS>(along_x, &line, lane);
        });
        let complete = advance::<RADIUS>(along_z, &mut sums, in_plane);
        if step >= 2 * radius {
            let address = params.target.row((front + step - 2 * radius).into(), y.into()) + 4 * u64::from(x);
            // SAFETY: `len` counts the voxels that lie in the target, and they belong to this thread.
            unsafe { store_quad(thread, address, len, complete) };
        }
    }
}

builtin_kernel! {
    pub SweepRadius2(SweepParams) = sweep::<2>;
    pub SweepRadius3(SweepParams) = sweep::<3>;
    pub SweepRadius4(SweepParams) = sweep::<4>;
    pub SweepRadius5(SweepParams) = sweep::<5>;
    pub SweepRadius6(SweepParams) = sweep::<6>;
    pub SweepRadius7(SweepParams) = sweep::<7>;
    pub SweepRadius8(SweepParams) = sweep::<8>;
    pub SweepRadius9(SweepParams) = sweep::<9>;
    pub SweepRadius10(SweepParams) = sweep::<10>;
    pub SweepRadius11(SweepParams) = sweep::<11>;
    pub SweepRadius12(SweepParams) = sweep::<12>;
}
