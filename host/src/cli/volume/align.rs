//! `beadvox volume align`.

use std::path::PathBuf;

use beadvox::Device;
use beadvox::volume::{Aligner, Alignment, SPACING_TOLERANCE};
use clap::Args;

use super::companion::Companion;
use super::files::{Output, box_by_box};
use super::input::Reading;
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
    /// The volume to match, whose grid the result takes. For a stack it may be one image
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
    /// Never try the mirror image. By default a volume is mirrored if that fits better, unless both files state their orientation
    #[arg(long)]
    keep_hand: bool,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    options.output.check(&[&options.moving, &options.fixed], None)?;
    let moving = options.reading.open(&options.moving)?;
    let fixed = Companion::open(&options.fixed, &options.reading, &moving)?;
    let aligner = Aligner::new().with_step_degrees(options.step).with_candidates(options.candidates);
    let aligner = if options.keep_hand { aligner.with_one_hand() } else { aligner };
    let mut step = options.output.step("align", &moving);
    step.moves_contents = !moving.is_stack();
    // The result lies where the fixed volume does, so it takes that header, unless only the other has a spacing.
    let [has_spacing, fixed_has_spacing] =
        [&moving, &fixed.0].map(|input| input.file.is_spacing_known().contains(&true));
    if !moving.is_stack() && (fixed_has_spacing || !has_spacing) {
        step.header = &fixed.0;
    }
    let (mut resampler, picks_voxels) =
        options.sampling.resampler(options.sampling.needed(&moving, device)?)?;
    let mut found = Vec::new();
    step.run_in_f32(device, picks_voxels, &mut |boxes, numbers| {
        let references = fixed.read(numbers.clone(), device)?;
        box_by_box(&boxes, references.shape(), |index, source, result| {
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
            found.push(alignment.rounded());
            Ok(alignment.rounded().apply(&mut resampler, &source, result)?)
        })
    })?;
    // The shift is in the fixed volume's voxels. If those are not the moving one's, it is printed as a length.
    let placement = moving.file.placement();
    let spacing = fixed.0.file.placement().in_unit_of(&placement).assumed_spacing();
    let differs = |axis: usize| {
        moving.box_shape()[axis] > 1
            && (spacing[axis] / placement.assumed_spacing()[axis] - 1.0).abs() > SPACING_TOLERANCE
    };
    let physical_spacing = (has_spacing && fixed_has_spacing && (0..3).any(differs)).then_some(spacing);
    found.iter().try_for_each(|alignment| say!("{}", as_options(alignment, physical_spacing)))?;
    warn_of_doubts(&found, moving.is_stack());
    Ok(())
}

/// The options of `transform` that do the same.
fn as_options(alignment: &Alignment, physical_spacing: Option<[f64; 3]>) -> String {
    let [euler, shift] = [alignment.euler_degrees(), alignment.shift_voxels()]
        .map(|triple| triple.map(|number| (number * 1e4).round() / 1e4 + 0.0));
    let lengths =
        physical_spacing.map_or(shift, |spacing| std::array::from_fn(|axis| shift[axis] * spacing[axis]));
    let flags = [
        (alignment.is_mirrored(), " --mirror-x"),
        (physical_spacing.is_some(), " --physical"),
        // Without a shift, `transform` might turn the box about its middle.
        (shift == [0.0; 3] && (alignment.is_mirrored() || euler != [0.0; 3]), " --centre voxel"),
    ];
    let [euler, lengths] =
        [euler, lengths].map(|triple| triple.map(|number| (number as f32).to_string()).join(","));
    let flags: String = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
    format!("--euler {euler} --shift {lengths}{flags}")
}

fn warn_of_doubts(found: &[Alignment], is_stack: bool) {
    let poor: Vec<_> =
        (0..found.len()).filter(|&index| found[index].correlation() < LEAST_CORRELATION).collect();
    if is_stack {
        if !poor.is_empty() {
            warn(format_args!(
                "these images correlate by less than {LEAST_CORRELATION} in any pose: {}",
                listed(poor)
            ));
        }
        return;
    }
    note(format_args!("The correlation is {:.3}.", found[0].correlation()));
    if let Some([own, mirrored]) = found[0].better_mirror_image() {
        let outcome = if found[0].correlation() == mirrored {
            "so the result is mirrored; --keep-hand forbids that"
        } else {
            "but the files state their orientations, so left and right are kept"
        };
        warn(format_args!("the mirror image fits better, by {mirrored:.3} against {own:.3}, {outcome}"));
    }
    if !poor.is_empty() {
        warn("no pose makes the two alike, so this one may be chance; they need the same contrast");
    }
}
