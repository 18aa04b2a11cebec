//! The separable Gaussian.

use std::fmt;

use crate::error::ensure;
use crate::volume::engine::neighbourhood::Convolution;
use crate::volume::{Access, Volume, Writable};
use crate::{Result, Stream};

/// A Gaussian blur in space, with the edge voxel repeated outside the volume. It keeps its weights and scratch
/// space between calls.
///
/// ```
/// use beadvox::volume::{GaussianBlur, Volume};
///
/// let device = beadvox::Device::cpu();
/// let (mut spot, mut blurred) = (Volume::zeros(&device, [15; 3])?, Volume::zeros(&device, [15; 3])?);
/// spot.view_box_mut([7; 3], [1; 3])?.fill(1.0)?;
/// GaussianBlur::new(&device, [1.0, 2.0, 2.0])?.apply(&spot, &mut blurred)?;
/// assert!((blurred.statistics()?.sum - 1.0).abs() < 1e-6);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct GaussianBlur {
    stream: Stream,
    sigma_voxels: [f64; 3],
    convolution: Convolution,
}

impl GaussianBlur {
    /// The most voxels to either side that a blur takes in.
    pub const MAX_RADIUS: usize = 4096;

    /// A blur that reaches ⌈3σ⌉ voxels, and at least 2, to either side. A σ of zero leaves its axis alone.
    ///
    /// For a σ in physical units, divide it by each spacing.
    pub fn new(on: impl Into<Stream>, sigma_voxels: [f64; 3]) -> Result<Self> {
        Self::with_radius(on, sigma_voxels, sigma_voxels.map(|sigma| ((3.0 * sigma).ceil() as usize).max(2)))
    }

    /// A blur that reaches `radius` voxels to either side. The weights are scaled to sum to 1.
    pub fn with_radius(on: impl Into<Stream>, sigma_voxels: [f64; 3], radius: [usize; 3]) -> Result<Self> {
        let (stream, most) = (on.into(), Self::MAX_RADIUS);
        let valid = sigma_voxels.iter().all(|sigma| sigma.is_finite() && *sigma >= 0.0);
        ensure!(valid, InvalidSetting, "σ must be finite and not negative, but is {sigma_voxels:?}");
        ensure!(
            radius.iter().all(|&radius| radius <= most),
            LimitExceeded,
            "a blur of radius {radius:?} exceeds {most} voxels"
        );
        let convolution =
            Convolution::new(&stream, std::array::from_fn(|axis| weights(sigma_voxels[axis], radius[axis])))?;
        Ok(Self { stream, sigma_voxels, convolution })
    }

    /// Blurs `source` into `target`, which has its shape and takes its spacing and origin.
    pub fn apply(
        &mut self,
        source: &Volume<f32, impl Access>,
        target: &mut Volume<f32, impl Writable>,
    ) -> Result<()> {
        if self.sigma_voxels[0] > 0.0 {
            source.voxels.check_may_mix_slices("a blur along z")?;
        }
        self.convolution.apply(source.voxels.source(), target.voxels.target().on(&self.stream)?)?;
        target.voxels.set_placement(source.voxels.placement);
        Ok(())
    }
}

/// Without those too small for an `f32`.
fn weights(sigma: f64, radius: usize) -> Vec<f32> {
    let weight =
        |offset: isize| if offset == 0 { 1.0 } else { (-0.5 * (offset as f64 / sigma).powi(2)).exp() };
    let unscaled = (-(radius as isize)..=radius as isize).map(weight);
    let total: f64 = unscaled.clone().sum();
    unscaled.map(|weight| (weight / total) as f32).filter(|weight| weight.is_normal()).collect()
}

impl fmt::Debug for GaussianBlur {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GaussianBlur(σ {:?}, on {})", self.sigma_voxels, self.stream.device())
    }
}
