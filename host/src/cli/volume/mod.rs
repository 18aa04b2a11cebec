//! `beadvox volume`.

mod align;
mod boxes;
mod companion;
mod denoise;
mod files;
mod filters;
mod fsc;
mod input;
mod mask;
mod math;
mod project;
mod resample;
mod sampling;
mod stats;
mod transform;
mod voxels;

use std::path::PathBuf;

use beadvox::Device;
use clap::Subcommand;
use files::Files;
use filters::{Band, PassOptions};
use input::Input;
use voxels::Dtype;

use crate::cli::outputs::{self, Kind};
use crate::cli::picture::slices::{self, Slices};
use crate::cli::{Outcome, values};

#[derive(Subcommand)]
pub enum Command {
    /// Print the shape, spacing and statistics
    Stats(stats::Options),
    /// Draw three orthogonal slices through the middle, or the middle image of a stack
    Slices {
        #[command(flatten)]
        input: Input,
        /// The picture to write
        #[arg(short, long, value_name = "PNG")]
        output: PathBuf,
    },
    /// Change the format, keeping the voxels and what the header says
    Convert {
        #[command(flatten)]
        files: Files,
        /// The type to write. An integer type must hold every voxel exactly
        #[arg(long)]
        dtype: Option<Dtype>,
    },
    /// Subtract the edge mean and divide by the standard deviation
    #[command(alias = "normalise")]
    Normalize(Files),
    /// Add margins
    Pad(boxes::PadOptions),
    /// Cut out a box, which keeps its place in space
    Crop(boxes::CropOptions),
    /// Change the size of the voxels, by default through the spectrum; or take the grid of another file
    Resample(resample::Options),
    /// Add, subtract, multiply, divide and clamp, in the order given
    Math(math::Options),
    /// Make a mask with a soft edge, from a sphere or a threshold
    Mask(mask::Options),
    /// Rotate, scale, mirror and shift
    Transform(transform::Options),
    /// Write a stack of projections, one for each of a list of angles
    Project(project::Options),
    /// Find the rotation and the shift that take one volume onto another, and print them as options of transform
    Align(align::Options),
    /// Blur with a Gaussian
    Gaussian {
        #[command(flatten)]
        files: Files,
        /// The standard deviation in voxels: one number, or Z,Y,X
        #[arg(long, value_parser = values::each::<f64, 3>, allow_hyphen_values = true)]
        sigma: [f64; 3],
    },
    /// Replace each voxel with the median of the cube around it, with the volume mirrored at its faces
    Median {
        #[command(flatten)]
        files: Files,
        /// The cube has a side of 2R + 1 voxels: one number, or Z,Y,X
        #[arg(long, value_name = "R", value_parser = values::each::<usize, 3>)]
        radius: [usize; 3],
    },
    /// Keep the low frequencies, with a gain that falls as cos², or that is flat up to a resolution
    Lowpass(PassOptions),
    /// Keep what lowpass removes
    Highpass(PassOptions),
    /// Apply a B factor
    Sharpen(filters::SharpenOptions),
    /// Write the Fourier shell correlation of two volumes, and print the resolution and the B factor
    Fsc(fsc::Options),
    /// Write the radial power spectrum, and estimate the B factor
    Spectrum(fsc::SpectrumOptions),
    /// Smooth along edges, sheets and tubes but not across them
    Denoise(denoise::Options),
}

pub fn run(command: Command, device: &Device) -> Outcome {
    match command {
        Command::Stats(options) => stats::run(&options, device),
        Command::Slices { input, output } => {
            outputs::check([&input.path], &[Kind::Picture.at([&output])])?;
            let input = input.open()?;
            let slices = Slices::of(&input.sample_for_picture(&host_of(device)?)?, input.caption())?;
            slices::draw(&[slices], input.file.unit(), false)?.save(&output)
        }
        Command::Convert { files, dtype } => voxels::convert(&files, dtype, device),
        Command::Normalize(files) => voxels::normalize(&files, device),
        Command::Pad(options) => boxes::pad(&options, device),
        Command::Crop(options) => boxes::crop(&options, device),
        Command::Resample(options) => resample::run(&options, device),
        Command::Math(options) => math::run(&options, device),
        Command::Mask(options) => mask::run(&options, device),
        Command::Transform(options) => transform::run(&options, device),
        Command::Project(options) => project::run(&options, device),
        Command::Align(options) => align::run(&options, device),
        Command::Gaussian { files, sigma } => filters::gaussian(&files, sigma, device),
        Command::Median { files, radius } => filters::median(&files, radius, device),
        Command::Lowpass(options) => filters::pass(&options, Band::Low, device),
        Command::Highpass(options) => filters::pass(&options, Band::High, device),
        Command::Sharpen(options) => filters::sharpen(&options, device),
        Command::Fsc(options) => fsc::run(&options, device),
        Command::Spectrum(options) => fsc::spectrum(&options, device),
        Command::Denoise(options) => denoise::run(&options, device),
    }
}

/// The CPU with the threads of `device`.
fn host_of(device: &Device) -> beadvox::Result<Device> {
    Device::cpu().with_threads(device.threads())
}
