//! z, from the best match of the radial profile with the planes of a table.

use crate::math::{between, fast_recip, fast_rsqrt, fast_sqrt};
use crate::tracking::fit::PIXEL_PER_POINT_VARIANCE;
use crate::tracking::mismatch::Measure;
use crate::tracking::peak::quartic_trough;
use crate::tracking::rings::{POINT_NOISE_SHARE, window_weight};
use crate::tracking::verdict::axial::{self, Trough};
use crate::tracking::{Levels, Measurement, Pair, Plan, Reduce, Stages, Team, ZRows, reason, status};

/// The share of a white noise's variance that the mean of a ring keeps.
const RING_NOISE_SHARE: f32 = 0.42;
/// The share of a table's `own_mismatch` that is the noise of its smoothed planes.
const TABLE_NOISE_SHARE: f32 = 0.15;
/// Planes of a measured table can differ by a hundredth of their contrast where the bead does not, as at the focus.
const FLAW_MISMATCH: f32 = 1e-4;
/// Turns the square of the share of a ring that is missing, times the unroundness, into the ratio of the squared
/// error that this causes to that of the noise.
const CUT_RING_PENALTY: f32 = 500.0;
/// A ring beyond the window may be cut in the next frame, so it counts as if this share were missing.
const CUT_BEYOND_WINDOW: f32 = 0.4;
/// Shot noise makes no ring count more, or less, than by this factor.
const MOST_NOISE_RATIO: f32 = 3.0;

/// The rows of a bead's table that follow those of its rings.
pub mod note {
    /// The [`ProfileScale`](super::ProfileScale) of the plane. Any note is NaN if the table does not record it.
    pub const CONTRAST: u32 = 0;
    pub const BRIGHTNESS: u32 = 1;
    /// The doubt from clutter, in px², and the elongation that the bead's own frames had.
    pub const CLUTTER: u32 = 2;
    pub const ELONGATION: u32 = 3;
    pub const COUNT: u32 = 4;
}

crate::tracking::plain_data! {
    /// What normalising has taken from a profile, in pixel values.
    #[repr(align(8))]
    pub struct ProfileScale {
        /// What 1 in the profile stands for.
        pub contrast: f32,
        /// The mean of the window.
        pub brightness: f32,
    }

    pub struct Match {
        pub plane: f32,
        pub mismatch: f32,
        pub status: u32,
    }

    /// What noise of unit variance in the pixels does to a profile.
    pub struct Sensitivity {
        /// The mismatch that it causes.
        pub mismatch: f32,
        /// The variance of the profile along any one direction.
        pub variance: f32,
    }
}

crate::tracking::sums! {
    /// Sums over the rings. A ring's `factor` is its weight for each point.
    struct Weights { factor, weight, weight_by_factor, weight_by_mean }
}

/// Fills `z_profile` if the plan wants it, and matches it with the bead's table if there is one.
#[inline(always)]
pub(in crate::tracking) fn add_z(stages: &mut impl Stages, plan: &Plan, result: Measurement) -> Measurement {
    if plan.depth.rings == 0 {
        return result;
    }
    let bead_index = stages.all().get(plan.arrays.bead, 0).index;
    if lacks_table(stages.all(), plan, bead_index) {
        return result.with_status(status::Z_OUTSIDE_TABLE);
    }
    // The result waits in the working memory, which spares the GPU's registers.
    stages.all().set_once(plan.arrays.result, result);
    let sensitivity = stages.lead(
        #[inline(always)]
        |team| fill_profile(team, plan, bead_index),
    );
    if plan.depth.planes == 0 {
        return stages.all().get(plan.arrays.result, 0);
    }
    stages.compare_planes(bead_index, Measure::Angle);
    let rows = stages.z_rows(bead_index);
    let best = stages.lead(
        #[inline(always)]
        |team| best_match(team, plan, rows, sensitivity, bead_index),
    );
    best.added_to(stages.all().get(plan.arrays.result, 0))
}

impl Match {
    #[inline(always)]
    pub fn added_to(&self, result: Measurement) -> Measurement {
        Measurement { z_plane: self.plane, z_mismatch: self.mismatch, ..result }.with_status(self.status)
    }
}

/// Whether there is a Z table, but none of its planes serves this bead.
#[inline(always)]
pub(in crate::tracking) fn lacks_table(team: impl Team, plan: &Plan, bead_index: u32) -> bool {
    let beads = plan.depth.beads;
    plan.depth.planes > 0 && (bead_index >= beads.count() || team.constant(beads, bead_index).last_plane == 0)
}

/// What a ring counts for in the bead's table.
#[inline(always)]
pub(in crate::tracking) fn ring_weight(team: impl Team, plan: &Plan, bead_index: u32, ring: u32) -> f32 {
    if plan.depth.planes == 0 {
        1.0
    } else {
        team.constant(plan.depth.ring_weights, bead_index * plan.depth.rings + ring)
    }
}

/// Fills the z profile from the rings of the last fit: zero mean and unit variance, by weights that sum to 1.
///
/// Part of a ring has another mean than the whole unless the bead is round. So a bead that is not round is measured
/// on whole rings within the window alone, and then its z does not depend on where the ROI lies.
#[inline(always)]
fn fill_profile(team: impl Reduce, plan: &Plan, bead_index: u32) -> Sensitivity {
    let profile = plan.arrays.z_profile;
    let count = plan.depth.rings;
    let details = team.get(plan.arrays.fit_details, 0);
    let shape = team.get(plan.arrays.shape, 0);
    // A table serves frames of any brightness and any place, so it leaves the light and the outer rings to them.
    let is_for_table = plan.depth.planes == 0;
    let noise_slope = if is_for_table { 0.0 } else { shape.noise_slope };
    let sums = team.total(
        count,
        #[inline(always)]
        |index| {
            let ring = team.get(plan.arrays.rings, index);
            let note = team.get(plan.arrays.ring_notes, index);
            let missing = 1.0 - ring.points * fast_recip(plan.rings.whole_points(team, index));
            let in_window = window_weight(plan.rings.window_px, note.radius_px);
            let cut = if is_for_table {
                missing * in_window
            } else {
                missing.max(CUT_BEYOND_WINDOW * (1.0 - in_window))
            };
            let noise = between(
                1.0 + noise_slope * (ring.mean - details.level),
                1.0 / MOST_NOISE_RATIO,
                MOST_NOISE_RATIO,
            );
            let variance = noise * (1.0 + CUT_RING_PENALTY * cut * cut * shape.unroundness);
            let factor = note.weight * fast_recip(variance) * ring_weight(team, plan, bead_index, index);
            let weight = factor * ring.points;
            team.set(profile, index, Pair { first: ring.mean, second: weight });
            Weights {
                factor,
                weight,
                weight_by_factor: weight * factor * noise,
                weight_by_mean: weight * ring.mean,
            }
        },
    );
    let per_weight = fast_recip(sums.weight);
    let mean = sums.weight_by_mean * per_weight;
    let [squares] = team.sum(count, |index| {
        let ring = team.get(profile, index);
        [ring.second * (ring.first - mean) * (ring.first - mean)]
    });
    let gain = fast_rsqrt(squares * per_weight);
    team.for_each(count, |index| {
        let ring = team.get(profile, index);
        team.set(
            profile,
            index,
            Pair { first: (ring.first - mean) * gain, second: ring.second * per_weight },
        );
    });
    if team.rank() == 0 {
        let levels = Levels::current(team, plan);
        let range = fast_recip(levels.scale());
        let scale = ProfileScale {
            contrast: range * fast_recip(gain),
            brightness: levels.mean + range * details.level,
        };
        team.set(plan.arrays.z_scale, 0, scale);
    }
    // Each point stands for four pixels.
    let per_pixel = 0.25 * gain * gain * per_weight;
    Sensitivity {
        mismatch: RING_NOISE_SHARE * sums.factor * per_pixel,
        variance: sums.weight_by_factor * per_weight * per_pixel,
    }
}

/// The best match, from the mismatch of every plane. It adds the doubts about it to the plan's.
#[inline(always)]
fn best_match(
    team: impl Reduce,
    plan: &Plan,
    rows: impl ZRows,
    sensitivity: Sensitivity,
    bead_index: u32,
) -> Match {
    // 1. Find the trough of the mismatch. Near it, the mismatch is `steepness` times the squared distance in planes.
    let mismatch_at = |plane: u32| team.get(plan.arrays.z_mismatches, plane);
    let table = team.constant(plan.depth.beads, bead_index);
    let (first, last) = (table.first_plane, table.last_plane);
    let nearest = first + team.arg_max(last - first + 1, |offset| -mismatch_at(first + offset));
    let middle = nearest.max(first + 2).min(last - 2);
    let trough =
        quartic_trough([0, 1, 2, 3, 4].map(|k| mismatch_at(middle + k - 2)), nearest as f32 - middle as f32);
    let (mut plane, mut mismatch) = (middle as f32 + trough.offset, trough.value.max(0.0));
    if nearest == first || nearest == last {
        // Uneven steps of the stage spoil the quartic beyond an end. The root of the mismatch is an angle, which bounds that.
        let inward = if nearest == first { first + 1 } else { last - 1 };
        let [own_angle, next_angle] = [nearest, inward].map(|plane| fast_sqrt(mismatch_at(plane).max(0.0)));
        let most_beyond = own_angle * fast_recip(next_angle - own_angle + 1e-20);
        if (plane - nearest as f32) * (nearest as f32 - inward as f32) > 2.0 * most_beyond {
            (plane, mismatch) = (nearest as f32, mismatch_at(nearest).max(0.0));
        }
    }

    // 2. Estimate the noise. Aberrations and clutter add to the variance within the rings, a camera that smooths its
    // pixels lowers the fine variance, and a wrong table adds to the mismatch, so the middle one of the three counts.
    let ring_variance = team.get(plan.arrays.fit_details, 0).pixel_variance
        * (1.0 / (PIXEL_PER_POINT_VARIANCE * POINT_NOISE_SHARE));
    let fine_variance = team.get(plan.arrays.shape, 0).fine_variance;
    let variance = (mismatch * fast_recip(sensitivity.mismatch)).max(fine_variance).min(ring_variance);

    // 3. The table has noise too, but seldom more than a frame.
    let noise_mismatch = ring_variance.min(1.5 * fine_variance) * sensitivity.mismatch;
    let of_table = (TABLE_NOISE_SHARE * table.own_mismatch * fast_recip(noise_mismatch)).min(1.0);
    // Its flaws alone set its planes a little apart.
    let by_flaws = (0.5 * of_table * noise_mismatch).max(table.own_mismatch.min(FLAW_MISMATCH));
    let steepness = axial::steepness_at_tolerance(team, plan, &table, plane, mismatch + by_flaws);
    let noise_variance = (1.0 + of_table) * variance * sensitivity.variance;
    axial::judge(
        team,
        plan,
        rows,
        &table,
        &Trough { plane, mismatch, steepness, noise_mismatch, noise_variance },
    );
    let is_inside = table.holds(plane);
    Match {
        plane: if is_inside { plane } else { f32::NAN },
        mismatch,
        status: reason::when(!is_inside, status::Z_OUTSIDE_TABLE),
    }
}
