//! The maximum-likelihood fit of a Gaussian spot of known width under Poisson noise.

use core::f32::consts::{FRAC_1_SQRT_2, TAU};

use crate::math::{exp, fast_recip, limit, sqrt};
use crate::tracking::{Levels, Plan, Point, Stages, Team};

/// The model is `background + photons * Ex * Ey`, where E is the Gaussian's integral over a pixel.
#[derive(Clone, Copy)]
pub struct Spot {
    centre: Point,
    photons: f32,
    background: f32,
    /// 1 for Newton's steps, as in qtrk. 0 for the expected curvature, which always points uphill.
    newton: f32,
    least_model: f32,
}

impl Spot {
    /// A pixel's share of the likelihood's slope in x, y, photons and background, then of its curvature.
    /// `along_x` and `along_y` hold E and its two derivatives.
    #[inline(always)]
    pub fn pixel_terms(&self, value: f32, along_x: [f32; 3], along_y: [f32; 3]) -> [f32; 8] {
        let shape = along_x[0] * along_y[0];
        let per_model = fast_recip((self.background + self.photons * shape).max(self.least_model));
        let residual = value * per_model - 1.0;
        let (bend, stiffness) = (self.newton * residual, (1.0 + self.newton * residual) * per_model);
        let (on_x, on_y) = (self.photons * along_y[0], self.photons * along_x[0]);
        let (dx, dy) = (on_x * along_x[1], on_y * along_y[1]);
        [
            dx * residual,
            dy * residual,
            shape * residual,
            residual,
            on_x * along_x[2] * bend - dx * dx * stiffness,
            on_y * along_y[2] * bend - dy * dy * stiffness,
            -shape * shape * stiffness,
            -stiffness,
        ]
    }
}

/// The normal distribution's tail beyond `|t|`, within 1e-7 (Abramowitz and Stegun, 7.1.26), and its density.
#[inline(always)]
fn tail_and_density(t: f32) -> (f32, f32) {
    let (u, bell) = (1.0 / (1.0 + 0.327_591_1 * FRAC_1_SQRT_2 * t.abs()), exp(-0.5 * t * t));
    let series =
        u * (0.254_829_6 + u * (-0.284_496_72 + u * (1.421_413_8 + u * (-1.453_152_1 + u * 1.061_405_4))));
    (0.5 * series * bell, bell / sqrt(TAU))
}

/// E and its first two derivatives in the centre, for the pixel `offset_px` from it.
#[inline(always)]
fn pixel_integrals(offset_px: f32, sigma_px: f32) -> [f32; 3] {
    let (low, high) = ((offset_px - 0.5) / sigma_px, (offset_px + 0.5) / sigma_px);
    let ((low_tail, low_density), (high_tail, high_density)) =
        (tail_and_density(low), tail_and_density(high));
    let integral =
        if low < 0.0 && high >= 0.0 { 1.0 - low_tail - high_tail } else { (low_tail - high_tail).abs() };
    let bend = (low * low_density - high * high_density) / (sigma_px * sigma_px);
    [integral, (low_density - high_density) / sigma_px, bend]
}

/// The default preset's fit. The spot may be dark, and the steps are limited.
#[inline(always)]
pub(in crate::tracking) fn fit(
    stages: &mut impl Stages,
    plan: &Plan,
    levels: &Levels,
    centre: Point,
) -> Point {
    let sigma_px = plan.gaussian_sigma_px;
    let (above, below) = (levels.max - levels.mean, levels.min - levels.mean);
    let photons = TAU * sigma_px * sigma_px * if above >= -below { above } else { 0.5 * below };
    let spot =
        Spot { centre, photons, background: levels.mean, newton: 0.0, least_model: 1e-3 * (above - below) };
    climb(stages, plan, spot, limit)
}

/// qtrk's fit, whose steps have no limit.
#[inline(always)]
pub(in crate::tracking) fn fit_as_qtrk(
    stages: &mut impl Stages,
    plan: &Plan,
    levels: &Levels,
    centre: Point,
) -> Point {
    let background = 0.5 * levels.mean;
    let photons = background * (plan.width * plan.height) as f32;
    let spot = Spot { centre, photons, background, newton: 1.0, least_model: f32::NEG_INFINITY };
    climb(stages, plan, spot, |step, _| step)
}

/// Climbs the likelihood from `spot`. `restrain` gets each step, and the most that is sensible for it.
#[inline(always)]
fn climb(stages: &mut impl Stages, plan: &Plan, mut spot: Spot, restrain: impl Fn(f32, f32) -> f32) -> Point {
    let sigma_px = plan.gaussian_sigma_px;
    for _ in 0..plan.iterations {
        let team = stages.all();
        team.for_each(plan.width + plan.height, |index| {
            let offset_px = match index.checked_sub(plan.width) {
                None => index as f32 - spot.centre[0],
                Some(row) => row as f32 - spot.centre[1],
            };
            team.set(plan.arrays.gaussian_axes, index, pixel_integrals(offset_px, sigma_px));
        });
        team.sync();
        let sums = stages.sum_gaussian_terms(&spot);
        let step = |k: usize, most: f32| restrain(sums[k] / sums[k + 4], most);
        spot.centre = [spot.centre[0] - step(0, 0.5 * sigma_px), spot.centre[1] - step(1, 0.5 * sigma_px)];
        spot.photons -= step(2, 0.5 * spot.photons.abs());
        spot.background -= step(3, 0.5 * spot.background.abs());
    }
    spot.centre
}
