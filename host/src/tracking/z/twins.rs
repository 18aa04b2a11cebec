//! Planes that look like distant ones, as on both sides of the focus. A match cannot tell them apart.

use super::table::Survey;

/// A twin is as near as this many times the next plane, but no farther than a bead may be from its own table.
const NEAR_FACTOR: f32 = 1.5;
const FARTHEST_TWIN: f32 = 0.05;
/// Between twins lie some planes that are this many times farther.
const RIDGE_FACTOR: f32 = 4.0;
const RIDGE_PLANES: usize = 3;
/// In a longer table, each plane that is examined stands for its neighbours.
const EXAMINED_PLANES: usize = 64;

/// The usable planes that have a twin, in order.
pub(super) fn ambiguous_planes(Survey { usable, profiles, weights, .. }: &Survey) -> Vec<usize> {
    let total_weight: f32 = weights.iter().sum();
    // The mean squared difference of two planes, unless it exceeds `most`.
    let distance = |a: usize, b: usize, most: f32| {
        let mut rings = profiles[a].iter().zip(&profiles[b]).zip(weights);
        let add = |sum: f32, ((a, b), weight): ((&f32, &f32), &f32)| {
            Some(sum + weight * (a - b) * (a - b)).filter(|&sum| sum <= most * total_weight)
        };
        rings.try_fold(0.0, add).map(|sum| sum / total_weight)
    };
    let has_twin = |index: usize| {
        let (plane, next) = (usable[index], *usable.get(index + 1).unwrap_or_else(|| &usable[index - 1]));
        let near = distance(plane, next, FARTHEST_TWIN / NEAR_FACTOR)
            .map_or(FARTHEST_TWIN, |to_next| NEAR_FACTOR * to_next);
        let comes_back = |mut others: &mut dyn Iterator<Item = &usize>| {
            let mut ridge =
                (&mut others).filter(|&&other| distance(plane, other, RIDGE_FACTOR * near).is_none());
            ridge.nth(RIDGE_PLANES - 1).is_some()
                && (&mut others).any(|&other| distance(plane, other, near).is_some())
        };
        comes_back(&mut usable[index..].iter()) || comes_back(&mut usable[..index].iter().rev())
    };
    let run = usable.len().div_ceil(EXAMINED_PLANES).max(1);
    let runs = (0..).step_by(run).zip(usable.chunks(run));
    runs.filter(|(first, planes)| has_twin(first + planes.len() / 2))
        .flat_map(|(_, planes)| planes)
        .copied()
        .collect()
}
