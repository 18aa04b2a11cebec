//! The options that set up the tracker and its calibration.

use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::{TraceSettings, VolumeFile};
use beadvox::tracking::{Calibration, GpuPath, Method, Preset, Settings};
use clap::Args;

use crate::console::fail;
use crate::{Outcome, values};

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
        Ok(self.overrides.apply(&mut settings.tracker)?)
    }
}

/// The calibration from the images that `settings` name, if any.
pub fn calibration(settings: &TraceSettings) -> Outcome<Option<Calibration>> {
    if settings.dark.is_some() && settings.offset.is_some() {
        fail!("the settings name both a dark image and an offset; keep one");
    }
    let read = |path: &PathBuf| VolumeFile::open(path)?.read::<f32>(&Device::cpu());
    let offsets = settings.dark.as_ref().or(settings.offset.as_ref()).map(read).transpose()?;
    let gains = settings.gain.as_ref().map(read).transpose()?;
    let Some(shape @ [images, height, width]) =
        offsets.as_ref().or(gains.as_ref()).map(|images| images.shape())
    else {
        return Ok(None);
    };
    if let Some(other) = gains.as_ref().map(|gains| gains.shape()).filter(|&other| other != shape) {
        fail!("the gain has the shape {other:?}, but the dark or offset image has {shape:?}");
    }
    if images > 1 && settings.rois.is_empty() {
        fail!("the calibration has {images} images, but without ROIs there is one bead; give one image");
    }
    let roi_size = [settings.tracker.roi_width(), settings.tracker.roi_height()];
    if settings.follow && !settings.rois.is_empty() && [width, height] == roi_size {
        fail!(
            "images of a ROI's size cannot correct ROIs that follow their beads; give images of the whole frame"
        );
    }
    let [offsets, gains] =
        [&offsets, &gains].map(|images| images.as_ref().and_then(|images| images.as_slice()));
    let sign = if settings.dark.is_some() { -1.0 } else { 1.0 };
    Ok(Some(Calibration::new(width, height, offsets, gains)?.scaled(sign, 1.0)))
}
