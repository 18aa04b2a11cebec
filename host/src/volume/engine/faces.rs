//! What the faces of a box tell: its background, and whether it is periodic.

use beadvox_gpu::volume::measure::faces::{
    LATTICE_SIDE, SEAM, STEPS, SampleFaces, Seam, StepSums, lengths_along,
};

use super::measure::summaries;
use super::portable::{Indices, map, reduce_each};
use super::{AnyNumber, Source, Storage};
use crate::Result;

/// For each layer of a real volume, the median of its faces. Each face counts alike, whatever its area, so a body that
/// fills two of them does not hide the air on the other four.
pub fn backgrounds(source: Source<AnyNumber>) -> Result<Vec<f64>> {
    let side = LATTICE_SIDE as usize;
    let mut samples = Storage::<f64>::zeros_packed(source.stream.clone(), source.layers, [6, side, side])?;
    map(&SampleFaces { volume: source.as_parameter()? }, (), samples.target())?;
    let median_and_range = |faces: &[f64]| {
        let of_long_axes = faces.chunks(2 * side * side).zip(source.shape).filter(|&(_, length)| length > 1);
        let mut values: Vec<_> =
            of_long_axes.flat_map(|(pair, _)| pair).copied().filter(|value| value.is_finite()).collect();
        let is_uniform = values.iter().all(|value| *value == values[0]);
        let middle = values.len().checked_sub(1).map(|last| last / 2);
        (middle.map_or(0.0, |middle| *values.select_nth_unstable_by(middle, f64::total_cmp).1), is_uniform)
    };
    let found: Vec<_> = samples.into_vec()?.chunks(6 * side * side).map(median_and_range).collect();
    let mut medians: Vec<_> = found.iter().map(|&(median, _)| median).collect();
    if found.iter().any(|&(median, is_uniform)| is_uniform && median != 0.0) {
        for (median, ((min, max, _), _)) in medians.iter_mut().zip(summaries(source)?) {
            *median = if min == max { 0.0 } else { *median };
        }
    }
    Ok(medians)
}

/// How the last face of a box meets the first, along one axis.
#[derive(Clone, Copy, Default)]
pub struct Joint {
    /// Whether the step from one to the other stands out from those beside it.
    pub is_broken: bool,
    /// The rise for each voxel of the ramp that explains the mean step, or 0 if that does not stand out.
    pub slope: f64,
}

/// The step across the seam stands out if it is this many times any of the others.
const CONTRAST: f64 = 2.0;
/// And if chance does not explain it: this many standard errors.
const SIGNIFICANCE: f64 = 5.0;

impl Joint {
    fn of(steps: StepSums, length: f64, lines: f64) -> Self {
        let of_others = |values: [f32; STEPS]| {
            (0..STEPS)
                .filter(|&place| place != SEAM)
                .map(|place| f64::from(values[place].abs()))
                .fold(0.0, f64::max)
        };
        let [sum, squares, greatest] =
            [steps.sums, steps.squares, steps.greatest].map(|values| f64::from(values[SEAM]));
        let has_offset =
            sum.abs() > CONTRAST * of_others(steps.sums) + SIGNIFICANCE * of_others(steps.squares).sqrt();
        let is_rough = squares > CONTRAST * of_others(steps.squares) * (1.0 + SIGNIFICANCE / lines.sqrt());
        let has_peak = greatest > (CONTRAST + SIGNIFICANCE / lines.sqrt()) * of_others(steps.greatest);
        let beside = f64::from(steps.sums[SEAM - 1] + steps.sums[SEAM + 1]) / 2.0;
        Self {
            is_broken: has_offset || is_rough || has_peak,
            slope: if has_offset { (beside - sum) / lines / length } else { 0.0 },
        }
    }
}

/// For each layer, the joints along z, y and x. Only the `wanted` axes are looked at. It waits for them.
pub fn joints(source: Source<f32>, wanted: [bool; 3]) -> Result<Vec<[Joint; 3]>> {
    let (source, mut joints) = (source.numbers(), Vec::new());
    joints.resize(source.layers, [Joint::default(); 3]);
    let volume = source.as_parameter()?;
    for axis in (0..3).filter(|&axis| wanted[axis] && source.shape[axis] > 1) {
        let [length, slow, fast] = lengths_along(&volume, axis as u32).map(|length| length as usize);
        let face = Indices { stream: source.stream.clone(), layers: source.layers, shape: [1, slow, fast] };
        for (joints, steps) in joints.iter_mut().zip(reduce_each(&Seam { volume, axis: axis as u32 }, face)?)
        {
            joints[axis] = Joint::of(steps, length as f64, (slow * fast) as f64);
        }
    }
    Ok(joints)
}
