//! Moves a pose to the nearest peak of the correlation, by Newton's method.
//!
//! Each small motion changes the fixed volume by a pattern, its derivative. At the peak the moved volume has no part
//! along any of these patterns, so a step costs one resampling and one dot product for each.

use std::array::from_fn;

use super::level::Level;
use super::pose::Pose;
use crate::Result;
use crate::volume::{Border, Interpolation, Texture, Volume};

/// Turns about z, y and x, and then shifts along them. An image has only those in its plane.
const VOLUME_MOTIONS: &[usize] = &[0, 1, 2, 3, 4, 5];
const IMAGE_MOTIONS: &[usize] = &[0, 4, 5];
/// Derivatives are differences over this motion to either side. All motions are in voxels of the level.
const PROBE: f64 = 0.5;
/// The derivatives hold for about this far.
const LONGEST_STEP: f64 = 1.0;
const SHORTEST_STEP: f64 = 2e-3;
const MAX_STEPS: usize = 20;
/// Voxels at the faces that the blur and the derivatives spoil.
const RIM: usize = 2;
/// Keeps a motion that changes nothing, such as a cylinder's turn about its axis, from running away.
const DAMPING: f64 = 1e-4;

type Rows = Vec<Vec<f64>>;

pub struct Refiner<'a> {
    level: &'a Level,
    motions: &'static [usize],
    derivatives: Vec<Volume<f32>>,
    /// 1 within the rim, as a volume and as a texture.
    interior: (Volume<f32>, Texture),
    /// The derivatives where both volumes have data, less what a change of scale or offset could explain.
    patterns: Vec<Volume<f32>>,
    moved: Volume<f32>,
}

fn dot(a: &Volume<f32>, b: &Volume<f32>) -> Result<f64> {
    Ok(a.compare(b)?.dot_product)
}

/// The pose for an amount of each motion. A turn of 1 moves points by one voxel halfway to the faces.
fn motion(level: &Level, motions: &[usize], amounts: &[f64]) -> Pose {
    let mut all = [0.0; 6];
    motions.iter().zip(amounts).for_each(|(&motion, &amount)| all[motion] = amount);
    let longest = level.fixed.shape().into_iter().max().unwrap_or(1) as f64;
    let voxel = level.extent() / longest;
    Pose::new(from_fn(|axis| all[axis] / (longest / 4.0)), from_fn(|axis| all[3 + axis] * voxel))
}

impl<'a> Refiner<'a> {
    pub fn new(level: &'a Level) -> Result<Self> {
        let motions = if level.is_image() { IMAGE_MOTIONS } else { VOLUME_MOTIONS };
        let (fixed, mut behind) =
            (Texture::new(&level.fixed, Interpolation::Linear, Border::Edge)?, level.zeros()?);
        let mut derivatives = Vec::new();
        for &which in motions {
            let mut ahead = level.zeros()?;
            fixed.resample(&level.transform(&motion(level, &[which], &[PROBE])), &mut ahead)?;
            fixed.resample(&level.transform(&motion(level, &[which], &[-PROBE])), &mut behind)?;
            ahead.weighted_sum(0.5 / PROBE, &behind, -0.5 / PROBE)?;
            derivatives.push(ahead);
        }
        let (shape, mut interior) = (level.fixed.shape(), level.zeros()?);
        let rim = shape.map(|length| if length > 1 { RIM } else { 0 });
        interior.view_box_mut(rim, from_fn(|axis| shape[axis] - 2 * rim[axis]))?.fill(1.0)?;
        let texture = Texture::new(&interior, Interpolation::Linear, Border::Constant(0.0))?;
        let patterns = motions.iter().map(|_| level.zeros()).collect::<Result<_>>()?;
        Ok(Self { level, motions, derivatives, interior: (interior, texture), patterns, moved: behind })
    }

    /// The pose at the peak, and its correlation. One that `is_close` lies within about a voxel of it.
    pub fn refine(&mut self, mut pose: Pose, is_close: bool) -> Result<(Pose, f64)> {
        if self.make_patterns(&pose)? {
            let expected = self.expected_slopes()?;
            let measured = is_close.then(|| self.measured_slopes(&pose)).transpose()?;
            for _ in 0..MAX_STEPS {
                let parts = self.parts(&pose)?;
                // Noise in the fixed volume inflates the expected slopes, so that their steps fall short. The
                // measured ones are free of that, but far from a peak they may point downhill.
                let Some(safe) = solve(&expected, &parts) else { break };
                let agrees = |step: &Vec<f64>| {
                    step.iter().zip(&parts).map(|(step, part)| step * part).sum::<f64>() > 0.0
                };
                let step =
                    measured.as_ref().and_then(|slopes| solve(slopes, &parts)).filter(agrees).unwrap_or(safe);
                let length = step.iter().map(|amount| amount * amount).sum::<f64>().sqrt();
                let amounts: Vec<_> =
                    step.iter().map(|amount| -amount * (LONGEST_STEP / length).min(1.0)).collect();
                pose = pose.then(motion(self.level, self.motions, &amounts));
                if length < SHORTEST_STEP {
                    break;
                }
            }
        }
        self.level.moving.resample(&self.level.transform(&pose), &mut self.moved)?;
        Ok((pose, self.level.correlation(dot(&self.moved, &self.level.fixed)?, &self.moved.statistics()?)))
    }

    /// Returns whether the two volumes share anything to go by in this pose.
    fn make_patterns(&mut self, pose: &Pose) -> Result<bool> {
        let (fixed, weight) = (&self.level.fixed, &mut self.moved);
        self.interior.1.resample(&self.level.transform(pose), weight)?;
        weight.multiply(&self.interior.0)?;
        let total_weight = weight.statistics()?.sum;
        // The weighted fixed volume about its weighted mean.
        let mut contrast = fixed.to_device(fixed.stream())?;
        contrast.subtract(dot(fixed, weight)? / total_weight)?;
        contrast.multiply(&*weight)?;
        let scatter = dot(&contrast, fixed)?;
        if !(scatter > 0.0 && scatter.is_finite()) {
            return Ok(false);
        }
        for (pattern, derivative) in self.patterns.iter_mut().zip(&self.derivatives) {
            pattern.copy_from(derivative)?;
            pattern.subtract(dot(derivative, weight)? / total_weight)?;
            pattern.multiply(&*weight)?;
            pattern.weighted_sum(1.0, &contrast, -dot(derivative, &contrast)? / scatter)?;
        }
        Ok(true)
    }

    /// How much of each pattern the moved volume has.
    fn parts(&mut self, pose: &Pose) -> Result<Vec<f64>> {
        self.level.moving.resample(&self.level.transform(pose), &mut self.moved)?;
        self.patterns.iter().map(|pattern| dot(pattern, &self.moved)).collect()
    }

    /// For each motion, how the parts would change with it if the moved volume were the fixed one.
    fn expected_slopes(&self) -> Result<Rows> {
        let of_motion = |derivative| self.patterns.iter().map(|pattern| dot(pattern, derivative)).collect();
        self.derivatives.iter().map(of_motion).collect()
    }

    /// For each motion, how the parts do change with it.
    fn measured_slopes(&mut self, pose: &Pose) -> Result<Rows> {
        let (level, motions) = (self.level, self.motions);
        let of_motion = |&which: &usize| {
            let ahead = self.parts(&pose.then(motion(level, &[which], &[PROBE])))?;
            let behind = self.parts(&pose.then(motion(level, &[which], &[-PROBE])))?;
            Ok(ahead.iter().zip(behind).map(|(ahead, behind)| (ahead - behind) / (2.0 * PROBE)).collect())
        };
        motions.iter().map(of_motion).collect()
    }
}

/// The amounts of the motions whose slopes add up to `parts`. It is `None` unless the slopes are those of a peak,
/// for which Gauss's elimination meets only positive pivots.
fn solve(slopes: &Rows, parts: &[f64]) -> Option<Vec<f64>> {
    let count = parts.len();
    let damping = DAMPING * (0..count).map(|index| slopes[index][index]).sum::<f64>() / count as f64;
    let equation =
        |part: usize| slopes.iter().map(|of_motion| of_motion[part]).chain([parts[part]]).collect();
    let mut rows: Rows = (0..count).map(equation).collect();
    for index in 0..count {
        rows[index][index] += damping;
        let pivot = Some(rows[index][index]).filter(|&pivot| pivot > 0.0)?;
        let lead: Vec<_> = rows[index].iter().map(|entry| entry / pivot).collect();
        for row in &mut rows {
            let factor = row[index];
            row.iter_mut().zip(&lead).for_each(|(entry, lead)| *entry -= factor * lead);
        }
        rows[index] = lead;
    }
    rows.into_iter().map(|row| Some(row[count]).filter(|amount| amount.is_finite())).collect()
}
