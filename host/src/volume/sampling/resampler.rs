//! Transforming volumes that are each sampled only once.

use std::fmt;

use beadvox_gpu::volume::sampling::texture::Bounds;

use super::texture::constant_around;
use crate::Result;
use crate::volume::engine::sampling::{Prefilter, Staging};
use crate::volume::{Access, Border, Interpolation, Texture, Transform, Volume, Writable};

/// Gives what [`Texture::resample`] gives, for sources that are each transformed only once. It keeps its scratch space
/// between calls.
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

impl Resampler {
    /// For sources of any shape, on any device.
    pub fn new(interpolation: Interpolation, border: Border) -> Self {
        Self { interpolation, border, prefilter: None, texture: None }
    }

    /// Fills `target`, of any shape, with the transformed source. It takes the spacing, divided by the transform's
    /// scale, and an origin that leaves the centre where it was.
    ///
    /// # Errors
    /// A transform that is singular or not finite is refused, and so are volumes on different devices.
    pub fn apply(
        &mut self,
        source: &Volume<f32, impl Access>,
        transform: &Transform,
        target: &mut Volume<f32, impl Writable>,
    ) -> Result<()> {
        source.voxels.check_device(target.stream())?;
        let pull = transform.pull(source.shape(), target.shape())?;
        let is_cubic = self.interpolation == Interpolation::Cubic;
        let can_stage =
            is_cubic || self.interpolation == Interpolation::Linear && Staging::reads(&source.voxels);
        let extension = self.border.extension();
        let staging = Staging::new(source.shape(), extension, is_cubic, pull, &target.voxels);
        let Some(staging) = staging.filter(|_| can_stage) else {
            return self.filled_texture(source)?.resample(transform, target);
        };

        self.texture = None;
        let lengths = source.shape().map(|length| length as f32);
        let bounds = Bounds { lengths, extension, constant: constant_around(source, self.border)? };
        let sampled = if is_cubic {
            let prefilter = match self.prefilter.take().filter(|kept| kept.takes(&source.voxels)) {
                Some(kept) => kept,
                None => Prefilter::new(source.stream(), source.shape())?,
            };
            self.prefilter.insert(prefilter).apply(source.voxels.source())?
        } else {
            source.voxels.source()
        };
        staging.resample(sampled, bounds, target.voxels.target())?;
        target.voxels.set_placement(transform.placed(
            source.voxels.placement,
            source.shape(),
            target.shape(),
        ));
        Ok(())
    }

    fn filled_texture(&mut self, source: &Volume<f32, impl Access>) -> Result<&Texture> {
        self.prefilter = None;
        let texture = match self.texture.take().filter(|kept| kept.takes(&source.voxels)) {
            Some(mut kept) => kept.update(source).map(|()| kept)?,
            None => Texture::new(source, self.interpolation, self.border)?,
        };
        Ok(self.texture.insert(texture))
    }
}

impl fmt::Debug for Resampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resampler({:?}, {:?})", self.interpolation, self.border)
    }
}
