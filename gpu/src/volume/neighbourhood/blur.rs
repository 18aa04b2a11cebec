//! Separable convolution with the edge repeated. Each thread computes four rows of four voxels, so that a value
//! which it loads serves many sums.

use crate::kernel::builtin_kernel;
use crate::math::fma;
use crate::volume::layout::{Divisor, Pitched, load_quad, store_quad};
use crate::{Global, Packet, Shared, SharedLayout, Thread, WARP_SIZE};

/// The outputs of one block.
pub const TILE_WIDTH: u32 = 4 * WARP_SIZE;
pub const TILE_HEIGHT: u32 = 32;

type Quad = [f32; 4];

/// Weights in fours, padded with zeros, which are skipped so that they do not spread NaN.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Taps {
    pub weights: Global<Packet>,
    /// How far before the output the first weight applies. Along x it is a multiple of four.
    pub reach: u32,
}

/// Blurs across rows. To blur along z, pass pitches that make slices of the rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlurParams {
    pub source: Pitched,
    pub target: Pitched,
    pub across: Taps,
    /// For [`BlurPlanes`] only.
    pub along: Taps,
    pub tiles_per_row: Divisor,
    pub tiles_per_column: Divisor,
    pub width: u32,
    pub height: u32,
}

/// The rows of a tile and its halo after the blur along x, and their size in bytes.
#[inline(always)]
pub fn staged_rows(reach: u32) -> (Shared<Packet>, u32) {
    let mut layout = SharedLayout::new();
    (
        layout.array((TILE_HEIGHT + 2 * reach).next_multiple_of(4).saturating_mul(WARP_SIZE)),
        layout.size_bytes(),
    )
}

/// `sums[i] += weights[t] * values[i + t]`, for four lines at once.
#[inline(always)]
fn accumulate(weights: Quad, sums: &mut [Quad; 4], value: impl Fn(usize, usize, usize) -> f32) {
    unrolled!(for tap in 0..4 {
        if weights[tap] != 0.0 {
            unrolled!(for row in 0..4 {
                sums[row] =
                    core::array::from_fn(|lane| fma(weights[tap], value(row, lane, tap), sums[row][lane]));
            });
        }
    });
}

/// Four outputs, for which `load(0)` is the first input.
#[inline(always)]
unsafe fn blur_across(thread: impl Thread, taps: Taps, load: impl Fn(u32) -> Quad) -> [Quad; 4] {
    let load = |row: u32| load(row.min(2 * taps.reach + 3));
    let (mut kept, mut sums) = ([load(0), load(1), load(2)], [[0.0; 4]; 4]);
    for group in 0..taps.weights.len() as u32 {
        let next = 4 * group + 3;
        let rows = [kept[0], kept[1], kept[2], load(next), load(next + 1), load(next + 2), load(next + 3)];
        // SAFETY: the index is in range.
        let weights = unsafe { taps.weights.get(thread, group) }.unpack();
        accumulate(weights, &mut sums, |row, lane, tap| rows[row + tap][lane]);
        kept = [rows[4], rows[5], rows[6]];
    }
    sums
}

/// A thread's column of quads in its block's tile.
#[derive(Clone, Copy)]
struct Column {
    slice: u64,
    top: u32,
    x: u32,
    len: u32,
}

impl BlurParams {
    #[inline(always)]
    fn column(&self, thread: impl Thread) -> Column {
        let (rest, tile_x) = self.tiles_per_row.divide_small(thread.block_index()[0]);
        let (slice, tile_y) = self.tiles_per_column.divide_small(rest);
        let x = tile_x * TILE_WIDTH + 4 * thread.lane();
        Column { slice: slice.into(), top: tile_y * TILE_HEIGHT, x, len: self.width.saturating_sub(x).min(4) }
    }

    /// The source's row that is `row` below the top of the halo.
    #[inline(always)]
    fn source_row(&self, column: Column, row: u32) -> u64 {
        let y = (column.top + row).saturating_sub(self.across.reach).min(self.height - 1);
        self.source.row(column.slice, y.into())
    }

    /// Stores this warp's share of the tile, given the rows of tile and halo.
    #[inline(always)]
    unsafe fn finish_tile(&self, thread: impl Thread, column: Column, load: impl Fn(u32) -> Quad) {
        let mut first = 4 * thread.warp();
        while first < TILE_HEIGHT && column.top + first < self.height {
            // SAFETY: the rows are checked, `len` covers the columns, and each place belongs to one thread.
            unsafe {
                let sums = blur_across(thread, self.across, |row| load(first + row));
                unrolled!(for row in 0..4 {
                    let y = column.top + first + row as u32;
                    if y < self.height {
                        let address = self.target.row(column.slice, y.into()) + 4 * u64::from(column.x);
                        store_quad(thread, address, column.len, sums[row]);
                    }
                });
            }
            first += 4 * thread.warp_count();
        }
    }

    /// The quads at `x`, a multiple of four, in four rows.
    #[inline(always)]
    unsafe fn load_clamped(&self, thread: impl Thread, rows: [u64; 4], x: i32) -> [Quad; 4] {
        let Pitched { address, row_pitch_bytes, slice_pitch_bytes } = self.source;
        let aligned = (address | row_pitch_bytes | slice_pitch_bytes).is_multiple_of(16);
        let mut quads = [[0.0; 4]; 4];
        // SAFETY: the columns are inside the rows.
        unsafe {
            if aligned && x >= 0 && x as u32 + 4 <= self.width {
                unrolled!(for row in 0..4 {
                    quads[row] = thread.load_constant::<Packet>(rows[row] + 4 * x as u64).unpack();
                });
            } else {
                unrolled!(for lane in 0..4 {
                    let offset = 4 * (x + lane as i32).max(0).min(self.width as i32 - 1) as u64;
                    unrolled!(for row in 0..4 {
                        quads[row][lane] = thread.load_constant(rows[row] + offset);
                    });
                });
            }
        }
        quads
    }

    #[inline(always)]
    unsafe fn blur_along(&self, thread: impl Thread, rows: [u64; 4], x: u32) -> [Quad; 4] {
        let (start, mut sums) = (x as i32 - self.along.reach as i32, [[0.0; 4]; 4]);
        // SAFETY: the rows are the source's, and the group is in range.
        unsafe {
            let mut left = self.load_clamped(thread, rows, start);
            for group in 0..self.along.weights.len() as u32 {
                let right = self.load_clamped(thread, rows, start + 4 * (group as i32 + 1));
                let pair = [left, right];
                let weights = self.along.weights.get(thread, group).unpack();
                accumulate(weights, &mut sums, |row, lane, tap| {
                    pair[(lane + tap) / 4][row][(lane + tap) % 4]
                });
                left = right;
            }
        }
        sums
    }
}

#[inline(always)]
unsafe fn blur_columns(thread: impl Thread, params: &BlurParams) {
    let column = params.column(thread);
    // SAFETY: rows are clamped to the source, and `len` covers the columns.
    unsafe {
        params.finish_tile(thread, column, |row| {
            load_quad(thread, params.source_row(column, row) + 4 * u64::from(column.x), column.len)
        });
    }
}

/// Needs the shared memory of [`staged_rows`].
#[inline(always)]
unsafe fn blur_planes(thread: impl Thread, params: &BlurParams) {
    let column = params.column(thread);
    let staged = staged_rows(params.across.reach).0.skip(thread.lane());
    let row_count =
        (params.height - column.top).min(TILE_HEIGHT).next_multiple_of(4) + 2 * params.across.reach;
    let mut first = 4 * thread.warp();
    // SAFETY: each warp stages its own rows, which cover all that is read after the barrier.
    unsafe {
        while first < row_count {
            let rows = [0, 1, 2, 3].map(|row| params.source_row(column, first + row));
            let sums = params.blur_along(thread, rows, column.x);
            unrolled!(for row in 0..4 {
                staged.set(thread, (first + row as u32) * WARP_SIZE, Packet::pack(sums[row]));
            });
            first += 4 * thread.warp_count();
        }
        thread.sync_block();
        params.finish_tile(thread, column, |row| staged.get(thread, row * WARP_SIZE).unpack());
    }
}

builtin_kernel! {
    /// Across rows.
    pub BlurColumns(BlurParams) = blur_columns;
    /// Along x and across rows, in one pass.
    pub BlurPlanes(BlurParams) = blur_planes;
}
