//! Whether there is a bead, and the doubts about its x and y.

use super::limits::{
    COMPACT_AREA_PX2, ELONGATION_RADIANS, ERRORS_PER_TOLERANCE, LEAST_SIGNIFICANCE, LEAST_SYMMETRY,
    LOST_ERROR_PX, RIVAL_RATIO, SATURATED_SHARE, TEXTURE_SHARE, TINY_AREA_PX2, UNVOUCHED_ELONGATION,
    UNVOUCHED_SHARE,
};
use super::{Doubts, LateralDoubts, doubt_of};
use crate::math::{between, fast_recip};
use crate::tracking::fit::PIXEL_PER_POINT_VARIANCE;
use crate::tracking::iteration::{Pattern, length};
use crate::tracking::rings::{POINT_NOISE_SHARE, window_weight};
use crate::tracking::shape::Shape;
use crate::tracking::{Levels, Measurement, Plan, Reduce, Stages, Team, reason, status};

/// With this much company a neighbour is in view. That is no fault, but a ROI that follows its bead must beware of it.
const NOTABLE_COMPANY: f32 = 0.1;
/// A mask that fits the ROI still covers the pixels this part of a side from each corner.
const INSETS_PER_SIDE: u32 = 10;
/// Slopes that lie beyond this share of the window are those of the mask's rim.
const RIM_SHARE: f32 = 0.62;
/// The core reaches to this share of the radius at which the slopes lie.
const CORE_SHARE: f32 = 0.7;

/// Whether the pattern stands out from the noise, and has a centre.
#[inline(always)]
pub fn is_found(team: impl Team, plan: &Plan) -> bool {
    let Pattern { fit, shape, .. } = Pattern::last(team, plan);
    // A search among small windows finds one whose few points happen to show little noise, so the whole ROI's counts too.
    let pixel_variance = team.get(plan.arrays.fit_details, 0).pixel_variance;
    let least_variance = PIXEL_PER_POINT_VARIANCE * POINT_NOISE_SHARE * shape.fine_variance;
    fit.significance * pixel_variance >= LEAST_SIGNIFICANCE * pixel_variance.max(least_variance)
        && fit.significance > 0.0
        && shape.symmetry >= LEAST_SYMMETRY
        && fit.error_px <= LOST_ERROR_PX
        && length(fit.step).is_finite()
}

/// The position of the last pattern, with the statuses that need no error. It starts the plan's `doubts`. `rival_px` is the
/// distance to another pattern that may be the bead, or zero.
#[inline(always)]
pub fn judge(stages: &mut impl Stages, plan: &Plan, rival_px: f32) -> Measurement {
    let team = stages.all();
    let Pattern { centre, fit, shape, iterations, last_step_px } = Pattern::last(team, plan);
    let levels = &Levels::current(team, plan);
    let [room_x, room_y] = plan.room_around(centre);
    let room_px = if centre[0].is_finite() && centre[1].is_finite() { room_x.min(room_y) } else { -1.0 };
    let quality = if shape.quality > 0.0 { shape.quality } else { 0.0 };
    let position = Measurement { centre, quality, ..Measurement::unknown(iterations) };
    if !(is_found(team, plan) && levels.max > levels.min && room_px >= 0.0) {
        return position.with_status(status::LOST).with_reasons(reason::NO_PATTERN);
    }

    let is_masked = has_flat_corners(stages, plan, levels);
    stages.lead(
        #[inline(always)]
        |team| {
            // The bead may then be anywhere in the window.
            let elsewhere = |may_be: bool| if may_be { doubt_of(plan.rings.window_px) } else { 0.0 };
            let lateral = LateralDoubts {
                noise: fit.error_px * fit.error_px,
                clutter: unvouched_clutter_px2(&shape)
                    + shape.lopsided_px * shape.lopsided_px
                    + doubt_of(rival_px)
                    + elsewhere(shape.company > RIVAL_RATIO * RIVAL_RATIO),
                elongation: from_elongation_px2(&shape, UNVOUCHED_ELONGATION),
                mask: if is_masked { core_offset_px2(team, plan) } else { 0.0 },
                // The step is itself an estimate of the error, which may be short by half.
                last_step: doubt_of(2.0 * last_step_px),
                defect: elsewhere(shape.area_px2 < TINY_AREA_PX2),
                unused: [0.0; 2],
            };
            team.set_once(plan.arrays.doubts, Doubts { lateral, ..Doubts::default() });
        },
    );
    let is_saturated = levels.saturated_pixels > SATURATED_SHARE * (plan.width * plan.height) as f32;
    position
        .with_status(reason::when(room_px < plan.edge_margin_px, status::NEAR_EDGE))
        .with_status(reason::when(is_saturated, status::SATURATED))
        .with_reasons(reason::when(shape.company > NOTABLE_COMPANY, reason::HAS_COMPANY))
}

/// What counts of a pattern's clutter if no table says how much of it is the bead's own.
#[inline(always)]
pub(super) fn unvouched_clutter_px2(shape: &Shape) -> f32 {
    let for_company =
        between(shape.company * (1.0 / NOTABLE_COMPANY), UNVOUCHED_SHARE * UNVOUCHED_SHARE, 1.0);
    shape.clutter_px2 * for_company.max(COMPACT_AREA_PX2 * fast_recip(shape.area_px2))
}

/// The squared error of a pattern that is more elongated than its bead may be by itself.
#[inline(always)]
pub(super) fn from_elongation_px2(shape: &Shape, own_elongation: f32) -> f32 {
    let error_px =
        ELONGATION_RADIANS * (shape.elongation - own_elongation).max(0.0) * fast_recip(shape.fineness_per_px);
    error_px * error_px
}

/// Whether clutter alone takes up half of the usual tolerance of half a pixel.
#[inline(always)]
pub fn is_cluttered(Pattern { fit, shape, .. }: &Pattern) -> bool {
    let most_px = 0.25 / ERRORS_PER_TOLERANCE;
    crate::math::may_exceed(
        fit.error_px * fit.error_px + shape.clutter_px2.max(unvouched_clutter_px2(shape)),
        most_px * most_px,
    )
}

/// Whether all four corners are alike, and darker or brighter than the window. A mask makes them so. Its rim is round too,
/// and pulls the centre toward its own.
#[inline(always)]
fn has_flat_corners(stages: &impl Stages, plan: &Plan, levels: &Levels) -> bool {
    // A ring may pass through the corners too, but then the pixels a little inside them differ.
    let (mut darkest, mut brightest) = (f32::INFINITY, f32::NEG_INFINITY);
    crate::unrolled!(place in [0, 1, 2, 3, 4, 5, 6, 7] {
        let inset = if place < 4 { 0 } else { plan.width.min(plan.height) / INSETS_PER_SIDE };
        let x = if place.is_multiple_of(2) { inset } else { plan.width - 1 - inset };
        let y = if place % 4 < 2 { inset } else { plan.height - 1 - inset };
        let value = stages.pixel(x, y);
        (darkest, brightest) = (darkest.min(value), brightest.max(value));
    });
    let window = levels.mean + stages.all().get(plan.arrays.fit_details, 0).level * (levels.max - levels.min);
    brightest - darkest < TEXTURE_SHARE * (window - brightest).max(darkest - window)
}

crate::tracking::sums! {
    /// Sums over the core, in which every ring has about the same say.
    struct Core { points, steepness, noise, lopsided, ramp_ramp, ramp_x, ramp_y }
}

/// The square of how far the pattern within the rim may lie from the centre: the move whose imbalances are as large as those
/// that uneven light, noise and texture do not explain.
#[inline(always)]
fn core_offset_px2(team: impl Reduce, plan: &Plan) -> f32 {
    let details = team.get(plan.arrays.fit_details, 0);
    if details.slope_radius_px > RIM_SHARE * details.window_px {
        return doubt_of(details.window_px);
    }
    let core = team.total(
        plan.rings.window_rings,
        #[inline(always)]
        |index| {
            let ring = team.get(plan.arrays.rings, index);
            let note = team.get(plan.arrays.ring_notes, index);
            let say = window_weight(CORE_SHARE * details.slope_radius_px, note.radius_px)
                * fast_recip(note.radius_px + 2.0);
            let (points, [right, down]) = (say * ring.points, ring.imbalance);
            Core {
                points,
                steepness: 0.5 * points * note.slope * note.slope,
                noise: say * 0.5 * details.pixel_variance,
                lopsided: say * 2.0 * (right * right + down * down) * fast_recip(ring.points.max(1e-3)),
                ramp_ramp: 0.5 * points * note.radius_px * note.radius_px,
                ramp_x: say * right * note.radius_px,
                ramp_y: say * down * note.radius_px,
            }
        },
    );
    let ramp = (core.ramp_x * core.ramp_x + core.ramp_y * core.ramp_y) * fast_recip(core.ramp_ramp + 1e-30);
    let texture = TEXTURE_SHARE * TEXTURE_SHARE * details.amplitude * details.amplitude * core.points;
    (core.lopsided - ramp - core.noise - texture).max(0.0) * fast_recip(core.steepness + 1e-30)
}
