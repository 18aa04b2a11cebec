//! qtrk's z: a radial profile sampled along rays, and a parabola through its distances from the table's planes.

use crate::math::{fast_recip, fast_rsqrt};
use crate::tracking::classic::Rays;
use crate::tracking::depth::{Match, lacks_table, ring_weight};
use crate::tracking::iteration::Pattern;
use crate::tracking::mismatch::Measure;
use crate::tracking::peak::{Z_END_WEIGHT, parabola_peak};
use crate::tracking::verdict::axial;
use crate::tracking::{Levels, Measurement, Pair, Plan, Reduce, Stages, Team, reason, status};

/// A mean over fewer samples inside the ROI than this is replaced by the ROI's mean.
const LEAST_SAMPLES: f32 = 5.0;

/// Fills `z_profile` if the plan wants it, and matches it with the bead's table if there is one.
#[inline(always)]
pub(in crate::tracking) fn add_z(
    stages: &mut impl Stages,
    plan: &Plan,
    levels: &Levels,
    result: Measurement,
) -> Measurement {
    if plan.depth.rings == 0 {
        return result;
    }
    let bead_index = stages.all().get(plan.arrays.bead, 0).index;
    if lacks_table(stages.all(), plan, bead_index) {
        return result.with_status(reason::when(!result.is_lost(), status::Z_OUTSIDE_TABLE));
    }
    // The result waits in the working memory, which spares the GPU's registers.
    let team = stages.all();
    team.set_once(plan.arrays.result, result);
    stages.mean_along_rays(&Rays::polar(
        &plan.depth.grid,
        Pattern::last(team, plan).centre,
        LEAST_SAMPLES,
        levels.mean,
    ));
    stages.lead(
        #[inline(always)]
        |team| fill_profile(team, plan, bead_index),
    );
    if plan.depth.planes == 0 {
        return team.get(plan.arrays.result, 0);
    }
    stages.compare_planes(bead_index, Measure::Distance);
    let best = stages.lead(
        #[inline(always)]
        |team| {
            let is_found = !team.get(plan.arrays.result, 0).is_lost();
            best_match(team, plan, Pattern::last(team, plan).fit.significance, bead_index, is_found)
        },
    );
    let result = team.get(plan.arrays.result, 0);
    if result.is_lost() { Match { status: 0, ..best } } else { best }.added_to(result)
}

/// Fills the z profile from the ring means in `samples`, which qtrk normalises without weights.
#[inline(always)]
fn fill_profile(team: impl Reduce, plan: &Plan, bead_index: u32) {
    let count = plan.depth.rings;
    let value = |ring: u32| team.get(plan.arrays.samples, ring);
    let per_ring = fast_recip(count as f32);
    let mean = team.sum(count, |ring| [value(ring)])[0] * per_ring;
    let [squares] = team.sum(count, |ring| [(value(ring) - mean) * (value(ring) - mean)]);
    let gain = fast_rsqrt(squares * per_ring);
    team.for_each(count, |ring| {
        let weight = ring_weight(team, plan, bead_index, ring);
        team.set(plan.arrays.z_profile, ring, Pair { first: (value(ring) - mean) * gain, second: weight });
    });
}

#[inline(always)]
fn best_match(team: impl Reduce, plan: &Plan, significance: f32, bead_index: u32, is_found: bool) -> Match {
    let distance_at = |plane: u32| team.get(plan.arrays.z_mismatches, plane);
    let planes = plan.depth.planes;
    let [total_weight] = team.sum(plan.depth.rings, |ring| [team.get(plan.arrays.z_profile, ring).second]);
    let mismatch = distance_at(team.arg_max(planes, |plane| -distance_at(plane))) / total_weight;
    let plane = parabola_peak(team, planes, Z_END_WEIGHT, |plane| -distance_at(plane));

    let table = team.constant(plan.depth.beads, bead_index);
    if is_found {
        axial::judge_as_qtrk(team, plan, &table, plane, [mismatch, fast_recip(significance)], total_weight);
    }
    Match { plane, mismatch, status: reason::when(!table.holds(plane), status::Z_OUTSIDE_TABLE) }
}
