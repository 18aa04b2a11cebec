//! qtrk's test images.

use std::f64::consts::TAU;

use beadvox::for_bindings::{normal_numbers, poisson_counts};

use super::Image;
use super::image::row_count;
use super::rays::ring_step_px;
use crate::failure::{Outcome, ensure};

const MOST_OVERSAMPLING: usize = 64;
/// The points at which a Gaussian is summed across a pixel.
const SPOT_POINTS: usize = 64;
/// The narrowest Gaussian that those points resolve.
const LEAST_SIGMA_PX: f32 = 0.02;

/// The profile at the fractional plane `z` of a table whose rows are planes: linear between two planes, or with
/// `spline` a uniform cubic B-spline over four.
pub fn blend_planes(table: &Image, z: f32, spline: bool) -> Outcome<Vec<f32>> {
    let planes = table.height;
    ensure!(z.is_finite(), BEADVOX_ERROR_INVALID_INPUT, "z must be finite, and is {z}");
    ensure!(
        !spline || planes >= 4,
        BEADVOX_ERROR_INVALID_INPUT,
        "a spline needs 4 planes, and the table has {planes}"
    );
    let (first, weights) = if spline {
        let second = (z as usize).clamp(1, planes - 3);
        let t = z - second as f32;
        let inner = |t: f32| 4.0 - 6.0 * t * t + 3.0 * t.powi(3);
        (second - 1, [(1.0 - t).powi(3), inner(t), inner(1.0 - t), t.powi(3)].map(|weight| weight / 6.0))
    } else {
        let z = z.clamp(0.0, (planes - 1) as f32);
        ((z as usize).min(planes - 1), [1.0 - z.fract(), z.fract(), 0.0, 0.0])
    };
    let mut profile = vec![0.0; table.width];
    for (plane, weight) in table.pixels.chunks_exact(table.width).skip(first).zip(weights) {
        profile.iter_mut().zip(plane).for_each(|(sum, value)| *sum += weight * value);
    }
    Ok(profile)
}

/// Draws a round pattern about (`x`, `y`) from its profile, whose rings run from the inner radius to one step short of
/// the outer. Each pixel is the mean of `oversampling` points along each axis.
pub fn draw_profile(
    pixels: &mut [f32],
    width: usize,
    profile: &[f32],
    [inner_radius_px, outer_radius_px]: [f32; 2],
    [x, y]: [f32; 2],
    oversampling: usize,
) -> Outcome {
    row_count(pixels, width)?;
    let rings = profile.len();
    ensure!(rings >= 2, BEADVOX_ERROR_INVALID_SETTING, "a profile needs 2 rings, and has {rings}");
    ensure!(
        (1..=MOST_OVERSAMPLING).contains(&oversampling),
        BEADVOX_ERROR_INVALID_SETTING,
        "the oversampling must be 1 to {MOST_OVERSAMPLING}, not {oversampling}"
    );
    let step_px = ring_step_px(inner_radius_px, outer_radius_px, rings)?;
    let offset_px = |point: usize| (point as f32 + 0.5) / oversampling as f32 - 0.5;
    for (index, pixel) in pixels.iter_mut().enumerate() {
        let value_at = |point: usize| {
            let across = (index % width) as f32 + offset_px(point % oversampling) - x;
            let down = (index / width) as f32 + offset_px(point / oversampling) - y;
            let ring = ((across.hypot(down) - inner_radius_px) / step_px).clamp(0.0, (rings - 2) as f32);
            let inner = (ring as usize).min(rings - 2);
            profile[inner] + ring.fract() * (profile[inner + 1] - profile[inner])
        };
        *pixel = (0..oversampling.pow(2)).map(value_at).sum::<f32>() / oversampling.pow(2) as f32;
    }
    Ok(())
}

/// Draws a Gaussian spot about (`x`, `y`), whose pixels add up to `total` above the `background`.
pub fn draw_gaussian_spot(
    pixels: &mut [f32],
    width: usize,
    [x, y]: [f32; 2],
    sigma_px: f32,
    total: f32,
    background: f32,
) -> Outcome {
    let height = row_count(pixels, width)?;
    ensure!(
        sigma_px >= LEAST_SIGMA_PX,
        BEADVOX_ERROR_INVALID_SETTING,
        "σ must be at least {LEAST_SIGMA_PX}, not {sigma_px}"
    );
    let share = |pixel: usize, centre: f32| {
        let density = |point: usize| {
            let at = pixel as f64 + (point as f64 + 0.5) / SPOT_POINTS as f64 - 0.5;
            (-0.5 * ((at - f64::from(centre)) / f64::from(sigma_px)).powi(2)).exp()
        };
        ((0..SPOT_POINTS).map(density).sum::<f64>() / (SPOT_POINTS as f64 * TAU.sqrt())) as f32 / sigma_px
    };
    let columns: Vec<f32> = (0..width).map(|column| share(column, x)).collect();
    for (row, of_row) in pixels.chunks_exact_mut(width).zip((0..height).map(|row| share(row, y))) {
        row.iter_mut()
            .zip(&columns)
            .for_each(|(pixel, column)| *pixel = background + total * of_row * column);
    }
    Ok(())
}

/// Maps the lowest pixel to 0 and the highest to 1. A flat image becomes 0.
pub fn stretch_to_unit_range(pixels: &mut [f32]) {
    let lowest = pixels.iter().copied().fold(f32::INFINITY, f32::min);
    let highest = pixels.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let range = (highest - lowest).max(f32::MIN_POSITIVE);
    pixels.iter_mut().for_each(|pixel| *pixel = (*pixel - lowest) / range);
}

/// Replaces each pixel with a count of photons, scaled and cut to a whole number. A pixel of 1 gets `photons` on
/// average, and comes out near `level`.
pub fn add_shot_noise(pixels: &mut [f32], photons: f32, level: f32, seed: u64) {
    let mut draw_count = poisson_counts(seed);
    for pixel in pixels {
        let count = draw_count(f64::from(*pixel * photons).max(0.0));
        *pixel = (count * f64::from(level) / f64::from(photons)).trunc() as f32;
    }
}

/// Adds normal noise of the standard deviation `sigma` to each pixel, and cuts the result off at 0.
pub fn add_gaussian_noise(pixels: &mut [f32], sigma: f32, seed: u64) {
    let mut draw = normal_numbers(seed);
    pixels.iter_mut().for_each(|pixel| *pixel = (*pixel + sigma * draw() as f32).max(0.0));
}
