//! Folding the four quadrants of the shifted ROI onto each other, and summing them in rings.

use super::pixels::LIFT;
use super::shift::{LEVELS_PER_RANGE, MEAN_LEVEL, Shifted};
use super::{Block, Memory, parts_for, sum_parts};
use crate::math::{dot_halves, fma, pick_bytes};
use crate::tracking::rings::{Ring, RingShape, RingSums, edge_fade};
use crate::tracking::{Plan, Point, Team};
use crate::{Thread, warp};

/// A float that steps by 1 in both directions, so that a signed integer can be added to its bits.
const SIGNED_LIFT: f32 = 1.5 * LIFT;

/// Reads the four mirror images of a point.
#[derive(Clone, Copy)]
struct Mirrors<T, M> {
    block: Block<T, M>,
    /// For each quadrant: the address of its first point, and the steps to the next column and row as two halves.
    quadrants: [[u32; 2]; 4],
}

impl<T: Thread, M: Memory> Mirrors<T, M> {
    #[inline(always)]
    fn new(block: Block<T, M>, plan: &Plan, shifted: &Shifted) -> Self {
        let ([column, row], pitch) = (shifted.origin, shifted.columns as i32);
        let quadrant = |[right, down]: [i32; 2]| {
            let first = (row + (down - 1) / 2) * pitch + column + (right - 1) / 2;
            let steps = (2 * right) as u32 & 0xffff | ((2 * down * pitch) as u32) << 16;
            [block.address_of(plan.arrays.shifted, first as u32), steps]
        };
        Self { block, quadrants: [[1, 1], [-1, 1], [-1, -1], [1, -1]].map(quadrant) }
    }

    /// Adds a point to the sums that depend on its values, which are in levels.
    #[inline(always)]
    fn add(&self, sums: &mut RingSums, point: u32, [x, y]: [f32; 2], fade: f32) {
        let [a, b, c, d] = self
            .quadrants
            .map(|[first, steps]| u32::from(self.block.get_at::<u16>(dot_halves(steps, point, first))));
        let float = |number: u32| f32::from_bits(number.wrapping_add(SIGNED_LIFT.to_bits())) - SIGNED_LIFT;
        let (odd, other_odd) = (float(a.wrapping_sub(c)), float(d.wrapping_sub(b)));
        let [even, other_even] = [a + c, d + b].map(|sum| float(sum.wrapping_sub(2 * MEAN_LEVEL)));
        let faded = [odd, other_odd, even, other_even].map(|value| fade * value);
        sums.value += faded[2] + faded[3];
        sums.x_moment = fma(x, faded[0] + faded[1], sums.x_moment);
        sums.y_moment = fma(y, faded[0] - faded[1], sums.y_moment);
        sums.odd_squares = fma(faded[0], odd, fma(faded[1], other_odd, sums.odd_squares));
        sums.even_squares = fma(faded[2], even, fma(faded[3], other_even, sums.even_squares));
    }
}

/// A point's distance from the centre along x and y.
#[inline(always)]
fn offsets_px(point: u32) -> [f32; 2] {
    [0x7440, 0x7441]
        .map(|selector| f32::from_bits(pick_bytes(point, LIFT.to_bits(), selector)) - (LIFT - 0.5))
}

/// Fills `rings` from `shifted`. Up to four threads share a ring.
#[inline(always)]
pub(super) fn sum_rings<T: Thread, M: Memory>(block: Block<T, M>, plan: &Plan, centre: Point) {
    let (grid, parts) = (&plan.rings, parts_for(plan));
    let (room, shifted) = (plan.room_around(centre), Shifted::about(plan, centre));
    let mirrors = Mirrors::new(block, plan, &shifted);
    // From the outside in, so that the warp that is left with few rings gets the shortest.
    let ring_of = |task: u32| grid.shapes.count() - 1 - task;
    let sum_part = |task: u32, part: u32| {
        let ring = ring_of(task);
        let [first_point, points, radius_px, radius_variance] = block
            .constant(grid.shapes.cast::<crate::Packet>(), ring * (size_of::<RingShape>() / 16) as u32)
            .unpack::<[u32; 4]>();
        let (radius_px, radius_variance) = (f32::from_bits(radius_px), f32::from_bits(radius_variance));
        // The next points are fetched early, since the table may not be in the nearest cache.
        let for_each_point = |add: &mut dyn FnMut(u32)| {
            let fetch = |place: u32| u32::from(block.constant(grid.points, place));
            let (mut place, mut next) = (first_point + part, fetch(first_point + part));
            while place < first_point + points {
                let point = core::mem::replace(&mut next, fetch(place + parts));
                add(point);
                place += parts;
            }
        };

        let mut sums = RingSums::default();
        if warp::any(block.thread, radius_px + 1.5 > room[0].min(room[1])) {
            // A point beyond the array has faded out, so the last one that is not may stand in for it.
            let last = |origin: i32, size: u32| (origin - 1).min(size as i32 - 1 - origin).min(0xff) as u32;
            let (last_i, last_j) =
                (last(shifted.origin[0], shifted.columns), last(shifted.origin[1], shifted.rows));
            for_each_point(&mut |point| {
                let [x, y] = offsets_px(point);
                let fade = edge_fade(room[0], x) * edge_fade(room[1], y);
                mirrors.add(
                    &mut sums,
                    (point & 0xff).min(last_i) | (point & 0xff00).min(last_j << 8),
                    [x, y],
                    fade,
                );
                sums.points += fade;
                sums.xx = fma(fade * x, x, sums.xx);
                sums.yy = fma(fade * y, y, sums.yy);
            });
        } else {
            for_each_point(&mut |point| mirrors.add(&mut sums, point, offsets_px(point), 1.0));
            sums.points = if part == 0 { points as f32 } else { 0.0 };
            sums.xx = 0.5 * sums.points * fma(radius_px, radius_px, radius_variance);
            sums.yy = sums.xx;
        }
        bytemuck::cast::<_, [f32; 8]>(sums)
    };
    sum_parts(block, grid.shapes.count(), parts, sum_part, |task, sums| {
        const STEP: f32 = 1.0 / LEVELS_PER_RANGE;
        let (ring, sums): (u32, RingSums) = (ring_of(task), bytemuck::cast(sums));
        let sums = RingSums {
            value: sums.value * STEP,
            x_moment: sums.x_moment * STEP,
            y_moment: sums.y_moment * STEP,
            odd_squares: sums.odd_squares * (STEP * STEP),
            even_squares: sums.even_squares * (STEP * STEP),
            ..sums
        };
        block.set(plan.arrays.rings, ring, Ring::from_sums(&block.constant(grid.shapes, ring), &sums));
    });
}
