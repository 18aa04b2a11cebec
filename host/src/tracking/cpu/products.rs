//! The sums of the image fit.

use beadvox_gpu::add_image_products;
use beadvox_gpu::tracking::Levels;
use beadvox_gpu::tracking::image_equations::{LEAST_VARIANCE, PRODUCTS, Probe, Products, offset_px};
use beadvox_gpu::tracking::image_model::{IMAGE_ZERO, SPAN, image_pitch, image_rows};
use fearless_simd::prelude::*;

use super::fold::Folder;
use super::image::{AlignedValues, Image, LANES, counting_from, vector_at};
use crate::tracking::plan::Model;

/// The model at one z. Its buffers are empty unless a bead has a model.
pub(super) struct ProductSums {
    radius_px: u32,
    /// Laid out as a knot's image.
    values: AlignedValues,
    slopes: AlignedValues,
    column_fades: AlignedValues,
}

impl ProductSums {
    pub fn new(model: &Model) -> Self {
        let radius_px = model.plan.rings.radius_px;
        let zeroed = |len: u32| {
            AlignedValues::zeroed(if model.images.is_empty() { 0 } else { len as usize + 2 * LANES })
        };
        let image = || zeroed(image_rows(radius_px) * image_pitch(radius_px));
        Self { radius_px, values: image(), slopes: image(), column_fades: zeroed(2 * radius_px) }
    }

    /// `images` begin with the first that the probe draws on.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &mut self,
        simd: S,
        folder: &mut Folder,
        image: &Image,
        images: &[u16],
        probe: &Probe,
        levels: &Levels,
    ) -> Products {
        let (radius_px, lanes) = (self.radius_px, S::f32s::LEN);
        let counted = |axis: usize| {
            let counts = |&index: &u32| probe.fade(axis, index, radius_px) > 0.0;
            let first = (0..2 * radius_px).find(counts).unwrap_or(0);
            first as usize..(0..2 * radius_px).rfind(counts).map_or(first, |last| last + 1) as usize
        };
        let (columns, rows) = (counted(0), counted(1));
        let before = [columns.start, rows.start].map(|first| (radius_px as usize).saturating_sub(first));
        let (centred, centred_pitch) =
            folder.interpolate(simd, image, probe.centre, before, [columns.len(), rows.len()], levels);
        self.blend(images, probe);
        for (fade, column) in self.column_fades.iter_mut().zip(columns.start as u32..) {
            *fade = probe.fade(0, column, radius_px);
        }

        let pitch = image_pitch(radius_px) as usize;
        let (values, slopes, column_fades): (&[f32], &[f32], &[f32]) =
            (&self.values, &self.slopes, &self.column_fades);
        let splat = |value: f32| S::f32s::splat(simd, value);
        let mut sums = [splat(0.0); PRODUCTS];
        for (row, frame) in rows.zip(centred.chunks(centred_pitch)) {
            let (row_fade, y_px) = (probe.fade(1, row as u32, radius_px), offset_px(row as u32, radius_px));
            let len = columns.len().next_multiple_of(lanes);
            let from = |row: usize, column: usize| row * pitch + columns.start + column;
            let [above, left, own, right, below] =
                [(row, 1), (row + 1, 0), (row + 1, 1), (row + 1, 2), (row + 2, 1)]
                    .map(|(row, column)| &values[from(row, column)..][..len]);
            let (slopes, frame, fades) =
                (&slopes[from(row + 1, 1)..][..len], &frame[..len], &column_fades[..len]);
            for start in (0..len).step_by(lanes) {
                let at = |values: &[f32]| vector_at::<S, S::f32s>(simd, values, start);
                let own = at(own);
                let noise = own.mul_add(probe.noise_slope, splat(1.0)).max(LEAST_VARIANCE);
                let x_px: S::f32s = counting_from(simd, offset_px((columns.start + start) as u32, radius_px));
                let light = [x_px * noise, noise * y_px];
                let frame = light[1].mul_add(-probe.light_slopes[1], at(frame) - probe.offset);
                let residual = own.mul_add(-probe.gain, light[0].mul_add(-probe.light_slopes[0], frame));
                let weight = at(fades) * row_fade / (residual * probe.per_outlier).mul_add(residual, noise);
                let shapes = [
                    light[0],
                    light[1],
                    own,
                    at(left) - at(right),
                    at(above) - at(below),
                    at(slopes),
                    residual,
                ];
                add_image_products!(sums, weight, shapes, |a: S::f32s, b: S::f32s, sum: S::f32s| a
                    .mul_add(b, sum));
            }
        }
        sums.map(|sum| sum.as_slice().iter().sum())
    }

    /// The lanes are left to the auto-vectoriser.
    #[inline(always)]
    fn blend(&mut self, images: &[u16], probe: &Probe) {
        let len = (image_rows(self.radius_px) * image_pitch(self.radius_px)) as usize;
        let images: [&[u16]; SPAN] = std::array::from_fn(|knot| &images[knot * len..][..len]);
        let (values, slopes) = (&mut self.values[..len], &mut self.slopes[..len]);
        for index in 0..len {
            let level = |knot: usize| (i32::from(images[knot][index]) - i32::from(IMAGE_ZERO)) as f32;
            let [a, b, c, d] = [level(0), level(1), level(2), level(3)];
            let blend =
                |weights: [f32; SPAN]| (a * weights[0] + b * weights[1]) + (c * weights[2] + d * weights[3]);
            (values[index], slopes[index]) = (blend(probe.weights), blend(probe.slopes));
        }
    }
}
