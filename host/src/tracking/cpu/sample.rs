//! qtrk's bilinear samples along rays, a vector at a time.
//!
//! Each pixel is stored beside the one below it, so one 16-byte load brings the four pixels of a sample. That
//! needs no gather instruction, and works on every instruction set.

use beadvox_gpu::tracking::classic::{QUADRANT_SIGNS, Rays};
use beadvox_gpu::tracking::{Plan, Team};
use beadvox_gpu::unrolled;
use fearless_simd::prelude::*;
use fearless_simd::{Bytes, f32x4, f32x16};

use super::image::Image;
use super::team::Alone;
use crate::tracking::vectors::{AlignedValues, LANES, counting_from, vector_at};

/// Rays whose cells are worked out before any is sampled, so that no load waits for its address.
const BATCH_RAYS: usize = 8;

/// Where the samples of a ray fall along one axis.
#[derive(Clone, Copy)]
struct Coordinates<S: Simd> {
    fractions: S::f32s,
    inside: S::mask32s,
}

/// Where the samples of a ray and of its mirror images fall.
#[derive(Clone, Copy)]
struct Cells<S: Simd> {
    /// The pairs of each quadrant.
    places: [S::u32s; 4],
    /// By axis, and then forwards and mirrored.
    axes: [[Coordinates<S>; 2]; 2],
}

/// For each axis, 1 if the quadrant is mirrored along it.
#[inline(always)]
fn sides(quadrant: usize) -> [usize; 2] {
    [usize::from(QUADRANT_SIGNS[quadrant][0] < 0.0), usize::from(QUADRANT_SIGNS[quadrant][1] < 0.0)]
}

/// The even and the odd values of each block of four: first those of `a`, then those of `b`.
#[inline(always)]
fn unzip_blocks<S: Simd>(simd: S, a: S::f32s, b: S::f32s) -> [S::f32s; 2] {
    let (from_a, mut halves) = (S::u32s::from_fn(simd, |lane| lane as u32 & 2).simd_eq(0), [a; 2]);
    unrolled!(odd in [0, 1] {
        let bytes = <S::f32s as Bytes>::Bytes::from_fn(simd, |byte| (byte % 4 + 4 * odd + 2 * (byte & 4)) as u8);
        halves[odd] = from_a.select(a.swizzle_dyn_within_blocks(bytes), b.swizzle_dyn_within_blocks(bytes));
    });
    halves
}

#[derive(Default)]
pub(super) struct Sampler {
    pairs: AlignedValues,
    pitch: usize,
}

impl Sampler {
    #[inline(always)]
    pub fn pair_rows<S: Simd>(&mut self, simd: S, image: &Image) {
        if self.pairs.is_empty() {
            *self = Self {
                pairs: AlignedValues::zeroed(2 * image.pitch * (image.height - 1)),
                pitch: image.pitch,
            };
        }
        for (y, pairs) in self.pairs.chunks_exact_mut(2 * image.pitch).enumerate() {
            for (x, pairs) in (0..image.width).step_by(LANES).zip(pairs.chunks_exact_mut(2 * LANES)) {
                let own: f32x16<S> = vector_at(simd, &image.values, image.row_start(y) + x);
                let below: f32x16<S> = vector_at(simd, &image.values, image.row_start(y + 1) + x);
                let (low, high) = own.interleave(below);
                low.store_slice(&mut pairs[..LANES]);
                high.store_slice(&mut pairs[LANES..]);
            }
        }
    }

    /// The samples of one quadrant.
    ///
    /// # Safety
    /// Every place has two pairs from it on.
    #[inline(always)]
    unsafe fn bilinear<S: Simd>(&self, simd: S, cells: &Cells<S>, quadrant: usize) -> S::f32s {
        let [side_x, side_y] = sides(quadrant);
        let (across, down) = (cells.axes[0][side_x].fractions, cells.axes[1][side_y].fractions);
        // Block `b` of vector `k` gets the pixels of lane `4 * b + k`, so that no shuffle leaves its block.
        let (blocks, mut quads) = (S::u32s::from_fn(simd, |lane| lane as u32 / 4), [across; 4]);
        unrolled!(k in [0, 1, 2, 3] {
            unrolled!(block in [0, 1, 2, 3] {
                if let Some(&place) = cells.places[quadrant].as_slice().get(4 * block + k) {
                    // SAFETY: passed on to the caller.
                    let quad = unsafe { self.pairs.as_ptr().add(2 * place as usize).cast::<f32x4<S>>().read_unaligned() };
                    quads[k] = blocks.simd_ge(block as u32).select(S::f32s::block_splat(quad), quads[k]);
                }
            });
        });
        let ([upper_a, lower_a], [upper_b, lower_b]) =
            (unzip_blocks(simd, quads[0], quads[1]), unzip_blocks(simd, quads[2], quads[3]));
        let ([upper_left, upper_right], [lower_left, lower_right]) =
            (unzip_blocks(simd, upper_a, upper_b), unzip_blocks(simd, lower_a, lower_b));
        let upper = (upper_right - upper_left).mul_add(across, upper_left);
        let lower = (lower_right - lower_left).mul_add(across, lower_left);
        (lower - upper).mul_add(down, upper)
    }

    /// The means along the rays alone if `QUADRANTS` is 1. If it is 4, those of their mirror images follow.
    #[inline(always)]
    pub fn mean_along_rays<S: Simd, const QUADRANTS: usize>(
        &self,
        simd: S,
        team: Alone,
        plan: &Plan,
        rays: &Rays,
    ) {
        let (zero, room) = (S::f32s::splat(simd, 0.0), plan.room_around(rays.origin));
        let nowhere = Coordinates { fractions: zero, inside: zero.simd_lt(zero) };
        let mut batch = [Cells { places: [S::u32s::splat(simd, 0); 4], axes: [[nowhere; 2]; 2] }; BATCH_RAYS];
        for first in (0..rays.means).step_by(S::f32s::LEN) {
            let distances = counting_from::<S, S::f32s>(simd, first as f32)
                .mul_add(rays.distance_step_px, rays.first_distance_px);
            let reach_px = distances.abs().reduce_max() + 1e-3;
            let totals = if rays.origin_step == [0.0; 2] && reach_px < room[0] && reach_px < room[1] {
                self.sum_rays::<S, QUADRANTS, true>(team, plan, rays, distances, simd, &mut batch)
            } else {
                self.sum_rays::<S, QUADRANTS, false>(team, plan, rays, distances, simd, &mut batch)
            };
            for (quadrant, [sums, counts]) in (0..).zip(totals) {
                let means = counts.simd_ge(rays.least_samples).select(sums / counts, zero + rays.fallback);
                for (index, &mean) in (first..rays.means).zip(means.as_slice()) {
                    team.set(plan.arrays.samples, rays.first_output + quadrant * rays.means + index, mean);
                }
            }
        }
    }

    /// For each quadrant, the sums and counts of the samples that lie in the ROI. Positions are cut toward zero,
    /// so as in qtrk those between -1 and 0 are extrapolated.
    #[inline(always)]
    fn sum_rays<S: Simd, const QUADRANTS: usize, const ALL_INSIDE: bool>(
        &self,
        team: Alone,
        plan: &Plan,
        rays: &Rays,
        distances: S::f32s,
        simd: S,
        batch: &mut [Cells<S>; BATCH_RAYS],
    ) -> [[S::f32s; 2]; QUADRANTS] {
        let (zero, ends) = (S::f32s::splat(simd, 0.0), [(plan.width - 1) as f32, (plan.height - 1) as f32]);
        let last_place = self.pairs.len().checked_sub(4).expect("the rows are paired") as u32 / 2;
        let mut totals = [[zero, if ALL_INSIDE { zero + rays.count as f32 } else { zero }]; QUADRANTS];
        for first_ray in (0..rays.count).step_by(BATCH_RAYS) {
            let batch = &mut batch[..BATCH_RAYS.min((rays.count - first_ray) as usize)];
            for (ray, cells) in (first_ray..).zip(batch.iter_mut()) {
                let ((start, direction), mut pixels) =
                    (rays.ray(team, ray), [[S::i32s::splat(simd, 0); 2]; 2]);
                unrolled!(axis in [0, 1] {
                    unrolled!(side in [0, 1] {
                        if side < QUADRANTS {
                            let positions = [distances, -distances][side].mul_add(direction[axis], start[axis]);
                            pixels[axis][side] = positions.to_int();
                            cells.axes[axis][side].fractions = positions - pixels[axis][side].to_float::<S::f32s>();
                            if !ALL_INSIDE {
                                cells.axes[axis][side].inside = positions.simd_gt(-1.0) & positions.simd_lt(ends[axis]);
                            }
                        }
                    });
                });
                for quadrant in 0..QUADRANTS {
                    let [side_x, side_y] = sides(quadrant);
                    let places = pixels[1][side_y] * self.pitch as i32 + pixels[0][side_x];
                    cells.places[quadrant] = places.bitcast::<S::u32s>().min(last_place);
                }
            }
            // The places go through memory, which is cheaper than extracting lanes.
            for cells in std::hint::black_box(&*batch) {
                for (quadrant, [sums, counts]) in totals.iter_mut().enumerate() {
                    // SAFETY: no place lies beyond `last_place`.
                    let values = unsafe { self.bilinear(simd, cells, quadrant) };
                    let [side_x, side_y] = sides(quadrant);
                    if ALL_INSIDE {
                        *sums += values;
                    } else {
                        let inside = cells.axes[0][side_x].inside & cells.axes[1][side_y].inside;
                        *sums += inside.select(values, zero);
                        *counts += inside.select(zero + 1.0, zero);
                    }
                }
            }
        }
        totals
    }
}
