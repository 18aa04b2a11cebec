//! Finding the rotation and the shift between two volumes, with no starting guess.

mod level;
mod pose;
mod refine;
mod search;

use level::Level;
use pose::Pose;

use super::{Access, Transform, Volume, VolumeView};
use crate::Result;
use crate::error::ensure;

/// The voxels along the longest axis at the first level and at most at the last: for volumes, and for images.
const VOLUME_SIDES: [usize; 2] = [32, 256];
const IMAGE_SIDES: [usize; 2] = [64, 1024];
/// The fewest voxels along an axis, other than the one of an image's depth.
const MIN_LENGTH: usize = 8;
/// One in so many candidates goes on from one level to the next.
const SURVIVORS: usize = 4;
/// Refined candidates that are closer than this have found the same optimum.
const SAME_POSE_DEGREES: f64 = 3.0;

/// Finds the rotation and the shift that take one volume onto another, by their correlation.
///
/// It tries rotations on a grid, each with all shifts, on small copies of the two. The best are then refined on
/// ever finer copies. Images turn in their plane only. The result does not depend on the scale or the offset of
/// either volume's values, but both must have the same contrast and the same hand.
///
/// ```no_run
/// use beadvox::volume::{Aligner, Border, Interpolation, Texture, Volume};
///
/// # fn align(moving: &Volume<f32>, fixed: &Volume<f32>, aligned: &mut Volume<f32>) -> beadvox::Result<()> {
/// let alignment = Aligner::new().align(moving, fixed)?;
/// Texture::new(moving, Interpolation::Cubic, Border::EdgeMean)?.resample(&alignment.transform(), aligned)?;
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aligner {
    step_degrees: f64,
    candidates: usize,
}

/// What an [`Aligner`] finds: a rotation about the [centre voxel](super::Centre::Voxel), and then a shift.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alignment {
    pose: Pose,
    spacing: [f64; 3],
    correlation: f64,
}

impl Alignment {
    /// What takes the moving volume onto the fixed one.
    pub fn transform(&self) -> Transform {
        self.pose.transform(self.spacing)
    }

    /// The rotation in physical space, as the angles of [`Transform::euler`].
    pub fn euler_degrees(&self) -> [f64; 3] {
        self.pose.euler_degrees()
    }

    /// The shift along z, y and x.
    pub fn shift_voxels(&self) -> [f64; 3] {
        std::array::from_fn(|axis| self.pose.shift[axis] / self.spacing[axis])
    }

    /// Pearson's correlation of the aligned volumes, both blurred by one voxel. A low one means that no pose
    /// makes them alike.
    pub fn correlation(&self) -> f64 {
        self.correlation
    }
}

impl Default for Aligner {
    fn default() -> Self {
        Self::new()
    }
}

impl Aligner {
    /// With a grid of 15°, and 32 candidates.
    pub fn new() -> Self {
        Self { step_degrees: 15.0, candidates: 32 }
    }

    /// The step of the grid of rotations, from 3° to 90°. Half the step takes eight times as long. Images take a
    /// third of it.
    #[must_use]
    pub fn with_step_degrees(self, step_degrees: f64) -> Self {
        Self { step_degrees, ..self }
    }

    /// How many of the grid's best rotations are refined. An object that is nearly symmetric needs more.
    #[must_use]
    pub fn with_candidates(self, candidates: usize) -> Self {
        Self { candidates, ..self }
    }

    /// Aligns two volumes on one device.
    ///
    /// # Errors
    /// Different shapes or spacings are refused, and so is a volume that is flat, is not finite, or has fewer than
    /// 8 voxels along an axis.
    pub fn align(
        &self,
        moving: &Volume<f32, impl Access>,
        fixed: &Volume<f32, impl Access>,
    ) -> Result<Alignment> {
        self.align_with_progress(moving, fixed, |_| {})
    }

    /// [`align`](Self::align), which calls `progress` now and then with the share that is done.
    pub fn align_with_progress(
        &self,
        moving: &Volume<f32, impl Access>,
        fixed: &Volume<f32, impl Access>,
        mut progress: impl FnMut(f64),
    ) -> Result<Alignment> {
        self.run(&moving.view(), &fixed.view(), &mut progress)
    }

    fn run(
        &self,
        moving: &VolumeView<f32>,
        fixed: &VolumeView<f32>,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Alignment> {
        self.check(moving, fixed)?;
        let [first_side, last_side] = if fixed.shape()[0] == 1 { IMAGE_SIDES } else { VOLUME_SIDES };
        let sides = std::iter::successors(Some(first_side), |side| Some(2 * side))
            .take_while(|&side| side <= last_side);
        let mut shapes: Vec<_> = sides.map(|side| level::shape_with_side(fixed, side)).collect();
        shapes.dedup();

        let mut poses = Vec::new();
        let mut best = None;
        for (index, &shape) in shapes.iter().enumerate() {
            let level = Level::new(moving, fixed, shape)?;
            if index == 0 {
                poses = search::best_on_grid(&level, self.step_degrees, self.candidates, &mut |share| {
                    progress(0.5 * share)
                })?;
            }
            let mut refiner = refine::Refiner::new(&level)?;
            let mut scored = Vec::new();
            for &pose in &poses {
                scored.push(refiner.refine(pose, index > 0)?);
                progress(
                    0.5 + 0.5 * (index as f64 + scored.len() as f64 / poses.len() as f64)
                        / shapes.len() as f64,
                );
            }
            let survivors = pose::best_apart(scored, SAME_POSE_DEGREES, poses.len().div_ceil(SURVIVORS));
            best = survivors.first().copied();
            poses = survivors.into_iter().map(|(pose, _)| pose).collect();
        }
        let (pose, correlation) = best.expect("each level keeps a candidate");
        Ok(Alignment { pose, spacing: fixed.spacing(), correlation })
    }

    fn check(&self, moving: &VolumeView<f32>, fixed: &VolumeView<f32>) -> Result<()> {
        let step = self.step_degrees;
        ensure!((3.0..=90.0).contains(&step), InvalidSetting, "the step must be 3° to 90°, not {step}°");
        ensure!(self.candidates > 0, InvalidSetting, "there must be at least one candidate");
        moving.voxels.check_same_grid(&fixed.voxels)?;
        moving.voxels.check_device(fixed.stream())?;
        let shape @ [depth, height, width] = fixed.shape();
        ensure!(
            (depth == 1 || depth >= MIN_LENGTH) && height.min(width) >= MIN_LENGTH,
            InvalidInput,
            "the shape {shape:?} is too small to align; each axis needs {MIN_LENGTH} voxels"
        );
        for (volume, name) in [(moving, "moving"), (fixed, "fixed")] {
            let deviation = volume.statistics()?.deviation;
            ensure!(deviation.is_finite(), InvalidInput, "the {name} volume holds NaN or infinite voxels");
            ensure!(deviation > 0.0, InvalidInput, "the {name} volume is flat, so there is nothing to align");
        }
        Ok(())
    }
}
