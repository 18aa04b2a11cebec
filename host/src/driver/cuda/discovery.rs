//! Starting the driver, finding GPUs and reading their properties.

use std::ffi::{CStr, c_int};
use std::fmt;

use super::status::check;
use super::sys::{self, CUdevice};
use crate::Result;
use crate::driver::Properties;
use crate::error::{ensure, error};

/// The architecture for which the PTX is compiled.
const OLDEST_COMPUTE_CAPABILITY: (u32, u32) = (7, 5);
/// The first with every function that we cannot do without, and the number of NVIDIA's driver that brought it.
const OLDEST_DRIVER: CudaVersion = CudaVersion { major: 11, minor: 0 };
const OLDEST_DRIVER_RELEASE: u32 = if cfg!(windows) { 451 } else { 450 };

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CudaVersion {
    pub major: c_int,
    pub minor: c_int,
}

impl CudaVersion {
    /// The newest CUDA that the installed driver can run.
    pub fn of_driver() -> Result<Self> {
        super::library::load()?;
        let mut number = 0;
        // SAFETY: the pointer is valid, and this call may come before `cuInit`.
        check(unsafe { sys::cuDriverGetVersion(&mut number) }, "start the CUDA driver")?;
        Ok(Self { major: number / 1000, minor: number % 1000 / 10 })
    }
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CUDA {}.{}", self.major, self.minor)
    }
}

pub(crate) fn gpu_count() -> Result<usize> {
    let version = CudaVersion::of_driver()?;
    ensure!(
        version >= OLDEST_DRIVER,
        DeviceUnavailable,
        "the NVIDIA driver is too old: it is for {version}, and beadvox needs one for {OLDEST_DRIVER} or later \
         (driver {OLDEST_DRIVER_RELEASE})"
    );
    let mut count = 0;
    // SAFETY: initialising has no preconditions, and may be repeated from any thread. The pointer is valid.
    unsafe {
        check(sys::cuInit(0), "start the CUDA driver")?;
        check(sys::cuDeviceGetCount(&mut count), "count the GPUs")?;
    }
    Ok(count as usize)
}

/// A GPU that has been found, but has no context yet.
pub(crate) struct Gpu {
    pub(super) device: CUdevice,
    pub index: usize,
    pub name: String,
    pub memory_bytes: u64,
}

impl Gpu {
    pub fn find(index: usize) -> Result<Self> {
        let count = gpu_count()?;
        ensure!(index < count, DeviceUnavailable, "there is no such GPU: the driver reports {count}");
        let mut device = 0;
        let mut name = [0u8; 256];
        let mut memory_bytes = 0;
        // SAFETY: the pointers are valid, and the name has the room that is stated.
        unsafe {
            check(sys::cuDeviceGet(&mut device, index as c_int), "query the GPU")?;
            check(
                sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device),
                "query the GPU",
            )?;
            check(sys::cuDeviceTotalMem_v2(&mut memory_bytes, device), "query the GPU")?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or(c"GPU").to_string_lossy().into_owned();
        Ok(Self { device, index, name, memory_bytes: memory_bytes as u64 })
    }

    /// The GPU that the driver knows by this handle.
    pub fn with_handle(device: CUdevice) -> Result<Self> {
        (0..gpu_count()?)
            .filter_map(|index| Self::find(index).ok())
            .find(|gpu| gpu.device == device)
            .ok_or_else(|| error!(DeviceUnavailable, "the driver lists no GPU with the handle {device}"))
    }

    /// Names the GPU whatever `CUDA_VISIBLE_DEVICES` says.
    pub fn uuid(&self) -> Result<u128> {
        let mut uuid = [0; 16];
        // SAFETY: the pointer and the device are valid.
        let status = unsafe {
            // Only the newer call tells apart the instances of a partitioned GPU.
            match sys::cuDeviceGetUuid_v2(&mut uuid, self.device) {
                sys::CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER => sys::cuDeviceGetUuid(&mut uuid, self.device),
                status => status,
            }
        };
        check(status, "identify the GPU")?;
        Ok(u128::from_be_bytes(uuid))
    }

    pub(super) fn attribute(&self, attribute: c_int) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the pointer and the device are valid.
        check(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, self.device) }, "query the GPU")?;
        Ok(value as u32)
    }

    /// Fails if our kernels cannot run on this GPU.
    pub fn properties(&self) -> Result<Properties> {
        let major = self.attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        ensure!(
            (major, minor) >= OLDEST_COMPUTE_CAPABILITY,
            DeviceUnavailable,
            "{} is too old: it has compute capability {major}.{minor}, and beadvox needs 7.5 or later",
            self.name
        );
        let unified = self.attribute(sys::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? != 0;
        ensure!(unified, DeviceUnavailable, "{} does not share an address space with the host", self.name);
        Ok(Properties {
            multiprocessors: self.attribute(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: self
                .attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            shared_bytes_per_multiprocessor: self
                .attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
            shared_bytes_per_block: self
                .attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        })
    }
}
