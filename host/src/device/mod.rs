//! Devices and what they own: streams, events, memory, FFT plans and worker threads.
//!
//! Every resource keeps its driver alive, can be used from any thread, and is freed on drop.

mod choice;
mod custom;
mod fft;
mod host_program;
pub(crate) mod interrupt;
mod memory;
mod stream;
#[cfg(test)]
mod tests;
mod workers;

use std::any::Any;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use choice::lock;
pub use choice::{DeviceChoice, DeviceChooser, DeviceInfo, Effort, Workload};
pub use custom::KernelLaunch;
pub(crate) use fft::FftPlan;
pub(crate) use memory::{Buffer, Scratch, TextureMemory};
pub use memory::{Pending, PinnedBuffer};
use stream::Queue;
pub use stream::{Event, Stream};
pub(crate) use workers::Workers;

use crate::Result;
#[cfg(feature = "cuda")]
use crate::driver::cuda::{CudaDriver, Gpu};
use crate::driver::host::HostDriver;
use crate::driver::{Driver, Properties};
use crate::error::ensure;

/// Where work runs: the CPU or one GPU. Clones are cheap and share everything.
///
/// ```
/// use beadvox::{Device, DeviceChoice};
///
/// let best = Device::open(DeviceChoice::Auto)?;
/// let one_core = Device::cpu().with_threads(1)?;
/// println!("{best} and {one_core}");
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    identity: Identity,
    name: Arc<str>,
    /// Present for a device that runs kernels.
    properties: Option<Properties>,
    default_queue: Arc<Queue>,
    workers: Arc<Workers>,
    lock: Option<Arc<lock::GpuLock>>,
    /// Whether `Auto` picked this GPU, so that the CPU may take over from it.
    is_automatic: bool,
    /// Whether texels can be gathered from layered textures, once that has been tried.
    pub(crate) can_gather: Arc<OnceLock<bool>>,
}

/// What keeps a stream or memory of the host program alive while we use it, if anything of ours does. Nothing looks
/// into it meanwhile, so a panic cannot leave it half changed.
pub(crate) type Lender = AssertUnwindSafe<Box<dyn Any + Send + Sync>>;

pub(crate) fn lent_by(owner: impl Any + Send + Sync) -> Lender {
    AssertUnwindSafe(Box::new(owner))
}

/// Tells apart devices that cannot use each other's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Identity {
    Cpu,
    #[cfg(feature = "cuda")]
    Cuda {
        index: usize,
        context: usize,
    },
    /// By the address of the driver.
    #[cfg(feature = "emulator")]
    Emulated(usize),
}

impl Device {
    /// The most host threads that a device can be given.
    pub const MAX_THREADS: usize = 1024;

    fn with_driver(
        identity: Identity,
        name: &str,
        properties: Option<Properties>,
        driver: Arc<dyn Driver>,
    ) -> Result<Self> {
        Ok(Self {
            identity,
            name: name.into(),
            properties,
            default_queue: Queue::new(driver)?,
            workers: Workers::shared(),
            lock: None,
            is_automatic: false,
            can_gather: Arc::default(),
        })
    }

    /// The CPU, with a thread for each core. All devices of the process share these threads.
    pub fn cpu() -> Self {
        Self::with_driver(Identity::Cpu, "CPU", None, Arc::new(HostDriver)).expect("host streams cannot fail")
    }

    #[cfg(feature = "cuda")]
    fn cuda(index: usize, exclusive: bool) -> Result<Self> {
        let gpu = Gpu::find(index)?;
        let take_lock = || lock::GpuLock::try_take(&lock::machine_wide_folder(), gpu.uuid()?).map(Arc::new);
        let lock = exclusive.then(take_lock).transpose()?;
        Ok(Self { lock, ..Self::on_gpu(&gpu, CudaDriver::open(&gpu)?)? })
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(gpu: &Gpu, driver: CudaDriver) -> Result<Self> {
        let identity = Identity::Cuda { index: gpu.index, context: driver.context_handle() };
        Self::with_driver(identity, &gpu.name, Some(gpu.properties()?), Arc::new(driver))
    }

    #[cfg(not(feature = "cuda"))]
    fn cuda(_: usize, _: bool) -> Result<Self> {
        Err(choice::built_without_cuda())
    }

    /// For tests: a small GPU whose kernels run on the CPU, slowly, with every access checked.
    #[cfg(feature = "emulator")]
    pub fn emulated() -> Self {
        use crate::driver::emulator::{Emulator, PROPERTIES};
        let driver = Arc::new(Emulator::default());
        let identity = Identity::Emulated(Arc::as_ptr(&driver).addr());
        Self::with_driver(identity, "emulated GPU", Some(PROPERTIES), driver)
            .expect("host streams cannot fail")
    }

    /// The same device with `threads` host threads of its own, the caller's included. With one, none is started.
    ///
    /// On a GPU they gather pixels into pinned memory.
    pub fn with_threads(mut self, threads: usize) -> Result<Self> {
        let most = Self::MAX_THREADS;
        ensure!(
            (1..=most).contains(&threads),
            InvalidSetting,
            "the thread count must be 1 to {most}, not {threads}"
        );
        self.workers = Arc::new(Workers::new(threads));
        Ok(self)
    }

    /// For tests and benchmarks: the same GPU as if a block had at most `limit_bytes` of shared memory.
    #[cfg(feature = "emulator")]
    #[doc(hidden)]
    #[must_use]
    pub fn with_shared_memory_limit(mut self, limit_bytes: u32) -> Self {
        if let Some(properties) = &mut self.properties {
            properties.shared_bytes_per_block = properties.shared_bytes_per_block.min(limit_bytes);
        }
        self
    }

    /// The product name of a GPU, or `CPU`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether work runs in GPU kernels.
    pub fn is_gpu(&self) -> bool {
        self.properties.is_some()
    }

    /// Whether kernels run from their source, and need no PTX.
    pub(crate) fn is_emulated(&self) -> bool {
        #[cfg(feature = "emulator")]
        return matches!(self.identity, Identity::Emulated(_));
        #[cfg(not(feature = "emulator"))]
        false
    }

    /// Whether this device holds the lock that [`open_exclusive`](Self::open_exclusive) takes.
    pub fn is_exclusive(&self) -> bool {
        self.lock.is_some()
    }

    /// The number of host threads in use, the caller's included.
    pub fn threads(&self) -> usize {
        self.workers.threads()
    }

    /// The GPU's free memory in bytes, or `None` for the CPU.
    pub fn free_memory_bytes(&self) -> Result<Option<u64>> {
        Ok(self.driver().memory_bytes()?.map(|(free, _)| free))
    }

    /// Loads cuFFT, which a GPU needs for Fourier transforms. The CPU needs nothing.
    ///
    /// # Errors
    /// `DeviceUnavailable` if there is no cuFFT that this driver can run, with what is wrong with each version.
    pub fn check_fft(&self) -> Result<()> {
        self.driver().check_fft()
    }

    /// The stream on which work runs unless another is named. All clones of the device share it.
    pub fn default_stream(&self) -> Stream {
        Stream::from_queue(self.clone(), self.default_queue.clone())
    }

    pub(crate) fn driver(&self) -> &Arc<dyn Driver> {
        self.default_queue.driver()
    }

    /// The limits of a device that runs kernels.
    pub(crate) fn properties(&self) -> Option<&Properties> {
        self.properties.as_ref()
    }

    pub(crate) fn workers(&self) -> &Workers {
        &self.workers
    }
}

/// Devices are equal if they can use each other's memory.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.identity {
            Identity::Cpu if self.threads() == 1 => f.write_str("cpu (1 thread)"),
            Identity::Cpu => write!(f, "cpu ({} threads)", self.threads()),
            #[cfg(feature = "cuda")]
            Identity::Cuda { index, .. } => write!(f, "cuda:{index} ({})", self.name),
            #[cfg(feature = "emulator")]
            Identity::Emulated(_) => f.write_str(&self.name),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
