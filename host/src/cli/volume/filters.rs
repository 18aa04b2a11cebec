//! `beadvox volume gaussian`, `median`, `lowpass`, `highpass` and `sharpen`.

use std::f64::consts::TAU;

use beadvox::Device;
use beadvox::io::SampleType;
use beadvox::volume::{Border, Fft, Filter, GaussianBlur, MedianFilter, Padding, Stack, Volume};
use clap::{ArgGroup, Args};

use super::companion::SPACING_TOLERANCE;
use super::files::{Files, Step, layers_like};
use super::input::{Opened, with_voxel_type};
use crate::cli::console::{fail, note, warn};
use crate::cli::{Outcome, values};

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

pub fn median(files: &Files, radius: [usize; 3], device: &Device) -> Outcome {
    let input = files.open()?;
    // An image has no z, and a radius along it should not count toward the limit.
    let [along_z, along_y, along_x] = input.for_box("--radius", radius, 0)?;
    let radius = [if input.box_shape()[0] == 1 { 0 } else { along_z }, along_y, along_x];
    let mut filter = MedianFilter::new(device, radius)?;
    // A median is one of the voxels, so an integer type that passes through `f32` unharmed is kept.
    let written_type = if input.is_wider_than_f32() { SampleType::F32 } else { input.file.sample_type() };
    with_voxel_type!(real written_type, T => files.step("median", &input).run(device, |boxes: Stack<f32>, _| {
        let mut medians = layers_like(&boxes, boxes.shape())?;
        filter.apply(&boxes, &mut medians)?;
        drop(boxes);
        Ok(medians.as_volume().convert::<T>()?)
    }))
}

/// What the Fourier filters share.
#[derive(Args)]
struct Surroundings {
    /// The width of the soft edge beyond --resolution, in Fourier voxels
    #[arg(
        long,
        value_name = "WIDTH",
        default_value_t = 3.0,
        requires = "resolution",
        allow_hyphen_values = true
    )]
    edge: f64,
    /// Mirror this many voxels on every side while filtering; without any the volume counts as periodic
    #[arg(long, value_name = "N", default_value_t = 0)]
    mirror: usize,
}

impl Surroundings {
    /// Where the soft edge starts and how wide it is, in radians per unit of the spacing.
    fn limit(&self, resolution: f64, input: &Opened) -> Outcome<[f64; 2]> {
        input.check_spacing_for_filter("--resolution")?;
        if !(self.edge >= 0.0 && self.edge.is_finite()) {
            fail!(usage: "--edge must be finite and not negative, not {}", self.edge);
        }
        let (shape, spacing) = (input.box_shape(), input.file.spacing());
        let least = |length: &dyn Fn(usize) -> f64| {
            (0..3).filter(|&axis| shape[axis] > 1).map(length).reduce(f64::min).unwrap_or(length(2))
        };
        let nyquist_limit = 2.0 * least(&|axis| spacing[axis]);
        if resolution < nyquist_limit * (1.0 - SPACING_TOLERANCE) {
            warn(format_args!(
                "--resolution {resolution} is finer than the Nyquist limit of {}",
                nyquist_limit as f32
            ));
        }
        Ok([TAU / resolution, self.edge * TAU / least(&|axis| shape[axis] as f64 * spacing[axis])])
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("limit").required(true)))]
pub struct PassOptions {
    #[command(flatten)]
    files: Files,
    /// The cos² filter: the low pass falls from the lowest frequency on, has one half at half of this, and is zero from here. In radians per unit of the spacing
    #[arg(long, group = "limit", conflicts_with = "edge", allow_hyphen_values = true)]
    cutoff: Option<f64>,
    /// The same as a wavelength, in the unit of the spacing
    #[arg(long, group = "limit", conflicts_with = "edge", value_parser = values::positive)]
    wavelength: Option<f64>,
    /// The flat filter of cryo-EM instead: the low pass keeps all that is coarser than this unchanged, and falls to zero over --edge. In the unit of the spacing
    #[arg(long, group = "limit", value_parser = values::positive)]
    resolution: Option<f64>,
    #[command(flatten)]
    surroundings: Surroundings,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Band {
    Low,
    High,
}

impl PassOptions {
    fn filter(&self, band: Band, input: &Opened) -> Outcome<Filter> {
        if let Some(resolution) = self.resolution {
            let [cutoff, width] = self.surroundings.limit(resolution, input)?;
            return Ok(match band {
                Band::Low => Filter::flat_low_pass(cutoff, width),
                Band::High => Filter::flat_high_pass(cutoff, width),
            });
        }
        let cutoff = match self.wavelength {
            Some(wavelength) => input.check_spacing_for_filter("--wavelength").map(|()| TAU / wavelength)?,
            None => {
                input.warn_of_unknown_spacing("the filter", input.file.spacing());
                self.cutoff.expect("clap requires one")
            }
        };
        Ok(match band {
            Band::Low => Filter::low_pass(cutoff),
            Band::High => Filter::high_pass(cutoff),
        })
    }
}

pub fn pass(options: &PassOptions, band: Band, device: &Device) -> Outcome {
    let input = options.files.open()?;
    let mut step = options.files.step(if band == Band::Low { "lowpass" } else { "highpass" }, &input);
    step.keeps_level = band == Band::Low;
    apply(&step, &options.filter(band, &input)?, options.surroundings.mirror, device)
}

#[derive(Args)]
pub struct SharpenOptions {
    #[command(flatten)]
    files: Files,
    /// B in the gain exp(-B k²/4), in the unit of the spacing squared. A negative one sharpens
    #[arg(long, value_name = "B", allow_hyphen_values = true)]
    b_factor: f64,
    /// Remove what is finer than this, as lowpass does. In the unit of the spacing
    #[arg(long, value_parser = values::positive)]
    resolution: Option<f64>,
    #[command(flatten)]
    surroundings: Surroundings,
}

pub fn sharpen(options: &SharpenOptions, device: &Device) -> Outcome {
    let input = options.files.open()?;
    let filter = match options.resolution {
        Some(resolution) => {
            let [cutoff, width] = options.surroundings.limit(resolution, &input)?;
            Filter::b_factor_up_to(options.b_factor, cutoff, width)
        }
        None => input.check_spacing_for_filter("--b-factor").map(|()| Filter::b_factor(options.b_factor))?,
    };
    if options.b_factor > 0.0 {
        note("A positive B factor blurs; a negative one sharpens.");
    }
    let mut step = options.files.step("sharpen", &input);
    step.keeps_level = false;
    apply(&step, &filter, options.surroundings.mirror, device)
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
