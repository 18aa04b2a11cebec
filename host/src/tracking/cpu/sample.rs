//! qtrk's bilinear samples along rays, sixteen at a time.
//!
//! Each pixel is stored beside the one below it, so one 16-byte load brings the four pixels of a sample. That
//! is faster than gather instructions, and works on every instruction set.

use beadvox_gpu::tracking::classic::Rays;
use beadvox_gpu::tracking::{Plan, Team};
use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16, i32x16, u32x16};

use super::image::{AlignedValues, Image, LANES, counting_from, vector_at};
use super::team::Alone;

#[derive(Default)]
pub(super) struct Sampler {
    pairs: AlignedValues,
}

impl Sampler {
    #[inline(always)]
    pub fn pair_rows<S: Simd>(&mut self, simd: S, image: &Image) {
        if self.pairs.is_empty() {
            self.pairs = AlignedValues::zeroed(2 * image.pitch * (image.height - 1));
        }
        for (y, pairs) in self.pairs.chunks_exact_mut(2 * image.pitch).enumerate() {
            for (x, pairs) in (0..image.width).step_by(LANES).zip(pairs.chunks_exact_mut(2 * LANES)) {
                let own: f32x16<S> = vector_at(simd, &image.values, image.row_start(y) + x);
                let (low, high) = own.interleave(vector_at::<S, f32x16<S>>(
                    simd,
                    &image.values,
                    image.row_start(y + 1) + x,
                ));
                low.store_slice(&mut pairs[..LANES]);
                high.store_slice(&mut pairs[LANES..]);
            }
        }
    }

    /// Positions are cut toward zero, so as in qtrk those between -1 and 0 are extrapolated.
    #[inline(always)]
    fn bilinear<S: Simd>(&self, simd: S, pitch: usize, x: f32x16<S>, y: f32x16<S>) -> f32x16<S> {
        let (column, row): (i32x16<S>, i32x16<S>) = (x.to_int(), y.to_int());
        let (across, down) = (x - column.to_float::<f32x16<S>>(), y - row.to_float::<f32x16<S>>());
        let last_place = self.pairs.len().checked_sub(4).expect("the rows are paired") / 2;
        let places: u32x16<S> = (row * pitch as i32 + column).cast_unsigned().min(last_place as u32);
        // The places go through memory, which is cheaper than extracting lanes.
        let places = places.to_array();
        let places = std::hint::black_box(&places);
        let mut groups = [f32x16::splat(simd, 0.0); 4];
        beadvox_gpu::unrolled!(group in [0, 1, 2, 3] {
            let mut quads = [f32x4::splat(simd, 0.0); 4];
            beadvox_gpu::unrolled!(k in [0, 1, 2, 3] {
                // SAFETY: no place lies beyond `last_place`, which has four values from it on.
                let quad = unsafe { self.pairs.as_ptr().add(2 * places[4 * group + k] as usize).cast::<[f32; 4]>().read() };
                quads[k] = f32x4::load_array(simd, quad);
            });
            groups[group] = quads[0].combine(quads[1]).combine(quads[2].combine(quads[3]));
        });
        let ((upper_a, lower_a), (upper_b, lower_b)) =
            (groups[0].deinterleave(groups[1]), groups[2].deinterleave(groups[3]));
        let ((upper_left, upper_right), (lower_left, lower_right)) =
            (upper_a.deinterleave(upper_b), lower_a.deinterleave(lower_b));
        let upper = (upper_right - upper_left).mul_add(across, upper_left);
        let lower = (lower_right - lower_left).mul_add(across, lower_left);
        (lower - upper).mul_add(down, upper)
    }

    #[inline(always)]
    pub fn mean_along_rays<S: Simd>(&self, simd: S, team: Alone, plan: &Plan, pitch: usize, rays: &Rays) {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let room = plan.room_around(rays.origin);
        for first in (0..rays.means).step_by(LANES) {
            let distances = counting_from::<S, f32x16<S>>(simd, first as f32)
                .mul_add(rays.distance_step_px, rays.first_distance_px);
            let reach_px = distances.abs().reduce_max() + 1e-3;
            let wholly_inside = rays.origin_step == [0.0; 2] && reach_px < room[0] && reach_px < room[1];
            let (mut sums, mut counts) = (zero, if wholly_inside { one * rays.count as f32 } else { zero });
            for ray in 0..rays.count {
                let (start, direction) = rays.ray(team, ray);
                let (x, y) =
                    (distances.mul_add(direction[0], start[0]), distances.mul_add(direction[1], start[1]));
                let values = self.bilinear(simd, pitch, x, y);
                if wholly_inside {
                    sums += values;
                } else {
                    let inside = x.simd_gt(-1.0)
                        & y.simd_gt(-1.0)
                        & x.simd_lt((plan.width - 1) as f32)
                        & y.simd_lt((plan.height - 1) as f32);
                    sums += inside.select(values, zero);
                    counts += inside.select(one, zero);
                }
            }
            let means = counts.simd_ge(rays.least_samples).select(sums / counts, one * rays.fallback);
            for (index, mean) in (first..rays.means).zip(means.to_array()) {
                team.set(plan.arrays.samples, rays.first_output + index, mean);
            }
        }
    }
}
