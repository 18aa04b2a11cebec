//! Listing devices and choosing one.

use std::fmt;
use std::str::FromStr;

use crate::device::{Device, DeviceChooser, Workload};
use crate::error::error;
use crate::{Error, Result};

const ENVIRONMENT_VARIABLE: &str = "BEADVOX_DEVICE";

/// A request for a device. As text: `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// What the environment variable `BEADVOX_DEVICE` names; without it the first usable GPU, or else the CPU. A
    /// [`DeviceChooser`] keeps short jobs on the CPU, and [`Device::or_on_cpu`] has it take over from a GPU that fails.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this index, counted after `CUDA_VISIBLE_DEVICES` is applied.
    Cuda(usize),
}

impl DeviceChoice {
    /// This choice, with `Auto` replaced by what the environment names, if it names a device.
    ///
    /// # Errors
    /// `InvalidSetting` if `BEADVOX_DEVICE` holds something else.
    pub fn resolved(self) -> Result<Self> {
        match std::env::var_os(ENVIRONMENT_VARIABLE) {
            Some(text) if self == Self::Auto && !text.is_empty() => {
                text.to_string_lossy().parse().map_err(|error: Error| error.context(ENVIRONMENT_VARIABLE))
            }
            _ => Ok(self),
        }
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => (other.strip_prefix("cuda:").and_then(|index| index.parse().ok()).map(Self::Cuda))
                .ok_or_else(|| {
                    error!(InvalidSetting, "`{text}` is not a device; use auto, cpu, cuda or cuda:N")
                }),
        }
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

/// One entry of [`Device::list`].
#[derive(Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The request that opens this device.
    pub choice: DeviceChoice,
    /// The product name, or a description where there is none.
    pub name: String,
    /// A GPU's total memory.
    pub memory_bytes: Option<u64>,
    /// Why the device cannot be used, if it cannot.
    pub problem: Option<Error>,
}

impl DeviceInfo {
    fn missing_gpu(index: usize, problem: Error) -> Self {
        Self {
            choice: DeviceChoice::Cuda(index),
            name: "no GPU".into(),
            memory_bytes: None,
            problem: Some(problem),
        }
    }
}

impl Device {
    /// Opens a device. One that is named, here or in the environment, is never swapped for another.
    pub fn open(choice: DeviceChoice) -> Result<Self> {
        DeviceChooser::new(choice)?.device_for(Workload::OPEN_ENDED, drop)
    }

    /// Opens a device as [`open`](Self::open) does, and takes an advisory lock on it if it is a GPU.
    ///
    /// `Auto` passes over GPUs that are locked, and naming one is an error. The lock is on a file in
    /// `/tmp`, or `%ProgramData%` on Windows, so it holds between users, but binds only those who ask for it. It ends
    /// when the device and all that was made from it are dropped, or when the process ends in any way.
    pub fn open_exclusive(choice: DeviceChoice) -> Result<Self> {
        DeviceChooser::new(choice)?.with_exclusive_lock().device_for(Workload::OPEN_ENDED, drop)
    }

    /// The CPU, then every GPU. Where there is no GPU, one entry says why.
    pub fn list() -> Vec<DeviceInfo> {
        let cpu =
            DeviceInfo { choice: DeviceChoice::Cpu, name: "CPU".into(), memory_bytes: None, problem: None };
        [cpu].into_iter().chain(gpus()).collect()
    }
}

#[cfg(feature = "cuda")]
fn gpus() -> Vec<DeviceInfo> {
    use crate::driver::cuda::{Gpu, gpu_count};
    let describe = |index| match Gpu::find(index) {
        Ok(gpu) => DeviceInfo {
            choice: DeviceChoice::Cuda(index),
            problem: gpu.properties().err(),
            memory_bytes: Some(gpu.memory_bytes),
            name: gpu.name,
        },
        Err(problem) => DeviceInfo::missing_gpu(index, problem),
    };
    (0..gpu_count().unwrap_or(0).max(1)).map(describe).collect()
}

#[cfg(not(feature = "cuda"))]
fn gpus() -> Vec<DeviceInfo> {
    vec![DeviceInfo::missing_gpu(0, built_without_cuda())]
}

#[cfg(not(feature = "cuda"))]
pub(in crate::device) fn built_without_cuda() -> Error {
    error!(DeviceUnavailable, "this build has no GPU support; build beadvox with `--features cuda`")
}
