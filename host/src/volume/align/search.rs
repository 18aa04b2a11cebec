//! The search over a grid of rotations, each with all shifts.

use std::array::from_fn;
use std::f64::consts::PI;

use super::level::Level;
use super::pose::{Pose, best_apart};
use crate::Result;
use crate::volume::sampling::transform::Matrix;
use crate::volume::{Correlator, PeakSearch, Stack, Transform};

/// Rotations that are correlated at a time: enough to fill a GPU, or few enough for a CPU's cache.
const GPU_BATCH: usize = 256;
const CPU_BATCH: usize = 16;
/// In steps of the grid. Closer rotations lie on the slope of one peak.
const PEAK_RADIUS: f64 = 1.5;
/// The grid of an image has one dimension, so it can be finer by this factor at little cost.
const IMAGE_REFINEMENT: f64 = 3.0;

/// Rotations that are about `step_degrees` apart. Their z axes lie on a Fibonacci spiral, which is nearly even.
fn grid(step_degrees: f64, in_plane_only: bool) -> Vec<Matrix> {
    let golden_angle_degrees = 180.0 * (3.0 - 5f64.sqrt());
    let directions =
        if in_plane_only { 1 } else { (4.0 * PI / step_degrees.to_radians().powi(2)).ceil() as usize };
    let turns = (360.0 / step_degrees).ceil() as usize;
    let rotation = |index: usize| {
        let (direction, turn) = ((index / turns) as f64, (index % turns) as f64);
        let altitude =
            if in_plane_only { 0.0 } else { (1.0 - (2.0 * direction + 1.0) / directions as f64).acos() };
        Transform::euler(direction * golden_angle_degrees, altitude.to_degrees(), 360.0 * turn / turns as f64)
            .matrix()
    };
    (0..directions * turns).map(rotation).collect()
}

/// The `count` highest peaks of the correlation, of the moving volume or of its mirror image.
pub fn best_on_grid(
    level: &Level,
    step_degrees: f64,
    count: usize,
    is_mirrored: bool,
    progress: &mut dyn FnMut(f64),
) -> Result<Vec<(Pose, f64)>> {
    let step_degrees = if level.is_image() { step_degrees / IMAGE_REFINEMENT } else { step_degrees };
    let mut rotations = grid(step_degrees, level.is_image());
    if is_mirrored {
        rotations
            .iter_mut()
            .for_each(|rotation| *rotation = Transform::linear(*rotation).mirrored().matrix());
    }
    let (shape, spacing) = (level.fixed.shape(), level.fixed.spacing());
    let batch = rotations.len().min(if level.fixed.device().is_gpu() { GPU_BATCH } else { CPU_BATCH });
    let mut turned = Stack::zeros_packed(level.fixed.stream(), batch, shape)?;
    let mut correlator = Correlator::periodic(&level.fixed, batch)?;
    let all_shifts = PeakSearch::new().with_reach(shape);
    let mut scored = Vec::with_capacity(rotations.len());
    for some in rotations.chunks(batch) {
        for (layer, &rotation) in some.iter().enumerate() {
            level.moving.resample(
                &level.transform(&Pose { rotation, shift: [0.0; 3] }),
                &mut turned.layer_mut(layer)?,
            )?;
        }
        let peaks = correlator.find_shifts(&turned, &all_shifts)?;
        for ((&rotation, peak), statistics) in some.iter().zip(peaks).zip(turned.statistics()?) {
            // The peak is the shift from the fixed volume to the turned one.
            let shift = from_fn(|axis| -peak.offset[axis] * spacing[axis]);
            scored.push((Pose { rotation, shift }, level.correlation(peak.value, &statistics)));
        }
        progress(scored.len() as f64 / rotations.len() as f64);
    }
    Ok(best_apart(scored, PEAK_RADIUS * step_degrees, count))
}
