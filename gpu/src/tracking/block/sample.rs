//! qtrk's bilinear samples on rings and rays.

use super::{Block, Memory, sum_parts};
use crate::math::{add_rounding_down, fma, lerp, multiply_add};
use crate::tracking::classic::{LEAST_QUADRANT_SAMPLES, Rays};
use crate::tracking::{Pair, Plan, Point, Team};
use crate::{Thread, warp};

/// Threads that share the samples of one mean.
const PARTS: u32 = 4;

/// Adding 1.5 * 2²³ leaves a position's whole part in the low bits, which is cheaper than a conversion.
const BIAS: f32 = 12_582_912.0;

/// A position as a pixel and the fraction past it.
#[derive(Clone, Copy)]
struct Coordinate {
    /// The pixel plus the bits of [`BIAS`].
    biased_pixel: u32,
    fraction: f32,
    /// 1 if a sample here counts, else 0.
    inside: f32,
}

impl Coordinate {
    #[inline(always)]
    fn inside(position: f32) -> Self {
        let biased = add_rounding_down(position, BIAS);
        Self { biased_pixel: biased.to_bits(), fraction: position - (biased - BIAS), inside: 1.0 }
    }

    /// As in qtrk, a position between -1 and 0 counts, and is extrapolated.
    #[inline(always)]
    fn anywhere(position: f32, size: u32) -> Self {
        let inside = position > -1.0 && position < (size - 1) as f32;
        let position = if inside { position } else { 0.0 };
        let biased = add_rounding_down(position.max(0.0), BIAS);
        Self {
            biased_pixel: biased.to_bits(),
            fraction: position - (biased - BIAS),
            inside: if inside { 1.0 } else { 0.0 },
        }
    }
}

/// The working image, addressed by biased pixels. The biases are taken off once, in the start.
#[derive(Clone, Copy)]
struct Sampler<T, M> {
    block: Block<T, M>,
    start: u32,
    pitch_bytes: u32,
}

impl<T: Thread, M: Memory> Sampler<T, M> {
    #[inline(always)]
    fn new(block: Block<T, M>, plan: &Plan) -> Self {
        const { assert!(!M::IS_NARROW) };
        let (first_pixel, pitch_bytes) =
            (block.address_of(plan.arrays.image, plan.pixel_index(0, 0)), 4 * plan.pitch);
        Self {
            block,
            start: first_pixel.wrapping_sub(BIAS.to_bits().wrapping_mul(4 + pitch_bytes)),
            pitch_bytes,
        }
    }

    /// `sum` plus the sample at (x, y), if it counts. Samples with the same x or y share that part of the work.
    #[inline(always)]
    fn add(self, sum: f32, x: Coordinate, y: Coordinate) -> f32 {
        let row = |start: u32| {
            let column = multiply_add(x.biased_pixel, 4, start);
            let [left, right] = self.block.get_at(multiply_add(y.biased_pixel, self.pitch_bytes, column));
            lerp(left, right, x.fraction)
        };
        let (upper, lower) = (row(self.start), row(self.start.wrapping_add(self.pitch_bytes)));
        let weight = x.inside * y.inside;
        fma(lower, weight * y.fraction, fma(upper, weight * (1.0 - y.fraction), sum))
    }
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
    let (grid, sampler) = (&plan.qi_grid, Sampler::new(block, plan));
    let [angles, stride] = block.constant(plan.qi_angles, iteration);
    let room = plan.room_around(centre);
    let sum_part = |ring: u32, part: u32| {
        let radius = fma(ring as f32, grid.ring_step_px, grid.first_radius_px);
        let sum_angles = |tested: bool| {
            let coordinate = |position, size| {
                if tested { Coordinate::anywhere(position, size) } else { Coordinate::inside(position) }
            };
            let untested_count = if tested { 0.0 } else { ((angles + PARTS - 1 - part) / PARTS) as f32 };
            let (mut sums, mut counts, mut angle) = ([0.0f32; 4], [untested_count; 4], part * stride);
            while angle < angles * stride {
                let Pair { first: cos, second: sin } = block.constant(grid.directions, angle);
                let [right, left] =
                    [radius, -radius].map(|radius| coordinate(fma(radius, cos, centre[0]), plan.width));
                let [lower, upper] =
                    [radius, -radius].map(|radius| coordinate(fma(radius, sin, centre[1]), plan.height));
                let corners = [(right, lower), (left, lower), (left, upper), (right, upper)];
                crate::unrolled!(quadrant in [0, 1, 2, 3] {
                    let (x, y) = corners[quadrant];
                    sums[quadrant] = sampler.add(sums[quadrant], x, y);
                    if tested {
                        counts[quadrant] += x.inside * y.inside;
                    }
                });
                angle += PARTS * stride;
            }
            bytemuck::cast::<_, [f32; 8]>([sums, counts])
        };
        let wholly_inside = radius + 1e-3 < room[0] && radius + 1e-3 < room[1];
        if warp::any(block.thread, !wholly_inside) { sum_angles(true) } else { sum_angles(false) }
    };
    sum_parts(block, grid.rings, PARTS, sum_part, |ring, sums| {
        crate::unrolled!(quadrant in [0, 1, 2, 3] {
            let mean = mean(sums[quadrant], sums[quadrant + 4], LEAST_QUADRANT_SAMPLES, fallback);
            emit(quadrant as u32 * grid.rings + ring, mean);
        });
    });
}

#[inline(always)]
fn mean(sum: f32, count: f32, least_count: f32, fallback: f32) -> f32 {
    if count >= least_count { sum * crate::math::fast_recip(count) } else { fallback }
}

#[inline(always)]
pub(super) fn mean_along_rays<T: Thread, M: Memory>(block: Block<T, M>, plan: &Plan, rays: &Rays) {
    let sampler = Sampler::new(block, plan);
    let sum_part = |index: u32, part: u32| {
        let distance = fma(index as f32, rays.distance_step_px, rays.first_distance_px);
        let (mut sums, mut ray) = ([0.0f32; 2], part);
        while ray < rays.count {
            let (start, direction) = rays.ray(block, ray);
            let x = Coordinate::anywhere(fma(distance, direction[0], start[0]), plan.width);
            let y = Coordinate::anywhere(fma(distance, direction[1], start[1]), plan.height);
            sums = [sampler.add(sums[0], x, y), fma(x.inside, y.inside, sums[1])];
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
