//! qtrk's radial profile at a given centre, and its match with a table that is taken as it is.

use std::f64::consts::TAU;

use super::Image;
use super::image::row_count;
use crate::failure::{Outcome, ensure};

/// A ring with fewer samples inside the image than this gets the fallback value.
const LEAST_SAMPLES: usize = 5;
/// qtrk's weights for the planes around the best one.
const PEAK_WEIGHTS: [f64; 7] = [0.15, 0.5, 0.85, 1.0, 0.85, 0.5, 0.15];
/// qtrk fits no vertex to a parabola that is flatter than this.
const LEAST_CURVATURE: f64 = 1e-9;

/// The points at which qtrk samples a radial profile: evenly spaced rings, each at the same angles.
#[derive(Clone, Debug)]
pub struct RayGrid {
    rings: usize,
    inner_radius_px: f32,
    ring_step_px: f32,
    directions: Vec<[f32; 2]>,
}

impl RayGrid {
    /// The most rings, and the most angles.
    pub const MAX_COUNT: usize = 1 << 16;

    /// The first ring lies at the inner radius, and the last one step short of the outer.
    pub fn new(rings: usize, angles: usize, inner_radius_px: f32, outer_radius_px: f32) -> Outcome<Self> {
        let counts = 1..=Self::MAX_COUNT;
        ensure!(
            counts.contains(&rings) && counts.contains(&angles),
            BEADVOX_ERROR_INVALID_SETTING,
            "a profile of {rings} rings and {angles} angles is outside {counts:?}"
        );
        let ring_step_px = ring_step_px(inner_radius_px, outer_radius_px, rings)?;
        let direction = |index: usize| {
            let (sine, cosine) = (TAU * index as f64 / angles as f64).sin_cos();
            [cosine as f32, sine as f32]
        };
        Ok(Self { rings, inner_radius_px, ring_step_px, directions: (0..angles).map(direction).collect() })
    }

    /// The mean of each ring about (`x`, `y`). A ring with under five samples inside the image gets `fallback`.
    pub fn profile(&self, image: &Image, [x, y]: [f32; 2], fallback: f32) -> Vec<f32> {
        let ring_mean = |ring: usize| {
            let radius_px = self.inner_radius_px + ring as f32 * self.ring_step_px;
            let samples = (self.directions.iter())
                .filter_map(|[across, down]| image.sample(x + radius_px * across, y + radius_px * down));
            let (sum, count) =
                samples.fold((0.0, 0), |(sum, count), value| (sum + f64::from(value), count + 1));
            if count < LEAST_SAMPLES { fallback } else { (sum / count as f64) as f32 }
        };
        (0..self.rings).map(ring_mean).collect()
    }
}

pub(super) fn ring_step_px(inner_radius_px: f32, outer_radius_px: f32, rings: usize) -> Outcome<f32> {
    let step_px = (outer_radius_px - inner_radius_px) / rings as f32;
    ensure!(
        step_px > 0.0 && step_px.is_finite(),
        BEADVOX_ERROR_INVALID_SETTING,
        "the radii {inner_radius_px} and {outer_radius_px} must be finite and rise"
    );
    Ok(step_px)
}

/// Gives a profile the mean 0 and the root mean square 1. A constant one becomes NaN.
pub fn normalise_profile(profile: &mut [f32]) {
    beadvox::for_bindings::normalise(profile, &vec![1.0; profile.len()]);
}

/// qtrk's z: the fractional plane of `table` that is nearest to `profile`. Each ring's difference is multiplied by
/// its weight before it is squared. Nothing is normalised, and the result is NaN if a value is not finite.
pub fn best_plane(profile: &[f32], table: &[f32], weights: Option<&[f32]>) -> Outcome<f64> {
    let rings = profile.len();
    row_count(table, rings)?;
    let weight_count = weights.map_or(rings, <[f32]>::len);
    ensure!(
        weight_count == rings,
        BEADVOX_ERROR_WRONG_SIZE,
        "there are {weight_count} weights for {rings} rings"
    );
    let score = |plane: &[f32]| {
        let difference = |ring: usize| {
            (f64::from(profile[ring]) - f64::from(plane[ring])) * weights.map_or(1.0, |all| all[ring].into())
        };
        -(0..rings).map(|ring| difference(ring).powi(2)).sum::<f64>()
    };
    let scores: Vec<f64> = table.chunks_exact(rings).map(score).collect();
    Ok(if scores.iter().all(|score| score.is_finite()) { parabola_peak(&scores) } else { f64::NAN })
}

/// The vertex of a weighted parabola through up to seven values about the first maximum.
fn parabola_peak(values: &[f64]) -> f64 {
    let top = (1..values.len()).fold(0, |top, index| if values[index] > values[top] { index } else { top });
    let near = top.saturating_sub(3)..values.len().min(top + 4);
    // As in qtrk, the weights start at the first point even where the table's start has cut some off.
    let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        let point = |index: usize| term(index as f64 - top as f64, values[index] - values[top]);
        near.clone().zip(PEAK_WEIGHTS).map(|(index, weight)| weight * point(index)).sum()
    };
    let total = sum(&|_, _| 1.0);
    let mean_t = sum(&|t, _| t) / total;
    let mean_square = sum(&|t, _| t * t) / total;
    let linear_by_linear = sum(&|t, _| (t - mean_t) * t);
    let linear_by_square = sum(&|t, _| (t - mean_t) * t * t);
    let square_by_square = sum(&|t, _| (t * t - mean_square) * t * t);
    let linear_by_height = sum(&|t, height| (t - mean_t) * height);
    let square_by_height = sum(&|t, height| (t * t - mean_square) * height);

    let determinant = linear_by_linear * square_by_square - linear_by_square * linear_by_square;
    let curvature = (square_by_height * linear_by_linear - linear_by_height * linear_by_square) / determinant;
    let slope = (linear_by_height * square_by_square - square_by_height * linear_by_square) / determinant;
    let has_vertex = near.len() >= 3 && curvature.abs() >= LEAST_CURVATURE;
    top as f64 - if has_vertex { 0.5 * slope / curvature } else { 0.0 }
}
