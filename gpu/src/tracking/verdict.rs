//! Whether a position can be trusted.

use super::fit::Fit;
use super::iteration::{Pattern, length};
use super::{Levels, Measurement, Plan, Stages, status};
use crate::math::fast_sqrt;

/// Below any of these three there is no bead to speak of.
const LOST_SIGNIFICANCE: f32 = 8.0;
const LOST_QUALITY: f32 = 0.5;
const LOST_ERROR_PX: f32 = 0.3;
/// Below these the position may be off by a good part of a pixel.
const POOR_QUALITY: f32 = 0.8;
const POOR_ERROR_PX: f32 = 0.11;
/// Clutter does not average out as noise does. It is suspected from this error on, and this much more variance
/// than the finest detail of the image shows.
const CLUTTERED_ERROR_PX: f32 = 0.045;
const CLUTTERED_VARIANCE_RATIO: f32 = 3.0;
/// A bead's amplitude is about a third of its ROI's range. Below this share, something else sets the range.
const DWARFED_AMPLITUDE: f32 = 0.15;
/// A defect has an area near 4, the least that the rings can show. One that lies on a bead has more.
const POOR_AREA_PX2: f32 = 5.6;
const DOUBTFUL_AREA_PX2: f32 = 40.0;
/// The share of a ROI's pixels that may be saturated, which lets a few hot pixels pass.
const SATURATED_SHARE: f32 = 0.005;

/// Whether hot or dead pixels may have spoilt the pattern.
#[inline(always)]
pub(super) fn is_doubtful(pattern: &Pattern) -> bool {
    let Fit { amplitude, quality, area_px2, .. } = pattern.fit;
    !(amplitude >= DWARFED_AMPLITUDE && quality >= POOR_QUALITY && area_px2 >= DOUBTFUL_AREA_PX2)
}

/// Gives the pattern its status.
#[inline(always)]
pub(super) fn judge(
    stages: &mut impl Stages,
    plan: &Plan,
    levels: &Levels,
    pattern: &Pattern,
) -> Measurement {
    let &Pattern { centre, fit, iterations, has_converged } = pattern;
    let [room_x, room_y] = plan.room_around(centre);
    let room_px = if centre[0].is_finite() && centre[1].is_finite() { room_x.min(room_y) } else { -1.0 };
    let quality = if fit.quality > 0.0 { fit.quality } else { 0.0 };
    let lost = Measurement { centre, iterations, quality, ..Measurement::failed(status::LOST) };
    let found =
        fit.significance >= LOST_SIGNIFICANCE && fit.quality >= LOST_QUALITY && fit.error_px <= LOST_ERROR_PX;
    if !(found && levels.max > levels.min && room_px >= 0.0 && length(fit.step).is_finite()) {
        return lost;
    }
    let flag = |raised: bool, bit: u32| if raised { bit } else { 0 };
    let status = flag(!has_converged, status::NOT_CONVERGED)
        | flag(room_px < plan.edge_margin_px, status::NEAR_EDGE)
        | flag(
            levels.saturated_pixels > SATURATED_SHARE * (plan.width * plan.height) as f32,
            status::SATURATED,
        )
        | flag(fit.area_px2 < POOR_AREA_PX2 || is_poor(stages, plan, levels, &fit), status::POOR_MATCH);
    Measurement { status, error_px: fit.error_px, ..lost }
}

/// Whether the bead is too faint, or too much overlapped by something else, for its position to be trusted.
#[inline(always)]
fn is_poor(stages: &mut impl Stages, plan: &Plan, levels: &Levels, fit: &Fit) -> bool {
    // The mean roughness of normal noise is 6 * sqrt(2 / π) times its deviation.
    let noise_per_roughness = levels.scale() / (4.787 * ((plan.width - 2) * (plan.height - 2)) as f32);
    fit.quality < POOR_QUALITY
        || fit.error_px > POOR_ERROR_PX
        || (fit.error_px > CLUTTERED_ERROR_PX
            && fast_sqrt(fit.pixel_variance / CLUTTERED_VARIANCE_RATIO)
                > noise_per_roughness * stages.sum_roughness())
}
