//! How the commands that move a volume read it between and beyond its voxels.

use beadvox::Device;
use beadvox::io::SampleType;
use beadvox::volume::{Border, Interpolation, Resampler};
use clap::Args;

use super::boxes::{border, check_border};
use super::input::Opened;
use crate::cli::Outcome;
use crate::cli::console::note;

#[derive(Args, Clone, Copy)]
pub struct Sampling {
    /// What lies outside the volume: background (the median of its faces), a number, edge-mean, edge or mirror
    #[arg(long, default_value = "background", value_parser = border, allow_hyphen_values = true)]
    border: Border,
    /// Take the nearest voxel [default for labels]
    #[arg(long, group = "interpolation")]
    nearest: bool,
    /// Interpolate linearly
    #[arg(long, group = "interpolation")]
    linear: bool,
    /// Interpolate by a cubic B-spline, which blurs far less
    #[arg(long, group = "interpolation")]
    cubic: bool,
}

impl Sampling {
    pub fn border(&self) -> Outcome<Border> {
        check_border(self.border, SampleType::F32).map(|()| self.border)
    }

    pub fn asked(&self) -> Option<Interpolation> {
        let all = [
            (self.nearest, Interpolation::Nearest),
            (self.linear, Interpolation::Linear),
            (self.cubic, Interpolation::Cubic),
        ];
        all.into_iter().find_map(|(is_asked, interpolation)| is_asked.then_some(interpolation))
    }

    /// The interpolation that was asked for, or that the input needs.
    pub fn needed(&self, input: &Opened, device: &Device) -> Outcome<Option<Interpolation>> {
        if self.asked().is_some() || !input.holds_labels(device)? {
            return Ok(self.asked());
        }
        note("The voxels look like labels, so the nearest is taken; --linear blends them.");
        Ok(Some(Interpolation::Nearest))
    }

    /// Also whether all that it gives are voxels of the source.
    pub fn resampler(&self, interpolation: Option<Interpolation>) -> Outcome<(Resampler, bool)> {
        let picks_voxels = interpolation == Some(Interpolation::Nearest)
            && !matches!(self.border, Border::Constant(_) | Border::EdgeMean);
        Ok((Resampler::new(interpolation.unwrap_or_default(), self.border()?), picks_voxels))
    }
}
