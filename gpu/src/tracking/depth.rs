//! z, from the best match of the radial profile with the planes of a table.

use super::fit::Fit;
use super::iteration::Pattern;
use super::mismatch::Measure;
use super::peak::quartic_trough;
use super::{Measurement, Pair, Plan, Reduce, Stages, Team, status};
use crate::math::{fast_recip, fast_rsqrt};

/// A mismatch this far above what noise explains means that the table is not this bead's.
pub(super) const POOR_MISMATCH: f32 = 0.05;

super::plain_data! {
    pub struct Match {
        pub plane: f32,
        pub mismatch: f32,
        pub status: u32,
    }
}

/// Fills `z_profile` if the plan wants it, and matches it with the bead's table if there is one.
#[inline(always)]
pub(super) fn add_z(
    stages: &mut impl Stages,
    plan: &Plan,
    pattern: &Pattern,
    result: Measurement,
) -> Measurement {
    if plan.depth.rings == 0 {
        return result;
    }
    let bead_index = stages.all().get(plan.arrays.bead, 0).index;
    if lacks_table(stages.all(), plan, bead_index) {
        return Measurement { status: result.status | status::Z_OUTSIDE_TABLE, ..result };
    }
    stages.lead(
        #[inline(always)]
        |team| fill_profile(team, plan, bead_index),
    );
    if plan.depth.planes == 0 {
        return result;
    }
    stages.compare_planes(bead_index, Measure::Angle);
    let best = stages.lead(
        #[inline(always)]
        |team| best_match(team, plan, &pattern.fit, bead_index),
    );
    Measurement {
        z_plane: best.plane,
        z_mismatch: best.mismatch,
        status: result.status | best.status,
        ..result
    }
}

/// Whether there is a Z table, but none of its planes serves this bead.
#[inline(always)]
pub(super) fn lacks_table(team: impl Team, plan: &Plan, bead_index: u32) -> bool {
    let usable = plan.depth.usable_planes;
    plan.depth.planes > 0 && (bead_index >= usable.count() || team.constant(usable, bead_index)[1] == 0)
}

/// What a ring counts for in the bead's table.
#[inline(always)]
pub(super) fn ring_weight(team: impl Team, plan: &Plan, bead_index: u32, ring: u32) -> f32 {
    if plan.depth.planes == 0 {
        1.0
    } else {
        team.constant(plan.depth.ring_weights, bead_index * plan.depth.rings + ring)
    }
}

/// Fills the z profile from the rings of the last fit: zero mean and unit variance, by weights that sum to 1.
#[inline(always)]
fn fill_profile(team: impl Reduce, plan: &Plan, bead_index: u32) {
    let (profile, count) = (plan.arrays.z_profile, plan.depth.rings);
    let [total, sum] = team.sum(count, |index| {
        let ring = team.get(plan.arrays.rings, index);
        let weight = ring.points
            * team.get(plan.arrays.ring_notes, index).weight
            * ring_weight(team, plan, bead_index, index);
        team.set(profile, index, Pair { first: ring.mean, second: weight });
        [weight, weight * ring.mean]
    });
    let (per_total, mean) = (fast_recip(total), sum * fast_recip(total));
    let [squares] = team.sum(count, |index| {
        let ring = team.get(profile, index);
        [ring.second * (ring.first - mean) * (ring.first - mean)]
    });
    let gain = fast_rsqrt(squares * per_total);
    team.for_each(count, |index| {
        let ring = team.get(profile, index);
        team.set(profile, index, Pair { first: (ring.first - mean) * gain, second: ring.second * per_total });
    });
}

/// The best match, from the mismatch of every plane.
#[inline(always)]
fn best_match(team: impl Reduce, plan: &Plan, fit: &Fit, bead_index: u32) -> Match {
    let mismatch_at = |plane: u32| team.get(plan.arrays.z_mismatches, plane);
    let [first, last] = team.constant(plan.depth.usable_planes, bead_index);
    let noise_mismatch = fast_recip(fit.significance);
    let nearest = first + team.arg_max(last - first + 1, |offset| -mismatch_at(first + offset));
    let middle = nearest.max(first + 2).min(last - 2);
    let trough =
        quartic_trough([0, 1, 2, 3, 4].map(|k| mismatch_at(middle + k - 2)), nearest as f32 - middle as f32);
    // The standard error of z exceeds a tenth of the table.
    let tenth = 0.1 * (last - first) as f32;
    let undetermined = 2.0 * noise_mismatch > trough.curvature * plan.depth.rings as f32 * tenth * tenth;
    let (plane, mismatch) = (middle as f32 + trough.offset, trough.value.max(0.0));
    let margin = plan.depth.margin_planes;
    let inside = plane >= first as f32 - margin && plane <= last as f32 + margin;
    let matches = mismatch <= POOR_MISMATCH + 3.0 * noise_mismatch && !(undetermined && inside);
    Match {
        plane: if inside { plane } else { f32::NAN },
        mismatch,
        status: if inside { 0 } else { status::Z_OUTSIDE_TABLE }
            | if matches { 0 } else { status::POOR_MATCH },
    }
}
