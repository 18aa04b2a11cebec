//! z, from the best match of the radial profile with the planes of a table.

use super::peak::{Z_END_WEIGHT, parabola_peak, quartic_trough};
use super::rings::Fit;
use super::{Pair, Plan, Reduce, status};
use crate::math::{fast_recip, fast_rsqrt};

/// A mismatch this far above what noise explains means that the table is not this bead's.
const POOR_MISMATCH: f32 = 0.05;

super::plain_data! {
    pub struct Match {
        pub plane: f32,
        pub mismatch: f32,
        pub status: u32,
    }
}

/// What one ring adds to the three sums behind [`mismatch`].
#[inline(always)]
pub fn add_difference(sums: [f32; 3], profile: Pair, table_value: f32) -> [f32; 3] {
    use crate::math::fma;
    let difference = table_value - profile.first;
    let weighted = profile.second * difference;
    [sums[0] + weighted, fma(weighted, profile.first, sums[1]), fma(weighted, difference, sums[2])]
}

/// For qtrk, the weighted sum of squared differences. Otherwise the squared sine of the angle between profile
/// and plane, which no gain or offset changes, continued up to 2 for opposite ones. Working from differences
/// keeps the precision near a match.
#[inline(always)]
pub fn mismatch(classic: bool, [offset, along, squares]: [f32; 3]) -> f32 {
    let (across, gain) = (squares - offset * offset - along * along, 1.0 + along);
    let sine_squared = across * fast_recip(across + gain * gain);
    match (classic, gain < 0.0) {
        (true, _) => squares,
        (false, true) => 2.0 - sine_squared,
        (false, false) => sine_squared,
    }
}

/// Fills the z profile from the rings of the last fit: zero mean and unit variance, by weights that sum to 1.
#[inline(always)]
pub(super) fn profile_from_rings(team: impl Reduce, plan: &Plan, bead_index: u32) {
    normalise(team, plan, false, |index| {
        let ring = team.get(plan.arrays.rings, index);
        Pair {
            first: ring.mean,
            second: ring.points
                * team.get(plan.arrays.ring_notes, index).weight
                * ring_weight(team, plan, bead_index, index),
        }
    });
}

/// Fills the z profile from qtrk's ring means, which it normalises without weights.
#[inline(always)]
pub(super) fn profile_from_samples(team: impl Reduce, plan: &Plan, bead_index: u32) {
    normalise(team, plan, true, |index| Pair {
        first: team.get(plan.arrays.samples, index),
        second: ring_weight(team, plan, bead_index, index),
    });
}

#[inline(always)]
fn ring_weight(team: impl Reduce, plan: &Plan, bead_index: u32, ring: u32) -> f32 {
    if plan.depth.planes == 0 {
        1.0
    } else {
        team.constant(plan.depth.ring_weights, bead_index * plan.depth.rings + ring)
    }
}

#[inline(always)]
fn normalise(team: impl Reduce, plan: &Plan, classic: bool, weighted_value: impl Fn(u32) -> Pair) {
    let (profile, count) = (plan.arrays.z_profile, plan.depth.rings);
    let share = |ring: Pair| if classic { 1.0 } else { ring.second };
    let [total, sum] = team.sum(count, |index| {
        let ring = weighted_value(index);
        team.set(profile, index, ring);
        [share(ring), share(ring) * ring.first]
    });
    let (per_total, mean) = (fast_recip(total), sum * fast_recip(total));
    let [squares] = team.sum(count, |index| {
        let ring = team.get(profile, index);
        [share(ring) * (ring.first - mean) * (ring.first - mean)]
    });
    let (gain, weight_gain) = (fast_rsqrt(squares * per_total), if classic { 1.0 } else { per_total });
    team.for_each(count, |index| {
        let ring = team.get(profile, index);
        team.set(
            profile,
            index,
            Pair { first: (ring.first - mean) * gain, second: ring.second * weight_gain },
        );
    });
}

/// The best match, from the mismatch of every plane.
#[inline(always)]
pub(super) fn best_match(team: impl Reduce, plan: &Plan, classic: bool, fit: &Fit, bead_index: u32) -> Match {
    let mismatch_at = |plane: u32| team.get(plan.arrays.z_mismatches, plane);
    let [first, last] = team.constant(plan.depth.usable_planes, bead_index);
    let noise_mismatch = fast_recip(fit.significance);
    let (plane, mismatch, undetermined) = if classic {
        let planes = plan.depth.planes;
        let [total_weight] =
            team.sum(plan.depth.rings, |ring| [team.get(plan.arrays.z_profile, ring).second]);
        let least = mismatch_at(team.arg_max(planes, |plane| -mismatch_at(plane)));
        (parabola_peak(team, planes, Z_END_WEIGHT, |plane| -mismatch_at(plane)), least / total_weight, false)
    } else {
        let nearest = first + team.arg_max(last - first + 1, |offset| -mismatch_at(first + offset));
        let middle = nearest.max(first + 2).min(last - 2);
        let trough = quartic_trough(
            [0, 1, 2, 3, 4].map(|k| mismatch_at(middle + k - 2)),
            nearest as f32 - middle as f32,
        );
        // The standard error of z exceeds a tenth of the table.
        let tenth = 0.1 * (last - first) as f32;
        let undetermined = 2.0 * noise_mismatch > trough.curvature * plan.depth.rings as f32 * tenth * tenth;
        (middle as f32 + trough.offset, trough.value.max(0.0), undetermined)
    };
    let margin = plan.depth.margin_planes;
    let inside = plane >= first as f32 - margin && plane <= last as f32 + margin;
    let matches = mismatch <= POOR_MISMATCH + 3.0 * noise_mismatch && !(undetermined && inside);
    Match {
        plane: if inside || classic { plane } else { f32::NAN },
        mismatch,
        status: if inside { 0 } else { status::Z_OUTSIDE_TABLE }
            | if matches { 0 } else { status::POOR_MATCH },
    }
}
