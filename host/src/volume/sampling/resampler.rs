//! Transforming volumes that are each sampled only once.

use std::array::from_fn;
use std::fmt;

use beadvox_gpu::volume::sampling::resample::Pull;

use super::texture::{check_can_interpolate, constant_around, in_voxels_of};
use super::transform::Rearrangement;
use crate::Result;
use crate::error::ensure;
use crate::volume::engine::remap::roll;
use crate::volume::engine::sampling::{Prefilter, Staging};
use crate::volume::{
    Access, Border, Centre, Interpolation, Placement, Texture, Transform, Volume, VolumeView, Writable,
};

/// Transforms volumes, or brings them onto another grid. It keeps its scratch space between calls. To sample one source
/// again and again, make a [`Texture`].
///
/// On a GPU, linear and cubic interpolation read the source where it lies, which saves filling a texture. It takes
/// one all the same for a mirrored border, a transform that shrinks the volume by much, or rows that do not start and
/// end on 16 bytes, as those of a view may not.
///
/// ```
/// use beadvox::volume::{Border, Interpolation, Resampler, Transform, Volume};
///
/// let row = Volume::from_vec([1, 1, 3], vec![2f32, 4.0, 8.0])?;
/// let mut shifted = Volume::zeros(row.device(), row.shape())?;
/// let mut resampler = Resampler::new(Interpolation::Linear, Border::Edge);
/// resampler.apply(&row, &Transform::identity().shifted([0.0, 0.0, 0.5]), &mut shifted)?;
/// assert_eq!(shifted.to_vec()?, [2.0, 3.0, 6.0]);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct Resampler {
    interpolation: Interpolation,
    border: Border,
    prefilter: Option<Prefilter>,
    texture: Option<Texture>,
}

impl Default for Resampler {
    /// Linear, with the volume's background around it.
    fn default() -> Self {
        Self::new(Interpolation::default(), Border::default())
    }
}

impl Resampler {
    /// For sources of any shape, on any device.
    pub fn new(interpolation: Interpolation, border: Border) -> Self {
        Self { interpolation, border, prefilter: None, texture: None }
    }

    /// Fills `target`, of any shape, with the transformed source. It takes the spacing, divided by the transform's
    /// scale, and an origin that leaves the centre where it was.
    ///
    /// Mirrors and quarter turns lose no voxel, if they are about no centre of yours and the target has the source's
    /// shape, turned. The spacing then turns too. A cube turns about its voxel n/2, so a particle stays centred, and the plane that
    /// leaves it comes back on the other side. Any other box turns about its middle, as in `numpy.flip`.
    ///
    /// # Errors
    /// A transform that is singular or not finite is refused, and so are volumes on different devices.
    pub fn apply(
        &mut self,
        source: &Volume<f32, impl Access>,
        transform: &Transform,
        target: &mut Volume<f32, impl Writable>,
    ) -> Result<()> {
        let (placement, shape) = (source.placement(), source.shape());
        let in_voxels = in_voxels_of(transform, placement, shape)?;
        if let Some(rearrangement) =
            transform.rearrangement(shape, placement.assumed_spacing(), target.shape())
        {
            return self.rearrange(source, &rearrangement, target);
        }
        self.sample(source, &in_voxels, self.border, target)?;
        target.set_placement(in_voxels.placed(placement, shape, target.shape()));
        Ok(())
    }

    /// Fills `target` with what the source holds at the places of its voxels. Both keep their placements, which may differ in
    /// spacing, origin, unit and orientation. Nothing is averaged, so filter a source first if the target is much coarser.
    ///
    /// # Errors
    /// If the spacing of only one is known, or the two do not overlap.
    pub fn onto(
        &mut self,
        source: &Volume<f32, impl Access>,
        target: &mut Volume<f32, impl Writable>,
    ) -> Result<()> {
        let (from, to) = (source.placement(), target.placement());
        ensure!(
            (0..3).all(|axis| from.is_spacing_known[axis] == to.is_spacing_known[axis]
                || target.shape()[axis] == 1
                || from.is_stack && axis == 0),
            InvalidInput,
            "the spacing of only one of the two grids is known"
        );
        let transform = between(&source.view(), to, target.shape())?;
        let pull = transform.pull(source.shape(), target.shape())?;
        ensure!(
            overlaps(&pull, source.shape(), target.shape()),
            Mismatch,
            "the grids do not overlap: the source has {from}, and the target {to}"
        );
        self.sample(source, &transform, self.border, target)?;
        target.set_placement(to);
        Ok(())
    }

    /// Fills `target` with the source's extent in another number of voxels, on the grid that a
    /// [`FourierResizer`](crate::volume::FourierResizer) gives. It needs no border.
    pub fn resize(
        &mut self,
        source: &Volume<f32, impl Access>,
        target: &mut Volume<f32, impl Writable>,
    ) -> Result<()> {
        let (shape, new_shape) = (source.shape(), target.shape());
        let matrix = from_fn(|row| {
            from_fn(|column| f64::from(row == column) * new_shape[row] as f64 / shape[row] as f64)
        });
        let transform = in_voxels_of(&Transform::linear(matrix), source.placement(), shape)?;
        self.sample(source, &transform, Border::Edge, target)?;
        target.set_placement(source.placement().resized(shape, new_shape));
        Ok(())
    }

    fn rearrange(
        &mut self,
        source: &Volume<f32, impl Access>,
        &Rearrangement { transform, wrapped, spacing_axes }: &Rearrangement,
        target: &mut Volume<f32, impl Writable>,
    ) -> Result<()> {
        let about_middle = transform.about(Centre::Middle);
        if wrapped.contains(&true) {
            let mut turned = Volume::zeros(target.stream(), target.shape())?;
            self.sample(source, &about_middle, Border::Edge, &mut turned)?;
            roll(turned.voxels.source(), target.voxels.target(), wrapped.map(|wraps| -isize::from(wraps)))?;
        } else {
            self.sample(source, &about_middle, Border::Edge, target)?;
        }
        // The centre stays where it was.
        let (placement, from, to) = (
            source.placement(),
            transform.centre().of(source.shape()),
            transform.centre().of(target.shape()),
        );
        let turned = Placement {
            spacing: spacing_axes.map(|axis| placement.spacing[axis]),
            is_spacing_known: spacing_axes.map(|axis| placement.is_spacing_known[axis]),
            ..placement
        };
        let origin = from_fn(|axis| {
            placement.origin[axis] + (from[axis] * placement.spacing[axis] - to[axis] * turned.spacing[axis])
        });
        target.set_placement(Placement { origin, ..turned });
        Ok(())
    }

    /// The transform is in voxels. The target's placement is left to the caller.
    fn sample(
        &mut self,
        source: &Volume<f32, impl Access>,
        transform: &Transform,
        border: Border,
        target: &mut Volume<f32, impl Writable>,
    ) -> Result<()> {
        source.voxels.check_device(target.stream())?;
        let pull = transform.pull(source.shape(), target.shape())?;
        // From voxels onto voxels, linear interpolation is exact, and spreads no NaN.
        let keeps_grid =
            pull.matrix.iter().chain([&pull.source_anchor]).flatten().all(|entry| entry.fract() == 0.0);
        let interpolation = if keeps_grid && self.interpolation == Interpolation::Cubic {
            Interpolation::Linear
        } else {
            self.interpolation
        };
        let is_cubic = interpolation == Interpolation::Cubic;
        let can_stage = is_cubic || interpolation == Interpolation::Linear && Staging::reads(&source.voxels);
        let staging = Staging::new(source.shape(), border.extension(), is_cubic, pull, &target.voxels);
        let Some(staging) = staging.filter(|_| can_stage) else {
            self.prefilter = None;
            let texture =
                match self.texture.take().filter(|kept| kept.takes(&source.voxels, interpolation, border)) {
                    Some(mut kept) => kept.update(source).map(|()| kept)?,
                    None => Texture::new(source, interpolation, border)?,
                };
            return self.texture.insert(texture).resample(transform, target);
        };

        self.texture = None;
        check_can_interpolate(source, interpolation)?;
        let bounds = border.bounds(source.shape(), constant_around(source, border)?);
        let sampled = if is_cubic {
            let prefilter = match self.prefilter.take().filter(|kept| kept.takes(&source.voxels)) {
                Some(kept) => kept,
                None => Prefilter::new(source.stream(), source.shape())?,
            };
            self.prefilter.insert(prefilter).apply(source.voxels.source())?
        } else {
            source.voxels.source()
        };
        staging.resample(sampled, bounds, target.voxels.target())
    }
}

/// What takes the voxels of a source to their places in a grid, in voxels.
fn between(source: &VolumeView<f32>, grid: Placement, shape: [usize; 3]) -> Result<Transform> {
    let (mut matrix, mut offset) = source.placement().indices_in(&grid);
    if source.placement().is_stack || source.shape()[0] == 1 && shape[0] == 1 {
        // Images have no place along z.
        (matrix[0], matrix[1][0], matrix[2][0], offset[0]) = ([1.0, 0.0, 0.0], 0.0, 0.0, 0.0);
    }
    // The rounding of a header must not blur a grid that is only cropped or flipped.
    let snapped = |number: f64, tolerance: f64| {
        if (number - number.round()).abs() < tolerance { number.round() } else { number }
    };
    let matrix = matrix.map(|row| row.map(|entry| snapped(entry, 1e-6)));
    let transform = Transform::linear(matrix)
        .in_voxels()
        .about(Centre::At([0.0; 3]))
        .shifted(offset.map(|voxels| snapped(voxels, 1e-3)));
    in_voxels_of(&transform, source.placement(), source.shape())
}

/// Whether the box around the places of a target's voxels reaches the source.
fn overlaps(pull: &Pull, source_shape: [usize; 3], target_shape: [usize; 3]) -> bool {
    let corner = |number: usize| {
        pull.position(from_fn(|axis| (number >> axis & 1) as u32 * (target_shape[axis] as u32 - 1)))
    };
    (0..3).all(|axis| {
        let places = || (0..8).map(|number| corner(number)[axis]);
        places().any(|place| place >= -0.5) && places().any(|place| place < source_shape[axis] as f32 - 0.5)
    })
}

impl fmt::Debug for Resampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resampler({:?}, {:?})", self.interpolation, self.border)
    }
}
