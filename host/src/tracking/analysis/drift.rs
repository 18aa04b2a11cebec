//! The drift of the sample, from reference beads that are stuck to it.

use std::collections::BTreeMap;

use super::parting::Parting;
use crate::Result;
use crate::error::ensure;
use crate::tracking::statistics::quantile;

/// A bead that returns within this many of its usual steps from where it was lost has not slipped.
const JITTERS_OF_RETURN: f64 = 8.0;
/// A bead that leaves the others by this many of its usual steps, at once or by and by, is slipping.
const JITTERS_OF_SLIP: f64 = 8.0;
/// To slip by and by, a bead must also leave the others by this many times as much as they differ among themselves.
const SPREADS_OF_SLIP: f64 = 5.0;
/// A majority needs this many beads.
const LEAST_VOTERS: usize = 3;
/// A usual step is known after this many frames.
const LEAST_JITTER_FRAMES: f64 = 4.0;
/// The usual step is a mean over about this many frames.
const JITTER_MEMORY_FRAMES: f64 = 32.0;
/// When two beads jump apart, one is to blame if the other made less than this share of the jump.
const BLAMELESS_SHARE: f64 = 0.25;
/// Two beads have parted only if their gap has changed by this much. In x and y their mean is then a tenth of a pixel off.
/// z has no known unit, so its limit only allows for rounding.
const LEAST_PARTING: [f64; 3] = [0.2, 0.2, 1e-6];

/// Follows the mean motion of reference beads frame by frame, with no step when one is lost or returns.
///
/// With three or more, a bead that slips against the others is left out until it is back in its place. So is one
/// of two that jumps while the other goes on as before. If two move apart and neither can be blamed, the drift along that
/// axis is NaN until they agree again.
///
/// Subtract the result from the positions of the other beads. For a finished recording, see [`drift_by_frame`].
///
/// ```
/// let mut drift = beadvox::tracking::Drift::new(2);
/// drift.update(&[[10.0, 5.0, 0.0], [80.0, 5.0, 0.0]])?;
/// let lost = [f64::NAN; 3];
/// assert_eq!(drift.update(&[[10.5, 5.0, 0.0], lost])?, [0.5, 0.0, 0.0]);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Drift {
    axes: [Vec<Reference>; 3],
    is_slipping: Vec<bool>,
    partings: [Parting; 3],
    /// In the frame before the last, and in the last. NaN where it is unknown.
    recent: [[f64; 3]; 2],
}

/// One coordinate of a reference bead, which is `anchor + drift + residual`. The residuals of all beads sum to
/// zero, and that of a lost bead stays as it was.
#[derive(Clone, Copy, Debug, Default)]
struct Reference {
    /// `None` until the bead is first seen.
    anchor: Option<f64>,
    residual: f64,
    /// The residual when a majority last vouched for it, or 0.
    agreed_residual: f64,
    /// The usual step from one frame to the next against the other references, and the frames behind that.
    jitter: f64,
    jitter_frames: f64,
    seen_last: bool,
}

impl Drift {
    /// For this many reference beads.
    pub fn new(references: usize) -> Self {
        Self {
            axes: std::array::from_fn(|_| vec![Reference::default(); references]),
            is_slipping: vec![false; references],
            partings: Default::default(),
            recent: [[f64::NAN; 3]; 2],
        }
    }

    /// Takes the x, y and z of every reference in the next frame, and returns the drift since the first.
    ///
    /// Pass NaN for a coordinate that is not to be trusted. The result is NaN where no reference tells it.
    pub fn update(&mut self, positions: &[[f64; 3]]) -> Result<[f64; 3]> {
        let (count, expected) = (positions.len(), self.axes[0].len());
        ensure!(count == expected, Mismatch, "there are {expected} reference beads, but {count} positions");
        let was_slipping = self.is_slipping.clone();
        let verdicts = [0, 1, 2].map(|axis| {
            let [earlier, last] = self.recent.map(|drift| drift[axis]);
            let position = |bead: usize| positions[bead][axis];
            find_slips(&mut self.axes[axis], &was_slipping, 2.0 * last - earlier, position)
        });
        for (bead, is_slipping) in self.is_slipping.iter_mut().enumerate() {
            *is_slipping =
                verdicts.iter().filter_map(|axis| axis[bead]).reduce(|a, b| a || b).unwrap_or(*is_slipping);
        }
        let trusted =
            |bead: usize, axis: usize| if self.is_slipping[bead] { f64::NAN } else { positions[bead][axis] };
        let drift = std::array::from_fn(|axis| {
            let references = &mut self.axes[axis];
            let parting = &mut self.partings[axis];
            let position = |bead| trusted(bead, axis);
            let moves = references.iter().enumerate().filter_map(|(bead, reference)| {
                let moved = position(bead) - reference.anchor? - reference.agreed_residual;
                moved.is_finite().then_some((bead, moved)).filter(|_| reference.seen_last)
            });
            parting.update(moves, LEAST_PARTING[axis]);
            let drift = update_axis(references, parting.has_parted, position);
            if parting.has_parted { f64::NAN } else { drift }
        });
        self.recent = [self.recent[1], drift];
        Ok(drift)
    }

    /// Whether the last update gave NaN along some axis because two references have moved apart.
    pub fn has_parted(&self) -> bool {
        self.partings.iter().any(|parting| parting.has_parted)
    }

    /// The references that the last update left out because they slip, by their places in its list.
    pub fn slipping(&self) -> impl Iterator<Item = usize> {
        (0..self.is_slipping.len()).filter(|&bead| self.is_slipping[bead])
    }
}

/// For each reference, whether it slips along this axis, or `None` if that cannot be told. `expected_drift` is what
/// the drift would be if it went on as before.
fn find_slips(
    references: &mut [Reference],
    was_slipping: &[bool],
    expected_drift: f64,
    position: impl Fn(usize) -> f64,
) -> Vec<Option<bool>> {
    let mut verdicts = vec![None; references.len()];
    // How far each bead has moved in all. One that returns after being lost is anchored anew instead.
    let moves: Vec<(usize, f64)> = (0..references.len())
        .filter(|&bead| references[bead].seen_last || was_slipping[bead])
        .filter_map(|bead| Some((bead, position(bead) - references[bead].anchor?)))
        .filter(|(_, moved)| moved.is_finite())
        .collect();
    let known = moves
        .iter()
        .map(|&(bead, _)| references[bead])
        .filter(|bead| bead.jitter_frames >= LEAST_JITTER_FRAMES);
    let common_jitter = quantile(known.map(|bead| bead.jitter), 0.5);
    if let [(first, _), (second, _)] = moves[..] {
        // The drift that each implies, if it is where it was among the references.
        let implied = [moves[0], moves[1]].map(|(bead, moved)| moved - references[bead].residual);
        let apart = (implied[0] - implied[1]).abs();
        let allowed = JITTERS_OF_SLIP * common_jitter + 1e-9 * position(first).abs();
        for (bead, other, of_other) in [(first, second, implied[1]), (second, first, implied[0])] {
            let is_other_steady = (of_other - expected_drift).abs() < BLAMELESS_SHARE * apart;
            verdicts[bead] = match was_slipping[bead] {
                true => (!was_slipping[other]).then_some(apart > 0.5 * allowed),
                false => Some(!was_slipping[other] && apart > allowed && is_other_steady),
            };
        }
        return verdicts;
    }
    if moves.len() < LEAST_VOTERS || common_jitter.is_nan() {
        return verdicts;
    }
    let common_move = quantile(moves.iter().map(|&(_, moved)| moved), 0.5);
    let spread = quantile(moves.iter().map(|&(_, moved)| (moved - common_move).abs()), 0.5);
    let common_drift = quantile(moves.iter().map(|&(bead, moved)| moved - references[bead].residual), 0.5);
    let steady = moves.iter().filter(|&&(bead, _)| !was_slipping[bead]).count();

    for &(bead, moved) in &moves {
        let Reference { jitter, residual, .. } = references[bead];
        let rounding = 1e-9 * position(bead).abs();
        // A bead that is out must come nearer than that to be taken back, or it would come and go with the noise.
        let share = if was_slipping[bead] { 0.5 } else { 1.0 };
        let allowed = JITTERS_OF_SLIP * jitter.max(common_jitter) + rounding;
        let has_jumped = (moved - residual - common_drift).abs() > share * allowed;
        let has_crept = (moved - common_move).abs() > share * (allowed + SPREADS_OF_SLIP * spread);
        verdicts[bead] = Some(has_jumped || has_crept);
        if has_crept && !has_jumped && !was_slipping[bead] && steady > 1 {
            // Take back what the creep has added to the drift so far.
            for &(other, _) in moves.iter().filter(|&&(other, _)| !was_slipping[other]) {
                references[other].residual += residual / (steady - 1) as f64;
            }
            references[bead].residual = 0.0;
        }
    }
    verdicts
}

fn update_axis(references: &mut [Reference], has_parted: bool, position: impl Fn(usize) -> f64) -> f64 {
    // The mean of the drifts that the chosen references imply if their residuals have not changed.
    let estimate = |references: &[Reference], chosen: fn(&Reference) -> bool| {
        let implied = references.iter().enumerate().filter(|(_, reference)| chosen(reference));
        let implied = implied
            .filter_map(|(bead, reference)| Some(position(bead) - reference.anchor? - reference.residual));
        let (sum, count) = implied
            .filter(|drift| drift.is_finite())
            .fold((0.0, 0.0), |(sum, n), drift| (sum + drift, n + 1.0));
        (count > 0.0).then(|| sum / count)
    };
    let is_start = references.iter().all(|reference| reference.anchor.is_none());
    let first_estimate = estimate(references, |reference| reference.seen_last)
        .or_else(|| estimate(references, |_| true))
        .or(is_start.then_some(0.0));

    // Anchoring every bead that returns anew would let the drift wander off with the noise of each return.
    for (bead, reference) in references.iter_mut().enumerate().filter(|(_, reference)| !reference.seen_last) {
        let anchor = first_estimate
            .map(|drift| position(bead) - drift - reference.residual)
            .filter(|anchor| anchor.is_finite());
        let has_slipped = |new: &f64| {
            reference.anchor.is_none_or(|old| (new - old).abs() > JITTERS_OF_RETURN * reference.jitter)
        };
        reference.anchor = anchor.filter(has_slipped).or(reference.anchor);
    }

    let drift = estimate(references, |_| true).unwrap_or(f64::NAN);
    let seen = (0..references.len())
        .filter(|&bead| references[bead].anchor.is_some() && position(bead).is_finite())
        .count() as f64;
    for (bead, reference) in references.iter_mut().enumerate() {
        let residual = reference
            .anchor
            .map(|anchor| position(bead) - anchor - drift)
            .filter(|residual| residual.is_finite());
        if let Some(residual) = residual.filter(|_| reference.seen_last && seen > 1.0 && !has_parted) {
            let step = (residual - reference.residual).abs() * seen / (seen - 1.0);
            reference.jitter_frames = JITTER_MEMORY_FRAMES.min(reference.jitter_frames + 1.0);
            reference.jitter += (step - reference.jitter) / reference.jitter_frames;
        }
        reference.seen_last = residual.is_some();
        reference.residual = residual.unwrap_or(reference.residual);
        if seen >= LEAST_VOTERS as f64 {
            reference.agreed_residual = reference.residual;
        }
    }
    drift
}

/// The [`Drift`] in every frame of a recording, from the `(frame number, bead, [x, y, z])` of its reference beads.
///
/// The rows may come in any order, and frames or single rows may be absent. A row that comes twice is an error.
pub fn drift_by_frame<Bead: Ord + Copy>(
    rows: impl IntoIterator<Item = (u64, Bead, [f64; 3])>,
) -> Result<BTreeMap<u64, [f64; 3]>> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|&(frame, bead, _)| (frame, bead));
    let mut beads: Vec<_> = rows.iter().map(|&(_, bead, _)| bead).collect();
    beads.sort();
    beads.dedup();
    let mut drift = Drift::new(beads.len());
    let of_frame = |rows: &[(u64, Bead, [f64; 3])]| {
        let frame = rows[0].0;
        ensure!(rows.is_sorted_by(|a, b| a.1 < b.1), InvalidInput, "a bead comes twice in frame {frame}");
        let mut positions = vec![[f64::NAN; 3]; beads.len()];
        for &(_, bead, position) in rows {
            positions[beads.partition_point(|&other| other < bead)] = position;
        }
        Ok((frame, drift.update(&positions)?))
    };
    rows.chunk_by(|a, b| a.0 == b.0).map(of_frame).collect()
}
