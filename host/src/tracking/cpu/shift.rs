//! Shifting the ROI by a fraction of a pixel, so that its points lie evenly about a centre.

use beadvox_gpu::tracking::rings::{Interpolator, TAPS};
use beadvox_gpu::tracking::{Levels, Point};
use beadvox_gpu::unrolled;
use fearless_simd::prelude::*;

use super::image::Image;
use crate::tracking::vectors::{AlignedValues, LANES, vector_at};

/// The points about a centre that lie within the rings' radius and between the ROI's outer pixels.
pub(super) struct Shifted {
    radius_px: usize,
    /// Row by row, with a vector of padding at each end.
    pub values: AlignedValues,
    pub pitch: usize,
    /// The place in `values` of the point half a pixel to the right of the centre and below it.
    pub origin: usize,
}

/// The points on one side of a centre that has `room_px` to the outer pixel.
#[inline(always)]
pub(super) fn points_within(room_px: f32, radius_px: usize) -> usize {
    ((room_px - 0.5).ceil() as usize).min(radius_px)
}

impl Shifted {
    pub fn new(radius_px: u32) -> Self {
        let radius_px = radius_px as usize;
        let pitch = (2 * radius_px).next_multiple_of(LANES);
        Self { radius_px, values: AlignedValues::zeroed(2 * radius_px * pitch + 2 * LANES), pitch, origin: 0 }
    }

    /// A vector of columns goes down the image, feeding a vertical filter that stays in registers.
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, image: &Image, centre: Point, levels: &Levels) {
        let before = centre.map(|place| points_within(place, self.radius_px));
        let [columns, rows] = [(0, image.width), (1, image.height)].map(|(axis, size)| {
            before[axis] + points_within((size - 1) as f32 - centre[axis], self.radius_px)
        });
        self.origin = LANES + before[1] * self.pitch + before[0];

        let [across, down] = [0, 1].map(|axis| Interpolator::new(centre[axis], before[axis] as u32));
        let vertical = down.weights.map(|weight| weight * levels.scale());
        let offset = S::f32s::splat(simd, -levels.mean * levels.scale());
        let (pixels, values, pitch): (&[f32], &mut [f32], _) = (&image.values, &mut self.values, self.pitch);
        for x in (0..columns).step_by(S::f32s::LEN) {
            let mut pending = [offset; TAPS];
            for row in 0..rows + TAPS - 1 {
                let y = (down.first_pixel + row as i32).clamp(0, image.height as i32 - 1) as usize;
                let start = (image.row_start(y) + x).wrapping_add_signed(across.first_pixel as isize);
                let window = &pixels[start..start + S::f32s::LEN + TAPS - 1];
                let mut filtered = vector_at::<S, S::f32s>(simd, window, 0) * across.weights[0];
                unrolled!(tap in [1, 2, 3, 4, 5, 6, 7] {
                    filtered = vector_at::<S, S::f32s>(simd, window, tap).mul_add(across.weights[tap], filtered);
                });
                unrolled!(tap in [7, 6, 5, 4, 3, 2, 1] { pending[tap] = filtered.mul_add(vertical[tap], pending[tap - 1]); });
                pending[0] = filtered.mul_add(vertical[0], offset);
                if let Some(done) = row.checked_sub(TAPS - 1) {
                    pending[TAPS - 1].store_slice(&mut values[LANES + done * pitch + x..][..S::f32s::LEN]);
                }
            }
        }
    }
}
