//! The Cramér-Rao bound.

use super::Scene;
use crate::Result;
use crate::error::ensure;

/// Half the step of the numerical derivatives, in pixels and in z.
const HALF_STEP: f64 = 0.02;

impl Scene {
    /// The least standard deviation of x, y and z that an unbiased tracker can reach on a bead of this scene.
    ///
    /// It holds for shot noise alone, with the bead's position and the lamp's brightness unknown and all else
    /// known. Beads are numbered in the order they were added.
    pub fn cramer_rao_bound(&self, bead: usize) -> Result<[f64; 3]> {
        ensure!(
            bead < self.beads.len(),
            InvalidInput,
            "there is no bead {bead} in a scene of {}",
            self.beads.len()
        );
        let moved = |axis: usize, by: f64| {
            let mut scene = self.clone();
            scene.beads[bead].1[axis] += by;
            scene.light()
        };
        let derivative = |axis| -> Vec<f64> {
            moved(axis, HALF_STEP)
                .iter()
                .zip(moved(axis, -HALF_STEP))
                .map(|(after, before)| (after - before) / (2.0 * HALF_STEP))
                .collect()
        };
        let slopes = [derivative(0), derivative(1), derivative(2), self.light()];
        let information = |a: &[f64], b: &[f64]| {
            let pixels = a.iter().zip(b).zip(&slopes[3]).filter(|(_, light)| **light > 0.0);
            self.photons * pixels.map(|((a, b), light)| a * b / light).sum::<f64>()
        };
        let fisher = slopes.each_ref().map(|a| slopes.each_ref().map(|b| information(a, b)));
        Ok([0, 1, 2].map(|wanted| information_left(fisher, wanted).sqrt().recip()))
    }
}

/// The information on one parameter once the others have been eliminated.
fn information_left(mut fisher: [[f64; 4]; 4], wanted: usize) -> f64 {
    for other in (0..4).filter(|&other| other != wanted) {
        let pivot = fisher[other];
        for row in fisher.iter_mut().filter(|_| pivot[other] > 0.0) {
            let share = row[other] / pivot[other];
            row.iter_mut().zip(pivot).for_each(|(entry, above)| *entry -= share * above);
        }
    }
    fisher[wanted][wanted].max(0.0)
}
