//! Finding the rotation and the shift between two volumes, with no starting guess.

mod grid;
mod level;
mod pose;
mod refine;
mod search;

use level::Level;
use pose::Pose;

use super::{Access, Centre, Placement, Resampler, Transform, Volume, VolumeView, Writable};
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
/// The mirror image fits better if its correlation is higher by this much. For an object without a hand the two are equal.
const HAND_MARGIN: f64 = 0.01;

/// Finds the rotation and the shift that take one volume onto another, by their correlation.
///
/// It tries rotations on a grid, each with all shifts, on small copies of the two. The best are then refined on
/// ever finer copies. Images turn in their plane only. The result does not depend on the scale or the offset of
/// either volume's values, but both must have the same contrast. They may have other boxes and spacings.
///
/// A map from scratch has either hand, so volumes are tried with both, and the better is taken. Only if both have an
/// [orientation](Placement::orientation) is the hand known, and then left and right are never exchanged.
///
/// ```no_run
/// use beadvox::volume::{Aligner, Resampler, Volume};
///
/// # fn align(moving: &Volume<f32>, fixed: &Volume<f32>) -> beadvox::Result<()> {
/// let mut aligned = Volume::zeros(fixed.device(), fixed.shape())?;
/// Aligner::new().align(moving, fixed)?.apply(&mut Resampler::default(), moving, &mut aligned)?;
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aligner {
    step_degrees: f64,
    candidates: usize,
    tries_both_hands: bool,
}

/// What an [`Aligner`] finds: a rotation about the [centre voxel](Centre::Voxel), perhaps a mirror of x, and then a shift.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alignment {
    pose: Pose,
    /// Of the moving volume and of the fixed one.
    spacings: [[f64; 3]; 2],
    /// Of the result.
    placement: Placement,
    correlation: f64,
    /// The correlations of the moving volume as it is, and of its mirror image.
    of_hands: Option<[f64; 2]>,
}

impl Alignment {
    /// What takes the voxels of the moving volume onto those of the fixed one.
    pub fn transform(&self) -> Transform {
        let [from, to] = self.spacings;
        let matrix = std::array::from_fn(|row| {
            std::array::from_fn(|column| self.pose.rotation[row][column] * (from[column] / to[row]))
        });
        Transform::linear(matrix).in_voxels().shifted(self.shift_voxels()).about(Centre::Voxel)
    }

    /// Fills a target of the fixed volume's shape with the aligned volume, and gives it the fixed one's placement.
    pub fn apply(
        &self,
        resampler: &mut Resampler,
        moving: &Volume<f32, impl Access>,
        target: &mut Volume<f32, impl Writable>,
    ) -> Result<()> {
        resampler.apply(moving, &self.transform(), target)?;
        target.set_placement(self.placement);
        Ok(())
    }

    /// The rotation in physical space, as the angles of [`Transform::euler`].
    pub fn euler_degrees(&self) -> [f64; 3] {
        self.pose.euler_degrees()
    }

    /// Whether x is [negated](Transform::mirrored) after that rotation.
    pub fn is_mirrored(&self) -> bool {
        self.pose.is_mirrored()
    }

    /// If the mirror image of the moving object fits clearly better than the object itself: the correlations of the object
    /// and of its mirror image.
    pub fn better_mirror_image(&self) -> Option<[f64; 2]> {
        self.of_hands.filter(|[own, mirrored]| *mirrored > own + HAND_MARGIN)
    }

    /// The shift along z, y and x, in voxels of the fixed volume.
    pub fn shift_voxels(&self) -> [f64; 3] {
        std::array::from_fn(|axis| self.pose.shift[axis] / self.spacings[1][axis])
    }

    /// The same with the angles and the shift in voxels rounded to four decimals, so that printing them loses nothing.
    #[cfg(feature = "cli")]
    pub(crate) fn rounded(mut self) -> Self {
        let rounded = |number: f64| (number * 1e4).round() / 1e4;
        let ([azimuth, altitude, phi], shift) =
            (self.euler_degrees().map(rounded), self.shift_voxels().map(rounded));
        let turned = Transform::euler(azimuth, altitude, phi);
        self.pose.rotation = if self.is_mirrored() { turned.mirrored() } else { turned }.matrix();
        self.pose.shift = std::array::from_fn(|axis| shift[axis] * self.spacings[1][axis]);
        self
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
        Self { step_degrees: 15.0, candidates: 32, tries_both_hands: true }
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

    /// Never tries the mirror image, which takes half the time.
    #[must_use]
    pub fn with_one_hand(self) -> Self {
        Self { tries_both_hands: false, ..self }
    }

    /// Aligns two volumes on one device.
    ///
    /// # Errors
    /// A volume is refused if it is flat, is not finite, or has fewer than 8 voxels along an axis.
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
        let (spacings, placements) = (grid::spacings(moving, fixed), [moving, fixed].map(Volume::placement));
        let copies = grid::on_one_grid(moving, fixed)?;
        let mut pair = copies
            .as_ref()
            .map_or([moving.view(), fixed.view()], |copies| copies.each_ref().map(Volume::view));
        pair.iter_mut().for_each(|volume| {
            volume.set_placement(Placement { spacing: spacings[1], ..Placement::default() })
        });
        // If one is stored as the other's mirror image, the object keeps its hand by a mirror of the voxels.
        let is_stored_mirrored = placements[0].has_other_hand_than(&placements[1]);
        let hand_count = if self.tries_both_hands && fixed.shape()[0] > 1 { 2 } else { 1 };
        let found =
            self.best_of_each(&pair, &[is_stored_mirrored, !is_stored_mirrored][..hand_count], progress)?;

        let takes_fixed =
            placements[1].is_spacing_known.contains(&true) || !placements[0].is_spacing_known.contains(&true);
        let mut alignment = Alignment {
            pose: found[0].0,
            spacings,
            placement: placements[usize::from(takes_fixed)],
            correlation: found[0].1,
            of_hands: found.get(1).map(|mirrored| [found[0].1, mirrored.1]),
        };
        if alignment.better_mirror_image().is_some()
            && placements.iter().any(|placement| placement.orientation.is_none())
        {
            (alignment.pose, alignment.correlation) = found[1];
        }
        Ok(alignment)
    }

    /// The best pose and its correlation, with and without a mirror as `hands` lists them. The two have one grid.
    fn best_of_each(
        &self,
        [moving, fixed]: &[VolumeView<f32>; 2],
        hands: &[bool],
        progress: &mut dyn FnMut(f64),
    ) -> Result<Vec<(Pose, f64)>> {
        let [first_side, last_side] = if fixed.shape()[0] == 1 { IMAGE_SIDES } else { VOLUME_SIDES };
        let sides = std::iter::successors(Some(first_side), |side| Some(2 * side))
            .take_while(|&side| side <= last_side);
        let mut shapes: Vec<_> = sides.map(|side| level::shape_with_side(fixed, side)).collect();
        shapes.dedup();

        let mut candidates = vec![Vec::new(); hands.len()];
        let steps = (shapes.len() * hands.len()) as f64;
        for (index, &shape) in shapes.iter().enumerate() {
            let level = Level::new(moving, fixed, shape)?;
            if index == 0 {
                for (hand, &is_mirrored) in hands.iter().enumerate() {
                    let progress = &mut |share| progress(0.5 * (hand as f64 + share) / hands.len() as f64);
                    candidates[hand] = search::best_on_grid(
                        &level,
                        self.step_degrees,
                        self.candidates,
                        is_mirrored,
                        progress,
                    )?;
                }
            }
            let mut refiner = refine::Refiner::new(&level)?;
            for (hand, poses) in candidates.iter_mut().enumerate() {
                let mut scored = Vec::new();
                for &(pose, _) in poses.iter() {
                    scored.push(refiner.refine(pose, index > 0)?);
                    progress(
                        0.5 + 0.5
                            * ((index * hands.len() + hand) as f64
                                + scored.len() as f64 / poses.len() as f64)
                            / steps,
                    );
                }
                *poses = pose::best_apart(scored, SAME_POSE_DEGREES, poses.len().div_ceil(SURVIVORS));
            }
        }
        Ok(candidates.into_iter().map(|poses| poses[0]).collect())
    }

    fn check(&self, moving: &VolumeView<f32>, fixed: &VolumeView<f32>) -> Result<()> {
        let step = self.step_degrees;
        ensure!((3.0..=90.0).contains(&step), InvalidSetting, "the step must be 3° to 90°, not {step}°");
        ensure!(self.candidates > 0, InvalidSetting, "there must be at least one candidate");
        moving.voxels.check_device(fixed.stream())?;
        ensure!(
            (moving.shape()[0] == 1) == (fixed.shape()[0] == 1),
            Mismatch,
            "an image cannot be aligned with a volume"
        );
        for (volume, name) in [(moving, "moving"), (fixed, "fixed")] {
            volume.voxels.check_may_mix_slices("an alignment in three dimensions")?;
            let shape @ [depth, height, width] = volume.shape();
            ensure!(
                (depth == 1 || depth >= MIN_LENGTH) && height.min(width) >= MIN_LENGTH,
                InvalidInput,
                "the shape {shape:?} is too small to align; each axis needs {MIN_LENGTH} voxels"
            );
            let deviation = volume.statistics()?.deviation;
            ensure!(deviation.is_finite(), InvalidInput, "the {name} volume holds NaN or infinite voxels");
            ensure!(deviation > 0.0, InvalidInput, "the {name} volume is flat, so there is nothing to align");
        }
        Ok(())
    }
}
