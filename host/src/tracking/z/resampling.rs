//! From a bead's measured planes to those that a tracker searches.

use std::ops::Range;

use beadvox_gpu::tracking::depth::note;

use super::smoothing::{LEAST_PLANES, Smoother};
use super::table::Survey;
use super::{ZTable, normalise};

/// Planes are added until neighbours are no farther apart than this angle, so that the mismatch is smooth.
const LARGEST_TURN_RADIANS: f64 = 0.2;
const MOST_PLANES_PER_MEASURED: f64 = 8.0;
/// A bead's frames may miss its table by this many times as much as the table's own planes do.
const OWN_MISMATCH_MARGIN: f64 = 2.0;
/// What those usually miss is what this share of them stays within.
const USUAL_SHARE: f64 = 0.8;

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

/// Takes a survey, its measured positions, the wanted positions and a range of them. It hands the rows of each of those
/// planes to the last argument, and returns the mismatch that the bead's own frames have, usually and at worst.
pub(super) type Resample =
    fn(&Survey, &[f64], &[f64], Range<usize>, &mut dyn FnMut(usize, &[f32])) -> [f32; 2];

/// The default preset's way: every plane is smoothed along z.
pub(super) fn smooth(
    Survey { usable, profiles, weights, notes, .. }: &Survey,
    measured: &[f64],
    positions: &[f64],
    planes: Range<usize>,
    store: &mut dyn FnMut(usize, &[f32]),
) -> [f32; 2] {
    let smoother = Smoother::new(measured, profiles, weights);
    let reach = smoother.best_reach(usable);
    for plane in planes {
        let shares = smoother.plane_weights(usable, reach, positions[plane], None);
        let mut rows = smoother.blend(&shares);
        let deviation = normalise(&mut rows, weights);
        let smoothed = |note: u32| {
            shares.iter().map(|&(other, share)| share as f32 * notes[other][note as usize]).sum::<f32>()
        };
        // A bead's flaws come and go within a few planes, so the largest of the two on each side count.
        let after = usable.partition_point(|&other| measured[other] < positions[plane]);
        let nearby = &usable[after.saturating_sub(2)..(after + 2).min(usable.len())];
        let largest =
            |note: u32| nearby.iter().map(|&other| notes[other][note as usize]).fold(f32::NAN, f32::max);
        rows.extend((0..note::COUNT).map(|note| match note {
            note::CONTRAST => smoothed(note) * deviation,
            note::BRIGHTNESS => smoothed(note),
            _ => largest(note),
        }));
        store(plane, &rows);
    }
    smoother.misses(usable, reach, [USUAL_SHARE, 1.0]).map(|miss| (OWN_MISMATCH_MARGIN * miss) as f32)
}

/// qtrk's way: the planes stay as measured, and only bad ones are filled in.
pub(super) fn fill_gaps(
    Survey { usable, profiles, weights, .. }: &Survey,
    measured: &[f64],
    positions: &[f64],
    planes: Range<usize>,
    store: &mut dyn FnMut(usize, &[f32]),
) -> [f32; 2] {
    let smoother = Smoother::new(measured, profiles, weights);
    for plane in planes {
        match usable.binary_search(&plane) {
            Ok(_) => store(plane, &profiles[plane]),
            Err(_) => store(plane, &smoother.profile_at(usable, 2, positions[plane])),
        }
    }
    smoother.misses(usable, 2, [USUAL_SHARE, 1.0]).map(|miss| miss as f32)
}
