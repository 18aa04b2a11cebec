//! How far a fit of the bead's images is believed over the radial profile that it started from.

use super::limits::{CLUTTER_RADIANS, IMAGE_SHARE};
use super::{AxialDoubts, Doubts, LateralDoubts, doubt_of};
use crate::math::{between, fast_recip, lerp};
use crate::tracking::{Plan, Team};

/// A fit has felt a disturbance in full if this share of its mismatch is excess.
const FELT_EXCESS_SHARE: f32 = 0.2;
/// However good it is, it keeps this share of each of the profile's doubts about z.
const LEAST_KEPT_SHARE: f32 = 0.1;

/// Where a fit of the images has ended. Mismatches are shares of the model's variance.
pub struct Fitted {
    /// x, y and the plane.
    pub position: [f32; 3],
    pub mismatch: f32,
    /// The mismatch that neither noise nor the model's own flaws explain.
    pub excess: f32,
    /// The variance of x and y, and of z, for each unit of mismatch that is white noise.
    pub lateral_px2: f32,
    pub axial_planes2: f32,
    /// How far the noise in the model can draw z toward planes that have less of it.
    pub pull_planes: f32,
    /// Zero if the fit has converged.
    pub last_step_px: f32,
}

/// The position between the fit's and the `radial` one, whose doubts replace the radial ones in the plan.
///
/// The fit is the better one while the frame is like its images. The less that holds, the more the radial position counts,
/// which does not depend on how the bead is turned. The change is gradual, so a trace has no step.
#[inline(always)]
pub fn judge(team: impl Team, plan: &Plan, fitted: &Fitted, radial: [f32; 3]) -> [f32; 3] {
    let (Doubts { lateral, axial }, shape) =
        (team.get(plan.arrays.doubts, 0), team.get(plan.arrays.shape, 0));
    let span_px = CLUTTER_RADIANS * fast_recip(shape.fineness_per_px);
    let excess = fitted.excess * span_px * span_px;
    let share_of_radial =
        |fit_doubt: f32, radial_doubt: f32| fit_doubt * fast_recip(fit_doubt + radial_doubt + 1e-30);
    let lateral_share = share_of_radial(
        excess * fitted.lateral_px2 + doubt_of(2.0 * fitted.last_step_px),
        lateral.noise + shape.clutter_px2 + lateral.last_step,
    );
    let axial_share = share_of_radial(
        excess * fitted.axial_planes2 + fitted.pull_planes * fitted.pull_planes,
        axial.noise + axial.unlikeness,
    );

    let [dx, dy, dz] = [0, 1, 2].map(|axis| radial[axis] - fitted.position[axis]);
    // A round bead's profile holds all that its image says of z, and is the safer guide to the noise.
    let fitted_noise = (fitted.mismatch * fitted.axial_planes2).max(LEAST_KEPT_SHARE * axial.noise);
    // What misleads the profile, such as uneven light on rings that the ROI cuts, counts only if the fit has felt it too.
    let felt_share =
        between(fitted.excess * fast_recip(FELT_EXCESS_SHARE * fitted.mismatch), LEAST_KEPT_SHARE, 1.0);
    let kept_share = lerp(felt_share * IMAGE_SHARE * IMAGE_SHARE, 1.0, axial_share);
    let doubts = Doubts {
        lateral: LateralDoubts {
            noise: lerp(fitted.mismatch * fitted.lateral_px2, lateral.noise, lateral_share),
            clutter: lateral.clutter + lateral_share * IMAGE_SHARE * IMAGE_SHARE * (dx * dx + dy * dy),
            last_step: lateral_share * lateral.last_step,
            ..lateral
        },
        axial: AxialDoubts {
            noise: lerp(axial.noise, fitted_noise, (1.0 - axial_share) * shape.unroundness.min(1.0)),
            unlikeness: kept_share * axial.unlikeness + doubt_of(dz),
            ..axial
        },
    };
    team.set(plan.arrays.doubts, 0, doubts);
    let shares = [lateral_share, lateral_share, axial_share];
    [0, 1, 2].map(|axis| lerp(fitted.position[axis], radial[axis], shares[axis]))
}
