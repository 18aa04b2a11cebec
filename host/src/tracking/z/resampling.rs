//! From a bead's measured planes to those that a tracker searches.

use std::ops::Range;

use super::smoothing::{LEAST_PLANES, Smoother};
use super::table::Survey;
use super::{ZTable, normalise, twins};

/// Planes are added until neighbours are no farther apart than this angle, so that the mismatch is smooth.
const LARGEST_TURN_RADIANS: f64 = 0.2;
const MOST_PLANES_PER_MEASURED: f64 = 8.0;
/// A bead's frames may miss its table by this many times as much as the table's own planes do.
const OWN_MISMATCH_MARGIN: f64 = 2.0;
/// Neighbours, dust, fringes and blur that move z by half a tolerance leave at least this share of the mismatch of a
/// move by a whole one.
const USUAL_LENIENCE: f64 = 0.06;
const LEAST_LENIENCE: f64 = 0.01;
/// In tolerances: how far vignetting may move z unnoticed.
const UNNOTICED_MOVE: f64 = 0.35;

/// As many evenly spaced positions as were measured, or more where profiles change fast.
pub(super) fn even_positions(measured: &[f64], surveys: &[Survey]) -> Vec<f64> {
    let (first, span, gaps) =
        (measured[0], measured[measured.len() - 1] - measured[0], (measured.len() - 1) as f64);
    let typical_turn = |survey: &Survey| {
        let turn_over_span = |pair: &[usize]| {
            let rings = survey.profiles[pair[0]].iter().zip(&survey.profiles[pair[1]]).zip(&survey.weights);
            let squared = rings.map(|((a, b), weight)| weight * (a - b) * (a - b)).sum::<f32>()
                / survey.weights.iter().sum::<f32>();
            f64::from(squared).sqrt() * span / (measured[pair[1]] - measured[pair[0]])
        };
        let mut turns: Vec<f64> = survey.usable.windows(2).map(turn_over_span).collect();
        turns.sort_by(f64::total_cmp);
        turns.get(turns.len() * 3 / 4).copied().unwrap_or(0.0)
    };
    let turn = surveys.iter().map(typical_turn).fold(0.0, f64::max);
    let per_measured = (turn / LARGEST_TURN_RADIANS / gaps).ceil().clamp(1.0, MOST_PLANES_PER_MEASURED);
    let steps = ((gaps * per_measured) as usize).min(ZTable::MAX_PLANES - 1);
    (0..=steps).map(|step| first + span * step as f64 / steps as f64).collect()
}

/// The places in `positions` that lie in the bead's usable range, if they are enough.
pub(super) fn usable_planes(survey: &Survey, measured: &[f64], positions: &[f64]) -> Option<Range<usize>> {
    let (first, last) = (measured[*survey.usable.first()?], measured[*survey.usable.last()?]);
    let slack = 1e-3 * (positions[1] - positions[0]);
    let planes = positions.partition_point(|&at| at < first - slack)
        ..positions.partition_point(|&at| at <= last + slack);
    (planes.len() >= LEAST_PLANES).then_some(planes)
}

/// For each of `positions`, whether it is next to a plane that has a twin. Empty if none is.
pub(super) fn near_twins(survey: &Survey, measured: &[f64], positions: &[f64]) -> Vec<bool> {
    let mut ambiguous = Vec::new();
    for twin in twins::ambiguous_planes(survey) {
        let (low, high) = (measured[twin.saturating_sub(1)], measured[(twin + 1).min(measured.len() - 1)]);
        ambiguous.resize(positions.len(), false);
        ambiguous[positions.partition_point(|&at| at < low)..positions.partition_point(|&at| at <= high)]
            .fill(true);
    }
    ambiguous
}

/// Takes a survey, the radii of its rings, its measured positions, the wanted positions and a range of them. It hands
/// the rows of each of those planes to the last argument, and returns the mismatch that the bead's own frames have.
pub(super) type Resample =
    fn(&Survey, &[f64], &[f64], &[f64], Range<usize>, &mut dyn FnMut(usize, &[f32])) -> f32;

/// The default preset's way: every plane is smoothed along z.
pub(super) fn smooth(
    Survey { usable, profiles, weights, scales, .. }: &Survey,
    radii_px: &[f64],
    measured: &[f64],
    positions: &[f64],
    planes: Range<usize>,
    store: &mut dyn FnMut(usize, &[f32]),
) -> f32 {
    let smoother = Smoother::new(measured, profiles, weights);
    let reach = smoother.best_reach(usable);
    let mut rows: Vec<Vec<f32>> = Vec::new();
    let mut notes = Vec::new();
    for plane in planes.clone() {
        let mut profile = smoother.profile_at(usable, reach, positions[plane]);
        let deviation = normalise(&mut profile, weights);
        let [contrast, brightness] = smoother.values_at(usable, reach, positions[plane], scales);
        rows.push(profile);
        notes.push([contrast * deviation, brightness]);
    }
    for (index, plane) in planes.enumerate() {
        let (before, after) = (&rows[index.saturating_sub(1)], &rows[(index + 1).min(rows.len() - 1)]);
        let lenience = lenience(&rows[index], before, after, radii_px, weights);
        store(plane, &[&rows[index][..], &notes[index], &[lenience]].concat());
    }
    (OWN_MISMATCH_MARGIN * smoother.usual_miss(usable, reach)) as f32
}

/// The [lenience](beadvox_gpu::tracking::depth::note::LENIENCE) at a normalised profile. It is low where a
/// bowl-shaped background changes the profile much as the move from `before` to `after` does.
fn lenience(profile: &[f32], before: &[f32], after: &[f32], radii_px: &[f64], weights: &[f32]) -> f32 {
    let total: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
    let product = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).zip(weights).map(|((a, b), weight)| f64::from(a * b * weight)).sum::<f64>() / total
    };
    let mut bowl: Vec<f32> = radii_px.iter().map(|radius_px| (radius_px * radius_px) as f32).collect();
    normalise(&mut bowl, weights);
    let movement: Vec<f32> = after.iter().zip(before).map(|(after, before)| after - before).collect();
    let like_gain = product(&bowl, profile).powi(2);
    let like_move = product(&bowl, &movement).powi(2) / product(&movement, &movement);
    let noticed = (1.0 - like_gain - like_move).max(0.0);
    let lenience = UNNOTICED_MOVE.powi(2) * noticed / like_move;
    (if lenience < USUAL_LENIENCE { lenience.max(LEAST_LENIENCE) } else { USUAL_LENIENCE }) as f32
}

/// qtrk's way: the planes stay as measured, and only bad ones are filled in.
pub(super) fn fill_gaps(
    Survey { usable, profiles, weights, .. }: &Survey,
    _radii_px: &[f64],
    measured: &[f64],
    positions: &[f64],
    planes: Range<usize>,
    store: &mut dyn FnMut(usize, &[f32]),
) -> f32 {
    let smoother = Smoother::new(measured, profiles, weights);
    for plane in planes {
        match usable.binary_search(&plane) {
            Ok(_) => store(plane, &profiles[plane]),
            Err(_) => store(plane, &smoother.profile_at(usable, 2, positions[plane])),
        }
    }
    0.0
}
