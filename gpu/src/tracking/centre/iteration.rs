//! Stepping to the bead's centre by the default method.

use crate::math::{between, fast_recip, fast_sqrt, limit};
use crate::tracking::fit::{self, Fit};
use crate::tracking::shape::{self, Shape};
use crate::tracking::{Levels, Plan, Point, Stages, Team};

/// The iteration stops when it expects the next step to be shorter than this.
const TOLERANCE_PX: f32 = 5e-4;
/// A fit of the images goes on from there, and needs no better start than this.
const START_TOLERANCE_PX: f32 = 4e-3;
/// The least share of a step that the next one is expected to have.
const BEST_CONTRACTION: f32 = 0.05;
const MAX_STEP_PX: f32 = 1.0;
/// Steps are extrapolated as if each were at most 0.6 of the last, or its opposite. These are the values of [`hastened`]'s
/// `recoil` for the two.
const RECOILS: [f32; 2] = [-1.5, 0.5];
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
        /// Where the last rings were taken, before the last step.
        pub rings_centre: Point,
        pub unused: [f32; 2],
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
        let Ending { fit, centre, iterations, last_step_px, .. } = team.get(plan.arrays.ending, 0);
        Self { centre, fit, shape: team.get(plan.arrays.shape, 0), iterations, last_step_px }
    }
}

#[inline(always)]
pub(in crate::tracking) fn length([x, y]: Point) -> f32 {
    fast_sqrt(x * x + y * y)
}

crate::tracking::plain_data! {
    /// Where a pass leaves the centre.
    pub struct Stride {
        pub centre: Point,
        /// Nonzero if the next step would not matter.
        pub is_last: u32,
    }
}

/// Steps from `start` until the next step would not matter.
#[inline(always)]
pub(in crate::tracking) fn refine(stages: &mut impl Stages, plan: &Plan, start: Point, window_px: f32) {
    let mut stride = Stride { centre: plan.afresh().keep_inside(start, LEAST_ROOM_PX), is_last: 0 };
    let mut passes = 0;
    while stride.is_last == 0 {
        passes += 1;
        let centre = stride.centre;
        take_rings(stages, plan, centre);
        stride = stages.lead(
            #[inline(always)]
            |team| {
                step_on(
                    team,
                    plan,
                    fit::fit(team, plan, &Levels::current(team, plan), window_px),
                    centre,
                    passes,
                )
            },
        );
    }
    describe(stages, plan);
}

/// Takes the step of a `fit` to the rings about `rings_centre`. The plan's `ending` holds the pass before, and then this one.
#[inline(always)]
fn step_on(team: impl Team, plan: &Plan, fit: Fit, rings_centre: Point, passes: u32) -> Stride {
    let step_px = length(fit.step);
    let (mut wanted, mut contraction, mut tolerance_px) = (fit.step, 0.0, TOLERANCE_PX);
    if passes > 1 {
        let last = team.get(plan.arrays.ending, 0);
        wanted =
            hastened(fit.step, last.fit.step, [0, 1].map(|axis| last.centre[axis] - last.rings_centre[axis]));
        contraction = step_px * fast_recip(length(last.fit.step));
        if plan.images.has_model(team, team.get(plan.arrays.bead, 0).index) {
            tolerance_px = START_TOLERANCE_PX;
        }
    }
    let gain = (MAX_STEP_PX * fast_recip(length(wanted))).min(1.0);
    let centre =
        plan.afresh().keep_inside([0, 1].map(|axis| rings_centre[axis] + gain * wanted[axis]), LEAST_ROOM_PX);
    let has_converged = step_px <= fit.error_px.max(tolerance_px * (1.0 / BEST_CONTRACTION));
    let last_step_px = if has_converged { 0.0 } else { step_px };
    team.sync();
    team.set_once(
        plan.arrays.ending,
        Ending { fit, centre, iterations: passes, last_step_px, rings_centre, unused: [0.0; 2] },
    );
    let moving = step_px * (BEST_CONTRACTION + limit(contraction, 1.0)) >= tolerance_px;
    let promising = passes < PATIENT_PASSES || fit.significance >= PROMISING_SIGNIFICANCE;
    Stride { centre, is_last: u32::from(!(moving && promising && passes < plan.iterations)) }
}

/// The move to where steps that change as the last two did would end: Anderson's acceleration. Through coma each step leaves a
/// third of the way undone.
#[inline(always)]
fn hastened(step: Point, last_step: Point, last_move: Point) -> Point {
    let dot = |a: Point, b: Point| a[0] * b[0] + a[1] * b[1];
    let change = [step[0] - last_step[0], step[1] - last_step[1]];
    // Steps that grow lead away from a point of balance, such as that between two beads.
    let is_closing_in = dot(last_step, change) < 0.0;
    let recoil = between(dot(step, change) * fast_recip(dot(change, change) + 1e-30), RECOILS[0], RECOILS[1]);
    [0, 1]
        .map(|axis| step[axis] - if is_closing_in { recoil * (last_move[axis] + change[axis]) } else { 0.0 })
}

/// Fits the rings at a centre that another method has found, and leaves the centre as it is.
#[inline(always)]
pub(in crate::tracking) fn examine(stages: &mut impl Stages, plan: &Plan, centre: Point) {
    let rings_centre = plan.keep_inside(centre, LEAST_ROOM_PX);
    take_rings(stages, plan, rings_centre);
    stages.lead(
        #[inline(always)]
        |team| {
            let fit = fit::fit(team, plan, &Levels::current(team, plan), plan.rings.window_px);
            let (iterations, last_step_px) = (plan.iterations, length(fit.step));
            let ending = Ending { fit, centre, iterations, last_step_px, rings_centre, unused: [0.0; 2] };
            team.set_once(plan.arrays.ending, ending);
        },
    );
    describe(stages, plan);
}

#[inline(always)]
fn take_rings(stages: &mut impl Stages, plan: &Plan, centre: Point) {
    stages.shift_to(centre, &Levels::current(stages.all(), plan));
    stages.fold_quadrants(centre);
}

/// Stores the shape of the last fit's [`Pattern`].
#[inline(always)]
fn describe(stages: &mut impl Stages, plan: &Plan) {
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
