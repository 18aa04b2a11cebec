//! Stepping to the bead's centre by the default method.

use crate::math::{fast_recip, fast_sqrt, limit};
use crate::tracking::fit::{self, Fit};
use crate::tracking::shape::{self, Shape};
use crate::tracking::{Levels, Plan, Point, Stages, Team};

/// The iteration stops when it expects the next step to be shorter than this.
const TOLERANCE_PX: f32 = 5e-4;
/// The least share of a step that the next one is expected to have.
const BEST_CONTRACTION: f32 = 0.05;
const MAX_STEP_PX: f32 = 1.0;
/// Nearer to the edge than this, too few rings are left.
const LEAST_ROOM_PX: f32 = 2.5;
/// After so many passes, the iteration gives up on a pattern with less than this significance.
const PATIENT_PASSES: u32 = 4;
const PROMISING_SIGNIFICANCE: f32 = 4.0;
/// The mean roughness of normal noise is 6 * sqrt(2 / π) times its deviation.
const ROUGHNESS_PER_DEVIATION: f32 = 4.787;

crate::tracking::plain_data! {
    /// Where and how a method has ended.
    #[repr(align(16))]
    pub struct Ending {
        pub fit: Fit,
        pub centre: Point,
        pub iterations: u32,
        /// The length of the last step, or zero if the method has converged.
        pub last_step_px: f32,
    }
}

/// What lies where a method has ended.
pub(in crate::tracking) struct Pattern {
    pub centre: Point,
    pub fit: Fit,
    pub shape: Shape,
    pub iterations: u32,
    pub last_step_px: f32,
}

impl Pattern {
    /// That of the last [`refine`] or [`examine`]. It waits in the working memory, which spares the GPU's registers.
    #[inline(always)]
    pub fn last(team: impl Team, plan: &Plan) -> Self {
        let Ending { fit, centre, iterations, last_step_px } = team.get(plan.arrays.ending, 0);
        Self { centre, fit, shape: team.get(plan.arrays.shape, 0), iterations, last_step_px }
    }
}

#[inline(always)]
pub(in crate::tracking) fn length([x, y]: Point) -> f32 {
    fast_sqrt(x * x + y * y)
}

/// Steps from `start` until the next step would not matter.
#[inline(always)]
pub(in crate::tracking) fn refine(stages: &mut impl Stages, plan: &Plan, start: Point, window_px: f32) {
    let mut centre = plan.afresh().keep_inside(start, LEAST_ROOM_PX);
    let mut last_step = [0.0f32; 2];
    let mut passes = 0;
    loop {
        let fit = fit_at(stages, plan, centre, window_px);
        passes += 1;
        let step_px = length(fit.step);
        let contraction = if passes == 1 { 0.0 } else { step_px * fast_recip(length(last_step)) };
        let overshot = contraction > 0.5 && fit.step[0] * last_step[0] + fit.step[1] * last_step[1] < 0.0;
        let gain = (MAX_STEP_PX * fast_recip(step_px)).min(1.0) * if overshot { 0.5 } else { 1.0 };
        last_step = fit.step;
        centre = plan
            .afresh()
            .keep_inside([centre[0] + gain * fit.step[0], centre[1] + gain * fit.step[1]], LEAST_ROOM_PX);
        let moving = step_px * (BEST_CONTRACTION + limit(contraction, 1.0)) >= TOLERANCE_PX;
        let promising = passes < PATIENT_PASSES || fit.significance >= PROMISING_SIGNIFICANCE;
        if !(moving && promising && passes < plan.iterations) {
            let has_converged = step_px <= fit.error_px.max(TOLERANCE_PX / BEST_CONTRACTION);
            let last_step_px = if has_converged { 0.0 } else { step_px };
            return end(stages, plan, Ending { fit, centre, iterations: passes, last_step_px });
        }
    }
}

/// Fits the rings at a centre that another method has found, and leaves the centre as it is.
#[inline(always)]
pub(in crate::tracking) fn examine(stages: &mut impl Stages, plan: &Plan, centre: Point) {
    let fit = fit_at(stages, plan, plan.keep_inside(centre, LEAST_ROOM_PX), plan.rings.window_px);
    end(stages, plan, Ending { fit, centre, iterations: plan.iterations, last_step_px: length(fit.step) });
}

#[inline(always)]
fn fit_at(stages: &mut impl Stages, plan: &Plan, centre: Point, window_px: f32) -> Fit {
    stages.fold_quadrants(centre, &Levels::current(stages.all(), plan));
    stages.lead(
        #[inline(always)]
        |team| fit::fit(team, plan, &Levels::current(team, plan), window_px),
    )
}

/// Stores the [`Pattern`] of the last fit.
#[inline(always)]
fn end(stages: &mut impl Stages, plan: &Plan, ending: Ending) {
    stages.all().set_once(plan.arrays.ending, ending);
    let roughness = stages.sum_roughness();
    stages.lead(
        #[inline(always)]
        |team| {
            let samples = ((plan.width - 2) * plan.roughness_rows().count) as f32;
            let deviation = roughness
                * Levels::current(team, plan).scale()
                * fast_recip(ROUGHNESS_PER_DEVIATION * samples);
            team.set_once(plan.arrays.shape, shape::describe(team, plan, deviation * deviation));
        },
    );
}
