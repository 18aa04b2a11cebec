//! `beadvox volume gaussian`, `median`, `lowpass`, `highpass` and `sharpen`.

use std::f64::consts::TAU;

use beadvox::Device;
use beadvox::volume::{Faces, Fft, Filter, GaussianBlur, MedianFilter, SPACING_TOLERANCE, Stack, Volume};
use clap::{ArgGroup, Args};

use super::files::{Files, Step, layers_like};
use super::input::Opened;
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
    let picks_voxels = !input.is_wider_than_f32();
    files.step("median", &input).run_in_f32(device, picks_voxels, &mut |boxes, _| {
        let mut medians = layers_like(&boxes, boxes.shape())?;
        filter.apply(&boxes, &mut medians)?;
        Ok(medians.into_volume())
    })
}

#[derive(Args, Clone, Copy)]
pub struct Margin {
    /// Mirror this many voxels on every side meanwhile; with 0 the volume is periodic [default: mirror where opposite faces differ]
    #[arg(long, value_name = "N")]
    mirror: Option<usize>,
}

impl Margin {
    pub fn faces(self) -> Faces {
        self.mirror.map_or(Faces::Auto, Faces::Mirrored)
    }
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
    #[command(flatten)]
    margin: Margin,
}

impl Surroundings {
    fn check(&self, resolution: f64, input: &Opened) -> Outcome {
        input.check_spacing_for_filter("--resolution")?;
        if !(self.edge >= 0.0 && self.edge.is_finite()) {
            fail!(usage: "--edge must be finite and not negative, not {}", self.edge);
        }
        let spacing = input.file.placement().assumed_spacing();
        let steps = (0..3).filter(|&axis| input.box_shape()[axis] > 1).map(|axis| spacing[axis]);
        let nyquist_limit = 2.0 * steps.reduce(f64::min).unwrap_or(spacing[2]);
        if resolution < nyquist_limit * (1.0 - SPACING_TOLERANCE) {
            warn(format_args!(
                "--resolution {resolution} is finer than the Nyquist limit of {}",
                nyquist_limit as f32
            ));
        }
        Ok(())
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
    /// A flat filter instead: the low pass keeps all that is coarser than this unchanged, and falls to zero over --edge. RELION's is at one half here. In the unit of the spacing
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
            self.surroundings.check(resolution, input)?;
            return Ok(match band {
                Band::Low => Filter::low_pass_at_resolution(resolution, self.surroundings.edge),
                Band::High => Filter::high_pass_at_resolution(resolution, self.surroundings.edge),
            });
        }
        let cutoff = match self.wavelength {
            Some(wavelength) => input.check_spacing_for_filter("--wavelength").map(|()| TAU / wavelength)?,
            None => {
                input.warn_of_unknown_spacing("the filter");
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
    apply(&step, &options.filter(band, &input)?, options.surroundings.margin, device)
}

#[derive(Args)]
pub struct SharpenOptions {
    #[command(flatten)]
    files: Files,
    /// B in the gain exp(-B k²/4), in the unit of the spacing squared. A negative one sharpens, up to the Nyquist frequency. `fsc` and `spectrum` estimate it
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
            options.surroundings.check(resolution, &input)?;
            Filter::b_factor_up_to_resolution(options.b_factor, resolution, options.surroundings.edge)
        }
        None => input.check_spacing_for_filter("--b-factor").map(|()| Filter::b_factor(options.b_factor))?,
    };
    if options.b_factor > 0.0 {
        note("A positive B factor blurs; a negative one sharpens.");
    }
    let mut step = options.files.step("sharpen", &input);
    step.keeps_level = false;
    apply(&step, &filter, options.surroundings.margin, device)
}

fn apply(step: &Step, filter: &Filter, margin: Margin, device: &Device) -> Outcome {
    step.run(device, |boxes: Stack<f32>, _| {
        let mut filtered = layers_like(&boxes, boxes.shape())?;
        Fft::batched(device, boxes.layers(), boxes.shape())?.with_faces(margin.faces()).filter(
            &boxes,
            filter,
            &mut filtered,
        )?;
        Ok(filtered.into_volume())
    })
}
