//! How the commands that turn a volume read it between and beyond its voxels.

use beadvox::io::SampleType;
use beadvox::volume::{Border, Interpolation, Resampler, Texture, Transform, VolumeView};
use clap::Args;

use super::boxes::{border, check_border};
use crate::cli::Outcome;
use crate::cli::console::fail;

#[derive(Args, Clone, Copy)]
pub struct Sampling {
    /// What lies outside the volume: a number, edge-mean, edge or mirror
    #[arg(long, default_value = "0", value_parser = border, allow_hyphen_values = true)]
    border: Border,
    /// Take the nearest voxel instead of interpolating linearly
    #[arg(long)]
    nearest: bool,
    /// Interpolate by a cubic B-spline, which blurs far less
    #[arg(long, conflicts_with = "nearest")]
    cubic: bool,
}

impl Sampling {
    /// Without the spline if `transform` takes voxels onto voxels, so that a quarter turn stays exact.
    pub fn suited_to(
        self,
        transform: &Transform,
        source_shape: [usize; 3],
        target_shape: [usize; 3],
    ) -> Self {
        Self { cubic: self.cubic && !transform.keeps_the_grid(source_shape, target_shape), ..self }
    }

    fn interpolation(&self) -> Interpolation {
        if self.cubic {
            Interpolation::Cubic
        } else if self.nearest {
            Interpolation::Nearest
        } else {
            Interpolation::Linear
        }
    }

    /// Its sources must pass [`check_voxels`](Self::check_voxels).
    pub fn resampler(&self) -> Outcome<Resampler> {
        check_border(self.border, SampleType::F32)?;
        Ok(Resampler::new(self.interpolation(), self.border))
    }

    pub fn texture(&self, source: &VolumeView<f32>) -> Outcome<Texture> {
        check_border(self.border, SampleType::F32)?;
        self.check_voxels(source)?;
        Ok(Texture::new(source, self.interpolation(), self.border)?)
    }

    pub fn check_voxels(&self, source: &VolumeView<f32>) -> Outcome {
        if self.cubic && !source.statistics()?.sum.is_finite() {
            fail!(
                "the volume holds NaN or infinite voxels, which --cubic would spread; interpolate linearly"
            );
        }
        Ok(())
    }
}
