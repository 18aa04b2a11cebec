//! Telling the sideways shift that the optics cause from a bead's own motion, in the path of its image through a stack.
//!
//! The shift is smooth in z, but so is slow motion. So the less still the bead has been, the less of the path is believed.

use super::ImageReport;
use super::spline::{Spline, Stiffness, dot};

/// Past this jitter only a straight line is believed.
const RESTLESS_PX: f64 = 0.15;
/// The curve of a bead that jitters at all is believed up to this size. That bounds the harm of a wrong one.
const LARGEST_CURVED_SHIFT_PX: f64 = 0.35;
/// With 0.3 waves of coma, the image strays less than this from its mean place. A larger curve is the bead's own motion.
const LARGEST_COMA_SHIFT_PX: f64 = 1.0;
/// A plane that misses the curve by so many times the jitter shows a slip.
const SLIP_IN_JITTERS: f64 = 3.5;
/// A line is believed if each third of the path has its slope to within this share.
const SLOPE_AGREEMENT: f64 = 0.35;
/// Over a stack, coma and dirt shift an image by less than this multiple of the distance by which its rings disagree.
const MOST_SHIFT_PER_LOPSIDEDNESS: f64 = 2.0;
const FLAT: Stiffness = Stiffness { order: 1, strength: 1e9 };
const STRAIGHT: Stiffness = Stiffness { order: 2, strength: 1e9 };

/// The shift along one axis.
pub(super) struct Shift {
    pub knots_px: Vec<f64>,
    /// The root mean square by which a plane strays from the curve through the others.
    pub jitter_px: f64,
    /// The most by which one does.
    largest_miss_px: f64,
}

impl Shift {
    /// Along x and along y. The planes lie at `shares` from 0 to 1, and count by their `weights`.
    pub fn of_paths(shares: &[f64], weights: &[f64], pieces: u32, paths_px: &[Vec<f64>; 2]) -> [Self; 2] {
        let spline = |stiffness| Spline::new(shares, weights, pieces, stiffness);
        let bending = (-6..=14).rev().map(|power| Stiffness { order: 2, strength: 3f64.powi(power) });
        let (straight, curves) =
            (spline(STRAIGHT), std::iter::once(FLAT).chain(bending).map(spline).collect::<Vec<_>>());
        paths_px.each_ref().map(|path_px| {
            let mean = dot(path_px, weights) / weights.iter().sum::<f64>();
            Self::along(
                shares,
                &path_px.iter().map(|place| place - mean).collect::<Vec<_>>(),
                &straight,
                &curves,
            )
        })
    }

    /// For a path of zero mean. `curves` go from a flat one to the most pliant.
    fn along(shares: &[f64], path: &[f64], straight: &Spline, curves: &[Spline]) -> Self {
        let trial = |spline: &Spline| {
            let knots_px = spline.through(path);
            let misses = &spline.misses(path, &knots_px)[1..path.len() - 1];
            Self {
                jitter_px: (dot(misses, misses) / misses.len() as f64).sqrt(),
                largest_miss_px: misses.iter().fold(0.0, |most, miss| miss.abs().max(most)),
                knots_px,
            }
        };

        // Take the stiffest curve that predicts each plane about as well as any. One that follows noise gains about
        // one part in the number of planes by chance.
        let trials: Vec<Self> = curves.iter().map(trial).collect();
        let least_px = trials.iter().map(|trial| trial.jitter_px).fold(f64::MAX, f64::min);
        let curve =
            trials.into_iter().find(|trial| trial.jitter_px <= least_px * (1.0 + 3.0 / path.len() as f64));
        let line = |spline| Self { jitter_px: least_px, ..trial(spline) };
        match curve.filter(|_| least_px <= RESTLESS_PX) {
            Some(curve)
                if least_px <= ImageReport::STILL_PX || curve.size_px() <= LARGEST_CURVED_SHIFT_PX =>
            {
                curve
            }
            _ if is_straight(shares, path) => line(straight),
            Some(curve) if curve.may_be_coma() => {
                let share = LARGEST_CURVED_SHIFT_PX / curve.size_px();
                Self { knots_px: curve.knots_px.iter().map(|shift| share * shift).collect(), ..curve }
            }
            _ => line(&curves[0]),
        }
    }

    fn size_px(&self) -> f64 {
        // The outer knots lie beyond the planes.
        self.knots_px[1..self.knots_px.len() - 1].iter().fold(0.0, |most, shift| most.max(shift.abs()))
    }

    fn may_be_coma(&self) -> bool {
        self.size_px() <= LARGEST_COMA_SHIFT_PX && self.largest_miss_px <= SLIP_IN_JITTERS * self.jitter_px
    }
}

fn slope(shares: &[f64], path: &[f64]) -> f64 {
    let middle = shares.iter().sum::<f64>() / shares.len() as f64;
    let offsets: Vec<f64> = shares.iter().map(|share| share - middle).collect();
    dot(&offsets, path) / dot(&offsets, &offsets)
}

/// Takes a steady motion out of the paths along x and y of a single pass, unless the image is lopsided enough to explain it.
/// Coma gives the rings different centres, and shifts the image as they take turns at being the strongest. Returns the distance
/// that was taken for drift.
pub(super) fn remove_drift(shares: &[f64], paths_px: &mut [Vec<f64>; 2], lopsidedness_px: f64) -> f64 {
    let slopes = paths_px.each_ref().map(|path| slope(shares, path));
    let distance_px = slopes[0].hypot(slopes[1]);
    if distance_px <= MOST_SHIFT_PER_LOPSIDEDNESS * lopsidedness_px {
        return 0.0;
    }
    for (path, slope) in paths_px.iter_mut().zip(slopes) {
        path.iter_mut().zip(shares).for_each(|(place, share)| *place -= slope * share);
    }
    distance_px
}

/// Whether the path has one slope throughout, as slanting light gives it.
fn is_straight(shares: &[f64], path: &[f64]) -> bool {
    let (whole, count) = (slope(shares, path), path.len());
    let thirds = (0..3).map(|third| third * count / 3..(third + 1) * count / 3);
    thirds
        .into_iter()
        .all(|third| (slope(&shares[third.clone()], &path[third]) / whole - 1.0).abs() <= SLOPE_AGREEMENT)
}
