//! x, y and z, from a fit of the bead's own images. It starts where QI and the radial table have ended.

use crate::math::{fast_recip, fast_sqrt, lerp, limit};
use crate::tracking::image_equations::{PRODUCTS, Probe, Products, Solved, shape};
use crate::tracking::image_model::Knot;
use crate::tracking::iteration::length;
use crate::tracking::rings::POINT_NOISE_SHARE;
use crate::tracking::verdict::images::{self, Fitted};
use crate::tracking::{BeadTable, Levels, Measurement, Plan, Point, Stages, Team, status};

const MOST_PASSES: u32 = 8;
/// A step leaves a fiftieth of itself undone, so one that is shorter than these is the last. The second is the angle
/// by which the step in z turns the model.
const LAST_STEP_PX: f32 = 0.02;
const LAST_TURN_RADIANS: f32 = 0.03;
/// The ROI is not interpolated again for a start that lies this near to where QI took its last rings.
const NEAR_RINGS_PX: f32 = 0.5 * LAST_STEP_PX;
/// While points are weighted out, each step leaves more, so the last is this share of those.
const WEIGHTED_OUT_STEP_SHARE: f32 = 0.2;
const MAX_STEP_PX: f32 = 1.0;
const MAX_TURN_RADIANS: f32 = 0.5;
/// The interpolation is wrong at the ROI's edge, so the window fades in from this far inside it.
const EDGE_PX: f32 = 0.5;

/// Over a piece of the spline, the model's noise changes by this share of its own mismatch: in the middle, and at an end, where it
/// rests on fewer planes. An end is felt over so many pieces.
const NOISE_CHANGE_SHARES: [f32; 2] = [0.1, 1.0];
const END_PIECES: f32 = 2.0;

/// A frame may miss the model by this multiple of its noise.
const NOISE_MARGIN: f32 = 1.5;
/// One that misses it by this share of its variance more has something in the way, whose points are weighted out.
const SUSPICIOUS_MISMATCH: f32 = 0.0005;
/// A point then counts half if its squared residual is this many times the usual one plus the second.
const OUTLIER_RATIO: f32 = 9.0;
const TOLERATED_MISMATCH: f32 = 0.002;

/// The part of a [`Probe`] that the fit changes.
#[derive(Clone, Copy, Default)]
struct Estimate {
    centre: Point,
    plane: f32,
    gain: f32,
    offset: f32,
    light_slopes: [f32; 2],
    per_outlier: f32,
}

crate::tracking::plain_data! {
    /// What follows a pass. Nonzero is true.
    pub struct Next {
        pub is_done: u32,
        pub has_moved: u32,
    }
}

/// Improves the result of the default method, if the bead has a model and a z.
#[inline(always)]
pub(in crate::tracking) fn refine(stages: &mut impl Stages, plan: &Plan, start: Measurement) -> Measurement {
    let team = stages.all();
    if !(start.z_plane.is_finite() && plan.images.has_model(team, team.get(plan.arrays.bead, 0).index)) {
        return start;
    }
    team.sync();
    let mut next = stages.lead(
        #[inline(always)]
        |team| begin(team, plan, start),
    );
    let mut passes = 0;
    while next.is_done == 0 {
        if next.has_moved != 0 {
            stages.shift_to(team.get(plan.arrays.probe, 0).centre, &Levels::current(team, plan));
        }
        stages.sum_image_products();
        passes += 1;
        next = stages.lead(
            #[inline(always)]
            |team| step_on(team, plan, passes),
        );
    }
    team.get(plan.arrays.result, 0)
}

/// Sets the plan's `result` and its first `probe`.
#[inline(always)]
fn begin(team: impl Team, plan: &Plan, start: Measurement) -> Next {
    let rings_centre = team.get(plan.arrays.ending, 0).rings_centre;
    let is_near = length([0, 1].map(|axis| start.centre[axis] - rings_centre[axis])) <= NEAR_RINGS_PX;
    let centre = if is_near { rings_centre } else { start.centre };
    team.set_once(plan.arrays.result, start);
    set_probe(team, plan, &Estimate { centre, plane: start.z_plane, ..Estimate::default() });
    Next { is_done: 0, has_moved: u32::from(!is_near) }
}

/// From the plan's `products`, sets its next `probe`, or its `result` if the next step would not matter.
#[inline(always)]
fn step_on(team: impl Team, plan: &Plan, passes: u32) -> Next {
    let (probe, bead_index) = (team.get(plan.arrays.probe, 0), team.get(plan.arrays.bead, 0).index);
    let (pass, table) =
        (Pass::solve(team, plan, bead_index, &probe), team.constant(plan.depth.beads, bead_index));
    let noise = NOISE_MARGIN * POINT_NOISE_SHARE * team.get(plan.arrays.shape, 0).fine_variance;
    let usual = noise * fast_recip(pass.gain * pass.gain) + pass.knot.own_mismatch.max(0.0);
    let Probe { centre, plane, per_outlier, .. } = probe;
    let mut estimate = Estimate {
        centre,
        plane,
        gain: pass.gain,
        offset: pass.offset,
        light_slopes: pass.light_slopes,
        per_outlier,
    };
    team.sync();

    let is_weighting_out = per_outlier > 0.0;
    if !is_weighting_out && pass.mismatch > usual + SUSPICIOUS_MISMATCH && passes < MOST_PASSES {
        // This step is spoilt too, so it is not taken.
        estimate.per_outlier =
            fast_recip(OUTLIER_RATIO * pass.gain * pass.gain * (usual + TOLERATED_MISMATCH));
        set_probe(team, plan, &estimate);
        return Next { is_done: 0, has_moved: 0 };
    }
    let turn_per_plane = fast_sqrt(pass.steepness);
    estimate.centre = plan
        .afresh()
        .keep_inside([0, 1].map(|axis| centre[axis] + limit(pass.step_px[axis], MAX_STEP_PX)), 2.0);
    estimate.plane += limit(pass.step_planes, MAX_TURN_RADIANS * fast_recip(turn_per_plane));
    let step = (length(pass.step_px) * (1.0 / LAST_STEP_PX))
        .max(pass.step_planes.abs() * turn_per_plane * (1.0 / LAST_TURN_RADIANS));
    let is_last = step <= if is_weighting_out { WEIGHTED_OUT_STEP_SHARE } else { 1.0 };
    let is_done = is_last || passes == MOST_PASSES || !table.holds(estimate.plane);
    if !is_done {
        set_probe(team, plan, &estimate);
    } else if team.rank() == 0 {
        let last_step_px = if step <= 1.0 { 0.0 } else { length(pass.step_px) };
        let result = conclude(team, plan, &table, &estimate, &pass, [usual, last_step_px]);
        team.set(plan.arrays.result, 0, result.with_more_iterations(passes));
    }
    Next { is_done: is_done.into(), has_moved: 1 }
}

/// What one comparison of the frame with the model has shown.
struct Pass {
    knot: Knot,
    step_px: Point,
    step_planes: f32,
    gain: f32,
    offset: f32,
    light_slopes: [f32; 2],
    /// The share of the model's variance that is left in the residual, and that a move by one plane would leave.
    mismatch: f32,
    steepness: f32,
    /// The share of the points' weight that went to outliers.
    weight_lost: f32,
    /// The variance of x and y, and of z, for each unit of mismatch that is white noise.
    lateral_px2: f32,
    axial_planes2: f32,
}

impl Pass {
    #[inline(always)]
    fn solve(team: impl Team, plan: &Plan, bead_index: u32, probe: &Probe) -> Self {
        let products: Products = team.get(plan.arrays.products.cast(), 0);
        let solved = Solved::new(products);
        let place = team.constant(plan.images.beads, bead_index).place_of(probe.plane);
        let knot = plan.images.blend(team, place.first, place.weights);
        let shift_per_plane = plan.images.blend(team, place.first, place.slopes).shift_px;
        let gain = probe.gain + solved.amounts[shape::MODEL];
        let per_gain = fast_recip(gain);
        // The shapes along x and y span two points.
        let [to_x, to_y] = knot.slope_ratio.map(|ratio| 2.0 * fast_recip(ratio));
        let per_area = fast_recip(probe.area_px2());
        let mismatch = solved.unexplained() * per_area * per_gain * per_gain;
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
            offset: probe.offset + solved.amounts[shape::OFFSET],
            light_slopes: [
                probe.light_slopes[0] + solved.amounts[shape::LIGHT_ACROSS],
                probe.light_slopes[1] + solved.amounts[shape::LIGHT_DOWN],
            ],
            mismatch,
            steepness: per_area * fast_recip(variance_z),
            weight_lost: probe.per_outlier * products[PRODUCTS - 1] * per_area,
            lateral_px2: (variance_x + variance_y) * (0.5 / POINT_NOISE_SHARE),
            axial_planes2: variance_z * (1.0 / POINT_NOISE_SHARE),
        }
    }
}

#[inline(always)]
fn set_probe(team: impl Team, plan: &Plan, estimate: &Estimate) {
    let (plan, model) =
        (&plan.afresh(), team.constant(plan.images.beads, team.get(plan.arrays.bead, 0).index));
    let place = model.place_of(estimate.plane);
    let scales = [0, 1, 2, 3].map(|knot| team.constant(plan.images.knots, place.first + knot).image_scale);
    let [x, y] = estimate.centre;
    let room_px = [x, (plan.width - 1) as f32 - x, y, (plan.height - 1) as f32 - y];
    let whole_px = plan.rings.radius_px as f32 + 0.5;
    let probe = Probe {
        centre: estimate.centre,
        plane: estimate.plane,
        first_image: place.first,
        weights: [0, 1, 2, 3].map(|knot| place.weights[knot] * scales[knot]),
        slopes: [0, 1, 2, 3].map(|knot| place.slopes[knot] * scales[knot]),
        reach_px: [0, 1, 2, 3].map(|side| (room_px[side].min(model.reach_px[side]) - EDGE_PX).min(whole_px)),
        gain: estimate.gain,
        offset: estimate.offset,
        light_slopes: estimate.light_slopes,
        noise_slope: plan.images.blend(team, place.first, place.weights).noise_slope,
        per_outlier: estimate.per_outlier,
        unused: [0.0; 2],
    };
    team.set_once(plan.arrays.probe, probe);
}

/// Puts the fit's figures in the place of the start's, as far as they deserve it. `usual` is the mismatch that noise and the
/// model's own flaws explain.
#[inline(always)]
fn conclude(
    team: impl Team,
    plan: &Plan,
    table: &BeadTable,
    estimate: &Estimate,
    pass: &Pass,
    [usual, last_step_px]: [f32; 2],
) -> Measurement {
    let start = team.get(plan.arrays.result, 0);
    let model = team.constant(plan.images.beads, team.get(plan.arrays.bead, 0).index);
    let place_of_bead = |[x, y]: Point, plane: f32| {
        let place = model.place_of(plane);
        let shift_px = plan.images.blend(team, place.first, place.weights).shift_px;
        [x - shift_px[0], y - shift_px[1], plane]
    };
    let pieces_in = (estimate.plane - model.first_plane) * model.pieces_per_plane;
    let near_end = (1.0 - pieces_in.min(model.pieces as f32 - pieces_in) * (1.0 / END_PIECES)).max(0.0);
    let noise_slope_share = lerp(NOISE_CHANGE_SHARES[0], NOISE_CHANGE_SHARES[1], near_end);
    let fitted = Fitted {
        position: place_of_bead(estimate.centre, estimate.plane),
        mismatch: pass.mismatch,
        // Weighting out hides a part of what is in the way.
        excess: (pass.mismatch * fast_recip((1.0 - pass.weight_lost).max(0.0)) - usual).max(0.0),
        lateral_px2: pass.lateral_px2,
        axial_planes2: pass.axial_planes2,
        pull_planes: noise_slope_share
            * pass.knot.own_mismatch.max(0.0)
            * model.pieces_per_plane
            * fast_recip(2.0 * pass.steepness),
        last_step_px,
    };
    let has_failed =
        !(pass.gain > 0.0 && (length(pass.step_px) + estimate.plane + fitted.excess).is_finite());
    let radial = place_of_bead(start.centre, start.z_plane);
    let [x, y, plane] = if has_failed { radial } else { images::judge(team, plan, &fitted, radial) };
    let result = Measurement { centre: [x, y], z_plane: plane, z_mismatch: pass.mismatch, ..start };
    match table.holds(plane) {
        true => result,
        false => Measurement { z_plane: f32::NAN, ..result }.with_status(status::Z_OUTSIDE_TABLE),
    }
}
