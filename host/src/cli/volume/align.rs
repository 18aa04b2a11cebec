//! `beadvox volume align`.

use std::fmt;
use std::path::PathBuf;

use beadvox::Device;
use beadvox::volume::{Aligner, Alignment, Stack, Transform};
use clap::Args;

use super::companion::Companion;
use super::files::{Output, box_by_box};
use super::input::{Opened, Reading};
use super::sampling::Sampling;
use crate::cli::Outcome;
use crate::cli::console::{listed, note, progress_bar, say, warn};

/// Unrelated noise reaches about 0.2 in its best pose, if it has at least 32³ voxels.
const LEAST_CORRELATION: f64 = 0.3;
const PROGRESS_STEPS: f64 = 1000.0;

#[derive(Args)]
pub struct Options {
    /// The volume to turn and shift
    #[arg(value_name = "MOVING")]
    moving: PathBuf,
    /// The volume to match, of the same shape and spacing. For a stack it may be one image
    #[arg(value_name = "FIXED")]
    fixed: PathBuf,
    #[command(flatten)]
    output: Output,
    /// The step of the first search over rotations. Half the step takes eight times as long
    #[arg(long, value_name = "DEGREES", default_value_t = 15.0)]
    step: f64,
    /// How many of its best rotations are refined. An object that is nearly symmetric needs more
    #[arg(long, value_name = "N", default_value_t = 32)]
    candidates: usize,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    reading: Reading,
}

/// An alignment as the options of `transform`. It is rounded as they are printed, so that they give the same voxels.
struct Motion {
    euler_degrees: [f64; 3],
    shift: [f64; 3],
    /// With voxels that are not cubes, the motion is in physical space.
    physical_spacing: Option<[f64; 3]>,
}

impl Motion {
    fn of(alignment: &Alignment, moving: &Opened) -> Self {
        let rounded = |number: f64| (number * 1e4).round() / 1e4 + 0.0;
        let physical_spacing = moving.has_unequal_spacing().then(|| moving.file.spacing());
        let shift_voxels = alignment.shift_voxels().map(rounded);
        let shift = physical_spacing.map_or(shift_voxels, |spacing| {
            std::array::from_fn(|axis| {
                let seven_digits = format!("{:.6e}", shift_voxels[axis] * spacing[axis]);
                seven_digits.parse().expect("a printed number parses")
            })
        });
        Self { euler_degrees: alignment.euler_degrees().map(rounded), shift, physical_spacing }
    }

    fn transform(&self) -> Transform {
        let [azimuth, altitude, phi] = self.euler_degrees;
        let transform = Transform::euler(azimuth, altitude, phi).shifted(self.shift);
        self.physical_spacing.map_or(transform, |spacing| transform.in_physical_units(spacing))
    }
}

impl fmt::Display for Motion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [euler, shift] = [self.euler_degrees, self.shift].map(|[a, b, c]| format!("{a},{b},{c}"));
        let physical = if self.physical_spacing.is_some() { " --physical" } else { "" };
        write!(f, "--euler {euler} --shift {shift}{physical}")
    }
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    options.output.check(&[&options.moving, &options.fixed], None)?;
    let moving = options.reading.open(&options.moving)?;
    let fixed = Companion::open(&options.fixed, &options.reading, &moving)?;
    let aligner = Aligner::new().with_step_degrees(options.step).with_candidates(options.candidates);
    let mut step = options.output.step("align", &moving);
    step.moves_contents = !moving.is_stack();
    // The result lies where the fixed volume does, so it takes that header, unless only the other has a spacing.
    let takes_fixed_header =
        !moving.is_stack() && (fixed.input.is_spacing_known() || !moving.is_spacing_known());
    if takes_fixed_header {
        step.header = &fixed.input;
    }
    let mut resampler = options.sampling.resampler()?;
    let mut found = Vec::new();
    step.run(device, |mut boxes: Stack<f32>, numbers| {
        let mut references = fixed.read(numbers.clone(), device)?;
        boxes.set_spacing(moving.spacing_or_cubes())?;
        references.set_spacing(moving.spacing_or_cubes())?;
        let mut aligned = box_by_box(&boxes, boxes.shape(), |index, source, result| {
            let reference = references.layer(index)?;
            let alignment = if moving.is_stack() {
                aligner
                    .align(&source, &reference)
                    .map_err(|error| format!("image {}: {error}", numbers.start + index))?
            } else {
                let bar = progress_bar("Aligning", PROGRESS_STEPS as u64);
                aligner.align_with_progress(&source, &reference, |share| {
                    bar.set_position((share * PROGRESS_STEPS) as u64)
                })?
            };
            let motion = Motion::of(&alignment, &moving);
            resampler.apply(&source, &motion.transform(), result)?;
            found.push((motion, alignment.correlation()));
            Ok(())
        })?;
        aligned.set_spacing(step.header.file.spacing())?;
        aligned.set_origin(step.header.file.origin())?;
        Ok(aligned)
    })?;
    report(&found, moving.is_stack())
}

/// Prints a line of options for each box, and says which are not to be trusted.
fn report(found: &[(Motion, f64)], is_stack: bool) -> Outcome {
    found.iter().try_for_each(|(motion, _)| say!("{motion}"))?;
    let poor: Vec<_> = (0..found.len()).filter(|&index| found[index].1 < LEAST_CORRELATION).collect();
    if !is_stack {
        note(format_args!("The correlation is {:.3}.", found[0].1));
    }
    if is_stack && !poor.is_empty() {
        warn(format_args!(
            "these images correlate by less than {LEAST_CORRELATION} in any pose: {}",
            listed(poor)
        ));
    } else if !poor.is_empty() {
        warn(
            "no pose makes the two alike, so this one may be chance; they need the same contrast and the same hand",
        );
    }
    Ok(())
}
