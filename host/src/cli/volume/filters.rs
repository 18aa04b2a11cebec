//! `beadvox volume gaussian`, `lowpass` and `highpass`.

use std::f64::consts::TAU;

use beadvox::Device;
use beadvox::volume::{Border, Fft, Filter, GaussianBlur, Padding, Stack, Volume};
use clap::Args;

use super::files::{Files, Step, layers_like};
use crate::{Outcome, values};

pub fn gaussian(files: &Files, sigma: [f64; 3], device: &Device) -> Outcome {
    let input = files.open()?;
    let mut blur = GaussianBlur::new(device, input.for_box("--sigma", sigma, 0.0)?)?;
    files.step("gaussian", &input).run(device, |boxes: Stack<f32>, _| {
        let source = boxes.into_volume();
        let mut blurred = Volume::zeros(device, source.shape())?;
        blur.apply(&source, &mut blurred)?;
        Ok(blurred)
    })
}

#[derive(Args)]
pub struct PassOptions {
    #[command(flatten)]
    files: Files,
    /// Where the low pass reaches zero, in radians per unit of the spacing
    #[arg(long, required_unless_present = "wavelength", allow_hyphen_values = true)]
    cutoff: Option<f64>,
    /// The same as a wavelength, in the unit of the spacing
    #[arg(long, conflicts_with = "cutoff", value_parser = values::positive)]
    wavelength: Option<f64>,
    /// Mirror this many voxels on every side while filtering; without any the volume counts as periodic
    #[arg(long, value_name = "N", default_value_t = 0)]
    mirror: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Band {
    Low,
    High,
}

pub fn pass(options: &PassOptions, band: Band, device: &Device) -> Outcome {
    let input = options.files.open()?;
    // In an MRC file a wavelength is in ångström. Elsewhere it may well be meant in voxels.
    if options.wavelength.is_some() && input.file.is_mrc() {
        input.require_spacing("--wavelength")?;
    }
    input.warn_of_unknown_spacing("the filter");
    let cutoff =
        options.cutoff.or(options.wavelength.map(|wavelength| TAU / wavelength)).expect("clap requires one");
    let (name, filter) = match band {
        Band::Low => ("lowpass", Filter::low_pass(cutoff)),
        Band::High => ("highpass", Filter::high_pass(cutoff)),
    };
    let mut step = options.files.step(name, &input);
    step.keeps_level = band == Band::Low;
    apply(&step, &filter, options.mirror, device)
}

/// Filters each box, with `margin` mirrored voxels around it meanwhile.
fn apply(step: &Step, filter: &Filter, margin: usize, device: &Device) -> Outcome {
    step.run(device, |mut boxes: Stack<f32>, _| {
        let margins = [if boxes.shape()[0] > 1 { margin } else { 0 }, margin, margin];
        let padding = Padding::new(margins, margins, Border::Mirror);
        let shape = padding.padded_shape(boxes.shape())?;
        let (mut fft, mut filtered) =
            (Fft::batched(device, boxes.layers(), shape)?, layers_like(&boxes, shape)?);
        if margin == 0 {
            fft.filter(&boxes, filter, &mut filtered)?;
            return Ok(filtered.into_volume());
        }
        let mut padded = layers_like(&boxes, shape)?;
        padding.apply(&boxes, &mut padded)?;
        fft.filter(&padded, filter, &mut filtered)?;
        boxes.as_volume_mut().copy_from(&filtered.as_volume().cropped(&padding)?)?;
        Ok(boxes.into_volume())
    })
}
