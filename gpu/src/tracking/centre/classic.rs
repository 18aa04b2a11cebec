//! qtrk's Quadrant Interpolation and its 1D cross-correlation: profiles correlated with their mirror images.

use core::f32::consts::FRAC_PI_4;

use crate::math::limit;
use crate::tracking::peak::{XY_END_WEIGHT, parabola_peak};
use crate::tracking::{Array, Levels, Pair, Plan, Point, Reduce, Stages, Team};

/// A mean over fewer samples inside the ROI than this is replaced by the ROI's mean.
pub const LEAST_QUADRANT_SAMPLES: f32 = 4.0;

/// The signs of x and y in each quadrant.
pub const QUADRANT_SIGNS: [[f32; 2]; 4] = [[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]];

/// Straight lines of equally spaced samples. Mean `i` is over sample `i` of every ray.
#[derive(Clone, Copy)]
pub struct Rays {
    /// Ray `j` starts at `origin + j * origin_step`.
    pub origin: Point,
    pub origin_step: Point,
    /// Ray `j` runs along `directions[j * direction_stride]` times `signs`.
    pub directions: Array<Pair>,
    pub direction_stride: u32,
    pub signs: [f32; 2],
    pub count: u32,
    pub first_distance_px: f32,
    pub distance_step_px: f32,
    pub means: u32,
    /// A mean of fewer samples inside the ROI is `fallback`.
    pub least_samples: f32,
    pub fallback: f32,
    /// Where the means go in the array `samples`.
    pub first_output: u32,
}

impl Rays {
    /// From `centre` along every direction of `grid`.
    #[inline(always)]
    pub fn polar(
        grid: &crate::tracking::PolarGrid,
        centre: Point,
        least_samples: f32,
        fallback: f32,
    ) -> Self {
        Self {
            origin: centre,
            origin_step: [0.0; 2],
            directions: grid.directions,
            direction_stride: 1,
            signs: [1.0; 2],
            count: grid.directions.count(),
            first_distance_px: grid.first_radius_px,
            distance_step_px: grid.ring_step_px,
            means: grid.rings,
            least_samples,
            fallback,
            first_output: 0,
        }
    }

    /// The start and direction of a ray.
    #[inline(always)]
    pub fn ray(&self, team: impl Team, index: u32) -> (Point, Point) {
        let direction = match self.directions.count() {
            0 => Pair { first: 1.0, second: 1.0 },
            _ => team.constant(self.directions, index * self.direction_stride),
        };
        let start = [0, 1].map(|axis| self.origin[axis] + index as f32 * self.origin_step[axis]);
        (start, [direction.first * self.signs[0], direction.second * self.signs[1]])
    }
}

/// Value `index` of the x or y profile, joined from the windowed quadrant profiles.
#[inline(always)]
pub fn joined_quadrants(
    team: impl Team,
    plan: &Plan,
    axis: u32,
    index: u32,
    quadrants: impl Fn(u32) -> f32,
) -> f32 {
    let rings = plan.qi_grid.rings;
    let (ring, halves) = match (index < rings, axis == 0) {
        (true, true) => (rings - 1 - index, [1, 2]),
        (true, false) => (rings - 1 - index, [2, 3]),
        (false, true) => (index - rings, [0, 3]),
        (false, false) => (index - rings, [0, 1]),
    };
    (quadrants(halves[0] * rings + ring) + quadrants(halves[1] * rings + ring))
        * team.constant(plan.qi_window, ring)
}

/// How far the x and y profiles lie from their mirror images, in samples. Value `t` of a correlation is
/// that at a lag of `t - length / 2`.
#[inline(always)]
pub fn mirror_lags(team: impl Reduce, plan: &Plan, correlation: impl Fn(u32, u32) -> f32) -> Point {
    let length = plan.profile_length;
    let lag =
        |axis| parabola_peak(team, length, XY_END_WEIGHT, |t| correlation(axis, t)) - (length / 2) as f32;
    [lag(0), lag(1)]
}

#[inline(always)]
fn correlate<S: Stages>(stages: &mut S, plan: &Plan, profile: impl Fn(S::All, u32, u32) -> f32) -> Point {
    stages.correlate_with_mirror(profile);
    let correlation =
        |team: S::Lead, axis, t| team.get(plan.arrays.correlations, axis * plan.profile_length + t);
    stages.lead(|team| mirror_lags(team, plan, |axis, t| correlation(team, axis, t)))
}

/// Mirroring doubles a shift, and a half ring sees on average 2/π of it.
#[inline(always)]
pub fn after_qi_step(plan: &Plan, centre: Point, lags: Point) -> Point {
    [0, 1].map(|axis| centre[axis] + FRAC_PI_4 * plan.qi_grid.ring_step_px * lags[axis])
}

/// All iterations of qtrk's QI.
#[inline(always)]
pub(in crate::tracking) fn qi(
    stages: &mut impl Stages,
    plan: &Plan,
    levels: &Levels,
    mut centre: Point,
) -> Point {
    for iteration in 0..plan.iterations {
        centre = qi_iteration(stages, plan, levels, centre, iteration);
    }
    centre
}

#[inline(always)]
pub fn qi_iteration<S: Stages>(
    stages: &mut S,
    plan: &Plan,
    levels: &Levels,
    centre: Point,
    iteration: u32,
) -> Point {
    stages.sample_quadrants(centre, iteration, levels.mean);
    let lags = correlate(
        stages,
        plan,
        #[inline(always)]
        |team, axis, index| {
            joined_quadrants(team, plan, axis, index, |sample| team.get(plan.arrays.samples, sample))
        },
    );
    after_qi_step(plan, centre, lags)
}

/// How the cross-correlation treats its bands, and how far it may step.
#[derive(Clone, Copy)]
pub(in crate::tracking) struct Bands {
    background: f32,
    gain: f32,
    longest_step_px: f32,
}

impl Bands {
    pub const AS_QTRK: Self = Self { background: 0.0, gain: 1.0, longest_step_px: f32::INFINITY };

    #[inline(always)]
    pub fn without_background(levels: &Levels) -> Self {
        Self { background: levels.mean, gain: levels.scale(), longest_step_px: 2.0 }
    }
}

/// All iterations of the cross-correlation. There are none if its bands do not fit the ROI.
#[inline(always)]
pub(in crate::tracking) fn cross_correlate(
    stages: &mut impl Stages,
    plan: &Plan,
    bands: Bands,
    mut centre: Point,
) -> Point {
    if plan.profile_length > 0 {
        for _ in 0..plan.iterations {
            centre = cross_correlation_iteration(stages, plan, bands, centre);
        }
    }
    centre
}

#[inline(always)]
fn cross_correlation_iteration<S: Stages>(
    stages: &mut S,
    plan: &Plan,
    Bands { background, gain, longest_step_px }: Bands,
    centre: Point,
) -> Point {
    let (length, width) = (plan.profile_length, plan.cross_correlation_width);
    for axis in 0..2 {
        let (along, across) = if axis == 0 { ([1.0, 0.0], [0.0, 1.0]) } else { ([0.0, 1.0], [1.0, 0.0]) };
        stages.mean_along_rays(&Rays {
            origin: [0, 1].map(|k| centre[k] - (width / 2) as f32 * across[k]),
            origin_step: across,
            directions: Array::default(),
            direction_stride: 0,
            signs: along,
            count: width,
            first_distance_px: -((length / 2) as f32),
            distance_step_px: 1.0,
            means: length,
            least_samples: 1.0,
            fallback: background,
            first_output: axis * length,
        });
    }
    let lags = correlate(stages, plan, |team, axis, index| {
        (team.get(plan.arrays.samples, axis * length + index) - background) * gain
    });
    [0, 1].map(|axis| centre[axis] + limit(0.5 * (lags[axis] - 1.0), longest_step_px))
}
