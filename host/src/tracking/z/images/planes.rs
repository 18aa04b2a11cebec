//! One bead's good planes, normalised, and what can be measured on their images.

use std::ops::Range;

use beadvox_gpu::tracking::image_model::image_rows;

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
    /// With zero mean and unit variance over the covered points.
    pub values: Vec<f32>,
    /// The mean and the deviation that they had.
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

/// In lanes, which the compiler may not choose by itself, since they change the rounding.
#[inline(always)]
pub(in crate::tracking) fn dot(a: &[f32], b: &[f32]) -> f64 {
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut lanes = [0.0; 32];
    for (a, b) in a_runs.iter().zip(b_runs) {
        (0..32).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    f64::from(lanes.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>())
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

    /// The mean of the product of two images.
    pub fn mean_product(&self, a: &[f32], b: &[f32]) -> f64 {
        let total: f64 = self.rows.iter().map(|row| dot(&a[row.clone()], &b[row.clone()])).sum();
        total / (self.rows.len() * self.rows[0].len()) as f64
    }

    /// The points that have this many covered ones on each side.
    fn inner_points(&self, margin: usize) -> impl Iterator<Item = usize> {
        let rows = self.rows.iter().take(self.rows.len().saturating_sub(margin)).skip(margin);
        rows.flat_map(move |row| row.start + margin..row.end.saturating_sub(margin))
    }

    pub fn plane(&self, mean: &MeanImage) -> Plane {
        let mut values = mean.values();
        let brightness = self.mean_product(&values, &vec![1.0; values.len()]);
        let extreme =
            values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max((value - brightness as f32).abs()));
        values.iter_mut().for_each(|value| *value = (*value - brightness as f32) / extreme);
        let deviation = self.mean_product(&values, &values).sqrt().max(1e-9);
        values.iter_mut().for_each(|value| *value /= deviation as f32);
        Plane {
            position: mean.position,
            frames: mean.frames,
            centre: mean.centre,
            values,
            brightness,
            lopsidedness_px2: mean.lopsidedness_px2,
            contrast: deviation * f64::from(extreme),
        }
    }

    /// Along x and along y: the [slope ratio](beadvox_gpu::tracking::image_model::Knot::slope_ratio) of a model, and
    /// how far an image that leaves `residual` lies from it.
    pub fn slope_ratio_and_offset_px(&self, model: &[f32], residual: &[f32]) -> [[f64; 2]; 2] {
        [1, self.side].map(|stride| {
            let (mut plain, mut exact, mut along) = (1e-20, 1e-20, 0.0);
            for point in self.inner_points(DERIVATIVE.len()) {
                let across = |points: usize| model[point + points * stride] - model[point - points * stride];
                let quotient = 0.5 * across(1);
                plain += f64::from(quotient * quotient);
                exact += f64::from(
                    quotient
                        * (1..).zip(DERIVATIVE).map(|(points, weight)| weight * across(points)).sum::<f32>(),
                );
                along += f64::from(quotient * residual[point]);
            }
            [(exact / plain).clamp(1.0, 3.0), -along / exact]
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
    pub fn add(&mut self, window: &Window, plane: &Plane, model: &[f32], residual: &[f32]) {
        let (mut count, mut variance, mut level, mut product) = (1e-20, 0.0, 0.0, 0.0);
        for point in window.inner_points(1) {
            // This takes out smooth errors of the model, and leaves the noise.
            let bend = |point: usize| residual[point - 1] + residual[point + 1] - 2.0 * residual[point];
            let square = f64::from(
                (bend(point - window.side) + bend(point + window.side) - 2.0 * bend(point)).powi(2),
            );
            let value = f64::from(model[point]);
            (count, variance, level, product) =
                (count + 1.0, variance + square, level + value, product + square * value);
        }
        let [variance, level, product] = [variance, level, product].map(|sum| sum / count);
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
            let darkest = plane.values.iter().fold(-0.1, |least: f32, &value| least.min(value));
            (per_pixel_value * plane.contrast).max(0.0).min(-1.0 / f64::from(darkest))
        };
        planes.iter().map(slope).collect()
    }
}
