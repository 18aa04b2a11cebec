//! Interpolating the quadrants, and summing them in rings.

use super::{Block, Memory, parts_for, split, sum_parts};
use crate::Thread;
use crate::math::{fma, pick_bytes};
use crate::tracking::rings::{Interpolator, Ring, RingShape, RingSums, TAPS, edge_fade};
use crate::tracking::{Levels, PAD_COLUMNS, Pair, Plan, Point, Team};

/// Fills `centred`. Points outside the ROI get finite values that do not count.
#[inline(always)]
pub(super) fn interpolate<T: Thread, M: Memory>(
    block: Block<T, M>,
    plan: &Plan,
    centre: Point,
    levels: &Levels,
) {
    let radius = plan.rings.radius_px;
    // Each strip filters seven rows more than it yields, so it gets at least twenty.
    let strips = split(block.size(), radius)[1].min(radius / 10).max(1);
    if block.rank() < radius * strips {
        interpolate_strips(block, plan, centre, levels, strips);
    }
    block.sync();
}

/// Each thread filters a row of pixels at a time for two columns of a strip, and feeds it into a vertical filter
/// that it keeps in registers.
#[inline(always)]
fn interpolate_strips(block: impl Team, plan: &Plan, centre: Point, levels: &Levels, strips: u32) {
    let radius = plan.rings.radius_px;
    let (across, down) = (Interpolator::new(centre[0], radius), Interpolator::new(centre[1], radius));
    let vertical = down.weights.map(|weight| weight * levels.scale());
    let offset = -levels.mean * levels.scale();
    // Loads start on an even pixel so that they take two at once, and the weights move to match.
    let odd = across.first_pixel & 1 == 1;
    let w = across.weights;
    let horizontal = if odd {
        [0.0, w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]]
    } else {
        [w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], 0.0]
    };

    let strip_rows = split(2 * radius + strips - 1, strips)[1];
    let (image, centred) = (plan.arrays.image.cast::<Pair>(), plan.arrays.centred.cast::<Pair>());
    block.for_each(
        radius * strips,
        #[inline(always)]
        |task| {
            let [pair, strip] = split(task, radius);
            let first_pair = ((across.first_pixel + PAD_COLUMNS as i32) >> 1) + pair as i32;
            let mut pending = [[0.0f32; 2]; TAPS];
            let mut feed = |row: u32| {
                let y = (down.first_pixel + row as i32).min(plan.height as i32 - 1).max(0);
                let first = y * (plan.pitch / 2) as i32 + first_pair.min((plan.pitch / 2) as i32 - 5).max(0);
                let pixels: [f32; 10] =
                    bytemuck::cast([0, 1, 2, 3, 4].map(|k| block.get(image, (first + k) as u32)));
                crate::unrolled!(column in [0, 1] {
                    let mut filtered = 0.0;
                    crate::unrolled!(tap in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
                        filtered = fma(horizontal[tap], pixels[column + tap], filtered);
                    });
                    crate::unrolled!(tap in [7, 6, 5, 4, 3, 2, 1] {
                        pending[tap][column] = fma(vertical[tap], filtered, pending[tap - 1][column]);
                    });
                    pending[0][column] = fma(vertical[0], filtered, offset);
                });
                pending[TAPS - 1]
            };
            let (top, bottom) = (strip * strip_rows, ((strip + 1) * strip_rows).min(2 * radius));
            for row in top..bottom + TAPS as u32 - 1 {
                let [first, second] = feed(row);
                if let Some(done) = (row - top).checked_sub(TAPS as u32 - 1) {
                    block.set(centred, (top + done) * radius + pair, Pair { first, second });
                }
            }
        },
    );
}

/// Fills `rings` from `centred`. Up to four threads share a ring.
#[inline(always)]
pub(super) fn sum_rings<T: Thread, M: Memory>(block: Block<T, M>, plan: &Plan, centre: Point) {
    let (grid, radius) = (&plan.rings, plan.rings.radius_px);
    let parts = parts_for(plan);
    let room = plan.room_around(centre);
    let middle = radius * 2 * radius + radius;
    let sum_part = |ring: u32, part: u32| {
        let [first_point, points] =
            block.constant(grid.shapes.cast::<[u32; 2]>(), ring * (size_of::<RingShape>() / 8) as u32);
        let (mut sums, mut point) = (RingSums::default(), first_point + part);
        let fetch = |point: u32| block.constant(grid.points, point.min(first_point + points - 1));
        let mut ahead = [fetch(point), fetch(point + parts)];
        while point < first_point + points {
            let packed = ahead[0];
            ahead = [ahead[1], fetch(point + 2 * parts)];
            let (i, j) = (packed & 0xffff, packed >> 16);
            // At 2²² an f32 steps by 0.5, so this gives i + 0.5 without a conversion.
            let half_more = |selector| {
                f32::from_bits(pick_bytes(2 * packed + 0x0001_0001, 0x4a80_0000, selector)) - 4_194_304.0
            };
            let (x, y) = (half_more(0x7610), half_more(0x7632));
            let (lower, upper) = (middle + j * 2 * radius, middle - (j + 1) * 2 * radius);
            let [a, b, c, d] = [lower + i, lower - 1 - i, upper - 1 - i, upper + i]
                .map(|index| block.get(plan.arrays.centred, index));
            let fade = edge_fade(room[0], x) * edge_fade(room[1], y);
            let (odd, other_odd) = (a - c, d - b);
            let (even, other_even) = (a + c, d + b);
            sums = RingSums {
                value: fma(fade, even + other_even, sums.value),
                x_moment: fma(fade * x, odd + other_odd, sums.x_moment),
                y_moment: fma(fade * y, odd - other_odd, sums.y_moment),
                odd_squares: fma(fade, fma(odd, odd, other_odd * other_odd), sums.odd_squares),
                even_squares: fma(fade, fma(even, even, other_even * other_even), sums.even_squares),
                points: sums.points + fade,
                xx: fma(fade * x, x, sums.xx),
                yy: fma(fade * y, y, sums.yy),
            };
            point += parts;
        }
        bytemuck::cast::<_, [f32; 8]>(sums)
    };
    sum_parts(block, grid.shapes.count(), parts, sum_part, |ring, sums| {
        block.set(
            plan.arrays.rings,
            ring,
            Ring::from_sums(&block.constant(grid.shapes, ring), &bytemuck::cast(sums)),
        );
    });
}
