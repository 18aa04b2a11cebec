//! The options that set up the tracker and its calibration.

use std::path::PathBuf;

use beadvox::io::TraceSettings;
use beadvox::tracking::{GpuPath, Method, Preset, Settings};
use clap::Args;

use crate::cli::{Outcome, values};

#[derive(Args)]
#[group(id = "tracker")]
#[command(next_help_heading = "Tracker")]
pub struct Options {
    /// default, or qtrk for qtrk's numbers with their biases
    #[arg(long)]
    preset: Option<Preset>,
    /// qi, com, xcor or gauss
    #[arg(long)]
    method: Option<Method>,
    /// The method's iterations; for the default QI their limit
    #[arg(long, value_name = "N")]
    iterations: Option<u32>,
    /// auto, fused or staged
    #[arg(long, value_name = "PATH")]
    gpu_path: Option<GpuPath>,
    #[command(flatten)]
    overrides: Overrides,
    /// Subtract this image. It has the size of the frame, or of a ROI with one image for all beads or for each
    #[arg(long, value_name = "FILE", conflicts_with = "offset")]
    dark: Option<PathBuf>,
    /// Add this image instead, as qtrk does
    #[arg(long, value_name = "FILE")]
    offset: Option<PathBuf>,
    /// Then multiply by this image
    #[arg(long, value_name = "FILE")]
    gain: Option<PathBuf>,
}

#[derive(Args)]
pub struct Overrides {
    /// Any setting of the tracker, such as blank_pixels=4; an unknown name lists them all. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::setting)]
    set: Vec<(String, String)>,
}

impl Overrides {
    pub fn apply(&self, settings: &mut Settings) -> beadvox::Result<()> {
        self.set.iter().try_for_each(|(name, value)| settings.set(name, value))
    }
}

impl Options {
    pub fn apply(&self, settings: &mut TraceSettings) -> Outcome {
        let mut tracker = settings.tracker.clone();
        tracker = self.preset.into_iter().fold(tracker, Settings::with_preset);
        tracker = self.method.into_iter().fold(tracker, Settings::with_method);
        tracker = self.iterations.into_iter().fold(tracker, Settings::with_iterations);
        settings.tracker = self.gpu_path.into_iter().fold(tracker, Settings::with_gpu_path);
        if self.dark.is_some() || self.offset.is_some() {
            (settings.dark, settings.offset) = (self.dark.clone(), self.offset.clone());
        }
        settings.gain = self.gain.clone().or(settings.gain.take());
        // A file that is named here need not be the stored one.
        for (name, _) in [("dark", &self.dark), ("offset", &self.offset), ("gain", &self.gain)]
            .iter()
            .filter(|(_, path)| path.is_some())
        {
            settings.checksums.remove(*name);
        }
        Ok(self.overrides.apply(&mut settings.tracker)?)
    }
}
