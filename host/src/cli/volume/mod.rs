//! `beadvox volume`.

mod boxes;
mod denoise;
mod files;
mod filters;
mod input;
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

use crate::outputs::{self, Kind};
use crate::picture::slices::{self, Slices};
use crate::{Outcome, values};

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
    /// Rotate, scale, mirror and shift
    Transform(transform::Options),
    /// Blur with a Gaussian
    Gaussian {
        #[command(flatten)]
        files: Files,
        /// The standard deviation in voxels: one number, or Z,Y,X
        #[arg(long, value_parser = values::each::<f64, 3>, allow_hyphen_values = true)]
        sigma: [f64; 3],
    },
    /// Keep the frequencies below a cutoff, with a gain that falls as cos²
    Lowpass(PassOptions),
    /// Keep what lowpass removes
    Highpass(PassOptions),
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
            Ok(slices::draw(&[slices], input.file.unit(), false).save(&output)?)
        }
        Command::Convert { files, dtype } => voxels::convert(&files, dtype, device),
        Command::Normalize(files) => voxels::normalize(&files, device),
        Command::Pad(options) => boxes::pad(&options, device),
        Command::Transform(options) => transform::run(&options, device),
        Command::Gaussian { files, sigma } => filters::gaussian(&files, sigma, device),
        Command::Lowpass(options) => filters::pass(&options, Band::Low, device),
        Command::Highpass(options) => filters::pass(&options, Band::High, device),
        Command::Denoise(options) => denoise::run(&options, device),
    }
}

/// The CPU with the threads of `device`.
fn host_of(device: &Device) -> beadvox::Result<Device> {
    Device::cpu().with_threads(device.threads())
}
