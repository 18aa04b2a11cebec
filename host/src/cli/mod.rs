//! The `beadvox` program: options, messages and pictures. It is no part of the library's API.

#![allow(missing_docs, clippy::exit)]

mod allan;
pub mod bench;
mod console;
mod demo;
mod devices;
mod hardware;
mod lut;
mod outputs;
mod picture;
mod setup;
mod trace;
mod track;
mod values;
mod volume;

use std::ffi::OsString;
use std::io;

use beadvox::error::Lacking;
use beadvox::{Device, DeviceChooser, Effort, ErrorKind, Workload};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use hardware::Hardware;

/// What a command comes to. The error's message is all that the user sees.
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Bead tracking for magnetic tweezers, and volume operations for cryo-EM and CT, on CPU and GPU
#[derive(Parser)]
#[command(
    name = "beadvox",
    version,
    after_help = "Exit status: 0, 1 with a message that names the cause, or 2 for wrong usage."
)]
struct Program {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    hardware: Hardware,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate beads, track them, and compare with the truth
    Demo(demo::Options),
    /// List the devices, and say why a GPU is not usable
    Devices,
    /// Track the beads of a recording
    Track(Box<track::Options>),
    /// Build, import or describe a Z lookup table
    #[command(subcommand)]
    Lut(lut::Command),
    /// Convert traces
    #[command(subcommand)]
    Trace(trace::Command),
    /// Compute the Allan deviation and the power spectrum of every bead in a trace
    Allan(allan::Options),
    /// Measure, convert, transform and filter volumes
    #[command(subcommand)]
    Volume(volume::Command),
    /// Measure speed, latency and precision on this machine
    Bench(bench::Options),
}

fn run(arguments: &ArgMatches) -> Outcome {
    let Program { command, hardware } = Program::from_arg_matches(arguments)?;
    // The list is most needed when the device does not open.
    if matches!(command, Command::Devices) {
        devices::list()?;
    }
    command.run(arguments, &hardware.chooser()?)
}

impl Command {
    fn run(self, arguments: &ArgMatches, chooser: &DeviceChooser) -> Outcome {
        let on_any_gpu =
            |command: &dyn Fn(&Device) -> Outcome| hardware::run(chooser, Workload::OPEN_ENDED, command);
        // These need only the host's threads, but a device that is named must still open.
        let host = || chooser.device_for(Workload::voxels(0.0, Effort::OnePass), console::warn);
        match self {
            Self::Demo(options) => on_any_gpu(&|device| demo::run(&options, device, chooser)),
            Self::Devices => on_any_gpu(&devices::say_which_is_used),
            Self::Bench(options) => on_any_gpu(&|device| bench::run(&options, device)),
            Self::Track(options) => track::run(&options, chooser),
            Self::Lut(command) => lut::run(command, &host()?),
            Self::Trace(command) => trace::run(command),
            Self::Allan(options) => allan::run(&options),
            Self::Volume(_) => hardware::run(chooser, hardware::volume_workload(arguments), |device| {
                let options = arguments.subcommand_matches("volume").expect("this is a volume command");
                volume::run(volume::Command::from_arg_matches(options)?, device)
            }),
        }
    }
}

/// The options that would have avoided an error of the library.
fn remedy(lacking: Lacking) -> &'static str {
    match lacking {
        Lacking::RoiSize => "give --roi-size",
        Lacking::Rois => "give --rois or --find-beads, and --roi-size",
        Lacking::PixelSize => "give --pixel-size",
        Lacking::RawLayout => "give one with --raw-size and --raw-format",
        Lacking::TableBead => "choose its table with --lut-bead",
        Lacking::StageUnit => "build it with --z-positions and --z-unit",
    }
}

/// Runs the program. The first argument is its name. The Python wheel starts it through this function.
pub fn exit_status(arguments: Vec<OsString>) -> u8 {
    let Err(error) = run(&Program::command().get_matches_from(arguments)) else { return 0 };
    // A reader such as `head` has seen enough.
    let of_library = error.downcast_ref::<beadvox::Error>();
    let of_output = of_library.filter(|_| console::is_standard_output_reserved());
    let io_kind = error.downcast_ref().map(io::Error::kind).or(of_output.and_then(beadvox::Error::io_kind));
    if io_kind == Some(io::ErrorKind::BrokenPipe) {
        return 0;
    }
    let lacking = of_library.and_then(beadvox::Error::lacking);
    match lacking {
        Some(lacking) => console::note(format_args!("error: {error}; {}", remedy(lacking))),
        None => console::note(format_args!("error: {error}")),
    }
    let has_size_without_rois = lacking == Some(Lacking::Rois)
        && of_library.is_some_and(|error| error.kind() == ErrorKind::InvalidSetting);
    if error.is::<console::WrongUsage>() || has_size_without_rois { 2 } else { 1 }
}
