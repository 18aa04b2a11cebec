//! Finding GPUs and reading their properties.

use cust::device::{Device, DeviceAttribute};

use super::status::check;
use super::{cust_error, sys};
use crate::Result;
use crate::driver::Properties;
use crate::error::ensure;

/// The architecture for which the PTX is compiled.
const OLDEST_COMPUTE_CAPABILITY: (u32, u32) = (7, 5);

pub(crate) fn gpu_count() -> Result<usize> {
    // SAFETY: initialising has no preconditions, and may be repeated from any thread.
    check(unsafe { sys::cuInit(0) }, "start the CUDA driver")?;
    Ok(Device::num_devices().map_err(|cause| cust_error(cause, "count the GPUs"))? as usize)
}

/// A GPU that has been found, but has no context yet.
pub(crate) struct Gpu {
    pub(super) device: Device,
    pub name: String,
    pub memory_bytes: u64,
}

impl Gpu {
    pub fn find(index: usize) -> Result<Self> {
        let count = gpu_count()?;
        ensure!(index < count, DeviceUnavailable, "there is no such GPU: the driver reports {count}");
        let describe = || {
            let device = Device::get_device(index as u32)?;
            Ok(Self { device, name: device.name()?, memory_bytes: device.total_memory()? as u64 })
        };
        describe().map_err(|cause| cust_error(cause, "query the GPU"))
    }

    /// Names the GPU whatever `CUDA_VISIBLE_DEVICES` says.
    pub fn uuid(&self) -> Result<u128> {
        let mut uuid = [0; 16];
        // SAFETY: the pointer and the device are valid.
        check(unsafe { sys::cuDeviceGetUuid_v2(&mut uuid, self.device.as_raw()) }, "identify the GPU")?;
        Ok(u128::from_be_bytes(uuid))
    }

    pub(super) fn attribute(&self, attribute: DeviceAttribute) -> Result<u32> {
        let value =
            self.device.get_attribute(attribute).map_err(|cause| cust_error(cause, "query the GPU"))?;
        Ok(value as u32)
    }

    /// Fails if our kernels cannot run on this GPU.
    pub fn properties(&self) -> Result<Properties> {
        let major = self.attribute(DeviceAttribute::ComputeCapabilityMajor)?;
        let minor = self.attribute(DeviceAttribute::ComputeCapabilityMinor)?;
        ensure!(
            (major, minor) >= OLDEST_COMPUTE_CAPABILITY,
            DeviceUnavailable,
            "{} has compute capability {major}.{minor}, and beadvox needs 7.5 or later",
            self.name
        );
        let unified = self.attribute(DeviceAttribute::UnifiedAddressing)? != 0;
        ensure!(unified, DeviceUnavailable, "{} does not share an address space with the host", self.name);
        let mut shared_bytes_per_block = 0;
        let opt_in = sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        // SAFETY: the pointer and the device are valid. `cust` does not know this attribute.
        let status =
            unsafe { sys::cuDeviceGetAttribute(&mut shared_bytes_per_block, opt_in, self.device.as_raw()) };
        check(status, "query the GPU")?;
        Ok(Properties {
            multiprocessors: self.attribute(DeviceAttribute::MultiprocessorCount)?,
            threads_per_multiprocessor: self.attribute(DeviceAttribute::MaxThreadsPerMultiprocessor)?,
            shared_bytes_per_multiprocessor: self
                .attribute(DeviceAttribute::MaxSharedMemoryPerMultiprocessor)?,
            shared_bytes_per_block: shared_bytes_per_block as u32,
        })
    }
}
