//! Shifting the ROI by a fraction of a pixel, so that its points lie evenly about a centre.

use super::pixels::narrowed;
use super::{Block, Memory, split};
use crate::math::{floor, fma};
use crate::tracking::rings::{Interpolator, TAPS};
use crate::tracking::{Levels, PAD_COLUMNS, Pair, Plan, Point, Team};
use crate::{Thread, WARP_SIZE};

/// A shifted value is kept in 16 bits: this level for the ROI's mean, and so many steps for its range. The rounding is
/// far below any camera's noise, and leaves room for the interpolation to overshoot.
pub(super) const MEAN_LEVEL: u32 = 1 << 15;
pub(super) const LEVELS_PER_RANGE: f32 = 16_384.0;
/// Each strip filters seven rows more than it yields, so a warp is worth starting for about this many.
const ROWS_PER_STRIP: u32 = 20;
/// A block of so many warps has its multiprocessor to itself, and finishes sooner with strips of half that.
const LONE_BLOCK_WARPS: u32 = 16;

/// The size of the array `shifted`: the groups of four points in a row, and the rows. It holds the points about any
/// centre that lie within the rings' radius and between the ROI's outer pixels.
#[inline(always)]
pub fn shifted_size(plan: &Plan) -> [u32; 2] {
    let side = 2 * plan.rings.radius_px;
    [plan.width.min(side + 3).div_ceil(4), (plan.height - 1).min(side)]
}

/// Where the points about one centre lie in the array `shifted`.
///
/// A point lies a fixed fraction past a pixel. A group of points draws on three whole groups of pixels if its first
/// lies past the last pixel of a group, so the array begins at such a point.
#[derive(Clone, Copy)]
pub(super) struct Shifted {
    /// The pixel that the array's first point lies past.
    first_pixel: [i32; 2],
    /// The column and the row of the point half a pixel to the right of the centre and below it.
    pub origin: [i32; 2],
    pub columns: u32,
    pub rows: u32,
}

impl Shifted {
    #[inline(always)]
    pub fn about(plan: &Plan, centre: Point) -> Self {
        let ([groups, rows], radius) = (shifted_size(plan), plan.rings.radius_px as i32);
        let [x, y] = centre.map(|place| floor(place + 0.5) as i32);
        let first_group = ((x - radius + 1) >> 2).min((plan.width.div_ceil(4) - groups) as i32).max(0);
        let first_pixel = [4 * first_group - 1, (y - radius).min((plan.height - 1 - rows) as i32).max(0)];
        Self { first_pixel, origin: [x - first_pixel[0], y - first_pixel[1]], columns: 4 * groups, rows }
    }
}

/// Fills `shifted`. The block has at least a thread for each group of a row.
#[inline(always)]
pub(super) fn interpolate<T: Thread, M: Memory>(
    block: Block<T, M>,
    plan: &Plan,
    centre: Point,
    levels: &Levels,
) {
    let [groups, rows] = shifted_size(plan);
    debug_assert!(groups <= block.size());
    let (usual_warps, most_warps) =
        ((groups * rows).div_ceil(WARP_SIZE * ROWS_PER_STRIP), block.thread.warp_count());
    let warps = (usual_warps << u32::from(most_warps >= LONE_BLOCK_WARPS)).min(most_warps);
    let strips = split(WARP_SIZE * warps, groups)[1];
    if block.rank() < groups * strips {
        interpolate_strips(block, plan, centre, levels, strips);
    }
    block.sync();
}

/// Each thread filters a row of pixels at a time for four columns of a strip, and feeds it into a vertical filter
/// that it keeps in registers.
#[inline(always)]
fn interpolate_strips<T: Thread, M: Memory>(
    block: Block<T, M>,
    plan: &Plan,
    centre: Point,
    levels: &Levels,
    strips: u32,
) {
    const { assert!(PAD_COLUMNS == 4 && TAPS == 8) };
    let ([groups, rows], [left, top]) = (shifted_size(plan), Shifted::about(plan, centre).first_pixel);
    let [across, down] = centre.map(|place| Interpolator::new(place, 0).weights);
    let ([first_factor, second_factor], scale) = (Block::<T, M>::UNSHRINK, LEVELS_PER_RANGE * levels.scale());
    let horizontal = across.map(|weight| weight * first_factor);
    let vertical = down.map(|weight| weight * scale * second_factor);
    let offset = -levels.mean * scale;

    let strip_rows = split(rows + strips - 1, strips)[1];
    let [group, strip] = split(block.rank(), groups);
    let first_group = (left + 1) as u32 / 4 + group;
    let mut pending = [[0.0f32; 4]; TAPS - 1];
    let mut feed = |y: i32| {
        let first = y.min(plan.height as i32 - 1).max(0) as u32 * (plan.pitch / 4) + first_group;
        let pixels: [f32; 12] = bytemuck::cast([0, 1, 2].map(|k| block.shrunk_group(plan, first + k)));
        let mut done = [0.0; 4];
        crate::unrolled!(column in [0, 1, 2, 3] {
            let mut filtered = horizontal[0] * pixels[column];
            crate::unrolled!(tap in [1, 2, 3, 4, 5, 6, 7] {
                filtered = fma(horizontal[tap], pixels[column + tap], filtered);
            });
            done[column] = fma(vertical[7], filtered, pending[6][column]);
            crate::unrolled!(tap in [6, 5, 4, 3, 2, 1] {
                pending[tap][column] = fma(vertical[tap], filtered, pending[tap - 1][column]);
            });
            pending[0][column] = fma(vertical[0], filtered, offset);
        });
        done
    };
    // A row of points is done when the fourth row of pixels below it has been fed.
    let (first_row, end) = ((strip * strip_rows) as i32, ((strip + 1) * strip_rows).min(rows) as i32);
    for row in first_row - (TAPS as i32 - 1)..end {
        let done = feed(top + row + 4);
        if row >= first_row {
            let index = row as u32 * groups + group;
            block.set(plan.arrays.shifted.cast::<Pair>(), index, narrowed(done, MEAN_LEVEL as f32));
        }
    }
}
