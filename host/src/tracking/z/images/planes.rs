//! One bead's good planes, normalised, and what can be measured on their images.

use std::ops::Range;

use beadvox_gpu::tracking::image_model::image_rows;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::sums::{Images, extremes, means_over, vector};
use super::{MeanImage, covered_rows};

/// Weights of the differences across one, two, three and four points each way, in the true derivative.
const DERIVATIVE: [f32; 4] = [0.8, -0.2, 4.0 / 105.0, -1.0 / 280.0];
/// Planes whose residual is below this share of their contrast show no noise to learn from.
const LEAST_NOISE: f64 = 1e-3;

pub(super) struct Plane {
    pub position: f64,
    pub frames: f64,
    /// In the frame, less the drift of the stage.
    pub centre: [f64; 2],
    /// The lowest point of its normalised image.
    pub darkest: f32,
    /// The mean and the deviation that the image had over the covered points.
    pub brightness: f64,
    pub contrast: f64,
    /// The square of the distance by which its rings disagree about the centre.
    pub lopsidedness_px2: f64,
}

/// The points that all planes cover.
pub(super) struct Window {
    pub side: usize,
    pub reach_px: [f32; 4],
    rows: Vec<Range<usize>>,
}

impl Window {
    pub fn new(radius_px: u32, means: &[MeanImage]) -> Self {
        let reach_px =
            [0, 1, 2, 3].map(|side| means.iter().map(|mean| mean.reach_px[side]).fold(f32::MAX, f32::min));
        Self {
            side: image_rows(radius_px) as usize,
            reach_px,
            rows: covered_rows(radius_px, reach_px).collect(),
        }
    }

    /// The mean of the product of every two images.
    pub fn mean_products(&self, images: &Images) -> Vec<Vec<f64>> {
        let (mut products, points) = (images.products(&self.rows), self.rows.len() * self.rows[0].len());
        products.iter_mut().flatten().for_each(|product| *product /= points as f64);
        products
    }

    /// The points that have this many covered ones on each side.
    #[inline(always)]
    fn inner_rows(&self, margin: usize) -> impl Iterator<Item = Range<usize>> {
        let rows = self.rows.iter().take(self.rows.len().saturating_sub(margin)).skip(margin);
        rows.map(move |row| row.start + margin..row.end.saturating_sub(margin))
    }

    /// Fills image number `index` with a mean image, of zero mean and unit variance over the covered points.
    pub fn plane(&self, mean: &MeanImage, images: &mut Images, index: usize) -> Plane {
        dispatch!(Level::new(), simd => {
            // Levels are within a range that no square overflows, whatever the pixels' unit.
            let ([lowest, step], levels) = (mean.scale(), mean.levels());
            images.get_mut(index).iter_mut().zip(levels).for_each(|(value, &level)| *value = level.into());
            let values = images.padded(index);
            let [level] = means_over(simd, self.inner_rows(0), #[inline(always)] |point| [vector(simd, values, point)]);
            let [variance] = means_over(simd, self.inner_rows(0), #[inline(always)] |point| {
                let difference = vector(simd, values, point) - level as f32;
                [difference * difference]
            });
            let deviation = variance.sqrt().max(1e-5);
            let (offset, gain) = (level as f32, deviation.recip() as f32);
            images.get_mut(index).iter_mut().for_each(|value| *value = (*value - offset) * gain);
            Plane {
                position: mean.position,
                frames: mean.frames,
                centre: mean.centre,
                darkest: extremes(images.get(index))[0],
                brightness: lowest + step * level,
                contrast: step * deviation,
                lopsidedness_px2: mean.lopsidedness_px2,
            }
        })
    }

    /// Along x and along y: the [slope ratio](beadvox_gpu::tracking::image_model::Knot::slope_ratio) of a model, and
    /// how far an image that leaves `residual` lies from it. Both are [padded](Images::padded).
    pub fn slope_ratio_and_offset_px(&self, model: &[f32], residual: &[f32]) -> [[f64; 2]; 2] {
        [1, self.side].map(|stride| {
            let [plain, exact, along] = dispatch!(Level::new(), simd => {
                means_over(simd, self.inner_rows(DERIVATIVE.len()), #[inline(always)] |point| {
                    let quotient = (vector(simd, model, point + stride) - vector(simd, model, point - stride)) * 0.5;
                    let mut derivative = quotient * (2.0 * DERIVATIVE[0]);
                    for (points, weight) in (1..).zip(DERIVATIVE).skip(1) {
                        let after = vector(simd, model, point + points * stride);
                        derivative = (after - vector(simd, model, point - points * stride)).mul_add(weight, derivative);
                    }
                    [quotient * quotient, quotient * derivative, quotient * vector(simd, residual, point)]
                })
            });
            [((exact + 1e-20) / (plain + 1e-20)).clamp(1.0, 3.0), -along / (exact + 1e-20)]
        })
    }
}

/// Finds how the noise's variance grows with the brightness, from the planes' residuals. That holds the camera's offset
/// and read noise, whatever they are.
#[derive(Default)]
pub(super) struct NoiseModel {
    /// For each plane, in its own units: the mean variance of one frame, and the covariance of that with the model.
    planes: Vec<[f64; 2]>,
    has_noise: bool,
}

impl NoiseModel {
    /// The images are [padded](Images::padded).
    pub fn add(&mut self, window: &Window, plane: &Plane, model: &[f32], residual: &[f32]) {
        /// This takes out smooth errors of the model, and leaves the noise.
        #[inline(always)]
        fn bend<S: Simd>(simd: S, image: &[f32], point: usize) -> fearless_simd::f32x16<S> {
            vector(simd, image, point - 1) + vector(simd, image, point + 1) - vector(simd, image, point) * 2.0
        }
        let [variance, level, product] = dispatch!(Level::new(), simd => {
            means_over(simd, window.inner_rows(1), #[inline(always)] |point| {
                let outer = bend(simd, residual, point - window.side) + bend(simd, residual, point + window.side);
                let (noise, value) = (outer - bend(simd, residual, point) * 2.0, vector(simd, model, point));
                [noise * noise, value, noise * noise * value]
            })
        });
        self.has_noise |= variance.sqrt() > LEAST_NOISE;
        self.planes.push(
            [variance - level * (product - variance * level), product - variance * level]
                .map(|sum| sum * plane.frames),
        );
    }

    /// For each plane: by what share the variance grows with a unit of its model.
    pub fn slopes(&self, planes: &[Plane]) -> Vec<f64> {
        // The noise would vanish this many times the mean contrast below the mean brightness.
        let usual_contrast = planes.iter().map(|plane| plane.contrast).sum::<f64>() / planes.len() as f64;
        let ratios = planes
            .iter()
            .zip(&self.planes)
            .map(|(plane, [variance, growth])| growth / variance * usual_contrast / plane.contrast);
        let measured = crate::tracking::statistics::quantile(ratios, 0.5) / usual_contrast;
        let slope = |plane: &Plane| {
            let per_pixel_value = if self.has_noise { measured } else { plane.brightness.recip() };
            (per_pixel_value * plane.contrast).max(0.0).min(-1.0 / f64::from(plane.darkest.min(-0.1)))
        };
        planes.iter().map(slope).collect()
    }
}
