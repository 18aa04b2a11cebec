//! The drift of the sample, from reference beads that are stuck to it.

use std::collections::BTreeMap;

use crate::Result;
use crate::error::ensure;

/// A bead that returns within this many of its usual steps from where it was lost has not slipped.
const JITTERS_OF_RETURN: f64 = 8.0;
/// The usual step is a mean over about this many frames.
const JITTER_MEMORY_FRAMES: f64 = 32.0;

/// Follows the mean motion of reference beads frame by frame, with no step when one is lost or returns.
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
}

/// One coordinate of a reference bead, which is `anchor + drift + residual`. The residuals of all beads sum to
/// zero, and that of a lost bead stays as it was.
#[derive(Clone, Copy, Debug, Default)]
struct Reference {
    /// `None` until the bead is first seen.
    anchor: Option<f64>,
    residual: f64,
    /// The usual step from one frame to the next against the other references, and the frames behind that.
    jitter: f64,
    jitter_frames: f64,
    seen_last: bool,
}

impl Drift {
    /// For this many reference beads.
    pub fn new(references: usize) -> Self {
        Self { axes: std::array::from_fn(|_| vec![Reference::default(); references]) }
    }

    /// Takes the x, y and z of every reference in the next frame, and returns the drift since the first.
    ///
    /// Pass NaN for a coordinate that is not to be trusted. The result is NaN where no reference tells it.
    pub fn update(&mut self, positions: &[[f64; 3]]) -> Result<[f64; 3]> {
        let (count, expected) = (positions.len(), self.axes[0].len());
        ensure!(count == expected, Mismatch, "there are {expected} reference beads, but {count} positions");
        Ok(std::array::from_fn(|axis| update_axis(&mut self.axes[axis], |bead| positions[bead][axis])))
    }
}

fn update_axis(references: &mut [Reference], position: impl Fn(usize) -> f64) -> f64 {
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
        if let Some(residual) = residual.filter(|_| reference.seen_last && seen > 1.0) {
            let step = (residual - reference.residual).abs() * seen / (seen - 1.0);
            reference.jitter_frames = JITTER_MEMORY_FRAMES.min(reference.jitter_frames + 1.0);
            reference.jitter += (step - reference.jitter) / reference.jitter_frames;
        }
        reference.seen_last = residual.is_some();
        reference.residual = residual.unwrap_or(reference.residual);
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
