//! `beadvox volume`.

mod denoise;
mod files;
mod geometry;
mod stats;

use std::f64::consts::TAU;
use std::path::PathBuf;

use beadvox::Device;
use beadvox::io::{SampleType, VolumeFormat};
use beadvox::volume::{Border, Fft, Filter, GaussianBlur, Padding, Volume};
use clap::{Args, Subcommand, ValueEnum};
use files::{Files, Input, with_voxel_type};

use crate::console::{fail, warn};
use crate::outputs::{self, Kind};
use crate::picture::slices::{self, Slices};
use crate::{Outcome, values};

#[derive(Subcommand)]
pub enum Command {
    /// Print the shape, spacing and statistics
    Stats(stats::Options),
    /// Draw three orthogonal slices through the middle
    Slices {
        #[command(flatten)]
        input: Input,
        /// The picture to write
        #[arg(short, long, value_name = "PNG")]
        output: PathBuf,
    },
    /// Change the format, keeping the voxels, spacing and origin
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
    Pad(geometry::PadOptions),
    /// Rotate, scale, mirror and shift
    Transform(geometry::TransformOptions),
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

#[derive(Clone, Copy, ValueEnum)]
pub enum Dtype {
    #[value(alias = "u8")]
    Uint8,
    #[value(alias = "i8")]
    Int8,
    #[value(alias = "u16")]
    Uint16,
    #[value(alias = "i16")]
    Int16,
    #[value(alias = "u32")]
    Uint32,
    #[value(alias = "i32")]
    Int32,
    #[value(alias = "f32")]
    Float32,
    #[value(alias = "f64")]
    Float64,
}

impl From<Dtype> for SampleType {
    fn from(dtype: Dtype) -> Self {
        [Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::F32, Self::F64][dtype as usize]
    }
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

pub fn run(command: Command, device: &Device) -> Outcome {
    match command {
        Command::Stats(options) => stats::run(&options, device),
        Command::Slices { input, output } => {
            outputs::check([&input.path], &[Kind::Picture.at([&output])])?;
            let file = input.open()?;
            let slices = Slices::of(&file.read(&host_of(device)?)?, input.caption())?;
            Ok(slices::draw(&[slices], file.unit, false).save(&output)?)
        }
        Command::Convert { files, dtype } => {
            let file = files.open()?;
            let mut sample_type = dtype.map_or(file.sample_type(), SampleType::from);
            if dtype.is_none()
                && sample_type == SampleType::F64
                && VolumeFormat::of_path(&files.output)? == VolumeFormat::Mrc
            {
                warn("MRC has no float64, so the voxels are rounded to float32");
                sample_type = SampleType::F32;
            }
            let host = host_of(device)?;
            with_voxel_type!(sample_type, T => files.finish(&file, &file.read::<T>(&host)?, true))
        }
        Command::Normalize(files) => files.process(device, false, |mut volume| {
            let deviation = volume.statistics()?.sample_deviation;
            if !(deviation > 0.0 && deviation.is_finite()) {
                let path = files.input.path.display();
                fail!("{path}: cannot normalise a volume whose deviation is {deviation}");
            }
            volume.normalize_by_edge_mean()?;
            Ok(volume)
        }),
        Command::Pad(options) => geometry::pad(&options, device),
        Command::Transform(options) => geometry::transform(&options, device),
        Command::Gaussian { files, sigma } => {
            let mut blur = GaussianBlur::new(device, sigma)?;
            files.process(device, true, |volume| {
                let mut blurred = Volume::zeros(device, volume.shape())?;
                blur.apply(&volume, &mut blurred)?;
                Ok(blurred)
            })
        }
        Command::Lowpass(options) => options.run(Filter::low_pass, true, device),
        Command::Highpass(options) => options.run(Filter::high_pass, false, device),
        Command::Denoise(options) => denoise::run(&options, device),
    }
}

/// The CPU with the threads of `device`.
fn host_of(device: &Device) -> beadvox::Result<Device> {
    Device::cpu().with_threads(device.threads())
}

impl PassOptions {
    fn run(&self, filter: fn(f64) -> Filter, keeps_level: bool, device: &Device) -> Outcome {
        let cutoff =
            self.cutoff.or(self.wavelength.map(|wavelength| TAU / wavelength)).expect("clap requires one");
        self.files.process(device, keeps_level, |mut volume| {
            let depth_margin = if volume.shape()[0] > 1 { self.mirror } else { 0 };
            let margins = [depth_margin, self.mirror, self.mirror];
            let padding = Padding::new(margins, margins, Border::Mirror);
            let padded = volume.padded(&padding)?;
            let mut filtered = Volume::zeros(device, padded.shape())?;
            Fft::new(device, padded.shape())?.filter(&padded, &filter(cutoff), &mut filtered)?;
            volume.copy_from(&filtered.cropped(&padding)?)?;
            Ok(volume)
        })
    }
}
