//! The doubts that come from comparing a bead's radial profile with its table.

use super::lateral::from_elongation_px2;
use super::limits::{
    BLUR_SHARE, CONTRAST_RADIANS, ERRORS_PER_TOLERANCE, FOREIGN_MISMATCH, OWN_MARGIN, PARABOLA_SLACK,
    RING_RESIDUAL_FACTOR, SMOOTH_SHARE, UNVOUCHED_ELONGATION,
};
use super::{AxialDoubts, Doubts, doubt_of};
use crate::math::{between, fast_recip, fast_rsqrt, fast_sqrt, limit, may_exceed};
use crate::tracking::depth::note;
use crate::tracking::{BeadTable, Levels, Plan, Reduce, ZRows};

/// The rings in a quarter of a fringe of one radian per pixel: they are half a pixel wide.
const QUARTER_FRINGE_RINGS: f32 = core::f32::consts::PI;

/// Where a profile matches its table best. Mismatches are shares of the profile's variance.
#[derive(Clone, Copy)]
pub struct Trough {
    pub plane: f32,
    pub mismatch: f32,
    /// The mismatch that a move by one plane adds.
    pub steepness: f32,
    /// The mismatch that noise causes, and its variance along any one direction.
    pub noise_mismatch: f32,
    pub noise_variance: f32,
}

crate::tracking::plain_data! {
    /// One ring of the frame, and of the table at the frame's z.
    #[repr(align(16))]
    pub struct RingMatch {
        pub frame: f32,
        pub model: f32,
        /// The model's derivative by the plane.
        pub movement: f32,
        pub weight: f32,
    }
}

/// The steepness of the parabola that rises from the trough as much as the mismatch does within the tolerance, on the side
/// where that is least. The trough's own curvature says nothing of a flat floor, as at the focus or where a stage has stuck.
#[inline(always)]
pub fn steepness_at_tolerance(
    team: impl Reduce,
    plan: &Plan,
    table: &BeadTable,
    plane: f32,
    mismatch: f32,
) -> f32 {
    let (first, last, reach) = (table.first_plane as f32, table.last_plane as f32, table.tolerance_planes);
    let towards = |distance: f32| {
        // Rounded away from the trough.
        let other = between(plane + distance + if distance > 0.0 { 1.0 } else { 0.0 }, first, last) as u32;
        let planes = other as f32 - plane;
        let rise = team.get(plan.arrays.z_mismatches, other) - mismatch;
        if planes * distance >= reach * reach { rise * fast_recip(planes * planes) } else { f32::NAN }
    };
    towards(-reach).min(towards(reach)).max(1e-20)
}

/// Adds the doubts about z to the plan's, and lets the table vouch for what its bead's own frames showed.
#[inline(always)]
pub fn judge(team: impl Reduce, plan: &Plan, rows: impl ZRows, table: &BeadTable, trough: &Trough) {
    let shape = team.get(plan.arrays.shape, 0);
    let nearest = between(trough.plane + 0.5, table.first_plane as f32, table.last_plane as f32) as u32;
    let noted = |note: u32| rows.value(plan.depth.rings + note, nearest);
    // What a table does not record is NaN. It then finds no clutter and no elongation new.
    let own_clutter_px2 = OWN_MARGIN * noted(note::CLUTTER);
    let new_elongation = (shape.elongation - OWN_MARGIN * noted(note::ELONGATION)).max(0.0);

    let likeness = compare_rings(team, plan, rows, table, trough.plane);
    let by_chance = 1.0 + 2.0 * fast_rsqrt(plan.depth.rings as f32);
    let excess = (trough.mismatch - by_chance * trough.noise_mismatch).max(0.0);
    let per_steepness = fast_recip(trough.steepness);
    let gain = team.get(plan.arrays.z_scale, 0).contrast * fast_recip(noted(note::CONTRAST) * likeness);
    let excess_contrast = (gain * fast_recip(most_gain(team, plan, noted(note::BRIGHTNESS)))
        - 1.0
        - trough.noise_mismatch
        - ERRORS_PER_TOLERANCE * fast_sqrt(trough.noise_variance))
    .max(0.0);
    let mut unlikeness = 0.0;
    let mut change = CONTRAST_RADIANS * CONTRAST_RADIANS * excess_contrast * excess_contrast * per_steepness;
    if excess > 0.0 || new_elongation > 0.0 {
        let span = between(QUARTER_FRINGE_RINGS * fast_recip(shape.fineness_per_px) + 0.5, 2.0, 8.0) as u32;
        let fringes = fit_fringes(team, plan, span);
        let from_residual = SMOOTH_SHARE * SMOOTH_SHARE * fringes.move_planes * fringes.move_planes
            + RING_RESIDUAL_FACTOR * RING_RESIDUAL_FACTOR * fringes.variance_planes2;
        unlikeness = from_residual * excess * fast_recip(trough.mismatch + 1e-30);
        let blur_share = BLUR_SHARE * fringes.blur_like_move;
        change += blur_share * blur_share * new_elongation * per_steepness;
    }

    // Noise, or a fault of the size that is seen, may favour the wrong one of two planes by this much.
    let doubtful_lead =
        excess + table.worst_mismatch + ERRORS_PER_TOLERANCE * ERRORS_PER_TOLERANCE * trough.noise_variance;
    let twin = doubt_of(distance_to_twin(team, plan, table, trough.plane, trough.mismatch + doubtful_lead));

    // A bead that is unlike every plane has twins for that reason.
    let (twin, change) = if 2.0 * excess > doubtful_lead { (0.0, change + twin) } else { (twin, change) };

    if team.rank() == 0 {
        let mut lateral = team.get(plan.arrays.doubts, 0).lateral;
        if own_clutter_px2 >= 0.0 {
            lateral.clutter = (lateral.whole_clutter(&shape) - own_clutter_px2).max(0.0);
            let own_elongation = OWN_MARGIN * noted(note::ELONGATION);
            let is_inside = table.holds(trough.plane);
            lateral.elongation = from_elongation_px2(
                &shape,
                if is_inside { own_elongation } else { own_elongation.max(UNVOUCHED_ELONGATION) },
            );
        }
        let noise = trough.noise_variance * per_steepness;
        let axial = AxialDoubts {
            noise,
            unlikeness,
            change,
            twin,
            tolerance_planes: table.tolerance_planes,
            unused: [0.0; 3],
        };
        team.set(plan.arrays.doubts, 0, Doubts { lateral, axial });
    }
}

/// qtrk's z has biases of its own and no estimate of its error, so only gross faults count: a profile unlike any plane, and a
/// twin. The mismatches are the best plane's and that of the noise; times `total_weight` they are the planes' distances.
#[inline(always)]
pub fn judge_as_qtrk(
    team: impl Reduce,
    plan: &Plan,
    table: &BeadTable,
    plane: f32,
    [mismatch, noise_mismatch]: [f32; 2],
    total_weight: f32,
) {
    let is_unlike = may_exceed(mismatch, FOREIGN_MISMATCH + ERRORS_PER_TOLERANCE * noise_mismatch);
    let most_distance = (OWN_MARGIN * mismatch + table.own_mismatch) * total_weight;
    let axial = AxialDoubts {
        unlikeness: if is_unlike { doubt_of((table.last_plane - table.first_plane) as f32) } else { 0.0 },
        twin: doubt_of(distance_to_twin(team, plan, table, plane, most_distance)),
        tolerance_planes: table.tolerance_planes,
        ..AxialDoubts::default()
    };
    if team.rank() == 0 {
        team.set(plan.arrays.doubts, 0, Doubts { axial, ..team.get(plan.arrays.doubts, 0) });
    }
}

/// The largest factor by which a lamp can have raised the contrast since the table, whose brightness is given. The camera's
/// offset is unknown, but lies below the darkest pixel.
#[inline(always)]
fn most_gain(team: impl Reduce, plan: &Plan, table_brightness: f32) -> f32 {
    let darkest = Levels::current(team, plan).min;
    let brightness = team.get(plan.arrays.z_scale, 0).brightness;
    ((brightness - darkest) * fast_recip((table_brightness - darkest).max(1e-30))).max(1.0)
}

/// Fills `ring_matches`, and returns the mean product of the profile and the model.
#[inline(always)]
fn compare_rings(team: impl Reduce, plan: &Plan, rows: impl ZRows, table: &BeadTable, plane: f32) -> f32 {
    let middle = between(plane + 0.5, (table.first_plane + 1) as f32, (table.last_plane - 1) as f32) as u32;
    let offset = limit(plane - middle as f32, 1.5);
    let [likeness] = team.sum(
        plan.depth.rings,
        #[inline(always)]
        |ring| {
            let [before, own, after] = [middle - 1, middle, middle + 1].map(|plane| rows.value(ring, plane));
            let (slope, bend) = (0.5 * (after - before), before + after - 2.0 * own);
            let profile = team.get(plan.arrays.z_profile, ring);
            let model = own + offset * (slope + 0.5 * offset * bend);
            let movement = slope + offset * bend;
            let matched = RingMatch { frame: profile.first, model, movement, weight: profile.second };
            team.set(plan.arrays.ring_matches, ring, matched);
            [profile.second * profile.first * model]
        },
    );
    team.sync();
    likeness
}

/// What a fit of the profile's fringes alone shows, without its smooth part.
struct Fringes {
    /// How far it moves z.
    move_planes: f32,
    /// The variance of that, were the rings' residuals independent.
    variance_planes2: f32,
    /// The squared cosine between the changes of the profile by blur and by a move in z.
    blur_like_move: f32,
}

crate::tracking::sums! {
    /// Products of the fringes of the model, of its movement and of the frame; `whole` is the whole movement.
    struct FringeSums { model_model, model_move, move_move, model_frame, move_frame, model_whole, whole_whole }
}

/// A ring's fringe is its difference from the mean of those `span` rings inward and outward.
#[inline(always)]
fn fit_fringes(team: impl Reduce, plan: &Plan, span: u32) -> Fringes {
    let count = plan.depth.rings;
    let fringe_at = |ring: u32| {
        let inward = if ring >= span { ring - span } else { (span - 1 - ring).min(count - 1) };
        let [inner, own, outer] =
            [inward, ring, (ring + span).min(count - 1)].map(|ring| team.get(plan.arrays.ring_matches, ring));
        let fringe = RingMatch {
            frame: own.frame - 0.5 * (inner.frame + outer.frame),
            model: own.model - 0.5 * (inner.model + outer.model),
            movement: own.movement - 0.5 * (inner.movement + outer.movement),
            weight: if ring + span < count && inner.weight > 0.0 {
                own.weight.min(2.0 * outer.weight)
            } else {
                0.0
            },
        };
        (fringe, own.movement)
    };
    let sums = team.total(
        count,
        #[inline(always)]
        |ring| {
            let (RingMatch { frame, model, movement, weight }, whole) = fringe_at(ring);
            FringeSums {
                model_model: weight * model * model,
                model_move: weight * model * movement,
                move_move: weight * movement * movement,
                model_frame: weight * model * frame,
                move_frame: weight * movement * frame,
                model_whole: weight * model * whole,
                whole_whole: weight * whole * whole,
            }
        },
    );
    // Take out of the movement and the frame what a gain would do.
    let per_model = fast_recip(sums.model_model + 1e-30);
    let (move_gain, frame_gain) = (sums.model_move * per_model, sums.model_frame * per_model);
    let per_move = fast_recip((sums.move_move - move_gain * sums.model_move).max(1e-30));
    let amount = (sums.move_frame - move_gain * sums.model_frame) * per_move;
    let [squared_pulls] = team.sum(
        count,
        #[inline(always)]
        |ring| {
            let RingMatch { frame, model, movement, weight } = fringe_at(ring).0;
            let movement = movement - move_gain * model;
            let pull = weight * movement * (frame - frame_gain * model - amount * movement) * per_move;
            [pull * pull]
        },
    );
    let per_gain = fast_recip(frame_gain);
    Fringes {
        move_planes: amount * per_gain,
        variance_planes2: squared_pulls * per_gain * per_gain,
        // Blur takes from a profile in proportion to its fringes.
        blur_like_move: sums.model_whole
            * sums.model_whole
            * per_model
            * fast_recip(sums.whole_whole + 1e-30),
    }
}

/// The planes from `plane` to the farthest other trough that reaches below `most_mismatch`, or zero.
#[inline(always)]
fn distance_to_twin(
    team: impl Reduce,
    plan: &Plan,
    table: &BeadTable,
    plane: f32,
    most_mismatch: f32,
) -> f32 {
    let (first, last) = (table.first_plane, table.last_plane);
    let mut farthest = 0.0f32;
    team.for_each(
        last - first + 1,
        #[inline(always)]
        |offset| {
            // At an end of the table, the plane within stands in for the one beyond.
            let own = first + offset;
            let [before, after] =
                [if own > first { own - 1 } else { own + 1 }, if own < last { own + 1 } else { own - 1 }];
            let [before, here, after] =
                [before, own, after].map(|plane| team.get(plan.arrays.z_mismatches, plane));
            let (slope, bend) = (0.5 * (after - before), before + after - 2.0 * here);
            let lowest = here - 0.5 * slope * slope * fast_recip(bend.max(1e-30)) - PARABOLA_SLACK * bend;
            let distance = (own as f32 - plane).abs();
            if here <= before.min(after) && lowest < most_mismatch && distance > 1.0 {
                farthest = farthest.max(distance);
            }
        },
    );
    team.reduce(farthest, f32::max)
}
