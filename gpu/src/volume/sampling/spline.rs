//! The coefficients of the cubic B-spline through the voxels of a mirrored volume.
//!
//! Along each axis they come from two recursions, one in each direction. These forget their start so fast that a
//! thread can take a short strip of a line, with a margin on both sides, and keep it in registers.

use crate::kernel::builtin_kernel;
use crate::math::fma;
use crate::volume::layout::{Divisor, Pitched};
use crate::volume::remap::Extension;
use crate::{Shared, SharedLayout, Thread, WARP_SIZE};

/// √3 - 2: the share of a value that passes on to the next.
pub const POLE: f64 = -0.267_949_192_431_122_7;
/// Beyond this distance a voxel's share is lost in an `f32`.
pub const MARGIN: usize = 12;
/// The results of a thread, and the height of a block's tile.
pub const STRIP: usize = WARP_SIZE as usize;
const PADDED_STRIP: usize = STRIP + 2 * MARGIN;

pub const TILE_WIDTH: u32 = 4 * STRIP as u32;
/// [`PrefilterPlanes`] has a thread for each column of the tile and its margins, and [`PrefilterColumns`] for each of
/// the tile.
pub const PLANES_THREADS: u32 = STAGED_WIDTH.next_multiple_of(WARP_SIZE);
const STAGED_WIDTH: u32 = TILE_WIDTH + 2 * MARGIN as u32;
/// Odd, so that a column lies in all banks.
const STAGED_PITCH: u32 = STAGED_WIDTH + 1;

/// Filters across rows. To filter along z, pass pitches that make slices of the rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PrefilterParams {
    pub source: Pitched,
    pub target: Pitched,
    pub tiles_per_row: Divisor,
    pub tiles_per_column: Divisor,
    pub width: u32,
    pub height: u32,
}

/// A tile with its margins along x, and its size in bytes.
#[inline(always)]
pub fn staged_tile() -> (Shared<f32>, u32) {
    let mut layout = SharedLayout::new();
    (layout.array(STRIP as u32 * STAGED_PITCH), layout.size_bytes())
}

/// Runs the body for each index below a multiple of 8, up to 64.
macro_rules! for_each_of_strip {
    ($count:expr, $index:ident => $body:block) => {
        for_each_below!($count / 8, at most 8, eighth => {
            for_each_below!(8, at most 8, within => {
                let $index = 8 * eighth + within;
                $body
            })
        })
    };
}

/// The coefficients of a strip, for which `next` gives the voxels from the start of the margin on.
#[inline(always)]
fn coefficients(mut next: impl FnMut() -> f32) -> [f32; STRIP] {
    const GAIN: f32 = ((1.0 - POLE) * (1.0 - POLE)) as f32;
    let (mut values, mut strip) = ([0.0; PADDED_STRIP], [0.0; STRIP]);
    for_each_of_strip!(PADDED_STRIP, place => { values[place] = next() });
    let mut running = 0.0;
    for_each_of_strip!(PADDED_STRIP, place => {
        running = fma(POLE as f32, running, values[place]);
        values[place] = running;
    });
    running = 0.0;
    for_each_of_strip!(PADDED_STRIP, from_end => {
        running = fma(POLE as f32, running, values[PADDED_STRIP - 1 - from_end]);
        values[PADDED_STRIP - 1 - from_end] = running;
    });
    for_each_of_strip!(STRIP, place => { strip[place] = GAIN * values[MARGIN + place] });
    strip
}

impl PrefilterParams {
    /// The slice, the first row and the first column of the block's tile.
    #[inline(always)]
    fn corner(&self, thread: impl Thread) -> [u32; 3] {
        let (rest, tile_x) = self.tiles_per_row.divide_small(thread.block_index()[0]);
        let (slice, tile_y) = self.tiles_per_column.divide_small(rest);
        [slice, tile_y * STRIP as u32, tile_x * TILE_WIDTH]
    }

    /// The coefficients along the column that starts at this voxel.
    ///
    /// # Safety
    /// The voxel lies in the source, which is not being written.
    #[inline(always)]
    unsafe fn strip(&self, thread: impl Thread, [slice, top, x]: [u32; 3]) -> [f32; STRIP] {
        let start = self.source.row(slice.into(), 0) + 4 * u64::from(x);
        // The mirrored column has this period, in whose second half the rows run backward.
        let period = (2 * self.height).max(1);
        let mut phase = (top + MARGIN as u32 * (period - 1)) % period;
        coefficients(
            #[inline(always)]
            || {
                let y = phase.min(period - 1 - phase);
                phase = if phase + 1 == period { 0 } else { phase + 1 };
                // SAFETY: the row lies in the source.
                unsafe { thread.load_constant(start + u64::from(y) * self.source.row_pitch_bytes) }
            },
        )
    }

    /// Writes the rows of a strip that lie in the target.
    ///
    /// # Safety
    /// The first voxel lies in the target, and the strip belongs to this thread.
    #[inline(always)]
    unsafe fn store(&self, thread: impl Thread, [slice, top, x]: [u32; 3], value: impl Fn(usize) -> f32) {
        let start = self.target.row(slice.into(), top.into()) + 4 * u64::from(x);
        for_each_of_strip!(STRIP, row => {
            if (row as u32) < self.height - top {
                // SAFETY: the row lies in the target.
                unsafe { thread.store_global(start + row as u64 * self.target.row_pitch_bytes, value(row)) };
            }
        });
    }
}

#[inline(always)]
unsafe fn prefilter_columns(thread: impl Thread, params: &PrefilterParams) {
    let [slice, top, left] = params.corner(thread);
    let first = [slice, top, left + thread.index()];
    if first[2] < params.width {
        // SAFETY: the voxel lies in both volumes, and no other thread has its strip.
        unsafe {
            let strip = params.strip(thread, first);
            params.store(thread, first, |row| strip[row]);
        }
    }
}

/// Needs the shared memory of [`staged_tile`].
#[inline(always)]
unsafe fn prefilter_planes(thread: impl Thread, params: &PrefilterParams) {
    let ([slice, top, left], staged) = (params.corner(thread), staged_tile().0);
    let column = thread.index();
    if column < STAGED_WIDTH {
        let x = Extension::Mirror.source((left + column) as i32 - MARGIN as i32, params.width).unwrap_or(0);
        // SAFETY: the mirrored column lies in the source, and the staged one belongs to this thread.
        unsafe {
            let strip = params.strip(thread, [slice, top, x]);
            for_each_of_strip!(STRIP, row => { staged.set(thread, row as u32 * STAGED_PITCH + column, strip[row]) });
        }
    }
    thread.sync_block();

    // Along x, a lane takes a row and a warp a strip. The spare warp repeats the last strip, because the compiler
    // copies a barrier that stands between two branches on one condition.
    let strip_start = (thread.warp() * STRIP as u32).min(TILE_WIDTH - STRIP as u32);
    let own = staged.skip(thread.lane() * STAGED_PITCH + strip_start);
    let mut places_read = 0;
    let strip = coefficients(
        #[inline(always)]
        || {
            places_read += 1;
            // SAFETY: the strip and its margins lie in the staged row.
            unsafe { own.get(thread, places_read - 1) }
        },
    );
    thread.sync_block();
    if column < TILE_WIDTH {
        // SAFETY: all reads are done, and the strip belongs to this thread.
        for_each_of_strip!(STRIP, place => { unsafe { own.set(thread, place as u32, strip[place]) } });
    }
    thread.sync_block();

    if left + column < params.width.min(left + TILE_WIDTH) {
        // SAFETY: the column is staged and lies in the target, where no other thread has it.
        unsafe {
            params.store(thread, [slice, top, left + column], |row| {
                staged.get(thread, row as u32 * STAGED_PITCH + column)
            });
        }
    }
}

builtin_kernel! {
    /// Across rows.
    pub PrefilterColumns(PrefilterParams) = prefilter_columns;
    /// Across rows and along x, in one pass.
    pub PrefilterPlanes(PrefilterParams) = prefilter_planes;
}
