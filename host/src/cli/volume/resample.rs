//! `beadvox volume resample`.

use std::array::from_fn;
use std::path::{Path, PathBuf};

use beadvox::Device;
use beadvox::volume::{Binning, FourierResizer, SPACING_TOLERANCE, Stack};
use clap::{ArgGroup, Args};

use super::files::{Files, box_by_box, layers_like};
use super::filters::Margin;
use super::input::{Opened, Reading};
use super::sampling::Sampling;
use crate::cli::console::{fail, warn};
use crate::cli::{Outcome, values};

#[derive(Args)]
#[command(group(ArgGroup::new("size").required(true)))]
pub struct Options {
    #[command(flatten)]
    files: Files,
    /// Make the voxels this many times as large: one number, or Z,Y,X
    #[arg(long, group = "size", value_name = "N", value_parser = values::each_positive)]
    bin: Option<[f64; 3]>,
    /// The shape of the result, which covers the same extent
    #[arg(long, group = "size", value_name = "Z,Y,X", value_parser = values::each::<usize, 3>)]
    shape: Option<[usize; 3]>,
    /// The new spacing, in the unit of the old: one number, or Z,Y,X
    #[arg(long, group = "size", value_name = "SIZE", value_parser = values::each_positive)]
    voxel_size: Option<[f64; 3]>,
    /// Take the grid of this file: its shape, spacing, origin and orientation. Each voxel keeps its place in space
    #[arg(long, group = "size", value_name = "FILE")]
    like: Option<PathBuf>,
    /// Average whole blocks instead of cropping the spectrum. That does not ring at sharp edges, but it aliases
    #[arg(long, conflicts_with_all = ["like", "interpolation"])]
    average: bool,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    margin: Margin,
}

impl Options {
    /// How many old voxels are to make a new one, along each axis of a box.
    fn factors(&self, input: &Opened) -> Outcome<[f64; 3]> {
        let (shape, spacing) = (input.box_shape(), input.file.spacing());
        let factors = match (self.bin, self.voxel_size, self.shape) {
            (Some(bin), ..) => input.for_box("--bin", bin, 1.0)?,
            (_, Some(size), _) => {
                input.require_spacing("--voxel-size")?;
                let size = input.for_box("--voxel-size", size, spacing[0])?;
                from_fn(|axis| size[axis] / spacing[axis])
            }
            (.., new_shape) => {
                let new_shape = input.shape_for_box(new_shape.expect("clap requires one"))?;
                if new_shape.contains(&0) {
                    fail!(usage: "--shape {new_shape:?} has no voxels");
                }
                return Ok(from_fn(|axis| shape[axis] as f64 / new_shape[axis] as f64));
            }
        };
        // An image keeps its depth of 1.
        Ok(from_fn(|axis| if shape[axis] == 1 { 1.0 } else { factors[axis] }))
    }
}

pub fn run(options: &Options, device: &Device) -> Outcome {
    if let Some(path) = &options.like {
        return onto_grid_of(path, options, device);
    }
    let input = options.files.open()?;
    let factors = options.factors(&input)?;
    let step = options.files.step("resample", &input);
    if options.average {
        let binning = whole_blocks(&input, factors)?;
        return step.run(device, |boxes: Stack<f32>, _| {
            let mut binned = layers_like(&boxes, binning.binned_shape(boxes.shape())?)?;
            binning.apply(&boxes, &mut binned)?;
            Ok(binned.into_volume())
        });
    }
    let shape = nearest_shape(&input, factors)?;
    if let Some(interpolation) = options.sampling.needed(&input, device)? {
        let (mut resampler, picks_voxels) = options.sampling.resampler(Some(interpolation))?;
        return step.run_in_f32(device, picks_voxels, &mut |boxes, _| {
            box_by_box(&boxes, shape, |_, source, result| Ok(resampler.resize(&source, result)?))
        });
    }
    step.run(device, |boxes: Stack<f32>, _| {
        let mut resized = layers_like(&boxes, shape)?;
        FourierResizer::new(device, boxes.layers(), boxes.shape(), shape)?
            .with_faces(options.margin.faces())
            .apply(&boxes, &mut resized)?;
        Ok(resized.into_volume())
    })
}

fn onto_grid_of(path: &Path, Options { files, sampling, .. }: &Options, device: &Device) -> Outcome {
    files.output.check(&[&files.input.path, &path.into()], None)?;
    let (input, mut like) = (files.input.open()?, Reading::default().open(path)?);
    like.file = like.file.with_image_stack(input.is_stack());
    let mut step = files.step("resample", &input);
    if !input.is_stack() {
        (step.header, step.moves_contents) = (&like, true);
    }
    let (mut resampler, picks_voxels) = sampling.resampler(sampling.needed(&input, device)?)?;
    step.run_in_f32(device, picks_voxels, &mut |boxes, _| {
        box_by_box(&boxes, like.box_shape(), |_, source, result| {
            result.set_placement(like.file.placement());
            Ok(resampler.onto(&source, result)?)
        })
    })
}

fn is_close(found: [f64; 3], wanted: [f64; 3]) -> bool {
    (0..3).all(|axis| (found[axis] / wanted[axis] - 1.0).abs() <= SPACING_TOLERANCE)
}

/// The shape that comes nearest to these factors. It warns if that gives other voxels than were asked for.
fn nearest_shape(input: &Opened, factors: [f64; 3]) -> Outcome<[usize; 3]> {
    let old = input.box_shape();
    // Halves round down, which gives the shape of block averaging for a factor of 2.
    let shape = from_fn(|axis| (old[axis] as f64 / factors[axis] - 0.5).ceil() as usize);
    if shape.contains(&0) {
        fail!(
            "the shape {old:?} holds no voxel that is {:?} times as large",
            factors.map(|factor| factor as f32)
        );
    }
    let reached: [f64; 3] = from_fn(|axis| old[axis] as f64 / shape[axis] as f64);
    if !is_close(reached, factors) {
        let spacing: [f32; 3] = from_fn(|axis| (input.file.spacing()[axis] * reached[axis]) as f32);
        warn(format_args!(
            "whole voxels must fill the same extent, so the shape becomes {shape:?} and the spacing {spacing:?}"
        ));
    }
    Ok(shape)
}

fn whole_blocks(input: &Opened, factors: [f64; 3]) -> Outcome<Binning> {
    if !is_close(factors.map(f64::round), factors) {
        fail!(usage: "--average needs blocks of whole voxels, not of {:?}", factors.map(|factor| factor as f32));
    }
    let (shape, block) = (input.box_shape(), factors.map(|factor| factor.round() as usize));
    let binning = Binning::new(block);
    let binned = binning.binned_shape(shape)?;
    let left_over: [usize; 3] = from_fn(|axis| shape[axis] - binned[axis] * block[axis]);
    if left_over != [0; 3] {
        warn(format_args!("the last {left_over:?} voxels along z, y and x fill no block, and are left out"));
    }
    Ok(binning)
}
