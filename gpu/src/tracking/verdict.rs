//! Whether a position can be trusted, and if not, why.

use super::iteration::{Pattern, length};
use super::{Levels, Measurement, Plan, Stages, Team, reason, status};

/// Below any of these three there is no bead to speak of.
const LOST_SIGNIFICANCE: f32 = 8.0;
const LOST_SYMMETRY: f32 = 0.5;
const LOST_ERROR_PX: f32 = 0.3;
/// Past these the position may be off by a good part of a pixel.
const POOR_SYMMETRY: f32 = 0.8;
const POOR_ERROR_PX: f32 = 0.11;
/// A pattern that is less round may be two beads.
const POOR_QUALITY: f32 = 0.8;
/// Clutter does not average out as noise does. It is suspected from this error on, and this much more variance
/// than the finest detail of the image shows.
const CLUTTERED_ERROR_PX: f32 = 0.035;
const CLUTTERED_VARIANCE_RATIO: f32 = 3.0;
/// With a neighbour in view it is suspected sooner.
const CROWDED_ERROR_PX: f32 = 0.02;
/// The ratio of those two variances for pure noise.
const PIXEL_PER_FINE_VARIANCE: f32 = 0.66;
/// With this much company the pattern may be a speck beside the bead. With the second, a neighbour is in view.
const DWARFING_COMPANY: f32 = 3.0;
const NOTABLE_COMPANY: f32 = 0.1;
/// A bead's amplitude is about a third of its ROI's range. Below this share, something else sets the range.
const DWARFED_AMPLITUDE: f32 = 0.15;
/// A pattern of less area may be a defect on a bead, or a spot that most of the window adds only noise to.
const SMALL_AREA_PX2: f32 = 40.0;
const PRECISE_ERROR_PX: f32 = 0.05;
/// The corners outside a mask differ from the window by at least this share of the ROI's range.
const MASKED_CORNER_STEP: f32 = 0.35;
/// They differ from each other by less than this share.
const FLAT_CORNERS_SHARE: f32 = 0.04;
/// A smaller step is enough if the corners lie within this share of an end of the range, and the pattern has its
/// slopes beyond this share of the window.
const EXTREME_CORNER_STEP: f32 = 0.05;
const EXTREME_CORNER_SHARE: f32 = 0.03;
const MASK_RADIUS_SHARE: f32 = 0.3;
/// A mask that fits the ROI still covers the pixels this part of a side from each corner.
const INSETS_PER_SIDE: u32 = 10;
/// The share of a ROI's pixels that may be saturated, which lets a few hot pixels pass.
const SATURATED_SHARE: f32 = 0.005;
/// The mean roughness of normal noise is 6 * sqrt(2 / π) times its deviation.
const ROUGHNESS_PER_DEVIATION: f32 = 4.787;

/// Whether hot or dead pixels may have spoilt the last pattern.
#[inline(always)]
pub(super) fn is_doubtful(team: impl Team, plan: &Plan) -> bool {
    let amplitude = team.get(plan.arrays.fit_details, 0).amplitude;
    let shape = team.get(plan.arrays.shape, 0);
    !(amplitude >= DWARFED_AMPLITUDE && shape.quality >= POOR_QUALITY && shape.area_px2 >= SMALL_AREA_PX2)
}

/// Whether the pattern stands out from the noise, and has a centre.
#[inline(always)]
pub(super) fn is_found(Pattern { fit, shape, .. }: &Pattern) -> bool {
    fit.significance >= LOST_SIGNIFICANCE
        && shape.symmetry >= LOST_SYMMETRY
        && fit.error_px <= LOST_ERROR_PX
        && length(fit.step).is_finite()
}

/// Whether a narrower window would measure the pattern better.
#[inline(always)]
pub(super) fn is_faint_spot(Pattern { fit, shape, .. }: &Pattern) -> bool {
    shape.area_px2 < SMALL_AREA_PX2 && fit.error_px > PRECISE_ERROR_PX
}

/// The variance of a pixel that the finest detail of the image shows, in the units of the rings. Unlike the
/// variance within the rings, neither neighbours nor aberrations add to it.
#[inline(always)]
pub(super) fn fine_variance(stages: &mut impl Stages, plan: &Plan) -> f32 {
    let samples = (plan.width - 2) * plan.roughness_rows().count;
    let roughness = stages.sum_roughness();
    let deviation =
        roughness * Levels::current(stages.all(), plan).scale() / (ROUGHNESS_PER_DEVIATION * samples as f32);
    deviation * deviation
}

/// Gives the last pattern its status and its reasons.
#[inline(always)]
pub(super) fn judge(stages: &mut impl Stages, plan: &Plan) -> Measurement {
    let pattern = &Pattern::last(stages.all(), plan);
    let &Pattern { centre, fit, shape, iterations, has_converged } = pattern;
    let levels = &Levels::current(stages.all(), plan);
    let [room_x, room_y] = plan.room_around(centre);
    let room_px = if centre[0].is_finite() && centre[1].is_finite() { room_x.min(room_y) } else { -1.0 };
    let quality = if shape.quality > 0.0 { shape.quality } else { 0.0 };
    let position = Measurement { centre, quality, ..Measurement::unknown(iterations) };
    let lost = position.with_status(status::LOST).with_reasons(reason::NO_PATTERN);
    if !(is_found(pattern) && levels.max > levels.min && room_px >= 0.0) {
        return lost;
    }

    let is_imprecise = fit.error_px > POOR_ERROR_PX || shape.symmetry < POOR_SYMMETRY;
    let has_company = shape.company > NOTABLE_COMPANY;
    let may_be_cluttered =
        is_imprecise || fit.error_px > if has_company { CROWDED_ERROR_PX } else { CLUTTERED_ERROR_PX };
    let is_near_edge = room_px < plan.edge_margin_px;
    let mut is_cluttered = false;
    if may_be_cluttered || is_near_edge {
        let fine_variance = fine_variance(stages, plan);
        let pixel_variance = stages.all().get(plan.arrays.fit_details, 0).pixel_variance;
        // A search among small windows finds one whose few points happen to show little noise.
        if fit.significance * pixel_variance < LOST_SIGNIFICANCE * PIXEL_PER_FINE_VARIANCE * fine_variance {
            return lost;
        }
        is_cluttered = may_be_cluttered && pixel_variance > CLUTTERED_VARIANCE_RATIO * fine_variance;
    }
    // What the edge leaves of a bead is a hump too.
    let reasons = shape.reasons & !reason::when(is_near_edge, reason::NOT_A_BEAD)
        | reason::when(is_imprecise && !is_cluttered, reason::FAINT)
        | reason::when(is_cluttered || shape.company > DWARFING_COMPANY, reason::OVERLAPPED)
        | reason::when(!is_imprecise && shape.quality < POOR_QUALITY, reason::NOT_ROUND)
        | reason::when(shape.may_be_mask != 0 && is_masked(stages, plan, levels), reason::MASKED)
        | reason::when(has_company, reason::HAS_COMPANY);
    let is_saturated = levels.saturated_pixels > SATURATED_SHARE * (plan.width * plan.height) as f32;
    let status = reason::when(!has_converged, status::NOT_CONVERGED)
        | reason::when(is_near_edge, status::NEAR_EDGE)
        | reason::when(is_saturated, status::SATURATED);
    Measurement { error_px: fit.error_px, ..position }.with_status(status).with_reasons(reasons)
}

/// Whether all four corners are far darker, or far brighter, than the window. The rim between them is round too,
/// and pulls the centre toward its own.
#[inline(always)]
fn is_masked(stages: &impl Stages, plan: &Plan, levels: &Levels) -> bool {
    let details = stages.all().get(plan.arrays.fit_details, 0);
    // A ring may pass through the corners too, but then the pixels a little inside them differ.
    let (mut darkest, mut brightest) = (f32::INFINITY, f32::NEG_INFINITY);
    crate::unrolled!(place in [0, 1, 2, 3, 4, 5, 6, 7] {
        let inset = if place < 4 { 0 } else { plan.width.min(plan.height) / INSETS_PER_SIDE };
        let x = if place.is_multiple_of(2) { inset } else { plan.width - 1 - inset };
        let y = if place % 4 < 2 { inset } else { plan.height - 1 - inset };
        let value = stages.pixel(x, y);
        (darkest, brightest) = (darkest.min(value), brightest.max(value));
    });
    let step = |corner: f32| (corner - levels.mean) * levels.scale() - details.level;
    let is_extreme =
        (brightest - levels.min).min(levels.max - darkest) * levels.scale() < EXTREME_CORNER_SHARE;
    let least_step = match is_extreme && details.slope_radius_px > MASK_RADIUS_SHARE * details.window_px {
        true => EXTREME_CORNER_STEP,
        false => MASKED_CORNER_STEP,
    };
    let is_flat = (brightest - darkest) * levels.scale() < FLAT_CORNERS_SHARE;
    is_flat && (step(brightest) < -least_step || step(darkest) > least_step)
}
