//! What a sweep shows by coming back: the sideways drift of the stage, and its hysteresis.

use super::ZTable;
use super::smoothing::Smoother;
use crate::Result;
use crate::tracking::statistics::quantile;

/// A sweep has come back if its positions correlate with time by less than this. Going back two thirds of the way gives 0.5.
const MOST_CORRELATION: f64 = 0.5;
/// The hysteresis is measured on so many beads.
const MOST_BEADS: usize = 8;

/// Whether the positions, each with its time, tell a change with time from one with the position.
pub(super) fn has_come_back(visits: impl Iterator<Item = [f64; 2]> + Clone) -> bool {
    let count = visits.clone().count() as f64;
    let means = [0, 1].map(|which| visits.clone().map(|visit| visit[which]).sum::<f64>() / count);
    let product = |a: usize, b: usize| {
        visits.clone().map(|visit| (visit[a] - means[a]) * (visit[b] - means[b])).sum::<f64>()
    };
    product(0, 1).powi(2) < MOST_CORRELATION.powi(2) * product(0, 0) * product(1, 1)
}

/// The drift along x and y for each unit of time, from a bead's places and their times in order of stage position. Neighbours
/// in that order differ in little but time.
pub(super) fn drift_rate(visits: &[([f64; 2], f64)]) -> [f64; 2] {
    let steps = || visits.iter().zip(visits.iter().skip(1)).map(|((from, then), (to, now))| (from, to, now - then));
    let squared_times = steps().map(|(.., time)| time * time).sum::<f64>().max(f64::MIN_POSITIVE);
    [0, 1].map(|axis| steps().map(|(from, to, time)| (to[axis] - from[axis]) * time).sum::<f64>() / squared_times)
}

/// How much higher the stage is on its way down than on its way up, at the same stated position.
pub(super) fn hysteresis(up: &ZTable, down: &ZTable) -> Result<Option<f64>> {
    let (ring_sizes, mut lags) = (up.ring_sizes()?, Vec::new());
    let surveys = (0..up.beads()).map(|bead| [up, down].map(|leg| leg.survey(bead, &ring_sizes)));
    for [rising, falling] in
        surveys.filter(|legs| legs.iter().all(|leg| !leg.usable.is_empty())).take(MOST_BEADS)
    {
        let (positions, usable) = (up.stage_positions(), &rising.usable);
        let smoother = Smoother::new(positions, &rising.profiles, &rising.weights);
        let (reach, range) =
            (smoother.best_reach(usable), positions[usable[1]]..=positions[usable[usable.len() - 2]]);
        let step = (range.end() - range.start()) / usable.len() as f64;
        for &plane in &falling.usable {
            let stated = down.stage_positions()[plane];
            let closer = |position: f64| {
                position
                    + smoother
                        .offset_and_rate(usable, reach, &falling.profiles[plane], [position, step], None)
                        .0
            };
            let matched =
                (0..3).try_fold(stated, |position, _| range.contains(&position).then(|| closer(position)));
            lags.extend(matched.map(|matched| matched - stated));
        }
    }
    Ok(Some(quantile(lags, 0.5)).filter(|lag| lag.is_finite()))
}
