//! The one rule that chooses a device, and the one that goes on with the CPU.
//!
//! A device that is named does the work, or the work fails. With `auto`, a GPU gets the work that repays its start, and
//! the CPU gets the rest and whatever the GPU fails at.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use crate::device::{Device, DeviceChoice, Workload};
use crate::{Error, ErrorKind, Result, Warning, WarningKind};

/// Loading the driver, making a context and loading kernels from the driver's cache, on a slow machine.
const GPU_START_NS: f64 = 0.5e9;

/// Gives each job a device. Clones share the GPU, once one has been opened.
///
/// With [`DeviceChoice::Auto`], jobs run on the CPU until a GPU would have saved them the half second that it takes to
/// start. From then on it gets every job that it does faster. The times are estimated from sizes and not read from a
/// clock, so a program picks the same devices in every run.
///
/// ```
/// use beadvox::{DeviceChoice, DeviceChooser, Effort, Workload};
///
/// let chooser = DeviceChooser::new(DeviceChoice::Auto)?;
/// let device = chooser.device_for(Workload::voxels(64.0 * 64.0 * 64.0, Effort::Blur), |warning| eprintln!("{warning}"))?;
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone)]
pub struct DeviceChooser {
    choice: DeviceChoice,
    cpu: Device,
    is_exclusive: bool,
    gpu: Arc<Mutex<Gpu>>,
}

enum Gpu {
    /// With the time that it would have saved so far.
    NotStarted {
        forgone_ns: f64,
    },
    Open(Device),
    Absent,
}

impl DeviceChooser {
    /// # Errors
    /// `InvalidSetting` if `choice` is `Auto` and `BEADVOX_DEVICE` holds something that is no device.
    pub fn new(choice: DeviceChoice) -> Result<Self> {
        let gpu = Arc::new(Mutex::new(Gpu::NotStarted { forgone_ns: 0.0 }));
        Ok(Self { choice: choice.resolved()?, cpu: Device::cpu(), is_exclusive: false, gpu })
    }

    /// The devices get host threads of their own, as from [`Device::with_threads`].
    pub fn with_threads(self, threads: usize) -> Result<Self> {
        Ok(Self { cpu: self.cpu.with_threads(threads)?, ..self })
    }

    /// A GPU is locked, as by [`Device::open_exclusive`].
    #[must_use]
    pub fn with_exclusive_lock(self) -> Self {
        Self { is_exclusive: true, ..self }
    }

    /// The CPU, with the chooser's threads.
    pub fn cpu(&self) -> &Device {
        &self.cpu
    }

    /// The device for a job. `warn` is told if the machine has GPUs and none of them opens.
    ///
    /// # Errors
    /// If a device is named and does not open.
    pub fn device_for(&self, workload: Workload, warn: impl FnOnce(Warning)) -> Result<Device> {
        let saved_ns = workload.saved_by_gpu_ns(self.cpu.threads());
        let mut gpu = self.gpu.lock().unwrap_or_else(PoisonError::into_inner);
        match (self.choice, &mut *gpu) {
            (DeviceChoice::Cpu, _) => return Ok(self.cpu.clone()),
            (DeviceChoice::Auto, _) if saved_ns <= 0.0 => return Ok(self.cpu.clone()),
            (DeviceChoice::Auto, Gpu::NotStarted { forgone_ns }) => {
                *forgone_ns += saved_ns;
                if *forgone_ns > GPU_START_NS {
                    *gpu = self.first_usable_gpu(warn).map_or(Gpu::Absent, Gpu::Open);
                }
            }
            (named @ DeviceChoice::Cuda(index), Gpu::NotStarted { .. }) => {
                *gpu =
                    Gpu::Open(Device::cuda(index, self.is_exclusive).map_err(|error| error.context(named))?);
            }
            (_, Gpu::Open(_) | Gpu::Absent) => {}
        }
        Ok(match &*gpu {
            Gpu::Open(gpu) => Device { workers: self.cpu.workers.clone(), ..gpu.clone() },
            Gpu::NotStarted { .. } | Gpu::Absent => self.cpu.clone(),
        })
    }

    fn first_usable_gpu(&self, warn: impl FnOnce(Warning)) -> Option<Device> {
        let mut problems = Vec::new();
        for listed in Device::list().into_iter().filter(|listed| listed.memory_bytes.is_some()) {
            let DeviceChoice::Cuda(index) = listed.choice else { continue };
            match Device::cuda(index, self.is_exclusive) {
                Ok(gpu) => return Some(gpu.with_cpu_in_reserve()),
                Err(problem) => problems.push(format!("{}: {problem}", listed.choice)),
            }
        }
        if !problems.is_empty() {
            let message = format!("using the CPU, because no GPU is usable: {}", problems.join("; "));
            warn(Warning::new(WarningKind::CpuTakesOver, message));
        }
        None
    }
}

impl fmt::Debug for DeviceChooser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceChooser({})", self.choice)
    }
}

impl Device {
    /// Runs `work` on this device. If that is a GPU which `auto` picked, and it fails in a way that the CPU may not,
    /// `warn` is told and `work` runs again on the CPU. A device that was named is never swapped.
    ///
    /// ```
    /// use beadvox::tracking::{Settings, Tracker};
    /// use beadvox::{Device, DeviceChoice};
    ///
    /// let make = |device: &Device| Tracker::new(device, &Settings::new(64, 64));
    /// let tracker = Device::open(DeviceChoice::Auto)?.or_on_cpu(|warning| eprintln!("{warning}"), make)?;
    /// # Ok::<(), beadvox::Error>(())
    /// ```
    pub fn or_on_cpu<T>(
        &self,
        warn: impl FnOnce(Warning),
        mut work: impl FnMut(&Device) -> Result<T>,
    ) -> Result<T> {
        work(self).or_else(|error| work(&self.cpu_after(&error, warn).ok_or(error)?))
    }

    /// The CPU with the same host threads, if it takes over from this device after `error`.
    pub(crate) fn cpu_after(&self, error: &Error, warn: impl FnOnce(Warning)) -> Option<Device> {
        use ErrorKind::{DeviceLost, DeviceUnavailable, Driver, LimitExceeded, OutOfMemory};
        let may_succeed =
            matches!(error.kind(), DeviceLost | DeviceUnavailable | Driver | LimitExceeded | OutOfMemory);
        (self.is_automatic && may_succeed).then(|| {
            let message = format!("using the CPU, because {self} cannot do this job: {error}");
            warn(Warning::new(WarningKind::CpuTakesOver, message));
            self.host()
        })
    }

    /// The CPU with the same host threads.
    pub(crate) fn host(&self) -> Device {
        Device { workers: self.workers.clone(), ..Device::cpu() }
    }

    /// The same device, from which the CPU takes over as if `auto` had picked it. It is for a GPU that a program prefers
    /// but does not insist on.
    #[must_use]
    pub fn with_cpu_in_reserve(self) -> Self {
        Self { is_automatic: self.is_gpu(), ..self }
    }

    /// Whether this is a GPU from which the CPU takes over.
    pub fn is_automatic(&self) -> bool {
        self.is_automatic
    }
}
