//! x, y and z, from a fit of the bead's own images. It starts where QI and the radial table have ended.

use super::depth::{MOST_ERROR, POINT_NOISE_SHARE};
use super::image_equations::{PRODUCTS, Probe, Solved, shape};
use super::image_model::{BeadModel, Knot};
use super::iteration::length;
use super::{BeadTable, Levels, Measurement, Plan, Point, Stages, Team, reason, status, verdict};
use crate::math::{between, fast_recip, fast_sqrt, limit, may_exceed};

const MOST_PASSES: u32 = 8;
/// A step leaves a fiftieth of itself undone, so one that is shorter than these is the last. The second is the angle
/// by which the step in z turns the model.
const LAST_STEP_PX: f32 = 0.02;
const LAST_TURN_RADIANS: f32 = 0.03;
/// While points are weighted out, each step leaves more, so the last is this share of those.
const WEIGHTED_OUT_STEP_SHARE: f32 = 0.2;
const MAX_STEP_PX: f32 = 1.0;
const MAX_TURN_RADIANS: f32 = 0.5;
/// The interpolation is wrong at the ROI's edge, so the window fades in from this far inside it.
const EDGE_PX: f32 = 0.5;

/// A frame may miss the model by this multiple of its noise, and by this share of the mismatch that a move by one
/// tolerance gives, within the limits that follow.
const NOISE_MARGIN: f32 = 1.5;
const LENIENCE: f32 = 0.25;
const LEAST_TOLERATED: f32 = 0.002;
const MOST_TOLERATED: f32 = 0.05;
/// A frame that uses up this share of what is tolerated has something in the way, whose points are weighted out.
const SUSPICIOUS_SHARE: f32 = 0.25;
/// A point then counts half if its squared residual is this many times what the frame may have on average.
const OUTLIER_RATIO: f32 = 9.0;
/// A frame that misses the model everywhere by just what it may loses 8.7% of its weight.
const MOST_WEIGHT_LOST: f32 = 0.1;

#[derive(Clone, Copy)]
struct Estimate {
    /// Of the model's image, which the optics have shifted from the bead.
    centre: Point,
    plane: f32,
    gain: f32,
    offset: f32,
    /// One over the squared residual of a point that counts half. Zero until points are weighted out.
    per_outlier: f32,
}

/// Improves the result of the default method, if the bead has a model and a z.
#[inline(always)]
pub(super) fn refine(stages: &mut impl Stages, plan: &Plan, start: Measurement) -> Measurement {
    let team = stages.all();
    let bead_index = team.get(plan.arrays.bead, 0).index;
    let has_model =
        bead_index < plan.images.beads.count() && team.constant(plan.images.beads, bead_index).pieces > 0;
    // The result waits in the working memory, which spares the GPU's registers.
    team.set_once(plan.arrays.result, start);
    if has_model && start.z_plane.is_finite() {
        fit(stages, plan, bead_index, &start);
    }
    team.sync();
    team.get(plan.arrays.result, 0)
}

/// Steps from `start` until the next step would not matter, and updates the plan's `result`.
#[inline(always)]
fn fit(stages: &mut impl Stages, plan: &Plan, bead_index: u32, start: &Measurement) {
    let team = stages.all();
    let noise = NOISE_MARGIN * POINT_NOISE_SHARE * verdict::fine_variance(stages, plan);
    let mut estimate =
        Estimate { centre: start.centre, plane: start.z_plane, gain: 0.0, offset: 0.0, per_outlier: 0.0 };
    let mut passes = 0;
    loop {
        let pass = Pass::run(stages, plan, bead_index, &estimate);
        passes += 1;
        let table = team.constant(plan.depth.beads, bead_index);
        let tolerated = between(
            LENIENCE * pass.steepness * table.tolerance_planes * table.tolerance_planes,
            LEAST_TOLERATED,
            MOST_TOLERATED,
        );
        let usual = noise * fast_recip(pass.gain * pass.gain) + pass.knot.own_mismatch.max(0.0);
        estimate = Estimate { gain: pass.gain, offset: pass.offset, ..estimate };

        let is_weighting_out = estimate.per_outlier > 0.0;
        if !is_weighting_out && pass.mismatch > usual + SUSPICIOUS_SHARE * tolerated && passes < MOST_PASSES {
            // This step is spoilt too, so it is not taken.
            estimate.per_outlier = fast_recip(OUTLIER_RATIO * pass.gain * pass.gain * (usual + tolerated));
            continue;
        }
        let turn_per_plane = fast_sqrt(pass.steepness);
        let centre = [0, 1].map(|axis| estimate.centre[axis] + limit(pass.step_px[axis], MAX_STEP_PX));
        estimate.centre = plan.afresh().keep_inside(centre, 2.0);
        estimate.plane += limit(pass.step_planes, MAX_TURN_RADIANS * fast_recip(turn_per_plane));
        let step = (length(pass.step_px) * (1.0 / LAST_STEP_PX))
            .max(pass.step_planes.abs() * turn_per_plane * (1.0 / LAST_TURN_RADIANS));
        let is_last = step <= if is_weighting_out { WEIGHTED_OUT_STEP_SHARE } else { 1.0 };
        if is_last || passes == MOST_PASSES || !table.holds(estimate.plane) {
            let has_converged = step <= 1.0 || length(pass.step_px) <= pass.error_px;
            if team.rank() == 0 {
                let result = conclude(team, plan, &table, &estimate, &pass, has_converged);
                team.set(plan.arrays.result, 0, result.with_more_iterations(passes));
            }
            return;
        }
    }
}

/// What one comparison of the frame with the model has shown.
struct Pass {
    knot: Knot,
    step_px: Point,
    step_planes: f32,
    gain: f32,
    offset: f32,
    /// The share of the model's variance that is left in the residual, and that a move by one plane would leave.
    mismatch: f32,
    steepness: f32,
    weight_lost: f32,
    error_px: f32,
    error_planes: f32,
}

impl Pass {
    #[inline(always)]
    fn run(stages: &mut impl Stages, plan: &Plan, bead_index: u32, estimate: &Estimate) -> Self {
        let team = stages.all();
        let probe = probe_at(team, &plan.afresh(), &team.constant(plan.images.beads, bead_index), estimate);
        let products = stages.sum_image_products(&probe, &Levels::current(team, plan));
        let solved = Solved::new(products);

        // The knots are read again, which spares the GPU's registers during the sums.
        let place = team.constant(plan.images.beads, bead_index).place_of(estimate.plane);
        let knot = plan.images.blend(team, place.first, place.weights);
        let shift_per_plane = plan.images.blend(team, place.first, place.slopes).shift_px;
        let gain = estimate.gain + solved.amounts[shape::MODEL];
        let per_gain = fast_recip(gain);
        // The shapes along x and y span two points.
        let [to_x, to_y] = knot.slope_ratio.map(|ratio| 2.0 * fast_recip(ratio));
        let per_area = fast_recip(probe.area_px2());
        let mismatch = solved.unexplained() * per_area * per_gain * per_gain;
        let pixel_variance = mismatch * (1.0 / POINT_NOISE_SHARE);
        let variance_x = solved.variance_of([to_x, 0.0, -shift_per_plane[0]]);
        let variance_y = solved.variance_of([0.0, to_y, -shift_per_plane[1]]);
        let variance_z = solved.variance_of([0.0, 0.0, 1.0]);
        Self {
            knot,
            step_px: [
                to_x * solved.amounts[shape::ACROSS] * per_gain,
                to_y * solved.amounts[shape::DOWN] * per_gain,
            ],
            step_planes: solved.amounts[shape::DEPTH] * per_gain,
            gain,
            offset: estimate.offset + solved.amounts[shape::OFFSET],
            mismatch,
            steepness: per_area * fast_recip(variance_z),
            weight_lost: estimate.per_outlier * products[PRODUCTS - 1] * per_area,
            error_px: fast_sqrt(0.5 * pixel_variance * (variance_x + variance_y)),
            error_planes: fast_sqrt(pixel_variance * variance_z),
        }
    }
}

#[inline(always)]
fn probe_at(team: impl Team, plan: &Plan, model: &BeadModel, estimate: &Estimate) -> Probe {
    let place = model.place_of(estimate.plane);
    let scales = [0, 1, 2, 3].map(|knot| team.constant(plan.images.knots, place.first + knot).image_scale);
    let [x, y] = estimate.centre;
    let room_px = [x, (plan.width - 1) as f32 - x, y, (plan.height - 1) as f32 - y];
    let whole_px = plan.rings.radius_px as f32 + 0.5;
    Probe {
        centre: estimate.centre,
        first_image: place.first,
        weights: [0, 1, 2, 3].map(|knot| place.weights[knot] * scales[knot]),
        slopes: [0, 1, 2, 3].map(|knot| place.slopes[knot] * scales[knot]),
        reach_px: [0, 1, 2, 3].map(|side| (room_px[side].min(model.reach_px[side]) - EDGE_PX).min(whole_px)),
        gain: estimate.gain,
        offset: estimate.offset,
        noise_slope: plan.images.blend(team, place.first, place.weights).noise_slope,
        per_outlier: estimate.per_outlier,
    }
}

/// Puts the fit's figures in the place of the start's, and judges them.
#[inline(always)]
fn conclude(
    team: impl Team,
    plan: &Plan,
    table: &BeadTable,
    estimate: &Estimate,
    pass: &Pass,
    has_converged: bool,
) -> Measurement {
    let (start, is_inside) = (team.get(plan.arrays.result, 0), table.holds(estimate.plane));
    let is_unlike =
        !(pass.gain > 0.0 && pass.weight_lost <= MOST_WEIGHT_LOST && length(pass.step_px).is_finite());
    if !is_inside {
        let without_z = Measurement { z_plane: f32::NAN, error_planes: f32::NAN, ..start };
        return without_z
            .with_status(status::Z_OUTSIDE_TABLE)
            .with_reasons(reason::when(is_unlike, reason::UNLIKE_TABLE));
    }
    let place =
        team.constant(plan.images.beads, team.get(plan.arrays.bead, 0).index).place_of(estimate.plane);
    let shift_px = plan.images.blend(team, place.first, place.weights).shift_px;
    let most_error_planes =
        (MOST_ERROR * table.tolerance_planes).min(0.1 * (table.last_plane - table.first_plane) as f32);
    let is_vouched = has_converged && !is_unlike && start.reasons() & reason::UNLIKE_TABLE == 0;
    Measurement {
        centre: [estimate.centre[0] - shift_px[0], estimate.centre[1] - shift_px[1]],
        z_plane: estimate.plane,
        error_px: pass.error_px,
        z_mismatch: pass.mismatch,
        error_planes: pass.error_planes,
        ..start
    }
    .without_reasons(reason::when(is_vouched, reason::ODD_SHAPE | reason::IMPRECISE_Z))
    .without_status(reason::when(is_vouched, status::NOT_CONVERGED))
    .with_status(reason::when(!has_converged && !is_unlike, status::NOT_CONVERGED))
    .with_reasons(
        reason::when(is_unlike, reason::UNLIKE_TABLE)
            | reason::when(
                !is_unlike && may_exceed(pass.error_planes, most_error_planes),
                reason::IMPRECISE_Z,
            ),
    )
}
