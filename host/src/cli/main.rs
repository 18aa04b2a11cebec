//! The `beadvox` program: a thin layer over the library's public API.

mod allan;
mod bench;
mod console;
mod demo;
mod devices;
mod hardware;
mod job_length;
mod lut;
mod outputs;
mod picture;
mod provenance;
mod setup;
mod trace;
mod track;
mod values;
mod volume;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use beadvox::Device;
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

impl Command {
    fn run(self, device: &Device) -> Outcome {
        match self {
            Self::Demo(options) => demo::run(&options, device),
            Self::Devices => devices::say_which_is_used(device),
            Self::Track(options) => track::run(&options, device),
            Self::Lut(command) => lut::run(command, device),
            Self::Trace(command) => trace::run(command),
            Self::Allan(options) => allan::run(&options),
            Self::Bench(options) => bench::run(&options, device),
            Self::Volume(command) => volume::run(command, device),
        }
    }
}

fn run(arguments: &ArgMatches) -> Outcome {
    let Program { command, hardware } = Program::from_arg_matches(arguments)?;
    // The list is most needed when the device does not open.
    if matches!(command, Command::Devices) {
        devices::list()?;
    }
    hardware.run(arguments, |device| Command::from_arg_matches(arguments)?.run(device))
}

/// Runs the program. The first argument is its name. The Python wheel starts it through this function.
pub fn exit_status(arguments: Vec<OsString>) -> u8 {
    let Err(error) = run(&Program::command().get_matches_from(arguments)) else { return 0 };
    // A reader such as `head` has seen enough.
    let of_output = error.downcast_ref::<beadvox::Error>().filter(|_| console::is_standard_output_reserved());
    let io_kind = error.downcast_ref().map(io::Error::kind).or(of_output.and_then(beadvox::Error::io_kind));
    if io_kind == Some(io::ErrorKind::BrokenPipe) {
        return 0;
    }
    console::note(format_args!("error: {error}"));
    if error.is::<console::WrongUsage>() { 2 } else { 1 }
}

/// Runs the program on the arguments of this process.
pub fn main() -> ExitCode {
    exit_status(std::env::args_os().collect()).into()
}
