//! qtrk's bilinear samples on rings and rays.

use super::{Block, Memory, sum_parts};
use crate::math::{add_rounding_down, fma, lerp};
use crate::tracking::classic::{LEAST_QUADRANT_SAMPLES, Rays};
use crate::tracking::{PAD_COLUMNS, Plan, Point, Team};
use crate::{Thread, warp};

/// Threads that share the samples of one mean.
const PARTS: u32 = 4;

/// A coordinate as a pixel and the fraction past it.
#[derive(Clone, Copy)]
struct Coordinate {
    pixel: u32,
    fraction: f32,
    /// 1 if a sample here counts, else 0.
    inside: f32,
}

impl Coordinate {
    /// Adding 1.5 * 2²³ leaves the whole part in the low bits, which is cheaper than a conversion.
    #[inline(always)]
    fn inside(position: f32) -> Self {
        const BIAS: f32 = 12_582_912.0;
        let biased = add_rounding_down(position, BIAS);
        Self {
            pixel: biased.to_bits().wrapping_sub(BIAS.to_bits()),
            fraction: position - (biased - BIAS),
            inside: 1.0,
        }
    }

    /// As in qtrk, a position between -1 and 0 counts, and is extrapolated.
    #[inline(always)]
    fn anywhere(position: f32, size: u32) -> Self {
        let inside = position > -1.0 && position < (size - 1) as f32;
        let position = if inside { position } else { 0.0 };
        let clamped = Self::inside(position.max(0.0));
        Self {
            fraction: clamped.fraction + position.min(0.0),
            inside: if inside { 1.0 } else { 0.0 },
            ..clamped
        }
    }
}

#[inline(always)]
fn bilinear(team: impl Team, plan: &Plan, x: Coordinate, y: Coordinate) -> f32 {
    let index = y.pixel * plan.pitch + x.pixel + PAD_COLUMNS;
    let row = |index: u32| {
        lerp(team.get(plan.arrays.image, index), team.get(plan.arrays.image, index + 1), x.fraction)
    };
    lerp(row(index), row(index + plan.pitch), y.fraction)
}

/// Gives `emit` each mean and its place among the four quadrant profiles.
///
/// A thread takes all four quadrants at once, since they share two x and two y coordinates. Warps whose rings
/// lie wholly inside skip the tests.
#[inline(always)]
pub fn sample_quadrants<T: Thread, M: Memory>(
    block: Block<T, M>,
    plan: &Plan,
    centre: Point,
    iteration: u32,
    fallback: f32,
    emit: impl Fn(u32, f32),
) {
    let grid = &plan.qi_grid;
    let [angles, stride] = block.constant(plan.qi_angles, iteration);
    let room = plan.room_around(centre);
    let sum_part = |ring: u32, part: u32| {
        let radius = fma(ring as f32, grid.ring_step_px, grid.first_radius_px);
        let sum_with = |along_x: &dyn Fn(f32) -> Coordinate, along_y: &dyn Fn(f32) -> Coordinate| {
            let (mut sums, mut angle) = ([0.0f32; 8], part);
            while angle < angles {
                let direction = block.constant(grid.directions, angle * stride);
                let [right, left] =
                    [radius, -radius].map(|radius| along_x(fma(radius, direction.first, centre[0])));
                let [lower, upper] =
                    [radius, -radius].map(|radius| along_y(fma(radius, direction.second, centre[1])));
                let corners = [(right, lower), (left, lower), (left, upper), (right, upper)];
                crate::unrolled!(quadrant in [0, 1, 2, 3] {
                    let (x, y) = corners[quadrant];
                    sums[quadrant] = fma(bilinear(block, plan, x, y), x.inside * y.inside, sums[quadrant]);
                    sums[quadrant + 4] += x.inside * y.inside;
                });
                angle += PARTS;
            }
            sums
        };
        let wholly_inside = radius + 1e-3 < room[0] && radius + 1e-3 < room[1];
        match warp::any(block.thread, !wholly_inside) {
            false => sum_with(&Coordinate::inside, &Coordinate::inside),
            true => {
                sum_with(&|x| Coordinate::anywhere(x, plan.width), &|y| Coordinate::anywhere(y, plan.height))
            }
        }
    };
    sum_parts(block, grid.rings, PARTS, sum_part, |ring, sums| {
        crate::unrolled!(quadrant in [0, 1, 2, 3] {
            emit(quadrant as u32 * grid.rings + ring, mean(sums[quadrant], sums[quadrant + 4], LEAST_QUADRANT_SAMPLES, fallback));
        });
    });
}

#[inline(always)]
fn mean(sum: f32, count: f32, least_count: f32, fallback: f32) -> f32 {
    if count >= least_count { sum * crate::math::fast_recip(count) } else { fallback }
}

#[inline(always)]
pub(super) fn mean_along_rays<T: Thread, M: Memory>(block: Block<T, M>, plan: &Plan, rays: &Rays) {
    let sum_part = |index: u32, part: u32| {
        let distance = fma(index as f32, rays.distance_step_px, rays.first_distance_px);
        let (mut sums, mut ray) = ([0.0f32; 2], part);
        while ray < rays.count {
            let (start, direction) = rays.ray(block, ray);
            let x = Coordinate::anywhere(fma(distance, direction[0], start[0]), plan.width);
            let y = Coordinate::anywhere(fma(distance, direction[1], start[1]), plan.height);
            sums = [
                fma(bilinear(block, plan, x, y), x.inside * y.inside, sums[0]),
                fma(x.inside, y.inside, sums[1]),
            ];
            ray += PARTS;
        }
        sums
    };
    sum_parts(block, rays.means, PARTS, sum_part, |index, [sum, count]| {
        block.set(
            plan.arrays.samples,
            rays.first_output + index,
            mean(sum, count, rays.least_samples, rays.fallback),
        );
    });
}
