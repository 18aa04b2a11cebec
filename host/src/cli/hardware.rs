//! Which device does a command's work.
//!
//! One that the user names does it, or the command fails. With `auto` a GPU gets the jobs that repay its start, and
//! the CPU gets the rest and whatever the GPU fails at.

use std::error::Error;
use std::sync::OnceLock;

use beadvox::{Device, DeviceChoice, ErrorKind};
use clap::{ArgMatches, Args};

use crate::console::warn;
use crate::{Outcome, job_length};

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
    /// Runs `command` on the right device. It may be run a second time, so it must write no result until the
    /// device's work is done.
    pub fn run(self, arguments: &ArgMatches, command: impl Fn(&Device) -> Outcome) -> Outcome {
        let choice = self.device.resolved()?;
        let names_more_gpus =
            arguments.subcommand().is_some_and(|(_, options)| options.ids().any(|id| id == "also_device"));
        if choice != DeviceChoice::Auto || names_more_gpus {
            return command(&self.open(choice)?);
        }
        let cpu = self.open(DeviceChoice::Cpu)?;
        let automatic = AUTOMATIC.get_or_init(|| Automatic { hardware: self, cpu });
        let is_long = job_length::command_repays_a_gpu(arguments, automatic.cpu.threads());
        if let Some(gpu) = is_long.then(|| automatic.first_gpu()).flatten() {
            let Err(failure) = command(&gpu) else { return Ok(()) };
            let mut causes = std::iter::successors(Some::<&dyn Error>(&*failure), |&cause| cause.source());
            let of_library = causes.find_map(|cause| cause.downcast_ref());
            if !of_library.is_some_and(|error| automatic.takes_over(&gpu, error)) {
                return Err(failure);
            }
        }
        command(&automatic.cpu)
    }

    fn open(&self, choice: DeviceChoice) -> beadvox::Result<Device> {
        let device = if self.exclusive { Device::open_exclusive(choice) } else { Device::open(choice) }?;
        match self.threads {
            Some(threads) => device.with_threads(threads.into()),
            None => Ok(device),
        }
    }
}

/// The freedom to choose devices, which the program has if the user named none.
pub struct Automatic {
    hardware: Hardware,
    pub cpu: Device,
}

static AUTOMATIC: OnceLock<Automatic> = OnceLock::new();

impl Automatic {
    pub fn get() -> Option<&'static Self> {
        AUTOMATIC.get()
    }

    /// The first GPU that opens. If the machine has some and none does, it says why.
    pub fn first_gpu(&self) -> Option<Device> {
        let mut problems = Vec::new();
        for gpu in Device::list().into_iter().filter(|device| device.memory_bytes.is_some()) {
            // Opened by name it reports a missing cuFFT, where the library's `Auto` would work around that slowly.
            match self.hardware.open(gpu.choice) {
                Ok(device) => return Some(device),
                Err(problem) => problems.push(problem.to_string()),
            }
        }
        if !problems.is_empty() {
            warn(format_args!("using the CPU, because no GPU is usable: {}", problems.join("; ")));
        }
        None
    }

    /// Whether the CPU may succeed after this failure on `gpu`. If so, it tells the user of the change.
    pub fn takes_over(&self, gpu: &Device, error: &beadvox::Error) -> bool {
        use ErrorKind::{DeviceLost, DeviceUnavailable, Driver, LimitExceeded, OutOfMemory};
        let may_succeed =
            matches!(error.kind(), DeviceLost | DeviceUnavailable | Driver | LimitExceeded | OutOfMemory);
        if may_succeed {
            warn(format_args!("using the CPU, because {gpu} cannot do this job: {error}"));
        }
        may_succeed
    }
}
