//! What a sweep shows by coming back: the sideways drift of the stage, and its hysteresis.

use super::ZTable;
use super::smoothing::Smoother;
use crate::Result;
use crate::tracking::statistics::quantile;

/// A sweep has come back if this share of its positions lies next to one that was visited at least the second share of its time
/// apart.
const LEAST_REVISITED_SHARE: f64 = 0.2;
const LEAST_TIME_SHARE: f64 = 0.1;
/// The hysteresis is measured on so many beads.
const MOST_BEADS: usize = 8;

/// Whether a sweep tells a change with time from one with the position. `times` are those of its positions, lowest first.
pub(super) fn has_come_back(times: &[f64]) -> bool {
    let duration = times.iter().copied().fold(0.0, f64::max);
    let least_apart = (LEAST_TIME_SHARE * duration).max(2.5 * duration / times.len() as f64);
    let revisits = times.windows(2).filter(|pair| (pair[1] - pair[0]).abs() > least_apart).count();
    revisits as f64 > LEAST_REVISITED_SHARE * times.len() as f64
}

/// The drift along x and y for each unit of time, from a bead's places and their times in order of stage position. Neighbours
/// in that order differ in little but time.
pub(super) fn drift_rate(visits: &[([f64; 2], f64)]) -> [f64; 2] {
    let steps =
        || visits.iter().zip(visits.iter().skip(1)).map(|((from, then), (to, now))| (from, to, now - then));
    let squared_times = steps().map(|(.., time)| time * time).sum::<f64>().max(f64::MIN_POSITIVE);
    [0, 1].map(|axis| {
        steps().map(|(from, to, time)| (to[axis] - from[axis]) * time).sum::<f64>() / squared_times
    })
}

/// How much higher the stage is on its way down than on its way up, at the same stated position.
pub(super) fn hysteresis(up: &ZTable, down: &ZTable) -> Result<Option<f64>> {
    let (ring_sizes, mut lags) = (up.ring_sizes()?, Vec::new());
    let surveys = (0..up.bead_count()).map(|bead| [up, down].map(|leg| leg.survey(bead, &ring_sizes)));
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
