//! The options that choose a device, and the length of each command's job.

use std::error::Error;
use std::path::PathBuf;

use beadvox::io::VolumeFile;
use beadvox::{Device, DeviceChoice, DeviceChooser, Effort, Workload};
use clap::{ArgMatches, Args};

use crate::cli::Outcome;
use crate::cli::console::warn;

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Hardware")]
pub struct Hardware {
    /// auto, cpu, cuda or cuda:N. auto is what BEADVOX_DEVICE names, or else a GPU for the long jobs that it can do,
    /// and the CPU for all others
    #[arg(long, global = true, default_value = "auto", display_order = 100)]
    device: DeviceChoice,
    /// Host threads [default: one per core]
    #[arg(long, global = true, value_name = "N", display_order = 100, value_parser = clap::value_parser!(u16).range(1..=Device::MAX_THREADS as i64))]
    threads: Option<u16>,
    /// Lock the GPU against others who use this option; auto then picks a free one
    #[arg(long, global = true, display_order = 100)]
    exclusive: bool,
}

impl Hardware {
    pub fn chooser(self) -> beadvox::Result<DeviceChooser> {
        let chooser = DeviceChooser::new(self.device)?;
        let chooser =
            self.threads.map(usize::from).into_iter().try_fold(chooser, DeviceChooser::with_threads)?;
        Ok(if self.exclusive { chooser.with_exclusive_lock() } else { chooser })
    }
}

/// Runs `command` on the device for its workload. It may be run a second time on the CPU, so it must write no result until
/// the device's work is done.
pub fn run(chooser: &DeviceChooser, workload: Workload, command: impl Fn(&Device) -> Outcome) -> Outcome {
    let device = chooser.device_for(workload, warn)?;
    let Err(failure) = command(&device) else { return Ok(()) };
    let mut causes = std::iter::successors(Some::<&dyn Error>(&*failure), |&cause| cause.source());
    match causes.find_map(|cause| cause.downcast_ref()).and_then(|error| device.cpu_after(error, warn)) {
        Some(cpu) => command(&cpu),
        None => Err(failure),
    }
}

/// That of a volume command, from the arguments of `beadvox`.
pub fn volume_workload(arguments: &ArgMatches) -> Workload {
    let command = arguments.subcommand().and_then(|(_, volume)| volume.subcommand());
    let (name, options) = command.expect("a volume command has been parsed");
    let effort = match name {
        "convert" | "crop" | "math" | "normalize" | "pad" | "slices" | "stats" => {
            return Workload::voxels(0.0, Effort::OnePass);
        }
        "gaussian" | "transform" => Effort::Blur,
        "median" => Effort::Median,
        "align" | "project" => Effort::ManyRotations,
        "denoise" => Effort::Denoising,
        _ => Effort::Fourier,
    };
    Workload::voxels(input_voxels(options), effort)
}

/// Zero for an input that does not open, which the command will report, and for a pipe, which can be read only once.
fn input_voxels(options: &ArgMatches) -> f64 {
    let named = |id| options.try_get_one::<PathBuf>(id).ok().flatten();
    let input = ["path", "input", "moving", "first"].into_iter().find_map(named);
    let Some(path) = input.filter(|path| path.is_file() || path.is_dir()) else { return 0.0 };
    let is_compressed =
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("gz") || end.eq_ignore_ascii_case("bz2"));
    match is_compressed {
        // Opening it would expand all of it, so count a voxel for each byte.
        true => path.metadata().map_or(0.0, |file| file.len() as f64),
        false => VolumeFile::open(path)
            .map_or(0.0, |file| file.shape().iter().map(|&length| length as f64).product()),
    }
}
