//! The two volumes at one resolution.

use std::array::from_fn;

use super::MIN_LENGTH;
use super::pose::Pose;
use crate::Result;
use crate::volume::engine::fourier::fast_length;
use crate::volume::{
    Border, FourierResizer, GaussianBlur, Interpolation, Statistics, Texture, Transform, Volume, VolumeView,
};

/// Copies of both volumes that are resized, blurred by a voxel, and scaled to a background of 0 and a deviation of 1.
pub struct Level {
    pub moving: Texture,
    pub fixed: Volume<f32>,
    fixed_statistics: Statistics,
}

/// The axes on which a shape has more than one voxel.
fn axes_of(shape: [usize; 3]) -> impl Iterator<Item = usize> {
    (0..3).filter(move |&axis| shape[axis] > 1)
}

/// The length of a volume's longest axis, in the unit of its spacing.
fn extent_of(volume: &VolumeView<f32>) -> f64 {
    axes_of(volume.shape())
        .map(|axis| volume.shape()[axis] as f64 * volume.spacing()[axis])
        .fold(0.0, f64::max)
}

/// A shape with `side` voxels along the longest axis, which are as near to cubes as the volume's own allow.
pub fn shape_with_side(volume: &VolumeView<f32>, side: usize) -> [usize; 3] {
    let (shape, step) = (volume.shape(), extent_of(volume) / side as f64);
    from_fn(|axis| {
        let length = ((shape[axis] as f64 * volume.spacing()[axis] / step).round() as usize).min(shape[axis]);
        fast_length(length.max(MIN_LENGTH)).min(shape[axis])
    })
}

impl Level {
    pub fn new(moving: &VolumeView<f32>, fixed: &VolumeView<f32>, shape: [usize; 3]) -> Result<Self> {
        let (stream, full_shape) = (fixed.stream(), fixed.shape());
        let mut resizer = (shape != full_shape)
            .then(|| FourierResizer::new(stream.clone(), 1, full_shape, shape))
            .transpose()?;
        let mut blur = GaussianBlur::new(stream.clone(), [1.0; 3])?;
        let mut prepare = |volume: &VolumeView<f32>| -> Result<Volume<f32>> {
            let mut resized = Volume::zeros(stream.clone(), shape)?;
            match &mut resizer {
                Some(resizer) => resizer.apply(volume, &mut resized)?,
                None => resized.copy_from(volume)?,
            }
            let mut blurred = Volume::zeros(stream.clone(), shape)?;
            blur.apply(&resized, &mut blurred)?;
            blurred.normalize_by_edge_mean()?;
            Ok(blurred)
        };
        let moving = Texture::new(&prepare(moving)?, Interpolation::Linear, Border::Constant(0.0))?;
        let fixed = prepare(fixed)?;
        Ok(Self { moving, fixed_statistics: fixed.statistics()?, fixed })
    }

    pub fn is_image(&self) -> bool {
        self.fixed.shape()[0] == 1
    }

    pub fn extent(&self) -> f64 {
        extent_of(&self.fixed.view())
    }

    pub fn zeros(&self) -> Result<Volume<f32>> {
        Volume::zeros(self.fixed.stream(), self.fixed.shape())
    }

    pub fn transform(&self, pose: &Pose) -> Transform {
        pose.transform(self.fixed.spacing())
    }

    /// Pearson's correlation with the fixed volume, of one that has these statistics and this dot product with it.
    /// It is 0 if either is flat.
    pub fn correlation(&self, dot_product: f64, moved: &Statistics) -> f64 {
        let covariance =
            dot_product / self.fixed.voxel_count() as f64 - moved.mean * self.fixed_statistics.mean;
        let deviations = moved.deviation * self.fixed_statistics.deviation;
        if deviations > 0.0 { covariance / deviations } else { 0.0 }
    }
}
